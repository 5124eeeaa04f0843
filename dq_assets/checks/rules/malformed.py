"""`malformed`: a record that the reader could not split into values."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.rule import Rule
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class Malformed(Rule[Strict]):
    key, rank, waivable = "malformed", 0, False

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        yield cls(contract, "Every record must split or parse")

    def advice(self, found: list[str]) -> str:
        return "Ask for the file again, or discard these rows."
