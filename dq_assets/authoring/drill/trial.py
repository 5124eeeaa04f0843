"""One copy of the day through the gate, under some contract, and what would have become of its rows."""

import json
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from dq_assets import verdict
from dq_assets.authoring.drill.copies import NO_DEFECT, Copier
from dq_assets.authoring.drill.defects import Defect
from dq_assets.authoring.rehearsal import Rehearsal
from dq_assets.contract import Contract
from dq_assets.day.judge import judge_day
from dq_assets.engines import duck
from dq_assets.findings import Finding
from dq_assets.rows.measure import measure
from dq_assets.steps.restate import resettle
from dq_assets.store.records import Attempt, FeedState

Result = Literal["stopped", "warned", "missed"]


@dataclass(frozen=True)
class Outcome:
    result: Result
    day_held: bool
    # The checks that failed, and do not on the day as delivered. Warnings are left out beside what stopped it.
    findings: list[Finding]
    bad_published: int
    good_held: int
    never_arrived: int


class Bench:
    """Trials of one day under one contract. `clean` is the judgement of a copy with nothing planted."""

    def __init__(self, played: Rehearsal, copier: Copier, day: date, contract: Contract, state: FeedState) -> None:
        self._gate = Rehearsal(played.store, contract, played.connection, played.scratch, played.real)
        self._copier, self._day, self._state, self._connection = copier, day, state, played.connection
        self.contract = contract
        self.clean, self.clean_findings = self._judge(NO_DEFECT)
        self._good = f"good_{contract.digest}"
        self._connection.execute(f"""
            CREATE OR REPLACE TABLE {self._good} AS
            SELECT _original FROM planted JOIN settled USING (_file, _line) WHERE _outcome = 'passing'
        """)

    def attempt(self, defect: Defect) -> Outcome:
        attempt, findings = self._judge(defect)
        held, published = attempt.verdict == "held", f"_outcome = 'passing' AND {attempt.verdict != 'held'}"
        # Rows of a new kind, or under a new name, are sound: the fault is that nobody was told.
        sound = defect.kind in ("new_value", "renamed_column")
        good, kept_back = f"_original IN (FROM {self._good})", f"_outcome <> 'duplicate' AND NOT ({published})"
        slipped, good_held, arrived = duck.row(
            self._connection,
            f"""SELECT count(*) FILTER (_touched AND {published}),
                count(*) FILTER ({good} AND ({sound} OR NOT _touched) AND {kept_back}),
                count(DISTINCT _original) FILTER ({good})
            FROM planted JOIN settled USING (_file, _line)""",
        )
        lost = self.clean.counts.accepted + self.clean.counts.held - arrived
        usual = {(f.check, f.action, _size(f)) for f in self.clean_findings if f.outcome == "failed"}
        new = [f for f in findings if f.outcome == "failed" and (f.check, f.action, _size(f)) not in usual]
        new.sort(key=lambda finding: ["hold", "quarantine", "warn"].index(finding.action))
        result: Result = "stopped" if held or not (slipped or lost) else "warned" if new else "missed"
        if result == "stopped":
            new = [finding for finding in new if finding.action != "warn"] or new
        return Outcome(result, held, new, 0 if defect.kind == "new_value" else slipped, good_held, lost)

    def earlier_holds(self) -> tuple[list[date], int]:
        """The earlier accepted days that this contract's day checks would hold, and how many were tried."""
        days = {d: a.profile for d, a in self._state.published.items() if a.profile and a.standing == "accepted"}
        held = []
        for day, profile in days.items():
            findings = judge_day(self.contract, day, profile, self._state.history(day))
            if verdict.holding(verdict.apply_policy(self.contract, findings, "")):
                held.append(day)
        return held, len(days)

    def _judge(self, defect: Defect) -> tuple[Attempt, list[Finding]]:
        return self._gate.assess(self._day, self._copier.plant(defect), self._state)


def _size(finding: Finding) -> str:
    """A rule that sets a few rows aside every day has seen the defect if its message, which counts them, differs."""
    return finding.message if finding.action == "quarantine" else ""


def measured_again(played: Rehearsal, state: FeedState, contract: Contract) -> FeedState:
    """The history with the profiles that another contract needs, such as a new share's groups."""
    for attempt in state.live:
        if old := attempt.profile:
            played.engine.load(attempt)
            tally = resettle(played.engine, attempt, state)
            profile = measure(played.connection, contract, attempt.day, tally.duplicates).keeping_late_rows_of(old)
            state = state.with_attempt(replace(attempt, profile_json=json.dumps(profile.to_json())))
    return state
