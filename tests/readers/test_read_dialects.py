"""`delimiter`, `quote` and `escape`: what they read, and that a file which needs one says so."""

import pytest
from pydantic import ValidationError

from dq_assets.contract.delivery import Delivery
from dq_assets.readers.sniff import sniff
from tests.readers.delivering import deliver

COLUMNS = {"id": "integer", "name": "string", "qty": "integer"}
ESCAPE = {"escape": "\\"}

# The file, the settings that read it, and its names.
NEEDS_SETTINGS = {
    "mysql": (
        '"id","name","qty"\n"1","a \\"b\\" c","2"\n"2","D:\\\\x\\\\","3"\n"3","7\\"","4"\n4,\\N,5\n5,"a\\\nb",6\n',
        {"delimiter": ","} | ESCAPE,
        ['a "b" c', "D:\\x\\", '7"', None, "a\nb"],
    ),
    "spark": (
        'id,name,qty\n1,"\\"b\\"",2\n2,D:\\new,3\n',
        {"delimiter": ","} | ESCAPE,
        ['"b"', "D:\\new"],
    ),
    "redshift": ("id|name|qty\n1|a\\|b|2\n2|c\\\\|3\n", {"delimiter": "|"} | ESCAPE, ["a|b", "c\\"]),
    "postgresql": (
        'id\tname\tqty\n1\ta\\tb\\nc\t2\n2\t\\N\t3\n3\t"d\\\\n\t4\n',
        {"delimiter": "\t", "quote": "none"} | ESCAPE,
        ["a\tb\nc", None, '"d\\n'],
    ),
    "escapes that split": (
        "id\tname\tqty\n1\ta\\tb\t2\n2\tc\t3\n",
        {"delimiter": "\t", "quote": "none"} | ESCAPE,
        ["a\tb", "c"],
    ),
    "doubled backslashes": ("id,name,qty\n1,C:\\\\new,2\n2,\\N,3\n", {"delimiter": ","} | ESCAPE, ["C:\\new", None]),
    "escapes in quotes": (
        'id,name,qty\n1,"a\\nb\\, c",2\n2,"d\n\\te",3\n',
        {"delimiter": ","} | ESCAPE,
        ["a\nb, c", "d\n\te"],
    ),
    "stray quotes": (
        'id\tname\tqty\n1\t"wide\t2\n2\tb\t3\n3\tscreen 27"\t4\n',
        {"delimiter": "\t", "quote": "none"},
        ['"wide', "b", 'screen 27"'],
    ),
    "ditto marks": ('id;name;qty\n1;a;2\n2;";3\n3;";4\n', {"delimiter": ";", "quote": "none"}, ["a", '"', '"']),
    "one stray quote": ('id|name|qty\n1|"a|2\n2|b|3\n', {"delimiter": "|", "quote": "none"}, ['"a', "b"]),
    "a quoted word": ('id\tname\tqty\n1\t"a" b\t2\n', {"delimiter": "\t", "quote": "none"}, ['"a" b']),
    "single quotes": (
        "'id','name','qty'\n'1','it''s, \"so\"','2'\n",
        {"delimiter": ",", "quote": "'"},
        ['it\'s, "so"'],
    ),
    "single quotes where needed": ("id,name,qty\n1,'a,b',2\n2,c,3\n", {"delimiter": ",", "quote": "'"}, ["a,b", "c"]),
    "two bars": ("id||name||qty\n1||a|b||2\n2||||3\n", {"delimiter": "||"}, ["a|b", None]),
    "bars and a tilde": ('id|~|name|~|qty\n1|~|a,b|~|2\n2|~|"c|~|\nd"|~|3\n', {"delimiter": "|~|"}, ["a,b", "c|~|\nd"]),
    "colons": ("id::name::qty\n1::a: b, c::2\n2::d::3\n", {"delimiter": "::"}, ["a: b, c", "d"]),
    "hive": ("id\x01name\x01qty\n1\x01a,b\x012\n", {"delimiter": "\x01"}, ["a,b"]),
}


