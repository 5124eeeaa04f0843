"""The task that reads one delivered file and tests its rows, and the merging of such tasks' reports."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pyarrow as pa

from dq_assets import locations
from dq_assets.cluster.site import Site, batches
from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.readers import Reading, Source, read_files
from dq_assets.readers.files import merged
from dq_assets.rows import columns
from dq_assets.sources.manifest import Manifest, compare, hash_of
from dq_assets.sources.manifest_sums import Totals, position_of, totals_of
from dq_assets.steps import decisions
from dq_assets.steps.examine import NO_MANIFEST, Inspected, apply_rules, is_testable
from dq_assets.steps.references import References, find_table
from dq_assets.store.archive import fetch_archived
from dq_assets.store.records import Archived, Decision

# A task's last row has its report here, and nothing else. Being a row, the report is counted exactly when the
# file's rows are, however often Spark runs the task. No contract may name a column `_raw:…`.
REPORT = "_raw::report"


@dataclass(frozen=True)
class Tables:
    """Where a day's reference rows are."""

    folder: str
    # A feed's contract, and SQL for its accepted rows.
    feeds: dict[str, tuple[Contract, str]]
    # Each file as the driver saw it, so that all of a day's files are tested against the same one.
    versions: dict[str, tuple[int, float]]


@dataclass(frozen=True)
class Order:
    """What is the same for each of a day's files."""

    site: Site
    contract: Contract
    day: date
    manifest: Manifest | None
    tables: Tables
    decided: list[Decision]
    tested: bool = True


@dataclass(frozen=True)
class Piece:
    number: int
    # The file and its key in the archive. A day with no files still has a task, which tries its references.
    files: list[tuple[Archived, str]]


@dataclass(frozen=True)
class Report:
    number: int
    reading: Reading
    tested: bool
    advice: dict[str, str]
    sizes: dict[str, int] = field(default_factory=dict)
    # By file and algorithm.
    hashes: dict[tuple[str, str], str] = field(default_factory=dict)
    # By the column's position.
    totals: dict[int, Totals] = field(default_factory=dict)


def referenced(contract: Contract) -> list[str]:
    checks = checks_of(contract)
    return [
        entry.references.table for entry in contract.referential_integrity if checks[entry.check].action != "ignore"
    ]


def version_of(folder: Path, table: str) -> tuple[int, float]:
    """Without the inode, which differs between the machines that mount a folder."""
    status = find_table(folder, table).stat()
    return status.st_size, status.st_mtime


def inspect_piece(order: Order, piece: Piece) -> Iterator[pa.RecordBatch]:
    contract, entries = order.contract, order.manifest.entries if order.manifest else []
    with order.site.open() as (connection, scratch):
        references = _references(connection, order, scratch)
        paths = {f.name: fetch_archived(order.site.files, key, f, scratch, verify=True) for f, key in piece.files}
        sources = [Source(name, path) for name, path in paths.items()]
        reading = read_files(connection, contract, order.day, sources, scratch, first=piece.number)

        hashes = {(file.name, "sha256"): file.sha256 for file, _ in piece.files}
        algorithms = {algorithm for entry in entries for algorithm in entry.hashes} - {"sha256"}
        hashes |= {(name, algorithm): hash_of(paths[name], algorithm) for name in paths for algorithm in algorithms}
        summed = {position_of(contract, name) for entry in entries for name in entry.sums}
        totals = {at: totals_of(connection, contract, at) for at in summed if at is not None}

        tested = order.tested and is_testable(contract, reading)
        advice = apply_rules(connection, contract, order.day, references, tested)
        if tested:
            decisions.apply_to_rows(connection, contract, order.decided)
        advice = {check: words for check, words in advice.items() if words and _any_fails(connection, check)}
        sizes = {name: path.stat().st_size for name, path in paths.items()}
        report = Report(piece.number, reading, tested, advice, sizes, hashes, totals)

        rows = f"SELECT {columns.judged(contract)}, NULL::BLOB FROM judged"
        yield from batches(connection, rows)
        *others, last = connection.sql(f"{rows} LIMIT 0").to_arrow_table().schema
        cells = [*(pa.nulls(1, other.type) for other in others), pa.array([pickle.dumps(report)], last.type)]
        yield pa.record_batch(cells, schema=pa.schema([*others, last]))


def as_one(order: Order, reports: list[Report]) -> Inspected:
    """What `inspect` would have found in all the files together. `reports` are in the files' order."""
    reading = merged(order.contract, [report.reading for report in reports])
    sizes = {name: size for report in reports for name, size in report.sizes.items()}
    hashes = {which: value for report in reports for which, value in report.hashes.items()}

    def totals_at(position: int) -> Totals:
        each = [report.totals[position] for report in reports]
        return None if None in each else {file: total for totals in each for file, total in (totals or {}).items()}

    manifest = NO_MANIFEST
    if order.manifest:
        manifest = compare(order.contract, order.manifest, reading, sizes, lambda *which: hashes[which], totals_at)
    # A finding names the first row that fails, so it takes the advice of that row's file.
    advice = {check: words for report in reversed(reports) for check, words in report.advice.items()}
    tested = is_testable(order.contract, reading)
    return Inspected([*reading.findings, manifest], sum(reading.rows.values()), tested, advice)


def _references(connection: duck.Connection, order: Order, scratch: Path) -> dict[int, str]:
    tables, folder = order.tables, locations.locate(Path(), order.tables.folder)
    loaded = References(connection, order.contract, folder, scratch, lambda name, _: tables.feeds.get(name))
    relations = loaded.on(order.day)
    for table, seen in tables.versions.items():
        if version_of(folder, table) != seen:
            raise DqError(f"The reference table `{table}` changed while the day was judged. Run again.")
    return relations


def _any_fails(connection: duck.Connection, check: str) -> bool:
    fails = f"list_contains(list_concat(_failed, _warned), {sql.text(check)})"
    return bool(duck.scalar(connection, f"SELECT bool_or({fails}) FROM judged WHERE _decision IS NULL"))
