"""Searching every byte that a project keeps, with whatever is compressed unpacked."""

import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow.parquet as pq
import zstandard

UNPACK = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"\x28\xb5\x2f\xfd": lambda data: zstandard.ZstdDecompressor().stream_reader(data).read(),
}


def layers(data):
    yield data
    if data.startswith(b"PAR1"):
        yield repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    elif data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as bundle:
            for name in bundle.namelist():
                yield from layers(bundle.read(name))
    for magic, unpack in UNPACK.items():
        if data.startswith(magic):
            yield from layers(unpack(data))


def holding(folder, *values):
    """The files that have one of the values, in any case, as UTF-8 or UTF-16. A database is searched as its bytes."""
    needles = [value.lower().encode(encoding) for value in values for encoding in ("utf-8", "utf-16-le")]
    return sorted(
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if path.is_file() and any(n in layer.lower() for layer in layers(path.read_bytes()) for n in needles)
    )