@pytest.mark.parametrize("kind", NEEDS_SETTINGS)
def test_the_settings_are_found_and_read_the_file(tmp_path, kind):
    content, settings, names = NEEDS_SETTINGS[kind]
    assert sniff(content.splitlines(keepends=True)) == settings
    result = deliver(tmp_path, content, COLUMNS, **settings)
    assert ([name for _, name, _ in result.rows], result.malformed, result.failures) == (names, [], {})


@pytest.mark.parametrize("kind", NEEDS_SETTINGS)
def test_without_them_a_message_names_one(tmp_path, kind):
    content, settings, names = NEEDS_SETTINGS[kind]
    result = deliver(tmp_path, content, COLUMNS)
    holds = [finding.message for finding in result.reading.findings if finding.holds]
    said = holds or [reason for (reason,) in result.select("_malformed", "_malformed IS NOT NULL")]
    key = next(key for key in ("quote", "escape", "delimiter") if key in settings)
    assert f"`delivery.{key}: " in said[0]
    assert holds or {name for _, name, _ in result.rows} <= set(names)


@pytest.mark.parametrize(
    "content",
    [
        "id,name,qty\n1,D:\\x\\,2\n2,\\\\host\\share,3\n",
        'id,name,qty\n1,"a, ""b""\nc",2\n2,it\'s,3\n',
        "id,,name,qty\n1,,a::b,2\n2,,c::d,3\n",
        'id,name,qty\n1,"a",2\n2,"say "hi" now",3\n3,"c",4\n',
        "id,name,qty\n1,a\n2,b,3,x\n",
        "mail\na~b@example.org\nc~d@example.org\n",
    ],
)
def test_an_ordinary_file_needs_no_settings(content):
    assert sniff(content.splitlines(keepends=True)) == {"delimiter": ","}


@pytest.mark.parametrize(
    "value",
    [
        "one\ntwo",
        "Main St, 5\nSpringfield, IL",
        "red\tgreen\nblue\tblack",
        "red,green\nblue,black",
        '{\n""a"":1,""b"":2,\n""c"":3,""d"":4,\n""e"":5,""f"":6,\n""g"":7}',
        "Dear Ann,\n\nyes, no, or maybe.\nYours, Bo",
    ],
)
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_value_that_spans_lines_is_read(tmp_path, value, delimiter):
    result = deliver(tmp_path, 'id,name,qty\n1,"%s",2\n'.replace(",", delimiter) % value, COLUMNS)
    assert (result.rows, result.failures) == ([("1", value.replace('""', '"'), "2")], {})


@pytest.mark.parametrize("between", ["", "2,b,3\n", "\n2,b\n2,b,n/a\n2,b,3\n", "2,b\n2,b\n"])
@pytest.mark.parametrize("columns", [COLUMNS, dict.fromkeys(COLUMNS, "string")], ids=["typed", "text"])
def test_rows_between_stray_quotes_hold_the_file_until_the_quote_is_stated(tmp_path, between, columns):
    content = f'id,name,qty\n1,"a,2\n{between}3,c",4\n'
    held = deliver(tmp_path, content, columns).readable
    assert held.holds
    assert f"a quote on line 2 that is closed on line {3 + between.count(chr(10))}" in held.message
    assert deliver(tmp_path, content, columns, quote='"').rows == [("1", f"a,2\n{between}3,c", "4")]


@pytest.mark.parametrize(
    "content",
    [
        'id\tname\tqty\n1\t"a\t2\n2\t b\t3\n3\t c"\t4\n',
        '"id","name","qty"\n1,"a,2\n2,"",3\n3,c",4\n',
        'id,name,qty,"note\n1,a,2,x\n2,b,3,y"\n3,c,4,z\n',
    ],
    ids=["padded cells", "quoted header", "from the header"],
)
def test_other_stray_quotes_hold_too(tmp_path, content):
    found = deliver(tmp_path, content, dict.fromkeys(COLUMNS, "string")).readable
    assert found.holds and "3 lines that look like rows" in found.message and "delivery.quote" in found.message


