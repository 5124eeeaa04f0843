import json
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.detection.steady import AWKWARD, steps
from benchmarks.detection.values import new_failures
from dq_assets.checks.baseline.profile import Profile
from dq_assets.checks.baseline.rise import rise, room_for
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.pipeline import repair
from tests.checks.shop import CONTRACT, deliver, history_of, judged, measured, sales
from tests.lab import day, failed, finding


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with duck.connect() as connection:
        yield DuckEngine(connection, tmp_path_factory.mktemp("engine"), "1GB", "UTC")


@pytest.fixture(scope="module")
def past(engine):
    return history_of(engine, {number: sales(number) for number in range(1, 15)})


def signals(step):
    return {found.check: (found.action, found.evidence.get("signal")) for found in new_failures(step.findings)}


def in_some(values, every, other):
    return values.mask(values.index % every == 0, other)


@pytest.mark.parametrize(
    ("column", "spoil", "signal"),
    [
        ("units", lambda units: units * 100, "large"),
        ("units", lambda units: in_some(units, 5, units * 100), "large"),
        ("price", lambda price: price / 100, "small"),
        ("price", lambda price: (price * 100).round(), "large"),
        ("price", lambda price: price.round(), "whole"),
        ("price", lambda price: -price, "negative"),
        ("price", lambda price: in_some(price, 3, 0), "zero"),
        ("units", lambda units: units * 0 + 15, "stuck"),
        ("note", lambda note: note.str.lower(), "no_upper"),
        ("note", lambda note: note + " ", "padded"),
        ("note", lambda note: note.str[:2], "small"),
        ("note", lambda note: in_some(note, 3, "Other"), "new_value"),
        ("note", lambda note: in_some(note, 2, None), "null"),
        ("note", lambda note: note + "Ã©", "garbled"),
        ("product", lambda product: product.str.replace("-", "_"), "new_shape"),
        ("at", lambda at: at.dt.floor("D"), "midnight"),
        ("at", lambda at: at - timedelta(365), "small"),
    ],
)
def test_wrong_values_hold_the_day_and_blame_their_column_alone(engine, past, column, spoil, signal):
    rows = sales(15)
    rows[column] = spoil(rows[column])
    found = signals(judged(engine, 15, rows, past))
    assert found.pop(f"{column}.values") == ("hold", signal)
    # A product no longer goes with a price that is spoilt.
    assert set(found) <= {"product.values"}


def test_a_column_that_is_shuffled_no_longer_goes_with_its_partner(engine, past):
    rows = sales(15)
    found = judged(engine, 15, rows.assign(price=rows.price[::-1].to_numpy()), past).findings
    assert "of price do not go with their row's product" in next(f.message for f in found if f.check == "price.values")


def test_a_day_too_short_to_repeat_its_products_is_not_said_to_have_wrong_prices(engine):
    past = history_of(engine, {number: sales(number, 600, products=150) for number in range(1, 15)})
    rows = sales(15, 600, products=150).drop_duplicates("product")
    assert signals(judged(engine, 15, rows, past)) == {}


def test_sound_days_pass(engine, past):
    assert [each.profile.doubted for each in past] == [[]] * 14


@pytest.mark.parametrize(
    ("rows", "history", "reason"),
    [
        (19, lambda past: past, "fewer than 20 rows pass the rules"),
        (200, lambda past: past[-2:], "The baseline has 2 days"),
        (200, lambda past: [replace(each, profile=Profile(200)) for each in past], "The baseline has 0 days"),
    ],
)
def test_too_little_to_go_by_is_skipped(engine, past, rows, history, reason):
    found = finding(judged(engine, 15, sales(15, rows), history(past)), "price.values")
    assert (found.outcome, reason in found.message) == ("skipped", True)


def test_a_weekday_that_is_not_yet_known_only_warns_unless_the_fault_is_plain(engine, past):
    rows = sales(5)
    rows = rows.assign(note=in_some(rows.note, 2, None), product=rows["product"] + " ")
    found = signals(judged(engine, 5, rows, past[:4]))
    assert found == {"note.values": ("warn", "null"), "product.values": ("hold", "padded")}


def test_days_that_warned_do_not_raise_the_bound(engine, past):
    def nulls(number, every):
        return (rows := sales(number)).assign(note=in_some(rows.note, every, None))

    history = history_of(engine, {number: nulls(number, 5) for number in range(15, 22)}, past)
    assert [each.profile.doubted for each in history[14:]] == [["note.values", "note.drift"]] * 7
    assert signals(judged(engine, 22, nulls(22, 3), history)) == {"note.values": ("hold", "null")}


def test_a_new_normal_moves_one_column_and_leaves_the_others_watched(engine, past):
    def cents(number):
        return (rows := sales(number)).assign(price=(rows.price * 100).round())

    *earlier, held = history_of(engine, {15: cents(15)}, past)
    history = history_of(engine, {n: cents(n) for n in range(16, 24)}, [*earlier, replace(held, standing="new_normal")])
    assert [each.profile.doubted for each in history[15:]] == [[]] * 8
    again = signals(judged(engine, 16, sales(16).assign(units=0), history[:15]))
    assert again == {"price.values": ("hold", "small"), "units.values": ("hold", "zero")}


