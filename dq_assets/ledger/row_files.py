"""A feed's stored rows. Each attempt has Parquet files of its accepted rows, and files of all the others."""

import glob
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeVar

import duckdb

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.ledger.files import Files, sha256_of
from dq_assets.ledger.quote_files import QuoteFiles
from dq_assets.ledger.records import Attempt, RowFile, Stored
from dq_assets.ledger.remnants import Remnants
from dq_assets.rows import columns, current, lineage, stages
from dq_assets.rows.lineage import Lineage

Part = Literal["accepted", "aside"]
ACCEPTED: tuple[Part, ...] = ("accepted",)
ALL: tuple[Part, ...] = ("accepted", "aside")
Some = TypeVar("Some", bound=Stored)
# A query for one day goes through the names of at most this many files, and binds one scan for each such share.
FILES_IN_A_SCAN = 256
_PATH = "_raw::path"


def size_of(attempt: Stored, part: Part) -> int:
    return attempt.counts.accepted if part == "accepted" else attempt.counts.stored - attempt.counts.accepted


def files_of(attempt: Stored, parts: Iterable[Part]) -> list[RowFile]:
    return [file for part in parts for file in attempt.files if f".{part}-" in file.key]


class RowFiles:
    """It reads rows in the names and types of the last contract of `lineage`."""

    def __init__(self, files: Files, folder: str, lineage: Lineage, remnants: Remnants) -> None:
        self.files, self.folder, self.lineage, self.contract = files, f"rows/{folder}", lineage, lineage.today
        self.quotes = QuoteFiles(files, self.folder)
        self.remnants = remnants

    def write(
        self,
        engine: Engine,
        attempt: Attempt,
        finished: Callable[[Relation], Relation],
        rows: Relation,
        constants: Mapping[str, str] | None = None,
    ) -> Attempt:
        """Store `finished(rows)` as an attempt's rows. Nothing shows them until the ledger points at them.

        `constants` are the columns that have one text in every row.
        """
        parts = [part for part in ALL if size_of(attempt, part)]
        start, scratch = f"{self.folder}/{attempt.day}-{attempt.number}", str(engine.local.scratch)
        task = partial(_write, self.files.url(""), start, scratch, parts, finished, constants or {})
        written = dict(pair for share in engine.for_parts(task, rows) for pair in share)
        attempt = replace(attempt, files=tuple(written), digests=columns.key_signature(attempt.contract))
        for part in ALL:
            if (found := sum(written[file] for file in files_of(attempt, [part]))) != size_of(attempt, part):
                raise AssertionError(
                    f"{attempt.feed} {attempt.day}: wrote {found} {part} rows of {size_of(attempt, part)}. "
                    "Nothing is published."
                )
        return attempt

    def rewrite(self, engine: DuckEngine, file: RowFile, query: str) -> RowFile | None:
        """Write a query's rows as the file that is to take this one's place. None if there are no rows."""
        path, key = engine.folder() / "rows", f"{file.key.rpartition('-')[0]}-{secrets.token_hex(6)}.parquet"
        if not duck.write_parquet(engine.connection, query, path):
            return None
        written = RowFile(key, path.stat().st_size, sha256_of(path))
        self.files.put(path, key)
        return written

    def as_stored(self, attempt: Stored, parts: Iterable[Part] = ALL) -> Relation:
        urls = [self.files.url(file.key) for file in files_of(attempt, parts)]
        return sql.parquet(urls) if urls else stages.no_rows(attempt.contract)

    def comparable(self, attempts: Iterable[Attempt], parts: Iterable[Part] = ACCEPTED) -> Relation:
        """The rows as `lineage.comparable` has them, for a DuckDB."""
        return f"({self._union(attempts, parts, lambda rows, old: lineage.comparable(rows, old, self.lineage))})"

    def keys(self, attempts: Iterable[Attempt], parts: Iterable[Part] = ALL) -> Relation:
        """Give each row's `_day` and `_key`, the digest of today's key, as a relation for DuckDB.

        Stored digests are used where they were made in the same way.
        """
        wanted, given = columns.key_signature(self.contract), list(attempts)
        urls = [self.files.url(file.key) for a in given if a.digests == wanted for file in files_of(a, parts)]
        known = [sql.parquet(urls) if urls else "(SELECT NULL::DATE AS _day, NULL::BIGINT AS _key WHERE false)"]
        if others := [a for a in given if a.digests != wanted]:
            known.append(self.comparable(others, parts))
        return f"({' UNION ALL '.join(f'SELECT _day, _key FROM {each}' for each in known)})"

    def unversioned_keys(self, attempts: Iterable[Attempt], parts: Iterable[Part] = ACCEPTED) -> Relation:
        """In a feed of updates, each row's `_day`, and as `_key` a digest that all versions of the row share."""
        return f"(SELECT _day, {current.digest(self.contract)} AS _key FROM {self.versions(attempts, parts)})"

    def versions(self, attempts: Iterable[Stored], parts: Iterable[Part], shown: Contract | None = None) -> Relation:
        """The rows as `current.versions` has them. An expired attempt gives what is kept of it."""

        def select(rows: str, old: Contract) -> str:
            return current.versions(rows, old, self.lineage.formers(old), self.contract, shown)

        given, wanted = list(attempts), list(parts)
        expired = [attempt for attempt in given if attempt.expired and "accepted" in wanted]
        places = f"SELECT unnest({sql.days(a.day for a in expired)}), unnest({[a.number for a in expired]})"
        kept = (
            select(f"(FROM {self._kept_rows(each)} WHERE (_day, _attempt) IN ({places}))", each.contract)
            for each in self._kept_of(expired)
        )
        rows = f"({' UNION ALL '.join([self._union(given, wanted, select), *kept])})"
        deletions = self.remnants.digests("deletions", [attempt.day for attempt in expired])
        return current.with_deletions(self.contract, shown, rows, deletions)

    def kept_keys(self, attempt: Attempt) -> Relation:
        """As `keys`, for what is kept of an expired attempt."""
        rows = (lineage.comparable(self._kept_rows(k), k.contract, self.lineage) for k in self._kept_of([attempt]))
        every = " UNION ALL ".join([f"FROM {self.comparable([])}", *rows])
        return f"(SELECT _day, _key FROM ({every}) WHERE _day = DATE '{attempt.day}')"

    def _kept_of(self, attempts: Iterable[Stored]) -> list[Attempt]:
        """The kept rows that may be those of these attempts."""
        contracts = {attempt.contract_digest for attempt in attempts if attempt.expired}
        return [kept for kept in self.remnants.kept if kept.contract_digest in contracts]

    def _kept_rows(self, kept: Attempt) -> Relation:
        return sql.parquet(self.remnants.files.url(file.key) for file in kept.files)

    def on(
        self,
        engine: Engine,
        form: Callable[[list[Attempt], Sequence[Part]], Relation],
        attempts: Iterable[Attempt],
        parts: Sequence[Part],
    ) -> Relation:
        """`comparable` or `keys` as a relation of any engine. Spark reads each share of the files in a task."""
        shares = engine.shares(_pieces(attempts, parts), lambda piece: piece[1])
        return engine.scan([form([attempt for attempt, _ in share], parts) for share in shares], form([], parts))

    def shown_types(self, connection: duck.Connection, attempts: Sequence[Stored]) -> Contract:
        """Today's contract, with types that hold every value of these attempts."""
        attempts = [*(attempt for attempt in attempts if not attempt.expired), *self._kept_of(attempts)]

        def any_row(old: Contract, condition: str) -> bool:
            urls = [self.files.url(file.key) for a in attempts if a.contract is old for file in a.files]
            return bool(
                urls and connection.execute(f"SELECT 1 FROM {sql.parquet(urls)} WHERE {condition} LIMIT 1").fetchall()
            )

        return lineage.shown_types(self.lineage, {id(a.contract): a.contract for a in attempts}.values(), any_row)

    def stage(self, name: str, attempts: Iterable[Stored], shown: Contract) -> str:
        """The query behind a view. `shown` comes from `shown_types`."""
        parts = [part for part in ALL if any((part == "accepted") == (o == "accepted") for o in stages.STAGES[name])]
        formers = self.lineage.formers
        return self._union(
            attempts,
            parts,
            lambda rows, old: stages.stage(name, rows, old, shown, formers(self.contract if old is shown else old)),
            shown,
            self.by_day,
        )

    def by_day(self, files: Iterable[RowFile]) -> Relation:
        """Files of one schema, in such a way that a condition on `_day` opens only the files of its days.

        A file's name starts with its day. DuckDB leaves out the scans whose range cannot match, and then the names.
        """
        names, scans = sorted(file.key.removeprefix(f"{self.folder}/") for file in files), []
        folder = sql.text(f"{glob.escape(self.files.url(self.folder))}/")
        for some in (names[at : at + FILES_IN_A_SCAN] for at in range(0, len(names), FILES_IN_A_SCAN)):
            # One text loads far sooner than a list of them.
            paths = f"list_transform(string_split({sql.text('/'.join(some))}, '/'), lambda name: {folder} || name)"
            scans.append(f"""
                SELECT * EXCLUDE ({sql.name(_PATH)}) FROM (
                    SELECT * REPLACE (left(parse_filename({sql.name(_PATH)}), 10)::DATE AS _day)
                    FROM read_parquet({paths}, hive_partitioning = false, filename = '{_PATH}')
                ) WHERE _day BETWEEN DATE '{some[0][:10]}' AND DATE '{some[-1][:10]}'
            """)
        return f"({' UNION ALL '.join(scans)})"

    def damaged(self, attempts: Iterable[Some]) -> list[Some]:
        """Those with a file that is gone or has another size. This reads no rows; `dq verify` does."""
        stored = [attempt for attempt in attempts if not attempt.expired]
        few = [file.key for attempt in stored for file in attempt.files] if len(stored) <= 2 else None
        sizes = self.files.sizes(self.folder) if few is None else self.files.sizes_of(few)

        def is_sound(file: RowFile) -> bool:
            return file.key in sizes and (
                self.files.ends_as_parquet(file.key) if file.size is None else sizes[file.key] == file.size
            )

        return [a for a in stored if (a.counts.stored and not a.files) or not all(map(is_sound, a.files))]

    def altered(self, connection: duck.Connection, attempts: Iterable[Some]) -> list[Some]:
        """Those whose files are not what was written. It reads them whole."""

        def is_sound(attempt: Stored) -> bool:
            if all(file.sha256 for file in attempt.files):
                return all(self.files.sha256(file.key) == file.sha256 for file in attempt.files)
            try:
                counted = [
                    duck.row(connection, f"SELECT count(*), max(hash(t)) FROM {self.as_stored(attempt, [part])} AS t")[
                        0
                    ]
                    for part in ALL
                ]
            except (duckdb.Error, UnicodeError):
                return False
            return counted == [size_of(attempt, part) for part in ALL]

        given = list(attempts)
        lost = {(attempt.day, attempt.number) for attempt in self.damaged(given)}
        return [attempt for attempt in given if (attempt.day, attempt.number) in lost or not is_sound(attempt)]

    def _union(
        self,
        attempts: Iterable[Stored],
        parts: Iterable[Part],
        select: Callable[[str, Contract], str],
        shape: Contract | None = None,
        scan: Callable[[list[RowFile]], Relation] | None = None,
    ) -> str:
        """Files are listed by name, in one scan for each contract that wrote some."""
        by_contract: dict[int, tuple[Contract, list[RowFile]]] = {}
        for attempt in attempts:
            # The ledger parses each contract once, so its identity serves, and is far cheaper than its digest.
            by_contract.setdefault(id(attempt.contract), (attempt.contract, []))[1].extend(files_of(attempt, parts))
        scan = scan or (lambda files: sql.parquet(self.files.url(file.key) for file in files))
        selects = [select(scan(files), old) for old, files in by_contract.values() if files]
        shape = shape or self.contract
        return " UNION ALL ".join([select(stages.no_rows(shape), shape), *selects])


