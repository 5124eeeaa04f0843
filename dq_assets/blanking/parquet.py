"""Blanking Parquet. The file is written afresh, so its statistics and dictionaries know nothing of the erased rows."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dq_assets.blanking.job import Job, Piece
from dq_assets.blanking.parquet_schema import restore_schema
from dq_assets.blanking.proof import Proof
from dq_assets.blanking.search import Search
from dq_assets.blanking.stand_ins import Style, stand_in
from dq_assets.readers import limits
from dq_assets.readers.adding import WAS_ADDED
from dq_assets.readers.parquet_pages import decoding

GROUP_ROWS = 65_536
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}
# The microseconds that a timestamp in nanoseconds can hold.
_NANOSECONDS_REACH = 2**63 // 1000


def blank_parquet(job: Job, piece: Piece) -> Path | None:
    file, search, erased = _open(piece.path), job.search, job.erased(piece)
    found: set[int] = set()
    # A dictionary may keep values that no row has, and so may the notes that a writer adds.
    schema = _without_notes(file, search)
    hidden = not schema.equals(_without_notes(file, Search(lambda _: [])), check_metadata=True)
    # Whether the erased rows differ from each kind of placeholder, and so have yet to be blanked.
    filled = spelled = False
    for first, batch in _batches(file):
        places, numbers = _within(erased, first, batch), pa.array(range(first, first + len(batch)))
        for field, column in zip(schema, batch.columns, strict=True):
            for leaf, rows in _leaves(column, numbers):
                found |= {rows[at].as_py() for at in search.among(_texts(leaf))}
                hidden = hidden or (pa.types.is_dictionary(leaf.type) and bool(search.among(_texts(_unused(leaf)))))
            for at in places:
                if filled and spelled:
                    break
                cell = column.slice(at, 1)
                filled = filled or not _same(cell, _placeholder(field, cell, Style.EMPTY))
                spelled = spelled or not _same(cell, _placeholder(field, cell, Style.SPELLED))
    if search.among([column.path for column in file.schema]):
        job.say(piece.name, "still has a value in the name of a column.")
    if not piece.own:
        job.left(piece, found, "row")
        if hidden:
            job.say(piece.name, "still has a value in its metadata. It is not this feed's, so it was not changed.")
        return None
    if not (found or hidden or (filled and spelled)):
        return None
    proof = Proof(job, piece)
    if proof.unreadable:
        return _write(piece.path, file, schema, erased | found, Style.EMPTY, job.new_path())
    job.left(piece, found - erased, "row")
    if not (hidden or (filled and spelled)):
        return None
    styles = Style.EMPTY, Style.SPELLED, Style.ADDED
    return proof.best(_write(piece.path, file, schema, erased, style, job.new_path()) for style in styles)


def _open(path: Path) -> Any:
    """Spark's timestamps have nanoseconds, and may be in the year 9999. No unit of Arrow's holds both."""

    def opened(unit: str) -> Any:
        with decoding():
            options = {"page_checksum_verification": True, "buffer_size": limits.MIB, "pre_buffer": False}
            return pq.ParquetFile(path, coerce_int96_timestamp_unit=unit, **options)

    file = opened("us")
    if not (legacy := [column.path for column in file.schema if column.physical_type == "INT96"]):
        return file
    for _, batch in _batches(file, legacy):
        for column in batch.columns:
            for leaf, _ in _leaves(column, pa.array(range(len(batch)))):
                if (pc.max(pc.abs(leaf.cast(pa.int64()))).as_py() or 0) >= _NANOSECONDS_REACH:
                    return file
    return opened("ns")


def _batches(file: Any, columns: list[str] | None = None) -> Iterator[tuple[int, Any]]:
    """Some rows, and the line of the first. Each row group has its own dictionaries, so no batch spans two."""
    first = 1
    with decoding():
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(GROUP_ROWS, [group], columns, use_threads=False):
                yield first, batch
                first += len(batch)


def _within(lines: frozenset[int], first: int, batch: Any) -> list[int]:
    return sorted(line - first for line in lines if 0 <= line - first < len(batch))


def _same(cell: Any, other: Any) -> bool:
    plain = _plain(cell.type)
    return bool(cell.cast(plain).equals(other.cast(plain)))


def _leaves(array: Any, rows: Any) -> Iterator[tuple[Any, Any]]:
    """Each array of single values that is nested in `array`, with the row of each value."""
    kind = array.type
    if pa.types.is_struct(kind):
        for child in array.flatten():
            yield from _leaves(child, rows)
    elif pa.types.is_map(kind):
        yield from _leaves(array.view(pa.list_(kind.field(0))), rows)
    elif pa.types.is_nested(kind):
        there = array.is_valid()
        array, rows = array.filter(there), rows.filter(there)
        yield from _leaves(array.flatten(), rows.take(pc.list_parent_indices(array)))
    elif isinstance(kind, pa.BaseExtensionType) and kind.extension_name != "arrow.uuid":
        yield from _leaves(array.storage, rows)
    else:
        yield array, rows


def _texts(leaf: Any) -> list[str]:
    if not isinstance(leaf.type, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            return list(leaf.cast(pa.large_string()).fill_null("").to_pylist())
    values = leaf.to_pylist()
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value or "") for value in values]


def _unused(array: Any) -> Any:
    return array.dictionary.filter(pc.invert(_is_used(array)))


def _is_used(array: Any) -> Any:
    return pc.is_in(pa.array(range(len(array.dictionary)), pa.int64()), array.indices.cast(pa.int64()).unique())


def _without_notes(file: Any, search: Search) -> Any:
    """The file's schema, without the notes that have a value. pandas needs its note, so that is only masked."""

    def kept(notes: dict[bytes, bytes] | None) -> dict[bytes, bytes]:
        pairs = {key: text for key, text in (notes or {}).items() if key != b"ARROW:schema"}
        if b"pandas" in pairs:
            pairs[b"pandas"] = search.masked(pairs[b"pandas"].decode(errors="replace")).encode()
        return {
            key: text for key, text in pairs.items() if not search.has((key + b"\n" + text).decode(errors="replace"))
        }

    schema = file.schema_arrow
    fields = [field.with_metadata(kept(field.metadata)) for field in schema]
    return pa.schema(fields, kept((schema.metadata or {}) | (file.metadata.metadata or {})))