def test_a_file_of_many_values_that_span_lines_is_trusted(tmp_path):
    content = 'id,name,qty\n1,"paid 1,200\n3,400 left",2\n'
    assert deliver(tmp_path, content + '2,"a\nb",3\n' * 19, COLUMNS).readable.holds
    assert deliver(tmp_path, content + '2,"a\nb",3\n' * 20, COLUMNS).rows[0] == ("1", "paid 1,200\n3,400 left", "2")


@pytest.mark.parametrize(
    "names",
    [
        [r"C:\new\table"],
        [r"\\nas\reports"],
        [r"docs\notes.txt"],
        [r"CORP\nancy", r"CORP\alice"],
        [r"CORP\Nora"],
        [r"^a\t+$", r"\bword\b", r"[\r\n]"],
        [r'{"a": "x\ny"}'],
    ],
    ids=str,
)
def test_paths_patterns_and_json_keep_their_backslashes(tmp_path, names):
    content = "id;name;qty\n" + "".join(f"1;{name};2\n" for name in names)
    result = deliver(tmp_path, content, COLUMNS)
    assert ([name for _, name, _ in result.rows], result.failures) == (names, {})
    assert sniff(content.splitlines(keepends=True)) == {"delimiter": ";"}


@pytest.mark.parametrize(
    ("name", "before", "named", "after"),
    [
        (r"CORP\nancy", {}, "`delivery.escape: none`", {"escape": "none"}),
        (r"CORP\nancy", ESCAPE, "`delivery.unquoted_escapes: true`", ESCAPE | {"unquoted_escapes": False}),
        (r"\\nas\reports", ESCAPE, "`delivery.unquoted_escapes: true`", ESCAPE | {"unquoted_escapes": False}),
        (r"\N", {}, "`delivery.null_values`", {"null_values": [r"\N"]}),
    ],
)
def test_backslashes_with_two_readings_hold_until_one_is_stated(tmp_path, name, before, named, after):
    content = f"id,name,qty\n1,{name},2\n"
    held = deliver(tmp_path, content, COLUMNS, **before).readable
    assert (held.holds, named in held.message) == (True, True)
    result = deliver(tmp_path, content, COLUMNS, **after)
    assert (result.rows, result.failures) == ([("1", name, "2")], {})


def test_a_line_that_splits_in_two_ways_is_malformed(tmp_path):
    result = deliver(tmp_path, 'id||name||qty\n1||a|||2\n2||"b|||"||3\n', COLUMNS, delimiter="||")
    assert (result.rows, result.malformed) == ([("2", "b|||", "3")], [(2, "1||a|||2")])


def test_a_file_without_a_header_names_its_delimiter(tmp_path):
    result = deliver(tmp_path, "1~|~a~|~2\n2~|~b~|~3\n".replace("|", "^"), COLUMNS, header=False)
    assert "`delivery.delimiter: '~^~'`" in result.select("_malformed")[0][0]


@pytest.mark.parametrize(
    "settings",
    [
        {"quote": ""},
        {"quote": "no"},
        {"quote": " "},
        {"escape": "\\\\"},
        {"escape": "n"},
        {"delimiter": ""},
        {"delimiter": "comma"},
        {"delimiter": "\\x01"},
        {"delimiter": "|\n"},
        {"delimiter": '","'},
        {"delimiter": "|", "quote": "|"},
        {"delimiter": "\\", "escape": "\\"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        Delivery(**settings)


@pytest.mark.parametrize(("setting", "name"), [(True, "one\ntwo"), (False, r"one\ntwo")])
def test_an_escape_outside_quotes_holds_a_file_with_quotes_until_it_is_settled(tmp_path, setting, name):
    content = 'id,name,qty\n1,"a \\"b\\"\n\\tc",2\n2,one\\ntwo,\\N\n'
    held = deliver(tmp_path, content, COLUMNS, quote='"', **ESCAPE).readable
    assert (held.holds, "outside quotes, first on line 4" in held.message) == (True, True)
    result = deliver(tmp_path, content, COLUMNS, unquoted_escapes=setting, **ESCAPE)
    assert (result.rows, result.failures) == ([("1", 'a "b"\n\tc', "2"), ("2", name, None)], {})
