import codecs
import json
from pathlib import Path

import pytest

from dq_assets.readers import Source, limits, read_files
from tests.readers.delivering import CLEAN, CONNECTION, DAY, ROWS, deliver

HEADER = "id,account_id,amount\n"
SPECTRUM = Path(__file__).parents[3] / "shared" / "data" / "csv-spectrum"

AS_THE_CLEAN_FILE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n \n"),
    "empty cells": CLEAN.replace("\n", '\n,,\n"","",""\n , ,\n,\n'),
    "dos end mark": CLEAN + "\x1a",
    "utf-8 mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-8 mark and quotes": codecs.BOM_UTF8 + CLEAN.replace("id", '"id"', 1).encode(),
    "utf-16 le": codecs.BOM_UTF16_LE + CLEAN.encode("utf-16-le"),
    "utf-16 be": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Größe", '"Größe"'),
    "excel's sep line": "sep=^\r\n" + CLEAN.replace(",", "^").replace("\n", "\r\n"),
    "all quoted": '"id","account_id","amount"\n"1","Größe","1.5"\n"2","","20"\n"3","c",""\n',
    "titles": "Daily export,,\nMade by; accounts, at 10:00\n\n" + CLEAN,
    "title with a quote": '"Screens of 27\n' + CLEAN,
    "title naming a column": "amount\n" + CLEAN,
    "another order": "amount,id,account_id\n1.5,1,Größe\n20,2,\n,3,c\n",
    "spelled header": CLEAN.replace(HEADER, "ID,Account ID,Amount \n"),
    "padded header": CLEAN.replace(HEADER, "id, account_id,amount\n"),
    "header on two lines": CLEAN.replace(HEADER, 'id,"Account\nID",amount\n'),
    "commented header": "# " + CLEAN,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "empty last column in rows": HEADER + CLEAN[len(HEADER) :].replace("\n", ",\n"),
    "empty last column in header": CLEAN.replace("\n", ",\n", 1),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("kind", AS_THE_CLEAN_FILE)
def test_reads_as_the_clean_file(tmp_path, kind):
    result = deliver(tmp_path, AS_THE_CLEAN_FILE[kind])
    assert (result.rows, result.malformed, result.failures) == (ROWS, [], {})


@pytest.fixture(params=["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr, split in Python"])
def end(request):
    return request.param


def test_text_is_kept_exactly(tmp_path, end):
    values = ["00420", "NA", "NO", "null", "#7", " a ", "12345678901234567891", "it's", "<script>", "=1+1", "{{ x }}"]
    lines = [f"{value},\\N,1" for value in values] + ['"a,""b""","""",""""""', '"",",","x"']
    rows = [(value, "\\N", "1") for value in values] + [('a,"b"', '"', '""'), (None, ",", "x")]
    assert deliver(tmp_path, end.join([HEADER[:-1], *lines])).rows == rows


def test_ragged_rows_keep_their_text_and_line(tmp_path, end):
    long = "4," + "x" * 20_000
    result = deliver(tmp_path, f'{HEADER}1,a,1\n\n2,"b,c",2,9\n3,c,3,\n{long}\n5,e,5\n6,f'.replace("\n", end))
    assert result.rows == [("1", "a", "1"), ("5", "e", "5")]
    assert result.malformed == [(4, '2,"b,c",2,9'), (5, "3,c,3,"), (6, long), (8, "6,f")]
    assert result.select("_malformed", "_line = 4") == [("The line has 4 fields; 3 were expected.",)]


def test_lines_stay_true_after_a_quoted_newline(tmp_path):
    result = deliver(tmp_path, f'{HEADER}1,"a\r\n\nb",1\n2,"x\ny"\n3,5" nail,3\n')
    assert result.rows == [("1", "a\r\n\nb", "1"), ("3", '5" nail', "3")]
    assert (result.lines, result.malformed) == ([2, 5, 7], [(5, '2,"x\ny"')])


def test_one_bad_row_among_many_has_its_line(tmp_path):
    lines = [f"{i},account {i},1.5" for i in range(2, 150_000)]
    lines[140_000 - 2] += ",9"
    result = deliver(tmp_path, HEADER + "\n".join(lines))
    assert result.malformed == [(140_000, "140000,account 140000,1.5,9")]
    assert result.select("_line", "c0::BIGINT <> _line") == []


def test_quotes_that_are_not_doubled_spoil_one_row(tmp_path):
    result = deliver(tmp_path, f'{HEADER}1,"say "hi" now",1\n2,"a \\"b\\"",2\n3,c,3\n')
    assert result.rows == [("3", "c", "3")]
    assert result.malformed == [(2, '1,"say "hi" now",1'), (3, '2,"a \\"b\\"",2')]


