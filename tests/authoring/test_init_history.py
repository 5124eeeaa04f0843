"""What `dq init` makes of a folder's past: corrections, repeats, old days, and its trial of the contract."""

from datetime import date, timedelta
from itertools import product
from random import Random

import pytest

from dq_assets.authoring import adopt as adopting
from dq_assets.authoring.adopt import adopt
from dq_assets.authoring.start import start_project
from dq_assets.contract import parse_contract
from dq_assets.project import Project
from tests.authoring.feeds import FIRST, as_csv, dq, orders, shared, write


def deliver(root, number, rows, mark="_060000"):
    return write(root / f"ORDERS_{FIRST + timedelta(number):%Y%m%d}{mark}.csv", as_csv(rows))


def inferred(root):
    """Without the trial, which takes longer."""
    (adopted,), left_out = adopt(root, root, None, {})
    return parse_contract(adopted.inferred.text), " ".join(left_out + adopted.inferred.doubts)


def started(root):
    done = start_project(root, None, None, {})
    assert not (root / ".dq").exists()
    return Project.load(root).contract("orders"), done.made[1].strip(), done.doubts


def one_price_and_one_order_less(rows):
    return [rows[0] | {"price": "0.01"}, *rows[2:]]


def all_prices(rows):
    return [row | {"price": row["price"] + "1"} for row in rows]


@pytest.mark.parametrize(
    ("first", "second", "correct"),
    [
        ("_060000", "_141500", one_price_and_one_order_less),
        ("_060000", "_141500", all_prices),
        ("_9", "_10", lambda rows: [*rows, *orders(9, 10)]),
        ("", "_v2", one_price_and_one_order_less),
        ("", "_corrected", one_price_and_one_order_less),
    ],
)
def test_a_correction_replaces_the_file_before_it(tmp_path, first, second, correct):
    for number in range(3):
        deliver(tmp_path, number, orders(number), first)
    deliver(tmp_path, 1, correct(orders(1)), second)
    contract, doubts = inferred(tmp_path)
    assert contract.files_pattern == "ORDERS_{day:%Y%m%d}" + first[:1] + "*.csv"
    assert (contract.delivery.later_files, contract.key, contract.deduplicate.lookback_days) == (
        "replace",
        ["order_id"],
        None,
    )
    assert doubts.startswith("On 1 day a file is sent again with changes")


def from_a_menu(seed, rows):
    random, menu = Random(seed), {f"Item {n}": f"{n}.50" for n in range(1, 26)}
    return [{"item": item, "price": menu[item]} for item in random.choices([*menu], range(25, 0, -1), k=rows)]


@pytest.mark.parametrize("so_far", [True, False])
def test_sales_from_a_menu_are_a_day_so_far_only_if_they_come_again_in_order(tmp_path, so_far):
    for number, (hour, rows) in product(range(4), [(10, 8), (14, 60), (22, 200)]):
        deliver(tmp_path, number, from_a_menu(number if so_far else 100 * number + hour, rows), f"_{hour}0000")
    contract, doubts = inferred(tmp_path)
    assert (contract.delivery.later_files, "sent again" in doubts) == ("replace" if so_far else "add", so_far)


@pytest.mark.parametrize(("sizes", "expected"), [((40, 60), "replace"), ((60, 3000), "add")])
def test_a_sorted_day_so_far_is_known_unless_a_part_would_look_the_same(tmp_path, sizes, expected):
    for number, (hour, rows) in product(range(4), zip((12, 22), sizes, strict=True)):
        deliver(tmp_path, number, sorted(from_a_menu(number, rows), key=str), f"_{hour}0000")
    contract, doubts = inferred(tmp_path)
    assert (contract.delivery.later_files, "If each has the day so far" in doubts) == (expected, expected == "add")


@pytest.mark.parametrize(
    ("files", "doubt"),
    [
        ({"_1": orders(1)[:20], "_2": orders(1)[20:]}, ""),
        ({"_1": orders(1), "_2": orders(1)}, ""),
        ({"_1": orders(1), "_2": all_prices(orders(1)[:2])}, "Are they updates?"),
        ({"_1": orders(1)[:20], "_2": orders(1)[20:], "_3": all_prices(orders(1)[20:])}, "are parts that add up"),
        ({"_c0ffee11": orders(1), "_1badcafe": all_prices(orders(1))}, "do not show which is the later"),
    ],
)
def test_files_that_must_not_replace_each_other(tmp_path, files, doubt):
    for number in (0, 2):
        deliver(tmp_path, number, orders(number), min(files))
    for mark, rows in files.items():
        deliver(tmp_path, 1, rows, mark)
    contract, doubts = inferred(tmp_path)
    assert (contract.delivery.later_files, contract.key) == ("add", ["order_id"])
    assert doubt in doubts if doubt else not doubts


