"""Whether a day's later files correct its earlier ones, or add to them.

`later_files: replace` leaves rows unpublished, so every day that has several files must bear it out.
"""

import filecmp
import re
from dataclasses import dataclass, field
from datetime import date

from dq_assets.authoring.infer.days_so_far import in_the_same_order, nested
from dq_assets.authoring.infer.times import names_arrival
from dq_assets.contract.naming import names_an_id, words
from dq_assets.engines import duck
from dq_assets.file_names import CORRECTION, in_order
from dq_assets.findings import plural
from dq_assets.readers import Source

# A correction has most of the earlier file's rows, and this share of them unless it is about as long.
COVERED = 0.8
# Files that were copied together get their times of change in any order.
COPYING_SECONDS = 600
_MAY_BE_SO_FAR = (
    "Each file has all the rows of the one before it on its day, which may be chance. They are taken for parts that add"
    " up. If each has the day so far, set `delivery.later_files: replace`, or those rows are published twice."
)
_RESENT = re.compile(rf"{CORRECTION}|[ck]orr.*|v|rev|updated?|new")
_PIECE = re.compile(r"[^\W_]+(?:[:-]\d\d)*")
_TIME = re.compile(r"(?:\d{8}|[\d-]{10})?T?([01]\d|2[0-3])([:-]?[0-5]\d){1,2}Z?")


@dataclass(frozen=True)
class Corrections:
    # The files whose rows a later file of their day has too.
    superseded: list[str] = field(default_factory=list)
    replace: bool = False
    doubt: str = ""


def find_corrections(connection: duck.Connection, columns: list[str], days: dict[Source, date]) -> Corrections:
    """`days` has the files that are in the view `delivered` and the table `days`."""
    sources = {source.name: source for source in days}
    ordered = [sources[name] for name in in_order({name: source.path for name, source in sources.items()})]
    if len(set(days.values())) == len(days):
        return Corrections()
    connection.execute("CREATE OR REPLACE TABLE places (_file VARCHAR, place INTEGER)")
    connection.executemany("INSERT INTO places VALUES (?, ?)", [[s.name, place] for place, s in enumerate(ordered)])
    successor: dict[Source, Source] = {}
    by_id, by_values = _identities(connection, columns)
    within = nested(connection, by_values, ordered, days)
    for identity in filter(None, [by_id, by_values]):
        pairs = {ordered[earlier]: ordered[later] for earlier, later in _repeated(connection, identity)}
        if identity == by_values:
            pairs |= in_the_same_order(connection, identity, ordered, days) | (within.pairs if within.is_proof else {})
        # Corrections come now and then. Files that are alike day after day may be two shops' lists of the same items.
        routine = len({days[source] for source in pairs}) > max(len(set(days.values())) / 2, 1)
        successor |= {
            earlier: later
            for earlier, later in pairs.items()
            if not routine or _is_marked_later(earlier.name, later.name, timed=identity == by_values)
        }
    superseded = [source.name for source in successor]
    corrected = [s for s in ordered if s in successor and not filecmp.cmp(s.path, successor[s].path, shallow=False)]
    if not corrected:
        return Corrections(superseded, doubt=_MAY_BE_SO_FAR if within.pairs.keys() - successor.keys() else "")
    earlier, later = corrected[0], successor[corrected[0]]
    seen = f"On {plural(len({days[source] for source in corrected}), 'day')} a file is sent again with changes,"
    seen += f" such as {earlier.name} as {later.name}."
    filled = {name for (name,) in connection.execute("SELECT DISTINCT _file FROM delivered").fetchall()}
    standing = [days[source] for source in ordered if source not in successor and source.name in filled]
    if parts := sorted({day for day in standing if standing.count(day) > 1}):
        obstacle = f"But the files of {parts[0]} are parts that add up"
    elif not all(_named_in_order(source, successor[source]) for source in corrected):
        obstacle = "But the names do not show which is the later"
    else:
        said = "So `later_files: replace` makes the last file by name the day. Remove it if a day can come in parts."
        return Corrections(superseded, True, f"{seen} {said}")
    advice = "so no file replaces another. Remove from the folder those that were corrected."
    return Corrections(superseded, False, f"{seen} {obstacle}, {advice}")


