"""Lines of averages and headings among the rows, in every format."""

import io

import duckdb
import openpyxl
import pytest

from tests.readers.delivering import deliver
from tests.readers.test_read_balances import FORMATS, set_aside, written
from tests.readers.test_read_tops import cells

SCORES = {"region": "string", "town": "string", "score": "number", "stars": "number"}
SCORED = cells("N,a,10.5,3", "N,b,20.25,4", "S,c,31,8", "S,d,7,1")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "lines",
    [
        ["All,All,17.19,4"],
        [",,17.19,4"],
        ["Mittelwert,,17.2,"],
        ["Overall,,18.3,4.2"],
        ["Total,,68.75,16", "Average,,17.19,4"],
        ["Class average,,17.19,4", "Total,,68.75,16"],
        ["Min,,7,1", "Max,,31,8", "Median,,15.38,3.5", "Std Dev,,10.79,2.94", "Count,,4,4"],
    ],
    ids=lambda lines: lines[0],
)
def test_statistics_below_the_rows(tmp_path, form, lines):
    assert set_aside(tmp_path, form, SCORES, [*SCORED, *cells(*lines)]) == [*range(4, 4 + len(lines))]


def test_an_average_above_the_rows_or_above_a_note(tmp_path):
    assert set_aside(tmp_path, "csv", SCORES, [*cells("All regions,,17.19,4"), *SCORED]) == [0]
    rows = [*SCORED * 4, *cells("Average,,17.19,4", "Source: the survey,,,")]
    assert set_aside(tmp_path, "csv", SCORES, rows) == [16, 17]


@pytest.mark.parametrize("at", [0, 2, 3])
def test_a_person_called_max_is_a_row(tmp_path, at):
    rows = [("Max" if n == at else f"Rep {'ABCD'[n]}", None, *row[2:]) for n, row in enumerate(SCORED)]
    below = cells("Total,,68.75,16", "Average,,17.19,4", "Max,,31,8")
    result = deliver(tmp_path, written("csv", SCORES, rows + below), SCORES, ignore_lines=["averages", "subtotals"])
    assert (result.rows, result.malformed) == (rows, [])


def test_a_person_called_max_is_a_row_below_a_first_line_of_averages(tmp_path):
    rows = [(name, None, *row[2:]) for name, row in zip(["Max", "Ann", "Bo", "Cy"], SCORED, strict=True)]
    content = written("csv", SCORES, [*cells("Average,,17.19,4"), *rows])
    result = deliver(tmp_path, content, SCORES, ignore_lines=["averages"])
    assert (result.rows, result.malformed) == (rows, [])


def test_a_stale_formula_below_an_average(tmp_path):
    assert set_aside(tmp_path, "csv", SCORES, [*SCORED, *cells("Average,,17.19,4", "Max,,20.25,4")]) == [4, 5]


def test_an_average_of_percentages(tmp_path):
    rows = cells("N,10.5%", "S,20.5%", "W,47.0%", "All,26.0%")
    assert set_aside(tmp_path, "csv", {"region": "string", "rate": "string"}, rows) == [3]


@pytest.mark.parametrize("label", ["NULL", "'All'", "'Total'", "'Average'"])
@pytest.mark.parametrize("groups", ["CUBE(t.region, t.town)", "t.region, ROLLUP(t.town)"])
def test_weighted_averages_of_groups(tmp_path, groups, label):
    found = duckdb.sql(f"""
        SELECT coalesce(region, {label}), coalesce(town, {label}), round(avg(x), 2)::VARCHAR, round(avg(y), 2)::VARCHAR,
            grouping(t.region, t.town)
        FROM (SELECT 'r' || n % 3 AS region, 't' || n % 4 AS town, n * n % 101 AS x, n % 7 AS y FROM range(31) r(n)) t
        GROUP BY {groups} ORDER BY t.region, t.town""").fetchall()
    rows = [row[:-1] for row in found]
    assert set_aside(tmp_path, "parquet", SCORES, rows) == [at for at, row in enumerate(found) if row[-1]]
    declared = deliver(tmp_path, written("csv", SCORES, rows), SCORES, ignore_lines=["averages"])
    assert (declared.rows, declared.malformed) == ([row[:-1] for row in found if not row[-1]], [])
    ruled = SCORES | {"region": {"pattern": ".*"}, "town": {"pattern": ".*"}}
    assert deliver(tmp_path, written("csv", SCORES, rows), ruled).rows == rows


def test_the_averages_that_excel_writes_below_each_group(tmp_path):
    north, south, grand = cells("N Average,,15.375,3.5", "S Average,,19,4.5", "Grand Average,,17.1875,4")
    assert set_aside(tmp_path, "csv", SCORES, [*SCORED[:2], north, *SCORED[2:], south, grand]) == [2, 5, 6]


