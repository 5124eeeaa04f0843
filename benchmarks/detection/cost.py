"""What measuring values adds to `dq run` on a day of a million rows: `python -m benchmarks.detection.cost`."""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from benchmarks.speed.data import FIRST_DAY, land, start_project
from dq_assets.authoring.rehearsal import rehearse
from dq_assets.pipeline.assess import sort_rows
from dq_assets.project import Project
from dq_assets.steps.profile_echoes import measure_echoes
from dq_assets.steps.profile_looks import measure_looks
from dq_assets.steps.sample import draw

ROWS = 1_000_000


def measuring(project: Project) -> float:
    """The CPU seconds of the steps that serve only `<column>.values` and `repeated`."""
    contract = project.contract("events")
    with rehearse(project, contract) as played:
        judge = played.judge
        delivery, tables = (
            judge.intake.take_in(FIRST_DAY, judge.intake.landed(FIRST_DAY)),
            judge.intake.tables_now(["accounts"]),
        )
        submission = judge.intake.submission(judge.stored.lineage, FIRST_DAY, delivery, tables, [])
        _, rows = sort_rows(judge.engine, submission, None)
        start = process_time()
        sample = draw(judge.engine, contract, FIRST_DAY, rows.deduplicated, rows.counts.deduplicated)
        measure_looks(sample)
        measure_echoes(judge.engine, contract, rows.deduplicated, sample)
        return process_time() - start


def main() -> None:
    with TemporaryDirectory() as folder:
        start_project(root := Path(folder))
        land(root, 0, ROWS)
        added = measuring(Project.load(root))
        subprocess.run([sys.executable, "-m", "dq_assets", "run"], cwd=root, check=True, capture_output=True)
    whole = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"`dq run` took {whole:.1f} CPU seconds. Values took {added:.2f}, or {added / (whole - added):.1%} more.")


if __name__ == "__main__":
    main()
