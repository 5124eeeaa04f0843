"""Blank a file for real, read it as the gate would, and look at every byte of it."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import zstandard

from dq_assets.blanking import blank
from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.readers import Source, read_files
from dq_assets.readers.casts import casts_for
from dq_assets.readers.pgp import Keyring, is_encrypted
from dq_assets.readers.unpack import Allowance
from dq_assets.sources.contents import open_file
from tests.readers.delivering import DAY

ANNA = "anna@example.org"
COLUMNS = {"id": {"nullable": False}, "email": "string", "amount": "number"}
CONNECTION = duck.connect(threads=1)


def finder(*values):
    pattern = re.compile("|".join(map(re.escape, values)))
    return lambda text: [found.span() for found in pattern.finditer(text)]


@dataclass
class Erased:
    # None if nothing changed.
    content: bytes | None
    remains: list[str]


class Desk:
    def __init__(self, folder, keyring=None):
        self.folder, self.keyring = folder, keyring or Keyring()
        (folder / "scratch").mkdir()
        self.engine = duck.DuckEngine(CONNECTION, folder / "scratch", "1GB", "UTC")
        self.use()

    def use(self, name="data.csv", columns=COLUMNS, **delivery):
        self.name = name
        self.contract = Contract.model_validate({"name": "feed", "columns": columns, "delivery": delivery})
        return self

    def stored(self, content):
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "stored"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def by_file(self, lines):
        return lines if isinstance(lines, dict) else {self.name: lines}

    def blank(self, content, lines=(), values=(ANNA,)):
        source = Source(self.name, self.stored(content))
        with self.engine.scope():
            result = blank(self.engine, self.contract, DAY, source, self.keyring, self.by_file(lines), finder(*values))
            assert [path for path in self.engine.scratch.rglob("*") if path.is_file()] == [*filter(None, [result.path])]
            assert not any(value in sentence for value in values for sentence in result.remains)
            return Erased(result.path and result.path.read_bytes(), result.remains)

    def read(self, content, lines=()):
        """The reading, and each row with its texts and typed values."""
        source, member = Source(self.name, self.stored(content)), self.contract.delivery.member
        tables = {self.name: source.path}
        if member or self.keyring:
            found = open_file(source, member, self.keyring, source.path.parent).tables
            tables = {"/".join(filter(None, [self.name, table.member])): table.plain for table in found}
        sources = [Source(name, path, self.by_file(lines).get(name, ())) for name, path in tables.items()]
        reading = read_files(CONNECTION, self.contract, DAY, sources, self.folder / "reading")
        casts = casts_for(CONNECTION, self.contract, day=DAY).values()
        cells = ", ".join(f"c{at}, ({cast.value})::VARCHAR" for at, cast in enumerate(casts))
        rows = CONNECTION.execute(
            f"SELECT _file, _line, _malformed, _text, _extra, {cells} FROM delivered ORDER BY _row"
        )
        return reading, rows.fetchall()

    def erase(self, content, lines, values=(ANNA,), remains=()):
        """Blank those records, and check all that is promised of the result."""
        before, rows = self.read(content)
        by_file = self.by_file(lines)
        kept = [row for row in rows if row[1] not in by_file.get(row[0], ())]
        assert len(rows) - len(kept) == sum(map(len, by_file.values()))
        result = self.blank(content, lines, values)
        assert result.remains == list(remains)
        for version in (content, result.content):
            reading, rows = self.read(version, lines)
            assert rows == kept
            assert reading.rows == {name: count - len(by_file.get(name, ())) for name, count in before.rows.items()}
            assert reading.empty_rows == before.empty_rows
            assert [finding.holds for finding in reading.findings] == [finding.holds for finding in before.findings]
        assert self.blank(result.content, lines, values) == Erased(None, list(remains))
        if not remains:
            assert self.found(result.content, values) == []
        return result.content

    def found(self, content, values):
        encodings = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "cp037")
        layers = list(self.layers(content))
        return [value for value in values if any(value.encode(e) in layer for e in encodings for layer in layers)]

    def layers(self, content):
        """The bytes, and whatever they unpack to."""
        yield content
        inner = []
        if is_encrypted(path := self.stored(content)):
            inner = [self.keyring.decrypt(path, path.with_name("plain"), Allowance(1 << 30)).read_bytes()]
        elif content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                inner = [archive.read(info) for info in archive.infolist()]
        elif content[257:262] == b"ustar":
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                inner = [archive.extractfile(info).read() for info in archive if info.isreg()]
        elif content.startswith(b"PAR1"):
            file = pq.ParquetFile(io.BytesIO(content))
            texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
            # Read as dictionaries, the columns show the values that no row has, too.
            table = pq.ParquetFile(io.BytesIO(content), read_dictionary=texts).read()
            inner = [repr(table.to_pylist()).encode(), repr(table.schema.metadata).encode()]
            inner += [chunk.to_string(window=9999).encode() for column in table.columns for chunk in column.chunks]
        else:
            inner = [unpack(content) for magic, (_, unpack) in PACKERS.items() if content.startswith(magic)]
        for each in inner:
            yield from self.layers(each)


PACKERS = {
    b"\x1f\x8b": (gzip.compress, gzip.decompress),
    b"BZh": (bz2.compress, bz2.decompress),
    b"\xfd7zXZ": (lambda content: lzma.compress(content, preset=0), lzma.decompress),
    b"\x28\xb5\x2f\xfd": (
        zstandard.compress,
        lambda packed: zstandard.ZstdDecompressor().decompressobj().decompress(packed),
    ),
}