def _pieces(attempts: Iterable[Attempt], parts: Sequence[Part]) -> list[tuple[Attempt, float]]:
    """Each file as an attempt that has only that one, with about how many rows it holds."""
    listed = [(attempt, part, files_of(attempt, [part])) for attempt in attempts for part in parts]
    return [(replace(a, files=(file,)), size_of(a, part) / len(files)) for a, part, files in listed for file in files]


def _write(
    state: str,
    start: str,
    scratch: str,
    parts: list[Part],
    finished: Callable[[Relation], Relation],
    constants: Mapping[str, str],
    engine: DuckEngine,
    rows: Relation,
) -> list[tuple[RowFile, int]]:
    """Each file gets a name that no other writer shares, and comes back with its number of rows."""
    files, written = Files(locations.locate(Path(), state)), []
    # A finished file is moved into a state folder, which works only within one disk.
    with TemporaryDirectory(dir=engine.scratch if files.remote else scratch) as folder:
        for part in parts:
            path, key = Path(folder, "rows"), f"{start}.{part}-{secrets.token_hex(6)}.parquet"
            selection = (
                f"SELECT * FROM {finished(rows)} WHERE _outcome {'=' if part == 'accepted' else '<>'} 'accepted'"
            )
            same = {**constants, "_outcome": part} if part == "accepted" else constants
            if count := duck.write_parquet(engine.connection, selection, path, engine.row_size, same):
                written.append((RowFile(key, path.stat().st_size, sha256_of(path)), count))
                files.put(path, key)
    return written
