"""Reading a delivery's files and testing each row by itself. On Spark, each file is a task."""

import math
from dataclasses import dataclass, replace
from functools import partial

from dq_assets.checks.verdict import apply_policy, holding
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, skipped
from dq_assets.readers import Reading, read_files, report
from dq_assets.readers.files import merged
from dq_assets.readers.marks_shown import Shown, marks_shown
from dq_assets.readers.model import Ending, Loaded
from dq_assets.readers.offsets_shown import NO_OFFSET, offsets_shown
from dq_assets.readers.renamed_keys import without_stand_ins
from dq_assets.rows import columns
from dq_assets.rows.erased import Mark
from dq_assets.rows.versions import Version
from dq_assets.sources.control_figures import with_records
from dq_assets.sources.manifest import compare, hash_of
from dq_assets.sources.manifest_sums import Totals, position_of, totals_of
from dq_assets.steps.bundle_manifest import compare_opened
from dq_assets.steps.keep_out import without_erased
from dq_assets.steps.references import load_references
from dq_assets.steps.submission import File, Submission, files_in_force
from dq_assets.steps.validate import FAILS, Validated, validate

# In a day this small, planning a query costs more than running it.
SMALL_DAY_CELLS, SMALL_DAY_BYTES = 100_000, 16 << 20


@dataclass(frozen=True)
class Tested:
    """A delivery's rows, each with the rules that it fails."""

    # It has the columns of `columns.tested`, and then `columns.WAIVED` and `sql.CONTENT`.
    rows: Relation
    # The readers' own count of the records.
    delivered: int
    # Those of `readable`, `schema` and `manifest`.
    findings: list[Finding]
    # False when a file surely lacks a column. Then no rule runs, and every row is held.
    ran_rules: bool
    # For some rules, a sentence that follows a failure.
    advice: dict[str, str]
    # What the readers learnt about each file, by its name.
    loaded: dict[str, Loaded]
    # By file, the lines whose records are erased. They count as delivered, and are not among the rows.
    erased: dict[str, list[int]]
    # The values by which other rows depend on those that were taken out just now.
    spared: list[Mark]
    # In a feed of updates, the versions that those rows were.
    versions: list[Version]
    # What each file shows of its decimal mark, by its name.
    marks: dict[str, Shown]
    # What each column of times shows of its offsets, by its name.
    offsets: dict[str, str]
    # The query behind `rows`, where that is on this process's DuckDB and leaves no erased row out.
    query: Validated | None = None

    @property
    def endings(self) -> dict[str, Ending]:
        """How each text file ends, by its name."""
        return {name: file.ending for name, file in self.loaded.items() if file.ending}

    @property
    def constants(self) -> dict[str, str]:
        """The columns that have one text in every row."""
        return {"_file": min(self.loaded)} if len(self.loaded) == 1 else {}

    @property
    def as_if_sound(self) -> Relation:
        """The same rows, quicker to scan. Of one that fails a rule, it has only the place and the values right."""
        return f"(SELECT {self.query.columns} FROM {self.query.as_if_sound})" if self.query else self.rows

    def failing_or(self, condition: str) -> Relation:
        """The rows that fail a rule, are warned of, or meet a condition."""
        return self.query.failing_or(condition) if self.query else self.where(f"{FAILS} OR {condition}")

    def where(self, condition: str) -> Relation:
        return self.query.where(condition) if self.query else f"(SELECT * FROM {self.rows} WHERE {condition})"


@dataclass(frozen=True)
class _Share:
    """What a task learnt about its files."""

    reading: Reading
    ran_rules: bool
    advice: dict[str, str]
    sizes: dict[str, int]
    # By file and algorithm.
    hashes: dict[tuple[str, str], str]
    # By the column's position.
    totals: dict[int, Totals]
    erased: dict[str, list[int]]
    spared: list[Mark]
    versions: list[Version]
    marks: dict[str, Shown]
    offsets: dict[str, str]
    query: Validated


