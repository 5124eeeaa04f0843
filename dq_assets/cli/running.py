"""`dq run` and `ui`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.app import (
    DATA_FAILED,
    AnyFeed,
    AsJson,
    FromDay,
    OneDay,
    ToDay,
    app,
    chosen_feeds,
    complain,
    day_range,
    load_project,
    print_json,
    say,
)
from dq_assets.cli.progress import working

if TYPE_CHECKING:
    from dq_assets.contract import Contract
    from dq_assets.findings import DayReport
    from dq_assets.project import Project

WAITING_DAYS_SHOWN = 5


@app.command(short_help="Gate the days that are new or changed, then build dbt.")
def run(
    feed: AnyFeed = None, day: OneDay = None, first: FromDay = None, last: ToDay = None, as_json: AsJson = False
) -> None:
    """Gate the days that are new or changed, then build dbt. Exit 1 if one is held or missing."""
    project, span = load_project(), day_range(day, first, last)
    feeds = chosen_feeds(project, feed)
    with working("Starting") as on_progress:
        from dq_assets.defs import local

        outcome = local.run(project, feeds, span, on_progress)
    if as_json:
        print_json([report.to_json() for reports in outcome.reports.values() for report in reports])
    else:
        for name, reports in outcome.reports.items():
            _print_feed(project.feeds[name], reports)
            if any(report.expired and report.attempt for report in reports):
                say(_beyond_expiry(project, name))
        if not (outcome.reports or outcome.mistakes):
            say("No day is new or changed." if span is None else "No feed has such days.")
        if outcome.built_dbt:
            say("dbt is built, and its tests pass.")
    archived = (
        report
        for reports in outcome.reports.values()
        for report in reports
        if report.kind == "replay" and not report.expired
    )
    notes = [
        f"{r.feed} {r.day}: its folder has no whole delivery, so the archived one was judged."
        for r in archived
        if span and span[0] <= r.day <= span[1]
    ]
    for line in notes if span else _waiting(project, feeds):
        (complain if as_json else say)(line)
    outcome.mistakes += [] if feed else project.broken.values()
    outcome.raise_mistakes()
    if any(_fails(project.feeds[name], report) for name, reports in outcome.reports.items() for report in reports):
        raise typer.Exit(DATA_FAILED)


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="On 127.0.0.1.")] = 3000) -> None:
    """The Dagster UI and daemon on this project, sensors running."""
    project = load_project()
    from dq_assets.defs.ui import serve

    serve(project, port, lambda line: print(line, flush=True))


def _fails(contract: "Contract", report: "DayReport") -> bool:
    from dq_assets.checks.baseline.calendar import may_be_absent

    return report.state == "held" or (report.state == "missing" and not may_be_absent(contract, report.day))


def _print_feed(contract: "Contract", reports: list["DayReport"]) -> None:
    from dq_assets.cli.render import headline, print_days, tally
    from dq_assets.status.days import why_expired

    for were_judged in (True, False):
        if days := [r.day for r in reports if r.expired and bool(r.attempt) == were_judged]:
            which = (
                f"{len(days):,} days have expired, from {days[0]} to {days[-1]}"
                if days[1:]
                else f"{days[0]} has expired"
            )
            say(f"{contract.name}: {which}. {why_expired(contract, days[-1], were_judged, len(days))}")
    reports = [report for report in reports if not report.expired]
    if judged := [report for report in reports if report.verdict != "missing"]:
        say(f"{contract.name}: {tally(reports)}")
        print_days(judged)
    for report in reports:
        if _fails(contract, report):
            say(headline(report))
        elif not judged:
            say(f"{report.feed} {report.day}: nothing is due, and nothing is ready.")
    if held := next((report for report in reports if report.state == "held"), None):
        say(f"For the evidence and the next steps: dq show {held.feed} {held.day}")


def _beyond_expiry(project: "Project", feed: str) -> str:
    from dq_assets.ledger.store import Store

    places = "the landing folder, backups, or alerts and reports that have gone out"
    with Store.open(project) as store:
        tables = ", ".join(store.expiries.kept_by_dbt(feed))
    told = f" In dbt's {tables}, it cannot tell which rows are of those days, so give those a limit of their own."
    return f"Expiry does not reach {places}." + told * bool(tables)


def _waiting(project: "Project", feeds: list[str]) -> list[str]:
    """What a run leaves alone: files that are not whole or not matched, and days judged under an older contract."""
    from dq_assets.cli.render import headline
    from dq_assets.errors import DqError
    from dq_assets.ledger.overview import Overview
    from dq_assets.ledger.store import Store
    from dq_assets.sftp.look import one_look
    from dq_assets.sources import landing
    from dq_assets.status.days import day_report
    from dq_assets.status.hints import replay_hints
    from dq_assets.status.unread import unread

    lines = []
    with Store.open(project) as store, one_look():
        for contract in (project.feeds[name] for name in feeds):
            try:
                days = landing.days_found(project.root, contract, {*Overview(store.ledger, contract.name).days()})
                horizon = store.expiries.horizon(contract)
                days = [day for day in days if day >= horizon and landing.find(project.root, contract, day).waiting]
                left = unread(store, contract)
            except (DqError, OSError):
                # The run has met the same failure, and says so.
                continue
            lines += [headline(day_report(store, contract, day)) for day in days[:WAITING_DAYS_SHOWN]]
            if more := len(days[WAITING_DAYS_SHOWN:]):
                lines.append(
                    f"{contract.name}: {more:,} more wait for their manifest or an upload. "
                    f"See `dq status {contract.name}`."
                )
            lines += [f"{contract.name} {day}: {why}" for day, why in [*left.stalled.items()][-WAITING_DAYS_SHOWN:]]
            lines += [f"{contract.name}: {left.about_misses(contract)}"] if left.misses else []
            lines += replay_hints(store, contract)
    return lines
