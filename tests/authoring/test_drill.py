import json
from datetime import timedelta

import pytest

from dq_assets.authoring.backtest import backtest
from dq_assets.authoring.drill.run import drill
from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from dq_assets.example import write_example
from dq_assets.project import Project
from tests.authoring.feeds import FIRST, as_csv, as_json_lines, dq, parcels, snapshot, write

BARE = """
name: scans
delivery: {files: "in/{day}.jsonl", manifest: none}
columns:
  parcel_id: string
  customer_id: string
  depot: string
  service: string
  weight: number
  scanned_at: datetime
  loaded_at: datetime
volume: none
"""
STOPPED_BY_DEFAULT = """
changed_units mixed_units scaled sign_flipped zeros stuck swapped cut_short lower_case padded placeholder half_null
new_id_format midnight redated stale_file correction
"""
LAST = FIRST + timedelta(14)


def land(root, contract, days=15):
    write(root / "contracts/scans.yml", contract)
    for number in range(days):
        write(root / f"in/{FIRST + timedelta(number)}.jsonl", as_json_lines(parcels(number)))
    write(root / "references/customers.csv", "id\n" + "".join(f"C{n:03}\n" for n in range(100)))
    return Project.load(root)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    root = tmp_path_factory.mktemp("example")
    write_example(root)
    return Project.load(root)


@pytest.mark.slow
def test_a_bare_contract_gets_a_proven_line_for_what_it_lets_through(tmp_path):
    project = land(tmp_path, BARE)
    report = drill(project, project.contract("scans"))
    found = {
        d.defect.kind: (d.result, d.outcome.bad_published, d.suggestion and "; ".join(d.suggestion.remedy.lines))
        for d in report.defects
    }
    times = "event_time: scanned_at; arrival_time: loaded_at"
    link = "referential_integrity: [{column: customer_id, references: {table: customers, column: id}}]"
    assert found == {
        "delivered_twice": ("stopped", 0, None),
        "null_values": ("warned", 10, "parcel_id: {type: string, nullable: false}"),
        "renamed_column": ("stopped", 0, None),
        "truncated": ("missed", 0, "volume: auto"),
        "clock_ahead": ("missed", 200, times),
        "new_value": ("missed", 0, "service: {type: string, allowed: [express, standard]}"),
        "silent_group": ("warned", 0, "shares: [depot]"),
        "unknown_reference": ("missed", 4, link),
        "late_rows": ("missed", 0, "volume: auto"),
        "clock_behind": ("missed", 200, times),
        "column_null": ("stopped", 0, None),
        **dict.fromkeys(STOPPED_BY_DEFAULT.split(), ("stopped", 0, None)),
        # A parcel's weight has nothing to do with the rest of its row.
        "shuffled": ("missed", 200, None),
    }
    assert (report.day, report.smallest_loss.rows) == (LAST, None)


@pytest.mark.slow
def test_the_smallest_loss_is_the_one_that_the_gate_holds(tmp_path):
    project = land(tmp_path, BARE.replace("volume: none", "").replace("depot: string", ""), days=4)
    loss = drill(project, project.contract("scans"), FIRST + timedelta(3)).smallest_loss.rows
    failures = []
    for lost in (loss - 1, loss):
        write(tmp_path / f"in/{FIRST + timedelta(3)}.jsonl", as_json_lines(parcels(3)[lost:]))
        failures.append("volume" in [f.check for f in backtest(project, "scans")[-1].report.failures])
    assert failures == [False, True]


@pytest.mark.slow
def test_the_example_misses_nothing_and_keeps_its_manifests_honest(example):
    report = drill(example, example.contract("events"), history=21)
    assert {d.defect.kind: d.result for d in report.defects if d.result != "stopped"} == {
        "shuffled": "warned",
        "lower_case": "not_applicable",
    }
    by_manifest = [d.defect.kind for d in report.defects if "manifest" in d.to_json().get("checks", [])]
    assert by_manifest == ["truncated"]


@pytest.mark.slow
def test_without_shares_or_volume_the_example_needs_the_line(example):
    text = example.paths["events"].read_text().replace("shares: [platform]", "volume: none")
    (silent,) = [d for d in drill(example, parse_contract(text), history=17).defects if d.defect.kind == "silent_group"]
    assert (silent.defect.description, silent.outcome.day_held) == ("platform `ios` sends nothing", False)
    # On 21 September iOS really did send nothing.
    suggested = silent.suggestion.to_json()
    assert (suggested["line"], suggested["accepted_days_held"]) == ("shares: [platform]", ["2026-09-21"])


@pytest.mark.slow
def test_the_command_repeats_itself_says_what_cannot_apply_and_changes_nothing(lab):
    lab.contract("name: orders\ndelivery: {header: false, encoding: cp1252}\ncolumns: {who: string}\n")
    lab.write("landing/orders/2026-03-01/a.csv", as_csv([{"Zoë": f"é{n}"} for n in range(99)]).encode("cp1252"))
    lab.manifest(1, {"a.csv": 100})
    lab.run()
    before = snapshot(lab.root)
    done, again = (dq(lab.root, "drill", "orders", "--json") for _ in range(2))
    assert (done.returncode, done.stdout, snapshot(lab.root)) == (1, again.stdout, before)
    results = {d["defect"]: d.get("reason") or d["result"] for d in json.loads(done.stdout)["defects"]}
    assert (results["truncated"], results["renamed_column"]) == ("stopped", "The files have no header.")
    assert results["changed_units"] == "No column holds a quantity."


def test_there_must_be_an_accepted_day(lab):
    lab.deliver(1, ["1,new,1"], claim=2)
    with pytest.raises(DqError, match="No recent day of orders is accepted"):
        drill(lab.project, lab.project.contract("orders"))