@pytest.mark.parametrize(
    ("marks", "change", "later_files"),
    [
        (("_1", "_2"), one_price_and_one_order_less, "add"),
        (("_0600", "_1800"), all_prices, "add"),
        (("_0600", "_1800"), one_price_and_one_order_less, "replace"),
        (("_v1", "_v2"), all_prices, "replace"),
    ],
)
def test_two_like_files_on_every_day_replace_each_other_only_if_their_names_say_so(
    tmp_path, marks, change, later_files
):
    for number in range(3):
        deliver(tmp_path, number, orders(number), marks[0])
        deliver(tmp_path, number, change(orders(number)), marks[1])
    assert inferred(tmp_path)[0].delivery.later_files == later_files


def test_a_backup_and_an_unfinished_upload_are_no_corrections(tmp_path):
    for number in range(3):
        deliver(tmp_path, number, orders(number), "")
    deliver(tmp_path, 1, all_prices(orders(1)), "_old")
    write(tmp_path / "_temporary/ORDERS_20260305.csv", "order_id\n1")
    write(tmp_path / "ORDERS_20260305.csv.filepart", "order_id\n1")
    contract, doubts = inferred(tmp_path)
    assert (contract.files_pattern, contract.delivery.later_files) == ("ORDERS_{day:%Y%m%d}.csv", "add")
    assert doubts == "Left out ORDERS_{day:%Y%m%d}_old.csv (1 file): one day is no series."


def again(column):
    """1% of a day's orders are yesterday's, with another price."""

    def day(number):
        rows = [*orders(number, 100), *all_prices(orders(number - 1, 1))]
        stamps = {"updated_at": f"{FIRST + timedelta(number)} 23:00:00", "none": None}
        return [
            row | ({} if column == "none" else {column: stamps.get(column, "2" if at == 100 else "1")})
            for at, row in enumerate(rows)
        ]

    return day


def till(number):
    """An item can be rung twice, and is then on two equal lines."""
    random = Random(number)
    lines = [{"receipt_no": f"{number}-{n}", "sku": f"K{k}"} for n in range(30) for k in random.sample(range(25), 4)]
    return [
        line | {"sold_at": f"{FIRST + timedelta(number)} 10:{line['receipt_no'][2:]:0>2}"} for line in lines + lines[:2]
    ]


def last_three_days(number):
    return [row for back in range(3) for row in orders(number - back)]


def numbered_lines(number):
    lines = [row | {"line": "1"} for row in orders(number, 600)]
    return [*lines, all_prices(lines)[0] | {"line": "2"}]


@pytest.mark.parametrize(
    ("make", "key", "doubt"),
    [
        (again("updated_at"), ["order_id", "updated_at"], "in 4 rows. They are taken for updates"),
        (again("version"), ["order_id", "version"], "in 4 rows. They are taken for updates"),
        (again("none"), ["order_id"], "in 4 rows, and no column says which version is the newer. Are they updates?"),
        (lambda n: orders(n) + all_prices(orders(n - 1, 10)), ["order_id", "delivered_on"], "another price in 40 rows"),
        (till, [], "10 rows equal to another of the same file"),
        (lambda n: till(n)[:4], [], "No key was found"),
        (last_three_days, ["order_id"], ""),
        (numbered_lines, ["order_id", "line"], ""),
    ],
)
def test_keys_that_come_again(tmp_path, make, key, doubt):
    for number in range(5):
        deliver(tmp_path, number, make(number))
    contract, doubts = inferred(tmp_path)
    assert (contract.key, contract.deduplicate and contract.deduplicate.lookback_days) == (key, None)
    assert doubt in doubts if doubt else not doubts


@pytest.fixture
def short_memory(monkeypatch):
    """Three days count as recent, so that a few more are a long history."""
    for module in ("adopt", "table", "infer.loading"):
        monkeypatch.setattr(f"dq_assets.authoring.{module}.RECENT_DAYS", 3)


def test_old_days_are_allowed_for_but_for_a_stray_value(tmp_path, short_memory):
    for number in range(2, 5):
        deliver(tmp_path, number, orders(number))
    deliver(
        tmp_path,
        0,
        [
            row | {"customer": "", "order_id": "X" + row["order_id"], "units": "1.5", "status": "void"}
            for row in orders(0)
        ],
    )
    deliver(tmp_path, 1, [*orders(1), orders(9)[0] | {"price": "banana"}])
    contract, summary, doubts = started(tmp_path)
    assert [(column.type, column.nullable, column.allowed) for column in contract.columns.values()] == [
        ("string", False, None),
        ("string", True, None),
        ("string", False, None),
        ("number", False, None),
        ("number", False, None),
        ("datetime", False, None),
    ]
    assert summary == "tried on 5 days: 200 of 201 rows would be published"
    assert doubts[:2] == [
        "orders: price: older days have other values, such as `banana`.",
        "orders: Tried on 5 days, the contract would drop 0 rows, double 0, quarantine 1 and hold 0.",
    ]
    assert doubts[2].startswith("orders: `price.type` would quarantine 1 row on 2026-03-03. price must be a number")


