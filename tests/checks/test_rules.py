from datetime import date, datetime
from decimal import Decimal

import pytest

import dq_assets
from dq_assets.checks import checks_of
from dq_assets.contract import parse_contract
from tests.lab import failed, finding


@pytest.fixture
def check(tmp_path):
    def run(contract, *lines, **options):
        (tmp_path / "rows.csv").write_text("".join(f"{line}\n" for line in lines))
        contract = parse_contract(f"name: feed\n{contract}")
        return dq_assets.check(contract, tmp_path / "rows.csv", references=tmp_path, **options)

    return run


def failures(result):
    return dict(zip(result.quarantined["_line"], result.quarantined["_failed_rules"], strict=True))


# Each case: a column, values that pass, and values that fail with the rule's suffix.
COLUMN_CASES = [
    ("{type: integer, nullable: false, min: 1}", ["1"], {"": "not_null", "x": "type", "0": "range"}),
    ("{type: integer, min: 0.5, max: 1e3}", ["1", "1000"], {"0": "range", "1001": "range"}),
    ("{type: number, min: -0.1, max: 0.1}", ["0.1", "-0.1", ""], {"0.11": "range", "nan": "type"}),
    ("{type: decimal(5,2), max: 9.99}", ["9.99"], {"10": "range"}),
    ("{type: integer, allowed: [1, 02]}", ["1", "2", ""], {"3": "allowed"}),
    ("{allowed: [NO, 007, on, it's]}", ["NO", "007", "on", "it's", ""], {"7": "allowed", "no": "allowed"}),
    ("{type: boolean, allowed: [true]}", ["yes"], {"false": "allowed"}),
    ("{type: date, min: 2026-01-01}", ["2026-01-01"], {"2025-12-31": "range"}),
    ("{type: datetime, max: 2026-01-01T00:00+01:00}", ["2025-12-31T23:00Z"], {"2025-12-31T23:01Z": "range"}),
    ("{min_length: 2, max_length: 3}", ["äö", "abc", ""], {"a": "length", "abcd": "length"}),
    ("{pattern: 'a|[0-9]{2}'}", ["a", "42", ""], {"a42": "pattern", "421": "pattern"}),
    ("{type: integer, leading_zeros: false}", ["2134", "0", "", "+10"], {"02134": "leading_zeros", "0x": "type"}),
    ("{type: integer, unique: true}", ["1", "", ""], {"2": "unique", "02": "unique"}),
]


@pytest.mark.parametrize(("column", "good", "bad"), COLUMN_CASES)
def test_column_rules(check, column, good, bad):
    result = check(f"columns:\n  n: string\n  v: {column}", "n,v", *(f"x,{value}" for value in [*good, *bad]))
    assert failures(result) == {len(good) + 2 + i: [f"v.{suffix}"] for i, suffix in enumerate(bad.values())}


def test_every_kind_of_column_rule_has_a_case():
    everything = "{nullable: false, unique: true, allowed: [a], min_length: 1, pattern: a}"
    contract = parse_contract(
        f"name: f\ncolumns: {{a: {everything}, b: {{type: integer, min: 0, leading_zeros: false}}}}"
    )
    kinds = {name[2:] for name, c in checks_of(contract).items() if c.stage == "row" and name[1] == "."}
    assert kinds == {suffix for _, _, bad in COLUMN_CASES for suffix in bad.values()}


def test_sql_rules(check):
    contract = """
columns: {order: integer, Last Update: string}
rules:
  - {name: positive, sql: '"order" > 0 -- a comment'}
  - {name: filled, sql: '"order" is not null'}
  - {name: a number, sql: '"Last Update"::int < 5'}
"""
    result = check(contract, "order,Last Update", "1,1", "0,9", ",1", "x,1", "1,many")
    assert failures(result) == {3: ["positive", "a number"], 4: ["filled"], 5: ["order.type"], 6: ["a number"]}
    assert result.quarantined["_messages"][0][0] == """Every row must satisfy "order" > 0 -- a comment; found '0'"""


