"""What the typed columns are for: the key, the times and the categories."""

from dq_assets.authoring.infer.categories import categories, shares
from dq_assets.authoring.infer.feed_kinds import RETRIES
from dq_assets.authoring.infer.keys import KeyFinder
from dq_assets.authoring.infer.learned import Study
from dq_assets.authoring.infer.times import Times, find_times, names_arrival, repeated_hour
from dq_assets.authoring.infer.types import may_be_a_code, padded_length
from dq_assets.authoring.infer.windows import numbers_each_file, times_of_overlap
from dq_assets.authoring.table import Table
from dq_assets.engines import sql
from dq_assets.findings import plural
from dq_assets.pipeline.event_marks import substance
from dq_assets.readers.spelling import SHEET_ERRORS


def study_roles(table: Table, study: Study) -> None:
    _find_roles(table, study)
    _flag_local_times(table, study)
    _count_doubles(table, study)


def _find_roles(table: Table, study: Study) -> None:
    found = categories(table)
    closed = {c.column: [value for value in c.values if value not in SHEET_ERRORS] or None for c in found if c.closed}
    for name, keys in study.columns.items():
        settings = {
            "nullable": False if table.always_filled(name) else None,
            "allowed": closed.get(name),
            "leading_zeros": False if may_be_a_code(table, name) else None,
            "min_length": None if closed.get(name) else padded_length(table, name),
        }
        study.columns[name] = {"type": keys["type"]} | {k: v for k, v in settings.items() if v is not None} | keys
        if not table.always_filled(name):
            study.remarks.setdefault(name, f"null in {plural(table.rows - table.filled[name], 'sample row')}")
    study.times = find_times(table)
    finder = KeyFinder(table, study.times, study.delivery.get("header", True))
    study.key = finder.find()
    if study.key and study.key.snapshot and table.days > 1:
        study.times = Times(None, None, study.times.newest)
    if study.key and study.key.kind == "updates" and study.times.event:
        # A row's first time may be weeks before the change that brings it.
        version = study.key.columns[-1]
        if version in table.of_kind("datetime") and version != study.times.arrival:
            arrival = study.times.arrival if names_arrival(study.times.arrival or "") else None
            study.times = Times(version, arrival, arrival or version)
    if not study.times.event and (not study.key or (study.key.kind == "deduplicate" and not study.key.snapshot)):
        study.times = times_of_overlap(table, study.times, study.key.columns if study.key else [])
    study.key = study.key or finder.of_restated_days()
    for name in study.key.columns if study.key and study.key.kind != "deduplicate" else []:
        if name not in table.columns:
            study.columns[name] = {"type": "date", "filled_with": "day"}
            study.remarks[name] = "not in the files; the gate fills it"
        # New keys are the feed's ordinary business.
        study.columns[name].pop("allowed", None)
    if study.key or table.dated or finder.facts.originals < table.rows:
        study.doubts += filter(None, [study.key.question if study.key else finder.why_none()])
    study.shares = shares(table.recent, found if table.recent is table else categories(table.recent))


def _flag_local_times(table: Table, study: Study) -> None:
    """Samples are read as UTC. If their times are local, one hour of the autumn stands for two."""
    for position, name in enumerate(table.columns):
        if table.columns[name].kind != "datetime":
            continue
        hour = f"{table.relation} WHERE {repeated_hour(name)}"
        ((day,),) = table.all(f"SELECT min({sql.name(name)})::DATE FROM {hour}")
        local = f"bool_and(regexp_matches(c{position}, ':[0-9.,]+( ?[AaPp][Mm])?$') AND c{position} NOT SIMILAR TO"
        if not day or not table.all(f"SELECT {local} '.*:.*[+-][0-9:]+') FROM delivered")[0][0]:
            continue
        study.doubts.append(
            f"{name} has times without an offset in the night of {day}, when many clocks went back. If they are local,"
            " set `timezone`, and `repeated_hour` to say which of the two hours they mean."
        )
        if study.key and name in study.key.columns:
            key = ", ".join(sql.name(part) for part in study.key.columns if part in table.columns)
            if table.all(f"SELECT 1 FROM {hour} GROUP BY _file, {key} HAVING count(*) > 1 LIMIT 1"):
                study.doubts.append(f"No key is set, because {' and '.join(study.key.columns)} repeat in that hour.")
                study.key = None


def _count_doubles(table: Table, study: Study) -> None:
    """Under a key of events, only the rows that lack it can be published twice."""
    key = study.key
    if not table.dated or (key and key.kind != "deduplicate"):
        return
    keyless = " OR ".join(f"{sql.name(n)} IS NULL" for n in key.columns) if key and not key.snapshot else "true"
    numbering = [name for name in table.columns if study.times.event and numbers_each_file(table, name)]
    row = sql.hashed(substance([name for name in table.columns if name != study.times.arrival], numbering))
    rows, different = table.row(f"count(*), count(DISTINCT hash({row}, {table.file}))")
    if not key and different < (1 - RETRIES) * rows:
        # Where a file's own rows are often equal, as in sales from a menu, another file has the same ones by nature.
        return
    # A second file of the day with just the same rows is dropped as a copy, or holds the day.
    study.recurring = table.all(f"""
        WITH rows AS (SELECT _day, _file, {row} AS row FROM {table.relation} WHERE {keyless}),
        files AS (SELECT _day, _file, sum(hash(row)) AS content FROM rows GROUP BY ALL),
        originals AS (SELECT _day, min(_file) AS _file FROM files GROUP BY _day, content),
        places AS (SELECT row, _day, _file, count(*) AS times FROM rows JOIN originals USING (_day, _file) GROUP BY ALL)
        SELECT places, count(*) FROM (
            SELECT list((_day, times) ORDER BY _day, _file) AS places FROM places GROUP BY row HAVING count(*) > 1
        ) GROUP BY places
    """)
