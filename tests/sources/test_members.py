"""A zip or tar of several tables, of which each feed reads its own."""

import gzip
import hashlib
import json
import lzma
import shutil
import stat
import tarfile
import zipfile

import pytest

import dq_assets
from dq_assets.contract import parse_contract
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.rename import rename
from dq_assets.pipeline.standalone import checking
from dq_assets.pipeline.verify import verify
from dq_assets.readers import limits
from dq_assets.readers.bundles import matches
from tests.lab import HEADER, ORDERS, day, failed, finding, orders
from tests.parcels import tarred, zipped

DELIVERY = 'delivery: {files: "drop/{day}*", manifest: none, member: "%s"}\n'
BUNDLED = ORDERS + DELIVERY % "orders*.csv"
SHOPS = "name: shops\ncolumns: {shop: string}\nvolume: none\n" + DELIVERY % "shops.csv"


def table(*ids, more=()):
    return "\n".join([HEADER, *orders(*ids), *more, ""])


TABLES = {"orders_10.csv": table(3), "orders_2.csv": table(1, 2), "shops.csv": "shop\nnorth\n"}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("dq_assets.sources.landing.QUIET_SECONDS", 0)


def checked(folder, content, member="orders*.csv", manifest=None, name="all.zip"):
    (folder / name).write_bytes(content)
    (folder / "manifest.json").write_text(json.dumps({"files": manifest}))
    contract = parse_contract(ORDERS + DELIVERY % member)
    with checking(contract, [folder / name], manifest=manifest and folder / "manifest.json", as_of=day(1)) as done:
        return done.report, done.engine.connection.sql(
            f"SELECT id, _file, _line FROM ({done.queries['accepted']})"
        ).fetchall()


@pytest.mark.parametrize(
    "pack", [zipped, tarred, lambda m: gzip.compress(tarred(m)), lambda m: lzma.compress(tarred(m))]
)
def test_a_feed_reads_its_own_members_and_no_litter(tmp_path, pack):
    members = {
        "./out/orders_10.csv.gz": gzip.compress(table(3).encode()),
        "out\\orders_2.csv": table(1, 2),
        "out/shops.csv": "shop\nnorth\n",
        "out/._orders_2.csv": b"\0\5\x16\7",
        "__MACOSX/out/orders_2.csv": b"\0\5\x16\7",
        "../../orders_out.csv": table(4),
    }
    _, rows = checked(tmp_path, pack(members))
    assert sorted(rows) == [
        (1, "all.zip/out/orders_2.csv", 2),
        (2, "all.zip/out/orders_2.csv", 3),
        (3, "all.zip/out/orders_10.csv.gz", 2),
        (4, "all.zip/../../orders_out.csv", 2),
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.zip", "manifest.json"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.csv", "a.csv x/a.csv x/y/a.csv"),
        ("/a.csv", "a.csv"),
        ("x/*", "x/a.csv"),
        ("x/**/a.csv", "x/a.csv x/y/a.csv"),
    ],
)
def test_a_pattern_is_compared_with_the_end_of_the_path(pattern, expected):
    assert [name for name in ["a.csv", "ba.csv", "x/a.csv", "x/y/a.csv"] if matches(name, pattern)] == expected.split()


def test_a_pattern_may_name_the_day(tmp_path):
    bundle = zipped({"o_20260228.csv": table(1), "o_20260301.csv": table(2)})
    assert checked(tmp_path, bundle, "o_{day:%Y%m%d}.csv")[1] == [(2, "all.zip/o_20260301.csv", 2)]
    assert checked(tmp_path, table(5).encode(), name="orders_1.csv")[1] == [(5, "orders_1.csv", 2)]


def special(kind):
    info = tarfile.TarInfo("orders.csv")
    info.type, info.linkname = kind, "shops.csv"
    return tarred({"shops.csv": table(1), info: ""})


def zipped_link():
    info = zipfile.ZipInfo("orders.csv")
    info.external_attr = stat.S_IFLNK << 16
    return zipped({info: "shops.csv"})


