"""`dq status`, `show`, `history`, `sql` and `report`: commands that change nothing."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from dq_assets.cli.app import (
    AnyFeed,
    AsJson,
    Day,
    Feed,
    FromDay,
    OneDay,
    ToDay,
    app,
    chosen_feeds,
    complain,
    day_range,
    load_project,
    looking_at,
    print_json,
    raise_if_broken,
    say,
)
from dq_assets.errors import DqError


@app.command()
def status(
    feed: AnyFeed = None,
    every_day: Annotated[bool, typer.Option("--all", help="A line for every day of every feed.")] = False,
    first: FromDay = None,
    last: ToDay = None,
    needs: Annotated[bool, typer.Option("--needs", help="Only the list of what needs a person.")] = False,
    as_json: AsJson = False,
) -> None:
    """What needs a person, worst first, and where each feed stands."""
    from dq_assets.cli.status import print_days_as_json, print_feeds, print_needs
    from dq_assets.status.needs import survey

    project, span = load_project(), day_range(None, first, last) or ((date.min, date.max) if every_day else None)
    if needs and span:
        raise DqError("--needs always covers every day. Leave out --all, --from and --to.")
    with looking_at(project) as store:
        found = survey(store, chosen_feeds(project, feed), datetime.now(UTC), whole=not feed)
        if as_json and needs:
            print_json([{"rank": rank} | need.to_json() for rank, need in enumerate(found.needs, start=1)])
        elif as_json:
            print_days_as_json(store, found, span)
        else:
            print_needs(found)
            if not needs:
                print_feeds(store, found, span)
    raise_if_broken(project, feed, [trouble for each in found.feeds for trouble in (each.damage, each.unreachable)])


@app.command()
def show(
    feed: Feed,
    day: Day,
    every_check: Annotated[bool, typer.Option("--all", help="Also the checks that passed or were skipped.")] = False,
    as_json: AsJson = False,
) -> None:
    """A day's findings, sample rows, attempts and next steps."""
    from dq_assets.cli.render import print_report
    from dq_assets.cli.timeline import print_timeline, timeline
    from dq_assets.ledger.values import with_values
    from dq_assets.status.advice import next_steps
    from dq_assets.status.days import day_report, why_expired

    project = load_project()
    with looking_at(project) as store:
        (report,) = with_values(store, [day_report(store, project.contract(feed), day)])
        entries, damage = timeline(store, feed, day), store.damage(feed, day)
    if damage:
        complain(damage)
    if as_json:
        print_json(report.to_json() | {"history": entries})
        return
    print_report(report, every_check)
    if report.expired and report.attempt:
        say(why_expired(project.contract(feed), day))
    if entries:
        say("\nAttempts")
        print_timeline(entries, indent="  ")
    if steps := next_steps(report):
        say(["\nNext steps", *(f"  {step.why}:\n    {step.command}" for step in steps)])


@app.command()
def history(feed: AnyFeed = None, day: OneDay = None, as_json: AsJson = False) -> None:
    """Past attempts, decisions and recorded checks, oldest first."""
    from dq_assets.cli.timeline import print_timeline, recorded_checks, timeline

    project = load_project()
    with looking_at(project) as store:
        checks, judged = recorded_checks(store.ledger, feed), store.ledger.heads()
        # A feed's history outlives its contract.
        if feed and not checks and feed not in judged:
            project.contract(feed)
        attempts = [entry for name in judged if feed in (None, name) for entry in timeline(store, name, day)]
    entries = [entry for entry in attempts + checks if day is None or entry["day"] == day.isoformat()]
    entries.sort(key=lambda entry: (entry["at"], entry["commit"] or 0))
    if as_json:
        print_json(entries)
    elif entries:
        print_timeline(entries)
    else:
        say("Nothing has been judged yet." if day is None else f"Nothing has been judged for {day}.")


@app.command()
def report(
    feed: AnyFeed = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the page.")] = Path("dq-report.html"),
    values: Annotated[bool, typer.Option(help="Whether the page shows sample rows and other delivered values.")] = True,
) -> None:
    """Write one HTML page that works offline."""
    from dq_assets.cli.progress import working
    from dq_assets.report import render_report

    project = load_project()
    with working("Writing the report"), looking_at(project) as store:
        page = render_report(store, chosen_feeds(project, feed), datetime.now(UTC), values, whole=not feed)
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(page, encoding="utf-8")
    say(f"Wrote {out}.")


@app.command()
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. `show tables` lists the views.")],
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="With --csv: for loading, so no value is guarded against spreadsheets.")
    ] = False,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="The views as they were at a time, at the end of a day, or after a commit's number."
        ),
    ] = None,
) -> None:
    """Query the views and dbt's models, in UTC."""
    import duckdb

    from dq_assets.cli import results
    from dq_assets.destinations import models, views
    from dq_assets.ledger import past

    if as_json and as_csv:
        raise DqError("Give --json or --csv, not both.")
    if exact and not as_csv:
        raise DqError("--exact is a way to print CSV. Give --csv too.")
    with (
        looking_at(load_project()) as store,
        views.query(store, *past.state_at(store, as_of)) if as_of else views.query(store, text=query) as connection,
    ):
        try:
            with store.blaming_damage():
                if exact:
                    return results.print_exact_csv(connection, query)
                result: Any = connection.execute(query)
                if result is None:
                    raise DqError("The query is empty. Try: dq sql 'show tables'")
                (results.print_objects if as_json else results.print_csv if as_csv else results.print_rows)(result)
        except duckdb.Error as error:
            message, on_postgres = str(error), models.elsewhere(store.ledger)
            for name in on_postgres.names if on_postgres else []:
                if f"table with name {name} does not exist".lower() in message.lower():
                    message = f"dbt builds {name} on PostgreSQL, so query it there. `dq sql` has the gate's views."
            raise DqError(message.partition(": ")[2] if "`dq verify --repair`" in message else message) from None
