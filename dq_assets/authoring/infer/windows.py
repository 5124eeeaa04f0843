"""How rows come again from day to day, which tells a snapshot from the last few days' rows or the month's so far."""

from dataclasses import replace

from dq_assets.authoring.infer.times import Times, names_arrival
from dq_assets.authoring.table import Table
from dq_assets.contract.naming import names_the_export, words
from dq_assets.engines import sql
from dq_assets.pipeline.event_marks import labels, numbers_its_rows
from dq_assets.pipeline.same_events import SHARE

LEAST_KEYS = 20
# A file that reaches further back than a month to date may as well be a whole table.
MONTH_DAYS = 31
# The share of its rows that an export of events may drop from one day to the next, because they were voided.
VOIDED = 0.02
_OPEN = {"due", "open", "outstanding", "unpaid", "overdue", "aging", "ageing"}


def rolls(table: Table, key: list[str]) -> bool:
    """Whether each file has the last few days' rows, so that every key stays for the same number of days."""
    relation = table.relation
    stays = table.all(f"""
        SELECT count(*) FROM (
            SELECT count(DISTINCT _day) AS days FROM {relation} GROUP BY {", ".join(map(sql.name, key))}
            HAVING min(_day) > (SELECT min(_day) FROM {relation}) AND max(_day) < (SELECT max(_day) FROM {relation})
        ) GROUP BY days ORDER BY 1 DESC
    """)
    keys = sum(count for (count,) in stays)
    return bool(keys >= LEAST_KEYS and stays[0][0] >= 0.8 * keys)


def slides(table: Table, key: list[str], moments: list[str]) -> bool:
    """Whether many rows come again on the next day, and nearly all that do not are the oldest."""
    for moment in map(sql.name, moments if table.days > 1 else []):
        digest = f"hash({moment}, {', '.join(map(sql.name, key))})"
        rows = f"SELECT DISTINCT {digest} AS digest, {moment} AS moment, _day FROM {table.relation}"
        ((voided, staying, leaving),) = table.all(f"""
            WITH days AS (SELECT *, dense_rank() OVER (ORDER BY _day) AS n FROM ({rows}))
            SELECT count(*) FILTER (NOT stays AND moment >= start), count(*) FILTER (stays), count(*) FILTER (NOT stays)
            FROM (
                SELECT days.moment, next.n NOTNULL AS stays, min(next.moment) OVER (PARTITION BY days.n) AS start
                FROM days LEFT JOIN days AS next ON next.digest = days.digest AND next.n = days.n + 1
                WHERE days.n < (SELECT max(n) FROM days)
            )
        """)
        ordered = voided <= min(_voidable(table) * staying, leaving / 10)
        if ordered and leaving >= max(1, (table.days - 1) / 2) and 3 * staying >= leaving:
            return True
    return False


def _voidable(table: Table) -> float:
    """Items also leave a list of open ones, whose days are snapshots."""
    return 0 if any(words(name) & _OPEN for name in table.columns) else VOIDED


def restates(table: Table, key: list[str], moment: str) -> bool:
    """Whether the last days come again with figures that have not shrunk, as a late remainder's would."""
    if not slides(table, key, [moment]):
        return False
    figures = [sql.name(name) for name, column in table.columns.items() if column.numeric and name not in key]
    order = f"OVER (PARTITION BY {sql.hashed(key)} ORDER BY _day)"
    shrunk = " OR ".join(f"2 * abs({name}::DOUBLE) < abs(lag({name}::DOUBLE) {order})" for name in figures) or "false"
    rows = f"SELECT coalesce({shrunk}, false) AS shrunk, lag(_day) {order} AS before FROM {table.relation}"
    return bool(table.all(f"SELECT avg(shrunk::INTEGER) < 0.25 FROM ({rows}) WHERE before NOTNULL")[0][0])


def grows(table: Table, content: list[str], moments: list[str]) -> bool:
    """Whether each file is the last one unchanged with newer rows added, until a new period starts it afresh."""
    digest = sql.hashed(content)
    for moment in map(sql.name, moments if table.days > 2 else []):
        rows = f"SELECT DISTINCT {digest} AS digest, {moment}::DATE AS happened, _day FROM {table.relation}"
        ((whole, grown),) = table.all(f"""
            WITH days AS (SELECT *, dense_rank() OVER (ORDER BY _day) AS n FROM ({rows})),
            sizes AS (SELECT n, count(*) AS size, max(happened) AS newest FROM days GROUP BY n)
            SELECT bool_and((kept = 0 OR kept >= {1 - _voidable(table)} * size) AND newer >= 0.9 * added),
                avg((kept > 0 AND added > 0)::INTEGER)
            FROM (
                SELECT size, count(last.n) AS kept, count(*) - count(last.n) AS added,
                    count(*) FILTER (last.n IS NULL AND days.happened >= newest) AS newer
                FROM days JOIN sizes ON sizes.n = days.n - 1
                LEFT JOIN days AS last ON last.digest = days.digest AND last.n = sizes.n
                GROUP BY days.n, size
            )
        """)
        if whole and grown >= 0.5:
            return True
    return False


