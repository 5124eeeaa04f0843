"""What one file cannot tell about itself, the feed's other days can."""

import json

import pytest

from dq_assets.pipeline.repair import release
from tests.lab import day, failed, finding

SALES = "name: orders\ncolumns: {id: integer, amount: number}\ndelivery: {manifest: none}\n"


def send(lab, number, *amounts, end="\n", name="a.csv"):
    lines = [
        f'{1000 * number + at},"{amount}"' if "," in amount else f"{1000 * number + at},{amount}"
        for at, amount in enumerate(amounts)
    ]
    lab.write(f"landing/orders/{day(number)}/{name}", "\n".join(["id,amount", *lines]) + end)


@pytest.mark.parametrize("days", [[["12,5"], ["1.234"]], [["1.234"], ["1.234.567"]]], ids=["before", "after"])
def test_a_decimal_comma_on_another_day_questions_a_point(lab, days):
    lab.contract(SALES)
    for number, amounts in enumerate(days, 1):
        send(lab, number, *amounts)
    first, second = lab.run()
    assert (failed(first), failed(second)) == ({}, {"readable": "hold"})
    assert "the delivery of 2026-03-01 has" in finding(second, "readable").message
    lab.contract(SALES.replace("none", 'none, decimal: ","'))
    lab.run(1, 2)
    assert lab.sql("SELECT count(*) FROM accepted_orders WHERE amount = 1234") == [(1,)]


@pytest.mark.parametrize(
    ("kind", "files", "held"),
    [
        ("number", [["1.234", "2", "12.345"]], False),
        ("number", [["1.234", "950", "12.345", "120"]], True),
        ("number", [["1.234", "950", "12.345", "120", *["7"] * 1000, "0.125"]], False),
        ("number", [[*["950"] * 50, "1.234", "12.345"]], True),
        ("number", [["1.234"], ["2,5"]], True),
        ("decimal(12,2)", [["1.230", "4.500"]], False),
        ("decimal(12,2)", [["1.234", "4.500"]], True),
    ],
)
def test_the_days_own_values_question_a_point(lab, kind, files, held):
    lab.contract(SALES.replace("number", f'"{kind}"'))
    for at, amounts in enumerate(files):
        send(lab, 1, *amounts, name=f"{at}.csv")
    assert finding(lab.run()[0], "readable").holds == held


def test_a_first_day_that_was_cut_between_rows_is_held_once_its_weekday_has_come_again(lab):
    lab.contract(SALES)
    for number in range(1, 10):
        send(lab, number, *(str(number + at) for at in range(12 if number == 1 else 60)))
    lab.run()
    assert lab.sql("SELECT day, attempt, kind FROM days WHERE verdict = 'held'") == [(day(1), 2, "restate")]
    assert "The day has 12 rows; the 7 days after it have about 60" in finding(lab.status()[0], "volume").message
    assert len(lab.accepted()) == 12 + 8 * 60


def test_a_first_day_without_the_line_end_of_later_days_is_unpublished(lab):
    lab.contract(SALES)
    send(lab, 1, "1250", "12", end="")
    for number in range(2, 6):
        send(lab, number, str(number), "1250")
    lab.run()
    assert {number for number, _ in lab.accepted()} == {2, 3, 4, 5}
    assert "which the feed's later files all have" in finding(lab.status()[0], "readable").message
    with lab.gate() as gate:
        release(gate, day(1), "It is whole")
    assert len(lab.accepted()) == 10


@pytest.mark.parametrize(
    ("second", "held"), [(range(8, 18), True), ([20, 8, 9, *range(21, 28)], False), (range(9, 19), False)]
)
def test_a_part_that_starts_with_the_last_rows_of_another_is_held_without_a_key(lab, second, held):
    lab.contract(SALES)
    for name, ids in [("a", range(10)), ("b", second)]:
        lab.write(f"landing/orders/{day(1)}/{name}.csv", "id,amount\n" + "".join(f"{id},{id}.5\n" for id in ids))
    assert failed(lab.run()[0]) == ({"overlap": "hold"} if held else {})


