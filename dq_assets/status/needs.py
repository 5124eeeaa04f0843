"""What needs a person, across all feeds and worst first. `dq status` and the report both show this one list."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal, get_args

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.contract import Contract
from dq_assets.findings import plural
from dq_assets.ledger.outbox import Outbox
from dq_assets.ledger.store import Store
from dq_assets.status import days as status
from dq_assets.status.advice import Step, next_steps, without_commands
from dq_assets.status.behind import behind, differences, unreached
from dq_assets.status.hints import type_hints
from dq_assets.status.readings import grave_warnings
from dq_assets.status.summary import Summary, summarise

# Worst first.
Kind = Literal[
    "broken",
    "damaged",
    "unreachable",
    "erasure",
    "held",
    "unread",
    "overdue",
    "waiting",
    "warning",
    "quarantine",
    "failed",
    "behind",
]
# One feed gets at most so many lines of a kind. The last of them then stands for all the older days.
HELD_LINES, OTHER_LINES = 6, 3
OTHER_CHECKS = 3


@dataclass(frozen=True)
class Need:
    kind: Kind
    # None for what concerns the whole project, or several feeds.
    feed: str | None
    # Oldest first. A broken contract, for one, has none.
    days: tuple[date, ...]
    # It has no value from a row.
    cause: str
    step: Step

    @property
    def when(self) -> str:
        """`2026-09-12`, or `5 days, 2026-09-12 to 2026-09-16`."""
        if len(self.days) > 1:
            return f"{plural(len(self.days), 'day')}, {self.days[0]} to {self.days[-1]}"
        return "".join(map(str, self.days))

    def to_json(self) -> dict[str, Any]:
        first, last = (str(self.days[0]), str(self.days[-1])) if self.days else (None, None)
        about = {"kind": self.kind, "feed": self.feed, "first": first, "last": last, "days": len(self.days)}
        return about | {"cause": self.cause, "step": self.step.why, "command": self.step.command}


@dataclass(frozen=True)
class Survey:
    feeds: list[Summary]
    needs: list[Need]
    # What is worth knowing, but is no fault.
    notes: list[str]

    @property
    def headline(self) -> str:
        if self.needs:
            return f"{plural(len(self.needs), 'thing')} {'need' if self.needs[1:] else 'needs'} a person"
        return "Nothing needs a person"


def survey(store: Store, names: list[str], now: datetime, whole: bool = True) -> Survey:
    """Look at some feeds. Unless the `whole` project was asked about, other feeds' troubles are left out."""
    feeds = [summarise(store, store.project.feeds[name], now) for name in names]
    needs = [
        Need("broken", name, (), mistakes, Step("The feed does not run. After mending its contract", "dq lint"))
        for name, mistakes in store.project.broken.items()
        if whole
    ]
    for feed in feeds:
        needs += [*_of_state(feed), *_held(store, feed), *_unread(feed), *_overdue(feed, now), *_waiting(feed, now)]
        needs += [*_warned(store, feed), *_quarantined(store, feed)]
    needs += [*_of_erasures(store), *_of_destinations(store, names, whole)]
    # Among those of one kind, the newest come first.
    needs.sort(key=lambda n: (get_args(Kind).index(n.kind), date.max - max(n.days, default=date.max), n.feed or ""))
    hints = [hint for feed in feeds for hint in type_hints(store, feed.contract)]
    return Survey(feeds, needs, hints + differences(store, names))


def runs(contract: Contract, days: Iterable[date], key: Callable[[date], object] = bool) -> list[list[date]]:
    """Split days where the `key` changes, or where a day between two of them was due."""
    found: list[list[date]] = []
    for day in days:
        last = found[-1][-1] if found else day
        between = (last + timedelta(days=offset) for offset in range(1, (day - last).days))
        if found and key(last) == key(day) and all(may_be_absent(contract, other) for other in between):
            found[-1].append(day)
        else:
            found.append([day])
    return found


