"""What a rule declares besides: the SQL under which a row fails, and what to do about it."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, cast

from dq_assets.checks.check import CONSUMERS, PRODUCER, Check, Effect, KeysT
from dq_assets.engines import sql

if TYPE_CHECKING:
    from dq_assets.contract import Column, Contract


class Row(Protocol):
    """What a rule's SQL can use, besides the typed columns under their own names and `_day`."""

    def present(self, column: str) -> str:
        """SQL for whether the cell holds something other than null, whether or not it fits its type."""

    def unreadable(self, column: str) -> str:
        """SQL for whether the cell holds something that does not fit its type."""

    def spelling(self, column: str) -> str:
        """SQL for the cell's text as delivered. It may be null where that is the plain spelling of its value."""

    def sets_unreadable_aside(self, column: str) -> bool:
        """Whether a row with such a cell is quarantined. If not, the value is published as null."""

    def referenced(self, check: str) -> str:
        """The relation that a reference points at, with the columns k0, k1 and so on."""

    def spared(self, columns: list[str]) -> str:
        """SQL for whether these columns refer to a row that has been erased."""

    def columns_in(self, expression: str) -> list[str]:
        """The contract's columns that some SQL mentions."""


class Rule(Check[KeysT]):
    stage = "row"
    default_action = "quarantine"
    # Whether `dq promote` can let a row through that fails it.
    waivable: ClassVar[bool] = True
    # For a rule that the user spells out, the text whose change `dq diff` reports.
    definition: str | None = None

    def fails(self, row: Row) -> str | None:
        """DuckDB SQL that is true for a failing row. None for a rule that reading or deduplication applies."""
        return None

    def reads(self, row: Row) -> list[str]:
        """The columns that a failing row's message shows. Correcting one of them means that the rule is asked again."""
        return [self.column] if self.column else []

    def judges_deletions(self, row: Row) -> bool:
        """Whether a version that deletes must pass it. Beside its key and version, such a row may have anything."""
        return set(self.reads(row)) <= set(self.contract.key)

    def advice(self, found: list[str]) -> str:
        """Say what to do after a failure.

        For a rule on a column, `found` has the commonest failing values. The advice must not quote them.
        """
        return "Ask for corrected rows, or promote or discard them."


class ColumnRule(Rule[KeysT]):
    """A rule about one column's value. Its `Keys` stand in that column's entry."""

    # The types that its keys suit, with the words for them. None means every type.
    types: ClassVar[tuple[tuple[str, ...], str] | None] = None
    # The name that ODCS has for each key among `logicalTypeOptions`. Others travel as custom properties.
    odcs_options: ClassVar[Mapping[str, str]] = {}
    _index = 0

    @classmethod
    @abstractmethod
    def demand(cls, column: Any) -> str | None:
        """The words that complete "<column> must be", or None if the column does not ask for this rule."""

    @classmethod
    def mistakes(cls, column: Any) -> Iterator[tuple[str, str]]:
        """What is wrong with the rule's keys in a column of a suitable type, as pairs of the key and a sentence."""
        return iter(())

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        for index, (name, column) in enumerate(contract.columns.items()):
            if demand := cls.demand(column):
                rule = cls(contract, f"{name} must be {demand}", name)
                rule._index = index
                yield rule

    @classmethod
    def effects(cls, key: str, old: Any, new: Any) -> Iterator[Effect]:
        """A new demand breaks the producer, and one that is withdrawn breaks consumers."""
        default = cls.Keys.model_fields[key].default
        yield Effect(PRODUCER * (getattr(new, key) != default) + CONSUMERS * (getattr(old, key) != default))

    @property
    def spec(self) -> "Column":
        return self.contract.columns[self.column]

    @property
    def keys(self) -> KeysT:
        return cast(KeysT, self.spec)

    @property
    def value(self) -> str:
        """SQL for the typed value. It is null where the cell is empty or does not fit its type."""
        return sql.name(self.column)

    @property
    def position(self) -> tuple[int, ...]:
        """A column's rules stand together, after `malformed`."""
        return 1, 1, self._index, self.rank

    def literal(self, text: str) -> str:
        """SQL for a value that is written in the contract."""
        value = typed_value(self.spec, text)
        if self.spec.kind in ("integer", "decimal"):
            # Not cast to the column's type, which would round `min: 0.5` or overflow.
            return f"{value:f}"
        return sql.text(text) if self.spec.kind == "string" else f"{sql.text(str(value))}::{self.spec.sql_type}"


def typed_value(column: "Column", text: str) -> Decimal | date | bool | str:
    """A value written in the contract, as the column's type. Raises ValueError if it is not one."""
    if column.numeric:
        if not re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?", text):
            raise ValueError(text)
        return Decimal(text)
    if column.temporal:
        return date.fromisoformat(text) if column.kind == "date" else datetime.fromisoformat(text)
    if column.kind == "boolean":
        return bool(["false", "true"].index(text.lower()))
    return text


def untyped_values(column: "Column", key: str, texts: list[str]) -> Iterator[tuple[str, str]]:
    """A mistake for each text that is no value of the column's type."""
    for text in texts:
        try:
            typed_value(column, text)
        except ValueError:
            yield key, f"`{text}` is not a value of type {column.type}."
