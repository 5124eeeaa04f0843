"""What broke on versions that pyproject.toml once allowed. `make test-lowest` runs these at today's floors."""

import tomllib
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from typer.main import get_command
from typer.testing import CliRunner

from dq_assets.cli import app
from dq_assets.holiday_entries import days_of

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def test_a_python_on_which_dbt_crashes_is_refused():
    allowed = SpecifierSet(PROJECT["requires-python"])
    assert list(allowed.filter(["3.10.9", "3.11.0", "3.13.9", "3.14.0"])) == ["3.11.0", "3.13.9"]


def test_every_dependency_has_a_floor():
    extras = [line for extra, lines in PROJECT["optional-dependencies"].items() if extra != "dev" for line in lines]
    wanted = map(Requirement, [*PROJECT["dependencies"], *extras])
    assert [each.name for each in wanted if ">=" not in {bound.operator for bound in each.specifier}] == []


def test_every_command_has_help():
    for command in [[], *([name] for name in get_command(app).commands)]:
        result = CliRunner().invoke(app, [*command, "--help"], catch_exceptions=False)
        assert (command, result.exit_code, "Usage:" in result.output) == (command, 0, True)


def test_a_swedish_sunday_is_no_holiday():
    assert {date(2026, 3, 8), date(2026, 6, 6)} & days_of("SE", 2026) == {date(2026, 6, 6)}
