"""What DuckDB does not do with a Parquet file, and Arrow does.

DuckDB ignores the checksums of pages, reads a decimal of more than 38 digits through a double, and cannot decode
values of fixed length whose bytes are split into streams.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable

CORRUPT = "cut, corrupt or encrypted Parquet file"
BATCH_ROWS = 4096
MOST_DIGITS = 38


def verified(path: Path, scratch: Path) -> Path:
    """The file once every page is checked, or a copy that DuckDB reads exactly."""
    with path.open("rb") as stream:
        with decoding():
            file = pq.ParquetFile(
                stream,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",
                buffer_size=limits.MIB,
                pre_buffer=False,
            )
            schema = pa.schema(map(_narrowed, file.schema_arrow)) if _needs_copy(file) else None
        if schema is None:
            for _ in _batches(file):
                pass
            return path
        with pq.ParquetWriter(scratch / "plain.parquet", schema) as writer:
            for batch in _batches(file):
                columns = [column.cast(kind) for column, kind in zip(batch.columns, schema.types, strict=True)]
                writer.write_batch(pa.record_batch(columns, schema=schema))
    return scratch / "plain.parquet"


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


def _batches(file: Any) -> Iterator[Any]:
    with decoding():
        yield from file.iter_batches(BATCH_ROWS, use_threads=False)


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
