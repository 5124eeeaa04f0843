import json
from pathlib import Path

import pytest

from dq_assets.cli import tour
from dq_assets.errors import DqError
from dq_assets.example import DEFECTS, Traffic
from dq_assets.example.files import contract_text


@pytest.mark.slow
def test_the_demo_gates_two_months_builds_dbt_and_can_be_run_again(shop):
    result = shop.dq("demo", str(shop.root))
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("events: 57 days accepted, 4 held.")
    assert "alert:" not in result.stderr
    alerts = map(json.loads, (shop.root / ".dq/alerts.jsonl").read_text().splitlines())
    assert "events" not in {alert["feed"] for alert in alerts if alert["event"] == "delivery_missing"}
    assert shop.dq("status", "events").stdout.startswith("7 things need a person")
    held = [day.day for day, colour in shop.colours("events").items() if colour == "red"]
    assert (held, len(shop.colours("events"))) == ([9, 12, 15, 21], 61)
    seen = set(shop.sql("""select day, "check" from findings where outcome = 'failed' and attempt = 1"""))
    assert {(defect.day, check) for defect in DEFECTS for check in defect.checks} <= seen
    assert shop.sql("select sum(events) from fct_daily_event_metrics") == shop.sql(
        "select count(*) from accepted_events"
    )

    shop.write("references/accounts.csv", "account_id\nmine\n")
    assert shop.dq("demo", str(shop.root)).stdout == result.stdout
    assert (shop.root / "references/accounts.csv").read_text() == "account_id\nmine\n"
    assert shop.runs() == [("dq_run_events", "FAILURE"), ("dq_dbt_build", "SUCCESS")]
    assert "For another, name a new folder" in shop.dq("demo", str(shop.root), "--rhythm").stderr

    (shop.root / "references/accounts.csv").unlink()
    repaired = shop.dq("demo", str(shop.root), "--repair")
    assert "0 bad rows published, 0 good rows missing, 0 days held." in repaired.stdout
    assert set(shop.colours("events").values()) == {"green"}
    assert shop.sql("select sum(events) from fct_daily_event_metrics") == shop.sql(
        "select count(*) from accepted_events"
    )


@pytest.mark.parametrize("name", ["contracts/clicks.yml", "landing/events/2026-08-01/part-0.csv"])
@pytest.mark.slow
def test_it_refuses_a_folder_with_a_real_events_feed(shop, name):
    shop.write(name, "name: events\ncolumns: {id: string}\n")
    before = set(shop.root.rglob("*"))
    with pytest.raises(DqError, match="is not the example's, so nothing was written"):
        tour.set_up(shop.root, Traffic(1, False))
    assert set(shop.root.rglob("*")) == before


def test_with_no_folder_it_uses_this_project_only_if_it_is_the_example(shop, monkeypatch):
    monkeypatch.chdir(shop.root)
    assert tour.default_folder() == Path("demo")
    shop.write("contracts/events.yml", contract_text())
    assert tour.default_folder() == Path()
