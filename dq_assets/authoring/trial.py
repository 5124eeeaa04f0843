"""An inferred contract tried on the folder's days, loosened where it is plainly too strict, and the result in words."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from dq_assets.authoring.backtest import backtest
from dq_assets.authoring.infer.contract import Inferred
from dq_assets.authoring.infer.learned import Study
from dq_assets.checks.baseline.days import FIRST_DAYS
from dq_assets.checks.verdict import holding
from dq_assets.contract import Contract, parse_contract
from dq_assets.findings import DayReport, plural
from dq_assets.project import Project
from dq_assets.settings import Settings
from dq_assets.strict import WEEKDAYS

Progress = Callable[[str], None]

# A check that holds a tenth of the days is wrong about the feed, if it does so time and again or for weeks on end.
MOST_HELD = 0.1
SEPARATE_SPELLS = 3
LONG_SPELL = 14
RETRIALS = 2
# In a feed of a few rows a day, half as many is chance.
LEAST_SHORTFALL = 10
SHOWN_DAYS = 3
SHOWN_CHECKS = 8


@dataclass(frozen=True)
class Trial:
    summary: str
    doubts: list[str]


def try_contract(
    root: Path, inferred: Inferred, spans: list[list[date]], days: int, progress: Progress, beside: list[Contract]
) -> Trial:
    """Each of `spans` is a run of the folder's `days` to judge. This may change `inferred`, and writes nothing.

    The files of the feeds `beside` it are not taken for its own.
    """
    study, judge = inferred.study, partial(_judge, root, inferred, progress, beside)
    reports = judge(spans)
    loosened: list[str] = []
    for _ in range(RETRIALS):
        warnings, quiet = _restless_checks(study, reports), _quiet_days(study, reports)
        if not (warnings or quiet):
            break
        loosened += warnings + [_as_holiday(study, day) for day in quiet]
        # A holiday stays out of the baseline as a held day does, so it changes nothing after it.
        last = date.max if warnings else max(quiet)
        again = judge([[day for day in span if day <= last] for span in spans])
        reports = again + [report for report in reports if report.day > last]

    judged = [report for report in reports if report.verdict != "missing"]
    counts = [report.counts for report in judged]
    dropped, quarantined = sum(c.duplicates for c in counts), sum(c.quarantined for c in counts)
    doubled = study.doubled({report.day for report in judged if report.verdict == "accepted"})
    tried = plural(len(judged), "day") if sum(map(len, spans)) == days else f"{len(judged):,} of {days:,} days"
    summary = f"tried on {tried}: {sum(c.accepted for c in counts):,} of"
    summary += f" {plural(sum(c.delivered for c in counts), 'row')} would be published"
    reasons = _copies(study, dropped, doubled) + _failures(judged)
    if reasons:
        held = sum(c.held for c in counts)
        outcome = f"drop {plural(dropped, 'row')}, double {doubled:,}, quarantine {quarantined:,} and hold {held:,}"
        reasons.insert(0, f"Tried on {tried}, the contract would {outcome}.")
    if wider := [(r.day, f) for r in judged for f in r.failures if (f.check, f.action) == ("schema", "warn")]:
        reasons.append(f"Columns would be left out on {_days([day for day, _ in wider])}. {wider[0][1].message}")
    if missing := [report.day for report in reports if report.verdict == "missing"]:
        reasons.append(f"Nothing was delivered for {_days(missing)}. List in `holidays` those that are not due.")
    if inferred.landing.get("manifest") == "none" and "footer" not in study.delivery:
        reasons += study.unprovable + _short_first_days(study, judged)
    if sum(map(len, spans)) < days:
        command = f"dq backtest {shlex.quote(inferred.feed)}"
        reasons.append(f"Only the oldest and the newest days were tried. `{command}` tries all {days:,}.")
    return Trial(summary, loosened + reasons)


def _judge(
    root: Path, inferred: Inferred, progress: Progress, beside: list[Contract], spans: list[list[date]]
) -> list[DayReport]:
    whole, reports = parse_contract(inferred.text, "the inferred contract"), []
    for span in filter(None, spans):
        delivery = whole.delivery.model_copy(update={"start": span[0], "end": span[-1]})
        contract = whole.model_copy(update={"delivery": delivery})
        with TemporaryDirectory(prefix="dq-") as state:
            feeds = {feed.name: feed for feed in [*beside, contract]}
            project = Project(root, Settings(state=f"{state}/none"), feeds, {}, {})
            reports += [day.report for day in backtest(project, contract.name, contract, progress)]
    return reports


def _quiet_days(study: Study, reports: list[DayReport]) -> list[date]:
    """The days near the turn of the year that are held only for being short."""
    quiet = []
    for report in reports:
        evidence = report.failures[0].evidence if holding(report.findings) == ["volume"] else {}
        if not evidence.get("short") or str(report.day) in study.holidays:
            continue
        if not (1, 5) < (report.day.month, report.day.day) < (12, 21):
            quiet.append(report.day)
    return quiet


def _short_first_days(study: Study, reports: list[DayReport]) -> list[str]:
    """Words for first days that are far shorter than the rest, while those are too few for `volume` to say so."""
    first, later = reports[:FIRST_DAYS], reports[1:]
    usual = median(report.counts.delivered for report in later) if 0 < len(later) < len(WEEKDAYS) else 0
    short = [r.day for r in first if r.verdict == "accepted" and 2 * r.counts.delivered + LEAST_SHORTFALL < usual]
    if not short or (study.key and study.key.kind == "updates"):
        return []
    return [
        f"The files of {_days(short)} have under half of the rows of the others. A file that is cut between two rows"
        " looks whole, so check them. A trailer or a manifest would show a cut."
    ]


def _as_holiday(study: Study, day: date) -> str:
    study.holidays.append(str(day))
    return (
        f"{day} has few rows, and is near the turn of the year. "
        "`holidays` lists it, so that it is not held. Check that no rows are lost."
    )


def _restless_checks(study: Study, reports: list[DayReport]) -> list[str]:
    """Makes warnings of the checks against the baseline that this feed's ordinary days fail."""
    judged, said = [report for report in reports if report.verdict != "missing"], []
    for check in dict.fromkeys(check for report in judged for check in holding(report.findings)):
        if check not in ("volume", "clock") and not check.endswith((".share", ".all_null", ".values")):
            continue
        days = [report.day for report in judged if check in holding(report.findings)]
        spells = [len(list(spell)) for held, spell in groupby(report.day in days for report in judged) if held]
        # After a lasting change of size, one release teaches `volume` the new level.
        lasting = check != "volume" and max(spells) >= LONG_SPELL
        if len(days) > MOST_HELD * len(judged) and (len(spells) >= SEPARATE_SPELLS or lasting):
            study.on_failure[check] = "warn"
            said.append(
                f"`{check}` would hold {len(days):,} of {plural(len(judged), 'day')}, so `on_failure` makes it a "
                "warning. Remove that to hold such days."
            )
    return said