def test_a_comment_among_plain_lines_is_quarantined(lab):
    lab.contract("name: orders\ncolumns: {id: string, city: string}")
    lab.deliver(1, ["a1,Oslo", "# made by job 7, do not edit", "b1,Bern"], header="id,city")
    assert (failed(lab.run()[0]), lab.accepted()) == ({"malformed": "quarantine"}, [(1, "a1"), (1, "b1")])


@pytest.mark.parametrize(("key", "action"), [("channel", "warn"), ("voucher", "hold"), ("coupon_code", "hold")])
def test_a_key_that_earlier_days_had_is_no_new_name(lab, key, action):
    lab.contract(SALES.replace("amount: number", "coupon: string"))
    first = '{"id": 1, "coupon": "SAVE", "coupon_code": "S"}\n{"id": 2, "channel": "web"}\n{"id": 5}\n'
    lab.write(f"landing/orders/{day(1)}/a.jsonl", first)
    lab.write(f"landing/orders/{day(2)}/a.jsonl", f'{{"id": 3, "channel": "app"}}\n{{"id": 4, "{key}": "x"}}\n')
    schema = finding(lab.run()[1], "schema")
    assert schema.action == action
    assert lab.sql("SELECT count(*) FROM accepted_orders") == [(5 if action == "warn" else 3,)]


def test_a_rename_in_some_of_the_records_is_held(lab):
    lab.contract(SALES.replace("amount: number", "note: string"))
    records = (f'{{"id": {n}, "{"memo" if n % 3 else "note"}": "x"}}\n' for n in range(9))
    lab.write(f"landing/orders/{day(1)}/a.jsonl", "".join(records))
    schema = finding(lab.run()[0], "schema")
    assert schema.holds
    assert "has `memo` in place of `note`" in schema.message


def test_addresses_below_a_stray_blank_line_are_rows(lab):
    lab.contract("name: orders\ncolumns: {name: string, mail: string}\ndelivery: {manifest: none}\n")
    lab.write(
        f"landing/orders/{day(1)}/a.csv", "name,mail\nmax,max@x.org\nned,ned@x.org\n\noz,oz@x.org\npam,pam@x.org\n"
    )
    assert lab.run()[0].counts.accepted == 4


