"""Lines at the top of a table that are no rows, and the rows that look like them."""

import json

import pytest

from tests.readers.delivering import deliver, workbook

ADS = {"day": "date", "name": "string", "clicks": "integer", "spent": "number"}
ROWS = [("2026-09-01", f"Ad {n}", str(10 * n), f"{n}.25") for n in (1, 2, 3)]
MANY = [("2026-09-01", f"Ad {n}", "100", "1.25") for n in range(12)]


def table(columns, *rows):
    return "".join(f"{row if isinstance(row, str) else ','.join(c or '' for c in row)}\n" for row in [columns, *rows])


def cells(*lines):
    return [tuple(cell or None for cell in line.split(",")) for line in lines]


@pytest.mark.parametrize(
    ("total", "rows"),
    [
        (",Total,60,6.75", ROWS),
        ("2026-09-01,All names,60,2.25", ROWS),
        ("2026-09-01,,60,6.75", ROWS),
        (",--,60,2.25", [(*row[:2], "15", "0.5625") for row in MANY[:4]]),
        (",,1200,1.25", MANY),
        (",Total,1210,15.20", MANY),
    ],
)
def test_a_total_in_the_first_row(tmp_path, total, rows):
    result = deliver(tmp_path, table(ADS, total, *rows), ADS)
    assert (result.rows, result.malformed) == (rows, [(2, total)])


@pytest.mark.parametrize("total", [",Total,60,6.75", ",,60,6.75"])
def test_a_total_at_both_ends(tmp_path, total):
    result = deliver(tmp_path, table(ADS, total, *ROWS, total), ADS)
    assert (result.rows, result.malformed) == (ROWS, [(2, total), (6, total)])


@pytest.mark.parametrize(("clicks", "is_total"), [(900, True), (120, True), (25, False)])
def test_a_first_total_of_more_rows_than_are_listed(tmp_path, clicks, is_total):
    columns, lines = {"name": "string", "clicks": "integer"}, [f"Ad {n},{10 + n}" for n in range(12)]
    result = deliver(tmp_path, table(columns, f"Total,{clicks}", *lines), columns)
    assert result.rows == cells(*[f"Total,{clicks}"] * (not is_total), *lines)


def test_a_first_total_in_a_sheet(tmp_path):
    sheet = [[*ADS], [None, None, 60, 6.75], *([day, name, int(n), float(spent)] for day, name, n, spent in ROWS)]
    result = deliver(tmp_path, {"a.xlsx": workbook(ads=sheet)}, ADS)
    assert (result.rows, result.malformed) == (ROWS, [(2, ",,60,6.75")])


@pytest.mark.parametrize(
    "lines",
    [
        ["J1,,-100.50", "J1,rent,10.50", "J1,gas,20", "J1,tax,30", "J1,fee,40"],
        ["Bank,,100.50", "Rent,A,10.50", "Gas,A,20", "Tax,B,30", "Fee,B,40"],
        ["SO1,,100.50", "SO1,mug,10.50", "SO1,cup,20", "SO1,pot,30", "SO1,pan,40"],
        [",5001,100.50", "1,5001,10.50", "2,5001,20", "3,5001,30", "4,5001,40"],
        ["Total Wine,,100.50", "Aldi,a,10.50", "Lidl,b,20", "Spar,c,30", "Coop,d,40"],
        ["All Saints,,100.50", "Aldi,a,10.50", "Lidl,b,20", "Spar,c,30", "Coop,d,40"],
        ["Total,Paris,100.50", "Shell,London,50.50", "Eni,Rome,20", "OMV,Vienna,30"],
        ["Total,,99", "Shell,,10", "Eni,,20", "OMV,,30"],
        ["All,,60", "Men,,10", "All,,20", "Men,,30"],
        [",,30", "a,x,10", "b,y,20"],
        [",,4", "a,x,1", "b,y,1", "c,x,1", "d,y,1"],
    ],
)
def test_a_first_row_that_only_looks_like_a_total(tmp_path, lines):
    columns = {"first": "string", "second": "string", "amount": "number"}
    assert deliver(tmp_path, table(columns, *lines), columns).rows == cells(*lines)


def test_a_listed_label_is_data(tmp_path):
    columns = ADS | {"name": {"allowed": ["All", "Ad 1", "Ad 2", "Ad 3"]}}
    assert deliver(tmp_path, table(ADS, ",All,60,6.75", *ROWS), columns).rows == [*cells(",All,60,6.75"), *ROWS]


