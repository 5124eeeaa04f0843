"""What a sheet shows, and the sheets that are not read."""

import io
import re
import zipfile

import openpyxl
import pytest

from tests.readers.delivering import deliver, workbook

COLUMNS = {"id": "integer", "name": "string", "qty": "integer"}
TABLE = [list(COLUMNS), [1, "a", 10], [2, "b", 20]]


def changed(content, change):
    book = openpyxl.load_workbook(io.BytesIO(content))
    change(book)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def rewritten(content, *replacements):
    """The workbook as another program would have written its XML."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            for pattern, replacement in replacements:
                text = re.sub(pattern, replacement, text)
            new.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "rows",
    [[[3, "c", 30]], [["no", "label", "units"], [3, "c", 30]], [[*COLUMNS, "note"], [3, "c", 30]], [["3", "c", "30"]]],
    ids=["no header", "another header", "a wider header", "text"],
)
def test_a_table_that_goes_on_in_another_sheet_holds(tmp_path, rows):
    content = changed(workbook(one=TABLE, two=rows), lambda book: setattr(book["two"], "sheet_state", "hidden"))
    result = deliver(tmp_path, content, COLUMNS)
    assert result.readable.holds
    assert "like those of the sheet `one` in `two`" in result.readable.message
    result = deliver(tmp_path, content, COLUMNS, sheet="one")
    assert (len(result.rows), result.readable.holds) == (2, False)


@pytest.mark.parametrize("rows", [[["Read me"]], [["id", "name"], [1, "a"]], [["Rows", 2], ["Sum", 30]]])
def test_any_other_sheet_is_named(tmp_path, rows):
    content = workbook(one=TABLE, two=rows, empty=[])
    result = deliver(tmp_path, content, COLUMNS)
    assert (len(result.rows), result.failures) == (2, {"readable": "warn"})
    assert "has rows in `two`, which were not read" in result.readable.message
    assert deliver(tmp_path, content, COLUMNS, sheet="one").failures == {}
    assert deliver(tmp_path, content, COLUMNS, ignore_sheets="t*").failures == {}


FIRMS = {"firm": "string", "city": "string", "qty": "integer"}
FIRM_ROWS = [list(FIRMS), ["Acme", "Oslo", 1], ["Bolt Ltd", "Rome", 2]]


@pytest.mark.parametrize(
    "rows",
    [[["Cog"], ["Dyn Ltd"]], [[None, "Bern"]], [["city", "firm"], ["Bern", "Cog"]], [*[[]] * 120, ["Cog", "Bern", 3]]],
    ids=["words", "indented", "some columns", "far down"],
)
def test_a_sheet_that_could_be_rows_holds_until_it_is_listed(tmp_path, rows):
    content = workbook(one=FIRM_ROWS, two=rows)
    held = deliver(tmp_path, content, FIRMS).readable
    assert (held.holds, "`delivery.ignore_sheets`" in held.message) == (True, True)
    result = deliver(tmp_path, content, FIRMS, ignore_sheets=["two"])
    assert (len(result.rows), result.failures) == (2, {})


def test_a_title_tells_notes_but_does_not_excuse_the_tables_header(tmp_path):
    assert deliver(tmp_path, workbook(one=FIRM_ROWS, Notes=[["Ask Ann"]]), FIRMS).failures == {"readable": "warn"}
    assert deliver(tmp_path, workbook(one=FIRM_ROWS, Notes=FIRM_ROWS), FIRMS, ignore_sheets="Notes").readable.holds


def test_rows_in_hidden_sheets_alone_hold(tmp_path):
    content = changed(workbook(one=[], two=TABLE), lambda book: setattr(book["two"], "sheet_state", "hidden"))
    assert "only in hidden sheets (`two`)" in deliver(tmp_path, content, COLUMNS).readable.message


NO_RESULT = r"<v ?/>|<v></v>"


@pytest.mark.parametrize(
    "replacements",
    [
        [],
        [(NO_RESULT, "<v>0</v>")],
        [(NO_RESULT, "")],
        [(NO_RESULT, "<v>0</v>"), ("<f>", '<f t="array" ref="C2">')],
        [(r' r="[A-C][0-9]"', "")],
        [(NO_RESULT, "<v>0</v>"), ('fullCalcOnLoad="1"', 'calcMode="manual" calcOnSave="0"')],
    ],
    ids=["openpyxl", "xlsxwriter", "no value", "array", "no addresses", "manual"],
)
def test_an_uncalculated_formula_fails_its_type(tmp_path, replacements):
    content = rewritten(workbook(data=[TABLE[0], [0, "a", "=A2*2"], ["=A2+1", "=b", "=A3*2"]]), *replacements)
    result = deliver(tmp_path, content, COLUMNS)
    assert result.rows == [("0", "a", "=A2*2"), ("=A2+1", "=b", "=A3*2")]
    assert result.values == [("0", "a", None), (None, "=b", None)]
    assert "no spreadsheet has calculated" in result.advice["qty"]


def test_an_uncalculated_formula_is_no_text(tmp_path):
    rows = [TABLE[0], [1, '=A2&"x"', 1], [2, "=UPPER(name)", 2], [3, "=)", 3]]
    result = deliver(tmp_path, rewritten(workbook(data=rows), (NO_RESULT, "<v>0</v>")), COLUMNS)
    assert (result.rows, result.malformed) == ([("3", "=)", "3")], [(2, '1,=A2&"x",1'), (3, "2,=UPPER(name),2")])


def test_a_calculated_zero_is_a_zero(tmp_path):
    saved = [(NO_RESULT, "<v>0</v>"), (' fullCalcOnLoad="1"', "")]
    content = rewritten(workbook(data=[TABLE[0], [0, "a", "=A2*2"]]), *saved)
    assert deliver(tmp_path, content, COLUMNS).values == [("0", "a", "0")]


def test_a_number_is_read_as_it_is_shown(tmp_path):
    cases = [
        ("string", 2134, "00000", "02134"),
        ("string", 21340012, "00000\\-0000", "02134-0012"),
        ("string", 42, '"INV-"0000', "INV-0042"),
        ("string", 6175550100, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(617) 555-0100"),
        ("string", 5550100, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "555-0100"),
        ("string", 1234567, "00000", "1234567"),
        ("string", 1.1, "0.00", "1.10"),
        ("string", 1.125, "0.00", "1.125"),
        ("string", 1234, "#,##0", "1234"),
        ("string", 1234567890123457, "0", "1234567890123457"),
        ({"type": "date", "format": "%d%m%Y"}, 1092026, "00000000", "2026-09-01"),
        ("string", 26.5 / 24, "[h]:mm:ss", "26:30:00"),
        ("integer", 2134, "00000", "2134"),
        ("integer", 1234567890123450, "0", None),
        ("integer", 4.35 * 100, "General", "435"),
        ("number", 1250.10 - 1200, "General", "50.1"),
        ("number", 1 / 3, "0.00", "0.3333333333333333"),
        ("number", 0.05, "0%", "0.05"),
        ("decimal(12,2)", 1250.10 - 1200, "0.00", "50.10"),
        ("decimal(12,2)", 98765432.10 - 98765432, "0.00", "0.10"),
        ("decimal(12,2)", 0.1 + 0.2 - 0.3, "0.00", "0.00"),
        ("decimal(12,2)", 10 / 3, "0.00", None),
        ("decimal(12,2)", 1.0000001, "0.00", None),
    ]
    columns = {f"v{at}": case[0] for at, case in enumerate(cases)}

    def set_formats(book):
        for cell, case in zip(book["data"][2], cases, strict=True):
            cell.number_format = case[2]

    content = changed(workbook(data=[list(columns), [case[1] for case in cases]]), set_formats)
    assert deliver(tmp_path, content, columns).values == [tuple(case[3] for case in cases)]


def test_a_merged_cell_is_in_each_row_that_it_spans(tmp_path):
    rows = [["Stock"], ["id", "name", "city", None, "qty"], [1, "a", "x", None, 1], [2, None, "y", None, 2]]
    rows += [[3, "b", None, None, 3], [4, "c", "z", None, 4], [], [5, None, "w", None, 5], ["Total", *[None] * 3, 15]]

    def merge(book):
        for cells in ["A1:E1", "B3:B4", "C3:D3", "B5:C5", "A6:A7", "B6:B7", "C6:C7", "E6:E7", "A9:D9"]:
            book["data"].merge_cells(cells)

    result = deliver(tmp_path, changed(workbook(data=rows), merge), COLUMNS | {"city": "string"})
    assert result.rows == [
        ("1", "a", "1", "x"),
        ("2", "a", "2", "y"),
        ("3", "b", "3", "b"),
        ("4", "c", "4", "z"),
        ("5", None, "5", "w"),
    ]
    assert (result.malformed, result.failures) == ([(9, "Total,,,,15")], {})
