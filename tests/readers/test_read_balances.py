"""A statement's balances, and totals, in every format."""

import json

import duckdb
import pyarrow as pa
import pytest

from dq_assets.readers import total_labels
from tests.readers.delivering import deliver, parquet, workbook
from tests.readers.test_read_tops import ADS, ROWS, cells, table

BANK = {"on": "date", "text": "string", "amount": "number"}
PAID = [("2026-09-01", text, "-5") for text in ("Rent", "Balance transfer", "Closing balance fee")]
OPENING, CLOSING = "2026-09-01,Opening Balance,90", "2026-09-01,Endsaldo am 01.09.2026,75"


@pytest.mark.parametrize("as_sheet", [False, True])
@pytest.mark.parametrize(
    "lines",
    [
        [OPENING, *PAID, CLOSING],
        [*PAID, CLOSING],
        [OPENING, *PAID * 6, CLOSING] * 2,
        [OPENING, PAID[0], CLOSING, OPENING, PAID[1], CLOSING],
    ],
)
def test_balances_are_no_transactions(tmp_path, lines, as_sheet):
    text = table(BANK, *lines)
    content = {"a.xlsx": workbook(Sheet=[line.split(",") for line in text.splitlines()])} if as_sheet else text
    result = deliver(tmp_path, content, BANK)
    assert result.rows == [line for line in lines if line in PAID]
    assert [text for _, text in result.malformed] == [line for line in lines if line not in PAID]


@pytest.mark.parametrize(
    "labels", [("Previous balance", "New balance"), ("Opening balance as at 30 Dec 2026", "Closing balance GBP")]
)
def test_a_quiet_day_of_balances_alone(tmp_path, labels):
    result = deliver(tmp_path, table(BANK, *(f"2026-09-01,{label},90" for label in labels)), BANK)
    assert (result.rows, len(result.malformed)) == ([], 2)


def test_declared_balances_go_however_few_the_transactions(tmp_path):
    result = deliver(tmp_path, table(BANK, *[OPENING, PAID[0], CLOSING] * 3), BANK, ignore_lines=["balances"])
    assert (result.rows, result.malformed) == ([PAID[0]] * 3, [])


def test_balances_that_are_data(tmp_path):
    journal = BANK | {"entry_id": "string"}
    entries = [f"{OPENING},1", *((*row, str(n)) for n, row in enumerate(PAID, 2))]
    assert not deliver(tmp_path, table(journal, *entries), journal).malformed
    assert not deliver(tmp_path, table(BANK, *PAID, "2026-09-01,NEW BALANCE,-80"), BANK).malformed
    assert not deliver(tmp_path, table(BANK, *[OPENING, PAID[0], CLOSING] * 3), BANK).malformed
    assert not deliver(tmp_path, table(BANK, OPENING, *PAID), BANK | {"text": {"pattern": ".*"}}).malformed


FORMATS = ["csv", "jsonl", "json", "parquet"]


def written(form, columns, rows):
    def typed(name, cell):
        return cell and {"number": float, "integer": int}.get(columns[name], str)(cell)

    records = [{name: typed(name, cell) for name, cell in zip(columns, row, strict=True)} for row in rows]
    contents = {
        "csv": lambda: table(columns, *rows),
        "jsonl": lambda: "".join(json.dumps(record) + "\n" for record in records),
        "json": lambda: json.dumps(records, indent=1),
        "parquet": lambda: parquet(pa.Table.from_pylist(records)),
    }
    return {f"a.{form}": contents[form]()}


def set_aside(tmp_path, form, columns, rows, **delivery):
    """The positions of the rows that are malformed."""
    result = deliver(tmp_path, written(form, columns, rows), columns, **delivery)
    return [line - 1 - (form == "csv") for line, _ in result.malformed]


