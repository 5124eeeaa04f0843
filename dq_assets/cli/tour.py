"""What `dq demo` writes, and what it says afterwards."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dq_assets import example
from dq_assets.cli.app import DATA_FAILED, say
from dq_assets.cli.render import Count, count_names, headline, print_table
from dq_assets.errors import DqError
from dq_assets.example.defects import NEW_TYPE, TRUNCATED
from dq_assets.example.files import CONTRACT, FEED, contract_text
from dq_assets.example.score import score
from dq_assets.findings import DayReport
from dq_assets.ledger.store import Store
from dq_assets.locations import write_if_changed
from dq_assets.project import Project

# Says which example this feed's deliveries are, whatever a person has tried on them since.
MARKER = Path("landing", FEED, ".demo")


def default_folder() -> Path:
    here = Path(os.environ.get("DQ_PROJECT") or ".")
    untouched = (here / CONTRACT).is_file() and (here / CONTRACT).read_bytes() == contract_text().encode()
    return here if (here / MARKER).exists() or (untouched and not (here / MARKER).parent.exists()) else Path("demo")


def set_up(root: Path, traffic: example.Traffic) -> example.Month:
    """Add those of the example's files that are absent. None is overwritten."""
    with tempfile.TemporaryDirectory() as draft:
        month = example.write_example(Path(draft), traffic.seed, traffic.rhythm)
        files = {path.relative_to(draft): path.read_bytes() for path in Path(draft).rglob("*") if path.is_file()}
    if not (root / MARKER).exists() and (theirs := _in_the_way(root, files)):
        raise DqError(f"{theirs} is not the example's, so nothing was written. Name a new folder: dq demo DIR")
    which = f"--seed {traffic.seed}{' --rhythm' * traffic.rhythm}"
    if (root / MARKER).exists() and (theirs := (root / MARKER).read_text()) != which:
        raise DqError(f"{root} has the example of `{theirs}`. For another, name a new folder: dq demo DIR {which}")
    write_if_changed(root / MARKER, which.encode())
    # Manifests sort last, which is when a running sensor must see them.
    for name in sorted(files, key=lambda name: name.parts[0] == "manifests"):
        if not (root / name).exists():
            write_if_changed(root / name, files[name])
    if not (root / "dbt_project").exists():
        _copy_dbt_project(root / "dbt_project")
    return month


def _in_the_way(root: Path, files: dict[Path, bytes]) -> Path | str | None:
    patterns = [f"contracts/{FEED}.*", f"landing/{FEED}/**/*", f"manifests/{FEED}/*", "references/accounts.*"]
    for path in (path for pattern in patterns for path in sorted(root.glob(pattern))):
        if path.is_file() and path.read_bytes() != files.get(path.relative_to(root)):
            return path
    if not any(root.glob("contracts/*.y*ml")):
        return None
    project = Project.load(root)
    if project.paths.get(FEED, project.root / CONTRACT) != project.root / CONTRACT:
        return project.paths[FEED]
    if project.state.exists() and not any(root.glob(f"landing/{FEED}/*")):
        with Store.open(project) as store:
            if FEED in store.ledger.heads():
                return f"The history of `{FEED}` in {project.state}"
    return None


def _copy_dbt_project(target: Path) -> None:
    package = Path(example.__file__).parent
    # A wheel has it in the package, and a checkout at the top.
    source = package / "dbt_project" if (package / "dbt_project").is_dir() else package.parents[1] / "dbt_project"
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        # Contents alone: a read-only install must not give a read-only copy.
        for path in filter(Path.is_file, source.rglob("[!.]*")):
            if (name := path.relative_to(source)).parts[0] not in ("target", "logs"):
                write_if_changed(Path(folder, target.name, name), path.read_bytes())
        shutil.move(Path(folder, target.name), target)


def print_result(project: Project) -> None:
    with Store.open(project) as store:
        reports = {report.day: report for report in store.ledger.reports(FEED, failures_only=True)}
    held = [report for report in reports.values() if report.verdict == "held"]
    say(f"{FEED}: {len(reports) - len(held)} days accepted, {len(held)} held. September has nine planted defects:\n")
    print_table(
        ["day", "defect", "verdict", "accepted", "duplicates", "quarantined", "held", "failed checks"],
        ([d.day, d.description, *_cells(reports[d.day])] for d in example.DEFECTS if d.day in reports),
    )
    say(["", *map(headline, held)] if held else [])
    total = {
        name: sum(vars(r.counts)[name] for r in reports.values())
        for name in count_names(vars(r.counts) for r in reports.values())
    }
    delivered = total.pop("delivered")
    say(f"\n{delivered:,} rows delivered = {' + '.join(f'{count:,} {name}' for name, count in total.items())}")
    say(f"dbt is built, and its tests pass. The alerts are in {os.path.relpath(project.state / 'alerts.jsonl')}.")


def play_repair(root: Path, month: example.Month) -> None:
    """The month's recovery, through the commands that a person would type."""
    say("\nThe producer sends the truncated, the shifted and the silent day again.")
    month = example.send_again(root, month)
    _type(root, "run", FEED)
    say(f"\nThe contract gains the type `{NEW_TYPE}`, and `type` as an alias of event_type.")
    example.amend_contract(root)
    _type(root, "replay", FEED)
    result = score(Project.load(root), month)
    say(
        f"\nAgainst the truth: {result.bad_published:,} bad rows published, {result.good_missing:,} good rows missing, "
        f"{len(result.days_held)} days held."
    )


def _type(root: Path, *words: str) -> None:
    print(f"$ dq {shlex.join(words)}", flush=True)
    done = subprocess.run([sys.executable, "-m", "dq_assets", "--project", root, *words])
    if done.returncode not in (0, DATA_FAILED):
        raise DqError(f"`dq {words[0]}` could not run, so the repair stops here.")


def what_to_try(project: Project) -> list[str]:
    dq = "dq" if project.root == Path.cwd().resolve() else f"dq --project {shlex.quote(os.path.relpath(project.root))}"
    if not shutil.which("dq"):
        # As after `make demo`, which activates no environment.
        dq = shlex.quote(os.path.relpath(Path(sys.executable).with_name("dq"))) + dq.removeprefix("dq")
    query = '"from fct_daily_event_metrics order by all limit 5"'
    commands = [f"show {FEED} {TRUNCATED.day}", "status", f"sql {query}", "report", "ui"]
    return ["", "Try next:", *(f"  {dq} {command}" for command in commands)]


def _cells(report: DayReport) -> list[object]:
    c = report.counts
    failed = ", ".join(finding.check for finding in report.failures) or "none, now that the day is whole"
    return [report.verdict, *map(Count, [c.accepted, c.duplicates, c.quarantined, c.held]), failed]