def _identities(connection: duck.Connection, columns: list[str]) -> tuple[str | None, str]:
    """SQL for what shows a row to be the same in two files: its id, and all its values but the time of the export."""
    ids, values = [], []
    for position, name in enumerate(columns):
        cell = f"c{position}"
        if names_an_id(name) and _names_one_row(connection, cell):
            ids.append(cell)
        timed = f"SELECT bool_and(regexp_matches({cell}, '[0-9]:[0-9][0-9]')) FROM delivered"
        if not (names_arrival(name) and duck.scalar(connection, timed)):
            values.append(cell)
    return next(iter(ids), None), f"hash({', '.join(values or ['c0'])})"


def _names_one_row(connection: duck.Connection, cell: str) -> bool:
    """Unlike a product's code or a line's number, it comes once in a file and seldom on two days."""
    rows, in_files, in_days, overall, days = duck.row(
        connection,
        f"SELECT count(*), count(DISTINCT hash({cell}, _file)), count(DISTINCT hash({cell}, _day)),"
        f" count(DISTINCT {cell}), count(DISTINCT _day) FROM delivered JOIN days USING (_file)",
    )
    return bool(days > 1 and in_files >= 0.98 * rows and overall >= 0.9 * in_days)


def _repeated(connection: duck.Connection, identity: str) -> list[tuple[int, int]]:
    """The places of each file whose rows are mostly in a later file of its day, and of that file."""
    return connection.execute(f"""
        WITH seen AS (
            SELECT place, count(*) AS n, max(place) OVER (PARTITION BY _day, identity) AS last
            FROM (SELECT {identity} AS identity, _file FROM delivered) JOIN days USING (_file) JOIN places USING (_file)
            GROUP BY place, _day, identity
        ), files AS (SELECT place, count(*) AS different, sum(n) AS rows FROM seen GROUP BY place)
        SELECT place, last
        FROM (SELECT place, last, count(*) AS shared FROM seen WHERE last > place GROUP BY ALL)
        JOIN files AS earlier USING (place) JOIN (SELECT place AS last, rows, different AS kinds FROM files) AS later
            USING (last)
        -- Where a file's own rows are often alike, another file has the same ones by chance.
        WHERE different >= {COVERED} * earlier.rows AND kinds >= {COVERED} * later.rows AND shared > different / 2
            AND (shared >= {COVERED} * different OR later.rows >= {COVERED} * earlier.rows)
    """).fetchall()


def marks_a_resend(text: str) -> bool:
    """Whether a part of a file's name is like `_v2` or `corrected`."""
    return any(map(_RESENT.fullmatch, words(text)))


def _is_marked_later(earlier: str, later: str, timed: bool) -> bool:
    """Whether the names differ by a word or number such as `v2` or, if that counts, by a time."""
    marks = set(_PIECE.findall(later)) - set(_PIECE.findall(earlier))
    return any(marks_a_resend(mark) or (timed and _TIME.fullmatch(mark)) for mark in marks)


def _named_in_order(earlier: Source, later: Source) -> bool:
    """Whether a time, a counter or an added word puts the later name last, and the files' own times agree."""
    first, second = (re.sub(r"(\.[A-Za-z]\w*)+$", "", source.name) for source in (earlier, later))
    counted = re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second) and first != second
    mark = second.removeprefix(first)
    extended = second.startswith(first) and (marks_a_resend(mark) or bool(re.fullmatch(r"[\W_]*\d[\W\d_]*", mark)))
    return (counted or extended) and earlier.path.stat().st_mtime <= later.path.stat().st_mtime + COPYING_SECONDS
