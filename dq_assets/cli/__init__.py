"""The `dq` command: arguments in, words out.

Each command imports what it needs when it runs, so that `dq --help` and `dq status` stay quick.
"""

import atexit
import gc
import io
import os
import select
import sys

from dq_assets.cli import authoring, checking, demo, erasing, looking, pulling, repairing, running, state
from dq_assets.cli.app import app, complain
from dq_assets.errors import DqError

COULD_NOT_RUN = 2

# `dq --help` lists the commands from the everyday to the rare.
_ORDER = [
    module.__name__ for module in (demo, running, looking, repairing, erasing, state, checking, pulling, authoring)
]
app.registered_commands.sort(key=lambda command: _ORDER.index(command.callback.__module__))


def _reader_has_left() -> bool:
    """As `head` does. A connection to a server breaks with the same error."""
    (output := select.poll()).register(sys.stdout, select.POLLERR)
    return bool(output.poll(0))


def main() -> None:
    # Most objects of a command come from its imports and last to its end, so looking for cycles among them is wasted.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal in an ASCII locale cannot show every name or value.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="dq")
    except DqError as error:
        if isinstance(error.__cause__, BrokenPipeError) and _reader_has_left():
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            complain(error.with_values)
        sys.exit(COULD_NOT_RUN)
    except OSError as error:
        complain(f"{error.filename or 'dq'}: {error.strerror or error}.")
        sys.exit(COULD_NOT_RUN)
    except Exception:
        # A bug must not exit 1, which says that the data failed.
        sys.excepthook(*sys.exc_info())
        complain("This is a fault in dq-assets, not in the data. Nothing unchecked was published.")
        sys.exit(COULD_NOT_RUN)
