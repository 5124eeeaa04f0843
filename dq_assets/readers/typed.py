"""Which cells their file had typed.

Every cell is loaded as text. A typed value is written in one fixed way, with a decimal point or in ISO 8601, and the
row's `_typed` says so: it has one letter for each of the contract's columns. No setting or neighbour then changes
how that value is read. `_typed` is NULL in a row of text alone, and a relation of such rows need not have it.
"""

from dataclasses import dataclass

from dq_assets.engines import sql
from dq_assets.engines.duck import Connection, scalar

SPELLED = "s"
NUMBER = "n"
# A number so large that the float or spreadsheet that held it may have changed its last digits.
ROUNDED = "r"
# A date, or a date and time.
TIME = "t"
# An empty cell, which agrees with any other kind.
NOTHING = "-"
NUMBERS = NUMBER + ROUNDED


@dataclass(frozen=True)
class Cells:
    """One column of a table, and the kinds of cell that it has."""

    position: int
    kinds: frozenset[str]

    @property
    def text(self) -> str:
        return f"c{self.position}"

    def has(self, kinds: str) -> bool:
        return not self.kinds.isdisjoint(kinds)

    def pick(self, kinds: str, then: str, otherwise: str) -> str:
        """SQL that is `then` for a cell of those kinds. Only a mixed column has to look at each row."""
        if not self.has(kinds) or then == otherwise:
            return otherwise
        if self.kinds <= set(kinds):
            return then
        kind = f"coalesce(_typed[{self.position + 1}], '{SPELLED}')"
        return f"CASE WHEN {kind} IN ({sql.texts(kinds)}) THEN {then} ELSE {otherwise} END"


def cells_of(connection: Connection, table: str, positions: list[int]) -> dict[int, Cells]:
    """The columns at these positions, as `table` has them now."""
    if not has_column(connection, table, "_typed") or not scalar(connection, f"SELECT count(_typed) FROM {table}"):
        return {position: Cells(position, frozenset(SPELLED)) for position in positions}
    found = connection.execute(
        f"SELECT at_, list(DISTINCT coalesce(_typed[at_ + 1], '{SPELLED}'))"
        f" FROM (SELECT _typed, unnest({positions}) AS at_ FROM (SELECT DISTINCT _typed FROM {table})) GROUP BY 1"
    ).fetchall()
    return {position: Cells(position, frozenset(kinds) - {NOTHING}) for position, kinds in found}


def has_column(connection: Connection, table: str, name: str) -> bool:
    return name in connection.sql(f"FROM {table}").columns