TAR = tarred(TABLES)
CUT_TAR, LINK = "is a cut, corrupt or encrypted tar file", "has orders.csv as a link or a device"
CAUSES = {
    "missing": (
        zipped({"shops.csv": "", "Orders.CSV": ""}),
        "no member that matches `orders*.csv`. It has shops.csv, Ord",
    ),
    "twice in a zip": (zipped([("orders.csv", table(1)), ("orders.csv", table(2))]), "has 2 members named orders.csv"),
    "twice in a tar": (tarred({"orders.csv": table(1), "./orders.csv": table(2)}), "has 2 members named orders.csv"),
    "cut between members": (TAR[:1024], CUT_TAR),
    "cut in a header": (TAR[:1100], CUT_TAR),
    "cut in a member": (TAR[:520], CUT_TAR),
    "a damaged header": (TAR[:1030] + b"?" + TAR[1031:], CUT_TAR),
    "cut tar.gz": (gzip.compress(TAR)[:-9], "corrupt or encrypted gzip file"),
    "cut zip": (zipped(TABLES)[:-30], "corrupt or encrypted zip"),
    "renamed in the directory": (b"xrders_2".join(zipped(TABLES).rsplit(b"orders_2", 1)), "corrupt or encrypted zip"),
    "joined tars": (TAR + TAR, "two tar files are joined"),
    "cut member": (zipped({"orders.csv.gz": gzip.compress(b"id")[:-3]}), "has orders.csv.gz, which is a cut"),
    "symbolic link": (special(tarfile.SYMTYPE), LINK),
    "hard link": (special(tarfile.LNKTYPE), LINK),
    "device": (special(tarfile.CHRTYPE), LINK),
    "link in a zip": (zipped_link(), LINK),
    "no bundle": (table(1).encode(), "is not a zip or tar"),
    "empty": (b"", "is empty"),
    "encrypted": (b"-----BEGIN PGP MESSAGE-----\n", "Name your private key in `delivery.decrypt`"),
}


@pytest.mark.parametrize("kind", CAUSES)
def test_the_day_is_held_with_the_true_cause(tmp_path, kind):
    report, rows = checked(tmp_path, CAUSES[kind][0])
    assert (report.verdict, rows, report.failures[0].check) == ("held", [], "readable")
    assert CAUSES[kind][1] in report.failures[0].message


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_is_for_all_members_together(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "unpacked_size", lambda size: limits.MIB)
    bundle = zipped({f"orders_{number}.csv": pack(b"\n" * 400_000) for number in range(3)})
    assert "unpacks to more than 1 MiB" in finding(checked(tmp_path, bundle)[0], "readable").message


def test_a_copied_member_is_duplicates_and_a_corrected_one_overlaps(tmp_path):
    (tmp_path / "all.zip").write_bytes(zipped({"a/orders.csv": table(1, 2), "b/orders.csv": table(1, 2)}))
    keyless = parse_contract(BUNDLED.replace("deduplicate: {key: [id]}", ""))
    counts = dq_assets.check(keyless, tmp_path / "all.zip").counts
    assert (counts.accepted, counts.duplicates) == (2, 2)
    report, _ = checked(tmp_path, zipped({"orders.csv": table(1, 2), "orders_v2.csv": table(1, more=["2,paid,1"])}))
    assert "all.zip/orders_v2.csv repeats" in finding(report, "overlap").message


ZIP = zipped(TABLES)
WHOLE = {"name": "all.zip", "bytes": len(ZIP), "sha256": hashlib.sha256(ZIP).hexdigest()}
EACH = [
    {"name": name, "rows": text.count("\n") - 1, "md5": hashlib.md5(text.encode()).hexdigest()}
    for name, text in TABLES.items()
]
MANIFESTS = [
    ([WHOLE | {"rows": 3, "sums": {"amount": 3}}], "matches its manifest of 1 file"),
    (EACH, "matches its manifest of 2 files"),
    ([WHOLE, {"name": "all.zip/orders_2.csv", "rows": 2}], "matches its manifest of 2 files"),
    ([WHOLE | {"rows": 4}], "all.zip has 3 rows; its manifest says 4"),
    ([WHOLE | {"bytes": 4}], "its manifest says 4"),
    ([WHOLE | {"sums": {"amount": 4}}], "`amount` in all.zip sums to 3"),
    ([EACH[0] | {"rows": 7}, *EACH[1:]], "orders_10.csv has 1 row; its manifest says 7"),
    (EACH[1:], "all.zip/orders_10.csv was delivered, but is not in the manifest"),
    ([*EACH, {"name": "orders_3.csv"}], "orders_3.csv is in the manifest, but was not delivered"),
]


