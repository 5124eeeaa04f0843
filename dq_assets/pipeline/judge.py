"""Filling a draft: assess days, add them as attempts, and judge again the days that this invalidates."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Literal

from dq_assets.checks import checks_of
from dq_assets.checks.verdict import holding
from dq_assets.engines.engine import Engine
from dq_assets.findings import DayReport, Finding
from dq_assets.ledger.quote_files import may_quote, texts_of
from dq_assets.ledger.records import Attempt, Decision, Delivery, Lines
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.snapshot import Draft
from dq_assets.ledger.values import marked_since
from dq_assets.pipeline.assess import Assessment, assess
from dq_assets.pipeline.decide import decide
from dq_assets.pipeline.history import History
from dq_assets.pipeline.intake import Intake, Lost
from dq_assets.pipeline.invalidation import Cause, Change, Invalidation, Replaced
from dq_assets.pipeline.signature import signed
from dq_assets.pipeline.trim import trim
from dq_assets.rows.stages import Origin, finished
from dq_assets.steps.deduplicate import Sorted
from dq_assets.steps.references import tables_of


@dataclass(frozen=True)
class Judgement:
    """An assessed day with its verdict. The attempt has no number and no stored rows until it is added to a draft."""

    attempt: Attempt
    findings: list[Finding]
    assessment: Assessment

    @property
    def report(self) -> DayReport:
        return DayReport(
            self.attempt.feed, self.attempt.day, self.attempt.verdict, self.attempt.counts, findings=self.findings
        )


class Judge:
    """It publishes nothing: the gate commits its draft, and a backtest throws it away."""

    def __init__(
        self, engine: Engine, intake: Intake, stored: RowFiles, draft: Draft, run_id: str, indexed: bool = True
    ) -> None:
        self.engine, self.intake, self.stored, self.draft, self.run_id = engine, intake, stored, draft, run_id
        self.contract, self.history = stored.contract, History(draft, stored, indexed)
        self.invalidation = Invalidation(engine, self.history, intake)
        # What has changed, and has not yet been followed up.
        self.changes: list[Change] = []

    def assess(self, day: date, delivery: Delivery, keep: Iterable[Finding] = ()) -> Judgement:
        """Judge a delivery under today's contract and references.

        The findings in `keep` replace those of their checks.
        """
        tables = self.intake.tables_now(tables_of(self.contract))
        submission = self.intake.submission(self.stored.lineage, day, delivery, tables, self.draft.decisions(day))
        published = own.published if (own := self.draft.on(day)) else None
        submission = self.intake.with_superseded(self.stored.lineage, published, delivery, submission)
        if any(file.rewritten for file in submission.files):
            keep = [*self._before_erasure(day, delivery), *keep]
        found, kept = assess(self.engine, submission, self.history), {finding.check: finding for finding in keep}
        found = replace(found, findings=[kept.get(finding.check, finding) for finding in found.findings])
        attempt = Attempt(
            feed=self.draft.feed,
            day=day,
            number=0,
            kind="",
            verdict="held",
            standing="held",
            counts=found.sorted.counts,
            contract=self.contract,
            contract_digest=self.contract.digest,
            delivery=replace(delivery, contents=submission.contents),
            run_id=self.run_id,
            at=datetime.now(UTC),
            tested=found.tested.ran_rules,
            profile_json=json.dumps(found.profile.to_json()) if found.profile else None,
            tables=tables,
        )
        return self.decide(Judgement(attempt, found.findings, found))

    def _before_erasure(self, day: date, delivery: Delivery) -> list[Finding]:
        """Give the findings that a delivery keeps once its files have lost erased records, so that this holds no day.

        The manifest and the trailers describe the files as they came. Under the same contract, so do the day's checks.
        """
        same = [a for a in self.draft.ledger.attempts(self.draft.feed, day) if a.delivery == delivery]
        findings, checks = self.findings_of(same[-1]) if same else [], checks_of(self.contract)
        unchanged = bool(same) and same[-1].contract_digest == self.contract.digest
        of_day = {name for name, check in checks.items() if check.stage != "row" and name != "not_empty" and unchanged}
        return [f for f in findings if f.check == "manifest" or (f.check in of_day and not f.holds)]

    def assess_archived(self, day: date, delivery: Delivery) -> Judgement:
        """For work that must go on even if the day's files are lost for good. Such a day has no rows, and is held."""
        try:
            return self.assess(day, delivery)
        except Lost:
            gone = "The day's files are lost from the archive. Ask the producer for the day again."
            return self.assess(day, Delivery((), refused=(gone,)))

    def decide(self, judgement: Judgement) -> Judgement:
        """Give it the verdict that follows from its findings and from the decisions so far."""
        attempt, found = judgement.attempt, judgement.assessment
        verdict, standing, findings = decide(
            self.contract, attempt.delivery, found.findings, self.draft.decisions(attempt.day)
        )
        return Judgement(
            replace(attempt, verdict=verdict, standing=standing, counts=found.sorted.counts.under(verdict)),
            findings,
            found,
        )

    def record(
        self,
        about: Attempt,
        kind: Literal["release", "withdraw", "promote", "discard"],
        reason: str,
        who: str | None,
        details: dict[str, Any],
        rows: tuple[Lines, ...] = (),
    ) -> None:
        """Put a decision in the draft, where every assessment from now on sees it."""
        details = details | {"sheet": self.contract.delivery.sheet}
        (name, reason), now, seen = signed(who, reason), datetime.now(UTC), about.delivery.digest
        self.draft.decided.append(
            Decision(about.feed, about.day, seen, kind, name, now, reason, details, self.contract, rows)
        )

    def add(self, judgement: Judgement, kind: str) -> None:
        """Write its rows, and put it in the draft as the day's next attempt."""
        attempt = self._next(judgement.attempt, kind)
        self.intake.books.note_attempt(attempt, judgement.assessment.tested)
        self._enter(write_rows(self.engine, self.stored, attempt, judgement.assessment.sorted), judgement.findings)

    def findings_of(self, attempt: Attempt) -> list[Finding]:
        """With the texts of their quotes, so that a new attempt can take them over."""
        findings = self.draft.findings(attempt)
        if marked_since(self.stored, attempt.contract):
            return [f.without_pointers().without_list(self.stored.lineage.ever_sensitive) for f in findings]
        texts = self.stored.quotes.read([attempt]).get((attempt.day, attempt.number), {})
        return [finding.quoting(texts) for finding in findings]

    def unpublish(self, day: date) -> None:
        if (partition := self.draft.on(day)) and partition.published:
            self.changes.append(Replaced(partition, self.draft.unpublish(partition)))

    def restate_invalidated(self) -> None:
        """Judge again, oldest first, every day that the changes reach, until no change is left."""
        waiting: dict[date, set[Cause]] = {}
        while self.changes or waiting:
            with self.engine.scope():
                changes, self.changes = self.changes, []
                just_found = self.invalidation.invalidated(changes)
                for day, causes in just_found.items():
                    waiting.setdefault(day, set()).update(causes)
                if not waiting:
                    return
                causes = waiting.pop(day := min(waiting))
                # Restating an earlier day may have settled this one, by taking the key that both were owed.
                if day in just_found or causes != {"keys"} or self.invalidation.wrong_keys([day]):
                    self._restate(day, causes)

    def fall_back_to(self, source: Attempt, kind: str, reassess: bool, even_if_same: bool = False) -> None:
        """Publish an earlier attempt's delivery if it passes today.

        Otherwise, publish those of the attempt's rows that may still stand.
        """
        if reassess and (judgement := self.assess_archived(source.day, source.delivery)).attempt.verdict == "accepted":
            self.add(judgement, kind)
            return
        # It is no whole day any longer, so it stays out of the baseline.
        attempt = replace(self._next(source, kind), standing="released", trimmed_from=source.number)
        attempt = replace(attempt, tables=self.intake.tables_now(tables_of(self.contract)))
        trimmed = trim(self.engine.local, self.history, self.intake, source, attempt)
        if even_if_same or trimmed.attempt.counts != source.counts:
            self._enter(trimmed.write(self.engine.local, self.stored), self.findings_of(source))

    def _restate(self, day: date, causes: set[Cause]) -> None:
        partition = self.draft.on(day)
        assert partition
        judgement = self.assess_archived(day, partition.latest.delivery)
        accepted = judgement.attempt.verdict == "accepted"
        if causes <= {"late_rows", "shared_rows"}:
            if accepted:
                self.add(judgement, "late_rows" if "late_rows" in causes else "restate")
            return
        if "hindsight" in causes and "readable" in holding(judgement.findings) and not accepted:
            # Its last value may be wrong. The rows of a day that is only short are right, and stay.
            self.unpublish(day)
        elif not accepted and partition.published and not partition.published.expired:
            # A held attempt leaves the published rows in place. Those must lose any key or reference that is gone.
            self.fall_back_to(partition.published, "restate", partition.published.delivery != partition.latest.delivery)
        self.add(judgement, "restate")

    def _next(self, attempt: Attempt, kind: str) -> Attempt:
        before = self.draft.on(attempt.day)
        number = before.latest.number + 1 if before else 1
        # A decision and the attempts that it makes have the same time.
        at = next(
            (made.at for made in self.draft.decided if (made.day, made.kind) == (attempt.day, kind)), datetime.now(UTC)
        )
        return replace(attempt, number=number, kind=kind, run_id=self.run_id, at=at, commit=0)

    def _enter(self, attempt: Attempt, findings: list[Finding]) -> None:
        before = self.draft.on(attempt.day)
        self.intake.books.note_change(attempt)
        if (texts := texts_of(findings)) and not ((erased := self.intake.books.erased()) and may_quote(erased, texts)):
            self.stored.quotes.write(attempt, findings, self.engine.local.scratch)
        self.changes.append(Replaced(before, self.draft.add(attempt, findings)))


def write_rows(engine: Engine, stored: RowFiles, attempt: Attempt, rows: Sorted) -> Attempt:
    origin = Origin(attempt.day, attempt.number, attempt.delivery.digest, attempt.run_id, attempt.at)
    same = {"_run_id": attempt.run_id, "_contract_version": attempt.contract.version}
    return stored.write(engine, attempt, partial(finished, attempt.contract, origin, attempt.verdict), rows.rows, same)
