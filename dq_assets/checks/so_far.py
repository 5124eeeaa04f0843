"""Telling that a file has the day so far, where rows are often equal and so do not show it one by one."""

import math
from itertools import groupby

from dq_assets.checks.check import Day
from dq_assets.checks.corrected_files import CHANCE, LEAST_ROWS
from dq_assets.engines import sql


def sent_again(day: Day) -> tuple[str, int] | None:
    """Words for a file that has all the rows of another, and their number."""
    return _in_order(day) or _in_any_order(day)


def continued(rows: str, files: int) -> str:
    """SQL for each file whose rows are the first ones of another of its day, that other, and its number of rows.

    `rows` has each row's `_day`, `_file`, `content` and `place`. Where equal rows are usual, as in sales from a menu,
    only their order shows a day so far. It must be one that chance would not give any two of so many `files`.
    """
    numbered = f"""
        SELECT _day, _file, content, row_number() OVER (PARTITION BY _file ORDER BY place) AS line,
            count(*) OVER (PARTITION BY _file) AS size, min(place) OVER (PARTITION BY _file) AS top,
            CASE WHEN content = lag(content) OVER (PARTITION BY _file ORDER BY place) THEN 0 ELSE
                ln(1.0 * count(*) OVER (PARTITION BY _day) / count(*) OVER (PARTITION BY _day, content)) END AS rarity
        FROM {rows}
    """
    start = f"sum(CASE WHEN line <= {LEAST_ROWS} THEN CAST(hash(content, line) AS DECIMAL(38, 0)) END)"
    begun = f"SELECT *, {start} OVER (PARTITION BY _file) AS start FROM ({numbered}) WHERE size >= {LEAST_ROWS}"
    following = "lead(_file) OVER (PARTITION BY _day, start, line, content ORDER BY size, abs(top))"
    return f"""
        SELECT _file, longer, size FROM (SELECT _file, size, rarity, {following} AS longer FROM ({begun}))
        WHERE longer IS NOT NULL GROUP BY 1, 2, 3
        HAVING count(*) = size AND sum(rarity) > {math.log(files**2 / CHANCE)} ORDER BY 1
    """


def _in_order(day: Day) -> tuple[str, int] | None:
    whole = f"FROM {day.delivered} WHERE _malformed IS NULL"
    for word, place in [("starts", "_row"), ("ends", "-_row")]:
        firsts = f"SELECT _file, min_by({sql.CONTENT}, {place}) AS content {whole} GROUP BY 1"
        counted = f"SELECT _file, count(*) OVER (PARTITION BY content) AS n FROM ({firsts})"
        if names := [name for (name,) in day.engine.rows(f"SELECT _file FROM ({counted}) WHERE n > 1")]:
            chosen = f"{whole} AND _file IN ({sql.texts(names)})"
            rows = f"(SELECT 0 AS _day, _file, {sql.CONTENT} AS content, {place} AS place {chosen})"
            for earlier, later, size in day.engine.rows(continued(rows, len(day.files))):
                return f"{later} {word} with all {size:,} rows of {earlier}, in the same order", size
    return None


def _in_any_order(day: Day) -> tuple[str, int] | None:
    """Each file is compared with the next larger one."""
    counted = f"SELECT _file, {sql.CONTENT} AS content, count(*) AS n FROM {day.delivered} WHERE _malformed IS NULL"
    tallies = day.engine.table(f"{counted} GROUP BY 1, 2")
    files = f"SELECT _file, sum(n) AS size, min(n) < max(n) AS varies FROM {tallies} GROUP BY 1"
    larger = f"SELECT _file, varies, lead(_file) OVER (ORDER BY size, _file) AS later FROM ({files})"
    within = f"""
        SELECT pairs._file AS earlier, later FROM ({larger}) AS pairs
        JOIN {tallies} AS theirs ON theirs._file = pairs._file
        LEFT JOIN {tallies} AS mine ON mine._file = later AND mine.content = theirs.content
        WHERE varies GROUP BY 1, 2 HAVING max(theirs.n - coalesce(mine.n, 0)) <= 0
    """
    found = day.engine.rows(f"""
        SELECT earlier, later, coalesce(theirs.n, 0), mine.n, count(*) FROM ({within}) AS pairs
        JOIN {tallies} AS mine ON mine._file = later
        LEFT JOIN {tallies} AS theirs ON theirs._file = earlier AND theirs.content = mine.content
        GROUP BY 1, 2, 3, 4 ORDER BY 1, 2
    """)
    for (earlier, later), rows in groupby(found, lambda row: row[:2]):
        tally = [row[2:] for row in rows]
        if _are_too_alike(tally, CHANCE / len(day.files)):
            size = sum(first * kinds for first, _, kinds in tally)
            return f"{later} has all {size:,} rows of {earlier}, and is more like it than a further part would be", size
    return None


def _are_too_alike(tally: list[tuple[int, ...]], chance: float) -> bool:
    """`tally` has how often each of two files has a row, and how many rows come just so.

    Parts that add up differ in their proportions by chance. This is a bound on the lower tail of chi-squared.
    """
    share = sum(first * kinds for first, _, kinds in tally) / sum((one + other) * n for one, other, n in tally)
    # The twelfth is the variance of rounding to whole rows.
    distance = sum(
        kinds * ((first - (first + second) * share) ** 2 + 1 / 12) / ((first + second) * share * (1 - share))
        for first, second, kinds in tally
    )
    half = (sum(kinds for _, _, kinds in tally) - 1) / 2
    return half * math.log(distance / 2) - math.lgamma(half + 1) < math.log(chance)