@pytest.mark.parametrize("form", FORMATS[1:])
def test_totals_and_balances_among_records(tmp_path, form):
    assert set_aside(tmp_path, form, BANK, [*cells(OPENING), *PAID * 5, *cells(CLOSING)]) == [0, 16]
    assert set_aside(tmp_path, form, BANK, cells(OPENING)) == [0]
    for total in cells(",Total,60,6.75", ",,60,6.75"):
        assert set_aside(tmp_path, form, ADS, [*ROWS, total]) == [3]
        assert set_aside(tmp_path, form, ADS, [total, *ROWS]) == [0]
    assert set_aside(tmp_path, form, ADS, [*ROWS, *cells("2026-09-01,Total Wine,7,1.5")]) == []
    declared = deliver(tmp_path, written(form, BANK, [*cells(OPENING), *PAID]), BANK, ignore_lines=["balances"])
    assert ([text for _, text, _ in declared.rows], declared.malformed) == ([text for _, text, _ in PAID], [])


def statement(*lines):
    return cells(*(f"2026-09-01,{line}" for line in lines))


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "labels",
    [
        ("Ing. saldo", "Utg. saldo"),
        ("OPBD", "CLBD"),
        ("期初余额", "期末余额"),
        ("Opening balance", "End of day"),
    ],
)
def test_balances_under_other_labels_are_known_by_their_sum(tmp_path, form, labels):
    moves = ["Rent,-20.25", "Salary,100"] * 8
    assert set_aside(tmp_path, form, BANK, statement(f"{labels[0]},90", *moves, f"{labels[1]},728")) == [0, 17]


@pytest.mark.parametrize(
    ("more", "lines", "expected"),
    [
        ({"out": "number"}, ["Day start,90,", "Rent,,20.25", "Sale,5,", "Day end,74.75,"], [0, 3]),
        ({"side": "string"}, ["Day start,90,C", "Rent,20.25,D", "Sale,5,C", "Day end,74.75,C"], [0, 3]),
        ({"txn_id": "string"}, ["IB,90,", "Rent,-20.25,1", "Sale,5,2", "UB,74.75,"], [0, 3]),
        ({}, ["Alkusaldo,90", "Rent,-0.5", "Loppusaldo,89.5", "Alkusaldo,7", "Sale,2", "Loppusaldo,9"], [0, 2, 3, 5]),
        ({}, ["Saldo 31.08.,90", "Rent,-20", "Saldo 01.09.,70"], [0, 2]),
        ({}, ["Opening stock,100", "Received,30", "Sold,-5", "Closing stock,125"], [0, 3]),
        ({}, ["Day end,69.75", "Rent,-20.25", "Day start,90"], [0, 2]),
        ({"side": "string"}, ["Day start,10,D", "Rent,20.25,D", "Sale,50,C", "Day end,19.75,C"], [0, 3]),
        ({"rest": "number"}, ["Day start,,90", "Rent,-20.25,69.75", "Day end,,69.75"], [0, 2]),
        ({"rest": "number"}, ["Trip start,0,90", "Stop,20.25,110.25", "Trip end,0,110.25"], []),
        ({"side": "string"}, ["Wages expense,90,D", "Tax,20.25,C", "Wages payable,69.75,C"], []),
        ({}, ["Transfer in,90", "Rent,-20.25", "Transfer out,-69.75"], []),
        ({}, ["Shop north,10", "Kiosk,20", "Shop south,30"], []),
        ({}, ["Gross pay,90", "Tax,-20.25", "Net pay,69.75"], []),
        ({"txn_id": "string"}, ["Acme sale,90,1", "Refund,-20.25,2", "Acme payout,69.75,3"], []),
    ],
)
def test_the_ways_in_which_a_statement_adds_up(tmp_path, more, lines, expected):
    assert set_aside(tmp_path, "csv", BANK | more, statement(*lines)) == expected


def test_declared_balances_under_other_labels_go_on_a_quiet_day_too(tmp_path):
    text = table(BANK, *statement("Day start,90", "Day end,90"))
    assert len(deliver(tmp_path, text, BANK).rows) == 2
    assert deliver(tmp_path, text, BANK, ignore_lines=["balances"]).lines == []


SALES = {"region": "string", "town": "string", "amount": "number"}
ROLLED_UP = cells("N,a,1.25", "N,b,2", "N,,3.25", "S,c,4", "S,d,5", "S,,9", ",,12.25")


