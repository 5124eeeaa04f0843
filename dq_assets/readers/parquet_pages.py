"""What DuckDB does not do with a Parquet file, and Arrow does.

DuckDB ignores the checksums of pages, reads a decimal of more than 38 digits through a double, and cannot decode
values of fixed length whose bytes are split into streams.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dq_assets.engines.duck import FEW_ROWS_SIZE, is_bulky
from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable

CORRUPT = "cut, corrupt or encrypted Parquet file"
BATCH_ROWS = 4096
MOST_DIGITS = 38


def verified(path: Path, scratch: Path) -> tuple[list[tuple[Path, int]], int]:
    """Check every page. Gives files that DuckDB reads exactly, each with its number of rows, and the bytes in a row.

    That is the file itself, or a copy. The copy of very large rows is in pieces, with a few rows in each.
    """
    with path.open("rb") as stream:
        with decoding():
            file = pq.ParquetFile(
                stream,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",
                buffer_size=limits.MIB,
                pre_buffer=False,
            )
            size, rows = _row_size(file), file.metadata.num_rows
            schema = pa.schema(map(_narrowed, file.schema_arrow)) if _needs_copy(file) or is_bulky(size) else None
        batches = _batches(file, min(BATCH_ROWS, FEW_ROWS_SIZE // size + 1))
        if schema is None:
            for _ in batches:
                pass
            return [(path, rows)], size
        if not is_bulky(size):
            return [_copy(batches, schema, scratch / "plain.parquet")], size
        return [_copy([batch], schema, scratch / f"{at}.parquet") for at, batch in enumerate(batches)], size


def _copy(batches: Iterable[Any], schema: Any, path: Path) -> tuple[Path, int]:
    rows = 0
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for batch in batches:
            columns = [column.cast(kind) for column, kind in zip(batch.columns, schema.types, strict=True)]
            writer.write_batch(pa.record_batch(columns, schema=schema))
            rows += batch.num_rows
    return path, rows


@contextmanager
def decoding() -> Iterator[None]:
    """Only around reading: Arrow reports bad bytes with an OSError, which from a write would mean a full disk."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        how = "corrupt Parquet file: a page fails its checksum" if "CRC" in str(error) else CORRUPT
        raise Unreadable(f"is a {how}. Ask for the file again.") from error


def _batches(file: Any, rows: int) -> Iterator[Any]:
    with decoding():
        yield from file.iter_batches(rows, use_threads=False)


def _row_size(file: Any) -> int:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    size, rows = sum(group.total_byte_size for group in groups), file.metadata.num_rows
    return int(size // rows + 1) if rows and size > FEW_ROWS_SIZE else 1


def _needs_copy(file: Any) -> bool:
    fixed = [at for at, column in enumerate(file.schema) if column.physical_type == "FIXED_LEN_BYTE_ARRAY"]
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return any(column.precision > MOST_DIGITS for column in file.schema) or any(
        "BYTE_STREAM_SPLIT" in group.column(at).encodings for group in groups for at in fixed
    )


def _narrowed(field: Any) -> Any:
    """The field with text in the place of each decimal that is too wide."""
    kind = field.type
    if pa.types.is_decimal(kind) and kind.precision > MOST_DIGITS:
        kind = pa.string()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_narrowed, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_narrowed(kind.key_field), _narrowed(kind.item_field))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.large_list(_narrowed(kind.value_field))
    return field.with_type(kind)
