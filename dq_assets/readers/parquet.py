"""Parquet. Typed values become text, so that one set of casts judges every format."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from dq_assets.engines import duck, sql
from dq_assets.readers.fields import extra_positions
from dq_assets.readers.model import Loaded, Unreadable
from dq_assets.readers.names import Names, refuse_too_many
from dq_assets.readers.table import Part, Select, extra_object


@dataclass(frozen=True)
class Field:
    name: str
    # SQL for its value as text.
    text: str
    fractional: bool


def load_parquet(part: Part, path: Path, names: Names) -> Loaded:
    fields, source, count = _inspect(path, duck.scalar(part.connection, "SELECT current_setting('memory_limit')"))
    match = names.match([field.name for field in fields])

    def cell(column: int, position: int | None) -> str:
        if position is None:
            return "NULL"
        field = fields[position]
        return f"replace({field.text}, '.', ',')" if field.fractional and part.writes_comma(column) else field.text

    extra = extra_object({name: fields[position].text for name, position in extra_positions(match).items()})
    part.append_in_order(Select(source, [cell(*pair) for pair in enumerate(match.positions)], extra=extra), count)
    return names.loaded(match)


def _inspect(path: Path, memory_limit: str) -> tuple[list[Field], str, int]:
    """Decode the whole file on a connection that writes nothing.

    An error there is the file's and not the disk's, and it cannot invalidate the gate's own database.
    """
    with duck.connect() as probe:
        probe.execute(f"SET memory_limit = {sql.text(memory_limit)}; SET temp_directory = ''")
        try:
            stored = _top_level(probe, path)
            refuse_too_many(len(stored))
            source = f"{sql.parquet([path])} AS stored({', '.join(f'f{i}' for i in range(len(stored)))})"
            types = [described[1] for described in probe.execute(f"DESCRIBE FROM {source}").fetchall()]
            fields = [_field(f"f{i}", *column, types[i]) for i, column in enumerate(stored)]
            decoded = ", ".join(f"max(strlen({field.text}))" for field in fields)
            count = duck.row(probe, f"SELECT count(*), {decoded} FROM {source}")[0]
            stated = duck.scalar(probe, f"SELECT num_rows FROM parquet_file_metadata({sql.file(path)})")
        except duckdb.OutOfMemoryException:
            raise
        except (duckdb.Error, UnicodeDecodeError) as error:
            raise Unreadable("is a cut, corrupt or encrypted Parquet file. Ask for the file again.") from error
    if count != stated:
        raise Unreadable(f"has {count:,} rows; its own footer says {stated:,}. Ask for the file again.")
    return fields, source, count


def _top_level(probe: duck.Connection, path: Path) -> list[tuple[str, str | None]]:
    """Each column's name and physical type. `read_parquet` would rename a repeated name."""
    _root, *nodes = probe.execute(f"SELECT name, type, num_children FROM parquet_schema({sql.file(path)})").fetchall()
    columns, nested = [], 0
    for name, physical, children in nodes:
        if nested:
            nested -= 1
        else:
            columns.append((name, physical))
        nested += children or 0
    return columns


def _field(value: str, name: str, physical: str | None, logical: str) -> Field:
    if physical is None or logical.endswith("]"):
        text = f"to_json({value})::VARCHAR"
    elif physical == "INT96":
        # Spark and Hive write instants this way, in UTC, with nothing to say so.
        text = f"{value}::VARCHAR || '+00'"
    elif logical == "BLOB":
        # Older writers leave text unmarked. Real binary keeps DuckDB's \xNN escapes.
        text = f"coalesce(TRY(decode({value})), {value}::VARCHAR)"
    else:
        text = f"{value}::VARCHAR"
    return Field(name, f"nullif({text}, '')", logical.startswith(("FLOAT", "DOUBLE", "DECIMAL")))