@pytest.mark.parametrize("form", FORMATS)
def test_the_totals_of_a_rollup(tmp_path, form):
    assert set_aside(tmp_path, form, SALES, ROLLED_UP) == [2, 5, 6]
    assert set_aside(tmp_path, form, SALES, ROLLED_UP[::-1]) == [0, 1, 4]
    assert set_aside(tmp_path, form, SALES, [*ROLLED_UP[:2], *cells("S,,9", ",,1.5")]) == []
    assert set_aside(tmp_path, form, ADS, [*ROWS, *cells("2026-09-01,,60,6.75", ",,60,6.75")]) == [3, 4]
    assert set_aside(tmp_path, form, SALES, [ROLLED_UP[0], ("N", None, "2"), *ROLLED_UP[2:]]) == [1, 2, 5, 6]
    coded = SALES | {"region": "integer", "currency": "string"}
    rows = [({"N": "1", "S": "2"}.get(region), *rest, "EUR") for region, *rest in ROLLED_UP]
    assert set_aside(tmp_path, form, coded, rows) == [2, 5, 6]
    assert set_aside(tmp_path, form, coded, [row for row in rows if row[1] or not row[0]]) == [4]
    assert set_aside(tmp_path, form, SALES, cells("N,a,9.99", "N,,9.99", ",,9.99")) == []
    for total in cells("2026-09-01,,60,6.75", "2026-09-01,All,60,6.75"):
        assert set_aside(tmp_path, form, ADS, [*ROWS, total]) == [3]


@pytest.mark.parametrize("form", FORMATS[1:])
def test_only_a_true_sum_is_a_total_among_records(tmp_path, form):
    for last in cells(",,400,90", ",TOTAL,400,90"):
        assert set_aside(tmp_path, form, ADS, [*ROWS, last]) == []


def grouped(groups, label, order):
    """What DuckDB gives for the grouping, and the positions of its totals."""
    region, town = (f"coalesce({name}, {label}) AS {name}" for name in ("region", "town"))
    rows = duckdb.sql(f"""
        FROM (
            SELECT {region}, {town}, sum(amount)::VARCHAR AS amount, grouping(t.region, t.town) AS level
            FROM (SELECT ['Adria', 'North', 'West'][n % 3 + 1] AS region, 'town ' || n AS town, n * 1.25 + 7 AS amount
                FROM range(45) AS r(n)) AS t
            GROUP BY {groups}
        ) ORDER BY {order}""").fetchall()
    return [row[:-1] for row in rows], [at for at, row in enumerate(rows) if row[-1]]


@pytest.mark.parametrize("label", ["NULL", "'All'", "'Total'", "'(all)'", "'All places'"])
@pytest.mark.parametrize("groups", ["ROLLUP(t.region, t.town)", "t.region, ROLLUP(t.town)"])
def test_subtotals_under_any_label_and_in_any_order(tmp_path, groups, label):
    for form, order in [("csv", "ALL"), ("parquet", "amount DESC"), ("jsonl", "md5(amount)")]:
        rows, totals = grouped(groups, label, order)
        assert set_aside(tmp_path, form, SALES, rows) == totals
    declared = deliver(tmp_path, written("csv", SALES, rows), SALES, ignore_lines=["subtotals"])
    assert (declared.rows, declared.malformed) == ([row for at, row in enumerate(rows) if at not in totals], [])


def test_a_grand_total_past_the_searched_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(total_labels, "SEARCHED_LINES", 20)
    rows, totals = grouped("ROLLUP(t.region, t.town)", "'Total'", "ALL")
    assert set_aside(tmp_path, "csv", SALES, rows) == totals


PEOPLE = cells("N,F,1", "N,M,2", "N,Total,3", "S,F,4", "S,M,5", "S,Total,9")


def test_a_category_that_is_a_total_is_data_where_the_contract_says_so(tmp_path):
    assert set_aside(tmp_path, "csv", SALES, PEOPLE) == [2, 5]
    for rule in ({"allowed": ["F", "M", "Total"]}, {"pattern": ".*"}):
        assert deliver(tmp_path, table(SALES, *PEOPLE), SALES | {"town": rule}).rows == PEOPLE


