"""Damage that leaves a valid file, each kind beside the sound files that look like it."""

import json

import pyarrow as pa
import pytest

from tests.readers.delivering import deliver, parquet, workbook
from tests.readers.test_read_workbooks import changed

NOTES = {"id": "integer", "note": "string"}
TEXTS = {"a": "string", "b": "string"}
AMOUNTS = {"firm": "string", "amount": "number"}
MANY_NOTES = "id,note\n" + "".join(f'{n},"line one\nline two"\n' for n in range(25))


def aside(result):
    assert result.failures == {}
    return [text for _, text in result.malformed]


@pytest.mark.parametrize(
    "rows",
    [
        '31,"wide\n32,plain\n33,screen 27"\n',
        '31,"wide\n32,screen 27"\n',
        '31,"wide\n7,plain\n90,screen 27"\n',
        'a,"wide\nb,x\nc,y\nd,z\ne,screen 27"\n',
    ],
)
@pytest.mark.parametrize("kind", ["integer", "string"])
def test_real_values_that_span_lines_do_not_hide_swallowed_rows(tmp_path, rows, kind):
    if rows[0] == "a" and kind == "integer":
        rows = rows.translate(str.maketrans("abcde", "97531"))
    columns = NOTES | {"id": kind}
    held = deliver(tmp_path, MANY_NOTES + rows, columns).readable
    assert held.holds
    assert "a quote on line 52 that is closed" in held.message
    assert len(deliver(tmp_path, MANY_NOTES + rows, columns, quote='"').rows) == 26


@pytest.mark.parametrize("note", ["paid\n3,400 left", "Points:\n1,2\n3,4\nend", "Dear Ann,\nyes, gladly\nYours, Bo"])
def test_one_note_among_many_may_look_a_little_like_rows(tmp_path, note):
    assert deliver(tmp_path, f'{MANY_NOTES}31,"{note}"\n', NOTES).rows[-1] == ("31", note)


def ending_in(values, last):
    return "id,note\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values)) + f"99,{last}"


PRICES = ["12.50", "3.25", "100.00", "7.99", "41.10"]
STATUSES = ["PAID", "OPEN", "A", "B+"] * 5


@pytest.mark.parametrize(
    ("values", "last"),
    [
        (PRICES, "12.5"),
        (PRICES, "12."),
        (PRICES, "1"),
        (["0.125", "3.250", "1.000", "7.999", "0.001"], "1.2"),
        (["2026-09-11"] * 5, "2026-09-1"),
        (["11.09.2026"] * 5, "11.09.20"),
        (["2026-09-11 10:30:15"] * 5, "2026-09-11 10:30"),
        ([f"SKU-{n:04}" for n in range(5)], "SKU-001"),
        (range(1250, 1270), "12"),
        (STATUSES, "PAI"),
    ],
)
def test_a_last_value_that_was_cut_is_malformed(tmp_path, values, last):
    content = ending_in(values, last)
    result = deliver(tmp_path, content, NOTES)
    assert (len(result.rows), aside(result)) == (len(values), [f"99,{last}"])
    assert "seems to be cut off" in result.select("_malformed")[-1][0]
    for whole in (content + "\n", ending_in(values, f'"{last}"')):
        assert deliver(tmp_path, whole, NOTES).rows[-1] == ("99", last)


@pytest.mark.parametrize(
    ("values", "last"),
    [
        ([1250], "12"),
        (PRICES, "2.50"),
        (PRICES, "1002.50"),
        (PRICES, ""),
        (PRICES, "0"),
        (PRICES, "n/a"),
        (["1.25", "3.75", "2.99", "7.01", "4.44"], "2.5"),
        (["1.250", "3.750", "2.990", "7.010", "4.440"], "950"),
        (range(100, 130), "99"),
        (range(0, 3000, 100), "1"),
        (["2026-09-11"] * 5, "2026-09-12"),
        (STATUSES, "VOID"),
        (STATUSES, "B"),
        (["Anna", "Bert", "Cleo", "Dora", "Emil"], "Ann"),
    ],
)
def test_a_file_needs_no_final_line_end(tmp_path, values, last):
    result = deliver(tmp_path, ending_in(values, last), NOTES)
    assert (result.rows[-1], aside(result)) == (("99", last or None), [])


