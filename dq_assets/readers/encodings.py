"""A file in UTF-8 in a feed whose contract names a code page. That would read `ü` as `Ã¼`, and raise no error."""

import codecs
from pathlib import Path

from dq_assets.readers import limits


def true_encoding(path: Path, stated: str) -> str:
    """Text in a code page of single bytes is practically never valid UTF-8, unless it is all ASCII."""
    if codecs.lookup(stated).name.startswith("utf") or len(bytes(range(256)).decode(stated, "replace")) != 256:
        return stated
    plain = True
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            while text := stream.read(limits.MIB):
                plain = plain and text.isascii()
    except UnicodeError:
        return stated
    return stated if plain else "utf-8"