@pytest.mark.parametrize(
    "lines",
    [
        ["N,F,1", "N,M,2", "N,All,7", "S,F,4", "S,M,5", "S,All,1"],
        ["N,Acme,10", "N,Cog,20", "S,All Saints,60", "S,Dyn,30"],
        ["N,a,10", "N,,15", "S,b,10", "S,,15", "W,c,10"],
        ["N,a,10", "N,,10", "S,b,20", "S,,20", "W,c,30", "W,,30"],
    ],
)
def test_rows_that_only_look_like_subtotals(tmp_path, lines):
    assert set_aside(tmp_path, "csv", SALES, cells(*lines)) == []


def test_a_row_that_cannot_be_told_from_a_subtotal_is_never_left_out(tmp_path):
    rows = [ROLLED_UP[0], ("N", None, "2"), *ROLLED_UP[2:]]
    assert set_aside(tmp_path, "csv", SALES, rows, ignore_lines=["subtotals"]) == [1, 2, 5, 6]


REPORT = SALES | {"clicks": "integer"}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["N,All visitors,500,3", "N,Lookalike,500,8", "S,All visitors,700,5", "S,Lookalike,700,6"], []),
        (["N,a,1.25,20", "N,b,2,20", "N,,3.25,21", "S,a,4,20", "S,b,5,20", "S,,9,21"], []),
        (["N,All,6,0", "N,a,2,1", "N,b,1,0", "S,All,3,2", "S,a,6,0"], []),
        (["N,ALL,1.25,1", "N,EUR,2,1", "N,,3.25,2", "S,ALL,4,1", "S,,4,1", ",,7.25,3"], [2, 4, 5]),
        (["N,a,1001,1", "N,b,2001,1", "N,NULL,3001,1", "S,c,4001,1", "S,NULL,4001,1", "NULL,NULL,7002,1"], [2, 4, 5]),
        (
            ["Firm total,Firm total,12.25,1", "N,Area total,3.25,1", "N,a,3.25,1", "S,Area total,9,1", "S,b,9,1"],
            [0, 1, 3],
        ),
        (["N,,3.25,1", "a,,1.25,1", "b,,2,1", "S,,9,1", "c,,9,1", "Grand Total,,12.25,1"], [0, 3, 5]),
    ],
    ids=[
        "a shared budget",
        "a journal's accounts",
        "small numbers",
        "the lek",
        "rounded",
        "labels with names",
        "a compact pivot",
    ],
)
def test_what_shows_subtotals_and_what_does_not(tmp_path, lines, expected):
    assert set_aside(tmp_path, "csv", REPORT, cells(*lines)) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["N,a,1.25,1", "N,b,2,1", "N,,0,90", "N,,3.25,92", "S,c,4,1", "S,,4,1", ",,7.25,93"], [2, 3, 5, 6]),
        (["N,a,1.25,1", "N,b,2,1", "N,c,4,1", "N,,7.25,3", ",d,5,1", ",,5,1", ",,12.25,4"], [3, 4, 5, 6]),
        (["N,a,1.25,10", "N,,2,10", "All,,3.25,20"], [2]),
    ],
    ids=["no cost", "no region", "a quiet day"],
)
def test_rows_without_a_label_stay_in_the_quarantine_with_the_subtotals(tmp_path, lines, expected):
    assert set_aside(tmp_path, "csv", REPORT, cells(*lines), ignore_lines=["subtotals"]) == expected


def test_subtotals_of_each_year(tmp_path):
    columns = {"year": "integer", "month": "integer", "amount": "number"}
    rows = cells("2025,11,1.25", "2025,12,2", "2025,,3.25", "2026,1,4", "2026,2,5", "2026,,9")
    assert set_aside(tmp_path, "csv", columns, rows) == [2, 5]


