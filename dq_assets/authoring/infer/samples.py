"""Sample files, opened with the gate's own reader: their encoding, dialect and column names."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from charset_normalizer import from_bytes

from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.readers import Source
from dq_assets.readers.formats import load_file
from dq_assets.readers.header import SAMPLE_LINES, find_layout
from dq_assets.readers.model import Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.table import Part, create_table
from dq_assets.readers.text import decode
from dq_assets.readers.unpack import first_bytes, unpack

DETECTED_BYTES = 4 << 20
# No file has this column, so the reader reports all of a file's own as extra.
_NO_COLUMN = "\x01"
_A_VALUE = re.compile(r"[-+]?[0-9][0-9.,:/TZ +-]*")


@dataclass(frozen=True)
class Sample:
    source: Source
    # Empty for a file with nothing in it.
    header: list[str]
    encoding: str = "utf-8"
    # None unless the file is delimited text.
    delimiter: str | None = None
    # JSON, whose records name only the keys that they have.
    sparse: bool = False

    @property
    def starts_with_values(self) -> bool:
        """Whether the first row has too many numbers and dates to be a header."""
        values = sum(bool(_A_VALUE.fullmatch(cell.strip())) for cell in self.header)
        years = all(re.fullmatch(r"(19|20)\d\d|\D.*|", cell.strip()) for cell in self.header)
        return self.delimiter is not None and not years and 4 * values >= len(self.header)


def open_sample(connection: duck.Connection, source: Source, scratch: Path, stated: dict[str, Any]) -> Sample:
    """`stated` has the keys of `delivery` that the user gave."""
    try:
        with TemporaryDirectory(dir=scratch) as folder:
            return _open(connection, source, Path(folder), stated)
    except Unreadable as reason:
        words = str(reason).replace("`delivery.sheet`", "--sheet").replace("`delivery.encoding`", "--encoding")
        raise DqError(f"{source.name} {words}") from None


def _open(connection: duck.Connection, source: Source, scratch: Path, stated: dict[str, Any]) -> Sample:
    plain = unpack(source.path, scratch)
    binary = first_bytes(plain).startswith((b"PK\x03\x04", b"PAR1"))
    encoding = stated.get("encoding") or ("utf-8" if binary else _encoding(plain, scratch))
    blank = Contract.model_validate(
        {"name": "sample", "columns": {_NO_COLUMN: {}}, "delivery": stated | {"encoding": encoding}}
    )
    create_table(connection, "opened", blank)
    part = Part(connection, blank, "opened", source.name, 0, scratch)
    loaded = load_file(part, Source(source.name, plain), Names(blank, date.max))
    if loaded is None:
        return Sample(source, [], encoding)
    if loaded.header_rows and not binary:
        layout = find_layout(decode(plain, encoding, scratch).head(SAMPLE_LINES))
        assert layout
        return Sample(source, [name.strip() for name in layout.header], encoding, layout.delimiter)
    # The reader calls a sheet's unnamed column `column 3`.
    named = [name for name in loaded.extra if not (loaded.header_rows and re.fullmatch(r"column \d+", name))]
    return Sample(source, named, encoding, sparse=not binary)


def _encoding(path: Path, scratch: Path) -> str:
    """`utf-8` also stands for a file whose byte-order mark tells the reader what it is."""
    try:
        decode(path, "utf-8", scratch)
    except Unreadable:
        with path.open("rb") as file:
            content = file.read(DETECTED_BYTES)
        # In a table, the few lines with accents are all the evidence that there is.
        telling = content if b"\0" in content else b"\n".join(x for x in content.splitlines() if not x.isascii())
        matches = from_bytes(telling or content, threshold=0.5)
        best = matches.best()
        # Western text fits many code pages equally well, and cp1252 is by far the commonest of them.
        fitting = [m for m in matches if best and m.chaos <= best.chaos + 0.1 and "cp1252" in m.could_be_from_charset]
        return "cp1252" if fitting or not best or best.encoding == "ascii" else best.encoding.replace("_", "-")
    return "utf-8"
