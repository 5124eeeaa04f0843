"""A day's rows as Parquet: files of accepted rows, and files of all the others. None is ever overwritten."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.findings import Counts
from dq_assets.rows import columns, stages
from dq_assets.rows.evaluate import store_judged
from dq_assets.store.files import Files
from dq_assets.store.records import Attempt

Part = Literal["accepted", "aside"]
ACCEPTED: tuple[Part, ...] = ("accepted",)
ALL: tuple[Part, ...] = ("accepted", "aside")


def sizes(counts: Counts) -> dict[Part, int]:
    return {"accepted": counts.accepted, "aside": counts.delivered - counts.accepted}


def new_name(attempt: Attempt) -> str:
    return f"rows/{attempt.feed}/{attempt.day}-{secrets.token_hex(6)}"


def files_of(attempt: Attempt, parts: Iterable[Part]) -> list[str]:
    return [ending for part in parts for ending in attempt.files if ending.startswith(part)]


def verify_written(attempt: Attempt, written: Mapping[str, int]) -> None:
    for part, expected in sizes(attempt.counts).items():
        if (found := sum(written[ending] for ending in files_of(attempt, [part]))) != expected:
            raise AssertionError(
                f"{attempt.feed} {attempt.day}: wrote {found} {part} rows of {expected}. Nothing is published."
            )


class Partitions:
    def __init__(self, files: Files) -> None:
        self._files = files

    def write(
        self, connection: duck.Connection, name: str, rows: str, parts: Iterable[Part], scratch: Path
    ) -> dict[str, int]:
        """Store finished rows under `name`. Gives each file's ending, which no other writer shares, and its rows."""
        written = {}
        for part in parts:
            ending = f"{part}-{secrets.token_hex(6)}.parquet"
            selection = f"SELECT * FROM {rows} WHERE _outcome {'=' if part == 'accepted' else '<>'} 'accepted'"
            path = scratch / ending
            if count := duck.write_parquet(connection, selection, path):
                self._files.put(path, f"{name}.{ending}")
                written[ending] = count
        return written

    def load(self, connection: duck.Connection, attempt: Attempt) -> None:
        """Bring an attempt's rows back as the table `judged`."""
        store_judged(connection, self.judged([attempt], attempt.contract))

    def judged(self, attempts: Iterable[Attempt], contract: Contract, parts: Iterable[Part] = ALL) -> str:
        """A relation of rows as they were judged, all under that contract."""

        def select(rows: str, old: Contract) -> str:
            return (
                f"SELECT * REPLACE ({columns.key_digest(old)} AS _key) FROM (SELECT {columns.judged(old)} FROM {rows})"
            )

        return f"({self._union(attempts, parts, contract, select)})"

    def stage(self, name: str, attempts: Iterable[Attempt], contract: Contract) -> str:
        """The query behind a view."""
        parts = [part for part in ALL if any((part == "accepted") == (o == "accepted") for o in stages.STAGES[name])]
        return self._union(attempts, parts, contract, lambda rows, old: stages.stage(name, rows, old, contract))

    def comparable(self, attempts: Iterable[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        """A relation with exactly the contract's typed columns, `_day` and `_row`."""
        return f"({self._union(attempts, parts, contract, lambda rows, old: stages.comparable(rows, old, contract))})"

    def keys(self, attempts: Iterable[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        """A relation of `_day` and `_key`, the digest of the contract's key. Stored digests serve where they can."""

        def stored(rows: str, old: Contract) -> str:
            return f"SELECT _day, _key FROM {rows}"

        def computed(rows: str, old: Contract) -> str:
            return (
                f"SELECT _day, {columns.key_digest(contract)} AS _key FROM ({stages.comparable(rows, old, contract)})"
            )

        wanted, given = columns.key_signature(contract), list(attempts)
        same = self._union([a for a in given if a.digests == wanted], parts, contract, stored)
        return f"({same} UNION ALL {self._union([a for a in given if a.digests != wanted], parts, contract, computed)})"

    def _urls(self, attempts: Iterable[Attempt], parts: Iterable[Part]) -> list[str]:
        return [self._files.url(f"{a.rows}.{ending}") for a in attempts for ending in files_of(a, parts)]

    def _union(
        self,
        attempts: Iterable[Attempt],
        parts: Iterable[Part],
        contract: Contract,
        select: Callable[[str, Contract], str],
    ) -> str:
        """Files are listed by name, in one scan for each contract that wrote some."""
        by_contract: dict[str, list[Attempt]] = {}
        for attempt in attempts:
            by_contract.setdefault(attempt.contract.digest, []).append(attempt)
        scans = [(self._urls(group, parts), group[0].contract) for group in by_contract.values()]
        selects = [select(sql.parquet(urls), old) for urls, old in scans if urls]
        return " UNION ALL ".join([select(stages.no_rows(contract), contract), *selects])
