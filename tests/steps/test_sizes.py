"""A small day's rows are copied into tables, and a large day's stay queries. Both must give the same."""

import pytest

from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.steps import read
from tests.lab import ORDERS

CONTRACT = ORDERS.replace("min: 0}", "min: 0, unique: true}") + (
    "rules: [{name: modest, sql: amount < 100}]\n"
    "on_failure: {modest: warn, quarantine_rate: warn, duplicate_rate: warn}\n"
)
DAYS = [
    ["1,new,1", "2,paid,2", "2,paid,2", "3,lost,3", "4,new,-4", "5,new,500", "6,new", "x,new,7", "8,new,8", "9,new,8"],
    ["1,new,1", "2,new,2", "3,new,3", "10,new,10", "10,paid,10", ",new,11", "12,new, 12"],
    ["13,new,13"],
]


def judged(lab):
    lab.contract(CONTRACT)
    for number, lines in enumerate(DAYS, 1):
        lab.deliver(number, lines)
    reports = lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = '4'", "a refund")
        profiles = [attempt.profile_json for attempt in gate.store.ledger.attempts("orders")]
    stages = [f"{stage}_orders" for stage in ("raw", "accepted", "duplicates", "quarantined")]
    rows = lab.sql(
        *(f"SELECT COLUMNS(lambda c: c NOT IN ('_run_id', '_quarantined_at')) FROM {s} ORDER BY ALL" for s in stages)
    )
    return [(report.counts, report.findings) for report in reports], profiles, rows


@pytest.mark.slow
def test_the_size_of_a_day_changes_no_row_finding_or_profile(new_lab, monkeypatch):
    small = judged(new_lab())
    monkeypatch.setattr(read, "SMALL_DAY_CELLS", 0)
    assert judged(new_lab()) == small
    assert list(map(len, small[2])) == [18, 8, 2, 8]
