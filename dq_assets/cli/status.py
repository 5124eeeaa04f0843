"""What `dq status` prints."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from typing import Any

from dq_assets.cli.app import complain, print_json, say
from dq_assets.cli.render import coloured, print_days, wrapped
from dq_assets.findings import DayReport, failed, plural
from dq_assets.ledger.store import Store
from dq_assets.ledger.values import with_values
from dq_assets.status.behind import lacking
from dq_assets.status.needs import Survey, runs
from dq_assets.status.summary import RECENT_DAYS, Summary

# These are about a copy of the feed, so no day has them among its own.
_OF_COPIES = ("erasure", "failed", "behind")
# A longer run of days without files is one line of the table.
LONGEST_GAP = 3


def print_needs(found: Survey) -> None:
    say(f"{found.headline}{', worst first:' if found.needs[1:] else ':' if found.needs else '.'}")
    width = max((len(need.kind) for need in found.needs), default=0)
    indent = " " * (width + 4)
    for need in found.needs:
        where = ", ".join(filter(None, [need.feed, need.when]))
        text = wrapped(f"{indent}{where}{': ' * bool(where)}{need.cause}".replace("\n", f"\n{indent}"), indent)
        print(f"  {coloured(need.kind.ljust(width))}  ", end="")
        say([text.lstrip(), f"{indent}{need.step.why}: {need.step.command}"])
    if held := next((need for need in found.needs if need.kind == "held"), None):
        say(f"For a day's evidence and all its repairs: dq show {held.feed} {held.days[-1]}")


def print_feeds(store: Store, found: Survey, span: tuple[date, date] | None) -> None:
    """A line for each feed, with the days of the span. Without a span, a single feed gets its last days."""
    for position, feed in enumerate(found.feeds):
        say(f"{chr(10) * bool(span or not position)}{feed.name}: {_totals(feed)}")
        if span:
            _print_days(store, feed, *span, every=True)
        elif len(found.feeds) == 1:
            first = _first_shown(feed)
            _print_days(store, feed, first, date.max, every=False)
            if feed.ends and feed.ends[0] < first:
                say(f"For the days before {first}, add --all, or --from and --to.")
    if found.feeds[1:] and not span:
        say("For a feed's last days: dq status FEED. For every day, add --all.")
    if found.notes:
        say(["", *found.notes])


def print_days_as_json(store: Store, found: Survey, span: tuple[date, date] | None) -> None:
    needs = defaultdict[tuple[str | None, date], list[dict[str, Any]]](list)
    for rank, need in enumerate(found.needs, start=1):
        entry = {"rank": rank} | need.to_json()
        for day in need.days if need.kind not in _OF_COPIES else ():
            needs[need.feed, day].append(entry)
    lags, entries = lacking(store, [feed.name for feed in found.feeds]), []
    for feed in found.feeds:
        for report in with_values(store, feed.days(store, *(span or (date.min, date.max)))):
            own = {"open_quarantine": feed.open_rows.get(report.day, 0), "needs": needs[feed.name, report.day]}
            behind = {"behind": lags.get((feed.name, str(report.day)), [])} if store.project.settings.publish else {}
            entries.append(report.to_json() | own | behind)
    print_json(entries)
    for line in [*(need.cause for need in found.needs if need.kind in _OF_COPIES), *found.notes]:
        complain(line)


def _totals(feed: Summary) -> str:
    days = ", ".join(f"{count:,} {state}" for state, count in feed.tally.items() if count)
    if not days:
        return "no day is judged" if feed.unreachable else f"nothing has landed at {feed.contract.files_pattern}"
    if not feed.span:
        return days
    waiting = f", {sum(feed.open_rows.values()):,} open in quarantine" * bool(feed.open_rows)
    return f"{days}; {plural(feed.totals.published, 'row')} published{waiting}; last judged {feed.span[1]}"


def _first_shown(feed: Summary) -> date:
    known = sorted([*feed.recent, *feed.landed])
    more = len(known) > RECENT_DAYS or sum(feed.totals.days.values()) > len(feed.recent)
    return known[-RECENT_DAYS] if more else date.min


def _print_days(store: Store, feed: Summary, first: date, last: date, every: bool) -> None:
    gaps = runs(feed.contract, (day for day in feed.absent if first <= day <= last and not every))
    long = {gap[0]: gap for gap in gaps if len(gap) > LONGEST_GAP}
    skipped = {day for gap in long.values() for day in gap}
    shown = replace(feed, absent=[day for day in feed.absent if day not in skipped])
    reports = shown.days(store, first, last, failures_only=True)
    for day, gap in long.items():
        said = failed("manifest", f"Nothing has landed for {plural(len(gap), 'day')}, from this one to {gap[-1]}.")
        reports.append(DayReport(feed.name, day, "missing", findings=[said]))
    if reports:
        print_days(sorted(reports, key=lambda report: report.day))