def test_composite_references(check, tmp_path):
    (tmp_path / "places.csv").write_text("country,zip\nDE,01\nFR,2\nFR,\n")
    contract = """
columns: {c: string, z: integer}
referential_integrity: [{column: [c, z], references: {table: places, column: [country, zip]}}]
"""
    assert failures(check(contract, "c,z", "DE,1", "DE,2", "FR,", "FR,9")) == {
        3: ["c+z.references"],
        5: ["c+z.references"],
    }


def test_event_after_arrival(check):
    contract = "columns: {at: datetime, got: datetime}\nevent_time: at\narrival_time: got"
    lines = ["2026-01-01T10:00Z,2026-01-01T10:00Z", "2026-01-01T10:00Z,2026-01-01T10:30+01:00", ",2026-01-01"]
    assert failures(check(contract, "at,got", *lines)) == {3: ["event_after_arrival"]}


def test_the_first_passing_copy_wins_and_unique_comes_after(check):
    contract = "columns: {k: string, v: {type: integer, min: 0}, u: {unique: true}}\ndeduplicate: {key: k}"
    lines = ["a,-1,1", "a,1,1", "a,2,1", "b,-1,2", "b,-2,3", ",1,4", ",1,5", "c,1,5", "a,01,1", "b,-1,2"]
    result = check(f"{contract}\npolicy: quarantine", "k,v,u", *lines)
    assert list(result.accepted["_line"]) == [3, 7]
    assert list(result.duplicates["_line"]) == [10, 11]
    assert failures(result) == {
        2: ["v.range", "duplicate_conflict"],
        4: ["duplicate_conflict"],
        5: ["v.range"],
        6: ["v.range"],
        8: ["u.unique"],
        9: ["u.unique"],
    }
    lenient = check(f"{contract}\non_failure: {{duplicate_conflict: warn}}", "k,v,u", *lines)
    assert list(lenient.accepted["_line"]) == [3, 7]
    assert (list(lenient.duplicates["_line"]), failed(lenient.report)["duplicate_conflict"]) == (
        [2, 4, 6, 10, 11],
        "warn",
    )


def test_copies_may_differ_in_arrival_time(check):
    contract = "columns: {k: string, got: datetime}\ndeduplicate: {key: k}\narrival_time: got"
    result = check(contract, "k,got", "a,2026-01-01", "a,2026-01-02")
    assert (result.counts.duplicates, failed(result.report)) == (1, {})


@pytest.mark.parametrize(
    ("settings", "bad", "good", "verdict", "quarantined"),
    [
        ("", 4, 6, "accepted", 4),
        ("", 5, 45, "accepted", 5),
        ("", 5, 44, "held", 5),
        ("", 1, 0, "held", 1),
        ("policy: quarantine", 9, 1, "accepted", 9),
        ("policy: block", 1, 99, "held", 1),
        ("policy: block\non_failure: {v.range: quarantine}", 1, 9, "accepted", 1),
        ("on_failure: {v.range: hold}", 1, 99, "held", 1),
        ("on_failure: {v.range: warn}", 9, 1, "accepted", 0),
        ("on_failure: {v.range: ignore}", 9, 1, "accepted", 0),
    ],
)
def test_policies(check, settings, bad, good, verdict, quarantined):
    result = check(f"columns: {{v: {{type: integer, min: 0}}}}\n{settings}", "v", *["-1"] * bad, *["1"] * good)
    assert (result.verdict, len(result.quarantined)) == (verdict, quarantined)
    assert len(result.held if verdict == "held" else result.accepted) == bad + good - quarantined
    assert finding(result, "v.range").outcome == ("skipped" if "ignore" in settings else "failed")


