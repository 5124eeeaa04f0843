"""What the folder's files settle together, `dq init` writes down, so that a sound feed is not held."""

from datetime import timedelta

import pytest

import dq_assets
from dq_assets.authoring.backtest import backtest
from dq_assets.authoring.start import start_project
from dq_assets.project import Project
from tests.authoring.feeds import FIRST, write
from tests.lab import failed
from tests.readers.delivering import workbook

pytestmark = pytest.mark.slow


def started(root, *files, ending="csv"):
    for number, content in enumerate(files):
        write(root / f"orders_{FIRST + timedelta(number)}.{ending}", content)
    done = start_project(root, None, None, {})
    return Project.load(root).contract("orders").delivery, done.made[1].strip(), " ".join(done.doubts)


def test_a_cover_is_listed_and_a_sheet_that_could_be_rows_is_not(tmp_path):
    def book(number, **more):
        table = [
            ["firm", "city", "qty"],
            *([f"Firm {name}", "Oslo", 10 * number + at] for at, name in enumerate("abc")),
        ]
        return workbook(Front=[["Daily orders"], [f"Day {number}"]], Data=table, **more)

    delivery, summary, doubts = started(tmp_path, book(1), book(2), book(3, More=[["Late Firm"]]), ending="xlsx")
    assert (delivery.sheet, delivery.ignore_sheets) == (None, ["Front"])
    assert summary == "tried on 3 days: 6 of 6 rows would be published"
    assert "leaves out `Front`" in doubts
    assert "in `More`, which would be left out" in doubts


@pytest.mark.parametrize(("other", "setting"), [("plain", True), (r"CORP\john", False)])
def test_escapes_outside_quotes(tmp_path, other, setting):
    files = [f'id,note\n{n}1,"a \\"b\\""\n{n}2,{note}\n' for n, note in enumerate([r"CORP\nancy", other], 1)]
    delivery, summary, _ = started(tmp_path, *files)
    assert (delivery.unquoted_escapes, summary) == (setting, "tried on 2 days: 4 of 4 rows would be published")


@pytest.mark.parametrize(("other", "mark"), [("1.234.567", ","), ("2.25", "."), ("7.125", None)])
def test_one_days_decimal_mark_is_the_feeds(tmp_path, other, mark):
    delivery, summary, doubts = started(tmp_path, "id,kg\n1,1.234\n2,3.456\n", f"id,kg\n3,{other}\n4,5.678\n")
    assert (delivery.decimal, summary) == (mark, "tried on 2 days: 4 of 4 rows would be published")
    assert ("No sample shows the decimal mark" in doubts) == (mark is None)


def test_a_line_that_ends_every_file_is_a_footer_unless_the_rows_recur_too(tmp_path):
    files = [f"firm,city\n{a} Ltd,Oslo\n{a} AG,Bern\nConfidential,Acme\n" for a in "abc"]
    delivery, summary, _ = started(tmp_path / "a", *files)
    assert (delivery.footer.starts, summary) == ("Confidential", "tried on 3 days: 6 of 6 rows would be published")
    files = [f"shop,state\nBern,{state}\nZurich,open\n" for state in ("open", "shut", "busy")]
    assert started(tmp_path / "b", *files)[0].footer is None


def test_cuts_that_nothing_would_show_are_mentioned(tmp_path):
    files = [
        "id,qty\n" + "\n".join(f"{100 * n + at},{7 * at}" for at in range(rows)) for n, rows in enumerate([5, 40, 42])
    ]
    doubts = started(tmp_path, *files)[2]
    assert "cut inside its last value would look whole" in doubts
    assert "The files of 2026-03-02 have under half of the rows" in doubts


def test_a_row_that_groups_the_columns_is_not_the_header(tmp_path):
    rows = [["Shop", "Contact", None], ["code", "first", "last"], ["a1", "Ann", "Lee"], ["b1", "Bo", "Kim"]]
    assert started(tmp_path, workbook(Data=rows), ending="xlsx")[1] == "tried on 1 day: 2 of 2 rows would be published"
    assert list(Project.load(tmp_path).contract("orders").columns) == rows[1]


def test_the_first_correction_under_a_marked_name_is_seen(tmp_path):
    started(tmp_path, "id,amount\n1,1.5\n2,2.5\n", "id,amount\n3,3.5\n4,4.5\n")
    write(tmp_path / f"orders_{FIRST + timedelta(1)} (1).csv", "id,amount\n3,3.5\n4,9.5\n")
    assert failed(list(backtest(Project.load(tmp_path), "orders"))[1].report)["overlap"] == "hold"


