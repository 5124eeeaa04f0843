"""The encoding of a file that is not UTF-8. It is a guess, which only a person who reads the language can confirm."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from dq_assets.contract.personal import has_personal_data
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.readers.unpack import first_bytes

COMMON = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp850", "cp852"]
COMMON += ["cp866", "iso8859-2", "koi8-r", "mac-roman", "cp932", "euc-jp", "gb18030", "big5", "cp949"]
COMMON += ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
_LATIN, _OTHER_SCRIPTS = ["cp1252", "cp1250", "cp850", "cp1254"], ["cp1251", "cp932", "gb18030", "cp949"]
SAMPLE_VALUES, SAMPLE_LINES = 200, 2_000
# cp1252 is by far the commonest, so it gets this much more confidence. Any other must lead by this factor.
HEAD_START, LEAD = 0.02, 1.25
# As in `Wroc³aw`, or a capital as in `RŽunion`. Western text has neither.
_SIGN_IN_A_WORD = re.compile("[A-Za-z][¡-¥¨ª¬¯±³¹¼-¿‚„†‡‰•™ŠŽŸ][a-z]")
# As in `Tekirdað`, `Gyõr` and `Èad`. In a few words, these are more often another code page's letters than Icelandic.
_SELDOM_WESTERN, FEW_WORDS = re.compile("[ðþýÐÞÝ]|õ(?!e)|È[a-z]"), 5


def telling_cells(path: Path) -> list[bytes]:
    """In a table, the few words with accents are all the evidence that there is. UTF-16 shows in any text."""
    if b"\0" in first_bytes(path):
        return [first_bytes(path, 4096)]
    with path.open("rb") as file:
        lines = b"".join(islice((line for line in file if not line.isascii()), SAMPLE_LINES))
    cells = dict.fromkeys(filterfalse(bytes.isascii, re.split(rb'[,;\t\r\n"]', lines)))
    return [cell for cell in cells if re.search(rb"[A-Za-z]{2}|[\x80-\xff]{2}", cell)][:SAMPLE_LINES]


def guess_encoding(cells: Iterable[bytes], surely: bool = False) -> str:
    """With `surely`, a guess that another reading comes close to is refused."""
    distinct = list(dict.fromkeys(cells))
    sample = next((cell for cell in distinct if b"\0" in cell[:8]), b" %b " % b" ".join(distinct))
    scores = {"cp1252": 0.0}
    for found in chardet.detect_all(sample, ignore_threshold=True, include_encodings=COMMON, compat_names=False):
        scores[found["encoding"] or "cp1252"] = found["confidence"]
    # Encodings that give the same text are one reading, which goes by the commonest.
    readings: dict[str, tuple[str, float]] = {}
    for encoding in sorted(scores, key=lambda name: name != "cp1252"):
        with suppress(UnicodeError):
            name, score = readings.get(text := sample.decode(encoding), (encoding, 0))
            if _is_text(text):
                readings[text] = name, max(score, scores[encoding] + HEAD_START * (name == "cp1252"))
    ranked = sorted(readings.items(), key=lambda reading: -reading[1][1]) or [("", ("cp1252", 0))]
    (text, (best, score)), (other, (rival, close)) = ranked[0], ranked[:2][-1]
    western = next((text for text, (name, _) in ranked if name == "cp1252"), "")
    if western not in ("", text) and _differs_in_a_letter_or_two(western, text):
        other, rival, close = western, "cp1252", score
    is_odd = _SIGN_IN_A_WORD.search(text) or (len(distinct) <= FEW_WORDS and _SELDOM_WESTERN.search(text))
    in_doubt = bool(is_odd) if best == "cp1252" else score <= LEAD * close
    if surely and in_doubt and best != rival:
        mine, theirs = (" ".join(sorted({*a} - {*b})[:6]) for a, b in [(text, other), (other, text)])
        raise DqError(
            f"The files are not UTF-8, and fit several encodings: {best} reads `{mine}` where {rival} reads"
            f" `{theirs}`. Pass the producer's with --encoding."
        )
    return best.replace("_", "-")


def _is_text(reading: str) -> bool:
    """It has no control codes, and its Greek, Cyrillic or Arabic letters do not just end Latin words."""
    foreign, strays = (len(re.findall(f"{after}[\u0370-\u06ff]", reading)) for after in ("", "(?<=[A-Za-z])"))
    return not re.search("[\x80-\x9f]", reading) and 2 * strays <= foreign


def _differs_in_a_letter_or_two(reading: str, other: str) -> bool:
    """That is too little to tell Norwegian Tromsø from a Lithuanian word."""
    own = {*reading} - {*other}
    return len(own) <= 2 and all(map(str.isalpha, own))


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
