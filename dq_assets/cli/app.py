"""The application, its global options, and what the commands share."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_assets.errors import DqError, concealed, printable

if TYPE_CHECKING:
    from dq_assets.ledger.store import Store
    from dq_assets.project import Project

DATA_FAILED = 1
# The mark that `dq erase` keeps until it has tried every copy. It has the number of the erasure before its own.
ERASING = "erasing"

app = typer.Typer(
    help="A data-quality gate for daily deliveries. Exit 0: fine. Exit 1: the data failed. Exit 2: it could not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"`{text}` is not a day. Write it like 2026-09-12.") from None


def day_option(*names: str, help: str) -> Any:
    return typer.Option(*names, parser=parse_day, metavar="YYYY-MM-DD", help=help)


Feed = Annotated[str, typer.Argument(metavar="FEED", help="The feed's name.")]
AnyFeed = Annotated[str | None, typer.Argument(metavar="FEED", help="Default: every feed.")]
Day = Annotated[date, typer.Argument(parser=parse_day, metavar="DAY", help="Such as 2026-09-12.")]
OneDay = Annotated[date | None, day_option("--day", help="This day alone.")]
FromDay = Annotated[date | None, day_option("--from", help="The first day of a range.")]
ToDay = Annotated[date | None, day_option("--to", help="The last day of the range.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"dq-assets {version('dq-assets')}")
        raise typer.Exit


@app.callback()
def options(
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project. Default: $DQ_PROJECT, or the current folder.")
    ] = None,
    memory_limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The engine spills to disk above this, such as 1GB.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    # In the environment, so that they also reach the processes that Dagster starts.
    if project:
        os.environ["DQ_PROJECT"] = str(project.resolve())
    if memory_limit:
        os.environ["DQ_MEMORY_LIMIT"] = memory_limit


def load_project() -> "Project":
    from dq_assets.project import Project

    return Project.load()


@contextmanager
def looking_at(project: "Project") -> Iterator["Store"]:
    """Open the state for a command that only reads it.

    If the state is writable, an erasure or an expiry that was cut short is finished first, and the views are mended.
    """
    from dq_assets.destinations.destination import catch_up
    from dq_assets.destinations.views import Views
    from dq_assets.ledger.store import Store
    from dq_assets.pipeline import unfinished

    with Store.open(project) as store, store.blaming_damage():
        for trouble in unfinished.finish(store):
            complain(trouble)
        if not store.read_only:
            catch_up(Views(store))
            for trouble in reach_copies(store):
                complain(trouble)
        yield store


def reach_copies(store: "Store") -> list[str]:
    """Take a `dq erase` on to the destinations, dbt and Dagster, unless it has got there. It gives what failed."""
    if not (before := store.ledger.mark(ERASING)) or int(before) >= store.erasures.last():
        return []
    from dq_assets.cli.progress import working
    from dq_assets.status.behind import unreached

    mistakes = []
    if unreached(store):
        with working("Erasing from the destinations, dbt and Dagster") as progress:
            from dq_assets.defs.local import run

            mistakes = run(store.project, [], None, progress).mistakes
    store.ledger.set_mark(ERASING, "")
    return list(dict.fromkeys(mistakes))


def chosen_feeds(project: "Project", feed: str | None) -> list[str]:
    return [project.contract(feed).name] if feed else list(project.feeds)


def raise_if_broken(project: "Project", feed: str | None, damage: Iterable[str | None] = ()) -> None:
    """For the end of a command: the sound feeds have been served, and the broken and damaged ones are named."""
    if messages := [*filter(None, damage), *([] if feed else project.broken.values())]:
        raise DqError("\n".join(dict.fromkeys(messages)))


def day_range(day: date | None, first: date | None, last: date | None) -> tuple[date, date] | None:
    """An open end is `date.min` or `date.max`."""
    if day and (first or last):
        raise DqError("Give --day, or --from and --to, not both.")
    if first and last and last < first:
        raise DqError(f"--from {first} is after --to {last}.")
    return (day or first or date.min, day or last or date.max) if day or first or last else None


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def complain(message: str) -> None:
    print(printable(concealed(message)), file=sys.stderr)


def say(lines: str | Iterable[str]) -> None:
    print(printable(lines if isinstance(lines, str) else "\n".join(lines)))
