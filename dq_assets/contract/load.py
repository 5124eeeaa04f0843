"""From a YAML file to a `Contract`, or to all of its mistakes at once."""

import logging
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from dq_assets.contract.consistency import inconsistencies
from dq_assets.contract.document import Document, content_of
from dq_assets.contract.model import Contract
from dq_assets.contract.odcs.node import Unenforced
from dq_assets.contract.odcs.read import translate

# With no handler set up, as in the CLI, Python prints its warnings on stderr.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    contract: Contract
    # What an ODCS document says beyond it. Our own format has nothing of the kind.
    unenforced: list[Unenforced]


def load_contract(path: Path, shown_as: str | None = None) -> Contract:
    """In our own format or in ODCS. Promises of an ODCS document that the gate does not check are logged."""
    source = shown_as or str(path)
    return _loaded(content_of(path, source), source)


@lru_cache(maxsize=4096)
def _loaded(content: bytes, source: str) -> Contract:
    """Each feed's run and each tick of its sensor loads the project again, with the contracts of all the others."""
    return _announced(Document.parse(content, source))


def parse_contract(text: str, source: str = "contract") -> Contract:
    return _announced(Document.parse(text, source))


def interpret(document: Document) -> Loaded:
    is_odcs = isinstance(document.data, dict) and {"apiVersion", "kind"} & set(document.data)
    document, unenforced = translate(document) if is_odcs else (document, [])
    return Loaded(_validated(document), unenforced)


def _announced(document: Document) -> Contract:
    loaded = interpret(document)
    if promises := [f"{item.what} (line {item.line})" for item in loaded.unenforced if item.why]:
        _warn_once(f"{document.source}: not enforced: {'; '.join(promises)}. `dq lint` says why.")
    return loaded.contract


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", "".join(character if character.isprintable() else " " for character in message))


def _validated(document: Document) -> Contract:
    contract = document.validate(Contract, name="unnamed")
    # A column's name alone is short for a column of strings.
    document.refuse_blanks(where for where in document.blanks if where[:-1] != ("columns",))
    if contract:
        # A column whose type was dropped as a mistake would look wrong wherever it is used.
        untyped = {str(m.where[1]) for _, m in document.mistakes if m.where[:1] == ("columns",) and _spoils(m.where)}
        document.note(inconsistencies(contract, untyped))
    document.raise_mistakes()
    assert contract
    return contract


def _spoils(where: tuple[str | int, ...]) -> bool:
    return len(where) == 2 or (len(where) > 2 and str(where[2]).startswith("ty"))
