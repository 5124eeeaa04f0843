"""Arrow batches in the binary format of COPY, which costs the server a third less than CSV and needs no escaping.

A row is its number of fields, and then each field's length and bytes. A null has the length -1. Numbers are big-endian.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_START, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
# From 1970, where Arrow counts from, to 2000, where PostgreSQL does.
_DAYS = 10_957
# For each type, how Arrow keeps it and what to take off.
_FIXED = {
    "BIGINT": ("i8", 0),
    "INTEGER": ("i4", 0),
    "DOUBLE": ("i8", 0),
    "BOOLEAN": ("i1", 0),
    "DATE": ("i4", _DAYS),
    "TIMESTAMP WITH TIME ZONE": ("i8", _DAYS * 86_400 * 10**6),
}
_TEXT_OID, _NEGATIVE = 25, 0x4000


def prepared(value: str, kind: str) -> str:
    """SQL for a value in the form that `encoded` takes."""
    if kind.startswith("DECIMAL"):
        # A sign, and whole groups of four digits on both sides of the point.
        before, after = (4 * groups for groups in _groups(kind)[:2])
        parts = [f"split_part(ltrim({value}::VARCHAR, '-'), '.', {side})" for side in (1, 2)]
        return f"if({value} < 0, '1', '0') || lpad({parts[0]}, {before}, '0') || rpad({parts[1]}, {after}, '0')"
    # The first byte of a jsonb is the version of its format.
    return {"BOOLEAN": f"{value}::TINYINT", "JSON": f"chr(1) || {value}"}.get(kind, value)


def encoded(batches: Iterable[Any], kinds: list[str]) -> Iterator[bytes]:
    yield _START
    for batch in filter(len, batches):
        pieces = [_strings(np.full(len(batch), len(kinds), ">i2"))]
        for column, kind in zip(batch.columns, kinds, strict=True):
            pieces += _field(_value(column, kind))
        rows = _joined(pieces)
        yield rows.buffers()[2][: _offsets(rows)[-1]].to_pybytes()
    yield _END


def _value(column: Any, kind: str) -> Any:
    if kind in _FIXED:
        layout, origin = _FIXED[kind]
        numbers = np.frombuffer(column.buffers()[1], layout, len(column))
        return _strings((numbers - origin).astype(f">{layout}"), column)
    if kind == "VARCHAR[]":
        # One dimension, which may have nulls; the type of its items; how many there are; and the first one's index.
        head = np.tile(np.array([1, 1, _TEXT_OID, 0, 1], ">i4"), (len(column), 1))
        head[:, 3] = np.diff(_offsets(column))
        items = pa.ListArray.from_arrays(column.offsets, _joined(_field(column.values.view(pa.binary()))))
        return pc.binary_join_element_wise(_strings(head, column), pc.binary_join(items, _NOTHING), _NOTHING)
    return _numeric(column, kind) if kind.startswith("DECIMAL") else column.view(pa.binary())


def _numeric(column: Any, kind: str) -> Any:
    """The number of groups, the first one's power of 10,000, the sign, the scale, and then the groups."""
    before, after, scale = _groups(kind)
    offsets, width = _offsets(column), 1 + 4 * (before + after)
    filled = np.diff(offsets) > 0
    fields = np.zeros((len(column), 4 + before + after), ">i2")
    fields[:, :4] = before + after, before - 1, 0, scale
    if filled.any():
        digits = np.frombuffer(column.buffers()[2], "u1", offsets[-1]).reshape(-1, width) - ord("0")
        fields[filled, 2] = digits[:, 0].astype("i2") * _NEGATIVE
        fields[filled, 4:] = digits[:, 1:].reshape(len(digits), -1, 4) @ np.array([1000, 100, 10, 1], "i2")
    return _strings(fields, column)


def _groups(kind: str) -> tuple[int, int, int]:
    precision, scale = map(int, kind.removeprefix("DECIMAL(").rstrip(")").split(","))
    return max(-((scale - precision) // 4), 1), -(-scale // 4), scale


def _field(values: Any) -> list[Any]:
    lengths = np.diff(_offsets(values)).astype(">i4")
    if values.null_count:
        lengths[np.unpackbits(np.frombuffer(values.buffers()[0], "u1"), count=len(values), bitorder="little") == 0] = -1
    return [_strings(lengths), values]


def _joined(pieces: list[Any]) -> Any:
    return pc.binary_join_element_wise(*pieces, _NOTHING, null_handling="replace")


def _offsets(values: Any) -> Any:
    """Where each string or list starts, and where the last ends. The arrays here are never slices."""
    return np.frombuffer(values.buffers()[1], "i4", len(values) + 1)


def _strings(rows: Any, nulls_of: Any = None) -> Any:
    """Each row of a NumPy array as a string of bytes. Arrow's own converters would import pandas."""
    offsets = np.arange(len(rows) + 1, dtype="i4") * (rows.nbytes // max(len(rows), 1))
    valid = None if nulls_of is None else nulls_of.buffers()[0]
    return pa.Array.from_buffers(pa.binary(), len(rows), [valid, pa.py_buffer(offsets), pa.py_buffer(rows.tobytes())])


_NOTHING = _strings(np.empty((1, 0)))[0]
