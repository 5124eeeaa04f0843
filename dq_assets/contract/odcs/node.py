"""Walking an ODCS document. Every key is used, listed as not enforced, or refused as a mistake."""

import json
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from dq_assets.contract.document import BLANK, Document, Mistake, Where
from dq_assets.errors import did_you_mean

# Our own keys travel in `customProperties`, under names that start like this.
PREFIX = "dq."
# Templates leave these blank, and no rule comes of them.
_DESCRIBING = {"description", "id", "version", "team", "members", "username", "role", "roles", "servers"}
_DESCRIBING |= {"name", "physicalName", "engine", "customProperties"}


@dataclass(frozen=True)
class Unenforced:
    """Something that the document says and the gate does not check."""

    line: int
    what: str
    # Empty for what only describes the data, such as tags, and so promises nothing.
    why: str = ""


@cache
def standard() -> dict[str, Any]:
    """The standard's own JSON Schema."""
    schema: dict[str, Any] = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_bytes())
    return schema


@cache
def keys_of(definition: str) -> frozenset[str]:
    """The keys that the standard allows in one of its definitions, or at the top for ''."""

    def collect(schema: dict[str, Any]) -> set[str]:
        parts = [*schema.get("allOf", []), *schema.get("oneOf", []), *filter(None, [schema.get("then")])]
        if "$ref" in schema:
            parts.append(standard()["$defs"][schema["$ref"].rpartition("/")[2]])
        return set(schema.get("properties", {})).union(*map(collect, parts))

    return frozenset(collect(standard()["$defs"][definition] if definition else standard()))


@dataclass
class Node:
    """One mapping of the document. It remembers which of its keys were read."""

    document: Document
    where: Where
    data: dict[str, Any]
    unenforced: list[Unenforced]
    read: set[str] = field(default_factory=set)

    def take(self, key: str) -> Any:
        self.read.add(key)
        if key not in _DESCRIBING:
            self.refuse_blank(key)
        return self.data.get(key)

    def refuse_blank(self, key: str, within: bool = False) -> None:
        """A key with nothing after it would switch its rule off. `within` takes in the keys of its value."""
        where, blanks = (*self.where, key), self.document.blanks
        places = [place for place in blanks if place[: len(where)] == where] if within else [where]
        for place in places:
            if line := blanks.pop(place, None):
                self.document.mistakes.append((line, Mistake(place, BLANK)))

    def text(self, key: str) -> str | None:
        value = self.take(key)
        if isinstance(value, dict | list):
            self.refuse(key, "Expected a single value.")
            return None
        return None if value is None else str(value)

    def texts(self, key: str) -> list[str]:
        value = self.take(key)
        values = [] if value is None else value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in values):
            self.refuse(key, "Expected a value, or a list of values.")
            return []
        return values

    def flag(self, key: str) -> bool:
        value = (self.text(key) or "false").lower()
        if value not in ("true", "false"):
            self.refuse(key, f"Expected true or false, but found `{value}`.")
        return value == "true"

    def child(self, key: str) -> "Node":
        return self._node((*self.where, key), self.take(key))

    def children(self, key: str) -> list["Node"]:
        items = self.take(key) or []
        if not isinstance(items, list):
            self.refuse(key, "Expected a list, with `-` before each item.")
            return []
        return [self._node((*self.where, key, index), item) for index, item in enumerate(items)]

    def ours(self) -> dict[str, tuple[Any, "Node"]]:
        """The contract's keys that `customProperties` carries, each with its value and its place."""
        found = {}
        for item in self.children("customProperties"):
            name = item.text("property") or ""
            if name.startswith(PREFIX):
                item.refuse_blank("value", within=True)
                found[name.removeprefix(PREFIX)] = (item.take("value"), item)
            else:
                item.skip("customProperties")
        return found

    def line(self, key: str | None = None) -> int:
        return self.document.lines.get((*self.where, key or ""), self.document.lines.get(self.where, 1))

    def refuse(self, key: str, message: str) -> None:
        self.document.note([Mistake((*self.where, key), message)])

    def skip(self, what: str, why: str = "", key: str | None = None) -> None:
        self.unenforced.append(Unenforced(self.line(key), what, why))

    def finish(self, known: frozenset[str]) -> None:
        """A key that nothing has read either describes the data, or is misspelt and may hide a rule."""
        for key in self.data:
            if key not in self.read and key not in known:
                self.refuse(key, f"ODCS has no such key here.{did_you_mean(key, sorted(known))}")
            elif key not in self.read:
                self.skip(key, key=key)

    def _node(self, where: Where, data: Any) -> "Node":
        if data is not None and not isinstance(data, dict):
            self.document.note([Mistake(where, "Expected `name: value` pairs.")])
        return Node(self.document, where, data if isinstance(data, dict) else {}, self.unenforced)
