"""From a YAML file to a `Contract`, or to all of its mistakes at once."""

from pathlib import Path

from dq_assets.contract.consistency import inconsistencies
from dq_assets.contract.document import Document
from dq_assets.contract.model import Contract


def load_contract(path: Path, shown_as: str | None = None) -> Contract:
    return _validated(Document.read(path, shown_as))


def parse_contract(text: str, source: str = "contract") -> Contract:
    return _validated(Document.parse(text, source))


def _validated(document: Document) -> Contract:
    contract = document.validate(Contract, name="unnamed")
    if contract:
        # A column whose type was dropped as a mistake would look wrong wherever it is used.
        untyped = {str(m.where[1]) for _, m in document.mistakes if m.where[:1] == ("columns",) and _spoils(m.where)}
        document.note(inconsistencies(contract, untyped))
    document.raise_mistakes()
    assert contract
    return contract


def _spoils(where: tuple[str | int, ...]) -> bool:
    return len(where) == 2 or (len(where) > 2 and str(where[2]).startswith("ty"))
