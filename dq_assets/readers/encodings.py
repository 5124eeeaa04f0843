"""A file in UTF-8 in a feed whose contract names a code page. That would read `ü` as `Ã¼`, and raise no error."""

import codecs
import re
from pathlib import Path

from dq_assets.readers import limits

# The rest of a file with so many more bytes that are no UTF-8 is not looked at.
MOST_DAMAGE = 1_000
# Two capitals can be valid by chance: SPÓŁKA in cp1250 would have a Cyrillic letter among its Latin ones.
_NO_UTF_8 = re.compile("[\udc80-\udcff]|(?<=[A-Z])[\u0400-\u07ff]")


def true_encoding(path: Path, stated: str) -> str:
    """Few of the letters of a code page of single bytes are valid UTF-8. Where most are, the rest are damage."""
    if codecs.lookup(stated).name.startswith("utf") or len(bytes(range(256)).decode(stated, "replace")) != 256:
        return stated
    valid = invalid = 0
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        while (text := stream.read(limits.MIB)) and invalid <= valid + MOST_DAMAGE:
            broken = 0 if text.isascii() else len(_NO_UTF_8.findall(text))
            valid, invalid = valid + len(text) - len(text.encode("ascii", "ignore")) - broken, invalid + broken
    return "utf-8" if valid > invalid else stated
