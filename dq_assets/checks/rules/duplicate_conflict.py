"""`duplicate_conflict`: a copy of a key that differs from the accepted one. Deduplication finds it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.rule import Rule
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class DuplicateConflict(Rule[Strict]):
    key, rank, waivable = "duplicate_conflict", 40, False

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.key:
            yield cls(contract, f"A row must equal the accepted one with its {' and '.join(contract.key)}")

    def advice(self, found: list[str]) -> str:
        first = "If such rows are updates, put `updates` with a version column in place of `deduplicate`."
        if self.contract.updates:
            first = "If a row can change twice within one version, add a column that orders them to `updates.version`."
        elif self.contract.snapshots:
            first = "If both are real rows, add a column that tells them apart to `snapshots.key`."
        elif self.contract.deduplicate and self.contract.deduplicate.within_file == "quarantine":
            first = (
                "If two equal lines of a file are both real, the rows need another key. If the second is a copy, remove"
                f" `deduplicate.within_file`. {first}"
            )
        return (
            f"{first} If a later file corrects the day, set `delivery.later_files: replace`. "
            "If only the time of sending differs, name that column as `arrival_time`, or list it in "
            "`delivery.ignore_columns` if the contract does not have it."
        )
