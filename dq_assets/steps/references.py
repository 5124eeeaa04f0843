"""Reference tables, read like a delivery and typed like the columns that point at them."""

import glob
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Column, Contract
from dq_assets.contract.checks import checks_of
from dq_assets.contract.delivery import Delivery
from dq_assets.contract.model import Reference
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError, did_you_mean
from dq_assets.readers import Source, read_files
from dq_assets.readers.casts import casts_for

ENDINGS = [f".{kind}{packing}" for kind in ("csv", "tsv", "jsonl", "json") for packing in ("", ".gz", ".zst")]
ENDINGS += [".parquet", ".xlsx"]

# Given a table's name and a day: that feed's contract and its accepted rows up to the day, or None if it is no feed.
FeedRows = Callable[[str, date], tuple[Contract, str] | None]


class References:
    def __init__(
        self,
        connection: duck.Connection,
        contract: Contract,
        folder: Path,
        scratch: Path,
        feeds: FeedRows | None = None,
    ) -> None:
        self._connection, self._contract, self._folder, self._scratch = connection, contract, folder, scratch
        self._feeds = feeds
        self._loaded: dict[int, tuple[object, ...]] = {}

    def on(self, day: date) -> dict[int, str]:
        """A relation with columns k0, k1, … for each reference, by its position in the contract."""
        checks = checks_of(self._contract)
        return {
            index: self._relation(index, reference, day)
            for index, reference in enumerate(self._contract.referential_integrity)
            if checks[reference.check].action != "ignore"
        }

    def _relation(self, index: int, reference: Reference, day: date) -> str:
        if feed := self._feeds and self._feeds(reference.references.table, day):
            return self._from_feed(reference, *feed)
        path, table = find_table(self._folder, reference.references.table), f"reference_{index}"
        stamp = (path, locations.stamp_of(path))
        if self._loaded.get(index) != stamp:
            self._load(table, reference, path, day)
            self._loaded[index] = stamp
        return table

    def _from_feed(self, reference: Reference, theirs: Contract, rows: str) -> str:
        values = []
        for ours, name in zip(reference.column, reference.references.column, strict=True):
            if name not in theirs.columns:
                hint = did_you_mean(name, theirs.columns)
                raise DqError(f"{self._contract.name} references {theirs.name}.{name}, which is not a column.{hint}")
            mine = self._contract.columns[ours]
            # Numbers compare as they are: a cast would round 1.5 to a key of 2.
            as_is = mine.numeric and theirs.columns[name].numeric
            values.append(sql.name(name) if as_is else f"TRY_CAST({sql.name(name)} AS {mine.sql_type})")
        return f"({_filled(values, rows)})"

    def _load(self, table: str, reference: Reference, path: Path, day: date) -> None:
        ours = [self._contract.columns[name] for name in reference.column]
        names = reference.references.column
        columns = {name: Column(type=c.type, format=c.format) for name, c in zip(names, ours, strict=True)}
        shape = Contract(
            name="reference", columns=columns, delivery=Delivery(timezone=self._contract.delivery.timezone)
        )
        source = Source(path.name, locations.local_copy(path, self._scratch))
        reading = read_files(self._connection, shape, day, [source], self._scratch, "reference_text")
        problem = next((finding.message for finding in reading.findings if finding.holds), None)
        broken = "SELECT min(_line), arg_min(_malformed, _line) FROM reference_text WHERE _malformed IS NOT NULL"
        line, cause = duck.row(self._connection, broken)
        if problem or line:
            # The reader's advice is about a feed's settings, which a reference table does not share.
            cause = re.split(r"(?<=\.) (?=[A-Z])", problem)[0] if problem else f"line {line:,}: {cause}"
            cause += " It must be UTF-8, with a header that has the referenced columns."
            raise DqError(f"The reference table {path} cannot be used, so nothing was judged: {cause}")
        casts = casts_for(self._connection, shape, "reference_text")
        selection = _filled([casts[name].value for name in names], "reference_text")
        self._connection.execute(f"CREATE OR REPLACE TABLE {table} AS {selection}; DROP TABLE reference_text_stored")


def find_table(folder: Path, table: str) -> Path:
    found = [path for path in folder.glob(glob.escape(table) + ".*") if path.name[len(table) :].lower() in ENDINGS]
    if not found:
        raise DqError(
            f"The reference table `{table}` is missing, so nothing was judged. "
            f"Put it at {folder / table}.csv or .parquet, and run again."
        )
    if len(found) > 1:
        raise DqError(f"{' and '.join(sorted(p.name for p in found))} in {folder} could each be `{table}`. Keep one.")
    return found[0]


def _filled(values: list[str], rows: str) -> str:
    """One null in the table would make `NOT IN` unknown for every row."""
    selected = ", ".join(f"{value} AS k{position}" for position, value in enumerate(values))
    filled = " AND ".join(f"k{position} IS NOT NULL" for position in range(len(values)))
    return f"SELECT DISTINCT * FROM (SELECT {selected} FROM {rows}) WHERE {filled}"
