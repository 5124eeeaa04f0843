"""What PostgreSQL and Delta have in common as destinations."""

import json
import shutil

import pytest

from dq_assets.pipeline import repair
from dq_assets.pipeline.rename import rename
from dq_assets.status.behind import behind, differences
from tests.lab import ORDERS, day, orders
from tests.scale.places import Delta, Postgres, Site

pytestmark = pytest.mark.scale

STOCK = "name: stock\ncolumns: {sku: string}\nvolume: none\n"


@pytest.fixture
def site(servers, tmp_path):
    return Site(tmp_path / "id=my [1] project", Postgres(servers), Delta(tmp_path / "data lake"))


def writes(site):
    return [place.writes("accepted_orders") for place in site.places]


def rewritten(before, after):
    return [sorted(d.day for d in new if old.get(d) != new[d]) for old, new in zip(before, after, strict=True)]


def columns(site, text, lines, number):
    site.contract(f"name: orders\nvolume: none\ncolumns: {{{text}}}")
    site.send(number, lines[1:], header=lines[0])


def test_only_changed_days_are_written(site):
    site.level()
    for number in (1, 2, 3):
        site.send(number, [*orders(*range(number * 10, number * 10 + 5)), "99,odd,1", "a,b"])
    site.level()
    before, version = writes(site), site.places[1].table("accepted_orders").version()

    # Day 1 takes a key from day 3, which is restated in the same commit.
    site.send(1, orders(10, 11, 30))
    site.level()
    assert rewritten(before, writes(site)) == [[1, 3], [1, 3]]
    assert site.places[1].table("accepted_orders").version() == version + 1
    for place in site.places:
        assert sorted((row["day"].day, row["commit"]) for row in place.rows("dq_days")) == [(1, 4), (2, 2), (3, 4)]

    with site.gate() as gate:
        repair.withdraw(gate, day(2), "wrong", None)
    site.send(4, [])
    before = writes(site)
    site.level()
    assert rewritten(before, writes(site)) == [[], []]
    assert site.publish(full=True) == []
    assert rewritten(before, writes(site)) == [[1, 3], [1, 3]]
    site.assert_level()


def test_values_arrive_exactly(site):
    site.contract("""
        name: orders
        volume: none
        delivery: {files: "in/{day}.jsonl", manifest: none, timezone: Asia/Kolkata, null_values: []}
        columns:
          order: integer
          Größe: string
          'a"b%s': "decimal(38,10)"
          ratio: number
          at: datetime
          born: date
          ok: boolean
          doc: json
    """)
    texts = ["", None, 'a"b,c\r\n\\.\n\\N\t😀', "\\.", " NULL "]
    rows = [
        {"order": 2**63 - 1, 'a"b%s': "-9999999999999999999999999999.0000000001", "ratio": 0.1 + 0.2},
        {"order": -(2**63), "at": "2026-03-01T01:02:03.000001-05:00", "born": "0001-01-01", "ratio": 5e-324},
        {"at": "1890-01-01 00:00:00.999999", "born": "9999-12-31", "ok": False, "ratio": 1.7976931348623157e308},
        {"doc": {"a": [1, {"b": 'c"\\u0000'}, {"b": None}], "é": 1.5}, "ok": True},
        {"order": 'no "number", {a\\b}'},
    ]
    blank = dict.fromkeys(site.project.feeds["orders"].columns)
    lines = [json.dumps(blank | row | {"Größe": text}) for row, text in zip(rows, texts, strict=True)]
    site.write(f"in/{day(1)}.jsonl", "\n".join([*lines, "not json", ""]))
    (report,) = site.run(1)
    assert (report.counts.accepted, report.counts.quarantined) == (4, 2)
    site.level()
    assert site.verify() == []
    with site.store() as store:
        assert differences(store, ["orders"]) == []
    types = site.places[0].sql(
        "SELECT DISTINCT pg_typeof(_payload)::text, pg_typeof(_failed_rules)::text FROM quarantined_orders"
    )
    assert types == [("jsonb", "text[]")]