def read(engine: Engine, submission: Submission) -> Tested:
    contract = submission.contract
    shares = engine.shares(list(enumerate(submission.in_force)), lambda file: math.inf)
    like = columns.empty(contract, {columns.WAIVED: "VARCHAR[]", sql.CONTENT: "BIGINT"})
    rows, found = engine.map(partial(_read_share, submission, True), shares, like)
    reading = merged(contract, [share.reading for share in found])
    ran_rules = _has_the_columns(contract, reading)
    if not ran_rules and any(share.ran_rules for share in found):
        # One file's columns hold the whole day untested, which the other files' tasks could not know.
        rows, _ = engine.map(partial(_read_share, submission, False), shares, like)
    query = found[0].query if rows == found[0].query.where() else None
    findings = {finding.check: finding for finding in [*reading.findings, _manifest(submission, reading, found)]}
    if submission.refused:
        # A release is for the reasons that a person has seen, so the readers' own stay in the message.
        own = [findings["readable"].message] if findings["readable"].holds else []
        findings["readable"] = failed("readable", " ".join([*submission.refused[:5], *own]))
    # A finding names the first row that fails, so it takes the advice of that row's file.
    advice = {check: words for share in reversed(found) for check, words in share.advice.items()}
    erased = {name: lines for share in found for name, lines in share.erased.items()}
    unread = sum(len(file.erased) for file in submission.in_force if file.rewritten and file.name in reading.rows)
    delivered, spared = sum(reading.rows.values()) + unread, [mark for share in found for mark in share.spared]
    versions = [version for share in found for version in share.versions]
    marks = {name: sign for share in found for name, sign in share.marks.items()}
    offsets = sorted((pair for share in found for pair in share.offsets.items()), key=lambda pair: pair[1] == NO_OFFSET)
    return Tested(
        rows,
        delivered,
        list(findings.values()),
        ran_rules,
        advice,
        reading.loaded,
        erased,
        spared,
        versions,
        marks,
        dict(offsets),
        query,
    )


def _read_share(
    submission: Submission, run_rules: bool, engine: DuckEngine, share: list[tuple[int, File]]
) -> tuple[Relation, _Share]:
    contract, entries = submission.contract, submission.manifest.entries if submission.manifest else []
    references = load_references(engine, contract, submission.tables, submission.day)
    sources, delivered = [file.fetch(engine) for _, file in share], engine.name()
    first = share[0][0] if share else 0
    reading = read_files(
        engine.connection,
        contract,
        submission.day,
        sources,
        engine.scratch,
        delivered,
        first,
        short_path=True,
        expect_rows_of=engine.expect_rows_of,
    )

    paths = {source.name: source.path for source in sources}
    hashes = {(file.name, "sha256"): file.sha256 for _, file in share if file.sha256}
    stated = {(name, algorithm) for algorithm in {a for entry in entries for a in entry.hashes} for name in paths}
    hashes |= {(name, algorithm): hash_of(paths[name], algorithm) for name, algorithm in stated - set(hashes)}
    summed = {position_of(contract, name) for entry in entries for name in entry.sums}
    summed |= (
        {position_of(contract, name) for name in contract.delivery.footer.sums} if contract.delivery.footer else set()
    )
    totals = {at: totals_of(engine.connection, contract, at, delivered) for at in summed if at is not None}
    sizes = {name: path.stat().st_size for name, path in paths.items()}

    marks = marks_shown(engine.connection, contract, delivered, reading.rows)
    offsets = offsets_shown(engine.connection, contract, delivered, submission.day, reading.loaded.values())
    run_rules = run_rules and _has_the_columns(contract, reading)
    small = is_small(engine, contract, sum(reading.rows.values()))
    query, advice = validate(engine, submission, delivered, reading.split, references, run_rules, small)
    rows, erased, spared, versions = without_erased(
        engine, submission, [f for _, f in share if f.name in reading.rows], query.where(), run_rules
    )
    return rows, _Share(
        reading, run_rules, advice, sizes, hashes, totals, erased, spared, versions, marks, offsets, query
    )


def is_small(engine: Engine, contract: Contract, rows: int) -> bool:
    return rows * len(contract.columns) <= SMALL_DAY_CELLS and rows * engine.local.row_size <= SMALL_DAY_BYTES


def _has_the_columns(contract: Contract, reading: Reading) -> bool:
    """Whether an unknown key stands in for a column is left to the feed's other days, so the rules run either way."""
    loaded = {name: without_stand_ins(file, lambda _: True) for name, file in reading.loaded.items()}
    return "schema" not in holding(apply_policy(contract, [report.schema(loaded, len(contract.columns))]))


def _manifest(submission: Submission, reading: Reading, shares: list[_Share]) -> Finding:
    def totals_at(position: int) -> Totals:
        each = [share.totals[position] for share in shares]
        return None if None in each else {file: total for totals in each for file, total in (totals or {}).items()}

    contract, found = submission.contract, skipped("manifest", "There is no manifest to compare with.")
    if manifest := submission.manifest:
        replaced = {file.name for file in submission.files} - {
            f.name for f in files_in_force(contract, submission.files)
        }
        manifest = replace(manifest, entries=[entry for entry in manifest.entries if entry.name not in replaced])
        sizes = {name: size for share in shares for name, size in share.sizes.items()}
        hashes = {which: value for share in shares for which, value in share.hashes.items()}
        if submission.opened:
            found = compare_opened(contract, manifest, reading, submission.opened, totals_at)
        else:
            found = compare(contract, manifest, reading, sizes, lambda *which: hashes[which], totals_at)
    return with_records(found, contract, submission.day if submission.dated else None, reading, totals_at)


def without_copied_files(submission: Submission, tested: Tested) -> Relation:
    if not submission.copies:
        return tested.rows
    return f"(SELECT * FROM {tested.rows} WHERE _file NOT IN ({sql.texts(submission.copies)}))"