@pytest.mark.parametrize(("entries", "words"), MANIFESTS)
def test_a_manifest_describes_the_bundle_or_its_members(tmp_path, entries, words):
    report, _ = checked(tmp_path, ZIP, manifest=entries)
    assert words in finding(report, "manifest").message
    assert report.verdict == ("accepted" if "matches" in words else "held")


def test_a_cut_bundle_is_not_blamed_on_a_manifest_of_members(tmp_path):
    assert finding(checked(tmp_path, ZIP[:-30], manifest=EACH)[0], "manifest").outcome != "failed"


@pytest.fixture
def shop(lab):
    lab.contract(BUNDLED)
    lab.contract(SHOPS, "shops")
    return lab


@pytest.mark.storage
def test_the_bytes_are_archived_once_and_rebuild_every_feed(shop):
    shop.write(f"drop/{day(1)}.zip", ZIP)
    assert [shop.run(feed=feed)[0].counts.accepted for feed in ("orders", "shops")] == [3, 1]
    with shop.store() as store:
        assert [len(store.files.sizes(f"archive/{name}")) for name in ("_bundles", "orders", "shops")] == [1, 0, 0]
        rename(store, "orders", "sales")
    shutil.rmtree(shop.root / "drop")
    with shop.store() as store:
        for key in [*store.files.sizes("rows/orders"), *store.files.sizes("rows/shops")]:
            store.files.delete(key)
        assert {problem.mended for problem in verify(store, repair=True)} == {True}
    assert shop.accepted("sales") == [(1, 1), (1, 2), (1, 3)]
    assert shop.sql("SELECT shop FROM accepted_shops") == [("north",)]


def test_decisions_follow_their_own_member_through_a_resend(shop):
    members = {"orders_a.csv": table(1, more=["2,odd,1"]), "orders_b.csv": table(3, more=["4,odd,1"])}
    shop.write(f"drop/{day(1)}.zip", zipped(members))
    shop.run()
    with shop.gate() as gate:
        decide_rows(gate, "promote", "_file LIKE '%_b.csv'", "a known status")
        decide_rows(gate, "discard", "true", "a test order")
    shop.write(f"drop/{day(1)}.zip", zipped(members | {"shops.csv": "shop\n"}))
    assert shop.run()[0].attempt == 4
    assert shop.accepted() == [(1, 1), (1, 3), (1, 4)]
    assert shop.sql("SELECT id, _line, _status FROM quarantined_orders WHERE id = '2'") == [("2", 3, "discarded")]

    shop.write(f"drop/{day(1)}.zip", zipped({"orders_a.csv": members["orders_a.csv"]}))
    assert "orders_b.csv is no longer among the day's files" in finding(shop.run()[0], "manifest").message


@pytest.mark.slow
def test_a_manifest_of_members_vouches_for_a_shorter_one(shop):
    shop.contract(BUNDLED.replace("manifest: none, ", ""))
    for ids in (range(1, 9), [2]):
        shop.write(f"drop/{day(1)}.zip", zipped({"out/orders.csv": table(*ids)}))
        shop.manifest(1, {"orders.csv": len(ids)})
        assert shop.run()[0].counts.accepted == len(ids)


@pytest.mark.slow
def test_a_withdrawn_day_stays_withdrawn_when_only_another_table_changes(shop):
    shop.write(f"drop/{day(1)}.zip", ZIP)
    shop.run()
    with shop.gate() as gate:
        repair.withdraw(gate, day(1), "wrong prices")
    shop.write(f"drop/{day(1)}.zip", zipped(TABLES | {"shops.csv": "shop\nsouth\n"}))
    assert (shop.run()[0].verdict, shop.accepted()) == ("held", [])


@pytest.mark.slow
def test_an_old_member_in_a_new_bundle_is_repeated(shop):
    shop.contract(BUNDLED.replace("deduplicate: {key: [id]}", ""))
    shop.write(f"drop/{day(1)}.zip", zipped({"orders_a.csv": table(1)}))
    shop.write(f"drop/{day(2)}.zip", zipped({"orders_a.csv": table(1), "orders_b.csv": table(2)}))
    second = shop.run()[1]
    assert failed(second) == {"repeated": "hold"}
    assert f"{day(2)}.zip/orders_a.csv is a file of {day(1)} again" in second.failures[0].message