def test_a_version_with_parts_is_text(tmp_path):
    started(tmp_path, "id,app_version,row_version\n1,1.10,1\n2,1.1,2\n")
    columns = Project.load(tmp_path).contract("orders").columns
    assert (columns["app_version"].type, columns["row_version"].type) == ("string", "integer")


@pytest.mark.parametrize("ids", [False, True])
def test_a_tiny_window_gets_a_key(tmp_path, ids):
    def window(last):
        days = [(n, FIRST + timedelta(n)) for n in range(last - 2, last + 1)]
        rows = (f"{f'A{n + 5}{shop[0]},' * ids}{on},{shop},{n + 7}\n" for n, on in days for shop in ("Oslo", "Bern"))
        return f"{'id,' * ids}day,shop,qty\n{''.join(rows)}"

    summary = started(tmp_path, *map(window, range(4)))[1]
    assert Project.load(tmp_path).contract("orders").deduplicate.key == (["id"] if ids else ["day", "shop"])
    assert summary.startswith("tried on 4 days: 12 of 24 rows would be published")


def test_a_number_of_one_length_may_be_a_code(tmp_path):
    started(tmp_path, "branch,qty,visits\n21345,120,9\n90210,340,310\n")
    columns = Project.load(tmp_path).contract("orders").columns
    assert [name for name, column in columns.items() if not column.leading_zeros] == ["branch"]


def test_a_number_that_is_named_like_a_code_may_be_one(tmp_path):
    started(tmp_path, "store_code,branch,store_visits,month\n7,9,4,11\n120,45,310,12\n")
    columns = Project.load(tmp_path).contract("orders").columns
    assert [name for name, column in columns.items() if not column.leading_zeros] == ["store_code", "branch"]


def test_times_of_change_at_a_fixed_interval_are_no_key(tmp_path):
    def changes(number):
        on, before = FIRST + timedelta(number), range(15 if number else 0)
        rows = [f"{1000 * number + at},open,{at + 1}.5,{on} 08:{at:02}:00" for at in range(40)]
        rows += [f"{1000 * (number - 1) + at},shipped,{at + 1}.5,{on} 12:{at:02}:00" for at in before]
        return "\n".join(["order_id,status,amount,updated_at", *rows, ""])

    started(tmp_path, *map(changes, range(6)))
    updates = Project.load(tmp_path).contract("orders").updates
    assert (updates.key, updates.version) == (["order_id"], ["updated_at"])


def test_a_code_with_a_point_and_a_code_like_a_null_word_stay_as_they_are(tmp_path):
    header = "id,gl_account,icd_code,country,kg,unit_cost\n"
    started(tmp_path, f"{header}1,4000.1,038.9,DE,NA,1.1\n2,4000.10,250.0,FR,2,1.10\n")
    write(tmp_path / "new.csv", f"{header}3,4000.10,038.9,NA,NA,1.10\n")
    rows = dq_assets.check(tmp_path / "contracts/orders.yml", tmp_path / "new.csv").accepted
    assert rows[["gl_account", "icd_code", "country", "unit_cost"]].to_numpy().tolist() == [
        ["4000.10", "038.9", "NA", 1.1]
    ]
    assert rows["kg"].isna().all()


def test_a_paying_customer_is_no_key_and_an_approval_no_arrival(tmp_path):
    def charges(number):
        on = FIRST + timedelta(number)
        rows = (f"C{60 * number + n},{n % 3}.5,{on} 08:{n // 2:02}:00,{on} 09:{n // 2:02}:00\n" for n in range(60))
        return f"customer_id,amount,created_at,approved_at\n{''.join(rows)}"

    started(tmp_path, charges(0), charges(1))
    contract = Project.load(tmp_path).contract("orders")
    assert (contract.key, contract.arrival_time) == (["customer_id", "created_at"], None)


def test_a_meters_hour_is_its_key(tmp_path):
    days = ["".join(f"{FIRST + timedelta(n)} {hour:02}:00:00,{hour + n}.5\n" for hour in range(24)) for n in range(2)]
    started(tmp_path, *(f"ts,kwh\n{rows}" for rows in days))
    assert Project.load(tmp_path).contract("orders").key == ["ts"]


def sales(number, rows=30, clock=True):
    on = FIRST + timedelta(number)
    return [
        f"{on}{f' 08:{n:02}:{7 * number % 60:02}' * clock},shop{n % 2},{n * n % 11}.{number + 10}" for n in range(rows)
    ]


