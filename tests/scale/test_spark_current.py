"""Updates and snapshots give on Spark the rows that they give on DuckDB."""

import pytest

from tests.lab import Lab, day, failed, kept_from
from tests.pipeline import test_dropped_rows as dropping
from tests.scale.twins import Twins

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("servers")]

PLACES = """
name: places
columns: {country: string, region: integer, people: {type: integer, min: 0}}
snapshots: {key: [country, region]}
volume: none
"""
ORDERS = """
name: orders
columns: {country: string, id: integer, seen: datetime, gone: boolean, mail: {unique: true}}
updates: {key: [country, id], version: seen, deleted: gone}
referential_integrity: [{column: country, references: {table: places, column: country}}]
volume: none
"""


def test_current_rows(tmp_path):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    twins.contract(PLACES, "places")
    twins.contract(ORDERS)
    regions = [f"DE,{n},1" for n in range(9)]
    for number, lines in enumerate([[*regions, "FR,,1", "IT,,1"], [*regions, "FR,,-1", "DE,x,2"], ["UK,,1"]], 1):
        twins.deliver(number, lines, "places", "country,region,people")
    assert [failed(report).get("key_churn") for report in twins.run(feed="places")] == [None, None, "hold"]

    def at(hour):
        return f"2026-03-01T{hour:02}:00:00Z"

    first = [f"DE,,{at(1)},no,a", f"DE,,{at(5)},no,a", f"DE,1,{at(1)},no,b", f"IT,1,{at(1)},no,c"]
    later = [f"DE,,{at(2)},no,", f"DE,,{at(5)},no,a", f"DE,1,{at(2)},yes,", f"FR,,{at(1)},no,", f"IT,1,{at(2)},no,"]
    for number, lines in enumerate([first, [*later, f"IT,1,{at(1)},yes,"]], 1):
        twins.deliver(number, lines, header="country,id,seen,gone,mail")
    twins.run()
    assert twins.sql("SELECT country, id, day(_day), _line FROM current_orders ORDER BY ALL") == [
        ("DE", None, 1, 3),
        ("FR", None, 2, 5),
        ("IT", 1, 1, 5),
    ]
    assert twins.sql("SELECT country, count(*) FROM current_places GROUP BY 1 ORDER BY 1") == [("DE", 9), ("FR", 1)]
    twins.agree("places"), twins.agree("orders")

    twins.contract(PLACES + kept_from(4), "places")
    twins.contract(ORDERS + "max_quarantine_rate: 1\n" + kept_from(3))
    twins.run(feed="places"), twins.run()
    twins.deliver(3, [first[0], first[2].replace(",b", ",z"), f"DE,1,{at(0)},no,"], header="country,id,seen,gone,mail")
    (report,) = twins.run()
    assert (report.counts.accepted, report.counts.duplicates, report.counts.quarantined) == (1, 1, 1)
    assert twins.sql("SELECT count(*) FROM current_orders") == [(3,)]
    twins.agree("orders")


def test_dropped_rows(tmp_path):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    twins.contract(dropping.CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    twins.deliver(4, dropping.export(4), header=dropping.HEADER)
    twins.deliver(5, [*dropping.export(5, 305, 412), "412,cut"], header=dropping.HEADER)
    twins.run()
    assert twins.sql("SELECT id FROM accepted_orders ORDER BY id") == [(n,) for n in dropping.ids(2, 5, 305)]
    twins.agree()


@pytest.mark.parametrize(("kind", "voided"), [("date", [305]), ("date", dropping.SCATTERED), ("string", [412])])
def test_dropped_rows_that_only_the_exports_before_show(tmp_path, kind, voided):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    twins.contract(dropping.CONTRACT.replace("datetime", kind) + dropping.KEY)
    for number in (3, 4, 5):
        lines = [f"{n},{day(n // 100)},1" for n in dropping.ids(number - 2, number, *voided * (number == 5))]
        twins.deliver(number, lines, header=dropping.HEADER)
    assert [failed(report) for report in twins.run()] == [{}, {}, {"repeated": "hold"}]
    twins.agree()
