import json

import pytest

from dq_assets.readers import limits
from tests.readers.delivering import ROWS, deliver

RECORDS = [
    {"id": 1, "account_id": "Größe", "amount": 1.5},
    {"id": "2", "account_id": "", "amount": 20},
    {"id": 3, "account_id": "c"},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture(params=["\n", "\r"], ids=["sql", "python"])
def lines(request, tmp_path):
    """Deliver these lines. A lone CR between them sends the whole file through Python."""
    return lambda *lines, **options: deliver(tmp_path, {"a.jsonl": request.param.join(lines)}, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.json", LINES),
        ("no ending", LINES),
        ("a.ndjson", "\ufeff\r\n" + LINES.replace("\n", "\r\n \r\n")),
        ("a.jsonl", LINES.encode("utf-16")),
        ("a.jsonl", LINES.replace("account_id", "Account ID")),
        ("a.jsonl", LINES.replace('": ', '" :\t')),
        ("a.json", json.dumps(RECORDS)),
        ("a.jsonl", json.dumps(RECORDS)),
        ("no ending", "\ufeff" + json.dumps(RECORDS, indent=2, ensure_ascii=False).replace("\n", "\r\n")),
        ("a.json", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
    ],
)
def test_reads_as_the_clean_file(tmp_path, name, content):
    result = deliver(tmp_path, {name: content})
    assert (result.rows, result.malformed, result.failures) == (ROWS, [], {})


def test_numbers_are_kept_as_written(lines):
    numbers = ["12345678901234567891", "12345678901234567892", "0.12345678901234567890123", "1.50", "1E3", "-0", "NaN"]
    result = lines(*(f'{{"id": "x", "account_id": "\\"amount\\": 7", "amount": {number}}}' for number in numbers))
    assert result.rows == [("x", '"amount": 7', number) for number in numbers]


def test_values_of_every_kind(lines):
    result = lines(
        r'{"id": "a\"\n\u00e9\ud83d\ude00", "account_id": true, "amount": null}',
        r'{"amount": [], "id": {"a": 1.10, "b": [1, {"c": "}"}]}, "account_id": "\u0000"}',
        '{"id": 1.10, "account_id": "null", "amount": "7"}',
    )
    assert result.rows == [
        ('a"\né😀', "true", None),
        ('{"a": 1.10, "b": [1, {"c": "}"}]}', "\0", "[]"),
        ("1.10", "null", "7"),
    ]


@pytest.mark.parametrize(
    "bad",
    [
        '{"id": 2, "amount"',
        '{"id": 2,}',
        '{"id": 2,',
        '{"id": 2, "id": 3}',
        '{"id": 2} {"id": 3}',
        '{"id": 02}',
        "[1, 2]",
        "null",
        "{'id': 2}",
        r'{"id": "\ud800"}',
        pytest.param('{"id": ' + "[" * 50_000 + "]" * 50_000 + "}", id="deep"),
    ],
)
def test_a_broken_line_is_malformed(lines, bad):
    result = lines('{"id": 1}', "", bad, '{"id": 4}')
    assert (result.rows, result.malformed) == ([("1", None, None), ("4", None, None)], [(3, bad)])
    assert (result.lines, result.failures) == ([1, 3, 4], {})


def test_a_broken_first_line_is_only_a_line(lines):
    assert lines("{", '{"id": 2}').malformed == [(1, "{")]


def test_only_a_required_key_can_be_missing(lines):
    assert lines('{"id": null}').failures == {}
    result = lines('{"key": 1, "amount": 2}')
    assert result.schema.holds
    assert "`id` was renamed to `key`" in result.schema.message


def test_a_key_that_first_appears_late(lines):
    result = lines(*['{"id": 1, "_id": "m"}'] * 300, '{"_id": "n", "amount": 2.50, "new": {"a": 1}}')
    assert result.select("c0, c2, _extra")[-2:] == [
        ("1", None, '{"_id":"m"}'),
        (None, "2.50", '{"_id":"n","new":"{\\"a\\": 1}"}'),
    ]
    assert (result.failures, result.schema.evidence["extra"]) == ({"schema": "warn"}, ["_id", "new"])


def test_a_decimal_comma_does_not_change_json_numbers(lines):
    result = lines('{"id": 1.234, "amount": 1.234}', '{"id": 2, "amount": "1.234"}', decimal=",")
    assert result.values == [("1.234", None, "1.234"), ("2", None, "1234.0")]


def test_an_array_counts_records_across_its_windows(tmp_path):
    records = [{"id": i, "account_id": "x" * 200} for i in range(1, 12_000)]
    result = deliver(tmp_path, {"a.json": json.dumps([*records, 7], indent=1)})
    assert result.malformed == [(12_000, "7")]
    assert result.select("_line", "c0::BIGINT <> _line") == []


@pytest.mark.parametrize("content", ['[{"id": 1},\n{"id": 2', '[{"id": 1},\n{"id": 2}', '[{"id": 1}\n{"id": 2}]'])
def test_a_broken_array_holds(tmp_path, content):
    result = deliver(tmp_path, {"a.json": content})
    assert (result.readable.holds, result.reading.rows) == (True, {})
    assert "line 2" in result.readable.message


def test_an_array_nested_past_the_limit_holds(tmp_path):
    assert f"{limits.JSON_DEPTH} levels" in deliver(tmp_path, {"a.json": "[" * 200_000}).readable.message


def test_an_object_around_the_records_holds(tmp_path):
    result = deliver(tmp_path, {"a.json": json.dumps({"data": RECORDS})}, {"id": {}, "amount": {}})
    assert result.schema.holds
    assert "has its records inside `data`" in result.schema.message


def test_an_empty_array_has_no_rows(tmp_path):
    result = deliver(tmp_path, {"a.json": "[ ]\n"})
    assert (result.reading.rows, result.failures) == ({"a.json": 0}, {})
