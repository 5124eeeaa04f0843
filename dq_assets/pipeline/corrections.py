"""Telling whether the rows that take a file's place correct it, or are a supplement or only its start."""

import math
from collections.abc import Callable
from pathlib import Path

from dq_assets import locations
from dq_assets.checks.corrected_files import row_ids
from dq_assets.contract import Contract
from dq_assets.contract.naming import names_a_state, names_an_id, names_the_sending
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, portion
from dq_assets.pipeline.event_marks import MANY_VALUES
from dq_assets.readers.model import Ending
from dq_assets.sources.manifest_formats import Entry
from dq_assets.steps.losses import lost_rows

# A correction may well take away fewer rows than this, however small the file.
LEAST_LOST = 3
# A correction may take away this share of a file's rows, or these few of them if that is under half.
CORRECTED_SHARE, CORRECTED_ROWS = 0.25, 2
# Two unrelated files of n rows, with d different values, differ in about sqrt(n * d) rows. This is well under that.
NO_CHANCE = 0.3
# Nor does an unrelated file have each of so many values at least as often.
LEAST_UNTOUCHED = 25
MOST_COLUMNS = 40
_CHUNK = 1 << 20


def is_no_correction(
    engine: Engine, contract: Contract, old: str, old_rows: Relation, new: str, new_rows: Relation
) -> Finding | None:
    """A failure if the rows that take a file's place lack most of its own, as a supplement or another day's file does.

    A correction may change every row of a feed without a key, and a rerun may give every row a new id. A few such rows
    cannot show whether they were rewritten, so if they were overwritten, only their number counts.
    """
    time = sql.name(contract.event_time) if contract.event_time else "0"
    measures = f"SELECT count(*), min({time}), max({time}) FROM"
    (had, first, last), (has, new_first, new_last) = (engine.row(f"{measures} {rows}") for rows in (old_rows, new_rows))
    apart = None not in (first, new_first) and (new_first > last or new_last < first)
    by_values = contract.delivery.later_files == "replace" or (not contract.key and had >= MANY_VALUES)
    most = max(LEAST_LOST, (had + 1) / 2)
    lost = lost_rows(engine, old_rows, new_rows) if contract.key or apart or by_values else had - has
    if lost >= most and by_values and not apart and are_rewritten(engine, contract, old_rows, new_rows, had):
        lost = had - has
    if lost < most:
        return None
    seen = f"{new} was overwritten, and now" if old == new else f"{new} takes the place of {old}, but"
    advice = (
        "If it adds to the day or is another day's, ask for the whole day in one file. If it is a correction, release"
        " the day with `--replace`."
    )
    return failed("manifest", f"{seen} lacks {portion(lost, had)} that the day had. {advice}")


def are_rewritten(engine: Engine, contract: Contract, old: Relation, new: Relation, had: int) -> bool:
    """Whether the new rows are the old ones but for some columns: with a key its id, and otherwise any."""
    names = list(contract.columns)
    if contract.key:
        rests = ([other for other in names if other != name] for name in row_ids(contract))
        return any(_match(engine, rest, old, new, had, only_distinct=True) for rest in rests if rest)
    names = names[:MOST_COLUMNS]
    each = _differences(engine, [[name] for name in names], old, new)
    lost = {name: count for name, (count, _, _) in zip(names, each, strict=True)}
    kept = [name for name in names if lost[name] <= CORRECTED_SHARE * had]
    other = {name for name in names if had - lost[name] <= CORRECTED_SHARE * had and not names_the_sending(name)}
    # Other figures under other texts are another shop's or another hour's.
    refigured = any(name in lost and name not in kept for name in contract.measures)
    retexted = any(contract.columns[name].kind == "string" and not names_a_state(name) for name in other)
    if refigured and retexted and not any(_is_to_the_second(engine, contract, name, old, had) for name in kept):
        return False
    # Figures that have all changed can still be spread as they were.
    labels = [name for name in kept if name not in contract.measures]
    return any(_match(engine, some, old, new, had) for some in (kept, labels) if some)