def test_decimals_of_every_shape_arrive_exactly(site):
    values = {(1, 0): "-9", (4, 4): "-0.0001", (38, 0): "9" * 38, (38, 38): "0." + "9" * 38, (9, 5): "1000.00001"}
    names = [f"d{precision}_{scale}" for precision, scale in values]
    types = ", ".join(f'{name}: "decimal({p},{s})"' for name, (p, s) in zip(names, values, strict=True))
    columns(
        site,
        f"{types}, unused: 'decimal(5,2)'",
        [",".join([*names, "unused"]), ",".join([*values.values(), ""]), "0,,0,,0,"],
        1,
    )
    site.level()
    assert site.places[0].sql(f"SELECT {'::text, '.join(names)}::text FROM accepted_orders ORDER BY _line") == [
        tuple(values.values()),
        ("0", None, "0", None, "0.00000"),
    ]


def test_columns_come_and_go_and_change(site):
    columns(site, 'id: integer, price: "decimal(5,2)", note: string', ["id,price,note", "1,1.25,a"], 1)
    site.level()
    before = writes(site)
    columns(
        site,
        'id: integer, more: date, price: "decimal(5,2)", note: string',
        ["id,more,price,note", "2,2026-01-01,2,b"],
        2,
    )
    site.level()
    assert rewritten(before, writes(site)) == [[2], [2]]

    steps = [
        (
            'id: integer, more: date, price: "decimal(9,4)", remark: {aliases: [note]}',
            "id,more,price,note",
            "3,,1.2345,c",
        ),
        ('id: integer, more: datetime, price: "decimal(9,4)"', "id,more,price", "4,2026-01-01 10:00:00,4"),
        ('id: integer, more: datetime, price: "decimal(9,4)", remark: string', "id,more,price,remark", "5,,5,e"),
        ("id: string, more: datetime, price: number, remark: string", "id,more,price,remark", "x,,0.1,f"),
        ("id: integer, more: datetime, price: integer, remark: string", "id,more,price,remark", "7,,7,g"),
    ]
    for number, (text, *lines) in enumerate(steps, 3):
        columns(site, text, lines, number)
        site.level()
    assert site.verify() == []


def test_a_renamed_feed_takes_its_tables_along(site):
    postgres, delta = site.places
    site.contract(STOCK, "stock")
    site.settings(f"publish:\n  - {postgres.entry}\n  - {delta.entry[:-1]}, feeds: [stock, 'orders']}}")
    site.send(1, orders(1, 2))
    site.level()
    postgres.sql("CREATE VIEW public.mine AS SELECT id FROM accepted_orders")
    with site.store() as store:
        assert "Changed dq.yaml." in rename(store, "orders", "sales")
    site.level()

    # The old name is free for another feed.
    site.contract(ORDERS.replace("owner", "delivery: {files: 'new/{day}.csv', manifest: none}\nowner"))
    site.write(f"new/{day(1)}.csv", "id,status,amount\n9,new,1\n")
    site.run(1)
    assert site.publish() == []
    assert postgres.sql("SELECT * FROM mine ORDER BY 1") == [(1,), (2,)]
    assert [row["id"] for row in postgres.rows("accepted_orders")] == [9]
    assert "accepted_orders" not in delta.tables()


def test_what_we_did_not_make_is_never_touched(site, tmp_path):
    site.contract(STOCK, "stock")
    site.send(1, orders(1))
    site.send(1, ["x"], feed="stock", header="sku")
    for place in site.places:
        place.make_foreign("accepted_orders")
        place.make_foreign("accepted_theirs")
    for troubles in (site.publish(), site.publish(full=True)):
        assert ["orders: `accepted_orders` is there already and was not made by" in line for line in troubles] == [
            True
        ] * 2
    assert [problem.mended for problem in site.verify(repair=True)] == [False, False]
    for place in site.places:
        assert place.rows("accepted_orders") == [{"theirs": 7}]
        assert [row["sku"] for row in place.rows("accepted_stock")] == ["x"]
        place.drop("accepted_orders")
    assert site.publish() == []

    other = Site(tmp_path / "other", *site.places)
    other.send(1, orders(5))
    assert ["published from another ledger" in line for line in other.publish(full=True)] == [True] * 2
    for place in site.places:
        assert place.rows("accepted_theirs") == [{"theirs": 7}]
        place.drop("accepted_theirs")
    site.assert_level()


