"""Keeping erased rows out of a delivery, once its manifest has been compared with all that it has."""

from collections.abc import Sequence

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.rows.sieve import Sieve, without_header
from dq_assets.steps.submission import File


def without_erased(
    engine: DuckEngine, sieve: Sieve | None, files: Sequence[File], rows: Relation, tested: bool
) -> tuple[Relation, dict[str, list[int]]]:
    """Give the other rows, and by file the lines of all erased records, with those that a rewritten file lacks."""
    if not sieve:
        return rows, {}
    lines = {file.name: set(file.erased) if file.rewritten else set[int]() for file in files}
    known = (f"(_file = {sql.text(f.name)} AND _line IN {tuple(f.erased)})" for f in files if f.erased)
    found = engine.rows(f"SELECT _row, _file, _line FROM {rows} WHERE {' OR '.join([sieve.matches, *known])}")
    found += sieve.holding(engine.connection, rows, "_row, _file, _line", tested)
    for _, name, line in found:
        lines[name].add(line)
    if found:
        rows = f"(SELECT * FROM {rows} WHERE _row NOT IN (SELECT unnest({[row for row, *_ in found]})))"
    if not tested and sieve.has_one_for_a_header(engine.connection, rows):
        rows = without_header(rows)
    return rows, {name: sorted(numbers) for name, numbers in lines.items() if numbers}
