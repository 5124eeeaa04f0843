"""The example month through the real gate. These fail when a figure in docs/detection.md has moved."""

from pathlib import Path

import pytest
from rich.console import Console

from dq_assets.example import DEFECTS, amend_contract, defects, send_again, write_example
from dq_assets.example.compare import compare
from dq_assets.example.score import score
from dq_assets.example.scoreboard import scoreboard, totals
from dq_assets.pipeline import repair
from dq_assets.pipeline.gate import open_gate
from dq_assets.project import Project

DOCS = Path(__file__).parents[2] / "docs" / "detection.md"


@pytest.mark.slow
def test_the_scoreboard_is_the_one_in_the_docs(tmp_path):
    comparison = compare(tmp_path)
    block, quarantine, auto = comparison.scores.values()

    lines = DOCS.read_text().splitlines()
    assert [row for row in totals(comparison) if f"| {' | '.join(row)} |" not in lines] == []

    assert auto.days_held == [defects.RENAMED.day, defects.TRUNCATED.day, defects.SHIFTED.day, defects.SILENT.day]
    assert [day for day, outcome in auto.days.items() if outcome.recovered] == [defects.LATE.day]
    assert [defect for defect in DEFECTS if set(defect.checks) - set(auto.days[defect.day].failed_checks)] == []
    assert (block.bad_published, auto.bad_published) == (0, 0)
    assert quarantine.bad_published == quarantine.days[defects.SHIFTED.day].published
    no_row_fails = [defects.TRUNCATED, defects.SILENT, defects.LATE]
    assert [block.days[defect.day].failed_checks for defect in no_row_fails] == [
        ("manifest", "volume"),
        ("platform.share",),
        ("volume",),
    ]

    console = Console(width=80, record=True, file=(tmp_path / "terminal").open("w", encoding="utf-8"))
    with console.file:
        console.print(scoreboard(comparison))
    shown = console.export_text()
    assert [check for defect in DEFECTS for check in defect.checks if check not in shown] == []


@pytest.mark.slow
def test_the_rhythmic_month_can_be_repaired_completely(tmp_path):
    def gate_and_score(month, replay=False):
        project = Project.load(tmp_path)
        with open_gate(project, "events") as gate:
            for day in gate.pending():
                gate.run(day)
            for day in repair.days_to_replay(gate) if replay else []:
                repair.replay(gate, day)
        return score(project, month)

    month = write_example(tmp_path, seed=2, rhythm=True)
    unattended = gate_and_score(month)
    assert (unattended.bad_published, len(unattended.days_held), unattended.clean_days_held) == (0, 4, [])

    amend_contract(tmp_path)
    repaired = gate_and_score(send_again(tmp_path, month), replay=True)
    assert (repaired.bad_published, repaired.good_missing, repaired.days_held) == (0, 0, [])
