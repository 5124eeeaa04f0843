"""Files that each have the day so far, where rows are often equal and so do not show it one by one."""

from collections import Counter
from datetime import date
from itertools import groupby, pairwise
from math import comb, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

from dq_assets.checks.corrected_files import CHANCE
from dq_assets.checks.so_far import continued
from dq_assets.engines import duck
from dq_assets.readers import Source

LEAST_DAYS = 3
# Beyond so many equal rows, the normal distribution stands in for the binomial.
FEW_ROWS = 50


class Nested(NamedTuple):
    """Each file with the next of its day, which has all its rows at least as often."""

    pairs: dict[Source, Source]
    # Whether parts that add up would seldom do so. A small part is mostly within a large one.
    is_proof: bool


def in_the_same_order(
    connection: duck.Connection, identity: str, ordered: list[Source], days: dict[Source, date]
) -> dict[Source, Source]:
    """Each file with a later one that starts or ends with all its rows."""
    places, found = {source.name: place for place, source in enumerate(ordered)}, []
    for place in ("_row", "-_row"):
        rows = f"(SELECT _day, _file, {identity} AS content, {place} AS place FROM delivered JOIN days USING (_file))"
        found += connection.execute(continued(rows, max(Counter(days.values()).values()))).fetchall()
    return {ordered[places[name]]: ordered[places[later]] for name, later, _ in found if places[name] < places[later]}


def nested(connection: duck.Connection, identity: str, ordered: list[Source], days: dict[Source, date]) -> Nested:
    """It has no pairs unless every file of every day is so. The table `places` numbers the `ordered` files."""
    by_day = groupby(sorted(range(len(ordered)), key=lambda at: days[ordered[at]]), lambda at: days[ordered[at]])
    pairs = [pair for _, places in by_day for pair in pairwise(places)]
    if len({days[ordered[earlier]] for earlier, _ in pairs}) < LEAST_DAYS:
        return Nested({}, False)
    connection.execute(f"""
        CREATE OR REPLACE TABLE tallies AS SELECT place, {identity} AS identity, count(*) AS n
        FROM delivered JOIN places USING (_file) GROUP BY ALL ORDER BY place
    """)
    surprise = 0.0
    for earlier, later in pairs:
        tally = connection.execute(f"""
            SELECT first, second, count(*) FROM (
                SELECT sum(if(place = {earlier}, n, 0)) AS first, sum(if(place = {later}, n, 0)) AS second
                FROM tallies WHERE place IN ({earlier}, {later}) GROUP BY identity
            ) GROUP BY ALL
        """).fetchall()
        both = sum((first + second) * n for first, second, n in tally)
        share = sum(first * n for first, _, n in tally) / max(1, both)
        if any(first > second for first, second, _ in tally) or not 0 < share < 1 / 2:
            return Nested({}, False)
        surprise -= sum(n * log(_at_most_half(first + second, share)) for first, second, n in tally)
    return Nested({ordered[earlier]: ordered[later] for earlier, later in pairs}, surprise > -2 * log(CHANCE))


def _at_most_half(rows: int, share: float) -> float:
    """The chance that a part with that `share` of all rows gets at most half of so many equal ones."""
    if rows > FEW_ROWS:
        return NormalDist(rows * share, sqrt(rows * share * (1 - share))).cdf(rows // 2 + 0.5)
    return sum(comb(rows, own) * share**own * (1 - share) ** (rows - own) for own in range(rows // 2 + 1))
