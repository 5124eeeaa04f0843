"""`dq replay`, `release`, `withdraw`, `promote` and `discard`."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dq_assets.cli.app import (
    DATA_FAILED,
    AsJson,
    Day,
    Feed,
    FromDay,
    OneDay,
    ToDay,
    app,
    day_range,
    load_project,
    print_json,
    say,
)
from dq_assets.errors import DqError

if TYPE_CHECKING:
    from dq_assets.findings import DayReport
    from dq_assets.pipeline.gate import Gate
    from dq_assets.pipeline.selection import Selection

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is recorded with your name and the time.")]
Who = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Default: $DQ_USER, or your login name.")]
WHERE = typer.Option(metavar="SQL", help="A condition on quarantined_<feed>, whose values are text.")
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be touched, and change nothing.")]


@app.command(short_help="Judge archived days again, under today's contract.")
def replay(feed: Feed, day: OneDay = None, first: FromDay = None, last: ToDay = None, as_json: AsJson = False) -> None:
    """Judge again from the archive, under today's contract and references.

    Without a range: the held days, those with quarantined rows, and those stored under a type that the contract
    has narrowed. Exit 1 if one of them is still held.
    """
    from dq_assets.pipeline import repair

    with _repairing(feed, as_json) as (gate, progress, changed):
        days = repair.days_to_replay(gate, day_range(day, first, last))
        for position, each in enumerate(days, start=1):
            progress(f"Replaying {feed} {each} ({position} of {len(days)})")
            repair.replay(gate, each)
    if not days and not as_json:
        say(
            f"No day of {feed} is held, has quarantined rows or has an older type. "
            "To replay others, give --day, or --from and --to."
        )
    if any(report.state == "held" and report.day in days for report in changed):
        raise typer.Exit(DATA_FAILED)


@app.command()
def release(
    feed: Feed,
    day: Day,
    reason: Reason,
    new_normal: Annotated[
        bool, typer.Option("--new-normal", help="Move the baseline to this day's level and mix.")
    ] = False,
    this_weekday: Annotated[
        bool, typer.Option("--this-weekday", help="With --new-normal: for this weekday alone.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Even if rows that are published now would go.")] = False,
    who: Who = None,
    as_json: AsJson = False,
) -> None:
    """Publish a held day's passing rows. Its quarantined rows stay out."""
    from dq_assets.pipeline import repair

    with _repairing(feed, as_json) as (gate, _, _):
        repair.release(gate, day, reason, new_normal, this_weekday, who, replace)


@app.command(short_help="Unpublish an accepted day, or go back to an earlier attempt.")
def withdraw(
    feed: Feed,
    day: Day,
    reason: Reason,
    to_attempt: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Publish this accepted attempt in its place.")
    ] = None,
    who: Who = None,
    as_json: AsJson = False,
) -> None:
    """Unpublish an accepted day, or go back to an earlier attempt.

    The day is held until new files come or it is released.
    """
    from dq_assets.pipeline import repair

    with _repairing(feed, as_json) as (gate, _, _):
        repair.withdraw(gate, day, reason, to_attempt, who)


@app.command()
def promote(
    feed: Feed,
    where: Annotated[str, WHERE],
    reason: Reason,
    corrections: Annotated[
        list[str] | None, typer.Option("--set", metavar="COL=VALUE", help="Correct a value. The original is kept.")
    ] = None,
    discarded: Annotated[
        bool, typer.Option("--discarded", help="Choose among the discarded rows, not the open ones.")
    ] = False,
    dry_run: DryRun = False,
    who: Who = None,
) -> None:
    """Accept quarantined rows, as they are or corrected."""
    if odd := [text for text in corrections or [] if "=" not in text]:
        raise DqError(f"--set takes COL=VALUE, and `{odd[0]}` has no `=`.")
    values = {name: value for name, _, value in (text.partition("=") for text in corrections or [])}
    _decide(feed, "promote", where, reason, values, dry_run, who, discarded)


