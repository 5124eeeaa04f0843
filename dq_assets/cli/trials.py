"""Backtests and drills as text for a terminal."""

from dq_assets.authoring.backtest import Compared
from dq_assets.authoring.drill.report import Drilled, Report, checks
from dq_assets.checks.baseline.days import MODEL_DAYS
from dq_assets.cli.app import say
from dq_assets.cli.render import Count, print_days, print_table, tally
from dq_assets.findings import plural


def print_backtest(feed: str, days: list[Compared]) -> None:
    changed = [day for day in days if day.changed]
    untried = [day.report for day in days if day.before is None and day.report.verdict != "missing"]
    if untried:
        print_days(untried)
    if changed:
        header = ["day", "verdict", "accepted", "duplicates", "quarantined", "held", "failed"]
        print_table(header, ([day.report.day, *_moves(day, header[1:-1]), _failed(day)] for day in changed))
    verdicts = tally(day.report for day in days)
    turned = sum("verdict" in day.changed for day in changed)
    moves = f" {plural(len(changed), 'day')} would change, {turned} in verdict." if any(d.before for d in days) else ""
    say(f"{chr(10) if untried or changed else ''}{feed}: {verdicts}.{moves} Nothing was published.")


def _moves(day: Compared, fields: list[str]) -> list[str]:
    now = day.to_json()
    pairs = ([now["before"][key], now[key]] if key in day.changed else [now[key]] for key in fields)
    return [" -> ".join(value if isinstance(value, str) else f"{value:,}" for value in pair) for pair in pairs]


def _failed(day: Compared) -> str:
    return ", ".join(finding.check for finding in day.report.failures if finding.action != "warn")


def print_drill(report: Report) -> None:
    basis = f"{plural(report.rows, 'row')}, against a baseline of {plural(report.baseline_days, 'day')}"
    say(f"{report.feed}: defects planted in copies of {report.day} ({basis})\n")
    header = ["defect", "result", "bad published", "good held", "by"]
    print_table(header, map(_drill_row, report.defects))
    say(f"\n{report.smallest_loss.message}")
    if report.baseline_days < MODEL_DAYS:
        say(f"The day checks are lenient until the baseline has {MODEL_DAYS} days. Drill again then.")
    for drilled in report.defects:
        if drilled.result in ("warned", "missed"):
            say(["", *_advice(drilled)])
    results = ("stopped", "warned", "missed", "not_applicable")
    summary = ", ".join(f"{count} {result.replace('_', ' ')}" for result in results if (count := report.count(result)))
    say(f"\n{summary}. Nothing was published.")


def _drill_row(drilled: Drilled) -> list[object]:
    defect, outcome = drilled.defect, drilled.outcome
    if outcome is None:
        return [defect.description, "cannot apply", None, None, defect.inapplicable]
    names = checks(outcome)
    by = ", ".join([*names[:3], *[f"{len(names) - 3} more"] * (len(names) > 3)])
    # With a young baseline no check speaks, and the copies are dropped all the same.
    setting = "later_files" if defect.kind == "correction" else "deduplicate"
    by = by or (setting if outcome.result == "stopped" else "")
    return [defect.description, outcome.result, Count(outcome.bad_published), Count(outcome.good_held), by]


def _advice(drilled: Drilled) -> list[str]:
    heading, found = f"{drilled.defect.description}: {drilled.result}.", drilled.suggestion
    if drilled.outcome and drilled.outcome.never_arrived:
        heading += f" The day would be published {plural(drilled.outcome.never_arrived, 'row')} short."
    if found is None:
        cut = " A manifest from the producer would." if drilled.defect.kind == "truncated" else ""
        return [heading, f"  No line that was tried stops it without holding sound days.{cut}"]
    place = f", under `{found.remedy.under}`," if found.remedy.under else ""
    proof = f"  With this{place} it is stopped by {next(iter(checks(found.outcome)), 'deduplicate')}:"
    days = ", ".join(map(str, found.earlier_holds))
    cost = [f"  Of {plural(found.days, 'accepted day')} it would have held {days}. Check whether rightly."] * bool(days)
    return [heading, proof, *(f"    {line}" for line in found.remedy.lines), *cost]