def _lines(found: list[list[date]], most: int = OTHER_LINES) -> list[tuple[date, ...]]:
    """The newest runs, and the older ones as one."""
    older = tuple(day for run in found[: 1 - most] for day in run)
    return [*([older] if older else []), *map(tuple, found[1 - most :])]


def _gist(message: str, days: tuple[date, ...] = (), most: int = 2) -> str:
    """The first sentences of the last day's message. Those with a command are left to the step."""
    said = " ".join(without_commands(message)[:most])
    return f"On {days[-1]}: {said}" if days[1:] else said


def _of_state(feed: Summary) -> Iterator[Need]:
    if feed.damage:
        step = Step("To make them again from the archive", "dq verify --repair")
        yield Need("damaged", feed.name, (), _gist(feed.damage), step)
    if feed.unreachable:
        step = Step("When the server answers again", f"dq run {feed.name}")
        yield Need("unreachable", feed.name, (), f"Only the judged days are shown. {feed.unreachable}", step)


def _held(store: Store, feed: Summary) -> Iterator[Need]:
    def checks(day: date) -> list[str]:
        return [finding.check for finding in feed.recent[day].failures if finding.holds] if day in feed.recent else []

    for days in _lines(runs(feed.contract, feed.held, checks), HELD_LINES):
        report = feed.judged(store, days[-1])
        cause = _gist(" ".join(finding.message for finding in report.failures[:1]), days)
        if others := [finding.check for finding in report.failures[1:] if finding.holds]:
            more = f" and {len(others[OTHER_CHECKS:]):,} more" if others[OTHER_CHECKS:] else ""
            cause += f" It is also held by {', '.join(others[:OTHER_CHECKS])}{more}."
        if report.published:
            cause += f" Attempt {report.published_attempt} stays published, with {plural(report.published, 'row')}."
        if rows := sum(feed.open_rows.get(day, 0) for day in days):
            cause += f" {_in_quarantine(rows)}"
        step = next(iter(next_steps(report)), _show(feed, days))
        if days[1:]:
            step = replace(step, command=step.command.removesuffix(f" --day {report.day}"))
        yield Need("held", feed.name, days, cause, step)


def _unread(feed: Summary) -> Iterator[Need]:
    if feed.unread.misses:
        step = Step("After that", f"dq run {feed.name}")
        yield Need("unread", feed.name, feed.unread.days, feed.unread.about_misses(feed.contract), step)


def _overdue(feed: Summary, now: datetime) -> Iterator[Need]:
    contract, due = feed.contract, status.last_due(feed.contract, now)
    came = [*(feed.span or ()), *feed.landed]
    run = Step("When the producer has sent the files", f"dq run {feed.name}")
    if not (came or contract.delivery.start or feed.unreachable):
        step = Step("To pull yesterday", f"dq pull {feed.name}") if contract.source else run
        yield Need("overdue", feed.name, (), f"Nothing has ever landed at `{contract.files_pattern}`.", step)
    for days in _lines(runs(contract, (day for day in feed.absent if day <= due))):
        if not came:
            why = "The feed has never delivered."
        elif days[0] > max(came):
            why = f"The last delivery is of {max(came)}."
            why += "" if contract.delivery.end else " If the feed has ended, set `delivery.end`."
        elif days[-1] < min(came):
            why = f"The first delivery is of {min(came)}. If the feed began then, set `delivery.start`."
        else:
            why = "Later days have come. A day on which nothing is due belongs in `holidays`."
        if contract.source:
            # A line for several runs has days between them that need no second pull.
            pulled = runs(contract, days)[-1]
            span = f"--from {pulled[0]} --to {pulled[-1]}" if pulled[1:] else f"--day {pulled[0]}"
            step = Step("To pull now", f"dq pull {feed.name} {span}")
            yield Need("overdue", feed.name, days, f"Nothing has been pulled. {why}", step)
        else:
            yield Need("overdue", feed.name, days, f"Nothing has landed at `{contract.files_pattern}`. {why}", run)