@pytest.mark.parametrize(
    ("key", "kind", "action"),
    [
        (lambda n: {0: "note", 1: "memo"}.get(n % 4), lambda n: "a", "hold"),
        (
            lambda n: None if n % 9 else "note" if n < 30 else "memo",
            lambda n: "a",
            "hold",
        ),
        (lambda n: {0: "note", 1: "memo"}.get(n % 4), lambda n: f"k{n % 4}", "warn"),
        (lambda n: {3: "note", 9: "memo", 14: "note"}.get(n), lambda n: "a", "warn"),
    ],
    ids=["side by side", "from one moment", "other kinds of record", "by chance"],
)
def test_a_sparse_key_that_another_keeps_clear_of_was_renamed(lab, key, kind, action):
    lab.contract(SALES.replace("amount: number", "type: string, note: string"))
    records = ({"id": n, "type": kind(n)} | ({key(n): "x"} if key(n) else {}) for n in range(60))
    lab.write(f"landing/orders/{day(1)}/a.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
    assert failed(lab.run()[0]) == {"schema": action}


def test_a_window_without_a_key_publishes_no_event_twice(lab):
    contract = "name: orders\ncolumns: {id: integer, on: date}\nevent_time: 'on'\ndelivery: {manifest: none}\n"
    lab.contract(contract)
    for number in (2, 3, 4, 5):
        rows = [f"{10 * past + at},{day(past)}" for past in (number - 1, number) for at in (1, 2)]
        lab.deliver(number, rows, header="id,on", manifest=False)
    assert [failed(report) for report in lab.run(2, 3)] == [{}, {"repeated": "hold"}]
    assert lab.accepted() == [(2, 11), (2, 12), (2, 21), (2, 22)]
    with lab.gate() as gate:
        release(gate, day(3), "each file is a report", new_normal=True)
    assert [failed(report) for report in lab.run(4, 5)] == [{}, {}]


@pytest.mark.parametrize("days", [(1, 4), (2, 4), (1, 4, 5, 6, 7)])
def test_an_older_days_events_are_not_published_again_among_new_ones(lab, days):
    lab.contract("name: orders\ncolumns: {id: integer, on: date}\nevent_time: 'on'\ndelivery: {manifest: none}\n")
    for number, pasts in [(1, [1]), (2, [2]), (3, [3]), (days[-1], days)]:
        rows = [f"{10 * past + at},{day(past)}" for past in pasts for at in (1, 2)]
        lab.deliver(number, rows, header="id,on", manifest=False)
    assert failed(lab.run(1, 2, 3, days[-1])[-1])["repeated"] == "hold"
    assert lab.accepted() == [(past, 10 * past + at) for past in (1, 2, 3) for at in (1, 2)]


@pytest.mark.parametrize(
    ("first", "second", "failures"),
    [("abcdef", "abcdef", {"repeated": "hold"}), ("abcdef", "ghijkl", {}), ("aaabbb", "aaabbb", {})],
    ids=["restated", "late rows of other shops", "late sales of the same shops"],
)
def test_restated_figures_are_not_published_beside_the_old_ones(lab, first, second, failures):
    columns = "{sold: integer, on: date, shop: string}"
    lab.contract(f"name: orders\ncolumns: {columns}\nevent_time: 'on'\ndelivery: {{manifest: none}}\n")
    for number, shops in [(2, first), (3, second)]:
        rows = [f"{100 * number + at},{day(2)},{shop}" for at, shop in enumerate(shops)]
        rows += [f"{at},{day(3)},{shop}" for at, shop in enumerate(shops * (number - 2))]
        lab.deliver(number, rows, header="sold,on,shop", manifest=False)
    assert [failed(report) for report in lab.run(2, 3)] == [{}, failures]


def test_events_whose_day_and_month_have_changed_places_are_held(lab):
    lab.contract(SALES.replace("amount: number", "sold: {type: date, format: '%m/%d/%Y'}") + "event_time: sold")
    for number, sold in [(3, "03/03/2026"), (4, "03/04/2026"), (5, "05/03/2026")]:
        lab.deliver(number, [f"{number},{sold}"], header="id,sold", manifest=False)
    assert [failed(report) for report in lab.run()] == [{}, {}, {"clock": "hold"}]


def test_a_spreadsheets_error_is_null_only_in_the_column_that_lists_it(lab):
    lab.contract(SALES.replace("amount: number", "own: {type: string, null_values: ['#N/A']}, other: string"))
    lab.deliver(1, ["1,#N/A,a", "2,b,#N/A", "3,c,d"], header="id,own,other", manifest=False)
    assert (lab.run()[0].counts.quarantined, lab.accepted()) == (1, [(1, 1), (1, 3)])


@pytest.mark.parametrize(
    ("first", "odd", "action"),
    [
        ({}, {"memo": "x"}, "hold"),
        ({"memo": "x"}, {"memo": "x"}, "warn"),
        ({}, {"memo": "x", "note": None}, "warn"),
        ({}, {"memo": "x", "note": "y"}, "warn"),
        ({}, {"memo": True}, "warn"),
    ],
    ids=["a new key", "a known key", "beside a null", "beside a value", "of another type"],
)
def test_a_rename_that_starts_with_one_record_is_held(lab, first, odd, action):
    lab.contract(SALES.replace("amount: number", "note: string"))
    for number, extra in [(1, first), (2, odd)]:
        records = (
            {"id": 100 * number + n} | {3: {"note": "a"}, 9: extra, 14: {"note": "b"}}.get(n, {}) for n in range(30)
        )
        lab.write(f"landing/orders/{day(number)}/a.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
    assert failed(lab.run()[1]) == {"schema": action}
    assert len(lab.accepted()) == (30 if action == "hold" else 60)


def test_deleting_versions_do_not_count_as_filled(lab):
    columns = "{id: integer, v: integer, gone: boolean}"
    lab.contract(f"name: orders\ncolumns: {columns}\nupdates: {{key: [id], version: v, deleted: gone}}\n")
    lab.deliver(1, ["1,1,false", "2,1,true", "3,1,true"], header="id,v,gone")
    lab.run()
    with lab.gate() as gate:
        profile = gate.store.ledger.snapshot("orders").on(day(1)).published.profile
    assert (profile.readable, profile.filled["gone"]) == (1, 1)