def test_a_record_that_is_set_aside_keeps_all_its_lines(tmp_path):
    content = "note,amount\n" + "".join(f"a,{price}\n" for price in PRICES) + '"two\nlines",12.5'
    assert aside(deliver(tmp_path, content, {"note": {}, "amount": "number"})) == ['"two\nlines",12.5']


@pytest.mark.parametrize(
    ("lines", "broken"),
    [
        ("1,first half\nsecond half\n2,x", True),
        ("1,First line\nSecond line\nThird line\n2,x", True),
        ("1,first half\nsecond, and last, half\n2,x", True),
        ("1,first half\n\nsecond half", True),
        ('1,"whole"\nsecond half\n2,x', False),
        ("1,paid\nsomething else\n2,paid", False),
        ("1,whole\n# a comment\n2,x", False),
        ("1,whole\n7\n2,x", False),
        ("A1,whole\nA2\nA3,x", False),
        ("1,whole\n\nNorth region\n2,x", False),
        ("1,whole\nEnd of report", False),
        ("1,whole\n(1 row)\nPrinted today", False),
        ("1,whole\nDaily export\nid,note\n2,x", False),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r"], ids=["sql", "python"])
def test_the_row_above_the_rest_of_its_value_is_malformed(tmp_path, lines, broken, end):
    content = f"id,note\n{lines}\n".replace("\n", end)
    assert (lines.split("\n")[0] in aside(deliver(tmp_path, content, NOTES))) == broken
    assert deliver(tmp_path, content, NOTES | {"note": {"pattern": ".*"}}).select("_malformed")[0] == (None,)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("x,10\ny,20\n,30", [",30"]),
        ("x,1.5\ny,2.25\n,3.75\nSigned by Ann,", [",3.75", "Signed by Ann,"]),
        ("x,10\ny,20\nTotal,31", ["Total,31"]),
        ("x,10\ny,20\nSubtotal,30\nz,70\nTotal,102", ["Subtotal,30", "Total,102"]),
        ("x,10\n" * 12 + "Total,100", ["Total,100"]),
        ("x,10\ny,20\n,31", [",31"]),
        ("x,10\ny,20\n,15", []),
        ("x,1\ny,2\n,3", []),
        ("x,30\ny,0\n,30", []),
        ("x,10\n,20\n,30", []),
        ("x,10\ny,20\nTotal Wine,31", []),
        ("Total,10\ny,20\nTotal,31", []),
        ("x,10\n" * 12 + "Total,12", ["Total,12"]),
    ],
)
def test_a_total_without_a_label_or_a_little_off_is_malformed(tmp_path, rows, expected):
    assert aside(deliver(tmp_path, f"firm,amount\n{rows}\n", AMOUNTS)) == expected


def test_an_id_is_no_total(tmp_path):
    assert aside(deliver(tmp_path, "id,note\n10,a\n20,b\n30,\n", NOTES)) == []
    assert aside(deliver(tmp_path, "firm,amount\nx,10\ny,20\n,30\n", AMOUNTS, key=["amount"])) == []


@pytest.mark.parametrize(
    ("ending", "count"),
    [
        ("Printed on Monday,", 1),
        ("Source: the ledger,\n2 rows exported,", 2),
        ("\nGenerated at,10:00", 1),
        ("\nAll figures are before tax,", 1),
        ("\ncity,zip\nOslo,0150", 2),
        ("\nBranches,\ncity,zip\nOslo,0150\n\nBergen,5003", 4),
        ("Late Firm,", 1),
        ("Late,", 0),
        ("x,", 0),
        ("q,\nPrinted on Monday,", 0),
        ("\nLate,", 1),
        ("\nregion,manager\nnorth,ann", 2),
        ("\nship,port\nnina,palos", 2),
        ("\nSHIP,PORT\nnina,palos", 2),
        ("\nq,r\ns,t", 2),
        ("\nq,y\ns,t", 0),
        ("\nq,r\n\ns,t", 0),
        ("\nq,y\ns,t\nu,7", 0),
        ("\nq,room 12\ns,t", 0),
        ("city,zip\nOslo,0150", 0),
    ],
)
@pytest.mark.parametrize("sheet", [False, True], ids=["csv", "xlsx"])
def test_notes_and_other_tables_below_strings_are_malformed(tmp_path, ending, count, sheet):
    lines = f"a,b\nx,y\nz,w\n{ending}".split("\n")
    content = workbook(data=[line.split(",") for line in lines]) if sheet else "\n".join(lines) + "\n"
    records = [line for line in lines if line]
    assert aside(deliver(tmp_path, content, TEXTS)) == records[len(records) - count :]