def test_the_trial_counts_what_is_dropped_and_held_on_the_oldest_and_newest_days(tmp_path, monkeypatch):
    monkeypatch.setattr(adopting, "TRIED_DAYS", 3)
    deliver(tmp_path, 0, [{"id": row.pop("order_id")} | row for row in orders(0)])
    for number in range(1, 5):
        deliver(tmp_path, number, orders(number) + orders(number, 1))
    _, summary, doubts = started(tmp_path)
    assert summary == "tried on 3 of 5 days: 80 of 122 rows would be published"
    assert [doubt.partition(". ")[0] for doubt in doubts[1:]] == [
        "orders: Tried on 3 of 5 days, the contract would drop 2 rows, double 0, quarantine 0 and hold 40.",
        "orders: It would drop 2 rows that came before, with the same order_id and values.",
        "orders: `schema` would hold 40 rows on 2026-03-02",
        "orders: Only the oldest and the newest days were tried",
    ]


def test_a_row_of_a_held_day_is_not_doubled_by_the_next(tmp_path):
    for number in range(1, 4):
        deliver(tmp_path, number, till(number) + till(number - 1)[2:5])
    _, _, doubts = started(tmp_path)
    assert [doubt.partition(". ")[0] for doubt in doubts[1:]] == [
        "orders: Tried on 3 days, the contract would drop 0 rows, double 0, quarantine 0 and hold 125.",
        "orders: `repeated` would hold 125 rows on 2026-03-04",
    ]


def test_equal_sales_from_a_menu_are_not_doubled(tmp_path):
    for number in range(3):
        deliver(tmp_path, number, from_a_menu(number, 200))
    assert "double" not in " ".join(started(tmp_path)[2])


def test_the_trial_counts_what_is_doubled_for_want_of_a_key(tmp_path):
    def sold(number):
        return [{"item": f"Item {number} {at}", "price": f"{at % 7}.50"} for at in [*range(60), 10, 11]]

    for number in range(3):
        deliver(tmp_path, number, sold(number) + sold(0)[:3] * (number > 0))
    deliver(tmp_path, 0, sold(0), "_070000")
    _, _, doubts = started(tmp_path)
    assert "orders: Tried on 3 days, the contract would drop 62 rows, double 6, quarantine 0 and hold 0." in doubts
    assert "orders: It would double 6 rows that an earlier file has too, because there is no key." in doubts


@pytest.mark.parametrize(
    ("first", "holidays", "published"),
    [
        (date(2026, 12, 1), ["12-25", "2026-12-22"], 645),
        (date(2026, 6, 2), ["12-25"], 600),
    ],
)
def test_a_short_day_is_held_unless_there_is_a_reason_for_it(tmp_path, first, holidays, published):
    for week, size in enumerate([200, 200, 200, 45]):
        number = (first - FIRST).days + 7 * week
        deliver(tmp_path, number, orders(number, size))
    contract, summary, _ = started(tmp_path)
    assert (contract.holidays, summary) == (holidays, f"tried on 4 days: {published} of 645 rows would be published")


@pytest.mark.slow
def test_two_weeks_of_a_real_shop_lose_no_line(lab):
    """An item can be rung twice, and one large invoice must not make the last day look two hours late."""
    (lab.root / "contracts/orders.yml").unlink()
    for path in shared("retail").glob("2011-01-*"):
        if path.name < "2011-01-19":
            lab.write(path.name, path.read_bytes())
    doubts = dq(lab.root, "init", "--name", "retail").stdout.partition("Worth a look")[2]
    assert "retail: No key was found" in doubts and "would hold" not in doubts
    counts = [day.counts for day in lab.run(feed="retail")]
    assert (len(counts), sum(c.delivered for c in counts), sum(c.accepted for c in counts)) == (13, 20_514, 20_514)


@pytest.mark.slow
def test_a_check_that_ordinary_days_fail_becomes_a_warning(tmp_path):
    for week in range(8):
        blank = {"customer": ""} if week in (3, 5, 7) else {}
        deliver(tmp_path, 7 * week, [row | blank for row in orders(7 * week)])
    contract, summary, doubts = started(tmp_path)
    assert (contract.on_failure, summary[-34:]) == ({"customer.all_null": "warn"}, "320 of 320 rows would be published")
    assert doubts[0].startswith(
        "orders: `customer.all_null` would hold 3 of 8 days, so `on_failure` makes it a warning"
    )


@pytest.mark.slow
def test_a_second_feed_with_the_same_columns_is_no_part_of_the_first(tmp_path):
    for number in range(4):
        deliver(tmp_path, number, orders(number))
    for number in (1, 2, 3):
        write(tmp_path / f"refunds_{FIRST + timedelta(number)}.csv", as_csv(orders(number + 50)))
    summaries = [line[-34:] for line in start_project(tmp_path, None, None, {}).made if "tried" in line]
    assert summaries == ["160 of 160 rows would be published", "120 of 120 rows would be published"]
