"""Finding the stored rows that have an erased value."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.records import Attempt, RowFile
from dq_assets.ledger.row_files import ALL, RowFiles, files_of
from dq_assets.rows.erased import Erased
from dq_assets.rows.sieve import Sieve

_PATH = "_raw::path"
_SELECTED = f"{sql.name(_PATH)}, _row, _file, _line, _outcome"


@dataclass(frozen=True)
class Hit:
    row: int
    file: str
    line: int
    outcome: str


class Search:
    """It remembers what it found in each file, which never changes, so asking again reads only the new ones."""

    def __init__(self, erased: Erased) -> None:
        self.erased, self._hits = erased, dict[str, set[Hit]]()
        # The files of untested rows in which a value is the name of a column.
        self.bad_headers: set[str] = set()

    def run(self, engine: DuckEngine, stored: RowFiles, attempts: Sequence[Attempt], cells: bool = True) -> None:
        """Look in the attempts' files. Without `cells`, only garbled rows are looked at."""
        erased, groups = self.erased.of_feed(stored.contract.name), defaultdict(list)
        for attempt in attempts:
            groups[id(attempt.contract), attempt.tested].append(attempt)
        for (_, tested), alike in groups.items():
            files = {stored.files.url(f.key): f.key for a in alike for f in files_of(a, ALL) if f.key not in self._hits}
            aside = [url for url, key in files.items() if ".aside-" in key]
            self._hits |= {key: set() for key in files.values()}
            sieve, found = Sieve.of(erased, stored.lineage, alike[0].contract), []
            # A test of one column is made as the file is read, which two together are not.
            for test in sieve.tests if files and cells else []:
                found += engine.rows(f"SELECT {_SELECTED} FROM {sql.parquet(files, _PATH)} WHERE {test}")
            if aside:
                found += sieve.holding(engine.connection, sql.parquet(aside, _PATH), _SELECTED, tested)
            for url in [] if tested else aside:
                if sieve.has_one_for_a_header(engine.connection, sql.parquet([url])):
                    self.bad_headers.add(files[url])
            for path, *hit in found:
                self._hits[files[path]].add(Hit(*hit))

    def touches(self, file: RowFile) -> bool:
        return bool(self.in_file(file.key)) or file.key in self.bad_headers

    def in_file(self, key: str) -> set[Hit]:
        return self._hits.get(key, set())

    def in_attempt(self, attempt: Attempt) -> set[Hit]:
        return {hit for file in attempt.files for hit in self.in_file(file.key)}


def with_rows(stored: RowFiles, attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those whose files are there and whole."""
    damaged = {(attempt.day, attempt.number) for attempt in stored.damaged(attempts)}
    return [attempt for attempt in attempts if (attempt.day, attempt.number) not in damaged]
