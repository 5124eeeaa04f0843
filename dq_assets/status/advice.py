"""The next commands for a day. The terminal, Dagster, alerts and the report all give the same ones."""

import re
from dataclasses import dataclass

from dq_assets.checks import learns_from_release
from dq_assets.findings import DayReport, Finding
from dq_assets.sources.stray_kinds import BESIDE_THE_PATTERN

_ADVICE = re.compile(r"Ask |Late rows in ")


@dataclass(frozen=True)
class Step:
    why: str
    command: str


def next_steps(report: DayReport) -> list[Step]:
    """The likeliest comes first. An accepted day with no open quarantine has none, and nor has an expired one."""
    if report.expired:
        return []
    feed, day = report.feed, report.day
    run = Step("When the producer has sent the day" + " again" * (report.verdict == "held"), f"dq run {feed}")
    if report.verdict == "missing":
        return [run]
    replay = Step("After changing the contract or a reference table", f"dq replay {feed} --day {day}")
    holding = {finding.check for finding in report.findings if finding.holds} if report.verdict == "held" else set()
    steps, dropped = [], any(f.holds and f.evidence.get("dropped") for f in report.findings)
    if holding and any(f.holds and BESIDE_THE_PATTERN in f.message for f in report.findings):
        steps.append(Step("After moving the file, or changing the contract", run.command))
    elif dropped and holding == {"repeated"}:
        steps += [Step("If the rows were voided, take them back", f'dq discard {feed} --dropped --reason "…"'), run]
    elif holding & {"schema", "readable", "overlap"}:
        steps += [replay, run]
    elif holding:
        steps.append(run)
    if holding and report.counts.held and "schema" not in holding:
        release = f'dq release {feed} {day} --reason "…"'
        why = "If the passing rows are sound, publish them"
        if report.published:
            why = (
                f"If the {report.counts.held:,} passing rows are sound, "
                f"publish them in place of the {report.published:,} that are published"
            )
            release += " --replace" * (report.counts.held < report.published)
        steps.append(Step(why, release))
        if learns_from_release(holding - {"repeated"} if dropped else holding) or any(
            f.holds and f.evidence.get("learnt") for f in report.findings
        ):
            steps.append(Step("If the feed has changed for good", f"{release} --new-normal"))
    # A rule's finding leaves out the rows that a person has settled.
    if report.counts.quarantined and any(f.sets_rows_aside for f in report.failures):
        look = f"select _file, _line, _messages from quarantined_{feed} where _day = '{day}'"
        where = f'--where "_day = \'{day}\'" --reason "…" --dry-run'
        steps.append(Step("See the quarantined rows", f'dq sql "{look}"'))
        steps += [replay] * (replay not in steps)
        steps.append(Step("Let rows through as they are, or corrected with --set", f"dq promote {feed} {where}"))
        steps.append(Step("Give rows up", f"dq discard {feed} {where}"))
    return steps


def without_commands(message: str) -> list[str]:
    """The sentences of a message, without the later ones that advise a command."""
    first, *others = re.split(r"(?<=\.) (?=[A-Z])", message)
    return [first, *(sentence for sentence in others if "`dq " not in sentence)]


def what_was_seen(message: str) -> str:
    """A message without its advice on how to get the day published."""
    first, *others = without_commands(message)
    return " ".join([first, *(sentence for sentence in others if not _ADVICE.match(sentence))])


def as_it_stands(report: DayReport, finding: Finding) -> str:
    """A finding's message, without the advice that a release or an expiry has made pointless."""
    if report.expired or (report.released and finding.holds):
        return what_was_seen(finding.message)
    if report.released or report.kind == "release":
        return " ".join(without_commands(finding.message))
    return finding.message