@pytest.mark.parametrize("period", [3, 9])
@pytest.mark.parametrize("ids", [True, False])
def test_a_month_to_date_publishes_each_sale_once(tmp_path, ids, period):
    def so_far(last):
        days = range(last - last % period, last + 1)
        rows = (f"{f'A{day}{n:02},' * ids}{row}\n" for day in days for n, row in enumerate(sales(day)))
        return f"{'sale_id,' * ids}sold_at,shop,amount\n{''.join(rows)}"

    summary = started(tmp_path, *map(so_far, range(6)))[1]
    assert summary == f"tried on 6 days: 180 of {360 if period == 3 else 630} rows would be published"


def test_a_list_of_customers_that_only_grows_is_still_a_snapshot(tmp_path):
    def customers(last):
        rows = (f"C{n:03},{FIRST + timedelta(n // 10 - 5)},Firm {n}\n" for n in range(10 * last + 60))
        return f"customer_id,joined,name\n{''.join(rows)}"

    started(tmp_path, *map(customers, range(4)))
    assert Project.load(tmp_path).contract("orders").snapshots.key == ["customer_id"]


@pytest.mark.parametrize("reach", [7, 99])
def test_files_that_reach_back_without_a_key_are_held_and_double_nothing(tmp_path, reach):
    def export(last):
        rows = (row for day in range(max(0, last - reach), last + 1) for row in sales(day, clock=False))
        return "\n".join(["sold_on,shop,amount", *rows, ""])

    doubts = started(tmp_path, *map(export, range(8, 13)))[2]
    contract = Project.load(tmp_path).contract("orders")
    assert (contract.key, contract.event_time) == ([], "sold_on")
    assert "would drop 0 rows, double 0, quarantine 0" in doubts
    assert "`repeated` would hold" in doubts


def test_tickets_that_start_again_each_day_are_no_snapshot(tmp_path):
    def tickets(number, rows):
        lines = (f"{n},{row}\n" for n, row in enumerate(sales(number, rows), 1))
        return f"ticket_id,sold_at,shop,amount\n{''.join(lines)}"

    summary = started(tmp_path, *map(tickets, range(5), [30, 28, 33, 31, 32]))[1]
    assert Project.load(tmp_path).contract("orders").deduplicate.key == ["ticket_id", "sold_at"]
    assert summary == "tried on 5 days: 154 of 154 rows would be published"


@pytest.mark.parametrize("reach", [2, 9])
def test_a_report_that_restates_its_last_days_is_taken_as_updates(tmp_path, reach):
    def report(last):
        days = range(last - reach, last + 1)
        rows = (f"{FIRST + timedelta(day)},campaign {n},{100 + 7 * n + last}\n" for day in days for n in range(6))
        return f"date,campaign,clicks\n{''.join(rows)}"

    _, summary, doubts = started(tmp_path, *map(report, range(3)))
    assert summary == f"tried on 3 days: {18 * reach + 18} of {18 * reach + 18} rows would be published"
    assert "again with other figures, by date and campaign" in doubts


def test_copies_in_a_month_to_date_may_differ_in_the_time_of_the_export(tmp_path):
    def so_far(last):
        rows = (f"{row},{FIRST + timedelta(last)} 23:00:00\n" for day in range(-9, last + 1) for row in sales(day))
        return f"sold_at,shop,amount,exported_at\n{''.join(rows)}"

    assert started(tmp_path, *map(so_far, range(4)))[1] == "tried on 4 days: 390 of 1,380 rows would be published"


def zips(number, spell=str):
    return "id,zip\n" + "".join(f"{number}{at:02},{spell(f'{at * 701 + number:05}')}\n" for at in range(30))


@pytest.mark.parametrize("damaged_sample", [False, True])
def test_codes_that_have_lost_their_zeros_are_not_published(tmp_path, damaged_sample):
    started(tmp_path, zips(1), zips(2, int if damaged_sample else str), zips(3))
    write(tmp_path / "new.csv", "id,zip\n1,1648\n2,01648\n3,01648-1234\n4,SW1A 1AA\n")
    result = dq_assets.check(tmp_path / "contracts/orders.yml", tmp_path / "new.csv")
    assert [*result.quarantined["zip"]] == ["1648"]
    assert any("may have lost zeros in front" in finding.message for finding in result.findings)
    write(tmp_path / "new.csv", "id,zip\n1,0164\n")
    result = dq_assets.check(tmp_path / "contracts/orders.yml", tmp_path / "new.csv")
    assert [*result.quarantined["zip"]] == ["0164"]
    assert not any("zeros" in finding.message for finding in result.findings)


@pytest.mark.parametrize("other", ["1010", "0171234567", "N/K"])
def test_codes_of_several_lengths_get_no_length(tmp_path, other):
    started(tmp_path, zips(1), f"{zips(2)}9,{other}\n")
    assert Project.load(tmp_path).contract("orders").columns["zip"].min_length is None