@pytest.mark.parametrize("rest", ["3,c,3\n", '3,"c",3\n', '3,c,3"\n', ""])
def test_an_unclosed_quote_holds_the_file(tmp_path, rest):
    result = deliver(tmp_path, {"a.csv": f'{HEADER}1,a,1\n2,"b,2\n{rest}', "b.csv": CLEAN})
    assert result.readable.holds
    assert "a.csv has a quote in the record on line 3 that is not closed" in result.readable.message
    assert (result.reading.rows, result.rows) == ({"b.csv": 3}, ROWS)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_repeated_header_is_malformed(tmp_path, end, mark):
    result = deliver(tmp_path, (CLEAN + mark + CLEAN).replace("\n", end))
    assert (result.rows, result.malformed) == (ROWS * 2, [(5, mark + HEADER[:-1])])


def test_a_row_above_the_header_is_not_taken_for_a_title(tmp_path):
    result = deliver(tmp_path, "0,z,9\n" + CLEAN)
    assert (result.rows, result.malformed) == (ROWS, [(1, "0,z,9")])


def test_a_total_is_set_aside_only_if_it_adds_up(tmp_path):
    result = deliver(tmp_path, CLEAN + 'Total:,,"21.50"\n\n')
    assert (result.rows, result.malformed) == (ROWS, [(5, 'Total:,,"21.50"')])
    assert deliver(tmp_path, CLEAN + "4,Total,7\n").malformed == []
    columns = {"id": {}, "account_id": {"allowed": ["Total"]}, "amount": "number"}
    assert deliver(tmp_path, CLEAN + "4,Total,21.5\n", columns).malformed == []


def test_a_total_that_cannot_be_checked_is_set_aside_and_a_declared_footer_is_no_row(tmp_path):
    assert deliver(tmp_path, CLEAN + "4,x,12.50-\nTotal,,9\n").malformed == [(6, "Total,,9")]
    for footer in ("Total,,9", '"Total rows: 3"'):
        result = deliver(tmp_path, f"{CLEAN}{footer}\n\n", footer="Total")
        assert (result.rows, result.malformed) == (ROWS, [])
    assert deliver(tmp_path, CLEAN, footer="Total").rows == ROWS


def test_encoding(tmp_path):
    result = deliver(tmp_path, CLEAN.encode("cp1252"))
    assert result.readable.holds
    assert "data.csv has bytes on line 2 that are not utf-8. Set `delivery.encoding`" in result.readable.message
    assert deliver(tmp_path, CLEAN.encode("cp1252"), encoding="cp1252").rows == ROWS
    assert deliver(tmp_path, CLEAN.encode("utf-8-sig"), encoding="cp1252").rows == ROWS
    assert "utf-16-le" in deliver(tmp_path, HEADER.encode("utf-16-le")).readable.message
    assert deliver(tmp_path, CLEAN.encode("utf-16-le"), encoding="utf-16-le").rows == ROWS
    assert deliver(tmp_path, (CLEAN + "4,ö").encode()[:-1]).readable.holds
    assert deliver(tmp_path, CLEAN.encode("utf-16")[:-1]).readable.holds


def test_a_point_may_group_thousands_only_in_a_file_of_semicolons(tmp_path):
    result = deliver(tmp_path, {"a.csv": "amount,x\n1.234,\n", "b.csv": "amount;x\n1.234;\n"}, {"amount": "number"})
    assert result.values == [("1.234",), (None,)]


def test_control_characters_are_kept(tmp_path):
    assert deliver(tmp_path, f"{HEADER}1,a\0b\x1fc\x0b\u2028,1\n").rows == [("1", "a\0b\x1fc\x0b\u2028", "1")]


@pytest.mark.parametrize("content", ["", "\n\n", "\ufeff", HEADER, HEADER[:-1]])
def test_empty_files_have_no_rows(tmp_path, content):
    assert deliver(tmp_path, content, header=False).rows == []
    result = deliver(tmp_path, content)
    assert (result.reading.rows, result.failures) == ({"data.csv": 0}, {})


def test_no_files_make_an_empty_table(tmp_path):
    assert [finding.outcome for finding in deliver(tmp_path, {}).reading.findings] == ["skipped", "skipped"]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_no_header(tmp_path, start):
    body = start + CLEAN[len(HEADER) :].replace(",", ";")
    result = deliver(tmp_path, body, header=False)
    assert (result.rows, result.lines) == (ROWS, [1, 2, 3])
    unset = deliver(tmp_path, body).schema
    assert "`delivery.header: false`" in unset.message
    assert "Größe" in unset.message and "Größe" not in unset.without_values().message


@pytest.mark.parametrize("delimiter", ["~", " ", "'", "\\", "¦", "\x1f"])
def test_a_stated_delimiter(tmp_path, delimiter):
    content = CLEAN.replace("Größe", '"a,b"').replace(",", delimiter)
    assert deliver(tmp_path, content, delimiter=delimiter).rows == [("1", f"a{delimiter}b", "1.5"), *ROWS[1:]]


