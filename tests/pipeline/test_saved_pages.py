"""JSON files whose records are inside an object, as an API's saved pages are."""

import json

import pytest

from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.contract import parse_contract
from dq_assets.pipeline.standalone import check
from tests.lab import day, failed, finding

CONTRACT = """
name: orders
delivery: {manifest: none, records: data.orders, outer_columns: [store], ignore_columns: [meta.total]}
columns: {id: integer, status: string, store: string}
"""


def page(*ids, **beside):
    return json.dumps({"status": "ok", "data": {"orders": [{"id": n} for n in ids]}, "store": "Leeds"} | beside)


def checked(lab, *texts, contract=CONTRACT):
    return check(parse_contract(contract), [lab.write(f"in/{n}.json", text) for n, text in enumerate(texts)])


def test_each_record_is_a_row_however_the_pages_are_saved(lab):
    indented = json.dumps(json.loads(page(3, count=1, next="/3")), indent=2)
    lines = f"{page(4, store='York')}\n{page(5, totalCount=5, has_more=False, next_cursor='a')}\n"
    result = checked(lab, page(1, 2, count=2, meta={"total": 99}), indented, lines, f"[{page(6)}, {page(data={})}]")
    assert failed(result.report) == {}
    assert result.accepted[["id", "status", "store", "_line"]].astype(object).fillna("").values.tolist() == [
        [1, "", "Leeds", 1],
        [2, "", "Leeds", 2],
        [3, "", "Leeds", 1],
        [4, "", "York", 1],
        [5, "", "Leeds", 2],
        [6, "", "Leeds", 1],
    ]


@pytest.mark.parametrize(
    ("text", "check", "said"),
    [
        (page(1, 2, count=3), "manifest", "counts 3 records, but 2 came"),
        (page(1, 2, paging={"total_pages": 2}), "manifest", "counts 2 pages, not 1"),
        (page(1, 2, has_more=True), "manifest", "has a next page"),
        (page(1, 2, links={"next": "/2"}), "manifest", "has a next page"),
        (page(1, 2, LastEvaluatedKey={"id": 2}), "manifest", "has a next page"),
        (page(1, 2, link=[{"relation": "next", "url": "/2"}, {"relation": "self"}]), "manifest", "has a next page"),
        (page(1, 2, cursor="abc"), "manifest", "has a next page"),
        (page(1, 2, complete=False), "manifest", "has a next page"),
        (page(1, 2, timed_out=True), "manifest", "reports an error"),
        (page(1, 2, errors=[{"code": 504}]), "manifest", "reports an error"),
        (page(1, 2, status="PARTIAL"), "manifest", "reports an error"),
        (page(1, late=[{"id": 2, "status": "new"}]), "readable", "also has records at `late`"),
        (page(1, eu={"orders": [{"id": 2, "status": "new"}]}), "readable", "also has records at `eu.orders`"),
        ('{"error": "Too many requests"}', "readable", "no list at `data.orders`"),
        (page(1, 2)[:-20], "readable", "cut off"),
    ],
)
def test_a_day_that_is_not_whole_is_held(lab, text, check, said):
    report = checked(lab, text).report
    assert (failed(report)[check], said in finding(report, check).message) == ("hold", True)


def test_a_total_that_is_met_outranks_a_cursor(lab):
    assert failed(checked(lab, page(1, 2, cursor="abc", total=2)).report) == {}
    assert failed(checked(lab, page(1, cursor="abc"), page(2)).report) == {}


def test_each_stores_pages_must_be_whole(lab):
    report = checked(lab, page(1, 2, total=2), page(3, store="York", total=2)).report
    assert "1.json counts 2 records, but 1 came" in finding(report, "manifest").message
    assert failed(checked(lab, page(1, total=900, currency="JPY")).report) == {}


def test_an_outer_column_is_whole_however_long(lab):
    contract = "name: a\ndelivery: {records: sales, outer_columns: [note, tags]}\n"
    contract += "columns: {n: integer, note: string, tags: json}"
    text = json.dumps({"sales": [{"n": 1}], "note": "x" * 5_000, "tags": ["a", "b"]})
    ((note, tags),) = checked(lab, text, contract=contract).accepted[["note", "tags"]].values.tolist()
    assert (note, json.loads(tags)) == ("x" * 5_000, ["a", "b"])


