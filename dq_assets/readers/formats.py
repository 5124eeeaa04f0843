"""Which reader a file needs. Its bytes say so where they can; then the contract does, then the file's name."""

import os
import re
from pathlib import Path, PurePosixPath

from dq_assets.readers.delimited import load_delimited
from dq_assets.readers.json_array import as_lines
from dq_assets.readers.json_lines import load_json_lines
from dq_assets.readers.model import Loaded, Source, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.parquet import load_parquet
from dq_assets.readers.table import Part
from dq_assets.readers.text import decode
from dq_assets.readers.unpack import ENDINGS, first_bytes, unpack

BY_ENDING = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx"}
NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"%PDF-": "a PDF",
    b"Obj\x01": "an Avro file",
    b"ARROW1": "an Arrow file",
    b"\x1f\x8b": "compressed twice",
}


def load_file(part: Part, source: Source, names: Names) -> Loaded | None:
    """None if the file has nothing to compare with the contract's columns."""
    path = unpack(source.path, part.scratch)
    start, stated = first_bytes(path), part.contract.delivery.format or _by_name(source.name)
    if not start:
        return None
    if start.startswith(b"PK\x03\x04"):
        # Imported here, so that other formats do not pay for calamine.
        from dq_assets.readers.xlsx import load_xlsx

        return load_xlsx(part, path, names)
    if start.startswith(b"PAR1") and (stated == "parquet" or _ends_with(path, b"PAR1") or b"\0" in start):
        return load_parquet(part, path, names)
    for magic, what in NOT_TABLES.items():
        if start.startswith(magic):
            raise Unreadable(f"is {what}. Ask for CSV, JSON, Parquet or xlsx.")
    if stated in ("parquet", "xlsx"):
        raise Unreadable(f"is not the {stated} file that its name or `delivery.format` says. Ask for the file again.")
    return _load_text(part, path, names, stated)


def _load_text(part: Part, path: Path, names: Names, stated: str | None) -> Loaded | None:
    text = decode(path, part.contract.delivery.encoding, part.scratch)
    with text.open() as stream:
        start = stream.read(4096).lstrip()
    if re.match(r"<(!doctype html|html|\?xml)", start, re.IGNORECASE):
        raise Unreadable("is HTML or XML, perhaps an error page saved in the table's place. Ask for the file again.")
    if stated == "csv" or (stated is None and not re.match(r'\{\s*"|\[\s*(\{|\]\s*$)', start)):
        return load_delimited(part, text, names)
    if re.match(r"\[\s*[{\]]|\{\s*\n\s+\"" if stated == "jsonl" else r"\[|\{\s*\n", start):
        text = as_lines(text, part.scratch)
    return load_json_lines(part, text, names)


def _by_name(name: str) -> str | None:
    endings = [ending for ending in PurePosixPath(name.lower()).suffixes if ending not in ENDINGS]
    return BY_ENDING.get(endings[-1]) if endings else None


def _ends_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as stream:
        stream.seek(-len(magic), os.SEEK_END)
        return stream.read() == magic
