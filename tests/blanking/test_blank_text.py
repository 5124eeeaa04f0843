"""CSV and JSON: what depends on an erased row, text that is no record, and files that cannot be read."""

import json
import re

import pytest

from tests.blanking.erasing import ANNA, COLUMNS, Erased

HEAD = "id,email,amount\n"
SALES = {"region": "string", "email": "string", "amount": "number"}
DATED = {"id": "string", "email": "string", "born": "date"}


def rows(count):
    return "".join(f"{n},p{n}@example.org,{n}.50\n" for n in range(1, count + 1))


def test_a_record_becomes_empty_fields_on_as_many_lines(desk):
    content = f'{HEAD}1,b,1\r\n2,"{ANNA}\r\nat home",2\r\n3,c,3\r\n4,{ANNA}\r\n'
    assert desk.erase(content, [3, 6]) == f'{HEAD}1,b,1\r\n"\n",,\r\n3,c,3\r\n,,\r\n'.encode()


def test_a_later_erasure_leaves_the_earlier_one_as_it_is(desk):
    once = desk.erase(f"{HEAD}1,b,1\n2,{ANNA},2\n3,carl,3\n", [3])
    assert desk.blank(once, [3, 4], ["carl"]) == Erased(f"{HEAD}1,b,1\n,,\n,,\n".encode(), [])


def test_a_file_whose_every_record_was_erased_is_not_changed_again(desk):
    assert desk.use(header=False).erase(f"1;{ANNA};1\n2;b;2\n", [1, 2]) == b";;\n;;\n"
    assert desk.use("a.jsonl").erase(f'[{{"id": "{ANNA}"}}, {{"id": 2}}]', [1, 2]) == b"[null, null]"


def test_a_file_without_the_value_is_left_alone(desk):
    assert desk.blank(HEAD + rows(3)) == Erased(None, [])


@pytest.mark.parametrize(
    ("content", "line", "columns", "placeholder"),
    [
        # As a blank line, it would part a sentence from the rows, and words from the table above them.
        (f"{HEAD}1,b,1\n2,{ANNA},2\nThis is one long id,,\n", 3, COLUMNS | {"id": {"pattern": ".*"}}, ",,"),
        (f"{HEAD}1,b,1\n2,{ANNA},2\nname,email,\nx,y,3\n", 3, COLUMNS, ",,"),
        (f"{HEAD}1,b,10\n2,{ANNA},77\n3,c,5\nTotal,,92\n", 3, COLUMNS, ",,"),
        (f"{HEAD}1,b,10\n2,{ANNA},77\n3,c,5\n,,92\n", 3, COLUMNS, "-00,erased,-00"),
        (
            f"region,email,amount\nN,a,1\nN,{ANNA},77\nN Total,,78\nS,b,4\nS,c,5\nS Total,,9\nGrand Total,,87\n",
            3,
            SALES,
            "erased,erased,-00",
        ),
        (f"id;email;amount\n1;b;1.234\n2;{ANNA};77,5\n3;c;2.500\n", 3, COLUMNS, "0;erased;0,0"),
        (f'{HEAD}1,b,"1,234"\n2,{ANNA},"77,5"\n', 3, COLUMNS, '0,erased,"0,0"'),
        (f"id,email,born\n1,b,01/02/1990\n2,{ANNA},27/03/1981\n", 3, DATED, "0,erased,13/01/1904"),
        # The row above would become the last one, which is judged as a total or as a cut value.
        (f"{HEAD}1,b,1\n2,c,2\nTotal,,3\n4,{ANNA},4\n", 5, COLUMNS, "0,erased,0"),
        (f"{HEAD}{rows(7)}8,{ANNA},8.50", 9, COLUMNS, ",,"),
        (f"{HEAD}{rows(6)}8,{ANNA},8.", 8, COLUMNS, "0,erased,0."),
        (f"id,email,amount\n,,kg\n1,{ANNA},5\n", 3, COLUMNS, "0,erased,0"),
        (f"{HEAD}1,{ANNA},1\n", 2, COLUMNS, ",,"),
        (f"1,{ANNA},1\n{HEAD}2,b,2\n", 1, COLUMNS, ",,"),
    ],
)
def test_other_rows_are_judged_as_before(desk, content, line, columns, placeholder):
    expected = content.split("\n")
    expected[line - 1] = placeholder
    assert desk.use(columns=columns).erase(content, [line]).decode() == "\n".join(expected)


def test_a_trailer_is_still_one(desk):
    content = f"HDR,BANK\n{HEAD}1,b,1\n2,{ANNA},2\nTRL,2,3\n"
    assert desk.erase(content, [4]) == content.replace(f"2,{ANNA},2", ",,").encode()
    desk.use(preamble={"starts": "HDR"}, footer={"starts": "TRL", "rows": 2})
    signed = content.replace("BANK", ANNA).replace("TRL,2,3", f"TRL,2,{ANNA}")
    assert desk.erase(signed, [4]) == f"HDR\n{HEAD}1,b,1\n,,\nTRL\n".encode()


