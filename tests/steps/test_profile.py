import json
from dataclasses import replace
from datetime import date

import pytest

from dq_assets.checks.baseline.labels import Label
from dq_assets.checks.baseline.looks import shape, shapes
from dq_assets.checks.baseline.profile import Echo, Numbers, Profile
from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.steps.late import with_late_rows
from dq_assets.steps.profile import profile as measure

DAY = date(2026, 3, 2)
COLUMNS = {"id": "integer", "shop": "string", "amount": "number", "at": "datetime", "loaded": "datetime"}
USUAL = {
    "id": "i",
    "shop": "['north', 'north', 'south', NULL][1 + i % 4]",
    "amount": "i",
    "at": "TIMESTAMPTZ '2026-03-02 10:00:00Z'",
    "loaded": "TIMESTAMPTZ '2026-03-02 10:01:30Z'",
}


def contract(**keys):
    base = {"name": "orders", "columns": COLUMNS, "deduplicate": {"key": "id"}, "shares": ["shop"]}
    return Contract.model_validate(base | {"event_time": "at", "arrival_time": "loaded"} | keys)


def relation(feed, rows, **expressions):
    values = USUAL | expressions
    typed = ", ".join(f"CAST({values[name]} AS {c.sql_type}) AS {sql.name(name)}" for name, c in feed.columns.items())
    malformed = f"{values.get('_malformed', 'NULL')} AS _malformed, _malformed IS NULL AS _passes"
    return f"(SELECT {typed}, i AS _row, {malformed} FROM range({rows}) AS t(i))"


@pytest.fixture
def connection(tmp_path):
    with duck.connect() as opened:
        yield duck.DuckEngine(opened, tmp_path, "1GB", "UTC")


def measured(connection, rows=100, feed=None, **expressions):
    feed = feed or contract()
    connection.rows(f"SET GLOBAL TimeZone = {sql.text(feed.delivery.timezone)}")
    return measure(connection, feed, DAY, 7, relation(feed, rows, **expressions))


def test_a_day_is_measured_and_survives_json(connection):
    profile = measured(connection)
    assert (profile.sampled, list(profile.looks)) == (100, list(COLUMNS))
    assert replace(profile, echoes={}, sampled=0, looks={}) == Profile(
        rows=100,
        duplicates=7,
        groups={"shop": {Label.of("north"): 50, Label.of("south"): 25, "": 25}},
        hours=[0] * 10 + [100] + [0] * 13,
        offsets={0: 100},
        lags={0: 90},
        filled={"id": 100, "shop": 75, "amount": 100, "at": 100, "loaded": 100},
        numbers={"id": Numbers(100, 24, 49, 74, 50), "amount": Numbers(100, 24, 49, 74, 50)},
        mixes={"shop": {Label.of("north"): 0.667, Label.of("south"): 0.333}},
    )
    assert Profile.from_json(json.loads(json.dumps(profile.to_json()))) == profile


def test_hours_and_dates_are_the_feeds_own(connection):
    nepal = contract(delivery={"timezone": "Asia/Kathmandu"})
    profile = measured(connection, 2, nepal, at="TIMESTAMPTZ '2026-03-02 18:14:59Z' + to_seconds(i)")
    assert (profile.offsets, profile.hours[23], profile.hours[0]) == ({0: 1, 1: 1}, 1, 1)


def test_an_event_date_has_offsets_and_no_hours(connection):
    profile = measured(connection, feed=contract(columns=COLUMNS | {"at": "date"}), at="DATE '2026-03-01'")
    assert (profile.offsets, profile.hours, profile.lags) == ({-1: 100}, [], {})


def test_empty_and_unreadable_days_have_counts_alone(connection):
    assert measured(connection, 0) == Profile(0, 7)
    assert measured(connection, 3, _malformed="'torn'") == Profile(3, 7, malformed=3)


