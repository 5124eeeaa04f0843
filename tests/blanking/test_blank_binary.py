"""Parquet and xlsx keep values in more places than their rows."""

import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.comments import Comment

from tests.blanking.erasing import ANNA, COLUMNS, CONNECTION, Erased
from tests.parcels import zipped
from tests.readers.delivering import parquet, workbook
from tests.readers.test_read_averages import HEADED, MENU, SCORED, SCORES
from tests.readers.test_read_balances import BANK, FORMATS, ROLLED_UP, SALES, cells, statement, written

pytestmark = pytest.mark.slow

HEADER = ["id", "email", "amount"]
BASE = {"id": ["1", "2", "3"], "email": ["b", ANNA, "c"], "amount": [1.5, 2.5, 3.5]}


def test_parquet_keeps_every_type(desk):
    words = ["b", "Secret", "c"]
    labels = pa.dictionary(pa.int32(), pa.string())
    columns = {
        "wide": pa.array([Decimal(1), Decimal(2), Decimal("1e45")], pa.decimal256(50, 2)),
        "at": pa.array([1, 2, 3], pa.timestamp("ns", "Europe/Berlin")),
        "small": pa.array([1, 2, 3], pa.uint8()),
        "flag": pa.array([True, True, False]),
        "raw": pa.array([b"\xff", b"Secret", b""]),
        "fixed": pa.array([b"aaaaaa", b"Secret", b"cccccc"], pa.binary(6)),
        "tags": pa.array([[word] for word in words], pa.list_(labels)),
        "pair": pa.array([[1, 2]] * 3, pa.list_(pa.int8(), 2)),
        "person": pa.array([{"name": word} for word in words], pa.struct([pa.field("name", pa.string(), False)])),
        "map": pa.array([[(word, 1)] for word in words], pa.map_(pa.string(), pa.int8())),
        "grade": pa.DictionaryArray.from_arrays([2, 1, 0], ["low", "Secret", "high"], ordered=True),
    }
    table = pa.table(BASE | columns | {f"required_{name}": array for name, array in columns.items()})
    table = table.cast(pa.schema([field.with_nullable(not field.name.startswith("req")) for field in table.schema]))
    content = parquet(table.replace_schema_metadata({"by": ANNA, "job": "nightly"}), compression="none")
    blanked = desk.use("a.parquet").erase(content, [2])
    assert desk.found(blanked, ["Secret"]) == []
    before, after = (pq.ParquetFile(io.BytesIO(each)) for each in (content, blanked))
    assert after.schema.equals(before.schema) and after.schema_arrow.equals(before.schema_arrow)
    assert after.read().take([0, 2]).to_pylist() == before.read().take([0, 2]).to_pylist()
    assert after.schema_arrow.metadata == {b"job": b"nightly"}
    assert after.read()["grade"].chunk(0).dictionary.to_pylist() == ["low", "high"]


def test_parquet_of_other_writers_keeps_its_types(desk, tmp_path):
    path = tmp_path / "written"
    CONNECTION.execute(f"""
        COPY (
            SELECT *, INTERVAL 3 DAY AS span, 1.5::DECIMAL(6, 2) AS price, uuid() AS u, '{{}}'::JSON AS j,
                TIME '10:00' AS t, 'a'::ENUM('a', 'b') AS e, [1, 2] AS l
            FROM (VALUES ('1', 'b', 1), ('2', '{ANNA}', 2)) AS v(id, email, amount)
        ) TO '{path}' (FORMAT parquet)
    """)
    stamps = [datetime(9999, 12, 31), datetime(2020, 1, 1), datetime(1, 1, 1)]
    frame = pd.DataFrame(BASE).drop(columns="id").rename_axis("id")
    for content in (
        path.read_bytes(),
        parquet(pa.table(BASE | {"at": stamps}), use_deprecated_int96_timestamps=True, store_schema=False),
        parquet(pa.table(BASE | {"at": pa.array([1, 2, 3], "timestamp[ns]")}), use_deprecated_int96_timestamps=True),
        frame.to_parquet(),
    ):
        before, after = (pq.ParquetFile(io.BytesIO(each)) for each in (content, desk.use("a").erase(content, [2])))
        assert after.schema.equals(before.schema)
        assert after.read()[:1].equals(before.read()[:1])


