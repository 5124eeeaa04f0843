from datetime import timedelta

import pytest

from dq_assets.checks.baseline.profile import PastDay, Profile
from tests.checks.feeds import DAY, contract, finding, history, result

FEED = contract(event_time="at", arrival_time="loaded")
OFFICE = [10] * 8 + [200, 400, 450, 400, 250, 400, 450, 400, 300, 100] + [10] * 6
FLAT = [150] * 24


def timed(hours, ahead=0, lag_hours=None):
    lags = {} if lag_hours is None else {0: lag_hours * 3600}
    return Profile(sum(hours), hours=[hours[(h - ahead) % 24] for h in range(24)], offsets={0: sum(hours)}, lags=lags)


@pytest.mark.parametrize("ahead", [-8, -5, -2, 2, 5, 12])
def test_a_shifted_hourly_pattern_holds(ahead):
    found = finding("clock", FEED, timed(OFFICE, ahead), history(timed(OFFICE)))
    assert (found.holds, found.evidence) == (True, {"shift_hours": ahead})


@pytest.mark.parametrize("ahead", [-1, 0, 1])
def test_daylight_saving_passes(ahead):
    assert result("clock", FEED, timed(OFFICE, ahead), history(timed(OFFICE))) == "passed"


def test_flat_traffic_without_arrivals_is_skipped_not_passed():
    assert result("clock", FEED, timed(FLAT, 5), history(timed(FLAT))) == "skipped"


@pytest.mark.parametrize(("lag", "expected"), [(-4, "hold"), (0.3, "passed"), (1.7, "passed"), (6, "hold")])
def test_the_lag_shows_a_shift_in_flat_traffic(lag, expected):
    assert result("clock", FEED, timed(FLAT, lag_hours=lag), history(timed(FLAT, lag_hours=1))) == expected


def test_a_time_that_wanders_every_day_is_no_pattern():
    batch = [500] + [0] * 23
    past = history(lambda day: timed(batch, ahead=day.toordinal() % 4 * 3), 10)
    assert result("clock", FEED, timed(batch, 14), past) == "skipped"
    assert result("clock", FEED, timed(batch, 14), history(timed(batch), 10)) == "hold"


def test_a_backward_shift_is_named():
    message = finding("clock", FEED, timed(OFFICE, -5, 6), history(timed(OFFICE, 0, 1))).message
    assert message.startswith("Rows arrive 6.0 hours after their at, in the median; 1.0 hours after is usual. So at")
    assert "looks 5 hours behind. Ask the producer which time zone" in message


@pytest.mark.parametrize(("hours", "lag"), [(OFFICE, 6), (FLAT, 25)])
def test_a_late_load_of_the_right_times_only_warns(hours, lag):
    assert result("clock", FEED, timed(hours, lag_hours=lag), history(timed(hours, lag_hours=1))) == "warn"


def test_another_days_late_rows_move_neither_sign():
    past = history(timed(OFFICE, lag_hours=1))
    past[-2] = PastDay(past[-2].day, past[-2].profile, "held")
    hours = [rows + (1_500 if hour >= 21 else 0) for hour, rows in enumerate(OFFICE)]
    today = Profile(sum(hours), hours=hours, offsets={0: sum(OFFICE), -2: 4_500}, lags={0: 3600, -2: 49 * 3600})
    assert result("clock", FEED, today, past) == "passed"


def test_a_weekday_not_seen_yet_may_start_later_but_not_by_a_time_zone():
    past = history(timed(OFFICE), 5)
    assert [result("clock", FEED, timed(OFFICE, ahead), past) for ahead in (2, 5)] == ["warn", "hold"]


def test_a_new_normal_moves_the_clock():
    past = [*history(timed(OFFICE, 0, 6)), PastDay(DAY, timed(OFFICE, 5, 1), "new_normal")]
    tomorrow = DAY + timedelta(1)
    assert result("clock", FEED, timed(OFFICE, 5, 1), past, tomorrow) == "passed"
    assert result("clock", FEED, timed(OFFICE, 0, 6), past, tomorrow) == "hold"