def test_dropped_tables_and_a_restored_ledger_end_right(site, tmp_path):
    site.contract(STOCK, "stock")
    site.send(1, ["x"], feed="stock", header="sku")
    site.send(1, orders(1, 2))
    site.level()
    for place in site.places:
        place.drop("accepted_orders")
        place.delete("dq_days", "true")
    site.level()

    shutil.copytree(site.root / ".dq", tmp_path / "backup")
    site.send(2, orders(3))
    site.level()
    shutil.rmtree(site.root / ".dq")
    shutil.copytree(tmp_path / "backup", site.root / ".dq")
    # Another commit gets the number that the destinations have.
    site.remove(2)
    (site.root / f"manifests/orders/{day(2)}.json").unlink()
    site.send(3, orders(4))
    site.level()


def test_verify_compares_values_and_repair_mends(site):
    import pyarrow as pa
    import pyarrow.parquet as pq

    postgres, delta = site.places
    site.send(1, orders(1, 2))
    site.send(2, orders(3, 4))
    site.level()
    postgres.sql("UPDATE accepted_orders SET status = 'paid' WHERE id = 3")
    path = f"{delta.url}/accepted_orders/{delta.writes('accepted_orders')[day(1)]}"
    with open(path, "r+b") as file:  # noqa: PTH123
        content = file.read()
        assert pq.ParquetFile(pa.BufferReader(content)).read()["status"].to_pylist() == ["new", "new"]
        file.seek(0)
        file.write(content.replace(b"new", b"old"))
    assert [problem.what for problem in site.verify()] == [
        f"PostgreSQL (entry 1 of `publish` in dq.yaml): accepted_orders differs from the ledger on {day(2)}.",
        f"Delta (entry 2 of `publish` in dq.yaml): accepted_orders differs from the ledger on {day(1)}.",
    ]
    assert [problem.mended for problem in site.verify(repair=True)] == [True, True]
    site.assert_level()

    delta.files.rm_file(f"{delta.url}/accepted_orders/{delta.writes('accepted_orders')[day(1)]}")
    (problem,) = site.verify(repair=True)
    assert problem.mended and delta.url not in problem.what
    assert site.verify() == []


def test_a_damaged_feed_stops_no_other_and_loses_no_row(site):
    site.contract(STOCK, "stock")
    site.send(1, orders(1, 2))
    site.level()
    site.send(1, orders(1, 2, 3))
    site.send(1, ["x"], feed="stock", header="sku")
    next(site.root.glob(f".dq/rows/orders/{day(1)}-2.accepted*".replace("[", "[[]"))).write_bytes(b"PAR1")
    assert ["orders: The stored rows of orders 2026-03-01 are missing" in line for line in site.publish()] == [True] * 2
    for place in site.places:
        assert (len(place.rows("accepted_orders")), len(place.rows("accepted_stock"))) == (2, 1)
    with site.store() as store:
        assert sum("entry" in lag.label and len(lag.commits) == 1 for lag in behind(store, ["orders"])) == 2
    assert all(problem.mended for problem in site.verify(repair=True))
    site.assert_level()


