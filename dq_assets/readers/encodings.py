"""A file in UTF-8 in a feed whose contract names a code page. That would read `ü` as `Ã¼`, and raise no error."""

import codecs
import re
from pathlib import Path

from dq_assets.readers import limits

# The rest of a file with so many more bytes that are no UTF-8 is not looked at.
MOST_DAMAGE = 1_000
_DAMAGE = re.compile("[\udc80-\udcff]")
# Two bytes can be valid by chance. SPÓŁKA in cp1250 would have a Cyrillic letter, and NESTLÉ® in cp1252 a phonetic one.
_CHANCE = re.compile("(?<=[A-Z])[\u0250-\u0258\u025a-\u02af\u0400-\u07ff]")


def true_encoding(path: Path, stated: str) -> str:
    """Few of the letters of a code page of single bytes are valid UTF-8. Where most are, the rest are damage."""
    if codecs.lookup(stated).name.startswith("utf") or len(bytes(range(256)).decode(stated, "replace")) != 256:
        return stated
    valid, invalid, letters = 0, 0, set[str]()
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        while (text := stream.read(limits.MIB)) and invalid <= valid + MOST_DAMAGE:
            if not text.isascii():
                sound, broken = _DAMAGE.subn("", _CHANCE.sub("", text))
                valid, invalid = valid + len(sound) - len(sound.encode("ascii", "ignore")), invalid + broken
                letters |= set(sound)
    is_no_chance = sum(not sign.isascii() for sign in letters) >= 3 or any("à" <= sign <= "ÿ" for sign in letters)
    return "utf-8" if valid > invalid and (is_no_chance or not invalid) else stated