def test_a_second_table_that_shares_a_name_is_malformed(tmp_path):
    result = deliver(tmp_path, "id,note\n1,a\n\nid,city\n1,Oslo\n", NOTES)
    assert (result.rows, aside(result)) == ([("1", "a")], ["id,city", "1,Oslo"])
    assert "a second table, which starts on line 4" in result.select("_malformed")[-1][0]
    assert aside(deliver(tmp_path, "id,note\n1,a\n\nx,b\n3,c\n", NOTES)) == []


@pytest.mark.parametrize(
    ("above", "first", "is_row"),
    [
        ("7,", "1", True),
        ("7,b", "1", True),
        ("INV-17,", "INV-18", True),
        ("2026-09-01,b", "2026-09-01", True),
        ("2026-09-01,", "2026-09-01", False),
        ("2026,", "1", False),
        ("Q3 report,", "1", False),
        ("7", "1", False),
    ],
)
def test_a_sparse_row_above_the_header_is_no_title(tmp_path, above, first, is_row):
    result = deliver(tmp_path, f"{above}\n\nid,note\n{first},a\n", NOTES)
    assert (result.rows, aside(result)) == ([(first, "a")], [above] * is_row)


def json_lines(tmp_path, records, **columns):
    return deliver(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, records))}, NOTES | columns)


@pytest.mark.parametrize(
    ("records", "key"),
    [
        ([{"id": 1, "Notes": "a"}], "Notes"),
        ([{"id": 1}, {"id": 2, "notes": "a"}], "notes"),
        ([{"id": 1, "note": "a"}, {"id": 2, "notes": "b"}], "notes"),
        ([{"id": 1, "comment": None, "_id": "x"}, {"id": 2, "comment": "b", "_id": "y"}], "comment"),
        ([{"id": 1, "buyer/note": "a", "tag": "x"}, {"id": 2, "buyer/note": "b"}], "buyer/note"),
        ([{"id": 1}, {"id": 2, "zz": "b", "tag": None}], "zz"),
        ([{"id": 1, "note": "a"}, {"id": 2}, {"id": 3, "buyer_note": "b"}], "buyer_note"),
        ([{"id": 1, "note": "a"}, {"id": 2, "zz": "b"}, {"id": 3, "zz": "c"}], "zz"),
    ],
)
def test_a_renamed_nullable_key_holds(tmp_path, records, key):
    held = json_lines(tmp_path, records).schema
    assert held.holds
    assert f"has `{key}` in place of `note`" in held.message
    assert json_lines(tmp_path, records, note={"aliases": [key]}).rows[-1][1] == records[-1][key]
    assert not json_lines(tmp_path, records, tag="string", **{key: "string"}).schema.holds
    content = {"a.jsonl": "\n".join(map(json.dumps, records))}
    assert deliver(tmp_path, content, NOTES, ignore_columns=[key, "tag", "_id"]).failures == {}


@pytest.mark.parametrize(
    ("records", "note"),
    [
        ([{"id": 1}], "string"),
        ([{"id": 1, "_id": "x"}], "string"),
        ([{"id": 1, "tag": "x"}, {"id": 2, "note": "a"}], "string"),
        ([{"id": 1, "note": "a"}, {"id": 2, "tag": "x"}, {"id": 3}], "string"),
        ([{"id": 1, "source": "web"}], "number"),
        ([{"id": 1, "meta": {"a": 1}}], "string"),
        ([{"id": 1, "note": "a", "notes": "b"}], "string"),
        ([{"id": 1, "note2": "b"}, {"id": 2, "note": "a"}], "string"),
        ([{"id": 1, "notes": "b"}], {"since": "2026-09-02"}),
    ],
)
def test_sparse_json_is_not_held(tmp_path, records, note):
    assert not json_lines(tmp_path, records, note=note).schema.holds