def _write(path: Path, file: Any, schema: Any, erased: frozenset[int], style: Style, target: Path) -> Path:
    columns = list(file.schema)
    stamps = {
        c.physical_type == "INT96" for c in columns if c.physical_type == "INT96" or c.logical_type.type == "TIMESTAMP"
    }
    if len(stamps) == 2:
        # Arrow writes all of a file's timestamps in one way. The legacy ones are instants, and have to say so now.
        legacy = {column.path for column in columns if column.physical_type == "INT96"}
        fields = [f.with_type(pa.timestamp(f.type.unit, "UTC")) if f.name in legacy else f for f in schema]
        schema = pa.schema(fields, schema.metadata)
    codec = file.metadata.row_group(0).column(0).compression if file.num_row_groups and columns else "SNAPPY"
    with pq.ParquetWriter(
        target,
        schema,
        compression=_CODECS.get(codec, codec),
        use_deprecated_int96_timestamps=stamps == {True},
        store_decimal_as_integer=any(c.logical_type.type == "DECIMAL" and "INT" in c.physical_type for c in columns),
        write_page_checksum=True,
    ) as writer:
        for first, batch in _batches(file):
            places = _within(erased, first, batch)
            arrays = [
                _spliced(f, column.cast(f.type), places, style) for f, column in zip(schema, batch.columns, strict=True)
            ]
            writer.write_batch(pa.record_batch(arrays, schema=schema))
    restore_schema(path, target)
    return target


def _spliced(field: Any, column: Any, places: list[int], style: Style) -> Any:
    pieces, done, nothing = [], 0, _nothing(field, 1)
    for at in places:
        placeholder = nothing if style is Style.EMPTY else _placeholder(field, column.slice(at, 1), style)
        pieces += [column.slice(done, at - done), placeholder]
        done = at + 1
    column = pa.concat_arrays([*pieces, column.slice(done)])
    if not pa.types.is_dictionary(field.type):
        return column.cast(_plain(field.type)).cast(field.type)
    # Arrow writes a dictionary whole. Its order is kept, since that is the order of a frame's categories.
    values = column.dictionary.filter(_is_used(column))
    indices = pc.index_in(column.dictionary_decode(), values, skip_nulls=True).cast(field.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, values, ordered=field.type.ordered)


def _placeholder(field: Any, cell: Any, style: Style) -> Any:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_text = "string" in str(kind) and not pa.types.is_nested(kind)
    if is_text and style is Style.ADDED:
        return _encoded(pa.array([WAS_ADDED], kind), field.type)
    if is_text and style is Style.SPELLED and cell[0].is_valid:
        return _encoded(pa.array([stand_in(cell[0].as_py(), style)], kind), field.type)
    return _nothing(field, 1)


def _nothing(field: Any, count: int) -> Any:
    """So many nulls or, in a field that takes none, zeros and empty values."""
    kind = field.type
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _nothing(field.with_type(kind.storage_type), count))
    if pa.types.is_struct(kind):
        children, nulls = [_nothing(child, count) for child in kind], pa.array([field.nullable] * count)
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=nulls)
    if pa.types.is_fixed_size_list(kind):
        # Arrow cannot read a null one back.
        return pa.FixedSizeListArray.from_arrays(_nothing(kind.value_field, count * kind.list_size), type=kind)
    if field.nullable:
        return pa.nulls(count, kind)
    if pa.types.is_dictionary(kind):
        return _encoded(_nothing(field.with_type(kind.value_type), count), kind)
    if pa.types.is_nested(kind):
        return pa.array([[]] * count, kind)
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_fixed_size_binary(kind):
        return pa.Array.from_buffers(kind, count, [None, pa.py_buffer(bytes(count * kind.bit_width))])
    # A column of JSON takes no empty text.
    return pa.array(["0"] * count, kind)


def _encoded(values: Any, kind: Any) -> Any:
    if not pa.types.is_dictionary(kind):
        return values
    indices = pa.array([0] * len(values), kind.index_type)
    return pa.DictionaryArray.from_arrays(indices, values.slice(0, 1), ordered=kind.ordered)


def _plain(kind: Any) -> Any:
    """The type with no dictionary anywhere in it."""

    def plain(field: Any) -> Any:
        return field.with_type(_plain(field.type))

    if pa.types.is_dictionary(kind):
        return kind.value_type
    if "dictionary<" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(map(plain, kind))
    if pa.types.is_map(kind):
        return pa.map_(plain(kind.key_field), plain(kind.item_field))
    return pa.large_list(plain(kind.value_field))