@pytest.mark.parametrize(
    "lines",
    [
        ["Ann,,10.5,1", "Bo,,20,2", "Cy,,14,3", "Max,,20,3"],
        ["Good,,30.5,3", "Poor,,10.5,1", "Excellent,,20.5,2", "Average,,20.5,2"],
        ["Search,,10.5,1", "Social,,40,5", "Email,,14,3", "Media,,20.5,2"],
        ["Acme,,10.5,1", "Bolt,,40,5", "Cog,,14,3", "All Saints,,20.5,2"],
        ["S,,10.5,1", "M,,40,5", "L,,14,3", "All,,20.5,5"],
        ["a,p50,10.5,1", "a,p99,40,5", "a,avg,20.5,2", "b,p50,10.5,1", "b,p99,40,5", "b,avg,20.5,2"],
        ["N,F,10.5,1", "N,M,40,5", "N,All,20.5,2", "N,All,22.5,3", "N,All,31.5,4"],
        ["N,F,10.5,1", "N,M,40,5", "N,All,20.5,2", "S,F,10.5,1", "S,M,40,5", "S,All,3.5,2"],
    ],
    ids=lambda lines: lines[-1],
)
def test_rows_that_only_look_like_averages(tmp_path, lines):
    assert set_aside(tmp_path, "csv", SCORES, cells(*lines)) == []


MENU = {"item": "string", "sku": "string", "price": "number"}
HEADED = cells("Drinks,,", "Cola,S1,2", "Tea,S2,3", "Food,,", "Soup,S3,5", "Pie,S4,6")
MARKS = {"name": "string", "class": "string", "mark": "number"}


@pytest.mark.parametrize("form", FORMATS)
def test_headings_above_rows_with_ids(tmp_path, form):
    assert set_aside(tmp_path, form, MENU, HEADED) == [0, 3]
    assert deliver(tmp_path, written(form, MENU, HEADED), MENU | {"item": {"pattern": ".*"}}).malformed == []


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["NORTH,,", "Ann,a,1", "Bo,a,2", "SOUTH,,", "Cy,b,3"], [0, 3]),
        (["North,,", "  Ann,a,1", "  Bo,a,2", "South,,", "  Cy,b,3"], [0, 3]),
        (["North,,", "Ann,a,1", "Bo,a,2", ",,", "South,,", "Cy,b,3"], [0, 4]),
        (["North,,", "P1,a,1", "P2,a,2", "South,,", "P3,b,3"], [0, 3]),
        (["Ann,a,1", "Bo,a,2", "-- Late entries --,,", "Cy,b,3"], [2]),
        (["NORTH,,", "Ann,a,1.25", "Bo,a,2", "Total,,3.25", "SOUTH,,", "Cy,b,3", "Di,b,8", "Total,,11"], [0, 3, 4, 7]),
        (["Ann,,", "Bo,a,1", "Cy,a,2", "Di,,", "Ed,b,3"], []),
        (["P0,,", "P1,a,1", "P2,a,2", "P3,,", "P4,b,3"], []),
    ],
    ids=["capitals", "indents", "gaps", "codes", "dashes", "subtotals", "absent pupils", "absent codes"],
)
def test_what_sets_a_heading_apart(tmp_path, lines, expected):
    assert set_aside(tmp_path, "csv", MARKS, cells(*lines)) == expected


def test_declared_headings_need_no_other_sign(tmp_path):
    rows = cells("North,,", "Ann,a,1", "South,,", "Cy,b,3", "Cy,,")
    result = deliver(tmp_path, written("csv", MARKS, rows), MARKS, ignore_lines=["headings"])
    assert (result.rows, result.malformed) == ([rows[1], *rows[3:]], [])


def test_a_heading_that_is_merged_across_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [[*MENU], *HEADED]:
        book.active.append(row)
    for line in (2, 5):
        book.active.merge_cells(f"A{line}:C{line}")
    book.save(content := io.BytesIO())
    result = deliver(tmp_path, {"a.xlsx": content.getvalue()}, MENU)
    assert (result.rows, [line for line, _ in result.malformed]) == ([row for row in HEADED if row[1]], [2, 5])


def test_a_heading_in_the_column_of_the_ids(tmp_path):
    rows = cells("Region 1,,", "1,a,1", "2,a,2", "Region 2,,", "3,b,3")
    result = deliver(tmp_path, written("csv", MARKS, rows), MARKS | {"name": "integer"}, ignore_lines=["headings"])
    assert (result.rows, result.malformed) == ([*rows[1:3], rows[4]], [])
