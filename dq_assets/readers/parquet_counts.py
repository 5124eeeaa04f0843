"""Durations and pandas periods, which Parquet stores as bare counts. Only Arrow's note says what they count."""

import base64
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dq_assets.readers.model import Unreadable
from dq_assets.readers.parquet_pages import BATCH_ROWS, decoding

PERIOD = "pandas.period"
# Up to version 2.1, pandas had these names for some frequencies.
_RENAMED = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def arrow_schema(path: Path) -> Any:
    with path.open("rb") as stream, decoding():
        file = pq.ParquetFile(stream)
        schema, note = file.schema_arrow, (file.metadata.metadata or {}).get(b"ARROW:schema")
    try:
        noted = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(note or b"")))
    except (ValueError, OSError, pa.ArrowException):
        return schema
    return pa.schema(map(_as_noted, schema, noted)) if noted.names == schema.names else schema


def _as_noted(field: Any, noted: Any) -> Any:
    """Arrow reads a categorical of durations back as integers, although its note has their unit."""
    kind, meant = field.type, noted.type
    if pa.types.is_dictionary(meant) and pa.types.is_duration(meant.value_type) and pa.types.is_int64(kind):
        return field.with_type(meant.value_type)
    if not kind.num_fields or kind.num_fields != meant.num_fields:
        return field
    children = [_as_noted(kind.field(at), meant.field(at)) for at in range(kind.num_fields)]
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(*children[0].type))
    return field.with_type(pa.struct(children) if pa.types.is_struct(kind) else pa.list_(children[0]))


def has_counts(field: Any) -> bool:
    kind = field.type
    children = (kind.field(at) for at in range(kind.num_fields))
    return pa.types.is_duration(kind) or _frequency(field) is not None or any(map(has_counts, children))


def spelled_out(path: Path, schema: Any, copy: Path) -> Path:
    """A copy with each count as the text that pandas shows for it, which is how a frame's own are read."""
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")

        def spelled(columns: list[Any]) -> Any:
            return pa.record_batch(list(map(_spelled, schema, columns)), names=file.schema_arrow.names)

        with pq.ParquetWriter(copy, spelled([pa.nulls(0, field.type) for field in file.schema_arrow]).schema) as writer:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                writer.write_batch(spelled(batch.columns))
    return copy


def _frequency(field: Any) -> str | None:
    """That of a period. Arrow knows the type only once pandas has used it, and until then leaves it in a note."""
    if getattr(field.type, "extension_name", None) == PERIOD:
        return str(field.type.freq)
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") != PERIOD.encode():
        return None
    try:
        return str(json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    except (ValueError, KeyError, TypeError):
        return ""


def _spelled(field: Any, array: Any) -> Any:
    kind = field.type
    if not has_counts(field):
        return array
    if pa.types.is_struct(kind):
        children = list(map(_spelled, kind, array.flatten()))
        return pa.StructArray.from_arrays(children, [child.name for child in kind], mask=array.is_null())
    if pa.types.is_nested(kind):
        lists = array.view(pa.list_(array.type.field(0))) if pa.types.is_map(kind) else array
        ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0)).cast(pa.int32())
        offsets, values = pa.concat_arrays([pa.array([0], pa.int32()), ends]), _spelled(kind.field(0), lists.flatten())
        if pa.types.is_map(kind):
            return pa.MapArray.from_arrays(offsets, *values.flatten(), mask=array.is_null())
        return pa.ListArray.from_arrays(offsets, values, mask=array.is_null())
    try:
        counts = getattr(array, "storage", array).cast(pa.int64()).dictionary_encode()
        return pa.array(map(_speller(field), counts.dictionary.to_pylist()), pa.string()).take(counts.indices)
    except (ValueError, OverflowError) as error:
        raise Unreadable("has periods or durations that pandas cannot read. Ask for them as text.") from error


def _speller(field: Any) -> Callable[[int], str]:
    # Imported here, so that other files do not pay for pandas.
    import numpy as np
    import pandas as pd

    if (frequency := _frequency(field)) is None:
        return lambda count: str(pd.Timedelta(np.timedelta64(count, field.type.unit)))
    frequency = re.sub("(?<![^0-9])[A-Z](?![A-Z])", lambda old: _RENAMED.get(old[0], old[0]), frequency)
    step: Any = pd.PeriodDtype(frequency).freq
    return lambda count: str(pd.Period(ordinal=count, freq=step))
