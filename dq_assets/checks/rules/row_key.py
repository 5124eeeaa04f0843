"""`row_key`: in a feed of updates or snapshots, a row that does not say which row it is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.rule import Row, Rule
from dq_assets.engines import sql
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class RowKey(Rule[Strict]):
    key, rank, waivable = "row_key", 35, False

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.current:
            version = f", and its {' and '.join(contract.updates.version)}" if contract.updates else ""
            yield cls(contract, f"A row must have its {' or '.join(contract.current.key)}{version}")

    def fails(self, row: Row) -> str:
        """A part of the key may be empty. One that cannot be read would be taken for that."""
        assert self.contract.current
        parts, empty = self.contract.current.key, [f"{sql.name(name)} IS NULL" for name in self.contract.key]
        reasons = [" AND ".join(empty[: len(parts)]), *empty[len(parts) :], *map(row.unreadable, parts)]
        return " OR ".join(f"({reason})" for reason in reasons)

    def reads(self, row: Row) -> list[str]:
        return self.contract.key

    def advice(self, found: list[str]) -> str:
        return "Ask for corrected rows, or give them the value with `dq promote --set`."
