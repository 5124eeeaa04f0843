"""Reading a rewritten table again, to show that its other records are what they were."""

import filecmp
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dq_assets.blanking.job import Job, Piece, numbered
from dq_assets.readers import Source, read_files
from dq_assets.readers.casts import casts_for
from dq_assets.readers.model import Loaded
from dq_assets.readers.table import with_erased


@dataclass(frozen=True)
class _Version:
    """One version of a file, as the readers take it."""

    table: str
    unreadable: str | None
    loaded: Loaded
    # SQL for each column's typed value.
    casts: list[str]

    @property
    def faults(self) -> tuple[object, ...]:
        """What can hold its day, apart from its rows."""
        file, ending = self.loaded, self.loaded.ending
        return self.unreadable, bool(file.hold), file.missing, bool(file.repeated), bool(ending and ending.may_be_cut)


class Proof:
    def __init__(self, job: Job, piece: Piece) -> None:
        self._job, self._piece = job, piece
        self._before = self._read(piece.path)
        self.loaded = self._before.loaded
        # Nothing in such a file is a record. One with lines to erase was opened when its rows were read.
        self.unreadable = self._before.unreadable is not None or (not job.erased(piece) and job.refused)

    def starts(self, lines: Collection[int]) -> dict[int, int]:
        """For each line, the nearest one at or above it on which a record starts, if there is any."""
        records = with_erased(self._job.engine.connection, self._before.table)
        known = self._job.engine.connection.execute(f"SELECT _line FROM {records} ORDER BY _line").fetchnumpy()["_line"]
        places = np.searchsorted(known, list(lines), side="right")
        return {line: int(known[at - 1]) for line, at in zip(lines, places, strict=True) if at}

    @property
    def controls(self) -> dict[int, str]:
        """The lines of the file's header and trailer records, each with the label by which it is known."""
        delivery, controls = self._job.contract.delivery, self.loaded.controls
        if controls is None:
            return {}
        pairs = [(controls.preamble, delivery.preamble), (controls.trailer, delivery.footer)]
        return {line.number: declared.starts for line, declared in pairs if line and declared}

    @cached_property
    def other_keys(self) -> set[str]:
        """The keys outside the contract for which a remaining record has a value."""
        pairs = "unnest(json_keys(_extra)) AS key, unnest(json_extract_string(_extra, '$.*')) AS value"
        found = self._job.engine.rows(
            f"SELECT DISTINCT key FROM (SELECT {pairs} FROM {self._before.table}) WHERE value IS NOT NULL"
        )
        return {key for (key,) in found}

    def best(self, versions: Iterable[Path]) -> Path | None:
        """The first version that reads as the original does, or else the closest. None if that is the original."""
        tried: dict[Path, tuple[bool, int, bool, list[int]]] = {}
        for path in versions:
            if filecmp.cmp(path, self._piece.path, shallow=False):
                return None
            if any(filecmp.cmp(path, other, shallow=False) for other in tried):
                continue
            with self._job.engine.scope():
                before, after = self._before, self._read(path)
                lines = [] if self.unreadable else self._differing(after)
            if not lines and after.faults == before.faults:
                return path
            tried[path] = (
                bool(after.unreadable) != bool(before.unreadable),
                len(lines),
                after.faults != before.faults,
                lines,
            )
        path = min(tried, key=lambda version: tried[version][:3])
        turned, _, _, lines = tried[path]
        # An unreadable file may now be so for another of its faults, which changes nothing.
        if turned or not self.unreadable:
            what = numbered("line", lines) if lines and not turned else "the file"
            self._job.say(
                self._piece.name,
                f"was rewritten, but a replay would judge {what} in another way without what was erased."
                " Compare the day with `dq backtest` before you replay it.",
            )
        return path

    def _read(self, path: Path) -> _Version:
        job, name, table = self._job, self._piece.name, self._job.engine.name()
        source, connection = Source(name, path, job.erased(self._piece)), job.engine.connection
        reading = read_files(connection, job.contract, job.day, [source], job.engine.scratch, table)
        casts = [cast.value for cast in casts_for(connection, job.contract, table, job.day).values()]
        return _Version(table, reading.unreadable.get(name), reading.loaded.get(name, Loaded()), casts)

    def _differing(self, after: _Version) -> list[int]:
        """The same cast of the same text gives the same value, so only the casts that changed are computed."""
        changed = [at for at, cast in enumerate(self._before.casts) if cast != after.casts[at]]

        def digests(version: _Version) -> str:
            parts = [*(f"c{at}" for at in range(len(version.casts))), *(version.casts[at] for at in changed)]
            digest = f"hash({', '.join(parts)}, _malformed, _text, _typed)"
            return f"(SELECT _line, _extra, {digest} AS digest FROM {version.table})"

        def values(side: str) -> str:
            """Which keys a record has as null depends on the file's other records."""
            return f"list_sort(list_filter(json_extract_string({side}._extra, '$.*'), lambda value: value IS NOT NULL))"

        found = self._job.engine.rows(f"""
            SELECT _line FROM {digests(self._before)} AS a FULL JOIN {digests(after)} AS b USING (_line)
            WHERE a.digest IS DISTINCT FROM b.digest
                OR CASE WHEN a._extra IS DISTINCT FROM b._extra THEN {values("a")} IS DISTINCT FROM {values("b")} END
        """)
        return [line for (line,) in found]
