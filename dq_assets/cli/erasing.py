"""`dq erase` and `dq erasures`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.app import ERASING, AnyFeed, AsJson, app, load_project, looking_at, print_json, reach_copies, say
from dq_assets.cli.progress import working
from dq_assets.cli.repairing import DryRun, Reason, Who
from dq_assets.errors import DqError

if TYPE_CHECKING:
    from dq_assets.ledger.store import Store
    from dq_assets.pipeline.erase.plan import Taken

OUT_OF_REACH = [
    "The producer's own files, and those in the landing folders.",
    "Backups and snapshots of the state, of the ledger and of each destination, and a database's write-ahead log.",
    "Alerts that were already sent, and reports or exports that were already written.",
]


@app.command(short_help="Remove a person's rows from all that is stored, and keep them out.")
def erase(
    reason: Reason,
    feed: AnyFeed = None,
    match: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="Rows with this value go. Repeat it for more values.")
    ] = None,
    match_file: Annotated[
        list[str] | None, typer.Option(metavar="COL=FILE", help="The same for each value in a file, one on a line.")
    ] = None,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Even if that is more than 5% of a feed.")] = False,
    who: Who = None,
) -> None:
    """Remove the matching rows from the stored rows, the archive, history, dbt's tables and the destinations.

    They stay out of later deliveries too. It cannot be undone.
    """
    from dq_assets.ledger.store import Store
    from dq_assets.pipeline.erase import command

    project, matches = load_project(), dict[str, list[str]]()
    for name, value in map(_split, match or []):
        matches.setdefault(name, []).append(value)
    for name, path in map(_split, match_file or []):
        matches.setdefault(name, []).extend(_values_in(Path(path), name))
    if not matches:
        raise DqError("Say whose rows to erase, with --match COL=VALUE or --match-file COL=FILE.")
    with working("Erasing") as progress, Store.open(project) as store:
        if not (dry_run or store.read_only or store.ledger.mark(ERASING)):
            store.ledger.set_mark(ERASING, str(store.erasures.last()))
        outcome = command.erase(store, matches, reason, feed, dry_run, force, who, progress)
    found = [taken for taken in outcome.taken if taken.rows or taken.earlier]
    for taken in found:
        _print_taken(taken, dry_run)
    if not found:
        say("No stored row matches.")
    say("Nothing was changed." if dry_run else "Later deliveries lose such rows too, and count them as erased.")
    troubles, left = [], []
    if not dry_run:
        with Store.open(project) as store:
            troubles, left = reach_copies(store), _left_in_copies(store)
    say(["", "Not reached:", *(f"  {text}" for text in [*outcome.remains, *left, *OUT_OF_REACH])])
    if troubles:
        raise DqError("\n".join(troubles))


@app.command(short_help="List the erasures: who, when, why and how many.")
def erasures(as_json: AsJson = False) -> None:
    """List the erasures, oldest first. Their values are not known."""
    from dq_assets.cli.render import Count, print_table
    from dq_assets.status.behind import unreached

    with looking_at(load_project()) as store:
        made, copies, left = store.erasures.all(), unreached(store), _left_in_copies(store)
    waiting = {each.id: [copy.label for copy in copies if copy.reached < each.id] for each in made}
    if as_json:
        print_json([vars(e) | {"at": e.at.isoformat(timespec="seconds"), "waiting_for": waiting[e.id]} for e in made])
        return
    print_table(
        ["at (UTC)", "feed", "columns", "values", "rows", "who", "reason"],
        (
            [
                f"{e.at:%Y-%m-%d %H:%M:%S}",
                e.feed or "all",
                ", ".join(e.columns),
                Count(e.values),
                Count(e.rows),
                e.who,
                e.reason + " (not finished)" * (not e.finished or bool(waiting[e.id])),
            ]
            for e in made
        ),
    )
    if remains := [*(made[-1].remains if made else []), *left]:
        say(["", "Not reached:", *(f"  {text}" for text in remains)])


def _left_in_copies(store: "Store") -> list[str]:
    from dq_assets.status.behind import erasure_remains, unreached

    return [*(copy.sentence for copy in unreached(store)), *erasure_remains(store)]


def _split(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise DqError("Write each match as COL=VALUE, such as --match email=ann@example.com.")
    return name.strip(), value


def _values_in(path: Path, column: str) -> list[str]:
    """A list of one column, as an editor or a spreadsheet saves it. It may be headed by the column's name."""
    import csv

    from dq_assets.contract.naming import fold

    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeError:
        raise DqError(f"{path} is not UTF-8 text. Save it as that, with one value on each line.") from None
    rows = [[cell for cell in next(csv.reader([line])) if cell.strip()] for line in lines]
    for number, row in enumerate(rows, 1):
        if lines[number - 1].startswith('"') and lines[number - 1].count('"') % 2:
            raise DqError(f"{path} line {number:,} has a quote that is not closed. Give one value on each line.")
        if row[1:] or (row and ("\t" in row[0] or ";" in row[0]) and not lines[number - 1].startswith('"')):
            raise DqError(
                f"{path} line {number:,} has several values. Give one on each line, in quotes if it has a comma."
            )
    values = [row[0] for row in rows if row]
    if not (values := values[1:] if values and fold(values[0]) == fold(column) else values):
        raise DqError(f"{path} has no values.")
    return values


def _print_taken(taken: "Taken", dry_run: bool) -> None:
    from dq_assets.findings import plural

    outcomes = sum(taken.days.values(), Counter[str]())
    parts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    said = f"{taken.feed}: {'would erase' if dry_run else 'erased'} {taken.rows:,} of {plural(taken.of, 'row')}"
    if taken.days:
        first, last = min(taken.days), max(taken.days)
        said += f" ({parts}) on " + (f"{len(taken.days):,} days from {first} to {last}" if first < last else f"{first}")
    said += f", and {taken.earlier:,} more in other attempts." if taken.earlier else "."
    say(said + " That is so many that it needs --force." * (dry_run and taken.is_large))