def test_what_no_placeholder_can_keep_is_said(desk):
    # Only the erased path showed that the backslashes of this file are text.
    desk.use(columns={"id": "integer", "email": "string", "path": "string"})
    result = desk.blank(f"id,email,path\n1,{ANNA},C:\\temp\n2,b,a\\tb\n", [2])
    assert result.content == b"id,email,path\n,,\n2,b,a\\tb\n"
    assert result.remains == [
        "data.csv was rewritten, but a replay would judge the file in another way without what was erased."
        " Compare the day with `dq backtest` before you replay it."
    ]


def test_titles_and_column_names_are_overwritten_and_other_records_are_named(desk):
    result = desk.blank(f'Sent by {ANNA}\nid,email,amount,{ANNA}\n1,{ANNA},1,x\n2,"c\n{ANNA}",2,y\n', [3])
    assert result.content.decode() == f' \nid,email,amount,erased 4\n,,,\n2,"c\n{ANNA}",2,y\n'
    assert result.remains == ["data.csv still has a value in line 4. Those records were not to be erased."]


def test_a_line_that_starts_no_record_is_named_and_kept(desk):
    assert desk.blank(f'{HEAD}1,"b\nc",1\n', [3]) == Erased(
        None, ["data.csv has no record that starts on line 3, so nothing was erased there."]
    )


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", f'{HEAD}1,{ANNA},1\n2,"b,2\n3,c,3\n'.encode(), f'{HEAD} \n2,"b,2\n3,c,3\n'.encode()),
        ("a.csv", f'{HEAD}1,b,1\n2,"{ANNA},2\n3,c,3\n'.encode(), f'{HEAD}1,b,1\n"\n3,c,3\n'.encode()),
        ("a.csv", f"{HEAD}1,Jürgen,1\n2,b,2\n".encode("cp1252"), HEAD.encode() + b"\xff\n2,b,2\n"),
        ("a.csv", f"{HEAD}1,Jürgen,1\n2,b,2\n".encode("utf-16-le"), f"{HEAD} \n2,b,2\n".encode("utf-16-le")),
        ("a.csv", f"{HEAD}1,{ANNA},1\n2,b".encode("utf-16")[:-1], f"{HEAD} \n2,".encode("utf-16") + b"\xfd"),
        ("a.json", b'[{"id": 1, "email": "J\\u00fcrgen"}, {"i', b'[{"xx": 0, "xxxxx": "x\\x00xxxxxx"}, {"x'),
        ("a.parquet", f"{HEAD}1,{ANNA},1\n".encode(), f"{HEAD} \n".encode()),
    ],
)
def test_an_unreadable_file_loses_the_lines_and_stays_unreadable(desk, name, content, expected):
    assert desk.use(name).blank(content, values=[ANNA, "Jürgen"]) == Erased(expected, [])
    assert desk.read(expected)[0].unreadable == desk.read(content)[0].unreadable != {}


def test_a_title_is_found_in_a_file_that_only_seems_to_be_in_its_encoding(desk):
    result = desk.use(encoding="cp1252").blank(f"Für Jürgen\n{HEAD}1,b,1\n", values=["Jürgen"])
    assert result == Erased(f" \n{HEAD}1,b,1\n".encode(), [])


def test_a_value_is_found_across_the_parts_of_a_huge_line(desk, monkeypatch):
    monkeypatch.setattr("dq_assets.readers.limits.MIB", 32)
    for padding in range(30, 70, 7):
        result = desk.use("a.json").blank(f'[\n{" " * padding}{{"email": "{ANNA}"}}{" " * 80}\n{{"id"')
        assert re.findall("[a-w]+", result.content.decode()) == ["id"]


def test_json_keeps_all_other_bytes(desk):
    lines = f'{{"id": 1}}\n{{"id": 2, "email": "{ANNA}"}}\nnot JSON: {ANNA}\n{{ "id":3 }}\n'
    assert desk.use("a.jsonl").erase(lines, [2, 3]) == b'{"id": 1}\n \n \n{ "id":3 }\n'
    array = f'[{{"id": 1.50}},\n {{"id": 2,\n "email": "{ANNA}"}} , {{"id":3}}]'
    assert desk.use("a.json").erase(array, [2]) == b'[{"id": 1.50},\n null , {"id":3}]'


def test_a_json_key_that_only_the_erased_record_had_still_counts(desk):
    # With `email` in no record, `contact` would be taken for its new name.
    records = [
        {"id": 1, "email": ANNA, "contact": "x", "amount": 1, "Anna B": 1},
        {"id": 2, "contact": "y", "amount": 2},
    ]
    result = desk.use("a.jsonl").blank("".join(json.dumps(record) + "\n" for record in records), [1])
    assert json.loads(result.content.splitlines()[0]) == {"id": 0, "email": "erased", "contact": "erased", "amount": 0}
    assert result.remains == []
    assert desk.read(result.content, [1])[0].loaded["a.jsonl"].renamed == {}


def test_an_escaped_value_in_another_record_is_named(desk):
    result = desk.use("a.json").blank('[{"id": 1}, {"id": 2, "email": "anna\\u0040example.org"}]')
    assert result == Erased(None, ["a.json still has a value in record 2. Those records were not to be erased."])
