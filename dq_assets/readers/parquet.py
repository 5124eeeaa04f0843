"""Parquet. Its values become text that is marked as typed, so that one set of casts judges every format."""

import json
import re
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import duckdb

from dq_assets.engines import duck, sql
from dq_assets.readers.fields import extra_positions
from dq_assets.readers.model import Loaded, Unreadable
from dq_assets.readers.names import Names, refuse_too_many
from dq_assets.readers.opened import Opened
from dq_assets.readers.plain.parquet_files import EXACT_BELOW, LOCAL_TIMES, WHOLE, Field, PlainParquet, kinds_of
from dq_assets.readers.spreadsheet_damage import set_damaged_rows_aside
from dq_assets.readers.summary_records import set_summaries_aside
from dq_assets.readers.table import Part, Select, extra_object
from dq_assets.readers.typed import NOTHING, NUMBER, ROUNDED, SPELLED, TIME

# The fields of a struct that stands for one cell of a frame's mixed column: its text, and its letter in `_typed`.
CELL_TEXT, CELL_KIND = "dq_text", "dq_kind"


def open_parquet(part: Part, path: Path, names: Names) -> Opened:
    fields, pieces, latest = _inspect(path, part)
    match = names.match([field.name for field in fields])
    lacking = Field("", "NULL", f"'{NOTHING}'")
    placed = zip(match.positions, part.contract.columns.values(), strict=True)
    found = tuple(lacking if position is None else fields[position].suited_to(column) for position, column in placed)
    extra = tuple((name, fields[position]) for name, position in extra_positions(match).items())
    (source, count), bulky = pieces[0], duck.is_bulky(part.row_size)
    total, part.has_records = sum(count for _, count in pieces), True

    def load() -> Loaded:
        if part.plain:
            part.take_back()
        else:
            others = extra_object({name: field.text for name, field in extra})
            select = Select("", [field.text for field in found], extra=others, typed=kinds_of(found))
            if bulky:
                part.append_apart((replace(select, source=source), count) for source, count in pieces)
            else:
                part.append_in_order(replace(select, source=source), count)
        set_summaries_aside(part, part.as_json, total)
        set_damaged_rows_aside(part)
        zones = {name: field.zone for name, field in zip(part.contract.columns, found, strict=True) if field.zone}
        return replace(names.loaded(match), zones=zones)

    return Opened(load) if bulky else Opened(load, partial(PlainParquet.of, found, extra, source, count, latest))


def _inspect(path: Path, part: Part) -> tuple[list[Field], list[tuple[str, int]], dict[str, int]]:
    """Give the fields, SQL for the rows of each piece with their count, and the latest microsecond of local times.

    The whole file is decoded on a connection that writes nothing.
    An error there is the file's and not the disk's, and it cannot invalidate the gate's own database.
    """
    # Imported here, so that other formats do not pay for pyarrow.
    from dq_assets.readers.parquet_counts import arrow_schema, has_counts, spelled_out
    from dq_assets.readers.parquet_pages import CORRUPT, verified

    memory_limit = duck.scalar(part.connection, "SELECT current_setting('memory_limit')")
    with duck.connect() as probe:
        probe.execute(f"SET memory_limit = {sql.text(memory_limit)}; SET temp_directory = ''")
        try:
            stored = _top_level(probe, path)
            refuse_too_many(len(stored))
            readable, part.row_size = verified(path, part.scratch)
            schema = arrow_schema(path)
            if any(map(has_counts, schema)):
                copies = (part.scratch / f"spelled{at}.parquet" for at in range(len(readable)))
                readable = [(spelled_out(piece, schema, next(copies)), n) for piece, n in readable]
            named = f"AS stored({', '.join(f'f{i}' for i in range(len(stored)))})"
            source = f"{sql.parquet([piece for piece, _ in readable])} {named}"
            types = [described[1] for described in probe.execute(f"DESCRIBE FROM {source}").fetchall()]
            fields = [_field(f"f{i}", *column, types[i]) for i, column in enumerate(stored)]
            zones = {own.name: getattr(own.type, "tz", None) for own in schema}
            fields = [_with_own_midnight(probe, field, zones.get(field.name)) for field in fields]
            count, *most = duck.row(probe, f"SELECT count(*), {', '.join(map(_decoded, fields))} FROM {source}")
            latest = {f.column: value for f, value in zip(fields, most, strict=True) if f.type in LOCAL_TIMES and value}
            stated = duck.scalar(probe, f"SELECT num_rows FROM parquet_file_metadata({sql.file(path)})")
            notes = f"SELECT any_value(value) FROM parquet_kv_metadata({sql.file(path)}) WHERE key = 'pandas'"
            from_pandas = duck.scalar(probe, notes)
        except duckdb.OutOfMemoryException:
            raise
        except (duckdb.Error, UnicodeDecodeError) as error:
            raise Unreadable(f"is a {CORRUPT}. Ask for the file again.") from error
    if count != stated:
        raise Unreadable(f"has {count:,} rows; its own footer says {stated:,}. Ask for the file again.")
    # pandas stores an index that has no name, which holds no more than the frame's old row numbers.
    fields = [field for field in fields if not (field.name.startswith("__index_level_") and field.name.endswith("__"))]
    index, pieces = _counted_index(from_pandas, count), [(f"{sql.parquet([p])} {named}", n) for p, n in readable]
    if index and index.name not in (field.name for field in fields):
        numbered, ends = "(SELECT *, row_number() OVER () + {} AS position FROM {})", accumulate(n for _, n in pieces)
        pieces = [(numbered.format(end - n - 1, rows), n) for (rows, n), end in zip(pieces, ends, strict=True)]
        return [index, *fields], pieces, latest
    return fields, pieces, latest


