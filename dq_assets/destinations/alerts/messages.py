"""An alert as JSON, and a batch of alerts as one message for people."""

import uuid
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

from dq_assets.contract import Contract
from dq_assets.findings import DayReport, plural
from dq_assets.ledger.outbox import Alert

_WORDS = {
    "day_held": "held",
    "zero_rows": "empty",
    "delivery_missing": "missing",
    "rows_quarantined": "with quarantined rows",
    "warning": "with warnings",
    "day_recovered": "recovered",
}
_PARTS = ("accepted", "duplicates", "quarantined", "held")
DAYS_IN_DETAIL = 8
FINDINGS_IN_DETAIL = 3


def compose(
    contract: Contract, event: str, report: DayReport, checks: frozenset[str], command: str, through: date | None = None
) -> Alert:
    head = {"id": uuid.uuid4().hex, "event": event, "owner": contract.owner}
    tail = {"next": command, "raised_at": datetime.now(UTC).isoformat(timespec="seconds")}
    tail |= {"through": through.isoformat()} if through else {}
    body = head | report.without_values().to_json() | tail
    return Alert(event, report.feed, report.day, through or report.day, checks, body)


def digest(alerts: Sequence[dict[str, Any]], in_detail: int = DAYS_IN_DETAIL, brief: bool = False) -> tuple[str, str]:
    """A title and a body. Every day is named first, so that a message which has to be cut loses only detail.

    The gravest so many days are given `in_detail`, and the others in a line. If `brief`, days in a row are one range.
    """
    failures, others = _apart(alerts)
    if not failures:
        return _digest_of_days(others, in_detail, brief)
    title, body = _digest_of_days(others, in_detail, brief) if others else ("", "")
    titles = [*dict.fromkeys(map(_trouble, failures)), title]
    return "; ".join(filter(None, titles)), "\n".join(filter(None, [*map(_failure, failures), body]))


def _digest_of_days(alerts: Sequence[dict[str, Any]], in_detail: int, brief: bool) -> tuple[str, str]:
    days = _by_day(alerts)
    details = [line for day in days[:in_detail] for line in day.in_detail()]
    if len(days) == 1:
        return days[0].title, "\n".join(details or [days[0].in_a_line()])
    lists: dict[tuple[str, str], list[str]] = {}
    for alert in sorted(alerts, key=_gravity):
        lists.setdefault((alert["feed"], _WORDS[alert["event"]]), []).append(_span(alert))
    title = "; ".join(f"{feed}: {plural(len(named), 'day')} {word}" for (feed, word), named in lists.items())
    summary = [
        f"{feed}, {word}: {', '.join(_ranges(named) if brief else named)}" for (feed, word), named in lists.items()
    ]
    return title, "\n".join([*summary, "", *details, *(day.in_a_line() for day in days[in_detail:])])


def one_liners(alerts: Sequence[dict[str, Any]]) -> list[str]:
    failures, others = _apart(alerts)
    return [*map(_failure, failures), *(day.in_a_line() for day in _by_day(others))]


def _apart(alerts: Sequence[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Those that are about a destination or unread files, and those that are about a day."""
    return [a for a in alerts if not a["day"]], [a for a in alerts if a["day"]]


def _trouble(alert: dict[str, Any]) -> str:
    return f"{alert['destination']} is behind" if "destination" in alert else f"{alert['feed']} has unread files"


def _failure(alert: dict[str, Any]) -> str:
    return f"{alert['event']}: {_trouble(alert)}. {alert['message']} Next: {alert['next']}"


class _Day:
    """One day's alerts, which may have waited for a channel while the day changed. The last has its standing."""

    def __init__(self, alerts: list[dict[str, Any]]) -> None:
        self.last = last = alerts[-1]
        words = ", ".join(dict.fromkeys(_WORDS[alert["event"]] for alert in alerts))
        self.title = f"{last['feed']} {_span(last)} {words}" + (f" (owner: {last['owner']})" if last["owner"] else "")
        recovered = all(alert["event"] == "day_recovered" for alert in alerts)
        failures = [finding for finding in last["findings"] if finding["outcome"] == "failed" and not recovered]
        self.failures = sorted(failures, key=lambda finding: finding["action"])

    def in_a_line(self) -> str:
        checks = ", ".join(finding["check"] for finding in self.failures)
        counts = ", ".join(f"{self.last[name]:,} {name}" for name in ("delivered", *_PARTS) if self.last[name])
        facts = [] if self.last["verdict"] == "missing" else [checks, counts]
        return ". ".join(filter(None, [self.title, *facts, f"Next: {self.last['next']}"]))

    def in_detail(self) -> list[str]:
        lines = [f"{f['check']}: {' '.join(f['message'].split())}" for f in self.failures[:FINDINGS_IN_DETAIL]]
        if self.last["verdict"] != "missing":
            parts = " + ".join(f"{self.last[name]:,} {name}" for name in _PARTS)
            parts += f" + {self.last['erased']:,} erased" if self.last.get("erased") else ""
            lines.insert(0, f"{self.last['delivered']:,} delivered = {parts}")
        if rest := self.failures[FINDINGS_IN_DETAIL:]:
            lines.append(f"Also failed: {', '.join(finding['check'] for finding in rest)}")
        return [self.title, *(f"  {line}" for line in [*lines, f"Next: {self.last['next']}"])]


def _by_day(alerts: Sequence[dict[str, Any]]) -> list[_Day]:
    """The gravest first."""
    days: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for alert in alerts:
        days.setdefault((alert["feed"], alert["day"]), []).append(alert)
    return list(map(_Day, sorted(days.values(), key=lambda about: min(map(_gravity, about)))))


def _gravity(alert: dict[str, Any]) -> int:
    return list(_WORDS).index(alert["event"])


def _ranges(spans: list[str]) -> list[str]:
    """Each span is a day, or two with "to" between them."""
    ranges: list[list[str]] = []
    for first, last in sorted((span[:10], span[-10:]) for span in spans):
        if ranges and (date.fromisoformat(first) - date.fromisoformat(ranges[-1][1])).days <= 1:
            ranges[-1][1] = max(last, ranges[-1][1])
        else:
            ranges.append([first, last])
    return [_span({"day": first, "through": last}) for first, last in ranges]


def _span(alert: dict[str, Any]) -> str:
    through = alert.get("through", alert["day"])
    return f"{alert['day']}" + (f" to {through}" if through != alert["day"] else "")
