"""Parquet files. Their values are stored as they are, and become text only where that is asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from dq_assets.contract.model import Column, Contract
from dq_assets.readers.plain.rows import Load, PlainFile, Shape, has_whole_ids
from dq_assets.readers.plain.values import Typing, steady_around
from dq_assets.readers.table import extra_object
from dq_assets.readers.typed import NUMBER

# From these sizes on, a float cannot hold every whole number.
EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}
WHOLE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
LOCAL_TIMES = ("TIMESTAMP", "TIMESTAMP_MS", "TIMESTAMP_NS")


@dataclass(frozen=True)
class Field:
    name: str
    # SQL for its value as text, and for its letter in `_typed`.
    text: str
    kind: str
    # The column that those read, if it is one of the file's, and its type in DuckDB.
    column: str = ""
    type: str = ""
    # By the kind of a contract's column, SQL to use there in the place of `text`.
    text_for: tuple[tuple[str, str], ...] = ()
    # The zone that Arrow notes for its times, which are stored in UTC.
    zone: str = ""

    def suited_to(self, column: Column) -> "Field":
        return replace(self, text=dict(self.text_for).get(column.kind, self.text), text_for=())


def kinds_of(fields: Sequence[Field]) -> str:
    return f"concat({', '.join(field.kind for field in fields)})"


@dataclass(frozen=True)
class PlainParquet(PlainFile):
    # A field for each of the contract's columns, and the others by their names.
    form: tuple[tuple[Field, ...], tuple[tuple[str, Field], ...]]
    source: str
    # The latest microsecond in each column of local times.
    latest: dict[str, int]

    @classmethod
    def of(
        cls,
        found: tuple[Field, ...],
        extra: tuple[tuple[str, Field], ...],
        source: str,
        count: int,
        latest: dict[str, int],
    ) -> "PlainParquet | None":
        own = [field for field in [*found, *(field for _, field in extra)] if field.text != "NULL"]
        if not count or not own or not all(field.column for field in own) or None in map(_letter, found):
            return None
        return cls(1, count, 0, (found, extra), source, latest)

    def shape(self, contract: Contract, alike: Sequence["PlainParquet"]) -> Shape:
        (found, extra), values, again = self.form, {}, {}
        sure = [has_whole_ids(contract, lambda at: f"({found[at].text})::VARCHAR")]
        # Such a word could be a typed value's text.
        numeric_nulls = any(re.match(r"[-.\d]|true|false", text) for text in contract.delivery.null_values)
        for at, (field, column) in enumerate(zip(found, contract.columns.values(), strict=True)):
            if field.type in EXACT_BELOW:
                sure.append(f"coalesce({field.kind} = '{NUMBER}', true)")
            if not numeric_nulls and (typing := self._typing(contract, field, column)):
                values[at], again[at] = typing.value, typing.text or f"({{}}::{field.type})::VARCHAR"
                sure.append(f"({field.column} IS NULL OR ({typing.sure}))")
        return Shape(
            layers=[],
            stored=[field.column for field in [*found, *(field for _, field in extra)] if field.column],
            sure=" AND ".join(sure),
            texts=[f"({field.text})::VARCHAR" for field in found],
            values=values,
            rewritten=again,
            extra=extra_object({name: field.text for name, field in extra}),
            typed=kinds_of(found),
            kinds="".join(_letter(field) or "" for field in found),
        )

    def loads(self, placed: Sequence[tuple["PlainParquet", int]], scratch: Path, buffer: int) -> Iterator[Load]:
        return (Load(file.source, str(shift), file.count) for file, shift in placed)

    def _typing(self, contract: Contract, field: Field, column: Column) -> Typing | None:
        own, kind, direct = field.column, column.kind, f"TRY_CAST({field.column} AS {column.sql_type})"
        digits = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", field.type)
        fits = digits and kind == "decimal" and int(digits[2]) <= min(column.digits[1], int(digits[1]) - 1)
        if fits or (field.type in WHOLE and kind in ("integer", "decimal")):
            return Typing(direct, f"{direct} IS NOT NULL")
        if kind == "number" and field.type in (*WHOLE, "DOUBLE"):
            # DuckDB would answer the comparisons from the file's least and greatest value, which leave NaN out.
            return Typing(
                direct, f"isfinite({direct}) AND ({own} = 0 OR (abs({direct}) > 1e-99 AND abs({direct}) < 1e15))"
            )
        if (kind, field.type) == ("integer", "DOUBLE"):
            whole = f"isfinite({own}) AND {own} = trunc({own}) AND abs({own}) < 1e15"
            return Typing(direct, f"{whole} AND NOT ({own} = 0 AND signbit({own}))")
        if (kind, field.type) == ("boolean", "BOOLEAN"):
            return Typing(own, "true")
        if (kind, field.type) == ("date", "DATE"):
            return Typing(own, f"{own} BETWEEN DATE '1000-01-01' AND DATE '9999-12-31'")
        # Earlier offsets have seconds.
        recent = f"{own} BETWEEN '1973-01-01' AND '2250-01-01'"
        if (kind, field.type) == ("datetime", "TIMESTAMP WITH TIME ZONE"):
            return Typing(own, recent)
        if kind == "datetime" and own in self.latest and 0 < self.latest[own] < 2**53:
            steady = steady_around(contract, datetime(1970, 1, 1) + timedelta(microseconds=self.latest[own]))
            whole = f"CASE WHEN {recent} THEN epoch_ns({own}) % 1000 = 0 END"
            if steady:
                return Typing(
                    steady.instant(own), f"{whole} AND {steady.covers(own)}", f"{steady.local('{}')}::VARCHAR"
                )
        return None


def _letter(field: Field) -> str | None:
    """That of a field's plain cells. None where it may differ from row to row."""
    return NUMBER if field.type in EXACT_BELOW else field.kind[1] if len(field.kind) == len("'s'") else None