def test_a_nested_outer_column(lab):
    contract = "{name: a, delivery: {records: sales, outer_columns: [store.id]}, columns: {n: integer, store.id: }}"
    result = checked(lab, '{"sales": [{"n": 1}], "store": {"id": "L"}}', contract=contract)
    assert result.accepted[["n", "store.id"]].values.tolist() == [[1, "L"]]


def test_another_list_is_named(lab):
    report = checked(lab, page(1, refunds=[{"id": 1}])).report
    assert failed(report) == {"readable": "warn"}
    assert "also has records at `refunds`" in finding(report, "readable").message


@pytest.mark.slow
def test_an_erased_record_leaves_the_archive_and_the_day_stays_whole(lab):
    lab.contract(CONTRACT)
    orders = [{"id": n, "status": f"{name}@example.com"} for n, name in enumerate(["ann", "bob", "cy"], 1)]
    lab.write(f"landing/orders/{day(1)}/a.json", page(data={"orders": orders}, count=3, by="bob@example.com"))
    lab.run()
    lab.remove(1)
    said = lab.dq("erase", "--match", "status=bob@example.com", "--reason", "Asked for").stdout
    assert "still has a value beside its records" in said
    (archived,) = (path for path in (lab.root / ".dq/archive/orders").rglob("*") if path.is_file())
    assert json.loads(archived.read_text())["data"]["orders"] == [orders[0], None, orders[2]]
    assert (lab.run(1)[0].verdict, lab.accepted()) == ("accepted", [(1, 1), (1, 3)])


@pytest.mark.parametrize(
    ("texts", "records", "columns"),
    [
        ([page(1, 2, count=2, generated_at="today"), page()], "data.orders", ["id", "store"]),
        ([page(1, store=None).replace(', "store": null', "") * 2], "data.orders", ["id"]),
        (
            ['{"total": 1, "shop": {"name": "A"}, "links": [{"rel": "self"}], "sales": [{"n": 1}]}'],
            "sales",
            ["n", "shop"],
        ),
        (['{"order_id": 1, "lines": [{"sku": "a"}]}'], None, ["order_id", "lines"]),
        (['{"name": "a", "tags": [{"n": 1}]}\n{"name": "b", "tags": []}\n'], None, ["name", "tags"]),
        (['{"ticket_id": 1, "notes": [{"by": "a"}]}', '{"ticket_id": 2, "notes": []}'], None, ["ticket_id", "notes"]),
        (['{"event": "paid", "data": {"id": 1, "refunds": [{"n": 1}]}}'], None, ["event", "data"]),
        (['{"currency_code": "EUR", "sales": [{"n": 1}]}'], "sales", ["n", "currency_code"]),
        (['{"startAt": 0, "maxResults": 5, "total": 1, "issues": [{"id": 1}]}'], "issues", ["id"]),
        (['[{"has_more": true, "data": [{"id": 1}]}, {"has_more": false, "data": [{"id": 2}]}]'], "data", ["id"]),
        ([json.dumps({"Items": [{"id": n} for n in range(10)], "Count": 10, "ScannedCount": 45})], "Items", ["id"]),
        (['{"id": 1, "cart_token": "a", "lines": [{"n": 1}]}'], None, ["id", "cart_token", "lines"]),
        (['{"order_id": 1, "item_count": 1, "items": [{"n": 1}]}'], None, ["order_id", "item_count", "items"]),
        (['{"Id": "7f-a", "Status": "OK", "Invoices": [{"n": 1}]}'], "Invoices", ["n"]),
        (['{"id": 7, "status": "ok", "readings": [{"n": 1}]}'], None, ["id", "status", "readings"]),
        (['{"revenue": 9, "top": [{"sku": "a"}]}'], None, ["revenue", "top"]),
        (['{"n": "a", "tags": [{"t": 1}]}\n' * 2, '{"n": "b", "tags": [{"t": 1}]}\n'], None, ["n", "tags"]),
        (['{"request": {"a": 1}, "response": {"choices": [{"b": 1}]}}\n' * 2], None, ["request", "response"]),
        (['{"links": [{"a": 1}, {"a": 2}], "data": [{"id": 1}]}'], "data", ["id"]),
        (['[{"id": 1, "lines": [{"id": 1}]}]'], None, ["id", "lines"]),
    ],
)
def test_the_list_is_inferred(lab, texts, records, columns):
    files = [lab.write(f"in/a_{day(n)}.json", text) for n, text in enumerate(texts, 1)]
    contract = parse_contract(infer_contract("orders", files, lab.root).text)
    assert (contract.delivery.records, list(contract.columns)) == (records, columns)
    assert failed(check(contract, files[0]).report) == {}
