"""How a message names a sheet. A workbook may have a sheet for each person, with a sensitive value for its title."""

import re
from collections.abc import Mapping, Sequence

from dq_assets.contract.naming import fold
from dq_assets.contract.personal import LEAST_CHARACTERS, has_personal_data, kind_of, phrases_of
from dq_assets.readers.header import header_by_names
from dq_assets.readers.names import Names

SHOWN_SHEETS = 8
_USUAL = re.compile(r"(?i)(?:sheet|tabelle|feuil|hoja|page|data|notes?|read.?me|summary|cover|totals?) ?[0-9]{0,2}")


class Titles:
    """A title is given by its place if it is like the values that the sheets' first rows have in a sensitive column."""

    def __init__(self, titles: list[str], heads: Mapping[str, Sequence[Sequence[str]] | None], names: Names) -> None:
        self._titles, self._heads, self._names = titles, heads, names

    def listed(self, titles: list[str]) -> str:
        values = self._values()
        hidden = {title for title in titles[:SHOWN_SHEETS] if _may_be_among(title, values)}
        return some_of([f"no. {self._titles.index(t) + 1} (name hidden)" if t in hidden else f"`{t}`" for t in titles])

    def _values(self) -> list[set[str]]:
        """Those of each sensitive column."""
        names = self._names
        values = {at: set[str]() for at, name in enumerate(names.columns) if name in names.sensitive}
        for head in filter(None, self._heads.values() if values else []):
            if found := header_by_names(head, names):
                for column, at in enumerate(names.match(head[found[1]]).positions):
                    if column in values and at is not None:
                        values[column] |= {row[at].strip()[:200] for row in head[found[1] + 1 :]} - {""}
        return list(values.values())


def some_of(sheets: list[str]) -> str:
    rest = len(sheets) - SHOWN_SHEETS
    return ", ".join(sheets[:SHOWN_SHEETS]) + (f" and {rest:,} more" if rest > 0 else "")


def _may_be_among(title: str, columns: list[set[str]]) -> bool:
    """Where a column shows no values, any title may be one."""
    if not columns or _USUAL.fullmatch(title):
        return False
    kinds, bare = set(map(kind_of, phrases_of(title))), fold(title)

    def is_like(value: str) -> bool:
        short, long = sorted([bare, fold(value)], key=len)
        return title == value or kind_of(value) in kinds or (len(short) >= LEAST_CHARACTERS and short in long)

    return has_personal_data(title) or any(not values or any(map(is_like, values)) for values in columns)