def _waiting(feed: Summary, now: datetime) -> Iterator[Need]:
    """Days with files that are not judged. One that is still landing needs nobody until it is due."""
    due = status.last_due(feed.contract, now)
    ready = {day: r.findings[0].evidence["landed"] for day, r in feed.landed.items() if not r.expired}
    if days := tuple(day for day in ready if ready[day]):
        step = Step("The daemon judges what lands. To do that now", f"dq run {feed.name}")
        yield Need("waiting", feed.name, days, "The files have landed, but are not judged yet.", step)
    for days in _lines(runs(feed.contract, (day for day in ready if not ready[day] and day <= due))):
        step = Step("When the rest has landed", f"dq run {feed.name}")
        yield Need("waiting", feed.name, days, _gist(feed.landed[days[-1]].findings[0].message, days), step)
    stalled = feed.unread.stalled
    for days in _lines(runs(feed.contract, (day for day in stalled if day <= due))):
        step = Step("When the rest has landed", f"dq run {feed.name}")
        yield Need("waiting", feed.name, days, _gist(stalled[days[-1]], days, most=3), step)


def _warned(store: Store, feed: Summary) -> Iterator[Need]:
    grave = {report.day: finding for report, finding in grave_warnings(store, feed)}
    for days in _lines(runs(feed.contract, grave, lambda day: grave[day].check)):
        cause = f"{_gist(grave[days[-1]].message, days, most=1)} The check only warns, so the day is published."
        yield Need("warning", feed.name, days, cause, _show(feed, days))


def _quarantined(store: Store, feed: Summary) -> Iterator[Need]:
    """A held day's own line covers its quarantined rows."""
    held = set(feed.held)
    for days in _lines(runs(feed.contract, (day for day in feed.open_rows if day not in held))):
        rows = sum(feed.open_rows[day] for day in days)
        rules = [f for f in feed.judged(store, days[-1]).failures if f.sets_rows_aside]
        cause = _in_quarantine(rows)
        if rules:
            cause += f" {_gist(max(rules, key=lambda rule: rule.evidence['failed']).message, days, most=1)}"
        yield Need("quarantine", feed.name, days, cause, _show(feed, days, "See the rows, and how to settle them"))


def _in_quarantine(rows: int) -> str:
    return f"{plural(rows, 'row')} {'waits' if rows == 1 else 'wait'} in quarantine."


def _show(feed: Summary, days: tuple[date, ...], why: str = "See the evidence") -> Step:
    return Step(why, f"dq show {feed.name} {days[-1]}")


def _of_erasures(store: Store) -> Iterator[Need]:
    if store.erasures.is_unfinished():
        step = Step("With the right to write the state, this finishes it or says why it cannot", "dq erasures")
        yield Need("erasure", None, (), "The last erasure is not finished.", step)
    if copies := unreached(store):
        yield Need("erasure", None, (), "\n".join(copy.sentence for copy in copies), Step("To try now", "dq run"))


def _of_destinations(store: Store, names: list[str], whole: bool) -> Iterator[Need]:
    for lag in behind(store, names):
        feeds, days = {c.feed for c in lag.commits}, tuple(sorted({day for c in lag.commits for day in c.days}))
        if whole or feeds:
            step = Step("After mending the cause" if lag.error else "To do that now", lag.command)
            feed = min(feeds) if len(feeds) == 1 else None
            yield Need("failed" if lag.error else "behind", feed, days, lag.sentence, step)
    for label, (alerts, error) in Outbox(store.ledger.database).failing().items():
        if label in store.project.settings.channel_labels:
            cause = f"{plural(alerts, 'alert')} could not be sent to {label}: {error}."
            yield Need("failed", None, (), cause, Step("After mending the cause", "dq run"))
