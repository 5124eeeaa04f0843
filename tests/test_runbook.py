"""The runbook's commands, in order, on the example."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dq_assets.checks import checks_of
from dq_assets.cli import app
from dq_assets.example import write_example

RUNBOOK = (Path(__file__).parents[1] / "docs/how-to/runbook.md").read_text()


@pytest.mark.slow
def test_every_command_runs(lab, monkeypatch):
    (lab.root / "contracts/orders.yml").unlink()
    write_example(lab.root)
    # The runbook replays every day twice, and a week of August is baseline enough.
    for manifest in sorted(lab.root.glob("manifests/events/*.json"))[:23]:
        manifest.unlink()
    lab.run(feed="events")
    monkeypatch.setenv("DQ_PROJECT", str(lab.root))
    commands = [line for block in re.findall(r"```sh\n(.*?)```", RUNBOOK, re.DOTALL) for line in block.splitlines()]
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
        # Nobody has mended the held days, so a replay still finds them held.
        assert result.exit_code in ((0, 1) if command.startswith("dq replay") else (0,)), (command, result.output)
    assert lab.sql("SELECT kind, day(day) FROM decisions ORDER BY decided_at") == [
        ("promote", 6),
        ("discard", 24),
        ("release", 12),
        ("release", 21),
        ("withdraw", 10),
        ("release", 10),
        ("withdraw", 6),
    ]

    headings = " ".join(re.findall(r"^## .*", RUNBOOK, re.MULTILINE))
    contract = lab.project.feeds["events"]
    for check in set(checks_of(contract)) - {rule.name for rule in contract.rules}:
        assert f"`{re.sub(r'.*[.]', '<column>.', check)}`" in headings
