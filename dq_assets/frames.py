"""pandas frames into `check`, and out of it."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dq_assets.engines import duck


def save(frame: pd.DataFrame, path: Path) -> Path:
    """As Parquet, so that a frame takes the same road as a file."""
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    pq.write_table(pa.table([_array(values) for _, values in frame.items()], list(map(str, frame.columns))), path)
    return path


def fetch(connection: duck.Connection, query: str) -> pd.DataFrame:
    """Through Arrow, which keeps decimals exact and integers whole beside nulls. Times are in UTC."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    table: Any = connection.sql(f"{query} ORDER BY _row").to_arrow_table()
    frame: pd.DataFrame = table.to_pandas(types_mapper=nullable.get)
    for field in table.schema:
        if pa.types.is_timestamp(field.type):
            frame[field.name] = frame[field.name].dt.tz_convert("UTC")
        elif pa.types.is_list(field.type):
            frame[field.name] = frame[field.name].map(list)
    return frame


def _array(values: "pd.Series[Any]") -> Any:
    """Arrow would force Python objects into one type, changing some. They go as text, cell by cell."""
    if values.dtype.kind in "biufM" or isinstance(values.dtype, pd.StringDtype):
        return pa.array(values, from_pandas=True)
    return pa.array(
        [None if null else _text(value) for value, null in zip(values, values.isna(), strict=True)], pa.string()
    )


def _text(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    plain = value.tolist() if hasattr(value, "tolist") else value
    return json.dumps(plain, default=_text) if isinstance(plain, dict | list | tuple | bool) else str(plain)