@app.command()
def discard(
    feed: Feed,
    reason: Reason,
    where: Annotated[str | None, WHERE] = None,
    dropped: Annotated[
        bool, typer.Option("--dropped", help="Take back the published rows that a later export has dropped.")
    ] = False,
    day: OneDay = None,
    dry_run: DryRun = False,
    who: Who = None,
) -> None:
    """Give rows up. They stay on record, and in the day's sum."""
    from dq_assets.pipeline.quarantine import discard_dropped

    if dropped == (where is not None) or (day and not dropped):
        raise DqError("Give --where for quarantined rows, or else --dropped, with --day for only that day's export.")
    if where is not None:
        _decide(feed, "discard", where, reason, {}, dry_run, who)
        return
    with _repairing(feed, as_json=False, dry_run=dry_run) as (gate, _, _):
        if chosen := discard_dropped(gate, day, reason, dry_run, who):
            _print_chosen(chosen, "Would discard" if dry_run else "Discarded", {})
            say("That counts each day's copy of a row.")
        elif day:
            say(f"The files of {day} have dropped no published row, so nothing was changed.")
        else:
            say("No day is held for dropped rows alone, so nothing was changed. To choose a day, add --day.")


def _decide(
    feed: str,
    kind: Literal["promote", "discard"],
    where: str,
    reason: str,
    values: dict[str, str],
    dry_run: bool,
    who: str | None,
    discarded: bool = False,
) -> None:
    from dq_assets.findings import HIDDEN
    from dq_assets.pipeline.quarantine import decide_rows

    with _repairing(feed, as_json=False, dry_run=dry_run) as (gate, _, _):
        chosen = decide_rows(gate, kind, where, reason, values, dry_run, who, discarded)
        if not chosen:
            hint = " To take a discard back, add --discarded." * (kind == "promote" and not discarded)
            hint += " The rows of expired days are gone." * ("expired" in gate.store.ledger.verdicts(feed).values())
            state = "discarded" if discarded else "open"
            say(f"No {state} row of quarantined_{feed} matches, so nothing was changed.{hint}")
        else:
            verb = f"Would {kind}" if dry_run else {"promote": "Promoted", "discard": "Discarded"}[kind]
            sensitive = gate.contract.sensitive
            _print_chosen(chosen, verb, {name: HIDDEN if name in sensitive else repr(v) for name, v in values.items()})


def _print_chosen(chosen: list["Selection"], verb: str, values: dict[str, str]) -> None:
    from dq_assets.cli.render import print_table
    from dq_assets.findings import plural

    total = sum(len(rows.places) for rows in chosen)
    rules = sum((rows.rules for rows in chosen), Counter[str]())
    setting = "".join(f", setting {name} to {value}" for name, value in values.items())
    say(f"{verb} {plural(total, 'row')} of {plural(len({rows.attempt.day for rows in chosen}), 'day')}{setting}.")
    if rules:
        say("Rules failed: " + ", ".join(f"{rule} ({count:,})" for rule, count in rules.most_common()))
    for rule, count in sum((rows.waiting for rows in chosen), Counter[str]()).items():
        say(f"Still in quarantine, with any correction, until the group adds up: {plural(count, 'row')} under {rule}.")
    samples = [sample for rows in chosen for sample in rows.samples][:10]
    print_table(list(samples[0]), (list(sample.values()) for sample in samples), indent="  ")
    if total > len(samples):
        say(f"  and {total - len(samples):,} more")


@contextmanager
def _repairing(
    feed: str, as_json: bool, dry_run: bool = False
) -> Iterator[tuple["Gate", Callable[[str], None], list["DayReport"]]]:
    """A gate to repair with. Afterwards the changed days are listed and printed, and Dagster, dbt and alerts follow."""
    from dq_assets.cli.progress import working
    from dq_assets.cli.render import headline, print_days
    from dq_assets.ledger.values import with_values
    from dq_assets.pipeline.gate import open_gate

    project = load_project()
    changed: list[DayReport] = []
    with working(f"Repairing {feed}") as progress, open_gate(project, feed) as gate:
        ledger = gate.store.ledger
        before = ledger.snapshot(feed).commit
        yield gate, progress, changed
        days = sorted({day for commit in ledger.commits(feed, after=before) for day in commit.days})
        changed += with_values(gate.store, map(gate.report, days))
    if as_json:
        print_json([report.to_json() for report in changed])
    elif changed:
        print_days(changed)
        for report in changed:
            if report.state == "held":
                say(headline(report))
    if not dry_run:
        with working("Updating Dagster and dbt") as progress:
            from dq_assets.defs.local import catch_up

            catch_up(project, progress)
