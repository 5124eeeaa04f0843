"""An erasure reaches Dagster, dbt and alerts.jsonl. tests/ledger/format_0001/write_people.py says what 0.1.0 left."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from dq_assets.defs import local
from dq_assets.defs.erasure import erasure_definitions
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase import command
from dq_assets.status.behind import erasure_remains, unreached
from tests.defs.shop import Shop, march
from tests.lab import day
from tests.searching import holding

ANN, DEE = "annmark@example.com", "deemark@example.com"
THEIRS = ("annmark", "annname", "deemark", "deename")


def erase(shop, **matches):
    with Store.open(shop.project) as store:
        command.erase(store, matches, "Asked for", who="dpo")


def waiting(shop):
    with Store.open(shop.project) as store:
        return [copy.label for copy in unreached(store)]


def events(shop):
    """Each event that Dagster can read, by its run and its kind."""
    with shop.dagster() as instance:
        return [(e.run_id, e.dagster_event_type) for run in instance.get_runs() for e in instance.all_logs(run.run_id)]


@pytest.mark.slow
def test_nothing_is_left_in_a_project_that_began_in_format_0001(tmp_path):
    shop = Shop(tmp_path / "a shop")
    with tarfile.open(Path(__file__).parents[1] / "ledger/format_0001/people.tar.gz") as archive:
        archive.extractall(shop.root, filter="data")
    state = shop.root / ".dq"
    shop.write(".dq/ui.log", f"Failure: orders 2026-03-03 held: {ANN}\n")
    had = {path.partition("/")[0] for path in holding(state, "annname")}
    assert had >= {"alerts.jsonl", "archive", "dagster", "dbt", "ledger.sqlite", "models", "rows"}
    colours, history, alerts = shop.colours(), events(shop), (state / "alerts.jsonl").read_text().splitlines()
    assert colours == {day(1): "green", day(2): "green", day(3): "red"}
    others = "from people where contact not like '%mark@%' order by all"
    snapshot = shop.sql(others)
    assert [row[0] for row in snapshot] == [1, 7, 7]

    # The build fails, and `names` has Ann's name without her address.
    shop.write("dbt_project/tests/never.sql", "select 1 from {{ ref('names') }}")
    done = shop.dq("erase", "--match", f"email={ANN}", "--match", f"email={DEE}", "--reason", "Asked for")
    assert done.returncode == 2, done.stderr
    assert "The last erasure has not reached dbt yet. The dbt build failed" in done.stdout
    assert "In dbt's notes, people: rows that do not have the value itself" in done.stdout
    assert holding(state, *THEIRS) == []
    assert shop.sql("from people order by all") == snapshot
    assert shop.sql("select id from notes order by 1") == [(1,), (7,)]
    with pytest.raises(duckdb.CatalogException):
        shop.sql("from names")
    assert [each["waiting_for"] for each in json.loads(shop.dq("erasures", "--json").stdout)] == [["dbt"]]

    (shop.root / "dbt_project/tests/never.sql").unlink()
    local.catch_up(shop.project, lambda text: None)
    assert (holding(state, *THEIRS), waiting(shop)) == ([], [])
    assert shop.sql("from names order by 1") == [(1, "Bob"), (7, "Eve")]
    assert shop.sql("select id from filed order by 1") == [(1,), (7,)]
    assert shop.sql("from people order by all") == snapshot
    assert shop.colours() == colours
    assert events(shop)[-len(history) :] == history
    with shop.dagster() as instance:
        (release,) = instance.get_runs(dg.RunsFilter(job_name="dq_release"))
        key = dg.AssetCheckKey(dg.AssetKey("deduplicated_orders"), "amount.range")
        checked = instance.event_log_storage.get_asset_check_execution_history(key, limit=100)
    assert release.run_config["ops"]["dq_release_day"]["config"]["reason"] == "[erased] complained"
    assert {record.partition for record in checked if record.evaluation} == {str(day(n)) for n in (1, 2, 3)}
    now = (state / "alerts.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in now[: len(alerts)]] == [json.loads(line)["id"] for line in alerts]


@pytest.mark.slow
def test_a_short_value_leaves_only_the_histories_of_its_own_feed(shop):
    shop.write("contracts/stock.yml", "name: stock\ndelivery: {start: 2025-03-01}\ncolumns: {id: string}\nvolume: none")
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    for feed, text in {"orders": "id,amount\n7,1\n8,7\n100234,1\n9,100234\n", "stock": "id\n7\n8\n"}.items():
        shop.land(march(1), text, feed)
        rows = f"select * from {{{{ source('dq', 'accepted_{feed}') }}}}"
        once = "{% if is_incremental() %} where false {% endif %}"
        shop.write(f"dbt_project/models/all_{feed}.sql", f"{{{{ config(materialized='incremental') }}}} {rows} {once}")
    assert shop.run().mistakes == []
    with Store.open(shop.project) as store:
        command.erase(store, {"id": ["7", "100234"]}, "Asked for", "orders", who="dpo")
    assert shop.tick("dq_erasure_sensor", erasure_definitions(shop.root)) == "dq_finish_erasure"
    assert shop.sql("select id, amount from all_orders order by 1") == [("8", 7), ("9", 100234)]
    assert shop.sql("select id from all_stock order by 1") == [("7",), ("8",)]
    assert waiting(shop) == ["dbt"]


@pytest.mark.slow
def test_the_next_command_goes_on_from_a_kill(shop):
    shop.land(march(1), f"id,amount\n{ANN},1\nbob,2\n")
    assert shop.run().mistakes == []
    shop.write(".dq/ui.log", ANN)
    dying = "import os; from dq_assets import cli; from dq_assets.defs import local\n"
    dying += "local.clear_copies = lambda *_: os._exit(9); cli.main()"
    arguments = ["--project", shop.root, "erase", "--match", f"id={ANN}", "--reason", "Asked for"]
    assert subprocess.run([sys.executable, "-c", dying, *arguments], capture_output=True).returncode == 9
    assert (waiting(shop), holding(shop.root / ".dq", "annmark")) == (["Dagster", "alerts.jsonl"], ["ui.log"])
    assert json.loads(shop.dq("sql", "select id from accepted_orders", "--json").stdout) == [{"id": "bob"}]
    assert (waiting(shop), holding(shop.root / ".dq", "annmark")) == ([], [])


@pytest.mark.slow
def test_the_daemon_clears_a_users_own_instance_and_the_one_before_it(shop, tmp_path, monkeypatch):
    @dg.op(config_schema={"to": str}, out={})
    def write_letter(context):
        print(f"Writing to {ANN}\nand to nobody else")
        context.log_event(dg.AssetObservation("letters", metadata={"to": dg.MetadataValue.json({ANN: "accepted"})}))

    job = dg.GraphDefinition("letters", node_defs=[write_letter]).to_job()
    home = tmp_path / "their dagster"
    for _ in range(2):
        with shop.dagster() as instance:
            job.execute_in_process({"ops": {"write_letter": {"config": {"to": ANN}}}}, instance, tags={"for": ANN})
        monkeypatch.setenv("DAGSTER_HOME", str(home))
    log = home / "storage/a-run/compute_logs/step.out"
    log.parent.mkdir(parents=True)
    log.write_text(f"Writing to {ANN}\nand to nobody else\n")
    shop.write(".dq/dagster-damaged-1/runs.db", ANN)
    shop.write(".dq/alerts.jsonl", '{"findings": [{"message": "annmark@exa')
    history = events(shop)

    # No stored row has either value, and the second is one of Dagster's own words.
    erase(shop, id=[ANN, "STEP_SUCCESS"])
    with Store.open(shop.project) as store:
        assert [copy.sentence for copy in unreached(store)] == [
            f"The last erasure has not reached {label} yet. `dq run` or the daemon does that."
            for label in ("Dagster", "alerts.jsonl")
        ]
    definitions = erasure_definitions(shop.root)
    assert shop.tick("dq_erasure_sensor", definitions) == "dq_finish_erasure"
    assert shop.tick("dq_erasure_sensor", definitions) == "No erasure is waiting."
    assert holding(tmp_path, "annmark") == []
    assert log.read_text().splitlines()[1] == "and to nobody else"
    assert events(shop)[-len(history) :] == history
    with Store.open(shop.project) as store:
        assert (unreached(store), erasure_remains(store)) == ([], [])