def test_a_key_that_moved_into_an_object_holds(tmp_path):
    assert json_lines(tmp_path, [{"id": 1, "meta": {"note": "a"}}]).schema.holds


@pytest.mark.parametrize(
    ("rows", "action"),
    [([[2], [3]], "hold"), ([[2, "b"]], "hold"), ([[1, "a"]], "warn"), ([[42]], "hold"), ([["Read me"]], "warn")],
)
def test_a_sheet_that_goes_on_with_fewer_columns_holds(tmp_path, rows, action):
    content = workbook(one=[["id", "note", "city", "qty"], [1, "a", "Oslo", 5]], two=rows)
    assert deliver(tmp_path, content, NOTES | {"city": {}, "qty": {}}).failures == {"readable": action}


def notes_of(tmp_path, values, note="string", **delivery):
    content = "id;note\n" + "".join(f"1;{value}\n" for value in values)
    return [value for _, value in deliver(tmp_path, content, NOTES | {"note": note}, **delivery).values]


@pytest.mark.parametrize(
    ("damaged", "sound"),
    [
        (["4.00638E+12", "#REF!", "#DIV/0!", "#N/A", "#NV", "#¡REF!"], ["a"]),
        (["4E+12", "4,5E+12"], ["40063813"]),
        ([], ["#1", "#HELP!", "#REF! in B2", "#ref!", "N/A", "CHARLIE+LOLA"]),
        ([], ["6.02E+23", "1.5E+12"]),
        ([], ["4.00638E+12", "2.5"]),
    ],
)
def test_a_spreadsheets_damage_is_no_string(tmp_path, damaged, sound):
    values = damaged + sound
    assert notes_of(tmp_path, values) == sound
    assert notes_of(tmp_path, values, {"pattern": ".*"}) == values


def test_an_error_may_mean_null(tmp_path):
    assert notes_of(tmp_path, ["#REF!", "#NUM!", "a"], null_values=["#REF!"]) == [None, "a"]


def test_an_error_is_no_string_in_any_format(tmp_path):
    records = [{"id": 1, "note": "#N/A", "tag": "x"}, {"id": 2, "note": "#REF!", "tag": "y"}, {"id": 3, "note": "a"}]
    book = workbook(data=[["id", "note"], *([record["id"], record["note"]] for record in records)])
    for content, first in [
        (changed(book, lambda book: setattr(book["data"]["B3"], "data_type", "s")), "1,#N/A"),
        ("\n".join(map(json.dumps, records)), json.dumps(records[0])),
        (parquet(pa.Table.from_pylist(records)), '{"id":"1","note":"#N/A","tag":"x"}'),
    ]:
        result = deliver(tmp_path, {"a": content}, NOTES)
        assert (result.rows, len(result.malformed), result.malformed[0][1]) == ([("3", "a")], 2, first)
        assert "`note` has a spreadsheet's error" in result.select("_malformed")[0][0]
        assert deliver(tmp_path, {"a": content}, NOTES, null_values=["#N/A"]).values[0] == ("1", None)


@pytest.mark.parametrize(
    ("lines", "doubted"),
    [
        ("Total,500", "Total,500"),
        (",31", ",31"),
        ("Late Firm,", "Late Firm,"),
        ("x,1\n" * 10 + "Unaudited,", "Unaudited,"),
        ("x,1\nSmith and\nSons,5", "Sons,5"),
    ],
)
def test_a_pattern_says_that_a_doubtful_line_is_a_row(tmp_path, lines, doubted):
    content = f"firm,amount\nAcme,10\nBolt,20\n{lines}\n"
    line, reason = deliver(tmp_path, content, AMOUNTS).select("_text, _malformed")[-1]
    assert (line, "`pattern`" in reason) == (doubted, True)
    rows = deliver(tmp_path, content, AMOUNTS | {"firm": {"pattern": ".*"}}).rows
    assert rows[-1] == tuple(cell or None for cell in doubted.split(","))


@pytest.mark.parametrize(
    "lines",
    [
        "Bolt Ltd,20\nLate Firm,",
        "Bolt,\nLate Firm,",
        "A1,1\n" * 10 + "A2,",
        "x,1\n" * 10 + "Acme,",
        "Bolt,20\nTotal,5\nx,1",
    ],
)
def test_a_last_row_that_is_like_the_others_is_a_row(tmp_path, lines):
    assert aside(deliver(tmp_path, f"firm,amount\nAcme,10\n{lines}\n", AMOUNTS)) == []


