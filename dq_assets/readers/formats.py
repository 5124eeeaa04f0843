"""Which reader a file needs. Its bytes say so where they can; then the contract does, then the file's name."""

import os
import re
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from dq_assets.contract.delivery import Delivery
from dq_assets.readers import footer, pgp
from dq_assets.readers.control_records import NO_PREAMBLE
from dq_assets.readers.delimited import open_delimited
from dq_assets.readers.envelope import unwrapped, with_pages
from dq_assets.readers.json_array import as_lines
from dq_assets.readers.json_lines import open_json_lines
from dq_assets.readers.model import Loaded, Source, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.opened import Opened
from dq_assets.readers.parquet import open_parquet
from dq_assets.readers.table import Part
from dq_assets.readers.text import Text, decode
from dq_assets.readers.unpack import ENDINGS, first_bytes, packing, refuse_packed, unpack

BY_ENDING = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx"}
# What a file is, by a pattern for its first bytes.
NOT_TABLES = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"%PDF-": "a PDF",
    rb"Obj\x01": "an Avro file",
    rb"ARROW1|FEA1.{0,8}\0": "an Arrow file",
    rb"ORC[\0-\x09\x0b-\x1f]|ORC\n[\0-\x1f]": "an ORC file",
    rb"PARE.{0,8}\0": "an encrypted Parquet file",
    rb"SQLite format 3\0": "an SQLite database",
}
OTHER_ARCHIVES = {
    rb"7z\xbc\xaf\x27\x1c": "a 7-Zip archive",
    rb"Rar!\x1a\x07": "a RAR archive",
    rb"\x04\x22\x4d\x18": "packed with LZ4",
    rb"\x1f\x9d": "packed with Unix compress",
    rb"\xff\x06\0\0sNaPpY": "packed with Snappy",
    rb"\x5d\0\0": "packed in the old .lzma format",
}


def open_file(part: Part, source: Source, names: Names) -> Opened:
    """Unpack and decode a file, and find its columns. If it is unreadable, loading it says so."""
    stated = stated_format(part.contract.delivery, source.name)
    try:
        opened = _open(part, unpack(source.path, part.scratch), names, stated)
    except Unreadable as reason:
        return Opened(partial(_refuse, reason))

    def load() -> Loaded | None:
        loaded = opened.load()
        if loaded is None and stated not in ("json", "jsonl", "parquet"):
            if part.contract.delivery.footer:
                raise Unreadable(footer.ABSENT)
            if part.contract.delivery.preamble:
                raise Unreadable(NO_PREAMBLE)
        return loaded

    return Opened(load, opened.plain)


def _refuse(reason: Unreadable) -> None:
    raise reason


def _open(part: Part, path: Path, names: Names, stated: str | None) -> Opened:
    start = first_bytes(path, 512)
    if not start:
        return Opened(lambda: None)
    refuse_other_formats(start)
    refuse_packed(path)
    if packing(start):
        # Imported here, so that other formats do not pay for calamine.
        from dq_assets.readers.xlsx import load_xlsx

        return Opened(partial(load_xlsx, part, path, names))
    if is_parquet(path, stated):
        return open_parquet(part, path, names)
    if stated in ("parquet", "xlsx"):
        raise Unreadable(f"is not the {stated} file that its name or `delivery.format` says. Ask for the file again.")
    text = decode(path, part.contract.delivery.encoding, part.scratch)
    part.row_size = text.size // max(text.line_count, 1)
    if (form := text_format(text, stated)) == "csv":
        return open_delimited(part, text, names)
    if inside := part.contract.delivery.records:
        return _open_pages(part, text, names, inside)
    return open_json_lines(part, as_lines(text, part.scratch) if form == "json" else text, names)


def _open_pages(part: Part, text: Text, names: Names, inside: str) -> Opened:
    outer = part.contract.delivery.outer_columns
    lines, pages = unwrapped(text, inside, outer, part.scratch)
    part.row_size = lines.size // max(lines.line_count, 1)
    opened = open_json_lines(part, lines, names)
    return Opened(lambda: with_pages(opened.load() or Loaded(), pages, names, outer), opened.plain)


def is_parquet(path: Path, stated: str | None) -> bool:
    start = first_bytes(path)
    return start.startswith(b"PAR1") and (stated == "parquet" or _ends_with(path, b"PAR1") or b"\0" in start)


def refuse_other_formats(start: bytes) -> None:
    if re.match(pgp.MAGIC, start, re.DOTALL):
        raise Unreadable(pgp.NO_KEY)
    for kinds, wanted in [
        (OTHER_ARCHIVES, "the file itself, or packed with gzip, zstd, bzip2, xz, zip or tar"),
        (NOT_TABLES, "CSV, JSON, Parquet or xlsx"),
    ]:
        for magic, what in kinds.items():
            if re.match(magic, start, re.DOTALL):
                raise Unreadable(f"is {what}. Ask for {wanted}.")


def text_format(text: Text, stated: str | None) -> Literal["csv", "jsonl", "json"]:
    """In `json`, the records are in an array or span lines, so a record's number stands for its line."""
    with text.open() as stream:
        start = stream.read(4096).lstrip()
    if re.match(r"<(!doctype html|html|\?xml)", start, re.IGNORECASE):
        raise Unreadable("is HTML or XML, perhaps an error page saved in the table's place. Ask for the file again.")
    if stated == "csv" or (stated is None and not re.match(r'\{\s*"|\[\s*(\{|\[\s*["{\d-]|\]\s*$)', start)):
        return "csv"
    if re.match(r"\[\s*[{[\]]|\{\s*\n\s+\"" if stated == "jsonl" else r"\[|\{\s*\n", start):
        return "json"
    return "jsonl"


def stated_format(delivery: Delivery, name: str) -> str | None:
    endings = [ending for ending in PurePosixPath(name.lower()).suffixes if ending not in ENDINGS]
    return delivery.format or (BY_ENDING.get(endings[-1]) if endings else None)


def _ends_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as stream:
        stream.seek(-len(magic), os.SEEK_END)
        return stream.read() == magic