def starts_lately(table: Table, moments: list[str]) -> list[str]:
    """The times of which no file has a value from over a month before its day."""
    ages = {name: f"max(date_diff('day', {sql.name(name)}::DATE, _day))" for name in moments if table.dated}
    return [name for name, age in ages.items() if table.row(age)[0] <= MONTH_DAYS]


def counts_afresh(table: Table, name: str) -> bool:
    """Whether the column numbers each day's rows from 1, as a till's tickets. A table's ids would not get fewer."""
    number = sql.name(name)
    if table.columns[name].kind != "integer":
        return False
    counted = f"min({number}) IN (0, 1) AND max({number}) <= count(DISTINCT {number}) AS counted"
    fewer = f"max({number}) < lag(max({number})) OVER (ORDER BY _day) AS fewer"
    days = f"SELECT {counted}, {fewer} FROM {table.relation} GROUP BY _day"
    return bool(table.all(f"SELECT bool_and(counted) AND avg(fewer::INTEGER) >= 0.2 FROM ({days})")[0][0])


def numbers_each_file(table: Table, name: str) -> bool:
    if table.columns[name].kind != "integer":
        return False
    files = f"SELECT {numbers_its_rows(name)} AS counts FROM {table.relation} GROUP BY {table.file}"
    return bool(table.all(f"SELECT avg(counts::INTEGER) >= 0.9 FROM ({files})")[0][0])


def is_renumbered(table: Table, name: str, content: list[str]) -> bool:
    """Whether the column counts each file's lines, and a row that comes again on a later day gets another number."""
    rest = [other for other in content if other != name]
    if not rest or not numbers_each_file(table, name):
        return False
    moved = f"count(DISTINCT {sql.name(name)}) > 1 AND count(DISTINCT _day) = count(*) AS moved"
    rows = f"SELECT {moved} FROM {table.relation} GROUP BY {sql.hashed(rest)}"
    return bool(table.all(f"SELECT bool_or(moved) FROM ({rows})")[0][0])


def usually_lost(table: Table, key: list[str]) -> float:
    """The median share of a day's keys that the next day lacks."""
    ((share,),) = table.all(f"""
        WITH days AS ({_keys_by_day(table, key)}) SELECT median(share) FROM (
            SELECT avg((next.n IS NULL)::INTEGER) AS share
            FROM days LEFT JOIN days AS next ON next.digest = days.digest AND next.n = days.n + 1
            WHERE days.n < (SELECT max(n) FROM days)
            GROUP BY days.n
        )
    """)
    return float(share or 0)


def comes_back(table: Table, key: list[str]) -> float:
    """The share of the rows' keys that came before, but not on the last day that the samples have before theirs."""
    gaps = f"SELECT n, n - lag(n) OVER (PARTITION BY digest ORDER BY n) AS gap FROM ({_keys_by_day(table, key)})"
    return float(table.all(f"SELECT avg(coalesce(gap > 1, false)::INTEGER) FROM ({gaps}) WHERE n > 2")[0][0] or 0)


def _keys_by_day(table: Table, key: list[str]) -> str:
    """Each key's `digest` on each of its days, which `n` numbers."""
    keys = f"SELECT DISTINCT {sql.hashed(key)} AS digest, _day FROM {table.relation}"
    return f"SELECT digest, dense_rank() OVER (ORDER BY _day) AS n FROM ({keys})"


def times_of_overlap(table: Table, times: Times, key: list[str]) -> Times:
    """The times of events whose files reach so far back that none moves with the day.

    With a key, copies may differ in the export's stamp. Without one, only an `event_time` lets `repeated` hold the days
    that would publish rows twice.
    """
    if not table.dated or table.days == 1:
        return times
    if key:
        stamp = times.newest if times.newest and names_the_export(times.newest) and times.newest not in key else None
        return replace(times, arrival=stamp)
    moments = (name for name in table.of_kind("datetime", "date") if table.always_filled(name))
    event = next((name for name in moments if not names_arrival(name) and _overlap(table, name)), None)
    return Times(event, None, times.newest or event)


def _overlap(table: Table, name: str) -> bool:
    """Whether the newest value moves on with most days' files, while many rows come again by it and their labels."""
    moment = sql.name(name)
    newer = f"SELECT max({moment}) > lag(max({moment})) OVER (ORDER BY _day) AS moved FROM {table.relation}"
    ((moving,),) = table.all(f"SELECT avg(moved::INTEGER) >= 0.5 FROM ({newer} GROUP BY _day)")
    row = sql.hashed([name, *labels(table.columns)])
    came = f"SELECT _day > min(_day) OVER (PARTITION BY {row}) AS again FROM {table.relation}"
    return bool(moving and table.all(f"SELECT avg(again::INTEGER) FROM ({came})")[0][0] >= SHARE * (1 - 1 / table.days))
