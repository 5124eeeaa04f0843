"""Expiry reaches dbt's histories and what release 0.1.0 gave to Dagster, and dbt's errors quote no sensitive value."""

import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.defs.shop import ORDERS, Shop, march
from tests.lab import kept_from
from tests.searching import holding

pytestmark = pytest.mark.slow
SENSITIVE = ORDERS.replace("type: string,", "type: string, sensitive: true,")
SOURCE = "from {{ source('dq', 'accepted_orders') }}"
NEW_DAYS = "{% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"
HISTORIES = {
    "copies": f"select id, _day {SOURCE} {NEW_DAYS}",
    "sums": f"select _day, sum(amount) as spent {SOURCE} {NEW_DAYS} group by 1",
}


def keeping_from(day):
    return f"retention_days: {(datetime.now(UTC).date() - day).days}\n"


def test_copies_of_expired_rows_leave_dbts_histories_and_the_other_histories_are_named(shop):
    shop.write("contracts/orders.yml", SENSITIVE)
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    for name, query in HISTORIES.items():
        shop.write(f"dbt_project/models/{name}.sql", "{{ config(materialized='incremental') }} " + query)
    shop.land(march(1), "id,amount\noldmark,1\n")
    shop.land(march(2), "id,amount\nnewmark,2\n")
    assert shop.run().mistakes == []
    shop.write("contracts/orders.yml", SENSITIVE + keeping_from(march(2)))
    assert "In dbt's sums, it cannot tell which rows are of those days" in shop.dq("run").stdout
    assert (shop.sql("select id from copies"), shop.sql("select spent from sums order by 1")) == (
        [("newmark",)],
        [(1,), (2,)],
    )
    # The build before stays for a day, for those who are reading it.
    assert {path.rpartition("/")[0] for path in holding(shop.root / ".dq", "oldmark")} == {"archive/.dbt"}

    shop.write("dbt_project/models/numbers.sql", "{{ config(materialized='table') }} select id::int as n " + SOURCE)
    (mistake,) = shop.run().mistakes
    assert "Conversion Error: (hidden)" in mistake and "newmark" not in mistake
    assert holding(shop.root / ".dq/dagster", "newmark") == holding(shop.root / ".dq/dbt/target", "newmark") == []

    (shop.root / "dbt_project/models/numbers.sql").unlink()
    shop.write("contracts/orders.yml", SENSITIVE + keeping_from(march(3)))
    shop.land(march(3), "id,amount\nlastmark,3\n")
    assert (shop.run().mistakes, shop.sql("select id from copies")) == ([], [("lastmark",)])


def test_what_release_0_1_0_told_dagster_of_a_day_goes_when_it_expires(tmp_path):
    shop = Shop(tmp_path / "shop")
    with tarfile.open(Path(__file__).parents[1] / "ledger/format_0001/people.tar.gz") as archive:
        archive.extractall(shop.root, filter="data")
    (shop.root / "dbt_project/dbt_project.yml").unlink()
    assert holding(shop.root / ".dq/dagster", "annname")
    contract = shop.root / "contracts/orders.yml"
    contract.write_text(f"{contract.read_text()}\n{kept_from(4)}\n")
    assert shop.run().mistakes == []
    assert holding(shop.root / ".dq/dagster", "annname", "deename", "deemark") == []
