"""Telling that one of a day's files corrects another, where few or none of their rows are equal."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

from dq_assets.checks.check import Day
from dq_assets.engines import sql
from dq_assets.file_names import CORRECTION, corrects, stem_of, without_claim

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# Whole columns are compared only in files of this many rows, of which the equal columns tell this share apart.
LEAST_ROWS, DISTINCT = 5, 0.9
CHANCE = 0.001
# If so many rows all differ, and have times to the second, one more does not match any by chance.
LEAST_TIMED = 20
# Where equal rows are usual, so many rows do not come in just the same numbers by chance.
LEAST_RECOUNTED = 15
# Rows are compared apart from each of so many columns, in a sample of about this size.
MOST_MEASURES, SAMPLE_ROWS = 4, 50_000
# Marks that tell versions apart. Parts may be called `_new` and `_updated`, `_r1` and `_r2`, or ` (1)` and ` (2)`.
_VERSION = re.compile(
    rf"(?i)[-_. ]*(?<![a-z])(?:(?:v|ver|version|rev|revision)[-_ ]?[0-9]{{1,3}}|(?:{CORRECTION})[0-9]?)(?![a-z0-9])"
)
# As in `id`, `order_id`, `orderId` and `uuid`. A code such as `sku` lasts from one export to the next.
_ID = re.compile(r"(?i:(?:^|[\W_]|uu|gu)id)$|[a-z]I[dD]$")
# A time of day, which a counter such as `0002` is not.
_TIME = re.compile(r"(?<![0-9])([0-9]{8})?(?!00[0-9]{2}(?![0-9]))(?:[01][0-9]|2[0-3])(?:[0-5][0-9]){1,2}(?![0-9])")


def by_name(files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each file with one that has its name and a mark such as `_v2`, unless that is a copy. `files` has the hashes."""
    seen: set[str] = set()
    versions = dict(_versions(list(files)))
    for later, sha256 in files.items():
        if sha256 not in seen:
            names = dict.fromkeys([*corrects(later), without_claim(later), versions.get(later, "")])
            yield from (
                (earlier, later) for earlier in names if earlier in files and not _are_one(files, earlier, later)
            )
        seen |= {sha256} - {""}


def _are_one(files: Mapping[str, str], name: str, other: str) -> bool:
    return name == other or files[name] == files[other] != ""


def _versions(names: list[str]) -> Iterator[tuple[str, str]]:
    """Each name with an earlier one that differs from it only in its version, or in that and its time.

    A time may also mark parts. It is passed over only where there are just two, and the later is no `_final` one.
    """
    marks = {name: [mark.strip("-_. ").lower() for mark in _VERSION.findall(stem_of(name))] for name in names}
    plain: dict[str, list[str]] = {}
    untimed: dict[str, list[str]] = {}
    for name in names:
        plain.setdefault(bare := _VERSION.sub("", stem_of(name)), []).append(name)
        untimed.setdefault(re.sub("[-_. T]+", "", _TIME.sub(r"\1", bare)), []).append(name)
    twos = [two for two in untimed.values() if len(two) == 2 and marks[two[1]] not in ([], ["final"])]
    for group in [*twos, *plain.values()]:
        yield from ((later, earlier) for earlier, later in pairwise(group) if marks[earlier] != marks[later])


def row_ids(contract: "Contract") -> list[str]:
    """The columns that a rerun of the export may fill afresh."""
    if len(contract.key) == 1:
        return [name for name in contract.key if contract.columns[name].kind in ("string", "integer")]
    return [name for name in contract.key or contract.columns if _ID.search(name)][:1]


def with_other_ids(contract: "Contract", day: Day) -> tuple[str, str, str] | None:
    """Two files of which the smaller is mostly rows of the other, under other ids."""
    return _but_for(contract, day, row_ids(contract), [_mostly("renamed", "least(mine.size, theirs.size)")])


def with_other_figures(contract: "Contract", day: Day) -> tuple[str, str, str] | None:
    """Two files of which the later is mostly rows of the earlier, but for one measure."""
    timed = f"theirs.twins = 0 AND theirs.size >= {LEAST_TIMED} AND exact = mine.size AND renamed > 0"
    many = f"least(mine.size, mine.twins) >= {LEAST_ROWS} AND mine.size + mine.twins >= {LEAST_RECOUNTED}"
    # Sensors are read on a schedule, so each part has them all equally often, and with readings that differ.
    unscheduled = "NOT mine.is_a_grid AND (mine.size < theirs.size OR mine.is_a_list = 1)"
    recounted = f"recounted = mine.size AND renamed > 0 AND mine.varies AND {many} AND {unscheduled}"
    signs = [_mostly("shared", "mine.size"), timed, recounted]
    return _but_for(contract, day, contract.measures[-MOST_MEASURES:], signs)


def _mostly(counted: str, size: str) -> str:
    """Fewer rows count if the earlier file's own are so seldom alike that chance cannot explain them."""
    no_chance = f"power((2.0 * theirs.twins + 2) / theirs.size, renamed) < {CHANCE}"
    enough = f"{counted} >= {DISTINCT} * {size} AND ({counted} >= {LEAST_ROWS} OR {no_chance})"
    return f"theirs.is_distinct AND mine.is_distinct AND mine.varies AND {enough}"


