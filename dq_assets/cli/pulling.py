"""`dq pull`."""

from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

from dq_assets.cli.app import AsJson, Feed, FromDay, OneDay, ToDay, app, day_range, load_project, print_json, say
from dq_assets.errors import DqError

if TYPE_CHECKING:
    from dq_assets.pipeline.gate import Gate
    from dq_assets.sources.api import Pulled


@app.command()
def pull(feed: Feed, day: OneDay = None, first: FromDay = None, last: ToDay = None, as_json: AsJson = False) -> None:
    """Land a day from the feed's HTTP API. Default: yesterday.

    It says what the gate would make of the day, but publishes nothing: `dq run` does that.
    """
    from dq_assets.cli.progress import working
    from dq_assets.pipeline import pulling
    from dq_assets.pipeline.gate import open_gate
    from dq_assets.status.days import days_between

    project = load_project()
    yesterday = pulling.last_ended(project.contract(feed), datetime.now(UTC))
    first, last = day_range(day, first, last) or (yesterday, yesterday)
    if first == date.min:
        raise DqError("--to needs --from.")
    summaries = []
    with working(f"Pulling {feed}") as progress, open_gate(project, feed) as gate:
        for each in days_between(first, max(first, yesterday) if last == date.max else last):
            summaries.append(_summary(gate, each, pulling.pull(gate.store, gate.contract, each, progress)))
            if not as_json:
                say(summaries[-1]["message"])
    if as_json:
        print_json(summaries if len(summaries) > 1 else summaries[0])
    else:
        say(f"To judge and publish: dq run {feed}")


def _summary(gate: "Gate", day: date, pulled: "Pulled") -> dict[str, Any]:
    from dq_assets.findings import plural
    from dq_assets.pipeline.pulling import pulled_early

    summary = {"feed": gate.feed, "day": day.isoformat(), "fetched": pulled.fetched, "pages": pulled.pages}
    message = f"{gate.feed} {day} landed: fetched {plural(pulled.fetched, 'record')} in {plural(pulled.pages, 'page')}"
    message += f", resuming after page {pulled.resumed_after:,}." if pulled.resumed_after else "."
    if pulled_early(gate.store, gate.contract, day):
        message += " The day had not ended, so pull it again; the schedule will."
    if pulled.total is not None and pulled.fetched < pulled.total:
        message += f" The API counts {pulled.total:,}. Check how `source` finds the next page, and pull again."
    try:
        report = gate.preview(day)
    except DqError as error:
        return summary | {"total": pulled.total, "message": f"{message} It cannot be judged yet. {error}"}
    c = report.counts
    message += (
        f"\nThe gate would make that {c.accepted:,} accepted, {c.duplicates:,} duplicates, "
        f"{c.quarantined:,} quarantined and {c.held:,} held."
    )
    message += "".join(f"\n  {finding.check}: {finding.message}" for finding in report.findings if finding.holds)
    return summary | report.to_json() | {"total": pulled.total, "message": message}
