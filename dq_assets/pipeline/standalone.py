"""The gate for files or a data frame, with no project, baseline or Dagster."""

import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dq_assets import locations
from dq_assets.checks.verdict import holding
from dq_assets.contract import Contract, load_contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.file_names import finished_name, in_order, shown_name
from dq_assets.findings import Counts, DayReport, Finding, Verdict
from dq_assets.pipeline.assess import assess
from dq_assets.readers.pgp import Keyring
from dq_assets.rows.stages import Origin, finished, stage
from dq_assets.scratch import temporary_folder
from dq_assets.sources import landing
from dq_assets.sources.manifest import Manifest, hash_of, parse_manifest
from dq_assets.steps.opening import opened
from dq_assets.steps.references import find_table, tables_of
from dq_assets.steps.submission import File, Submission

if TYPE_CHECKING:
    import pandas as pd

Location = str | os.PathLike[str]
OUTPUTS = ("accepted", "quarantined", "duplicates", "held")
# The parts of the checks' advice that name a repair. Only a project has days and rows to repair.
_REPAIRS = re.compile(
    r",? and replay (?:the day|it)"
    r"|, or (?:promote or discard them|discard these rows|release it if they are sound)"
    r"|, or give them the value with `dq promote --set`"
    r"| (?:If they are real, release it|If its rows are right, release the day)\."
    r"|(?<=belong to the day, )release it; "
)


@dataclass(frozen=True)
class Checked:
    """A finished check whose rows are still in the engine."""

    contract: Contract
    report: DayReport
    engine: DuckEngine
    queries: dict[str, str]
    # The columns that have one text in every row.
    constants: dict[str, str]

    def write(self, folder: Path) -> None:
        """All four files are replaced, so that none is left over from an earlier check."""
        folder.mkdir(parents=True, exist_ok=True)
        engine = self.engine
        for name, query in self.queries.items():
            path = folder.resolve() / f"{name}.parquet"
            written = duck.write_parquet(engine.connection, query, path, engine.row_size, self.constants)
            if written != getattr(self.report.counts, name):
                raise AssertionError(
                    f"{written:,} rows were written as {name}, but the counts are {self.report.counts}."
                )


@dataclass(frozen=True)
class CheckResult:
    """What `check` gives: the verdict, and the rows as pandas frames with the views' columns."""

    report: DayReport
    accepted: "pd.DataFrame"
    quarantined: "pd.DataFrame"
    duplicates: "pd.DataFrame"
    held: "pd.DataFrame"

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def counts(self) -> Counts:
        return self.report.counts

    @property
    def findings(self) -> list[Finding]:
        return self.report.findings

    def to_json(self) -> dict[str, Any]:
        """What `dq check --json` prints."""
        return self.report.to_json()


def check(
    contract: Contract | Location,
    data: "Location | Sequence[Location] | pd.DataFrame",
    *,
    references: Location | None = None,
    manifest: Location | None = None,
    as_of: datetime | date | str | None = None,
) -> CheckResult:
    """Judge files, or a pandas frame, as one delivery. Bad data gives findings; a bad set-up raises `DqError`."""
    import pandas as pd

    from dq_assets.pipeline import frames

    with tempfile.TemporaryDirectory(prefix="dq-") as folder:
        if isinstance(data, pd.DataFrame):
            contract_path = None if isinstance(contract, Contract) else Path(contract)
            references = references or default_references(contract_path)
            loaded = load_contract(contract_path) if contract_path else contract
            assert isinstance(loaded, Contract)
            unwrapped = dict.fromkeys(["format", "member", "decrypt"])
            contract = loaded.model_copy(update={"delivery": loaded.delivery.model_copy(update=unwrapped)})
            data = frames.save(data, Path(folder) / "dataframe.parquet")
        files = [data] if isinstance(data, str | os.PathLike) else list(data)
        if not all(isinstance(file, str | os.PathLike) for file in files):
            raise DqError(
                "`data` is a file, a list of files or a pandas frame. For records, pass pd.DataFrame(records)."
            )
        with checking(contract, files, references, manifest, as_of) as checked:
            rows = {name: frames.fetch(checked.engine.connection, query) for name, query in checked.queries.items()}
            return CheckResult(checked.report, **rows)


@contextmanager
def checking(
    contract: Contract | Location,
    files: Sequence[Location],
    references: Location | None = None,
    manifest: Location | None = None,
    as_of: datetime | date | str | None = None,
    memory_limit: str | None = None,
) -> Iterator[Checked]:
    folder = Path(references or default_references(None if isinstance(contract, Contract) else Path(contract)))
    home = contract_home(None if isinstance(contract, Contract) else Path(contract))
    contract = contract if isinstance(contract, Contract) else load_contract(Path(contract))
    keyring = Keyring.of(home, contract.delivery.decrypt)
    day, moment = _day_and_moment(contract, as_of)
    named_day = None if as_of else _day_in_paths(contract, files)
    day = named_day or day
    with duck.machine_limits(), temporary_folder() as scratch, duck.connect() as connection:
        limit = memory_limit or os.environ.get("DQ_MEMORY_LIMIT") or duck.DEFAULT_MEMORY_LIMIT
        engine = DuckEngine(connection, scratch, limit, contract.delivery.timezone)
        paths = [_spooled(Path(file), Path(scratch, "piped", str(number))) for number, file in enumerate(files)]
        named, listing = _named_files(paths, Path(manifest) if manifest else None)
        tables = {name: reference_file(folder, name) for name in tables_of(contract)}
        before = list(map(locations.stamp_of, named.values()))
        hashed, dated = _hashed(named, listing), bool(as_of or named_day)
        submission = Submission(contract, day, moment, hashed, listing, tables, dated=dated)
        found = assess(engine, opened(engine, submission, keyring), None)
        if before != list(map(locations.stamp_of, named.values())):
            raise DqError("A file changed while it was read. Check it again when the producer has finished writing.")
        verdict: Verdict = "held" if holding(found.findings) else "accepted"
        counts = found.sorted.counts.under(verdict)
        rows = finished(contract, Origin(day, 1, "", "check", datetime.now(UTC)), verdict, found.sorted.rows)
        same = {name: name for name in contract.columns}
        queries = {name: stage(name, rows, contract, contract, same) for name in OUTPUTS}
        findings = found.with_values(engine, contract, list(map(_without_repairs, found.findings)))
        report = DayReport(contract.name, day, verdict, counts, counts.accepted, findings)
        yield Checked(contract, report, engine, queries, found.tested.constants)