def test_what_a_destination_cannot_hold_is_changed_and_told(site, capsys):
    postgres, delta = site.places
    feed, long = "f" * 70, "ü" * 40
    names = ["xmin", "net (a)", f"{long}1", f"{long}2"]
    site.contract(
        f"name: {feed}\nvolume: none\ndelivery: {{files: 'in/{{day}}.jsonl', manifest: none}}\n"
        f"columns: {{id: integer, text: string, doc: json, at: datetime, xmin: string, 'net (a)': string, "
        f"{long}1: string, {long}2: string}}",
        feed,
    )
    rest = "".join(f', "{name}": "{position}"' for position, name in enumerate(names))
    docs = ['{"a":"x\\u0000\\\\u0000"}', '{"a":1,"a":2}', "[1e999999]", "[" * 600 + "]" * 600, '[{"a":1},{"a":2}]']
    lines = [f'{{"id": {n}, "text": "t", "at": null, "doc": {json.dumps(doc)}{rest}}}' for n, doc in enumerate(docs)]
    lines += [
        f'{{"id": {n}, "text": "a\\u0000b", "at": "0001-01-01T00:00:00+05:00", "doc": null{rest}}}'
        for n in (7, '"\\u0000"')
    ]
    site.write(f"in/{day(1)}.jsonl", "\n".join([*lines, "cut\0short", ""]))
    (report,) = site.run(1, feed=feed)
    assert (report.counts.accepted, report.counts.quarantined) == (6, 2)
    assert site.publish() == []

    (table,) = (name for name in postgres.tables() if name.startswith("accepted_f"))
    assert postgres.sql(f"SELECT text, doc, xmin_ FROM {table} ORDER BY id") == [
        ("t", {"a": "x␀\\u0000"}, "0"),
        *(("t", doc, "0") for doc in docs[1:4]),
        ("t", [{"a": 1}, {"a": 2}], "0"),
        ("a␀b", None, "0"),
    ]
    assert postgres.sql(f"SELECT at = '0001-01-01 00:00+05' FROM {table} WHERE id = 7") == [(True,)]
    assert [row["inexact"] for place in site.places for row in place.rows("dq_days")] == [7, 0]
    kept = next(iter(delta.table(f"accepted_{feed}").scan(["text", "net__a_"], "id = 7")))
    assert (kept["text"].to_pylist(), kept["net__a_"].to_pylist()) == (["a\0b"], ["1"])
    with site.store() as store:
        notes = differences(store, [feed])
    assert capsys.readouterr().err.splitlines() == notes
    for words in (
        "`xmin` is called `xmin_`",
        "7 rows exactly",
        "`net (a)` is called `net__a_`",
        f"`{table}`",
        f"{long}2`",
    ):
        assert sum(words in note for note in notes) == 1
    assert site.verify() == []


def test_state_on_servers_publishes_to_s3(servers, tmp_path):
    site = Site(tmp_path / "project", Postgres(servers), Delta(), settings=servers.fresh_settings())
    site.send(1, [*orders(1, 2), "3,odd,1"])
    site.level()
    with site.store() as store:
        rename(store, "orders", "sales")
    site.run(feed="sales")
    site.level()
    assert site.verify() == []


def test_current_rows_change_in_place_and_go_with_their_view(site):
    postgres, delta = site.places
    start = "name: orders\nvolume: none\ncolumns: {id: integer, ver: integer, gone: boolean}\n"
    site.contract(start + "updates: {key: id, version: ver, deleted: gone}")
    for number in (1, 2):
        site.send(number, [f"{number}{n},1,false" for n in range(3)], header="id,ver,gone")
    site.level()
    written = "SELECT id, xmin::text FROM current_orders"
    rows, files = set(postgres.sql(written)), delta.writes("current_orders")

    site.send(3, ["10,2,false", "11,2,true", "12,0,false"], header="id,ver,gone")
    site.level()
    assert sorted(key for key, _ in rows & set(postgres.sql(written))) == [12, 20, 21, 22]
    assert rewritten([files], [delta.writes("current_orders")]) == [[1, 3]]
    with site.gate() as gate:
        repair.withdraw(gate, day(3), "wrong", None)
    site.level()

    site.contract(start)
    site.run()
    site.level()
    assert "current_orders" not in postgres.tables() + delta.tables()