@pytest.mark.parametrize(("as_of", "outcome"), [("2026-03-29", "passed"), ("2026-03-30T00:01", "failed")])
def test_freshness_counts_passing_rows_and_real_hours(check, as_of, outcome):
    # The clocks go forward that night, so the day has 23 hours.
    contract = """
delivery: {timezone: Europe/Berlin}
columns: {at: datetime, v: integer}
freshness: {column: at, max_age_hours: 23}
"""
    result = check(contract, "at,v", "2026-03-29 00:00,1", "2026-03-29 23:00,x", as_of=as_of)
    assert finding(result, "freshness").outcome == outcome


def test_one_bad_row_among_many_is_reported_as_one(check):
    result = check("columns: {v: integer}", "v", *["1"] * 5000, "x")
    assert "1 of 5,001 rows fails, first at rows.csv line 5,002. Found 'x'." in finding(result, "v.type").message
    assert "'x'" not in finding(result, "v.type").without_values().message


@pytest.mark.slow
def test_a_wide_contract(check):
    names = [f"c{number}" for number in range(400)]
    columns = "\n".join(f"  {name}: {{type: integer, nullable: false, min: 0}}" for name in reversed(names))
    result = check(f"columns:\n{columns}", ",".join(names), ",".join(["1"] * 400), ",".join(["1"] * 399 + ["-1"]))
    assert (len(result.accepted), failures(result)) == (1, {3: ["c399.range"]})


def test_a_data_frame_is_judged_like_a_file():
    import pandas as pd

    contract = parse_contract("name: f\ncolumns: {id: {type: integer, nullable: false}, v: number, at: datetime}")
    frame = pd.DataFrame({"id": [1, None, 3], "v": [1.5, 2, "x"], "at": pd.to_datetime(["2026-01-01"] * 3)})
    result = dq_assets.check(contract, frame)
    assert result.accepted[["id", "v", "at"]].to_numpy().tolist() == [[1, 1.5, pd.Timestamp("2026-01-01", tz="UTC")]]
    assert failures(result) == {2: ["id.not_null"], 3: ["v.type"]}


def test_python_objects_in_a_frame_arrive_unchanged():
    import pandas as pd

    contract = parse_contract("name: f\ncolumns: {at: datetime, j: json, size: string, d: 'decimal(5,2)'}")
    frame = pd.DataFrame({"at": [date(2026, 1, 1), datetime(2026, 1, 1, 10, 5)], "j": [{"x": 1}, {"x": "s", "y": {}}]})
    frame = frame.assign(size=pd.cut([1, 5], [0, 2, 9]), d=[Decimal("1.10"), None])
    assert dq_assets.check(contract, frame).accepted.iloc[:, :4].to_numpy().tolist() == [
        [pd.Timestamp("2026-01-01", tz="UTC"), '{"x": 1}', "(0, 2]", Decimal("1.10")],
        [pd.Timestamp("2026-01-01 10:05", tz="UTC"), '{"x": "s", "y": {}}', "(2, 9]", None],
    ]


def test_times_are_in_the_contracts_zone_and_its_repeated_hour_is_no_fault(check):
    contract = "delivery: {timezone: America/New_York}\ncolumns: {at: datetime, got: datetime}"
    lines = ["2026-03-01 10:00,", "2026-11-01 01:30,2026-11-01T05:31Z", "2026-11-01 02:30,2026-11-01T06:31Z"]
    result = check(f"{contract}\nevent_time: at\narrival_time: got", "at,got", *lines)
    assert (str(result.accepted["at"][0]), failures(result)) == (
        "2026-03-01 15:00:00+00:00",
        {4: ["event_after_arrival"]},
    )


def test_a_type_that_only_warns_does_not_empty_a_required_column(check):
    contract = "columns: {a: {type: integer, nullable: false}, b: integer}\non_failure: {a.type: warn, b.type: warn}"
    result = check(contract, "a,b", "1,x", "x,1")
    assert (list(result.accepted["b"].isna()), failures(result)) == ([True], {3: ["a.not_null"]})
