import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from dq_assets.authoring.json_schema import FILE, contract_schema
from dq_assets.authoring.lint import lint_file, lint_project
from tests.authoring.feeds import dq, write

REPOSITORY = Path(__file__).parents[2]


def linked(name, table, column="id"):
    link = f"[{{column: id, references: {{table: {table}, column: {column}}}}}]"
    return f"name: {name}\ncolumns: {{id: string}}\nreferential_integrity: {link}\n"


def test_every_mistake_is_found_without_running_a_day(tmp_path):
    write(tmp_path / "references/people.csv", "id\n1\n")
    expected = {
        "fine": (linked("fine", "people"), None),
        "to_feed": (linked("to_feed", "fine"), None),
        "no_table": (linked("no_table", "places"), "The reference table `places` is missing."),
        "no_column": (linked("no_column", "people", "key"), "lacks the column `key`"),
        "no_feed_column": (linked("no_feed_column", "fine", "idd"), "fine.idd, which is not a column"),
        "circle": (linked("circle", "circle"), "in a circle"),
        "bad_sql": ("name: bad_sql\ncolumns: {a: integer}\nrules: [{name: r, sql: b > 0}]\n", "yml:3: rules.sql: `b`"),
        "to_broken": (linked("to_broken", "bad_sql"), "`bad_sql` does not load"),
    }
    for name, (text, _) in expected.items():
        write(tmp_path / f"contracts/{name}.yml", text)
    found = {Path(result.file).stem: result.mistakes for result in lint_project(tmp_path)}
    for name, (_, words) in expected.items():
        assert [words in mistake for mistake in found[name]] == [True] * bool(words), found[name]
    assert not (tmp_path / ".dq").exists()


@pytest.mark.slow
def test_exit_codes(tmp_path):
    assert dq(tmp_path, "lint").returncode == 2
    write(tmp_path / "contracts/a.yml", "name: a\ncolumns: {id: string}\n")
    assert dq(tmp_path, "lint").stdout == "contracts/a.yml: fine\n"
    write(tmp_path / "dq.yaml", "stat: x\n")
    done = dq(tmp_path, "lint", "--json")
    assert (done.returncode, [len(result["mistakes"]) for result in json.loads(done.stdout)]) == (1, [1, 0])


def test_a_named_file_finds_its_tables_where_the_project_keeps_them(tmp_path):
    write(tmp_path / "dq.yaml", "references: lookups\n")
    write(tmp_path / "lookups/people.csv", "id\n1\n")
    assert lint_file(write(tmp_path / "contracts/visits.yml", linked("visits", "people"))).mistakes == []


def test_the_schema_file_is_current():
    assert (REPOSITORY / FILE).read_text() == contract_schema(), f"Run `dq schema > {FILE}`."


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ((REPOSITORY / "dq_assets/authoring/starter.yml").read_text(), True),
        ("{name: a, version: 1.0, columns: {a: integer, b: , c: {min: 0, allowed: [1, true]}}, shares: a}", True),
        ("{name: a, columns: {a: }, deduplicate: {key: a, lookback_days: all}, volume: {band: 0.2}}", True),
        ("{name: a, columns: {a: {nulable: false}}}", False),
        ("{name: a, columns: {a: intger}}", False),
        ("{name: a, columns: {a: }, policy: stop}", False),
    ],
)
def test_the_schema_takes_what_the_loader_takes(text, valid):
    assert Draft202012Validator(json.loads(contract_schema())).is_valid(YAML(typ="safe").load(text)) is valid
