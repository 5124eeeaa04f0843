"""The books that keep erased rows out of one feed: what each delivery must lose, and what it was found to have."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from dq_assets.contract import Contract
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.erasures import ErasedLines, table_of
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase import outdated, unspared
from dq_assets.rows.erased import Erased
from dq_assets.rows.lineage import Lineage
from dq_assets.rows.sieve import Sieve
from dq_assets.rows.spared import ties_to
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import File, Submission, files_in_force


class Books:
    def __init__(self, store: Store, contract: Contract, engine: DuckEngine, lasting: bool) -> None:
        """A trial is not `lasting`. It reads the books, and writes nothing in them."""
        self._store, self._contract, self._engine, self._lasting = store, contract, engine, lasting
        self._erasures, self._feed = store.erasures, contract.name
        # A rebuild sets this to the values that were not spared yet when its attempt was judged.
        self.unspared: Collection[unspared.Value] = ()

    def erased(self, contract: Contract | None = None) -> Erased:
        """What is erased of the feed, with the spared values in the names of today's contract or of an earlier one."""
        erased, contract = self._erasures.values().of_feed(self._feed), contract or self._contract
        named = {name for names in erased.columns("spared") for name in names} - {"_day"}
        if (contract.referential_integrity or contract.reconcile) and not named <= contract.columns.keys():
            erased = unspared.in_names_of(erased, self._store.rows(self._feed, self._contract).lineage, contract)
        if not self.unspared:
            return erased
        marks = [m for m in erased.marks if m.kind != "spared" or (m.columns, m.digest) not in self.unspared]
        return replace(erased, marks=marks)

    def note_arrival(self, day: date, file: Archived) -> None:
        """The file is about to be archived as it was delivered."""
        if self._are_kept:
            self._erasures.note_arrival(ErasedLines(self._feed, file.sha256, day, file.name, due="search"))

    def note_attempt(self, attempt: Attempt, tested: Tested) -> None:
        """Say which records of an attempt's files are erased. Files that it read whole need no search for more."""
        if not self._are_kept:
            return
        erasures, settings, lines = self._erasures, attempt.contract.delivery, tested.erased
        if new := list(set(tested.spared) - set(erasures.values().marks) if tested.spared else []):
            unspared.note(self._store, self._engine, Erased(erasures.key(), new))
            erasures.remember(new)
        outdated.note(self._store, attempt, tested.versions)
        unread = any(finding.check == "readable" and finding.outcome == "failed" for finding in tested.findings)
        for file in files_in_force(attempt.contract, attempt.delivery.files):
            known = erasures.lines(self._feed, file.sha256) or ErasedLines(
                self._feed, file.sha256, attempt.day, file.name
            )
            own = (name for name in lines if f"{name}/".startswith(f"{file.name}/"))
            found = {table_of(file.name, name, settings.sheet): lines[name] for name in own}
            if known.due == "search" and (unread or not tested.ran_rules or settings.member or settings.sheet):
                erasures.note([replace(known, lines=found)])
            elif known.due or found != {table: known.lines.get(table) for table in found}:
                erasures.note([replace(known, lines=found, due="rewrite" if found or known.lines else "")])

    def note_change(self, attempt: Attempt) -> None:
        """The attempt is about to be committed."""
        if attempt.number > 1 and self._contract.updates and self._are_kept:
            outdated.look_again(self._store, self._feed)

    def with_erasures(self, submission: Submission, lineage: Lineage) -> Submission:
        """A member keeps the hash that it had before any rewrite, since decisions and other days know it by that."""
        rewritten = any(file.rewritten for file in submission.files)
        if not ((erased := self.erased(lineage.today)) or rewritten):
            return submission
        attempts = self._store.ledger.attempts(self._feed, submission.day) if rewritten else []
        ties = list(ties_to(lineage.today, self._store.project.feeds.values()))

        def marked(file: File, table: File) -> File:
            known = self._erasures.lines(self._feed, file.sha256)
            lines = known.lines.get(table_of(file.name, table.name, lineage.today.delivery.sheet), []) if known else []
            same = (
                a.delivery for a in attempts if file.rewritten and Archived(file.name, file.sha256) in a.delivery.files
            )
            hashes = (part.sha256 for delivery in same for part in delivery.contents if part.name == table.name)
            return replace(table, sha256=next(hashes, table.sha256), erased=lines, rewritten=file.rewritten)

        return replace(
            submission,
            files=[marked(file, file) for file in submission.files],
            opened=[replace(each, tables=[marked(each.file, t) for t in each.tables]) for each in submission.opened],
            sieve=replace(Sieve.of(erased, lineage, lineage.today), ties=ties),
        )

    def with_erased_lines(self, table: File) -> File:
        """For a version of a reference table."""
        known = self._erasures.lines(self._feed, table.sha256) if table.rewritten else None
        return replace(table, erased=[line for lines in known.lines.values() for line in lines]) if known else table

    @property
    def _are_kept(self) -> bool:
        return self._lasting and bool(self._erasures.values().key)