@pytest.mark.parametrize("new_ids", [False, True])
def test_an_earlier_days_rows_under_new_dates_are_repeated(engine, past, new_ids):
    old = sales(12)
    rows = old.assign(at=old["at"] + timedelta(3), order_id=(sales(15) if new_ids else old).order_id)
    found = finding(judged(engine, 15, rows, past), "repeated")
    seen = f"The day's rows are those of {day(12)} again, apart from their dates{' and ids' * new_ids}"
    assert (found.action, found.message.partition(". ")[0]) == ("hold", seen)


def test_a_day_that_is_mostly_old_rows_is_repeated(engine, past):
    rows, old = sales(15), sales(14)
    rows.iloc[:160] = old.assign(at=old["at"] + timedelta(1)).iloc[:160]
    assert judged(engine, 15, rows, past).held_by == ["repeated"]


def test_one_large_order_is_one_piece_of_evidence(engine):
    history = history_of(engine, {number: sales(number, 400, lines=5) for number in range(1, 15)})
    rows = sales(15, 400, lines=5)
    rows.loc[:180, ["order_id", "note", "at"]] = "A0159999", None, rows["at"].min() - timedelta(hours=3)
    assert [found.check for found in judged(engine, 15, rows, history).findings if found.outcome == "failed"] == []
    rows = sales(15, 400, lines=5)
    assert judged(engine, 15, rows.assign(at=rows["at"] + timedelta(hours=5)), history).held_by == ["clock"]


def test_columns_that_rise_reset_or_follow_the_calendar_hold_no_day():
    assert [step.day for step in steps(AWKWARD, 60, days=24) if step.held_by] == []


def test_a_wide_feed_gives_each_column_more_room():
    bounds = [rise(0.5, [0.1, 0.2, 0.3] * 10, 1000, 0.1, room_for(columns)).upper for columns in (5, 10, 200)]
    assert [round(bound, 2) for bound in bounds] == [0.48, 0.48, 0.62]


def test_a_profile_is_stored_whole_and_without_rare_values(engine):
    profile = measured(engine, 1, sales(1))
    text = json.dumps(profile.to_json())
    assert (Profile.from_json(json.loads(text)), "A0010007" in text, len(text) < 6_000) == (profile, False, True)


@pytest.mark.slow
def test_the_gate_shows_the_odd_rows_and_one_release_teaches_it(lab):
    lab.contract(CONTRACT)
    for number in range(1, 10):
        rows = sales(number, 100)
        deliver(lab, number, rows.assign(note=in_some(rows.note, 2, "n/a")) if number > 7 else rows)
    held = lab.run()[7]
    found = finding(held, "note.values")
    assert [(row["_line"], row["note"]) for row in found.samples] == [(line, "n/a") for line in (2, 4, 6, 8, 10)]
    assert found.message.startswith("50% of the values of note have no upper case; 0% is usual. Found 'n/a'. Ask")
    assert "n/a" not in found.without_values().message
    with lab.gate() as gate:
        repair.release(gate, day(8), "The till no longer asks", new_normal=True)
    assert lab.sql("SELECT count(DISTINCT _day) FROM accepted_orders") == [(9,)]


@pytest.mark.slow
def test_the_finding_names_what_the_odd_rows_share_and_says_if_it_counted_a_sample(lab):
    lab.contract(CONTRACT)
    made = {number: sales(number, {9: 200, 10: 3_000}.get(number, 100)) for number in range(1, 12)}
    for number, rows in made.items():
        spoilt = rows.note.isin(["Gift"]) if number in (9, 10) else (rows.index % 4 == 0) & (number == 11)
        deliver(lab, number, rows.assign(units=rows.units.mask(spoilt, 0)))
    whole, sampled, even = (finding(report, "units.values") for report in lab.run()[8:])
    gifts = (made[9].note == "Gift").sum()
    assert f"All {gifts} have note = Gift, which is {gifts / 200:.0%} of the day." in whole.message
    assert re.search(r"In a sample of [\d,]+ rows, all \d+ have note = Gift", sampled.message)
    assert (even.outcome, "of the day" in even.message, "Gift" in whole.without_values().message) == (
        "failed",
        False,
        False,
    )


def test_a_snapshot_is_compared_key_by_key(lab):
    lab.contract("name: orders\ncolumns: {id: integer, total: integer}\ndeduplicate: {key: id, lookback_days: 0}")
    for number in range(1, 9):
        totals = [(key + 1) ** 2 + number * (key % 3) for key in range(100)]
        lab.deliver(number, [f"{k},{t}" for k, t in enumerate(totals[:: -1 if number == 8 else 1])], header="id,total")
    last = lab.run()[-1]
    found = finding(last, "total.values")
    assert (failed(last), found.evidence["signal"]) == ({"total.values": "hold"}, "leapt")
    assert [row["id"] for row in found.samples] == ["0", "1", "2", "3", "4"]
