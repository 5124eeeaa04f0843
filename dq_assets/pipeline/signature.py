"""Who made a decision, and why."""

import getpass
import os

from dq_assets.errors import DqError, storable


def signed(who: str | None, reason: str) -> tuple[str, str]:
    """The name and the reason as the ledger keeps them."""
    if not reason.strip(" …"):
        raise DqError("Give a reason, in words that the next person will understand.")
    return name_of(who), storable(reason)


def name_of(who: str | None) -> str:
    return storable(who or _user())


def _user() -> str:
    try:
        return os.environ.get("DQ_USER") or getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return f"uid {os.getuid()}"
