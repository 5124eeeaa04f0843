"""Which of a file's column names are which of the contract's."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from dq_assets.contract.model import Contract
from dq_assets.contract.naming import fold
from dq_assets.readers import limits
from dq_assets.readers.model import Loaded, Unreadable

EXACT, ALIAS, FOLDED = range(3)


@dataclass(frozen=True)
class Match:
    # For each of the contract's columns, its position in the file.
    positions: list[int | None]
    # Names of the other positions.
    extra: dict[int, str]
    unnamed: list[int]
    repeated: list[str]

    @property
    def found(self) -> int:
        return sum(position is not None for position in self.positions)


class Names:
    def __init__(self, contract: Contract, day: date) -> None:
        self.columns, self.sensitive = list(contract.columns), contract.sensitive
        self.due = {name for name, column in contract.columns.items() if column.due(day)}
        # The gate fills these, so no file's column is one of them.
        self.filled = {name for name, column in contract.columns.items() if column.filled_with}
        self.required = {name for name in self.due if not contract.columns[name].nullable}
        if contract.updates and contract.updates.deleted:
            # A JSON file may have only versions that delete. `not_null` still asks the other records.
            self.required &= set(contract.key)
        self._unwanted = {fold(name) or name for name in contract.delivery.ignore_columns}
        aliases = [(alias, i) for i, column in enumerate(contract.columns.values()) for alias in column.aliases]
        own = [(name, i) for i, name in enumerate(self.columns) if name not in self.filled]
        self._spelled = {name.strip(): (i, ALIAS) for name, i in aliases}
        self._spelled |= {name.strip(): (i, EXACT) for name, i in own}
        self._folded: dict[str, set[int]] = {}
        for name, i in own + aliases:
            self._folded.setdefault(fold(name), set()).add(i)

    def look_up(self, name: str) -> tuple[int, int] | None:
        """The column that `name` may be, and how closely it is spelled."""
        if spelled := self._spelled.get(name.strip()):
            return spelled
        folded = fold(name)
        columns = self._folded.get(folded, set())
        return (min(columns), FOLDED) if folded and len(columns) == 1 else None

    def unexpected(self, names: Iterable[str]) -> list[str]:
        """Of names that are no column's, those that the contract does not list as unwanted either."""
        return [name for name in names if not (self._unwanted and (fold(name) or name) in self._unwanted)]

    def mentioned(self, line: str) -> int:
        """How many of the columns' names occur in a line, however it is split."""
        folded = fold(line[:10_000])
        return sum(name in folded for name in self._folded)

    def match(self, header: Sequence[str]) -> Match:
        """The closest spelling takes a column, so `_id` is extra beside `id`."""
        refuse_too_many(len(header))
        claims: dict[int, list[tuple[int, int]]] = {}
        for position, name in enumerate(header):
            if found := self.look_up(name):
                claims.setdefault(found[0], []).append((found[1], position))
        positions: list[int | None] = [None] * len(self.columns)
        repeated = [name for name, count in Counter(map(str.strip, header)).items() if name and count > 1]
        for column, rivals in claims.items():
            (closeness, positions[column]), *others = sorted(rivals)
            if any(other == closeness and header[at].strip() not in repeated for other, at in others):
                repeated.append(self.columns[column])
        taken = set(positions)
        rest = {position: name.strip() for position, name in enumerate(header) if position not in taken}
        return Match(
            positions,
            extra={position: name for position, name in rest.items() if name},
            unnamed=[position for position, name in rest.items() if not name],
            repeated=repeated,
        )

    def loaded(self, match: Match) -> Loaded:
        lacking = [name for name, position in zip(self.columns, match.positions, strict=True) if position is None]
        return Loaded(
            missing=[name for name in lacking if name in self.due],
            absent=[name for name in lacking if name not in self.due and name not in self.filled],
            repeated=match.repeated,
            extra=self.unexpected(match.extra.values()),
            # A row may well have one cell that reads like a column's name.
            named=like_names(match.extra.values()) if match.found >= max(2, len(self.due) / 2) else frozenset(),
            unrecognised=not match.found,
        )


def like_names(texts: Iterable[str]) -> frozenset[str]:
    """Those that are spelled as columns are, and not as an address or a number is."""
    return frozenset(text for text in texts if re.fullmatch(r"(?!.*[0-9]{3})[^\W\d][\w ./()%#-]{0,60}", text))


def refuse_too_many(count: int) -> None:
    if count > limits.COLUMNS:
        raise Unreadable(
            f"has more than {limits.COLUMNS:,} columns, which is the limit. Ask the producer whether it is a table."
        )
