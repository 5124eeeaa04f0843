"""Keeping erased rows out of a delivery, once its manifest has been compared with all that it has."""

from collections.abc import Sequence

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.rows.erased import Mark
from dq_assets.rows.sieve import without_header
from dq_assets.rows.spared import spared
from dq_assets.rows.versions import Version, versions_of
from dq_assets.steps.submission import File, Submission


def without_erased(
    engine: DuckEngine, submission: Submission, files: Sequence[File], rows: Relation, tested: bool
) -> tuple[Relation, dict[str, list[int]], list[Mark], list[Version]]:
    """Give the other rows, the lines of all erased records by file, the values to spare for them, and their versions.

    The lines include those that a rewritten file lacks.
    """
    if not (sieve := submission.sieve):
        return rows, {}, [], []
    lines = {file.name: set(file.erased) if file.rewritten else set[int]() for file in files}
    known = (f"(_file = {sql.text(f.name)} AND _line IN {tuple(f.erased)})" for f in files if f.erased)
    found = engine.rows(f"SELECT _row, _file, _line FROM {rows} WHERE {' OR '.join(['false', *sieve.tests, *known])}")
    found += sieve.holding(engine.connection, rows, "_row, _file, _line", tested)
    for _, name, line in found:
        lines[name].add(line)
    marks, versions = list[Mark](), list[Version]()
    if found:
        gone = f"_row IN (SELECT unnest({[row for row, *_ in found]}))"
        passes = "coalesce(_decision = 'promoted', _failed IS NULL)"
        passing = f"(SELECT *, DATE '{submission.day}' AS _day FROM {rows} WHERE {gone} AND {passes})"
        marks += spared(engine, sieve.erased, sieve.ties if tested else [], passing)
        versions += versions_of(engine, sieve.erased, submission.contract, passing) if tested else []
        rows = f"(SELECT * FROM {rows} WHERE NOT {gone})"
    if not tested and sieve.has_one_for_a_header(engine.connection, rows):
        rows = without_header(rows)
    return rows, {name: sorted(numbers) for name, numbers in lines.items() if numbers}, marks, versions