def test_parquet_loses_a_category_that_no_row_has_and_keeps_a_decimal_mark(desk):
    unused = pa.DictionaryArray.from_arrays([0, 0, 0], ["b", ANNA])
    assert desk.found(desk.use("a").blank(parquet(pa.table(BASE | {"email": unused}))).content, [ANNA]) == []
    blanked = desk.erase(parquet(pa.table(BASE | {"amount": ["1,234", "7,5", "2,500"]})), [2])
    assert pq.read_table(io.BytesIO(blanked))["amount"].to_pylist() == ["1,234", "0,0", "2,500"]
    assert desk.blank(parquet(pa.table(BASE | {"email": [["b"], [], ["c", ANNA]]}))) == Erased(
        None, ["a still has a value in row 3. Those records were not to be erased."]
    )


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def opened(content):
    return openpyxl.load_workbook(io.BytesIO(content))


def with_parts(content, parts):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name) for name in archive.namelist()} | parts)


def test_a_workbook_loses_strings_comments_links_and_caches(desk):
    book = opened(
        workbook(
            Orders=[
                [f"For {ANNA}"],
                [],
                [*HEADER, "town"],
                [1, "b", 1, "Ulm"],
                [2, ANNA, 2, "Ulm"],
                [3, "c", 3, "Bonn"],
            ],
            Notes=[["Call", ANNA, "Secret"], ["Keep"], [f'=HYPERLINK("mailto:{ANNA}")']],
        )
    )
    sheet = book["Orders"]
    sheet["A5"].comment, sheet["A4"].comment = Comment("Secret", "Eve"), Comment("Fine", ANNA)
    sheet["B5"].hyperlink, sheet["B6"].hyperlink = "https://example.org/Secret", "https://example.org/c"
    sheet.auto_filter.add_filter_column(1, [ANNA])
    sheet.auto_filter.ref, sheet.oddFooter.left.text, book.properties.creator = "A3:D6", ANNA, ANNA
    caches = {
        "xl/pivotCache/pivotCacheRecords1.xml": '<pivotCacheRecords><r><s v="Secret"/></r></pivotCacheRecords>',
        "xl/pivotCache/pivotCacheDefinition1.xml": (
            '<pivotCacheDefinition><sharedItems count="1"><s v="Secret"/></sharedItems></pivotCacheDefinition>'
        ),
        "xl/charts/chart1.xml": '<c:chart><c:strCache><c:pt idx="0"><c:v>Secret</c:v></c:pt></c:strCache></c:chart>',
        "docProps/thumbnail.jpeg": b"\xff\xd8Secret",
    }
    blanked = desk.use("a.xlsx", sheet="Orders").erase(with_parts(saved(book), caches), [5])
    assert desk.found(blanked, ["Secret"]) == []
    book = opened(blanked)
    assert [*book["Orders"].values][3:] == [(1, "b", 1, "Ulm"), (None,) * 4, (3, "c", 3, "Bonn")]
    assert [row[0] for row in book["Notes"].values] == [None, "Keep"]
    assert (book["Orders"]["A4"].comment.text, book["Orders"]["B6"].hyperlink.target) == (
        "Fine",
        "https://example.org/c",
    )


def test_a_shared_string_goes_unless_another_cell_has_it(desk):
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    strings = [
        *(f"<t>{text}</t>" for text in [*HEADER, "Ulm", "Secret"]),
        "<r><t>anna@</t></r><r><t>example.org</t></r>",
    ]
    cells = ["".join(f'<c t="s"><v>{at}</v></c>' for at in row) for row in ([0, 1, 2], [4, 5], [3, 3])]
    cells[1] += '<c><f t="shared" si="0" ref="C2:C3">1+1</f><v>2</v></c>'
    cells[2] += '<c><f t="shared" si="0"/><v>2</v></c>'
    rows = "</row><row>".join(cells)
    parts = {
        "xl/sharedStrings.xml": f"<sst {space}><si>{'</si><si>'.join(strings)}</si></sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet {space}><sheetData><row>{rows}</row></sheetData></worksheet>",
    }
    blanked = desk.use("a.xlsx").erase(with_parts(workbook(Orders=[["x"]]), parts), [2])
    assert desk.found(blanked, ["Secret", "anna@", "Ulm", 't="shared"']) == ["Ulm"]