def test_a_missing_column_holds_but_its_rows_count(tmp_path):
    result = deliver(tmp_path, CLEAN.replace("account_id", "acct_id"))
    assert result.schema.holds
    assert result.schema.message == (
        "data.csv lacks the column `account_id`. It looks as if `account_id` was renamed to `acct_id`."
        " If so, add the new name to that column's `aliases`."
    )
    assert result.select("c0, c1, _extra")[0] == ("1", None, '{"acct_id":"Größe"}')


def test_aliases_and_since(tmp_path):
    columns = {"id": {}, "account_id": {"aliases": ["customer"]}, "amount": {"since": "2026-09-02"}}
    result = deliver(tmp_path, "id,Customer\n1,a\n", columns)
    assert (result.rows, result.failures) == ([("1", "a", None)], {})


@pytest.mark.parametrize("names", ["account_id,amount,amount", "Account ID,amount,accountId", "account_id,amount,x,x"])
def test_a_repeated_column_holds(tmp_path, names):
    result = deliver(tmp_path, f"id,{names}\n")
    assert result.schema.holds
    assert "more than once" in result.schema.message


def test_extra_columns_warn_and_are_kept(tmp_path):
    result = deliver(tmp_path, ",_id,id,account_id,amount,amount %\n0,x,1,a,1,5\n,,2,b,2,\n")
    assert (result.rows, result.failures) == ([("1", "a", "1"), ("2", "b", "2")], {"schema": "warn"})
    assert result.select("_extra") == [('{"column 1":"0","_id":"x","amount %":"5"}',), (None,)]
    assert result.schema.evidence["extra"] == ["_id", "amount %", "column 1"]


def test_thousands_of_extra_columns_are_kept(tmp_path):
    names = [f"x{number}" for number in range(5000)]
    result = deliver(tmp_path, f"id,{','.join(names)}\n1{',' * 5000}z\n2{',' * 5000}\n", {"id": {}})
    (first,), (second,) = result.select("_extra")
    assert (json.loads(first), second) == (dict.fromkeys(names) | {"x4999": "z"}, None)


def test_awkward_names(tmp_path):
    columns = dict.fromkeys(["order", 'a"b', "Größe", "Last Update", "_row", "it's"], "string")
    result = deliver(tmp_path, 'order,"a""b",GRÖSSE,last_update,_row,it\'s,x\')--\n1,2,3,4,5,6,7\n', columns)
    assert result.rows == [("1", "2", "3", "4", "5", "6")]


def test_one_column_of_a_wide_file(tmp_path):
    assert deliver(tmp_path, CLEAN.replace(",", ";"), {"amount": {}}).rows == [("1.5",), ("20",), (None,)]
    assert deliver(tmp_path, "amount\n1\n\namount\n", {"amount": {}}).rows == [("1",), ("amount",)]


def test_files_keep_their_order_and_paths_are_not_patterns(tmp_path):
    folder = tmp_path / "c0=x"
    folder.mkdir()
    (folder / "d[1].csv.gz").write_text(CLEAN, encoding="utf-8")
    (folder / "d1.csv.gz").write_text(HEADER + "9,z,9\n")
    result = deliver(tmp_path, CLEAN)
    sources = [Source("z's", folder / "d[1].csv.gz"), Source("a", folder / "d1.csv.gz")]
    read_files(CONNECTION, result.contract, DAY, sources, folder)
    assert result.select("_file, c0") == [("z's", "1"), ("z's", "2"), ("z's", "3"), ("a", "9")]


def test_a_large_cell_is_read(tmp_path):
    assert deliver(tmp_path, f"{HEADER}1,{'x' * 3_000_000},1\n").select("length(c1)") == [(3_000_000,)]


@pytest.mark.parametrize(
    "content",
    [
        lambda: HEADER + "x" * (limits.RECORD_SIZE + 1),
        lambda: HEADER + '1,"' + ("x" * 1023 + "\n") * (limits.RECORD_SIZE // 1024 + 1),
        lambda: HEADER[:-1] + ",x" * limits.COLUMNS,
    ],
    ids=["line", "record", "columns"],
)
def test_limits(tmp_path, content):
    result = deliver(tmp_path, content())
    assert result.readable.holds
    assert "limit" in result.readable.message


def test_a_fault_of_the_machine_is_no_finding(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_files(CONNECTION, deliver(tmp_path, "").contract, DAY, [Source("a.csv", tmp_path / "gone")], tmp_path)


@pytest.mark.skipif(not SPECTRUM.is_dir(), reason="../shared/data/csv-spectrum is absent")
def test_csv_spectrum(tmp_path):
    paths = sorted((SPECTRUM / "csvs").iterdir())
    assert paths
    for path in paths:
        expected = json.loads((SPECTRUM / "json" / f"{path.stem}.json").read_bytes())
        result = deliver(tmp_path, path.read_bytes(), dict.fromkeys(expected[0], "string"))
        assert result.rows == [tuple(value or None for value in row.values()) for row in expected], path.name
