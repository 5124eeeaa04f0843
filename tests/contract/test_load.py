from datetime import date

import pytest

from dq_assets.contract import Column, Contract, load_contract, parse_contract
from dq_assets.contract.delivery import Delivery
from dq_assets.contract.model import Deduplicate
from dq_assets.errors import DqError
from dq_assets.holiday_entries import days_of

BASE = "name: f\ncolumns: {a: string, n: integer, t: datetime}\n"


def mistakes(text):
    with pytest.raises(DqError) as raised:
        parse_contract(text, "c.yml")
    return str(raised.value).splitlines()


def test_every_mistake_comes_at_once_with_its_line_and_a_suggestion():
    assert mistakes(
        """name: my feed
columns:
  id: {type: int, nulable: false, min: 1}
  amount: {type: number, min: lots}
policy: blok
policy: auto
rules:
  - {sql: "true"}
  - {name: manifest, sql: "amount > 0"}
shares: [amont]
"""
    ) == [
        "c.yml:1: name: `my feed` becomes part of view names, so use letters, digits and `_`. Try `my_feed`.",
        "c.yml:3: columns.id.type: `int` is not a type. Did you mean `integer`?",
        "c.yml:3: columns.id.nulable: Unknown key. Did you mean `nullable`?",
        "c.yml:4: columns.amount.min: `lots` is not a value of type number.",
        "c.yml:5: policy: `blok` is not a choice. Did you mean `block`?",
        "c.yml:6: policy: Line 5 has this key too. Keep one.",
        "c.yml:8: rules.name: This key is required.",
        "c.yml:9: rules.name: Another check is called `manifest`. Rename this rule.",
        "c.yml:10: shares: `amont` is not a column. Did you mean `amount`?",
    ]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("delivery: {timezone: Berlin}", "Europe/Berlin"),
        ("delivery: {files: 'in/*.csv'}", "needs `{day}`"),
        ("delivery: {files: 'in/{day:%m-%d}.csv'}", "the year"),
        ("delivery: {start: 2026-02-30}", "not a date"),
        ("delivery: {start: 2026-02-02, end: 2026-02-01}", "before `start`"),
        ("delivery: {encoding: ansi7}", "not an encoding"),
        ("delivery: {weekdays: [mo]}", "not a weekday"),
        ("deduplicate: {key: [a], lookback_days: -1}", "`all`, a number of days"),
        ("event_time: a", "Make it a datetime"),
        ("volume: {band: 0.3, windw: 7}", "Did you mean `window`"),
        ("volume: off", "`auto`, `none`"),
        ("holidays: [Atlantis]", "no known calendar"),
        ("on_failure: {n.typ: warn}", "Did you mean `n.type`"),
        ("on_failure: {volume: quarantine}", "judges a whole day"),
        ("on_failure: {malformed: warn}", "no values to publish"),
        ("referential_integrity: [{column: [a, n], references: {table: x, column: a}}]", "same number"),
        ("rules: [{name: r, sql: 'nn > 0'}]", "Did you mean `n`"),
        ("rules: [{name: r, sql: 'n + 1'}]", "true or false"),
        ("rules: [{name: r, sql: 'n >'}]", "not SQL"),
        ("rules: [{name: r, sql: 't < now()'}]", "differently tomorrow"),
        ("rules: [{name: r, sql: 't < current_date'}]", "differently tomorrow"),
        *[
            (f"rules: [{{name: r, sql: '{clock} is null'}}]", "differently tomorrow")
            for clock in ("year(AGE(t))", "t.age()", "main.age(t)", "pg_postmaster_start_time()")
        ],
        ("holidays: [DE-Atlantis]", "no known calendar"),
        ("holidays: [02-30]", "no known calendar"),
        *[
            (blank, "Nothing follows this key")
            for blank in ("deduplicate:", "policy:", "rules:", "owner: # later", "delivery: {manifest: }")
        ],
        ("deduplicate: {key: [a], lookback_days}", "Nothing follows this key"),
        ("rules: [{name: r, sql: }]", "Nothing follows this key"),
        ("polcy:", "Did you mean `policy`"),
        ("rules: [{name: r, sql: 'n in (select 1)'}]", "sees one row"),
        ("rules: [{name: r, sql: 'true; select 1'}]", "one condition"),
        ("source: {url: 'http://x', next: a, page: {}}", "at most one"),
        ("rules: [{name: r, sql: 'columns(*) is not null'}]", "Name the columns"),
        ("rules: [{name: r, sql: \"n > 0 or error('x')\"}]", "do nothing else"),
        ("delivery: {timezone: localtime}", "not a time zone"),
        ("shares: [a", "not valid YAML"),
    ],
)
def test_one_mistake_gives_one_message(extra, expected):
    (message,) = mistakes(BASE + extra)
    assert message.startswith("c.yml:3: ")
    assert expected in message


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("{a: {pattern: '(?=a)'}}", "RE2"),
        ("{a: {min: 1}}", "`min_length`"),
        ("{a: {type: integer, min: 2, max: 1}}", "no value could pass"),
        ("{a: {type: date, format: DD/MM/YYYY}}", "not a format"),
        ("{a: {type: decimal}}", "Give the digits"),
        ("{a: string, A: string}", "also names the column"),
        ("{a: {allowed: [!a , b]}}", "takes `!a` for a tag"),
        ("{a: {allowed: [“new”]}}", "curly quotes"),
        ("\n a:\n  allowed: new, paid", "Write `[new, paid]`"),
        ("\n a:\n  allowed:\n   -new\n   -paid", "the one value `-new -paid`"),
        ("\n a:\n  allowed:\n  - new\n    - paid", "the one value `new - paid`"),
        ("\n a:\n  allowed:\n  - new\n  - # paid", "An item of the list is blank"),
        ("\n a:\xa0string\n b: string", "no-break spaces"),
        ("{a: string}\n```", "Remove any ```"),
        ("{_day: date}", "aliases: [_day]"),
    ],
)
def test_mistakes_in_columns(columns, expected):
    (message,) = mistakes(f"name: f\ncolumns: {columns}")
    assert expected in message


