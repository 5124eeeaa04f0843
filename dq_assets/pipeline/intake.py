"""The intake gathers what a day is judged from.

Files and reference tables go into the archive first, and that copy is judged.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.current import Current
from dq_assets.ledger.records import Archived, Attempt, Decision, Delivery, FeedVersion
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.snapshot import Snapshot
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase.books import Books
from dq_assets.pipeline.past_files import replaced_unseen
from dq_assets.readers.pgp import Keyring
from dq_assets.rows.current import FOR_EVER, UNTIL
from dq_assets.rows.lineage import Lineage
from dq_assets.sources import landing
from dq_assets.sources.landing import Landed
from dq_assets.sources.manifest import parse_manifest
from dq_assets.status.strays import Strays, with_strays
from dq_assets.steps.opening import opened
from dq_assets.steps.references import find_table
from dq_assets.steps.submission import FeedRows, File, RowDecision, Submission, files_in_force, files_read

Versions = Mapping[str, Archived | FeedVersion]


class Lost(DqError):
    """Neither the archive nor the producer has a file any longer."""


class Intake:
    def __init__(self, store: Store, contract: Contract, archive: Archive, engine: DuckEngine) -> None:
        self.store, self.contract, self.archive = store, contract, archive
        self._engine, self._scratch = engine, engine.scratch
        self.books = Books(store, contract, engine, archive.is_lasting)
        self._strays = Strays(store, contract, archive)

    def landed(self, day: date) -> Landed:
        landed = landing.find(self.store.project.root, self.contract, day)
        return with_strays(landed, self._strays.refusals.get(day, []))

    def archived(self, last: Attempt, landed: Landed) -> Delivery:
        """The delivery that was judged last. If its files were cleaned up, a correction beside the pattern holds it."""
        return last.delivery if landed.files else self._strays.with_archived(last.day, last.delivery)

    def take_in(self, day: date, landed: Landed) -> Delivery:
        files = self._keep(landed.files, day)
        manifest = None
        if landed.manifest_name is not None and landed.manifest_bytes is not None:
            manifest = self.archive.keep_bytes(landed.manifest_name, landed.manifest_bytes, self._scratch)
        return Delivery(files, manifest, tuple(landed.refused.values()))

    def key(self, file: Archived) -> str:
        """Where a copy of the file belongs in the archive."""
        return self.archive.key(file.sha256, shared=self.contract.delivery.member is not None)

    def _keep(self, files: Mapping[str, Path], day: date) -> tuple[Archived, ...]:
        shared = self.contract.delivery.member is not None
        return self.archive.keep(files, self._scratch, shared, partial(self.books.note_arrival, day))

    def tables_now(self, names: Iterable[str]) -> dict[str, Archived | FeedVersion]:
        """Reference tables and referenced feeds as they are now."""
        project, versions = self.store.project, dict[str, Archived | FeedVersion]()
        for name in names:
            if name in project.broken:
                raise DqError(
                    f"{self.contract.name} references {name}, whose contract does not load:\n{project.broken[name]}"
                )
            if name in project.feeds:
                versions[name] = FeedVersion(self.store.ledger.snapshot(name).commit, project.feeds[name])
            else:
                path = find_table(project.references, name)
                (versions[name],) = self.archive.keep({path.name: path}, self._scratch)
        return versions

    def submission(
        self, lineage: Lineage, day: date, delivery: Delivery, tables: Versions, decisions: list[Decision]
    ) -> Submission:
        """The day under the last contract of `lineage`. `decisions` are all that were made about it."""
        contract, manifest = lineage.today, None
        if delivery.manifest:
            content = locations.locate(Path(), self.verified(delivery.manifest, day).location).read_bytes()
            manifest = parse_manifest(content, delivery.manifest.name)
        read = files_in_force(contract, delivery.files)
        files = [File(file.name, "", file.sha256) for file in delivery.files[: -len(read) or None]] + [
            self.verified(file, day) for file in read
        ]
        found = {name: self.table(version, day) for name, version in tables.items()}
        closed = Submission(contract, day, contract.end_of(day), files, manifest, found, refused=delivery.refused)
        whole = opened(self._engine, closed, self._keyring(lineage, day, delivery))
        whole = self.books.with_erasures(whole, lineage)
        return replace(
            whole, decisions=[row for made in decisions for row in _about_rows(made, lineage, whole.in_force)]
        )

    def _keyring(self, lineage: Lineage, day: date, delivery: Delivery) -> Keyring:
        """Today's keys, and those that opened these very files before, so that a change of key loses no day."""
        encrypted = any(contract.delivery.decrypt for contract in [*lineage.contracts, self.contract])
        attempts = self.store.ledger.attempts(self.contract.name, day) if delivery.files and encrypted else []
        former = [
            a.contract.delivery.decrypt
            for a in attempts
            if set(a.delivery.files) & set(delivery.files) and a.counts.delivered
        ]
        setting = self.contract.delivery.decrypt if delivery.files else None
        return Keyring.of(self.store.project.root, setting, list(filter(None, former)))

    def with_superseded(
        self, lineage: Lineage, published: Attempt | None, delivery: Delivery, submission: Submission
    ) -> Submission:
        """With the files that those in force take the place of, as far as the archive has them."""
        now, unseen = {file.sha256 for file in submission.in_force}, []
        if submission.contract.delivery.later_files == "replace" and delivery.files:
            # A backtest's attempts are in no ledger, and it has settled none of the files.
            attempts = self.store.ledger.attempts(self.contract.name, submission.day) if self.archive.is_lasting else []
            unseen = replaced_unseen(attempts, delivery.files)
        old = (file for file in [*(files_read(published) if published else []), *unseen] if file.sha256 not in now)
        found = {file.sha256: location for file in old if (location := self.archive.find(file))}
        alone = {
            file.sha256: self.submission(lineage, submission.day, Delivery((file,), None, ()), {}, [])
            for file in unseen
            if file.sha256 in found
        }
        replaced = {sha256: replace(each, tables=submission.tables) for sha256, each in alone.items()}
        return replace(submission, superseded=found, replaced=replaced)

    def table(self, version: Archived | FeedVersion, day: date) -> File | FeedRows:
        if isinstance(version, FeedVersion):
            return self.feed_rows(version, day)
        return self.books.with_erased_lines(self.verified(version, day))

    def verified(self, file: Archived, day: date) -> File:
        """Give an archived file whose bytes have been checked.

        A damaged copy is mended from the original, if that is still there.
        """
        if not (location := self.archive.find(file) or self.mend(file, day)):
            raise Lost(
                f"The archive's copy of {file.name} ({self.key(file)}) is missing or damaged, "
                "and the original is gone. Restore either from a backup and run `dq verify --repair`, "
                "or ask the producer for the day again."
            )
        return File(file.name, location, file.sha256, rewritten=self.archive.is_rewritten(file))

    def mend(self, file: Archived, day: date) -> str | None:
        landed = self.landed(day)
        if landed.manifest_bytes is not None and landed.manifest_name == file.name:
            self.archive.keep_bytes(file.name, landed.manifest_bytes, self._scratch)
        for path in [*landed.files.values(), *filter(locations.is_file, [self.store.project.references / file.name])]:
            if self.archive.sha256_of(path) == file.sha256:
                self._keep({file.name: path}, day)
        return self.archive.find(file)

    def feed_rows(self, version: FeedVersion, day: date, first: date | None = None) -> FeedRows:
        """What a row of that day can refer to or, with `first`, a row of any day from then up to it."""
        stored, snapshot = self._stored(version)
        remnants, theirs = stored.remnants, version.contract
        expired = snapshot.expired(last=day) if remnants.all else set()
        if expired and theirs.snapshots:
            expired &= {snapshot.published(max(expired), day)[-1].day}
        values = remnants.digests("values", expired)
        if not theirs.current:
            # A reference to the key works even if it is newer than the expiry.
            rows, keys = stored.comparable(snapshot.published(last=day)), remnants.digests("keys", expired)
            return FeedRows(theirs, f"(SELECT *, {FOR_EVER} AS {UNTIL} FROM {rows})", values, keys)
        with self.store.engine() as engine:
            return FeedRows(theirs, Current(stored, snapshot).during(engine.connection, first or day, day), values)

    def feed_rows_for(self, version: FeedVersion, attempts: list[Attempt]) -> Iterator[tuple[list[Attempt], FeedRows]]:
        """Split attempts, which come oldest first, into runs that one relation serves. Each snapshot begins a run."""
        starts = [a.day for a in self._stored(version)[1].published()] if version.contract.snapshots else []
        for _, run in groupby(attempts, lambda attempt: bisect(starts, attempt.day)):
            some = list(run)
            yield some, self.feed_rows(version, some[-1].day, some[0].day)

    def _stored(self, version: FeedVersion) -> tuple[RowFiles, Snapshot]:
        """A commit's number finds its feed, even after a rename."""
        commit = self.store.ledger.numbered(version.commit)
        feed = commit.feed if commit else version.contract.name
        return self.store.rows(feed, version.contract, version.commit), self.store.ledger.snapshot(feed, version.commit)


def _about_rows(decision: Decision, lineage: Lineage, files: Sequence[File]) -> list[RowDecision]:
    """A decision follows its file's bytes, whatever the file is called. Another sheet of a workbook has other rows."""
    if not decision.rows or decision.details["sheet"] != lineage.today.delivery.sheet:
        return []
    then, names = decision.contract, {file.sha256: file.name for file in reversed(files)}
    now = lineage.renamed(then)
    values = {
        now[name]: (text, then.columns[name].type)
        for name, text in decision.details.get("values", {}).items()
        if name in now
    }
    return [
        RowDecision(decision.kind, names[rows.sha256], rows.lines, lineage.rules_today(then, rows.waived), values)
        for rows in decision.rows
        if rows.sha256 in names
    ]