def _but_for(contract: "Contract", day: Day, names: list[str], signs: list[str]) -> tuple[str, str, str] | None:
    """Two files and the first of those columns without which they show one of the `signs`.

    Those are SQL about the earlier file, `theirs`, the later one, `mine`, and the rows that are `shared` by both. Of
    these, `renamed` ones differ in that column, and `recounted` ones are as many in each file. `exact` ones have a time
    to the second, and the same sign, as a reversal has not.
    """
    columns = contract.columns
    every = max(1, day.counts.delivered // SAMPLE_ROWS)
    is_timed = contract.event_time and columns[contract.event_time].kind == "datetime"
    second = f"second({sql.name(contract.event_time or '')})" if is_timed else "0"
    for name in names if len(columns) > 2 else []:
        rest = sql.hashed(other for other in columns if other != name)
        same_sign = "(measure < 0) = (was < 0)" if columns[name].numeric else "true"
        rows = day.engine.table(f"""
            SELECT _file, {rest} AS identity, min({sql.name(name)}) AS measure, min(_row) AS place, count(*) AS n,
                min({second}) AS seconds, max({sql.name(name)}) AS highest
            FROM {day.delivered} WHERE _malformed IS NULL AND {rest} % {every} = 0 GROUP BY 1, 2
        """)
        files = f"""(
            SELECT _file, count(*) AS size, sum(n) - count(*) AS twins, count(*) >= {DISTINCT} * sum(n) AS is_distinct,
                min(measure) < max(measure) AS varies, min(n) = max(n) AS is_a_grid,
                min(CASE WHEN measure < highest THEN 0 ELSE 1 END) AS is_a_list
            FROM {rows} GROUP BY 1
        )"""
        before = "OVER (PARTITION BY identity ORDER BY place)"
        for earlier, later in day.engine.rows(f"""
            SELECT earlier, later FROM (
                SELECT earlier, _file AS later, count(*) AS shared,
                    count(CASE WHEN seconds > 0 AND {same_sign} THEN 1 END) AS exact,
                    count(CASE WHEN measure <> was THEN 1 END) AS renamed,
                    count(CASE WHEN n = had THEN 1 END) AS recounted
                FROM (
                    SELECT *, lag(_file) {before} AS earlier, lag(measure) {before} AS was, lag(n) {before} AS had
                    FROM {rows}
                )
                WHERE earlier IS NOT NULL GROUP BY 1, 2
            ) AS pairs JOIN {files} AS theirs ON theirs._file = earlier JOIN {files} AS mine ON mine._file = later
            WHERE theirs.varies AND ({" OR ".join(f"({sign})" for sign in signs)}) ORDER BY later LIMIT 1
        """):
            return earlier, later, name
    return None


def with_other_columns(contract: "Contract", day: Day) -> tuple[str, str, list[str]] | None:
    """Two files whose columns hold the same values but for a few, as when every price is corrected.

    With no key and no equal rows, only whole columns show that. One that is constant in each file marks real parts.
    """
    names = list(contract.columns)
    measures = (
        f"sum(CAST(hash({value}) AS DECIMAL(38, 0))), min(hash({value})) = max(hash({value}))"
        for value in map(sql.name, names)
    )
    sized = f"SELECT _file, count(*) AS n FROM {day.delivered} WHERE _malformed IS NULL GROUP BY 1"
    counted = f"SELECT _file, n, count(*) OVER (PARTITION BY n) AS files FROM ({sized})"
    alike = f"SELECT _file FROM ({counted}) WHERE files > 1 AND n >= {LEAST_ROWS}"
    if not (chosen := [file for (file,) in day.engine.rows(alike)]):
        return None
    files = day.engine.rows(f"""
        SELECT _file, count(*), {", ".join(measures)} FROM {day.delivered}
        WHERE _malformed IS NULL AND _file IN ({sql.texts(chosen)}) GROUP BY 1 ORDER BY 2, min(_row)
    """)
    for (earlier, rows, *theirs), (later, same_rows, *mine) in pairwise(files):
        differing = [at for at in range(len(names)) if theirs[2 * at] != mine[2 * at]]
        varying = {at for at in range(len(names)) if not (theirs[2 * at + 1] and mine[2 * at + 1])}
        # The first column that varies is usually an id, and files with other ids are parts.
        few = (
            0 < len(differing) <= max(1, len(names) // 4) and set(differing) < varying and min(varying) not in differing
        )
        equal = [names[at] for at in varying - set(differing)]
        if rows == same_rows and few and _tells_rows_apart(day, later, equal, rows):
            return earlier, later, [names[at] for at in differing]
    return None


def _tells_rows_apart(day: Day, file: str, names: list[str], rows: int) -> bool:
    distinct = f"count(DISTINCT {sql.hashed(names)})"
    return bool(
        day.engine.scalar(f"SELECT {distinct} FROM {day.delivered} WHERE _file = {sql.text(file)}") >= rows * DISTINCT
    )
