"""The rows of one day that a promotion or a discard is about."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from dq_assets.checks import checks_of
from dq_assets.errors import DqError
from dq_assets.findings import Finding
from dq_assets.ledger.records import Attempt, Lines
from dq_assets.pipeline.judge import Judge, Judgement
from dq_assets.steps.submission import files_read

SAMPLES = 5


@dataclass(frozen=True)
class Selection:
    attempt: Attempt
    # The rules that each row fails, under today's names, by its file and line.
    places: dict[tuple[str, int], tuple[str, ...]] = field(default_factory=dict)
    samples: list[dict[str, Any]] = field(default_factory=list)
    # By rule, the promoted rows that stay in quarantine until their group adds up.
    waiting: Counter[str] = field(default_factory=Counter)

    @property
    def rules(self) -> Counter[str]:
        return Counter(rule for rules in self.places.values() for rule in rules)

    @property
    def lines(self) -> tuple[Lines, ...]:
        hashes, groups = {file.name: file.sha256 for file in files_read(self.attempt)}, defaultdict(list)
        for (file, line), rules in self.places.items():
            groups[hashes[file], rules].append(line)
        return tuple(Lines(sha256, lines, list(rules)) for (sha256, rules), lines in groups.items())

    def require_same_table(self, judge: Judge) -> None:
        last = self.attempt
        for part in ("sheet", "member"):
            if getattr(last.contract.delivery, part) != getattr(judge.contract.delivery, part):
                replay = f"dq replay {last.feed} --day {last.day}"
                raise DqError(f"{last.feed} {last.day} was read from another {part}. Run `{replay}` first.")

    def settled_findings(self, judge: Judge, asked_again: Collection[str]) -> list[Finding]:
        """An accepted day does not face its checks again for a decision about rows, apart from these and the rules."""
        checks = checks_of(judge.contract)
        findings = judge.findings_of(self.attempt) if self.attempt.verdict == "accepted" else []
        return [
            f for f in findings if f.check in checks and checks[f.check].stage != "row" and f.check not in asked_again
        ]

    def require_verdict(self, after: Judgement) -> None:
        last = self.attempt
        if not after.attempt.tested or (last.verdict, after.attempt.verdict) == ("accepted", "held"):
            cause = after.report.failures[0]
            raise DqError(
                f"Under today's contract, {cause.check} would hold {last.feed} {last.day}: {cause.message} "
                "Nothing was changed. "
                f"Mend that, or run `dq replay {last.feed} --day {last.day}` first."
            )
