"""`dq init` and `dq infer` on bundles, encrypted files and a server's folder."""

import gzip
from datetime import date
from urllib.parse import quote

import pytest

from dq_assets.authoring.drill.run import drill
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.authoring.infer.members import find_members
from dq_assets.authoring.infer.wrapped import decrypt_setting, opening
from dq_assets.authoring.start import start_project
from dq_assets.errors import DqError
from dq_assets.project import Project
from dq_assets.readers import Source
from tests.parcels import PASSPHRASE, tarred, zipped
from tests.sftp_server import PASSWORD

ORDERS, LINES = "order_id,amount\n1,2\n", "line_id,sku,note\n1,a,b\n"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"orders_1.csv": ORDERS, "README.txt": "Hello"}, {}, ["orders_*.csv"]),
        ({"orders.csv": ORDERS, "lines.csv": LINES}, {"orders_2.csv": ORDERS}, ["lines.csv", "orders*.csv"]),
        ({"orders_1.csv": ORDERS, "orders_lines.csv": LINES}, {}, ["orders_[0-9]*.csv", "orders_lines.csv"]),
        ({"table1.csv": ORDERS, "table2.csv": LINES}, {}, ["table1.csv", "table2.csv"]),
        ({"orders/part-0.csv": ORDERS, "lines/part-0.csv": LINES}, {}, ["/lines/part-*.csv", "/orders/part-*.csv"]),
        ({"x/o_202603DD_1.csv": ORDERS, "l_202604DD.csv": LINES}, {}, ["l_*.csv", "o_{day:%Y%m%d}_*.csv"]),
    ],
)
def test_each_table_gets_a_pattern_that_takes_all_its_parts_and_nothing_else(tmp_path, first, second, expected):
    bundles = {}
    for number in (1, 2, 3):
        members = first | (second if number == 2 else {})
        (path := tmp_path / f"{number}.zip").write_bytes(
            zipped({name.replace("DD", f"0{number}"): text for name, text in members.items()})
        )
        bundles[Source(path.name, path)] = date(2026, 3, number)
    with opening(tmp_path, {}) as opener:
        assert find_members(opener, bundles)[0] == expected


def export(number):
    ids = range(10 * number, 10 * number + 5)
    orders = "order_id,amount\n" + "".join(f"{n},{n % 7}.50\n" for n in ids)
    return gzip.compress(tarred({"orders.csv": orders, "shops.csv": f"shop,town\n{number},a\n", "logo.png": "x"}))


def test_infer_takes_the_table_of_the_feeds_name_or_asks(tmp_path):
    (path := tmp_path / "all.tgz").write_bytes(export(1))
    assert "member: shops.csv" in infer_contract("shops", [path], tmp_path).text
    assert list(infer_contract("a", [path], tmp_path, {"member": "o*"}).study.columns) == ["order_id", "amount"]
    with pytest.raises(DqError, match=r"several tables: orders.csv, shops.csv. Name this feed's with --member"):
        infer_contract("a", [path], tmp_path)


@pytest.mark.slow
def test_init_from_encrypted_bundles_on_a_server(tmp_path, sftp, producer, monkeypatch):
    monkeypatch.setenv("PGP_PASSPHRASE", PASSPHRASE)
    monkeypatch.setenv("SFTP_PASSWORD", "")
    (root := tmp_path / "project").mkdir()
    (key := root / "ours.asc").write_bytes(producer.private["ours"])
    sftp.put("out/all_20260301.tar.gz", export(1))
    for number in (2, 3):
        sftp.put(f"out/all_2026030{number}.tar.gz.pgp", producer.encrypt(export(number)))
    sftp.put("out/sums_20260302.asc", "-----BEGIN PGP SIGNATURE-----\n\nabc\n")
    url = sftp.url("out", f"${{SFTP_USER}}:{quote(PASSWORD, safe='')}")
    with pytest.raises(DqError, match="Pass your private key's file with --key"):
        infer_contract("a", [sftp.root / "out/all_20260302.tar.gz.pgp"], root, {"decrypt": decrypt_setting(root, [])})

    started = start_project(root, url, None, {"decrypt": decrypt_setting(root, [key])})
    project = Project.load(root)
    assert project.feeds["orders"].delivery.model_dump(mode="json", exclude_defaults=True) == {
        "files": sftp.url("out/all_{day:%Y%m%d}*.tar.gz*", "${SFTP_USER}:${SFTP_PASSWORD}"),
        "manifest": "none",
        "member": "orders.csv",
        "decrypt": {"key": ["ours.asc"], "passphrase": ["${PGP_PASSPHRASE}"], "since": "2026-03-02"},
    }
    assert sorted(project.feeds) == ["orders", "shops"]
    assert "  tried on 3 days: 15 of 15 rows would be published" in started.made
    assert "ours.asc in .gitignore" in started.made
    for words in ["SFTP_PASSWORD", "is a PGP signature", "logo.png", "`member: orders.csv` is a guess", "`decrypt`"]:
        assert any(words in doubt for doubt in started.doubts), words
    report = drill(project, project.feeds["orders"], history=0)
    assert (report.rows, report.count("stopped") > 0) == (5, True)
