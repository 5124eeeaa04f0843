from collections import Counter
from pathlib import Path

import pytest

from dq_assets.example import DAYS, Traffic, build_month, defects, write_example
from dq_assets.example.files import contract_text
from dq_assets.example.traffic import DAY, EPOCH, HOUR


@pytest.fixture(scope="module")
def month():
    return build_month(Traffic())


def test_the_repository_holds_the_packaged_contract():
    assert (Path(__file__).parents[2] / "contracts" / "events.yml").read_text() == contract_text()


def test_august_is_the_traffic_that_the_docs_describe(month):
    rows = [row for day in DAYS[:31] for row in month.deliveries[day].rows]
    copies = Counter(row.event_id for row in rows)
    assert round(len(copies) / 31, -2) == 3_000
    assert round(len(rows) / len(copies) - 1, 3) == 0.008
    assert round(sum(row.platform == "ios" for row in rows) / len(rows), 2) == 0.18
    assert round(sum(row.received_at - row.occurred_at > 5 * HOUR for row in rows) / len(rows), 2) == 0.03
    assert len({(row.event_id, row.received_at // DAY) for row in rows}) > len(copies), "some copies cross midnight"


def test_only_three_defects_deliver_bad_rows(month):
    bad = {
        day: sum(not month.is_good(row) for row in each.rows) / len(each.rows) for day, each in month.deliveries.items()
    }
    assert {day: round(share, 2) for day, share in bad.items() if share} == {
        defects.NO_ACCOUNT.day: 0.05,
        defects.SHIFTED.day: 1,
        defects.UNKNOWN_ACCOUNT.day: 0.02,
    }


def test_a_producer_a_day_behind_with_quiet_weekends():
    rows = Traffic(weekend=0.15, days_behind=1).deliveries()
    assert {(day - EPOCH).days - row.received_at // DAY for day in DAYS for row in rows[day]} == {1}
    assert {day.weekday() for day in DAYS if len(rows[day]) < 1_000} == {6, 0}


@pytest.mark.slow
def test_writing_again_touches_nothing_and_keeps_an_edited_contract(tmp_path):
    def times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

    write_example(tmp_path, seed=7, rhythm=True)
    (tmp_path / "contracts" / "events.yml").write_text("edited")
    before = times()
    write_example(tmp_path, seed=7, rhythm=True)
    assert times() == before
    assert Counter(path.relative_to(tmp_path).parts[0] for path in before) == {
        "landing": 62,
        "manifests": 61,
        "contracts": 1,
        "references": 1,
    }
