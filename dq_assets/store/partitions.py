"""A day's rows as Parquet: files of accepted rows, and files of all the others. None is ever overwritten."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.findings import Counts
from dq_assets.rows import columns, lineage, stages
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
    def __init__(self, files: Files, contracts: Callable[[str], list[Contract]] = lambda feed: []) -> None:
        """`contracts` gives all that a feed has been judged under."""
        self._files, self._contracts = files, contracts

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
        """Bring an attempt's rows back as the view `judged`."""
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
        given = list(attempts)
        shown = self._remembering(contract, given)
        shown = lineage.holding_all(shown, {id(a.contract): a.contract for a in given}.values())
        return self._union(given, parts, shown, lambda rows, old: stages.stage(name, rows, old, shown))

    def comparable(self, attempts: Iterable[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        """A relation with exactly the contract's typed columns, `_day` and `_row`."""
        given = list(attempts)
        wanted = self._remembering(contract, given)
        return f"({self._union(given, parts, wanted, lambda rows, old: lineage.comparable(rows, old, wanted))})"

    def keys(self, attempts: Iterable[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        """A relation of `_day` and `_key`, the digest of the contract's key. Stored digests serve where they can."""

        def stored(rows: str, old: Contract) -> str:
            return f"SELECT _day, _key FROM {rows}"

        wanted, given = columns.key_signature(contract), list(attempts)
        same = self._union([a for a in given if a.digests == wanted], parts, contract, stored)
        others = self.comparable([a for a in given if a.digests != wanted], contract, parts)
        return f"({same} UNION ALL SELECT _day, {columns.key_digest(contract)} FROM {others})"

    def _remembering(self, contract: Contract, attempts: list[Attempt]) -> Contract:
        renamed = any(attempt.contract.columns.keys() != contract.columns.keys() for attempt in attempts)
        return lineage.remembering(contract, self._contracts(contract.name)) if renamed else contract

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
        by_contract: dict[int, list[Attempt]] = {}
        for attempt in attempts:
            # The ledger parses each contract once, so its identity serves, and is far cheaper than its digest.
            by_contract.setdefault(id(attempt.contract), []).append(attempt)
        scans = [(self._urls(group, parts), group[0].contract) for group in by_contract.values()]
        selects = [select(sql.parquet(urls), old) for urls, old in scans if urls]
        return " UNION ALL ".join([select(stages.no_rows(contract), contract), *selects])
