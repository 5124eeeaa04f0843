"""pandas frames into `check`, and out of it."""

import json
from datetime import date
from decimal import Decimal
from math import isfinite, isnan
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dq_assets.engines import duck
from dq_assets.readers.parquet import CELL_KIND, CELL_TEXT
from dq_assets.readers.plain.parquet_files import EXACT_BELOW
from dq_assets.readers.typed import NUMBER, ROUNDED, SPELLED, TIME


def save(frame: pd.DataFrame, path: Path) -> Path:
    """As Parquet, so that a frame takes the same road as a file."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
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
    """Arrow would force Python objects into one type, changing some. Each goes as text, with the kind that it is."""
    if values.dtype.kind in "biufM" or isinstance(values.dtype, pd.StringDtype):
        return pa.array(values, from_pandas=True)
    cells = [(None, None) if null else _cell(value) for value, null in zip(values.array, values.isna(), strict=True)]
    fields = [pa.array([cell[at] for cell in cells], pa.string()) for at in (0, 1)]
    return pa.StructArray.from_arrays(fields, [CELL_TEXT, CELL_KIND])


def _cell(value: Any) -> tuple[str, str]:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return _text(value), TIME if isinstance(value, date) else SPELLED
    if isinstance(value, Decimal):
        return f"{value:f}", NUMBER
    limit = EXACT_BELOW["DOUBLE" if isinstance(value, float) else "FLOAT"]
    return str(value), NUMBER if isinstance(value, Integral) or abs(float(value)) < limit else ROUNDED


def _text(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    plain = value.tolist() if hasattr(value, "tolist") else value
    return json.dumps(_finite(plain), default=_text) if isinstance(plain, dict | list | tuple | bool) else str(plain)


def _finite(value: Any) -> Any:
    """JSON has no NaN, which is pandas's missing value, and no infinity."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    if isinstance(value, float) and not isfinite(value):
        return None if isnan(value) else json.dumps(value)
    return value
