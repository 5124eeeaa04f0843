"""One JSON record to the contract's columns, with every number as it was written."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from dq_assets.readers import limits
from dq_assets.readers.model import Loaded
from dq_assets.readers.names import FOLDED, Names, refuse_too_many
from dq_assets.readers.typed import NOTHING, NUMBER, ROUNDED, SPELLED

STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
OPENING, AFTER_ITEM = re.compile(r"\s*\{\s*"), re.compile(r"[\s,:]*")
SURROGATE = re.compile("[\ud800-\udfff]")
# The numbers that SQL reads. A float so large that it may have lost digits is left to Python.
NUMBER_PATTERN = (
    r"-?(?:[1-9][0-9]{0,99}|(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE]-[0-9]{1,2})?|[0-9](?:\.[0-9]+)?[eE]\+?0?[0-9])"
)

Pairs = tuple[tuple[str, Any], ...]


class Number(str):
    """A JSON number's own text."""

    __slots__ = ()


class Malformed(Exception):
    """A line is no record. The text says why, without quoting it."""


# Objects become tuples of pairs, so that a repeated key shows.
DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_float=Number, parse_int=Number, parse_constant=Number)
ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def parse(line: str) -> Pairs:
    if too_deep(line):
        raise Malformed(f"The record is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.")
    try:
        pairs = DECODER.decode(line)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Malformed(
            f"The line is not JSON: {problem[:1].lower()}{problem[1:]} at character {error.pos + 1:,}."
        ) from None
    if not isinstance(pairs, tuple):
        raise Malformed("The record is not a JSON object.")
    if ("\\ud" in line or "\\uD" in line) and any(
        isinstance(text, str) and SURROGATE.search(text) for pair in pairs for text in pair
    ):
        raise Malformed("The record has half of a Unicode surrogate pair, which is no character.")
    return pairs


def too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH:
        return False
    steps = (1 if bracket[0] in "[{" else -1 for bracket in re.finditer(r"[][{}]", STRING.sub("", text)))
    return any(depth > limits.JSON_DEPTH for depth in accumulate(steps))


def _after_label(line: str, key: str) -> str | None:
    """A key's value as it stands in the line, found quickly where nothing else can be taken for the key."""
    label = f'"{key}"'
    if not key.isidentifier() or "\\u" in line or line.count(label) != 1:
        return None
    gap = AFTER_ITEM.match(line, line.index(label) + len(label))
    return line[gap.end() : DECODER.raw_decode(line, gap.end())[1]] if gap else None


def _written(line: str) -> Iterator[str]:
    """Each key and value of a valid object, in turn, as it stands in the line."""
    end = 0
    while True:
        gap = (AFTER_ITEM if end else OPENING).match(line, end)
        start = gap.end() if gap else end
        if line[start] == "}":
            return
        end = DECODER.raw_decode(line, start)[1]
        yield line[start:end]


def _kind(number: str) -> str:
    """A fraction or an exponent shows that a float held the number, and a float is exact only up to 2 ** 53."""
    from_float = (len(number) > 16 and number.endswith(".0")) or "e" in number or "E" in number
    return ROUNDED if from_float and abs(float(number)) >= 2**53 else NUMBER


class Keys:
    """The keys met in a file so far, and the column of each. A key outside the contract has None."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.columns: dict[str, int | None] = {}
        self._spelled: set[int] = set()
        # The keys with which each `_extra` starts, as it does in the rows that SQL reads.
        self.usual: list[str] = []

    def learn(self, keys: list[str]) -> None:
        """A loose spelling stands for a column only in a file that has not used the proper one."""
        found = {key: self.names.look_up(key) for key in keys if key not in self.columns}
        self._spelled |= {hit[0] for hit in found.values() if hit and hit[1] != FOLDED}
        for key, hit in found.items():
            self.columns[key] = hit[0] if hit and (hit[1] != FOLDED or hit[0] not in self._spelled) else None
        refuse_too_many(len(self.columns))

    def cells(self, line: str) -> list[str | None]:
        """The contract's columns, then `_extra` and `_typed`."""
        pairs, columns = parse(line), self.columns
        if not dict(pairs).keys() <= columns.keys():
            self.learn([key for key, _ in pairs])
        cells: dict[int | str, str | None] = {}
        written: list[str] = []
        kinds = [NOTHING] * len(self.names.columns)
        for index, (key, value) in enumerate(pairs):
            column = columns[key]
            kind = type(value)
            if kind is tuple or kind is list:
                value = _after_label(line, key) or (written := written or list(_written(line)))[2 * index + 1]
            elif kind is bool:
                value = "true" if value else "false"
            if value and column is not None:
                kinds[column] = _kind(value) if kind is Number else SPELLED
            cells[key if column is None else column] = value or None
        if len(cells) < len(pairs):
            raise Malformed("The record has the same key twice, so its value is unknown.")
        row = [cells.pop(column, None) for column in range(len(self.names.columns))]
        return [
            *row,
            ENCODER.encode(dict.fromkeys(self.usual) | cells) if any(cells.values()) else None,
            "".join(kinds),
        ]

    def loaded(self) -> Loaded:
        met = set(self.columns.values())
        lacking = [name for i, name in enumerate(self.names.columns) if i not in met]
        # Records with none of the keys are something else, such as one object wrapped around the real ones.
        needed = self.names.required if met - {None} else self.names.due
        return Loaded(
            missing=[name for name in lacking if name in needed],
            absent=[name for name in lacking if name not in needed and name not in self.names.filled],
            extra=self.names.unexpected(key for key, column in self.columns.items() if column is None),
        )
