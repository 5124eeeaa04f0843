from datetime import date, timedelta

import pytest

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.checks.baseline.days import Baseline
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.day.volume import against_later_days
from tests.checks.feeds import DAY, contract, days_from, finding, history, result, unattended

FEED = contract()
STEADY = history(Profile(10_000))


def weekly(day):
    return Profile(1_500 if day.weekday() >= 5 else 10_000)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(8_499, "hold"), (8_500, "warn"), (9_200, "passed"), (12_000, "passed"), (15_000, "warn"), (15_001, "hold")],
)
def test_a_steady_feed_has_the_least_band(rows, expected):
    assert result("volume", FEED, Profile(rows), STEADY) == expected


def test_a_short_day_says_what_was_seen_and_expected_and_what_to_do():
    found = finding("volume", FEED, Profile(6_000), STEADY)
    assert found.message == (
        "The day has 6,000 rows; about 10,000 are expected on a Wednesday (8,500 to 15,000). "
        'Ask the producer for the missing rows. If it is real, run `dq release orders 2026-04-22 --reason "…"`, '
        "with `--new-normal` if it will last."
    )
    assert found.evidence == {"observed": 6_000, "expected": 10_000, "lower": 8_500, "upper": 15_000, "short": True}


@pytest.mark.parametrize(
    ("days", "rows", "expected"),
    [(2, 1, "skipped"), (7, 5_000, "passed"), (7, 4_999, "hold"), (13, 20_001, "hold"), (14, 8_000, "hold")],
)
def test_a_young_baseline_is_lenient(days, rows, expected):
    assert result("volume", FEED, Profile(rows), history(Profile(10_000), days)) == expected


def test_a_weekday_not_seen_yet_only_warns():
    assert result("volume", FEED, Profile(2_500), history(Profile(10_000), 6)) == "passed"
    assert result("volume", FEED, Profile(2_499), history(Profile(10_000), 6)) == "warn"


@pytest.mark.parametrize("start", range(7))
def test_quiet_weekends_are_learnt_whatever_day_the_feed_starts(start):
    assert unattended(FEED, {day: weekly(day) for day in days_from(DAY + timedelta(start), 40)}) == []


def test_a_weekday_as_quiet_as_a_weekend_is_held():
    assert result("volume", FEED, Profile(1_500), history(weekly)) == "hold"


def test_a_small_feed_is_allowed_the_noise_of_counting():
    small = history(Profile(25))
    assert [result("volume", FEED, Profile(rows), small) for rows in (8, 9, 49, 50)] == [
        "hold",
        "passed",
        "passed",
        "hold",
    ]


def test_a_lasting_loss_is_never_learnt_unattended():
    days = days_from(DAY, 90)
    assert unattended(FEED, dict.fromkeys(days, Profile(4_000)), STEADY) == days


@pytest.mark.parametrize("standing", ["held", "released"])
def test_held_and_released_days_stay_out_of_the_baseline(standing):
    past = history(Profile(10_000), before=DAY - timedelta(20))
    past += [PastDay(each.day, each.profile, standing) for each in history(Profile(4_000), 20)]
    assert finding("volume", FEED, Profile(4_000), past).evidence["expected"] == 10_000


def test_an_empty_day_is_skipped_and_stays_out_of_the_baseline():
    assert result("volume", FEED, Profile(0), STEADY) == "skipped"
    past = history(Profile(10_000), before=DAY - timedelta(5)) + history(Profile(0), 5)
    found = finding("volume", FEED, Profile(10_000), past)
    assert (found.evidence["expected"], found.evidence["lower"]) == (10_000, 7_837)


def test_a_new_normal_moves_every_weekday_and_keeps_the_weekly_shape():
    past = [*history(weekly), PastDay(DAY, Profile(4_000), "new_normal")]
    coming = {day: Profile(round(weekly(day).rows * 0.4)) for day in days_from(DAY + timedelta(1), 70)}
    assert unattended(FEED, coming, past) == []
    assert result("volume", FEED, Profile(2_600), past, DAY + timedelta(1)) == "hold"


def test_a_new_normal_for_one_weekday_leaves_the_others():
    past = [*STEADY, PastDay(DAY, Profile(4_000), "new_weekday_normal")]
    coming = {day: Profile(4_000 if day.weekday() == 2 else 10_000) for day in days_from(DAY + timedelta(1), 70)}
    assert unattended(FEED, coming, past) == []
    assert result("volume", FEED, Profile(4_000), past, DAY + timedelta(1)) == "hold"


def test_a_holiday_holds_only_below_half_the_quietest_weekday():
    feed = contract(holidays=[str(DAY)])
    assert [result("volume", feed, Profile(rows), history(weekly)) for rows in (630, 640)] == ["hold", "passed"]


