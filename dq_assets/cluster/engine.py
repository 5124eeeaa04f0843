"""The driver's side of `engine: spark`. Rows stay on the executors."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from dq_assets.cluster import inspection, site
from dq_assets.cluster.inspection import REPORT, Order, Piece, Report, Tables
from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.engines.spark.connection import SparkConnection
from dq_assets.engines.spark.session import Cluster
from dq_assets.settings import Spark, expand, values_in
from dq_assets.sources.manifest import parse_manifest
from dq_assets.steps.examine import Inspected, Parcel
from dq_assets.steps.references import FeedRows
from dq_assets.store import Store
from dq_assets.store.partitions import ACCEPTED, ALL, Part, files_of, sizes
from dq_assets.store.records import Archived, Attempt, Decision, Delivery

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Small stored files are read together, up to about this many rows in a task.
TASK_ROWS = 1_000_000

# SQL for the stored rows of some attempts, as the methods of `Partitions` give it.
Relation = Callable[[Iterable[Attempt], Contract, Iterable[Part]], str]


class SparkEngine:
    def __init__(
        self, store: Store, contract: Contract, local: duck.Connection, scratch: Path, feeds: FeedRows
    ) -> None:
        """`local` is asked only for the types of columns."""
        project, zone = store.project, contract.delivery.timezone
        assert project.settings.spark
        self.connection = SparkConnection(_cluster(project.settings.spark), zone)
        self._store, self._contract, self._local, self._scratch, self._feeds = store, contract, local, scratch, feeds
        self._site = site.Site(str(project.lasting), str(scratch), project.memory_limit, zone, site.release())
        self._archive, self._scans = store.archive(contract.name), count()

    def unpack(self, delivery: Delivery, verify: bool) -> Parcel:
        """Only the manifest is fetched. Each task fetches its own file, and always verifies it."""
        manifest = None
        if listing := delivery.manifest:
            manifest = parse_manifest(self._archive.fetch(listing, self._scratch, verify).read_bytes(), listing.name)
        return Parcel([], manifest, {file.name: file.sha256 for file in delivery.files})

    def inspect(self, day: date, parcel: Parcel, decided: list[Decision]) -> Inspected:
        order = Order(self._site, self._contract, day, parcel.manifest, self._tables(day), decided)
        files = [(Archived(name, sha256), self._archive.key(sha256)) for name, sha256 in parcel.digests.items()]
        pieces = [Piece(number, [file]) for number, file in enumerate(files)] or [Piece(0, [])]
        reports = self._read(order, pieces)
        found = inspection.as_one(order, reports)
        if not found.tested and any(report.tested for report in reports):
            # One file's columns hold the whole day untested, which the other files' tasks could not know.
            self._read(replace(order, tested=False), pieces)
        return found

    def load(self, attempt: Attempt) -> None:
        self.connection.clear()
        rows = self._stored(self._store.partitions.judged, [attempt], attempt.contract, ALL)
        self._set_judged(self.connection.cache(rows))

    def comparable(self, attempts: list[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        return self._view(self._stored(self._store.partitions.comparable, attempts, contract, parts))

    def keys(self, attempts: list[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        return self._view(self._stored(self._store.partitions.keys, attempts, contract, parts))

    def write(self, attempt: Attempt, rows: str) -> dict[str, int]:
        task = partial(site.write, self._site, attempt.contract, attempt.rows, rows)
        return dict(self.connection.collect(self.connection.consume("settled", task, site.WRITTEN)))

    def rest(self) -> None:
        self.connection.clear()

    def _tables(self, day: date) -> Tables:
        folder, names = self._store.project.references, inspection.referenced(self._contract)
        feeds = {name: rows for name in names if (rows := self._feeds(name, day))}
        versions = {name: inspection.version_of(folder, name) for name in names if name not in feeds}
        return Tables(str(folder), feeds, versions)

    def _read(self, order: Order, pieces: list[Piece]) -> list[Report]:
        """Collecting the reports fills the cache, so each file is read once."""
        connection = self.connection
        connection.clear()
        schema = self._schema(self._store.partitions.judged, order.contract).append(pa.field(REPORT, pa.binary()))
        rows = connection.cache(connection.spread(pieces, partial(inspection.inspect_piece, order), schema))
        reports = connection.collect(rows.select(REPORT).where(rows[REPORT].isNotNull()))
        self._set_judged(rows.where(rows[REPORT].isNull()).drop(REPORT))
        return sorted((pickle.loads(report) for (report,) in reports), key=lambda report: report.number)

    def _set_judged(self, rows: "DataFrame") -> None:
        self.connection.name("judged", rows)
        self.connection.note_types(rows)

    def _stored(
        self, relation: Relation, attempts: list[Attempt], contract: Contract, parts: Iterable[Part]
    ) -> "DataFrame":
        parts = list(parts)
        queries = [relation(share, contract, parts) for share in _shares(attempts, parts)]
        return self.connection.spread(queries, partial(site.scan, self._site), self._schema(relation, contract))

    def _schema(self, relation: Relation, contract: Contract) -> pa.Schema:
        return self._local.sql(f"FROM {relation([], contract, ALL)}").to_arrow_table().schema

    def _view(self, rows: "DataFrame") -> str:
        name = f"stored_{next(self._scans)}"
        self.connection.name(name, rows)
        return name


def _cluster(spark: Spark) -> Cluster:
    secrets = tuple(value for text in [spark.master, *spark.conf.values()] for value in values_in(text))
    return Cluster(expand(spark.master), {key: expand(value) for key, value in spark.conf.items()}, secrets)


def _shares(attempts: list[Attempt], parts: list[Part]) -> Iterator[list[Attempt]]:
    """The attempts' files, divided among tasks. Each attempt that is given has just one of its files."""
    share, rows = [], 0.0
    for attempt in attempts:
        for part in parts:
            for ending in (endings := files_of(attempt, [part])):
                share.append(replace(attempt, files=(ending,)))
                rows += sizes(attempt.counts)[part] / len(endings)
                if rows >= TASK_ROWS:
                    yield share
                    share, rows = [], 0.0
    if share:
        yield share
