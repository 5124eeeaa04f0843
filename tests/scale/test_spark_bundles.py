"""An encrypted bundle gives on Spark the rows that it gives on DuckDB."""

import pytest

from tests.lab import HEADER, ORDERS, Lab, day, orders
from tests.parcels import PASSPHRASE, zipped
from tests.scale.twins import Twins

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("servers")]

DELIVERY = """
delivery:
  files: "drop/{day}.zip.pgp"
  manifest: none
  member: "orders*.csv"
  decrypt: {key: ours.asc, passphrase: "${PGP_PASSPHRASE}"}
"""


def test_each_member_is_a_task(tmp_path, producer, monkeypatch):
    monkeypatch.setenv("PGP_PASSPHRASE", PASSPHRASE)
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    twins.contract(ORDERS + DELIVERY)
    twins.write("ours.asc", producer.private["ours"])
    members = {f"orders_{n}.csv": "\n".join([HEADER, *orders(n, n + 1), f"9{n},odd,1", ""]) for n in (1, 2)}
    twins.write(f"drop/{day(1)}.zip.pgp", producer.encrypt(zipped(members | {"shops.csv": "shop\n"})))
    (report,) = twins.run()
    assert (report.counts.accepted, report.counts.duplicates, report.counts.quarantined) == (3, 1, 2)
    twins.agree()