def _without_repairs(finding: Finding) -> Finding:
    words = (_REPAIRS.sub("", piece) if isinstance(piece, str) else piece for piece in finding.words)
    return replace(finding, words=tuple(words))


def contract_home(contract: Path | None) -> Path:
    """What the paths in a contract start from: its project, or else its own folder, or else the current one."""
    folder = contract.resolve().parent if contract else Path()
    return folder.parent if folder.name == "contracts" else folder


def default_references(contract: Path | None) -> Path:
    """`references/` beside the contract, or beside its folder as in a project, or else in the current folder."""
    near = [folder / "references" for folder in contract.resolve().parents[:2]] if contract else []
    return next((folder for folder in near if folder.is_dir()), Path("references"))


def reference_file(folder: Path, table: str) -> File:
    path = find_table(folder, table)
    return File(path.name, str(path))


def _hashed(named: dict[str, Path], manifest: Manifest | None) -> list[File]:
    """A file is hashed only if another of its size could be its copy, or a manifest does not list every file."""
    sizes = Counter(path.stat().st_size for path in named.values())
    unlisted = manifest is not None and not named.keys() <= set(manifest.names)
    return [
        File(name, str(path), hash_of(path, "sha256") if unlisted or sizes[path.stat().st_size] > 1 else "")
        for name, path in named.items()
    ]


def _named_files(paths: list[Path], manifest_path: Path | None) -> tuple[dict[str, Path], Manifest | None]:
    for path in [*paths, *filter(None, [manifest_path])]:
        if not path.is_file():
            advice = " Name the files in it, such as FOLDER/*." if path.is_dir() else ""
            raise DqError(f"{path} is not a file.{advice}" if path.exists() else f"{path} does not exist.")
    # A file that is named alone is meant, whatever it is called.
    if unfinished := [path for path in paths if finished_name(path.name) is not None and len(paths) > 1]:
        raise DqError(
            f"{unfinished[0]} is named like an unfinished upload. Check the files when it has landed, or leave it out."
        )
    manifest = parse_manifest(landing.read_manifest(manifest_path), manifest_path.name) if manifest_path else None
    # `dq check CONTRACT day/*` sweeps up markers, and may sweep up the manifest.
    meant = (path for path in paths if landing.is_data(path) or finished_name(path.name))
    data = [path.absolute() for path in meant if not (manifest_path and path.samefile(manifest_path))]
    folder = Path(os.path.commonpath([path.parent for path in data])) if data else Path()
    named = {}
    for path in data:
        listed = (name for name in (manifest.names if manifest else []) if path.as_posix().endswith(f"/{name}"))
        named[max(listed, key=len, default=shown_name(path.relative_to(folder)))] = path
    return in_order(named), manifest


def _spooled(path: Path, folder: Path) -> Path:
    """A pipe, or `-` for standard input, can be read only once, and the reader needs more."""
    if str(path) != "-" and not path.is_fifo():
        return path
    folder.mkdir(parents=True)
    with (
        (folder / "stdin").open("wb") as copy,
        nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as pipe,
    ):
        shutil.copyfileobj(pipe, copy)
    return folder / "stdin"


def _day_in_paths(contract: Contract, files: Sequence[Location]) -> date | None:
    """The day that a header record or a member must have, if the files' names fit `delivery.files` and agree."""
    delivery = contract.delivery
    if not ((delivery.preamble and delivery.preamble.day) or "{day" in (delivery.member or "")):
        return None
    steps = contract.files_pattern.split("/")
    dated = next(at for at, step in enumerate(steps) if "{day" in step)
    pattern = DayPattern("/".join(["**", *steps[dated:]]))
    days = {pattern.day_of(Path(file).absolute().as_posix()) for file in files}
    return days.pop() if len(days) == 1 else None


def _day_and_moment(contract: Contract, as_of: datetime | date | str | None) -> tuple[date, datetime]:
    """A date alone means the end of that day, and a time with no offset is in the contract's zone."""
    if isinstance(as_of, str):
        try:
            as_of = date.fromisoformat(as_of) if len(as_of) <= len("2026-09-01") else datetime.fromisoformat(as_of)
        except ValueError:
            raise DqError(f"`{as_of}` is not a time. Write it like 2026-09-01 or 2026-09-01T06:00Z.") from None
    as_of = as_of or datetime.now(UTC)
    if not 1 < as_of.year < 9999:
        raise DqError(f"{as_of} is too near the end of the calendar to judge a day at.")
    if not isinstance(as_of, datetime):
        return as_of, contract.end_of(as_of)
    moment = as_of.astimezone(contract.zone) if as_of.tzinfo else as_of.replace(tzinfo=contract.zone)
    return moment.date(), moment
