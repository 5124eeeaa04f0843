"""A contract being assembled from an ODCS document, with the line that each part came from."""

from dataclasses import dataclass, field
from typing import Any

from dq_assets.contract.document import Where
from dq_assets.contract.odcs.node import Node


@dataclass
class Draft:
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[Where, int] = field(default_factory=dict)
    # Rules made from the document's own SQL, which may be another engine's, by name.
    queries: dict[str, Node] = field(default_factory=dict)

    def put(self, where: tuple[str, ...], value: Any, line: int) -> None:
        if value is not None:
            parent = self.data
            for key in where[:-1]:
                parent = parent.setdefault(key, {})
            parent[where[-1]] = value
            self.lines[where] = line

    def append(self, key: str, item: dict[str, Any], line: int) -> None:
        items = self.data.setdefault(key, [])
        if item not in items:
            self.lines[(key, len(items))] = line
            items.append(item)

    def add_rule(self, name: str, sql: str, line: int, description: str | None = None) -> str:
        """Returns the rule's name, which gains a number if it is taken."""
        taken = [rule["name"] for rule in self.data.get("rules", [])]
        free = next(n for n in [name, *(f"{name}_{i + 2}" for i in range(len(taken)))] if n not in taken)
        self.append("rules", {"name": free, "sql": sql} | ({"description": description} if description else {}), line)
        return free

    @property
    def columns(self) -> dict[str, dict[str, Any]]:
        columns: dict[str, dict[str, Any]] = self.data.setdefault("columns", {})
        return columns
