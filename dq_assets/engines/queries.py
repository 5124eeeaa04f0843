"""What work on sets of rows asks of an engine. A DuckDB connection is one; the SQL is always DuckDB's."""

from typing import Any, Protocol


class Result(Protocol):
    def fetchall(self) -> list[tuple[Any, ...]]: ...


class Queries(Protocol):
    def execute(self, query: str, /) -> Result: ...