@pytest.mark.parametrize(("name", "expected"), [("order_status", [0, 3]), ("claim_id", []), ("invoice", [])])
def test_the_header_of_a_document_is_no_subtotal(tmp_path, name, expected):
    columns = {name: "string", "item": "string", "amount": "number"}
    assert set_aside(tmp_path, "csv", columns, ROLLED_UP[-2::-1]) == expected
    assert set_aside(tmp_path, "csv", columns, ROLLED_UP[:-1]) == [2, 5]


@pytest.mark.parametrize(("label", "aside"), [("Total Wine", []), ("", [3, 7])])
def test_no_row_leaves_with_the_subtotals_because_one_of_its_numbers_is_zero(tmp_path, label, aside):
    lines = ["N,a,1,10", "N,b,2,20", "N,c,3,30", f"N,{label},7.25,0", "N,Subtotal,13.25,60", "S,d,4,40"]
    rows = cells(*lines, "S,Subtotal,4,40", "Grand Total,,17.25,100")
    result = deliver(tmp_path, table(REPORT, *rows), REPORT, ignore_lines=["subtotals"])
    assert ([line - 2 for line, _ in result.malformed], rows[3] in result.rows) == (aside, not aside)


@pytest.mark.parametrize("nothing", ["0", "0.00"])
def test_a_total_with_nothing_in_one_column(tmp_path, nothing):
    rows = cells("N,a,1.25,0", "N,,2,0", "S,c,4,0", f",,7.25,{nothing}")
    assert deliver(tmp_path, table(REPORT, *rows), REPORT).rows == rows[:3]


def test_a_ratio_in_a_column_of_strings_hides_no_subtotal(tmp_path):
    rows = [(*row, f"{at}.5%") for at, row in enumerate(ROLLED_UP)]
    assert set_aside(tmp_path, "csv", SALES | {"margin": "string"}, rows) == [2, 5, 6]


GROUPS = ["N,a,1.25,1", "N,b,2,1", "N,c,4,5", "S,d,3,2", "S,e,5,2"]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([*GROUPS[:3], "Total for N & Co.,,7.25,7", *GROUPS[3:], "Total for S2,,8,4"], [3, 6]),
        ([*GROUPS[:3], "Area N Total,,7.25,7", *GROUPS[3:], "Area S Total,,8,4"], [3, 6]),
        ([*GROUPS, "Total: Campaigns,--,15.25,2", "Total: Account,--,99,3", "Total: Search,--,4.25,1"], [5, 6, 7]),
        ([*GROUPS, "Total: Search,--,4.25,1", "Total: Account,--,15.25,2"], [5, 6]),
        ([*GROUPS, "Total: Account,--,15.25,2"], [5]),
        ([*GROUPS, "Total: Search,x,4.25,1", "Total: Display,y,3,2"], []),
    ],
    ids=["total for", "a name first", "a block", "a block that ends with the sum", "beside an average", "no sum"],
)
def test_totals_that_name_their_group(tmp_path, form, lines, expected):
    rows = cells(*lines)
    assert set_aside(tmp_path, form, REPORT, rows) == expected
    declared = deliver(tmp_path, written("csv", REPORT, rows), REPORT, ignore_lines=["subtotals"])
    assert (declared.rows, declared.malformed) == ([row for at, row in enumerate(rows) if at not in expected], [])


def test_a_row_that_equals_the_one_above_is_never_left_out(tmp_path):
    rows = cells("N,Soap,3.5,1", "N,Colgate Total,3.5,1", "N,b,2,1", "S,Total,5.5,2")
    assert deliver(tmp_path, table(REPORT, *rows), REPORT, ignore_lines=["subtotals"]).malformed[0][0] == 3


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_subtotals_among_rows_with_ids_and_times(tmp_path, form):
    columns, rows = {"cashier": "string", "receipt": "string", "at": "datetime", "amount": "number"}, []
    for name in ("Ann", "Bob"):
        rows += [(name, f"{name}{n}", f"2026-09-01 10:{n:02}", f"{n}.25") for n in range(16)]
        rows.append((name, None, None, "124"))
    assert set_aside(tmp_path, form, columns, rows) == [16, 33]
    as_data = columns | {"receipt": {"pattern": ".*"}}
    assert deliver(tmp_path, table(columns, *rows), as_data).rows == rows