@pytest.mark.parametrize(
    "lines", ["\nNorth\nBolt,2", "North:\nBolt,2", "North\nAcme,2", "North\nA2,2", 'North\n"Bolt",2']
)
def test_the_row_below_a_heading_is_whole(tmp_path, lines):
    result = deliver(tmp_path, f"firm,amount\nAcme,1\nA1,1\n{lines}\n", AMOUNTS)
    assert (len(result.rows), len(aside(result))) == (3, 1)


def test_a_second_table_of_words_is_told_by_its_values(tmp_path):
    first = "a,b\n" + "".join(f"Firm {letter},{state}\n" for letter in "ABCDEF" for state in ("Open", "Shut"))
    assert aside(deliver(tmp_path, f"{first}\nShip,Port\nNina,Palos\n", TEXTS)) == ["Ship,Port", "Nina,Palos"]
    assert aside(deliver(tmp_path, f"{first}\nShip,Gone\nNina,Open\n", TEXTS)) == []


@pytest.mark.parametrize(
    ("units", "is_row"), [(",kg", False), ("-,[m/s]", False), ("name,(EUR)", False), ("x,n/a", True), ("x,m", True)]
)
@pytest.mark.parametrize("sheet", [False, True], ids=["csv", "xlsx"])
def test_a_row_of_units_is_named(tmp_path, units, is_row, sheet):
    lines = ["firm,amount", units, "a,1.5", "b,2"]
    result = deliver(tmp_path, workbook(data=[x.split(",") for x in lines]) if sheet else "\n".join(lines), AMOUNTS)
    assert ("the columns' units" in (result.select("_malformed")[0][0] or ""), len(result.rows)) == (
        not is_row,
        2 + is_row,
    )


def test_full_width_digits_are_read_and_a_string_keeps_them(tmp_path):
    columns = {"code": "string", "amount": "number", "on": "date"}
    result = deliver(tmp_path, "code,amount,on\n１２,－１２．５,２０２６-０９-０１\n", columns, trim=True)
    assert result.values == [("１２", "-12.5", "2026-09-01")]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1.200", "950", "3.417"], [None, "950.0", None]),
        (["1.234", "950"], ["1.234", "950.0"]),
        (["1.200", "950.000", "0"], ["1.2", "950.0", "0.0"]),
        (["1.200", "950", "2.5"], ["1.2", "950.0", "2.5"]),
    ],
)
def test_a_point_that_may_group_thousands_is_not_guessed(tmp_path, written, read):
    result = deliver(tmp_path, "firm\tamount\n" + "".join(f"x\t{text}\n" for text in written), AMOUNTS)
    assert [value for _, value in result.values] == read
    assert ("`delivery.decimal`" in result.advice["amount"]) == (None in read)


@pytest.mark.parametrize(
    ("written", "read"), [("01.09.2026", "2026-09-01"), ("03.04.2026", "2026-04-03"), ("09.01.2026", None)]
)
def test_a_dotted_date_is_not_day_first_against_the_deliverys_day(tmp_path, written, read):
    result = deliver(tmp_path, f"on\n{written}\n", {"on": "date"})
    assert (result.values, "`format`" in result.advice["on"] or bool(read)) == ([(read,)], True)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("----,--\nx,y", ["----,--"]),
        ("x,y\n# made by job 7, do not edit\nz,w", ["# made by job 7, do not edit"]),
        ("#12,y\n# one,w\n--,x", []),
    ],
)
def test_comments_and_rulers_are_no_rows(tmp_path, lines, expected):
    assert aside(deliver(tmp_path, f"a,b\n{lines}\n", TEXTS)) == expected
    assert aside(deliver(tmp_path, f"a,b\n{lines}\n", TEXTS | {"a": {"pattern": ".*"}})) == []


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_utf_8_is_not_read_as_the_contracts_code_page(tmp_path, encoding):
    assert deliver(tmp_path, "a,b\nZoë,Müller\n".encode(encoding), TEXTS, encoding="cp1252").rows == [("Zoë", "Müller")]