def _copies(study: Study, dropped: int, doubled: int) -> list[str]:
    said = []
    if dropped:
        same = f"the same {' and '.join(study.key.columns)} and values" if study.key else "a file with the same bytes"
        if study.key and study.times.arrival:
            same += f", whatever their {study.times.arrival}"
        said.append(f"It would drop {plural(dropped, 'row')} that came before, with {same}.")
    if doubled:
        cause = "there is no key"
        if study.key:
            cause = "each snapshot is published whole" if study.key.snapshot else "they have no key"
        said.append(f"It would double {plural(doubled, 'row')} that an earlier file has too, because {cause}.")
    return said


def _failures(reports: list[DayReport]) -> list[str]:
    """One line for each check that would hold a day or quarantine a row, with its first message."""
    held: dict[str, list[DayReport]] = {}
    quarantining: dict[str, list[DayReport]] = {}
    for report in reports:
        for finding in report.failures:
            if finding.action in ("hold", "quarantine"):
                (held if finding.holds else quarantining).setdefault(finding.check, []).append(report)
    said = []
    for check, days in [*held.items(), *quarantining.items()]:
        findings = [next(finding for finding in day.failures if finding.check == check) for day in days]
        if check in held:
            effect = f"hold {plural(sum(day.counts.held for day in days), 'row')}"
        else:
            effect = f"quarantine {plural(sum(finding.evidence.get('failed', 0) for finding in findings), 'row')}"
        first = f"On {days[0].day}: " * (len(days) > 1) + findings[0].message
        said.append(f"`{check}` would {effect} on {_days([day.day for day in days])}. {first}")
    more = len(said) - SHOWN_CHECKS
    return said[:SHOWN_CHECKS] + [f"{plural(more, 'more check')} would fail. `dq backtest` shows them."] * (more > 0)


def _days(days: list[date]) -> str:
    if len(days) > SHOWN_DAYS:
        return f"{len(days):,} days between {days[0]} and {days[-1]}"
    return " and ".join(filter(None, [", ".join(map(str, days[:-1])), str(days[-1])]))
