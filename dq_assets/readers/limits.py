"""Limits far above real use, which keep a broken file from exhausting memory or disk."""

MIB = 1 << 20

# Characters in one record, and so in one line or cell.
RECORD_SIZE = 16 * MIB
COLUMNS = 10_000
JSON_DEPTH = 200
# Of a zip or tar.
MEMBERS = 10_000
# How far down a file its header is looked for.
HEADER_LINES = 100
# A workbook's sheet is held in memory as a rectangle, empty cells included.
SHEET_CELLS = 20_000_000
WORKBOOK_SIZE = 1024 * MIB


def unpacked_size(packed_size: int) -> int:
    """Real tables shrink by 5 to 50 times."""
    return min(max(256 * MIB, 200 * packed_size), 256 * 1024 * MIB)


def size(count: int) -> str:
    return f"{count // MIB:,} MiB"
