"""How a day came to be published after it was held, and what a repair has just done to a feed's days."""

from collections.abc import Iterator
from datetime import UTC, datetime

from dq_assets.checks.verdict import holding
from dq_assets.findings import DayReport, plural
from dq_assets.ledger.records import Attempt, in_force
from dq_assets.ledger.store import Store
from dq_assets.pipeline.repair import replayed_by

_DECIDED = {"release": "released", "promote": "rows promoted", "discard": "rows discarded"}
_MENDED = {
    "run": "The day was judged again from its folder",
    "late_rows": "Late rows completed the day",
    "restate": "The day was judged again after a change elsewhere",
}
_DONE = {"release": "was released", "withdraw": "was withdrawn", "replay": "was replayed"}


def repairs_of(store: Store, report: DayReport) -> dict[str, str]:
    """By label, who repaired an accepted day, when and why. A day that passed at once has nothing."""
    if report.verdict != "accepted" or report.expired or report.attempt == 1:
        return {}
    ledger, story = store.ledger, {}
    attempts, decisions = ledger.attempts(report.feed, report.day), ledger.decisions(report.feed, report.day)
    for made in decisions:
        if made.kind in _DECIDED and in_force(made, decisions, attempts[-1].delivery):
            story[_DECIDED[made.kind]] = f"By {made.who} on {_moment(made.at)}: {made.reason}"
    held = next((attempt for attempt in reversed(attempts) if attempt.verdict == "held"), None)
    mending = next((attempt for attempt in attempts if held and attempt.number > held.number), attempts[-1])
    if mending.kind == "replay":
        story["replayed"] = _replayed(store, mending)
    elif held and mending.kind in _MENDED:
        story["mended"] = f"{_MENDED[mending.kind]}, on {_moment(mending.at)}."
    if held:
        story["was held by"] = f"{', '.join(holding(ledger.findings(held)))} (attempt {held.number})"
    return story


def changes(store: Store, feed: str, run_id: str, after: int) -> Iterator[str]:
    """A sentence for each day that a run has changed since that commit."""
    ledger = store.ledger
    before, now = ledger.snapshot(feed, after), ledger.snapshot(feed)
    for day in sorted({day for commit in ledger.commits(feed, after=after) for day in commit.days}):
        old, new = before.on(day), now.on(day)
        if new and (latest := new.latest).run_id == run_id:
            rows, were = (each.report([]).published if each else 0 for each in (new, old))
            state = "accepted"
            if latest.verdict == "held":
                state = f"held by {', '.join(holding(ledger.findings(latest)))}"
            yield (
                f"{feed} {day} {_DONE.get(latest.kind, 'was judged again')}, and is {state}. "
                f"It has {plural(rows, 'row')} published (before: {were:,}) "
                f"and {latest.counts.quarantined:,} quarantined."
            )


def _replayed(store: Store, attempt: Attempt) -> str:
    who = replayed_by(store, attempt)
    when = f"By {who} on {_moment(attempt.at)}" if who else f"On {_moment(attempt.at)}"
    return f"{when}: the archived delivery passes under version {attempt.contract.version} of the contract."


def _moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
