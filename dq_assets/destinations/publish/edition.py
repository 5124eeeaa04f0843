"""A feed's tables as of one commit, and what turns those of an earlier commit into them."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

from dq_assets.contract import Contract
from dq_assets.destinations.publish.writer import DAYS, Change, Held, Overtaken, Rows, Table, Version, Writer, digest
from dq_assets.engines import sql
from dq_assets.ledger.current import Current
from dq_assets.ledger.ledger import NOW, Ledger
from dq_assets.ledger.records import Attempt, Commit, Partition
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.snapshot import Snapshot
from dq_assets.ledger.store import Store
from dq_assets.rows import lineage

_DAYS = {
    "feed": "VARCHAR",
    "day": "DATE",
    "verdict": "VARCHAR",
    **dict.fromkeys(["delivered", "accepted", "duplicates", "quarantined", "held", "erased"], "BIGINT"),
    **dict.fromkeys(["published", "commit"], "BIGINT"),
    **dict.fromkeys(["attempt", "published_attempt"], "INTEGER"),
    "judged_at": "TIMESTAMP WITH TIME ZONE",
    "inexact": "BIGINT",
    "expired": "BOOLEAN",
}
# The attempt of a day that each stage shows.
_SHOWN: dict[str, Callable[[Partition], Attempt | None]] = {
    "accepted": lambda partition: partition.published,
    "quarantined": lambda partition: partition.latest,
}


def version_of(commit: Commit | None) -> Version:
    return Version(commit.number, digest(commit.at.isoformat())) if commit else Version(0, 0)


def commit_of(ledger: Ledger, version: Version) -> Commit | None:
    """None means that this ledger has no such commit."""
    commit = ledger.numbered(version.commit)
    return commit if version_of(commit) == version else None


def view_names(feed: str, contract: Contract) -> list[str]:
    return [f"{stage}_{feed}" for stage in [*_SHOWN, *["current"] * bool(contract.current)]]


class _StillStored(Snapshot):
    """An earlier state, without the days whose rows were superseded so long ago that they have been swept."""

    def __init__(self, stored: RowFiles, state: Snapshot) -> None:
        super().__init__(state.ledger, state.feed, state.commit)
        self._swept = {attempt.day for attempt in stored.damaged(state.live())}

    def between(self, *arguments: Any, **named: Any) -> dict[date, Partition]:
        return {day: found for day, found in super().between(*arguments, **named).items() if day not in self._swept}


class Edition:
    """It is the feed's last commit, under the contract of that commit.

    So a publisher that loaded its contracts long ago writes the same as any other.
    """

    def __init__(self, store: Store, feed: str, writer: Writer, as_of: int = NOW) -> None:
        """`as_of` is for a feed that the destination no longer takes, whose tables stay at that commit."""
        self._store, self._writer, self._engine, self.feed = store, writer, writer.engine, feed
        self._now = store.ledger.snapshot(feed, as_of)
        last = store.ledger.numbered(self._now.commit)
        self.version, self._contract = version_of(last), last.contract if last else store.project.contract(feed)
        self._stored = store.rows(feed, self._contract, self._now.commit)
        if as_of != NOW:
            self._now = _StillStored(self._stored, self._now)
        self._types: dict[str, Contract] = {}

    @cached_property
    def tables(self) -> list[Table]:
        """`dq_days` is last, so that it never speaks of rows that are not there yet."""
        tables = []
        for name in view_names(self.feed, self._contract):
            stage = _stage_of(name)
            described = self._engine.rows(f"DESCRIBE {self._query('accepted' if stage == 'current' else stage, [])}")
            key = ("_day", "_file", "_line") if stage == "current" else ("_day",)
            columns = {column: "JSON" if column == "_payload" else kind for column, kind, *_ in described}
            tables.append(Table(name, self.feed, columns, key))
        return [*tables, Table(DAYS, self.feed, _DAYS, ("feed", "day"))]

    def is_shown_by(self, table: Table, held: Held | None) -> bool:
        return held == Held(self.version, self._columns_there(table))

    def rows(self, table: Table) -> Rows:
        """All that the table must hold."""
        if table.name == DAYS:
            return self._days(self._all.values())
        if (stage := _stage_of(table.name)) == "current":
            current = Current(self._stored, self._now).rows(self._engine.connection, self._shown("accepted"))
            return Rows(f"({current})")
        return self._rows(stage, self._all.values())

    def change(self, table: Table, held: Held | None, full: bool) -> Change:
        """The least that brings the table from what it holds to this edition."""
        then = commit_of(self._store.ledger, held.version) if held and held.version else None
        if not (held and then and then.feed == self.feed):
            return Change(table, self.version, self.rows(table), whole=True)
        if then.number > self._now.commit:
            raise Overtaken
        earlier = self._store.rows(self.feed, then.contract, then.number).lineage
        formers = self._stored.lineage.formers(then.contract)
        renamed = {former: name for name, former in formers.items() if former and former != name}
        renamed = {} if table.name == DAYS else renamed
        found = None
        in_place = self._writer.alters_in_place or not (renamed or held.columns.keys() - self._columns_there(table))
        if in_place and not full and self._keeps_its_values(table, held, earlier):
            found = self._difference(table, then, earlier)
        if found is None:
            return Change(table, self.version, self.rows(table), whole=True, renamed=renamed)
        return replace(found, renamed=renamed)

    @cached_property
    def _all(self) -> dict[date, Partition]:
        return self._now.between()

    def _columns_there(self, table: Table) -> dict[str, str]:
        names = self._writer.column_names(table.columns)
        return {names[name]: self._writer.column_type(kind) for name, kind in table.columns.items()}

    def _keeps_its_values(self, table: Table, held: Held, earlier: lineage.Lineage) -> bool:
        """Whether each column is there with its type, under its name or its former one, or else is new."""
        formers = {} if table.name == DAYS else self._stored.lineage.formers(earlier.today)
        was = {name: formers.get(name, name) for name in table.columns}
        there = self._writer.column_names(
            [*([] if table.name == DAYS else earlier.today.columns), *was.keys() - formers]
        )
        wanted = self._writer.column_names(table.columns)
        return all(
            held.columns.get(there[former]) == self._writer.column_type(table.columns[name])
            and (former != name or there[name] == wanted[name])
            if former
            else wanted[name] not in held.columns
            for name, former in was.items()
        )

    def _difference(self, table: Table, then: Commit, earlier: lineage.Lineage) -> Change | None:
        """The rows to delete and to add, or None if any row may have changed."""
        before, stage = self._store.ledger.snapshot(self.feed, then.number), _stage_of(table.name)
        reread = self._read_otherwise(earlier)
        if stage == "current":
            current = Current(self._stored, self._now)
            # A table that was not there at the earlier commit has no rows to go on from.
            usable = then.contract.current and not reread
            changes = current.changes(self._engine, self._shown("accepted"), before) if usable else None
            return Change(table, self.version, Rows(changes.new), gone=changes.gone) if changes else None
        now = self._now.between(since=then.number)
        if reread:
            now |= {day: p for day, p in self._all.items() if any(a.contract in reread for a in p.live)}
        old = before.between(min(now), max(now)) if now else {}
        if table.name == DAYS:
            if then.contract.columns.keys() - self._contract.columns.keys():
                # The values that could not be held exactly may have gone with a column.
                return None
            gone = f"(SELECT {sql.text(self.feed)} AS feed, {_each(now)} AS day)"
            return Change(table, self.version, self._days(now.values()), gone=gone if now else None)
        # An erasure and an expiry take rows out of attempts, which keep their numbers.
        commits = self._store.ledger.commits(self.feed, then.number)
        shrunk = {day for commit in commits if commit.kind in ("erase", "expire") for day in commit.days}

        def shows(partition: Partition | None) -> Attempt | None:
            attempt = partition and _SHOWN[stage](partition)
            return attempt if attempt and getattr(attempt.counts, stage) else None

        def differs(new: Attempt | None, had: Attempt | None) -> bool:
            return (new and new.number) != (had and had.number) or bool(new and new.contract in reread)

        days = [day for day in sorted(now) if day in shrunk or differs(shows(now[day]), shows(old.get(day)))]
        emptied = [day for day in days if day in shrunk or shows(old.get(day))]
        return Change(table, self.version, self._rows(stage, map(now.__getitem__, days)), emptied=emptied)

    def _read_otherwise(self, earlier: lineage.Lineage) -> list[Contract]:
        """The contracts whose rows now fill a column from elsewhere, as when one that was dropped has come back."""
        today = self._stored.lineage
        if earlier.today is today.today:
            return []
        formers, found = today.formers(earlier.today), []
        for old in earlier.contracts:
            had = earlier.formers(old)
            if any(source != had.get(formers[name] or "") for name, source in today.formers(old).items()):
                found.append(old)
        return found

    def _shown(self, stage: str) -> Contract:
        """The view's types. The days are looked at only if some contract had a type that today's cannot hold."""
        if stage not in self._types:
            history = self._stored.lineage
            widest = lineage.shown_types(history, history.contracts, lambda old, condition: True)
            if stage == "accepted" and _types(widest) != _types(self._contract):
                widest = self._stored.shown_types(self._engine.connection, self._attempts(stage, self._all.values()))
            self._types[stage] = widest
        return self._types[stage]

    def _attempts(self, stage: str, partitions: Iterable[Partition]) -> list[Attempt]:
        return list(filter(None, map(_SHOWN[stage], partitions)))

    def _query(self, stage: str, attempts: list[Attempt]) -> str:
        return self._stored.stage(stage, attempts, self._shown(stage))

    def _rows(self, stage: str, partitions: Iterable[Partition]) -> Rows:
        attempts = [a for a in self._attempts(stage, partitions) if getattr(a.counts, stage) and not a.expired]
        return Rows(f"({self._query(stage, attempts)})", sum(getattr(a.counts, stage) for a in attempts))

    def _days(self, partitions: Iterable[Partition]) -> Rows:
        given = list(partitions)
        inexact: dict[date, int] = {}
        for table in self.tables[: len(_SHOWN)]:
            rows = self._rows(_stage_of(table.name), given)
            if rows.count and (condition := self._writer.inexact(table)):
                for day, count in self._engine.rows(
                    f"SELECT _day, count(*) FROM {rows.relation} WHERE {condition} GROUP BY 1"
                ):
                    inexact[day] = inexact.get(day, 0) + count
        days = [
            {"feed": self.feed, "day": p.latest.day, "verdict": p.latest.verdict, **vars(p.latest.counts)}
            | {"published": p.report([]).published, "commit": max(a.commit for a in p.live)}
            | {"attempt": p.latest.number, "published_attempt": p.published and p.published.number}
            | {"judged_at": p.latest.at, "inexact": inexact.get(p.latest.day, 0), "expired": p.latest.expired}
            for p in given
        ]
        values, types = sql.text(json.dumps(days, default=str)), sql.text(json.dumps([_DAYS]))
        return Rows(f"(SELECT unnest(from_json({values}, {types}), recursive := true))", len(days))


def _stage_of(table: str) -> str:
    return table.partition("_")[0]


def _types(contract: Contract) -> Mapping[str, str]:
    return {name: column.type for name, column in contract.columns.items()}


def _each(days: Iterable[date]) -> str:
    return f"unnest({sql.days(days)})"