def test_a_rule_whose_values_are_commented_out_is_refused():
    assert mistakes("name: f\ncolumns:\n  bare:\n  a:\n    allowed:\n    # - new\n    min:\n    max: null\n") == [
        f"c.yml:{line}: columns.a.{key}: Nothing follows this key. Give it a value, or remove it."
        for line, key in [(5, "allowed"), (7, "min")]
    ]


def test_an_age_between_two_values_reads_no_clock():
    assert parse_contract(BASE + "rules: [{name: r, sql: 'age(_day, t) = _day.age(t)'}]").rules[0].name == "r"


@pytest.mark.parametrize(
    ("entry", "day", "holiday"),
    [
        ("DE-Augsburg", date(2026, 8, 8), True),
        ("de-augsburg", date(2026, 8, 8), True),
        ("DE-BY", date(2026, 8, 8), False),
        ("DE-Baden-Württemberg", date(2026, 1, 6), True),
        ("02-29", date(2028, 2, 29), True),
        ("02-29", date(2026, 2, 28), False),
        ("2026-11-27", date(2027, 11, 27), False),
    ],
)
def test_holidays(entry, day, holiday):
    assert parse_contract(f"{BASE}holidays: [{entry}]").holidays == [entry]
    assert (day in days_of(entry, day.year)) == holiday


def test_values_mean_what_was_typed():
    contract = parse_contract("""
name: f
version: 1.10
delivery: {null_values: [null, NA]}
columns:
  on: &base {allowed: [NO, 007, on, 1.0], nullable: no}
  2024: {<<: *base, nullable: true}
  price: {type: decimal(12,2), min: 0}
  note:
""")
    assert (contract.version, contract.delivery.null_values) == ("1.10", ["null", "NA"])
    assert {name: (c.type, c.allowed, c.nullable) for name, c in contract.columns.items()} == {
        "on": ("string", ["NO", "007", "on", "1.0"], False),
        "2024": ("string", ["NO", "007", "on", "1.0"], True),
        "price": ("decimal(12,2)", None, True),
        "note": ("string", None, True),
    }
    assert Contract.model_validate_json(contract.to_json()) == contract


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_contract_as_windows_saves_it(tmp_path, encoding):
    text = "name: f\ncolumns:\n  Größe: integer\n"
    (tmp_path / "c.yml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_contract(tmp_path / "c.yml") == parse_contract(text)


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)),
        "a: &a [*a]",
        "a: " + "[" * 5000 + "]" * 5000,
        "#" * (2 << 20),
    ],
    ids=["aliases", "a circle", "depth", "size"],
)
def test_limits(text):
    (message,) = mistakes(text)
    assert "the limit of" in message


@pytest.mark.parametrize("text", ["", "just words", "- a\n- b", "name: f\ncolumns: [a, b]", "name: f\ncolumns: {}"])
def test_what_is_no_contract(text):
    assert all(message.startswith("c.yml:") for message in mistakes(text))


@pytest.mark.parametrize(
    ("model", "place"),
    [(Contract, "@"), (Column, "columns: {a: {@}}"), (Delivery, "delivery: {@}"), (Deduplicate, "deduplicate: {@}")],
)
def test_no_key_may_be_left_blank(model, place):
    for name, field in model.model_fields.items():
        text = place.replace("@", f"{field.alias or name}: ")
        others = [line for line in BASE.splitlines() if line.partition(":")[0] != text.partition(":")[0]]
        assert any("Nothing follows this key" in line for line in mistakes("\n".join([*others, text]))), name
