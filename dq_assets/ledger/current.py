"""The current rows of a feed of updates or snapshots. They are not stored: they are a query over the published days."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

import duckdb

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.ledger.key_index import KeyIndex
from dq_assets.ledger.records import Attempt, Stored
from dq_assets.ledger.row_files import ACCEPTED, Part, RowFiles
from dq_assets.ledger.snapshot import Snapshot
from dq_assets.rows import columns, current

ASIDE: tuple[Part, ...] = ("aside",)


@dataclass(frozen=True)
class Changes:
    """What turns earlier current rows into later ones: delete those that are `gone`, then add the `new`."""

    # Of `_day`, `_file` and `_line`.
    gone: Relation
    new: Relation


class Current:
    def __init__(self, stored: RowFiles, snapshot: Snapshot) -> None:
        self._stored, self._snapshot, self._contract = stored, snapshot, stored.contract

    def rows(self, connection: duck.Connection, shown: Contract) -> str:
        """The query behind the view. `shown` comes from `RowFiles.shown_types`."""
        return current_rows(connection, self._stored, self._snapshot.published(), shown)

    def during(self, connection: duck.Connection, first: date, last: date) -> Relation:
        """Give the rows that were current on any of those days, each from its `_day` and before its `UNTIL`.

        In a feed of snapshots, no snapshot may begin within the days.
        """
        published = self._snapshot.published(last=last)
        if self._contract.updates and first < last:
            return f"({current.spans(self._contract, self._stored.versions(published, ACCEPTED))})"
        rows = current_rows(connection, self._stored, published, None)
        return f"(SELECT *, {current.FOR_EVER} AS {current.UNTIL} FROM ({rows}))"

    def changes(self, engine: DuckEngine, shown: Contract, before: Snapshot) -> Changes | None:
        """What has changed since an earlier state of the feed. None means that any row may have."""
        contract, stored, then = self._contract, self._stored, before.ledger.numbered(before.commit)
        if not then or _meaning(then.contract) != _meaning(contract):
            return None
        if any(commit.kind == "erase" for commit in before.ledger.commits(before.feed, before.commit)):
            return None
        days = self._snapshot.between(since=before.commit)
        old, new = ([p.published for p in state.among(days) if p.published] for state in (before, self._snapshot))
        # An expiry changes no current row.
        alike = set(_names(old)) & set(_names(new))
        old, new = ([a for a in some if not (a.expired and (a.day, a.number) in alike)] for some in (old, new))
        if _names(old) == _names(new):
            nothing = f"({current_rows(engine.connection, stored, [], shown)})"
            return Changes(f"(SELECT _day, _file, _line FROM {nothing})", nothing)
        if not contract.updates or any(a.expired for a in [*old, *new]) or (old and stored.damaged(old)):
            return None
        keys = engine.table(f"SELECT DISTINCT _key FROM {stored.unversioned_keys([*old, *new])}")
        try:
            sharing = KeyIndex(stored, self._snapshot, True).days_with(engine, keys, date.min, date.max, True)
        except duckdb.IOException:
            # A run has just merged the index's files.
            return None
        same = [p.published for p in self._snapshot.among(set(sharing) - set(days)) if p.published]
        if stored.remnants.all:
            same = [*(a for a in same if not a.expired), *(a for a in self._snapshot.published() if a.expired)]
        touched = f"{current.digest(contract, shown)} IN (SELECT _key FROM {keys})"
        was, now = (
            engine.table(current.newest(contract, shown, f"(FROM {versions} WHERE {touched})"))
            for versions in (stored.versions([*same, *own], ACCEPTED, shown) for own in (old, new))
        )
        identity = "USING (_day, _attempt, _file, _line)"
        return Changes(
            f"(SELECT _day, _file, _line FROM {was} ANTI JOIN {now} {identity})",
            f"(SELECT * FROM {now} ANTI JOIN {was} {identity})",
        )


def current_rows(
    connection: duck.Connection, stored: RowFiles, published: Sequence[Stored], shown: Contract | None
) -> str:
    """A query for one row of each key. `published` has every published attempt up to some day, oldest first."""
    contract = stored.contract
    if contract.updates:
        return current.newest(contract, shown, stored.versions(published, ACCEPTED, shown))
    # What is kept of the expired snapshots was all current on the last of them, so it stands for that one.
    expired = [attempt for attempt in published if attempt.expired]
    if published and published[-1].expired:
        return current.snapshot(contract, stored.versions(expired, ACCEPTED, shown))
    published = [attempt for attempt in published if not expired or attempt.day >= expired[-1].day]
    last = stored.versions(published[-1:], ACCEPTED, shown)
    if not (sources := _last_good_days(connection, stored, published)):
        return current.snapshot(contract, last)
    since = [attempt for attempt in published if attempt.day > sources[0].day]
    sources += expired[:-1] if sources[0].expired else []
    earlier, aside = stored.versions(sources, ACCEPTED, shown), stored.versions(since, ASIDE, shown)
    kept = current.kept(contract, shown, last, earlier, aside, [attempt.day for attempt in since])
    return f"{current.snapshot(contract, last)} UNION ALL {kept}"


def _last_good_days(connection: duck.Connection, stored: RowFiles, published: Sequence[Stored]) -> list[Stored]:
    """The snapshots that may have the last good version of a row that the last one set aside, oldest first.

    Each is the day before such a row began to be set aside. Finding them reads no accepted rows.
    """
    newest_first = published[::-1]
    flawed = list(takewhile(lambda a: not a.expired and (a.counts.quarantined or a.counts.held), newest_first))
    if not flawed or not published[1:]:
        return []
    days = sql.days(attempt.day for attempt in flawed)
    ((runs, keyless),) = connection.execute(f"""
        WITH signs AS (
            SELECT list_position({days}, _day) AS back, sign, bool_or(keyless) AS keyless
            FROM ({current.signs(stored.contract, stored.versions(flawed, ASIDE))}) GROUP BY 1, 2
        ), runs AS (
            SELECT sign, back FROM signs QUALIFY back = row_number() OVER (PARTITION BY sign ORDER BY back)
        )
        SELECT (SELECT list(DISTINCT length) FROM (SELECT max(back) AS length FROM runs GROUP BY sign)),
            (SELECT list(DISTINCT back - 1) FROM signs WHERE keyless)
    """).fetchall()
    # On the day before a run, the row may have been there with its key spoilt.
    places = {*(runs or []), *(length + 1 for length in runs or [] if length in (keyless or []))}
    return [newest_first[place] for place in sorted(places, reverse=True) if place < len(published)]


def _names(attempts: list[Attempt]) -> list[tuple[date, int]]:
    return [(attempt.day, attempt.number) for attempt in attempts]


def _meaning(contract: Contract) -> object:
    return contract.current, columns.key_signature(contract), {name: c.type for name, c in contract.columns.items()}
