from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import pytest

from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.verdict import awaits_late_rows
from dq_assets.findings import failed
from tests.checks.feeds import DAY, contract, days_from, finding, findings, history, result, unattended

FEED = contract(event_time="at")
usual_offsets = pytest.mark.parametrize("offset", [0, -1])


def delivery(by_age, offset=0):
    return Profile(sum(by_age.values()), offsets={offset - age: rows for age, rows in by_age.items()})


def usual(offset=0, **keys):
    """A tenth of each day spills into the next."""
    return history(delivery({0: 9_000, 1: 1_000}, offset), **keys)


def short(late, offset=0):
    return replace(delivery({0: 5_700, 1: 1_000}, offset), late={age: {offset: rows} for age, rows in late.items()})


@usual_offsets
@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ({}, "hold"),
        ({1: 1_000}, "hold"),
        ({1: 1_500, 2: 1_500}, "hold"),
        ({1: 1_000, 2: 2_000}, "hold"),
        ({1: 1_000, 2: 3_300}, "passed"),
        ({1: 4_300}, "passed"),
        ({1: 1_000, 2: 1_100, 3: 1_100, 7: 1_100}, "passed"),
    ],
)
def test_only_rows_beyond_the_usual_spill_make_a_day_whole(late, expected, offset):
    assert result("volume", FEED, short(late, offset), usual(offset)) == expected


def test_a_day_made_whole_says_so_and_enters_the_baseline_at_its_full_size():
    whole = short({2: 3_300})
    assert finding("volume", FEED, whole, usual()).message.startswith(
        "The day has 10,000 rows, 3,300 of which came late in later days' files;"
    )
    past = [*usual(), PastDay(DAY, whole)]
    assert finding("volume", FEED, usual()[0].profile, past, DAY + timedelta(1)).evidence["lower"] == 8_500


@usual_offsets
def test_carrying_a_held_days_rows_is_no_surge(offset):
    past = usual(offset)
    past[-2] = replace(past[-2], standing="held")
    found = finding("volume", FEED, delivery({0: 9_000, 1: 1_000, 2: 9_000}, offset), past)
    assert (found.outcome, found.evidence["observed"], found.evidence["carried"]) == ("passed", 10_000, 9_000)


def test_old_rows_that_their_day_has_no_room_for_are_a_surge():
    assert result("volume", FEED, delivery({0: 9_000, 1: 1_000, 2: 12_000}), usual()) == "hold"


def test_another_days_rows_do_not_hide_a_days_own_loss():
    assert result("volume", FEED, delivery({0: 5_700, 1: 1_000, 2: 3_300}), usual()) == "hold"


def test_holidays_are_placed_by_the_events_date():
    feed = contract(event_time="at", holidays=[str(DAY - timedelta(1))])
    assert result("volume", feed, delivery({0: 5_000}, -1), usual(-1)) == "passed"
    assert result("volume", feed, delivery({0: 5_000}), usual()) == "hold"


def test_a_feed_one_working_day_behind_is_never_held():
    weekdays = ["mon", "tue", "wed", "thu", "fri"]
    feed = contract(event_time="at", arrival_time="loaded", holidays=["US"], delivery={"weekdays": weekdays})
    memorial_day = date(2026, 5, 25)
    working = [day for day in days_from(date(2026, 4, 6), 70) if day.weekday() < 5 and day != memorial_day]
    behind = {day: (previous - day).days for previous, day in pairwise(working)}
    profiles = {
        day: Profile(2_400, hours=[100] * 24, offsets={offset: 2_400}, lags={offset: -offset * 86_400})
        for day, offset in behind.items()
    }
    assert unattended(feed, profiles) == []


def test_only_a_shortfall_alone_awaits_late_rows():
    shortfall = findings(FEED, short({}), usual())
    assert awaits_late_rows(FEED, shortfall)
    assert not awaits_late_rows(FEED, [*shortfall, failed("manifest", "A file is missing.")])
    assert not awaits_late_rows(FEED, findings(FEED, delivery({0: 30_000}), usual()))
    assert not awaits_late_rows(FEED, findings(FEED, delivery({0: 10_000}), usual()))


@pytest.mark.parametrize(
    "keys", [{"event_time": None}, {"volume": {"band": 0.3}}, {"deduplicate": {"key": "id", "lookback_days": 0}}]
)
def test_late_rows_need_an_event_feed_with_automatic_volume(keys):
    feed = contract(**{"event_time": "at"} | keys)
    assert result("volume", feed, short({2: 3_300}), usual()) == "hold"
    assert not awaits_late_rows(feed, findings(feed, short({}), usual()))