def _decoded(field: Field) -> str:
    """An aggregate for which DuckDB must decode each value. Writing a number as text cannot fail, and takes long."""
    if field.type in LOCAL_TIMES:
        return f"max(CASE WHEN isfinite({field.column}) THEN epoch_us({field.column}) END)"
    numbers = field.type.startswith(("DECIMAL", "TIMESTAMP WITH")) or field.type in (*WHOLE, *EXACT_BELOW)
    return f"max(hash({field.column}))" if numbers and not field.type.endswith("]") else f"max(strlen({field.text}))"


def _with_own_midnight(probe: duck.Connection, field: Field, zone: str | None) -> Field:
    """Parquet stores an instant in UTC, and Arrow notes the column's zone. Midnight there is a date."""
    if zone is None or zone == "UTC" or not field.type.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ")):
        return field
    instant = f"{field.column}::TIMESTAMPTZ"
    if offset := re.fullmatch(r"([-+])([0-9]{2}):?([0-9]{2})", zone):
        wall = f"(timezone('UTC', {instant}) {offset[1]} INTERVAL {60 * int(offset[2]) + int(offset[3])} MINUTES)"
    elif duck.scalar(probe, f"SELECT count(*) FROM pg_timezone_names() WHERE name = {sql.text(zone)}"):
        wall = f"timezone({sql.text(zone)}, {instant})"
    else:
        return field
    day = f"CASE WHEN {wall} = date_trunc('day', {wall}) THEN {wall}::DATE::VARCHAR END"
    return replace(field, text_for=(("date", f"coalesce(TRY({day}), {field.text})"),), zone=zone)


def _strict_json(text: str) -> str:
    """JSON has no NaN, which is how pandas says that a value is missing, and no infinity, which becomes a string."""
    tokens = rf"""regexp_extract_all({text}, '"(?:[^"\\]|\\.)*"|-?\w+|[^"]')"""
    mended = (
        "CASE WHEN ltrim(token, '-') = 'NaN' THEN 'null'"
        """ WHEN ltrim(token, '-') = 'Infinity' THEN '"' || token || '"' ELSE token END"""
    )
    strict = f"array_to_string(list_transform({tokens}, lambda token: {mended}), '')"
    return f"CASE WHEN regexp_matches({text}, 'NaN|Infinity') THEN {strict} ELSE {text} END"


def _counted_index(from_pandas: bytes | None, count: int) -> Field | None:
    """A named index that counts in even steps, of which pandas stores only the start, the stop and the step."""
    try:
        (index,) = json.loads(from_pandas or "")["index_columns"]
        steps = range(index["start"], index["stop"], index["step"])
        # A program that filters the rows may keep the note, which is then no longer true.
        if index["name"] is None or len(steps) != count:
            return None
    except (ValueError, KeyError, TypeError, OverflowError):
        return None
    return Field(str(index["name"]), f"({steps.start} + {steps.step} * position::HUGEINT)::VARCHAR", f"'{NUMBER}'")


def _top_level(probe: duck.Connection, path: Path) -> list[tuple[str, str | None, bool]]:
    """Each column's name, its physical type and whether it is a decimal. `read_parquet` renames a repeated name."""
    columns = "name, type, coalesce(converted_type = 'DECIMAL' OR logical_type LIKE 'Decimal%', false), num_children"
    _root, *nodes = probe.execute(f"SELECT {columns} FROM parquet_schema({sql.file(path)})").fetchall()
    found, nested = [], 0
    for name, physical, decimal, children in nodes:
        if nested:
            nested -= 1
        else:
            found.append((name, physical, decimal))
        nested += children or 0
    return found


def _field(value: str, name: str, physical: str | None, decimal: bool, logical: str) -> Field:
    text, kind = f"{value}::VARCHAR", f"'{SPELLED}'"
    text_for: tuple[tuple[str, str], ...] = ()
    if logical == f"STRUCT({CELL_TEXT} VARCHAR, {CELL_KIND} VARCHAR)":
        text, kind = f"{value}.{CELL_TEXT}", f"coalesce(nullif({value}.{CELL_KIND}[1], ''), '{NOTHING}')"
    elif physical is None or logical.endswith("]"):
        text = f"to_json({value})::VARCHAR"
        if "DOUBLE" in logical or "FLOAT" in logical:
            text_for = (("json", _strict_json(text)),)
    elif physical == "INT96":
        # Spark and Hive write instants this way, in UTC, with nothing to say so.
        text, kind = f"{text} || '+00'", f"'{TIME}'"
    elif logical.startswith(("DATE", "TIMESTAMP")):
        kind = f"'{TIME}'"
    elif logical in EXACT_BELOW:
        rounded = f"isfinite({value}) AND abs({value}) >= {EXACT_BELOW[logical]}"
        kind = f"CASE WHEN {rounded} THEN '{ROUNDED}' ELSE '{NUMBER}' END"
    elif decimal or logical.endswith(("INT", "INTEGER")):
        kind = f"'{NUMBER}'"
        if logical == "VARCHAR":
            # A decimal too wide for DuckDB, as Arrow spells it: 1.500… or 0E-38.
            needless = r"^(0)E.*|\.0*(E|$)|(\.[0-9]*[1-9])0*(E|$)"
            text = rf"regexp_replace({text}, '{needless}', '\1\2\3\4')"
    elif logical == "BLOB":
        # Older writers leave text unmarked. Real binary keeps DuckDB's \xNN escapes.
        text = f"coalesce(TRY(decode({value})), {text})"
    return Field(name, f"nullif({text}, '')", kind, value, "INT96" if physical == "INT96" else logical, text_for)