def _is_to_the_second(engine: Engine, contract: Contract, name: str, rows: Relation, count: int) -> bool:
    """Two shops or meters may share their hours, but not such times."""
    query = f"SELECT count(DISTINCT {sql.name(name)}) FROM {rows} WHERE second({sql.name(name)}) > 0"
    return contract.columns[name].kind == "datetime" and 2 * engine.scalar(query) > count


def _match(
    engine: Engine, names: list[str], old: Relation, new: Relation, had: int, only_distinct: bool = False
) -> bool:
    """Whether those columns have the old rows' values again, and not by chance."""
    ((lost, gained, distinct),) = _differences(engine, [names], old, new)
    if 2 * distinct > had:
        return 2 * lost < had
    by_chance = math.sqrt(had * distinct)
    has_only_grown = not lost and distinct >= LEAST_UNTOUCHED and gained <= by_chance
    return not only_distinct and (has_only_grown or lost + gained <= NO_CHANCE * by_chance)


def _differences(engine: Engine, sets: list[list[str]], old: Relation, new: Relation) -> list[tuple[int, int, int]]:
    """By each set of columns: the rows that are lost, those that are gained, and the old rows' different values."""
    values = " UNION ALL ".join(
        f"SELECT {at} AS which, {sql.hashed(names)} AS identity, {was} AS was, {1 - was} AS now FROM {rows}"
        for at, names in enumerate(sets)
        for was, rows in [(1, old), (0, new)]
    )
    found = engine.rows(f"""
        SELECT which, sum(greatest(had - has, 0)), sum(greatest(has - had, 0)), sum(least(had, 1))
        FROM (SELECT which, sum(was) AS had, sum(now) AS has FROM ({values}) GROUP BY which, identity)
        GROUP BY 1 ORDER BY 1
    """)
    return [(int(lost), int(gained), int(distinct)) for _, lost, gained, distinct in found]


def only_cancels_the_last(engine: Engine, contract: Contract, old: Relation, new: Relation) -> bool:
    """For a file that is the start of another: whether it lacks just a row or two, or the lines of an order or two."""
    if (lost := lost_rows(engine, old, new)) <= CORRECTED_ROWS:
        return True
    if lost > CORRECTED_SHARE * engine.scalar(f"SELECT count(*) FROM {old}"):
        return False

    def cancelled(name: str) -> tuple[int, int]:
        ids, rows = engine.row(f"""
            SELECT count(DISTINCT was.id), count(*) FROM (SELECT {name} AS id FROM {old}) AS was
            LEFT JOIN (SELECT DISTINCT {name} AS id FROM {new}) AS now ON was.id = now.id WHERE now.id IS NULL
        """)
        return ids, rows

    counts = (cancelled(sql.name(name)) for name in contract.columns if names_an_id(name))
    return any(0 < ids <= CORRECTED_ROWS and rows == lost for ids, rows in counts)


def rest_after(new: str, old: str) -> bytes:
    """The first bytes that follow in the file at `old`, if it starts with all of the one at `new`."""
    with locations.locate(Path(), new).open("rb") as shorter, locations.locate(Path(), old).open("rb") as longer:
        while chunk := shorter.read(_CHUNK):
            if chunk != longer.read(len(chunk)):
                return b""
        return longer.read(_CHUNK)


def is_cut(entry: Entry, new: str, old: str, ending: Ending | None, is_whole: Callable[[], bool]) -> bool:
    """Whether the file at `new` is only the start of that at `old`, and nothing vouches for it.

    A manifest's count of rows does, or `is_whole`, but neither shows a cut within the last row.
    """
    if entry.proves_bytes or not (rest := rest_after(new, old)).strip():
        return False
    between_rows = ending is None or ending.line_end or rest.lstrip(b"\0").startswith((b"\r", b"\n"))
    return not (between_rows and (entry.rows is not None or is_whole()))


def shorter(seen: str) -> Finding:
    advice = (
        "Ask for the whole file again. If it is a correction, release the day with `--replace`."
        " A manifest's `rows`, `bytes` or hash vouches for a shorter file."
    )
    return failed("manifest", f"{seen} {advice}")
