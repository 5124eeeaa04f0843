"""What a column's values look like, in numbers that hold none of the values."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal
from zlib import crc32

# An id is a whole number that names something, so its digits matter and its size does not.
Form = Literal["text", "id", "number", "time"]
# A text or an id is a str. A number is a float, and so is a time: its seconds from the start of the day.
Cell = Any

# A column's sizes are this many evenly spaced quantiles, so each stands for 4% of the values.
QUANTILES = 25
# A profile lists at most this many of a column's commonest values.
MOST_COMMON = 24
HOUR, DAY = 3600, 86_400


@dataclass(frozen=True)
class Looks:
    """One column of one day's sample. Shares are of the rows that have a value, apart from `null`."""

    form: Form
    # How many independent rows have a value. The rows of a clump count as about one.
    count: int
    null: float = 0
    # The share of the commonest value, and of each of `TRAITS` that some value has.
    top: float = 0
    traits: dict[str, float] = field(default_factory=dict)
    # Quantiles of the numbers apart from zero, of the times, or of the lengths of texts, to three digits.
    sizes: list[float] = field(default_factory=list)
    # The shares of the values that many rows have, and of their shapes, by `digest`.
    common: dict[str, float] = field(default_factory=dict)
    shapes: dict[str, float] = field(default_factory=dict)
    # The column that best predicts this one, and how much of the variation it leaves: 1 if it predicts nothing.
    partner: str = ""
    unexplained: float | None = None
    # The columns that repeat too seldom to show whether they predict it.
    untried: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trait:
    # It takes a value or, with `of_shape`, the value's shape.
    holds: Callable[[Cell], bool]
    # Each completes "a third of the values …". Without `lacks`, it is no fault when the trait becomes rarer.
    has: str
    lacks: str = ""
    of_shape: bool = False

    def test(self, value: Cell) -> bool:
        return self.holds(shape(value) if self.of_shape else value)


class _Classes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        one = chr(code)
        kind = "9" if one.isdigit() else "A" if one.isupper() else "a" if one.islower() else "x" * one.isalpha()
        self[code] = kind or (" " if one.isspace() else one)
        return self[code]


_CLASSES = _Classes()
_RUNS = re.compile(r"(.)\1+")
# UTF-8 that was read as Latin-1, or bytes that were no text at all.
_GARBLED = re.compile("[ÃÂ][\x80-\xbf]|â€|\ufffd")


@lru_cache(maxsize=4096)
def shape(text: str) -> str:
    """`INV-00123` and `ORD-7` both have the shape `A-9`."""
    return _RUNS.sub(lambda run: run[1], text.translate(_CLASSES))


def shapes(texts: Collection[str]) -> list[str]:
    """The `shape` of each, several times faster."""
    # Imported here, so that loading a contract does not load NumPy.
    import numpy as np

    codes = np.frombuffer("".join(texts).translate(_CLASSES).encode("utf-32-le"), "<u4")
    # No shape has a line end, so one can close each.
    end = ord("\n")
    codes = np.insert(codes, np.fromiter(map(len, texts), int).cumsum(), end)
    unrepeated = codes[(codes != np.roll(codes, 1)) | (codes == end)]
    return str(unrepeated.tobytes(), "utf-32-le").split("\n")[:-1]


def digest(value: Cell) -> str:
    """It is short enough for many values to share one, and the same in every release."""
    return f"{crc32(str(value).encode()) >> 12:05x}"


def size(form: Form, value: Cell) -> float | None:
    """Zero has no size, so that a column which is mostly zero still shows its unit."""
    return len(value) if form in ("text", "id") else value / DAY if form == "time" else value or None


def _may_be_rounded(text: str) -> bool:
    """A spreadsheet keeps 15 digits of a number, and a double about 16."""
    if not (15 < len(text) < 40 and text.isascii() and text.isdigit()):
        return False
    return text.endswith("0") or int(float(text)) == int(text) > 2**53


_ROUNDED = Trait(_may_be_rounded, "look as if their last digits were rounded, as a spreadsheet or JavaScript does")
# A code that passed through pandas. A version such as 2.0 has fewer digits.
_AS_FLOAT = re.compile(r"[0-9]{3,}\.0")
_NULL_WORDS = {"NULL", "null", "None", "NaN", "nan", "\\N", "<NA>", "undefined"}

TRAITS: dict[Form, dict[str, Trait]] = {
    "text": {
        "padded": Trait(lambda text: text != text.strip(), "start or end with a space"),
        "garbled": Trait(
            lambda text: not text.isascii() and bool(_GARBLED.search(text)), "look as if read in the wrong encoding"
        ),
        "rounded": _ROUNDED,
        "float": Trait(lambda text: bool(_AS_FLOAT.fullmatch(text)), "are digits with `.0` behind them"),
        "null_word": Trait(_NULL_WORDS.__contains__, "are a word such as NULL"),
        "lower": Trait(lambda shape: "a" in shape, "have lower case", "have no lower case", of_shape=True),
        "upper": Trait(lambda shape: "A" in shape, "have upper case", "have no upper case", of_shape=True),
        "digit": Trait(lambda shape: "9" in shape, "have a digit", "have no digit", of_shape=True),
        "space": Trait(lambda text: " " in text.strip(), "have a space", "have no space"),
        "sign": Trait(
            lambda shape: bool(shape.strip("aAx9 ")), "have punctuation", "have no punctuation", of_shape=True
        ),
    },
    "id": {"rounded": _ROUNDED},
    "number": {
        "zero": Trait(lambda number: number == 0, "are zero"),
        "negative": Trait(lambda number: number < 0, "are negative", "are not negative"),
        "whole": Trait(lambda number: number != 0 and number % 1 == 0, "that are not zero are whole numbers"),
        "fraction": Trait(lambda number: number % 1 != 0, "that are not zero have a fraction"),
    },
    "time": {
        "midnight": Trait(lambda seconds: seconds % DAY == 0, "are at midnight"),
        "hour": Trait(lambda seconds: seconds % HOUR == 0, "are on the hour"),
    },
}

# How a snapshot's value can differ from the same key's in the snapshot before.
CHANGES = {
    "leapt": "are over ten times what the same key had",
    "fell": "are 30% or more below what the same key had",
    "rose": "are 40% or more above what the same key had",
    "changed": "differ from what the same key had",
}