def test_a_merged_cell_passes_to_the_next_record_and_a_total_stays_one(desk):
    book = opened(workbook(Orders=[HEADER, ["North", ANNA, 10], [None, "b", 20], [None, "c", 30], [None, None, 60]]))
    book["Orders"].merge_cells("A2:A4")
    sheet = opened(desk.use("a.xlsx").erase(saved(book), [2]))["Orders"]
    assert [*sheet.values][1:3] == [("erased", "erased", "-00"), ("North", "b", 20)]
    assert [*map(str, sheet.merged_cells.ranges)] == ["A3:A4"]
    assert desk.blank(saved(book), [2], ["North"]).remains[0] == (
        "a.xlsx still has a value in row 3. Those records were not to be erased."
    )


def test_an_unreadable_workbook_loses_its_rows_with_a_value(desk):
    table = [HEADER, [1, date(1981, 3, 27), 1], [2, "b", 2]]
    content = workbook(One=table, Two=table)
    result = desk.use("a.xlsx").blank(content, values=["1981-03-27"])
    assert [[*sheet.values][1:] for sheet in opened(result.content)] == [[(None,) * 3, (2, "b", 2)]] * 2
    assert result.remains == []
    assert desk.read(result.content)[0].unreadable == desk.read(content)[0].unreadable != {}


def test_what_stays_in_a_workbook_is_named(desk):
    content = with_parts(workbook(**{ANNA: [HEADER, [1, ANNA, 1]]}), {"xl/media/image1.png": b"\x89PNG"})
    assert desk.use("a.xlsx", COLUMNS).blank(content) == Erased(
        None,
        [
            "a.xlsx has parts that could not be searched and may have a value, such as xl/media/image1.png.",
            "a.xlsx still has a value in row 2. Those records were not to be erased.",
            "a.xlsx still has a value in xl/workbook.xml, perhaps as a name.",
        ],
    )


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("first", [[], ["Day start,90"]])
def test_a_line_that_adds_up_stays_one_without_an_erased_row(desk, form, first):
    rows = statement(*first, "b,1.25", f"{ANNA},2.25", "c,3.25")
    ((name, content),) = written(form, BANK, rows + (statement("Day end,96.75") if first else cells(",,6.75"))).items()
    assert desk.use(name, BANK).read(content)[1][-1][2] is not None
    desk.erase(content, [2 + len(first) + (form == "csv")])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("label", [None, "All"])
def test_a_rollup_keeps_its_totals_without_an_erased_row(desk, form, label):
    rows = [(region or label, town or label, amount) for region, town, amount in ROLLED_UP]
    ((name, content),) = written(form, SALES, [("N", ANNA, "1.25"), *rows[-1:0:-1]]).items()
    desk.use(name, SALES).erase(content, [1 + (form == "csv")])


@pytest.mark.parametrize("form", FORMATS[1:])
def test_an_erasure_makes_no_total_of_a_row(desk, form):
    rows = [("N", ANNA, "1.25"), *ROLLED_UP[1:-1], (None, None, "7")]
    ((name, content),) = written(form, SALES, rows).items()
    desk.use(name, SALES).erase(content, [1])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("lines", [["Average,,17.19,4", "Max,,31,8"], ["All,,17.19,4"], ["Overall,,18.3,4.2"]])
def test_averages_stay_so_without_an_erased_row(desk, form, lines):
    ((name, content),) = written(form, SCORES, [("N", ANNA, "10.5", "3"), *SCORED[1:], *cells(*lines)]).items()
    desk.use(name, SCORES).erase(content, [1 + (form == "csv")])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("at", [0, 1, 5])
def test_headings_stay_so_without_an_erased_line(desk, form, at):
    rows = [(ANNA, *row[1:]) if n == at else row for n, row in enumerate(HEADED)]
    ((name, content),) = written(form, MENU, rows).items()
    desk.use(name, MENU).erase(content, [at + 1 + (form == "csv")])
