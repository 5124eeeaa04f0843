"""An alert as JSON, and a batch of alerts as one message for people."""

import uuid
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

from dq_assets.contract import Contract
from dq_assets.findings import DayReport, plural
from dq_assets.store.outbox import Alert

_WORDS = {
    "day_held": "held",
    "zero_rows": "empty",
    "delivery_missing": "missing",
    "rows_quarantined": "with quarantined rows",
    "warning": "with warnings",
    "day_recovered": "recovered",
}
DAYS_IN_DETAIL = 8
FINDINGS_IN_DETAIL = 3


def compose(
    contract: Contract, event: str, report: DayReport, checks: frozenset[str], command: str, through: date | None = None
) -> Alert:
    head = {"id": uuid.uuid4().hex, "event": event, "owner": contract.owner}
    tail = {"next": command, "raised_at": datetime.now(UTC).isoformat(timespec="seconds")}
    tail |= {"through": through.isoformat()} if through else {}
    body, safe_body = (head | version.to_json() | tail for version in (report, report.without_values()))
    return Alert(event, report.feed, report.day, through or report.day, checks, body, safe_body)


def digest(alerts: Sequence[dict[str, Any]]) -> tuple[str, str]:
    """A title and a body. Every day is named first, so that a channel which cuts long messages loses only detail."""
    days: dict[tuple[str, str], list[dict[str, Any]]] = {}
    lists: dict[tuple[str, str], list[str]] = {}
    for alert in sorted(alerts, key=lambda alert: list(_WORDS).index(alert["event"])):
        days.setdefault((alert["feed"], alert["day"]), []).append(alert)
        lists.setdefault((alert["feed"], _WORDS[alert["event"]]), []).append(_span(alert))
    details = [line for about in list(days.values())[:DAYS_IN_DETAIL] for line in _detail(about)]
    if len(days) == 1:
        return details[0], "\n".join(details)
    title = "; ".join(f"{feed}: {plural(len(named), 'day')} {word}" for (feed, word), named in lists.items())
    summary = [f"{feed}, {word}: {', '.join(named)}" for (feed, word), named in lists.items()]
    more = [f"For the other {len(days) - DAYS_IN_DETAIL}: dq status"] if len(days) > DAYS_IN_DETAIL else []
    return title, "\n".join([*summary, "", *details, *more])


def _span(alert: dict[str, Any]) -> str:
    through = alert.get("through", alert["day"])
    return f"{alert['day']}" + (f" to {through}" if through != alert["day"] else "")


def _detail(alerts: list[dict[str, Any]]) -> list[str]:
    """One day's alerts. The newest has the day's standing."""
    last = max(reversed(alerts), key=lambda alert: alert["raised_at"])
    words = ", ".join(dict.fromkeys(_WORDS[alert["event"]] for alert in alerts))
    lines = [f"{last['feed']} {_span(last)} {words}" + (f" (owner: {last['owner']})" if last["owner"] else "")]
    if last["verdict"] != "missing":
        parts = " + ".join(f"{last[name]:,} {name}" for name in ("accepted", "duplicates", "quarantined", "held"))
        lines.append(f"  {last['delivered']:,} delivered = {parts}")
    failures = [finding for finding in last["findings"] if finding["outcome"] == "failed"]
    failures.sort(key=lambda finding: finding["action"])
    if any(alert["event"] != "day_recovered" for alert in alerts):
        lines += [f"  {f['check']}: {' '.join(f['message'].split())}" for f in failures[:FINDINGS_IN_DETAIL]]
        if rest := failures[FINDINGS_IN_DETAIL:]:
            lines.append(f"  Also failed: {', '.join(finding['check'] for finding in rest)}")
    return [*lines, f"  Next: {last['next']}"]
