"""A rebuild makes an attempt's rows again from the archive.

It uses the contract, the decisions and the other days that the attempt was judged with.
"""

from dataclasses import replace
from datetime import date

from dq_assets.ledger.records import Attempt, FeedVersion
from dq_assets.ledger.store import Store
from dq_assets.pipeline.assess import sort_rows
from dq_assets.pipeline.erase import clashes, unspared
from dq_assets.pipeline.history import DAY, History
from dq_assets.pipeline.intake import Intake, Lost, Versions
from dq_assets.pipeline.judge import write_rows
from dq_assets.pipeline.trim import trim
from dq_assets.steps.references import tables_of


class Rebuilder:
    """The caller holds the lock of the feed that it rebuilds."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # By feed, the day and number of each attempt that lacks its rows and has not been tried yet.
        self._lacking: dict[str, set[tuple[date, int]]] = {}

    def distrust(self, attempt: Attempt) -> None:
        """Treat files as lacking although they have the right size."""
        self._lacking_in(attempt.feed).add((attempt.day, attempt.number))

    def restore(self, attempt: Attempt) -> Attempt | None:
        """The attempt with its rows, or None if they cannot be made as they were."""
        ledger = self._store.ledger
        if (attempt.day, attempt.number) in (lacking := self._lacking_in(attempt.feed)):
            lacking.remove((attempt.day, attempt.number))
            try:
                made = self._make(attempt, attempt.tables)
                if not made and (later := self._since_expiry(attempt)) != attempt.tables:
                    made = self._make(attempt, later)
            except Lost:
                made = None
            ledger.note_files(made or replace(attempt, files=()))
        now = next(each for each in ledger.attempts(attempt.feed, attempt.day) if each.number == attempt.number)
        return now if now.files or not now.counts.stored else None

    def _lacking_in(self, feed: str) -> set[tuple[date, int]]:
        if feed not in self._lacking:
            stored = self._store.rows(feed, self._store.contracts()[feed])
            self._lacking[feed] = {(a.day, a.number) for a in stored.damaged(self._store.ledger.attempts(feed))}
        return self._lacking[feed]

    def _restore_published(self, feed: str, commit: int, first: date, last: date) -> None:
        for attempt in self._store.ledger.snapshot(feed, commit).published(first, last):
            if (attempt.day, attempt.number) in self._lacking_in(feed):
                self.restore(attempt)

    def _since_expiry(self, attempt: Attempt) -> Versions:
        """The attempt's tables, with each feed as it is now if days of it have expired since.

        Only the last state of those days is remembered. It gives the same answers to any attempt that still stands.
        """
        ledger, tables = self._store.ledger, dict(attempt.tables)
        for name, version in attempt.tables.items():
            if isinstance(version, FeedVersion) and (then := ledger.numbered(version.commit)):
                later = ledger.commits(then.feed, then.number)
                if any(commit.kind == "expire" for commit in later):
                    tables[name] = FeedVersion(later[-1].number, later[-1].contract)
        return tables

    def _make(self, attempt: Attempt, versions: Versions) -> Attempt | None:
        store, feed, day, commit = self._store, attempt.feed, attempt.day, self._store.ledger.numbered(attempt.commit)
        assert commit
        contract = commit.contract if attempt.trimmed_from else attempt.contract
        self._restore_published(feed, commit.number, contract.looks_back_to(day), day - DAY)
        history = History(
            store.ledger.snapshot(feed, commit.number), store.rows(feed, contract, commit.number), indexed=False
        )
        with store.engine(contract.delivery.timezone) as engine:
            intake = Intake(store, store.contracts()[feed], store.archive(feed), engine)
            intake.books.unspared = unspared.noted(store.ledger, attempt)
            # Format 0001 did not keep reference tables, so today's stand in. The counts show whether they served.
            tables = dict(versions) or ({} if attempt.trimmed_from else intake.tables_now(tables_of(contract)))
            for version in tables.values():
                if isinstance(version, FeedVersion) and (theirs := store.ledger.numbered(version.commit)):
                    self._restore_published(theirs.feed, theirs.number, date.min, day)
            if attempt.trimmed_from:
                source = self.restore(store.ledger.attempts(feed, day)[attempt.trimmed_from - 1])
                trimmed = source and trim(engine, history, intake, source, replace(attempt, tables=tables))
                return (
                    trimmed.write(engine, history.stored)
                    if trimmed and trimmed.attempt.counts == attempt.counts
                    else None
                )
            decisions = store.ledger.decisions(feed, day, commit.number)
            submission = intake.submission(
                history.stored.lineage, day, replace(attempt.delivery, manifest=None), tables, decisions
            )
            rows = clashes.as_noted(engine, store.ledger, attempt, *sort_rows(engine, submission, history))
            return (
                write_rows(engine, history.stored, attempt, rows)
                if rows.counts.under(attempt.verdict) == attempt.counts
                else None
            )