SURVEY = dict.fromkeys(["ResponseId", "StartDate", "Progress", "Q1", "Q2"], "string")
ANSWERS = cells(*(f"R_{n}00,2026-09-01 10:0{n}:00,100,{n},fine" for n in range(4)))
QUESTIONS = "Response ID,Start Date,Progress,How likely?,Why?"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in SURVEY)


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ([QUESTIONS, IMPORT_IDS], ANSWERS),
        (['Antwort,Beginn,Stand,"Wie\noft?",Warum?', IMPORT_IDS], []),
        ([QUESTIONS], ANSWERS),
        (["Antwort,Beginn,Stand,Wie oft?,Warum?"], ANSWERS),
        ([",,,Response,Open-Ended Response"], ANSWERS),
        (["string,datetime,int,int,varchar(20)"], ANSWERS),
        (["----------,---------,--------,-,--"], ANSWERS),
    ],
)
def test_more_lines_of_header(tmp_path, lines, rows):
    result = deliver(tmp_path, table(SURVEY, *lines, *rows), SURVEY)
    assert (result.rows, [text for _, text in result.malformed]) == (rows, lines)


def test_more_lines_of_header_in_a_sheet(tmp_path):
    result = deliver(tmp_path, {"a.xlsx": workbook(answers=[[*SURVEY], QUESTIONS.split(","), *ANSWERS])}, SURVEY)
    assert (result.rows, result.malformed) == (ANSWERS, [(2, QUESTIONS)])


@pytest.mark.parametrize(
    "line", [",,,,no answer", "R_900,pending,none,skipped,fine", "Ann,n/a,n/a,n/a,late", "-,-,-,-,-", ",,50,,Response"]
)
def test_a_first_row_that_only_looks_like_a_header(tmp_path, line):
    assert deliver(tmp_path, table(SURVEY, line, *ANSWERS), SURVEY).rows == [*cells(line), *ANSWERS]


ORDER = {"id": "integer", "status": "string", "amount": "number"}
ORDERS = [{"id": 1, "status": "paid", "amount": 2.5}]


@pytest.mark.parametrize(
    ("envelope", "path"),
    [({"count": 1, "orders": ORDERS}, "orders"), ({"status": "ok", "orders": {"items": ORDERS}}, "orders.items")],
)
def test_records_inside_an_object_hold_the_day(tmp_path, envelope, path):
    result = deliver(tmp_path, {"a.json": json.dumps(envelope, indent=1)}, ORDER)
    assert result.failures == {"schema": "hold"}
    assert result.schema.message == f"a.json has its records inside `{path}`. Set `delivery.records` to that path."


def test_a_record_with_a_list_of_its_own_is_a_row(tmp_path):
    result = deliver(tmp_path, {"a.json": json.dumps({"id": 7, "amount": 5, "lines": [{"id": 1, "amount": 5}]})}, ORDER)
    assert (result.rows, result.failures) == ([("7", None, "5")], {"schema": "warn"})


@pytest.mark.parametrize(
    ("kind", "line"),
    [("first_total", ",Total,60,6.75"), ("headers", "---,----,---,---"), ("headers", "date,string,int,float")],
)
def test_a_declared_line_is_no_row(tmp_path, kind, line):
    result = deliver(tmp_path, table(ADS, line, *ROWS), ADS, ignore_lines=[kind])
    assert (result.rows, result.malformed, [*result.reading.rows.values()]) == (ROWS, [], [3])
    assert deliver(tmp_path, table(ADS, line, *ROWS), ADS, ignore_lines=["balances"]).malformed == [(2, line)]


def test_text_that_is_written_as_a_formula(tmp_path):
    columns = {"id": "string", "n": "integer", "note": "string"}
    text = '="id",n,note\n="007",="08",<a b="c">\n"=""0,1""",2,=""\n3,4,"=""a""&""b"""\n'
    rows = [("007", "08", '<a b="c">'), ("0,1", "2", None), ("3", "4", '="a"&"b"')]
    assert deliver(tmp_path, text, columns).rows == rows
    assert deliver(tmp_path, 'id,n,note\n="1",2,x\n', columns, quote="none").rows == [('="1"', "2", "x")]