def test_the_day_between_a_holiday_and_a_weekend_may_be_quiet():
    black_friday, feed = date(2026, 11, 27), contract(holidays=["US"])
    past = history(weekly, before=black_friday)
    assert [result("volume", feed, Profile(rows), past, black_friday) for rows in (4_900, 5_700)] == ["hold", "warn"]
    assert result("volume", FEED, Profile(5_700), past, black_friday) == "hold"


def test_the_turn_of_the_year_counts_only_with_holidays_set():
    day = date(2026, 12, 29)
    past = history(Profile(10_000), before=day)
    assert result("volume", contract(holidays=["DE"]), Profile(5_000), past, day) == "passed"
    assert result("volume", FEED, Profile(5_000), past, day) == "hold"


def test_holidays_and_unscheduled_days_may_be_absent():
    feed = contract(holidays=["DE-BY", "2026-01-08"], delivery={"weekdays": ["mon", "tue", "wed", "thu", "fri"]})
    absent = [day.day for day in days_from(date(2026, 1, 1), 11) if may_be_absent(feed, day)]
    assert absent == [1, 3, 4, 6, 8, 10, 11]


def test_a_weekday_feed_has_no_gap_on_monday_and_may_send_little_on_sunday():
    feed, monday = contract(delivery={"weekdays": ["mon", "tue", "wed", "thu", "fri"]}), date(2026, 4, 20)
    past = [each for each in history(Profile(10_000), before=monday) if each.day.weekday() < 5]
    assert finding("volume", feed, Profile(10_000), past, monday).evidence["lower"] == 8_500
    assert result("volume", feed, Profile(3), past, monday - timedelta(1)) == "passed"


@pytest.mark.parametrize(("rows", "expected"), [(699, "hold"), (700, "passed"), (1_300, "passed"), (1_301, "hold")])
def test_the_fixed_band_is_around_the_median_of_its_window(rows, expected):
    past = history(Profile(50), before=DAY - timedelta(4)) + history(Profile(1_000), 4)
    assert result("volume", contract(volume={"band": 0.3, "window": 7}), Profile(rows), past) == expected


def test_the_fixed_band_follows_a_new_normal():
    past = [*STEADY, PastDay(DAY, Profile(4_000), "new_normal")]
    assert result("volume", contract(volume={"band": 0.3}), Profile(4_000), past, DAY + timedelta(1)) == "passed"


def test_a_slow_leak_passes_volume_and_trend_warns():
    leak = {day: Profile(round(10_000 * 0.98**index)) for index, day in enumerate(days_from(DAY, 20))}
    past = history(Profile(10_000), 56)
    assert unattended(FEED, leak, past) == []
    past += [PastDay(day, profile) for day, profile in leak.items()]
    results = [result("trend", FEED, each.profile, past[:index], each.day) for index, each in enumerate(past)][56:]
    assert results == ["passed"] * 18 + ["warn"] * 2


def window(new, again=600):
    return Profile(new, duplicates=again)


def past(profiles):
    days = days_from(DAY - timedelta(len(profiles)), len(profiles))
    return [PastDay(day, profile) for day, profile in zip(days, profiles, strict=True)]


def test_a_first_files_backlog_is_no_baseline():
    assert result("volume", FEED, window(100), past([Profile(700), *[window(100)] * 13])) == "passed"


@pytest.mark.parametrize(("again", "rows", "expected"), [(600, 300, "passed"), (600, 700, "hold"), (0, 300, "hold")])
def test_a_file_that_reaches_back_may_bring_the_days_that_are_lacking(again, rows, expected):
    assert result("volume", FEED, window(rows, again), past([window(100, again)] * 23)[:-2]) == expected


def test_a_young_table_may_grow():
    growing, table = past([Profile(25 * n) for n in range(1, 15)]), contract(deduplicate=None, snapshots={"key": "id"})
    assert [result("volume", table, Profile(rows), growing) for rows in (375, 750)] == ["passed", "hold"]
    assert against_later_days(Baseline(table, growing[0].day, growing[1:8]), 25) is None
    assert against_later_days(Baseline(table, DAY - timedelta(8), past([Profile(400)] * 7)), 25).holds


@pytest.mark.parametrize(
    ("rows", "last", "expected"), [(500, 480, "warn"), (500, 500, "hold"), (500, 501, "passed"), (499, 499, "passed")]
)
def test_an_export_that_stops_at_a_round_number(rows, last, expected):
    assert (
        result("volume", FEED, Profile(rows), past([*(Profile(450 + n) for n in range(20)), Profile(last)])) == expected
    )


@pytest.mark.parametrize(("step", "expected"), [(3, "hold"), (5, "warn")])
def test_the_first_day_at_a_large_round_number(step, expected):
    assert (
        result("volume", FEED, Profile(1_000), past([Profile(900 + step * (n * 7 % 15)) for n in range(20)]))
        == expected
    )


def test_a_full_count_of_meters_is_no_cap():
    assert result("volume", FEED, Profile(500), past([Profile(497 + n % 4) for n in range(20)])) == "passed"
