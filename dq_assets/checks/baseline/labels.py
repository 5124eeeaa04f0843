"""The name of a group of rows, as a profile has it: a digest, so that the ledger keeps no value."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from dq_assets.contract import Contract

DIGITS = 10
LONGEST = 48

# Gives the name behind a digest, for a group of some columns.
Namer = Callable[[Sequence[str], str], str]


class Label(str):
    """As a string it is the digest. Only one that was just made from the rows knows its `name`."""

    name: str

    @classmethod
    def of(cls, name: str) -> Self:
        """The empty name stays empty: it stands for null, or for the whole day."""
        label = cls(name and sha256(name.encode()).hexdigest()[:DIGITS])
        label.name = name
        return label


def own_name(columns: Sequence[str], label: str) -> str:
    """A digest stands for itself where its name is not known."""
    return label.name if isinstance(label, Label) else label


def listed(contract: "Contract", by: Sequence[str], groups: dict[str, Any]) -> dict[str, Any]:
    """The evidence of those groups whose names are the contract's own words, since its `allowed` has them."""
    allowed = contract.columns[by[0]].allowed if len(by) == 1 and by[0] not in contract.sensitive else None
    found = {name: numbers for name, numbers in groups.items() if name in (allowed or [])}
    return {"groups": found} if found else {}


def shortened(value: str) -> str:
    """Long values are cut, and keep a digest so that two with the same start stay apart."""
    return value if len(value) <= LONGEST else f"{value[: LONGEST - 9]}…{sha256(value.encode()).hexdigest()[:8]}"


def shortened_sql(value: str) -> str:
    cut = f"left({value}, {LONGEST - 9}) || '…' || left(sha256({value}), 8)"
    return f"CASE WHEN length({value}) > {LONGEST} THEN {cut} ELSE {value} END"


def digest_sql(name: str) -> str:
    return f"CASE WHEN {name} = '' THEN '' ELSE left(sha256({name}), {DIGITS}) END"
