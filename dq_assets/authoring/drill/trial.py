"""One copy of the day through the gate, under some contract, and what would have become of its rows."""

import json
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from dq_assets.authoring.drill.copies import NO_DEFECT, Copier
from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.rehearsal import Rehearsal
from dq_assets.checks import compare, verdict
from dq_assets.contract import Contract
from dq_assets.findings import Finding
from dq_assets.ledger.records import Delivery
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.snapshot import Draft
from dq_assets.pipeline.assess import Assessment, assess
from dq_assets.pipeline.history import DAY, History, past_days
from dq_assets.rows.lineage import Lineage
from dq_assets.steps.profile import profile as measure
from dq_assets.steps.references import tables_of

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
    """Trials of one day under one contract. `clean` has the counts of a copy with nothing planted."""

    def __init__(self, played: Rehearsal, copier: Copier, contract: Contract, before: Draft) -> None:
        """`before` has the earlier days, with the profiles that this contract needs."""
        judge = played.judge
        self._copier, self._before, self._engine, self.contract = copier, before, judge.engine.local, contract
        remnants = played.store.rows(contract.name, contract).remnants
        stored = RowFiles(judge.stored.files, contract.name, Lineage([judge.contract, contract]), remnants)
        self._history, day = History(before, stored, indexed=False), copier.delivered.day
        tables = judge.intake.tables_now(tables_of(contract))
        self._tables = judge.intake.submission(stored.lineage, day, Delivery(()), tables, []).tables
        self._good = f"good_{contract.digest}"
        with self._engine.scope():
            clean = self._assess(NO_DEFECT)
            self._engine.connection.execute(f"""
                CREATE OR REPLACE TABLE {self._good} AS
                SELECT _original FROM planted JOIN {clean.sorted.rows} USING (_file, _line) WHERE _outcome = 'passing'
            """)
        self.clean_findings = clean.findings
        self.clean = clean.sorted.counts.under("held" if verdict.holding(clean.findings) else "accepted")

    def attempt(self, defect: Defect) -> Outcome:
        with self._engine.scope():
            return self._outcome(defect, self._assess(defect))

    def _outcome(self, defect: Defect, found: Assessment) -> Outcome:
        findings, held = found.findings, bool(verdict.holding(found.findings))
        published = f"_outcome = 'passing' AND {not held}"
        # Rows of a new kind, or under a new name, are sound: the fault is that nobody was told.
        sound = defect.kind in ("new_value", "renamed_column")
        good, kept_back = f"_original IN (FROM {self._good})", f"_outcome <> 'duplicate' AND NOT ({published})"
        slipped, good_held, arrived = self._engine.row(
            f"""SELECT count(*) FILTER (_touched AND {published}),
                count(*) FILTER ({good} AND ({sound} OR NOT _touched) AND {kept_back}),
                count(DISTINCT _original) FILTER ({good})
            FROM planted JOIN {found.sorted.rows} USING (_file, _line)""",
        )
        lost = self.clean.accepted + self.clean.held - arrived
        usual = {(f.check, f.action, _size(f)) for f in self.clean_findings if f.outcome == "failed"}
        new = [f for f in findings if f.outcome == "failed" and (f.check, f.action, _size(f)) not in usual]
        new.sort(key=lambda finding: ["hold", "quarantine", "warn"].index(finding.action))
        result: Result = "stopped" if held or not (slipped or lost) else "warned" if new else "missed"
        if result == "stopped":
            new = [finding for finding in new if finding.action != "warn"] or new
        return Outcome(result, held, new, 0 if defect.kind == "new_value" else slipped, good_held, lost)

    def earlier_holds(self) -> tuple[list[date], int]:
        """The earlier accepted days that this contract's day checks would hold, and how many were tried."""
        days = {a.day: a.profile for a in self._before.published() if a.profile and a.standing == "accepted"}
        held = []
        for day, profile in days.items():
            findings = compare(self.contract, day, profile, past_days(self._history.before(day)))
            if verdict.holding(verdict.apply_policy(self.contract, findings, "")):
                held.append(day)
        return held, len(days)

    def _assess(self, defect: Defect) -> Assessment:
        return assess(
            self._engine,
            replace(self._copier.plant(defect), contract=self.contract, tables=self._tables),
            self._history,
        )


def _size(finding: Finding) -> str:
    """A rule that sets a few rows aside every day has seen the defect if its message, which counts them, differs."""
    return finding.message if finding.action == "quarantine" else ""


def days_before(played: Rehearsal, day: date, contract: Contract | None = None) -> Draft:
    """Give the days that were played before one day.

    Under another contract they get the profiles that it needs, such as those of a new share check.
    """
    judge, before = played.judge, Draft(played.store.ledger, played.judge.contract.name, 0)
    for partition in judge.draft.between(last=day - DAY).values():
        for attempt in partition.live:
            if contract and not attempt.expired and (old := attempt.profile):
                rows = f"""(
                    SELECT *, _outcome <> 'quarantined' AS _passes
                    FROM {judge.stored.as_stored(attempt)} WHERE _outcome <> 'duplicate'
                )"""
                with judge.engine.scope():
                    new = measure(judge.engine, contract, attempt.day, old.duplicates, rows)
                attempt = replace(
                    attempt,
                    profile_json=json.dumps(
                        replace(
                            new, late=old.late, fingerprint=old.fingerprint, changes=old.changes, doubted=old.doubted
                        ).to_json()
                    ),
                )
            before.add(attempt, [])
    return before