def test_extreme_values_are_left_out(connection):
    amount = "['nan', 'inf', '-1.7e308', '5'][1 + i % 4]"
    profile = measured(connection, amount=amount, at="['infinity', '0001-01-01', '9999-12-31', NULL][1 + i % 4]")
    assert profile.numbers["amount"] == Numbers(25, 5, 5, 5, 5)
    assert sum(profile.hours) == 50
    json.dumps(profile.to_json(), allow_nan=False)


def test_a_column_that_is_not_due_yet_is_not_measured(connection):
    profile = measured(connection, feed=contract(columns=COLUMNS | {"shop": {"since": "2026-04-01"}}))
    assert ("shop" in profile.filled, profile.groups) == (False, {})


@pytest.mark.parametrize("name", ['it\'s "odd"', "value", "position", "n", "instant", "count"])
def test_any_column_name_will_do(connection, name):
    columns = COLUMNS | {name: "datetime"}
    profile = measured(
        connection, feed=contract(columns=columns, event_time=name, shares=[name]), **{name: USUAL["at"]}
    )
    assert (profile.offsets, list(profile.groups[name].values())) == ({0: 100}, [100])


def test_a_large_varied_day_gives_a_small_profile_that_never_varies(connection):
    spread = {
        "shop": "repeat('x', 500) || i % 5000",
        "at": f"{USUAL['at']} - to_hours(i)",
        "amount": "i % 2 * 100 + i % 7",
    }
    profile = measured(connection, 60_000, **spread)
    assert (len(profile.groups["shop"]), len(profile.offsets), profile.mixes) == (250, 16, {"shop": {}})
    assert (profile.numbers["amount"].low, profile.numbers["amount"].high) == (3, 103)
    assert len(json.dumps(profile.to_json())) < 20_000
    assert measured(connection, 60_000, **spread) == profile


@pytest.mark.parametrize("keys", [{}, {"deduplicate": None}])
def test_late_rows_are_distinct_and_not_the_days_own(connection, keys):
    feed = contract(**keys)
    again = relation(feed, 100, loaded="TIMESTAMPTZ '2026-03-04 00:00:00Z'")
    theirs = relation(feed, 30, id="i + 1000", at="TIMESTAMPTZ '2026-03-04 10:00:00Z'")
    later = f"""(
        SELECT *, DATE '2026-03-04' AS _day FROM {again} WHERE id < 90
        UNION ALL SELECT *, DATE '2026-03-05' FROM {again} WHERE id < 95
        UNION ALL SELECT *, DATE '2026-03-10' FROM {again}
        UNION ALL SELECT *, DATE '2026-03-04' FROM {theirs})"""
    profile = with_late_rows(connection, feed, DAY, measured(connection, 60, feed), relation(feed, 60), later)
    assert profile.late == {2: {0: 30}, 3: {0: 5}}
    assert Profile.from_json(json.loads(json.dumps(profile.to_json()))) == profile


@pytest.mark.parametrize(
    "texts", [[], [""], ["INV-00123", "", "", "a\n\nb", "\n", "aa", "aa", "東京 ２", "😀😀\0", " é\t"]]
)
def test_many_shapes_at_once_are_those_of_each_text(texts):
    assert shapes(texts) == list(map(shape, texts))


@pytest.mark.parametrize(("kinds", "kept"), [(3, 3), (50, 40), (5000, 40)])
def test_an_echo_has_the_smallest_different_digests_however_often_rows_repeat(connection, kinds, kept):
    feed = Contract.model_validate({"name": "orders", "columns": {"amount": "number"}})
    rows = relation(feed, 5000, amount=f"i % {kinds}")
    (echo,) = measure(connection, feed, DAY, 0, rows).echoes.values()
    digests = [digest for (digest,) in connection.rows(f"SELECT hash(amount) >> 24 FROM {rows}")]
    assert echo == Echo(sum(digests) % 2**48, sorted(set(digests))[:kept])
