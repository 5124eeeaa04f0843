"""Holding a day with a file that has the rows of an earlier day's file in other bytes, as when it is packed again."""

from datetime import date

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.checks.day.repeated import old_file
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, finding_of, revised
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.history import DAYS_BACK, History
from dq_assets.pipeline.rows_again import HABIT
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import files_read

REMEMBERED_DAYS = 7
# A smaller file may rightly be the same again, as that of a shop that is closed is.
LEAST_ROWS = 3


def with_old_parts(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, history: History
) -> list[Finding]:
    """With a key, such rows are duplicates. A day that is another one whole has been judged by `repeated` itself."""
    before = finding_of("repeated", findings)
    if history.contract.key or not before or before.outcome != "passed":
        return findings
    recent = [a for a in _kept(history, day, REMEMBERED_DAYS) if len(files_read(a)) > 1 or len(tested.loaded) > 1]
    if not recent:
        return findings
    # Counting rows reads none of their values, so few files are hashed.
    sound = f"(SELECT *, DATE '{day}' AS _day FROM {tested.rows} WHERE _failed IS NULL)"
    alike = engine.rows(f"""
        SELECT _day, _file
        FROM (SELECT _day, _file, count(*) AS n FROM {history.accepted_rows(engine, recent)} GROUP BY 1, 2)
        WHERE n IN (SELECT count(*) FROM {sound} GROUP BY _file)
    """)
    if not alike:
        return findings
    mine = _digests(engine, sound)
    days = {then for then, _ in alike}
    rows = history.accepted_rows(engine, [attempt for attempt in recent if attempt.day in days])
    theirs = _digests(engine, f"(SELECT * FROM {rows} WHERE _file IN ({sql.texts({name for _, name in alike})}))")
    known = {(size, total): then for then, _, size, total in theirs}
    if not (
        old := [(name, size, total) for _, name, size, total in mine if size >= LEAST_ROWS and (size, total) in known]
    ):
        return findings
    normals = history.accepted_rows(engine, [a for a in _kept(history, day, DAYS_BACK) if a.standing in NEW_NORMALS])
    usual = {(size, total) for _, _, size, total in _digests(engine, normals)}
    whole = {attempt.day for attempt in recent if attempt.counts.accepted == sum(size for _, _, size, _ in mine)}
    if len(old) == len(mine) and {known[size, total] for _, size, total in old} <= whole:
        return findings
    for name, size, total in old:
        if (size, total) not in usual:
            # One release with `--new-normal` then also answers the search for repeated events.
            after = old_file(name, known[size, total], size).with_evidence({HABIT: False})
            return revised(findings, after)
    return findings


def _kept(history: History, day: date, days: int) -> list[Attempt]:
    return [attempt for attempt in history.published_lately(day, days) if not attempt.expired]


def _digests(engine: Engine, rows: Relation) -> list[tuple[date, str, int, int]]:
    """Each file's day, name, number of rows, and a sum that is the same for the same rows in any order."""
    found = engine.rows(f"SELECT _day, _file, count(*), {sql.CONTENT_SUM} FROM {rows} GROUP BY 1, 2 ORDER BY 1, 2")
    return [(day, name, size, int(digest)) for day, name, size, digest in found]
