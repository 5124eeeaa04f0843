"""The encoding of a file that is not UTF-8. It is a guess, which only a person who reads the language can confirm."""

import re
from contextlib import suppress

from charset_normalizer import from_bytes

from dq_assets.contract.personal import has_personal_data
from dq_assets.engines import duck

COMMON = ["cp1252", "cp1250", "cp1251", "cp850", "cp932", "gb18030", "cp949", "big5", "euc_jp", "cp1253", "cp1254"]
COMMON += ["cp1255", "cp1256", "cp1257", "cp874", "cp852", "cp866", "iso8859_2", "koi8_r"]
_LATIN, _OTHER_SCRIPTS = ["cp1252", "cp1250", "cp850", "cp1254"], ["cp1251", "cp932", "gb18030", "cp949"]
SAMPLE_VALUES = 200


def guess_encoding(content: bytes) -> str:
    # In a table, the few lines with accents are all the evidence that there is.
    telling = content if b"\0" in content else b"\n".join(x for x in content.splitlines() if not x.isascii())
    matches = from_bytes(telling or content, threshold=0.5)
    best = matches.best()
    # Western text fits many code pages equally well, and cp1252 is by far the commonest of them.
    fitting = [m for m in matches if best and m.chaos <= best.chaos + 0.1 and "cp1252" in m.could_be_from_charset]
    if fitting or not best or best.encoding == "ascii":
        return "cp1252"
    common = from_bytes(telling or content, threshold=0.5, cp_isolation=COMMON)
    near = [match for match in common if match.chaos <= best.chaos + 0.05 and b"\0" not in content]
    # Any bytes are valid in a code page of single bytes, so one of pairs that fits as well is the likelier.
    paired = [match for match in near if match.multi_byte_usage]
    if paired or best.encoding not in COMMON:
        best = max(paired or near, key=lambda match: match.coherence, default=best)
    return best.encoding.replace("_", "-")


def encoding_doubt(connection: duck.Connection, encoding: str, names: list[str], sensitive: set[str]) -> str:
    """It quotes a word from the view `delivered`, or from the names of its columns."""
    texts = list(names)
    for at in (at for at, name in enumerate(names) if name not in sensitive):
        accented = f"SELECT left(c{at}, 200) FROM delivered WHERE strlen(c{at}) > length(c{at}) ORDER BY _row"
        texts += [text for (text,) in connection.execute(f"{accented} LIMIT {SAMPLE_VALUES}").fetchall()]
    words = [word[:30] for text in texts if not has_personal_data(text) for word in re.split(r"[ -@\[-`\t\r\n]", text)]
    word = max(filter(str.isprintable, words), key=_how_telling, default="")
    guess = f"The files are not UTF-8, and `encoding: {encoding}` is a guess"
    if word.isascii():
        return f"{guess}. Check that accented values look right."
    readings = {word: encoding}
    for other in _LATIN if re.search("[A-Za-z]", word) else _OTHER_SCRIPTS:
        with suppress(UnicodeError):
            readings.setdefault(word.encode(encoding).decode(other), other)
    rivals = [f"{other} reads `{text}`" for text, other in readings.items() if text != word and text.isalpha()][:2]
    where = f", where {' and '.join(rivals)}" if rivals else ""
    return f"{guess}. It reads `{word}`{where}. If that is garbled, set another `encoding`."


def _how_telling(word: str) -> tuple[bool, int]:
    """A sign among letters is the plainest trace of a wrong guess."""
    foreign = {character for character in word if not character.isascii()}
    return len(word) > 2 and not all(map(str.isalpha, foreign)), len(foreign)
