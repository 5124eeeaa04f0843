import json
from datetime import timedelta

import pytest

from dq_assets.checks.baseline.profile import Numbers, PastDay, Profile
from tests.checks.feeds import DAY, contract, finding, history, result

FEED = contract()


def amounts(filled=1_000, low=20, median=40, high=70, size=40):
    numbers = {"amount": Numbers(filled, low, median, high, size)} if filled else {}
    return Profile(1_000, filled={"amount": filled}, numbers=numbers)


def mixed(**shares):
    return Profile(1_000, filled={"shop": 1_000}, mixes={"shop": shares})


@pytest.mark.parametrize(
    ("usually", "today", "expected"), [(1_000, 0, "hold"), (100, 0, "hold"), (9, 0, "passed"), (1_000, 1, "passed")]
)
def test_a_usually_filled_column_that_is_entirely_null_holds(usually, today, expected):
    assert result("amount.all_null", FEED, amounts(today), history(amounts(usually))) == expected


def test_a_column_that_is_null_on_this_weekday_passes():
    past = history(lambda day: amounts(0 if day.weekday() == DAY.weekday() else 1_000))
    assert [result(f"amount.{check}", FEED, amounts(0), past) for check in ("all_null", "drift")] == ["passed"] * 2


def test_a_new_normal_lets_a_column_go():
    past = [*history(amounts()), PastDay(DAY, amounts(0), "new_normal")]
    assert result("amount.all_null", FEED, amounts(0), past, DAY + timedelta(1)) == "passed"


@pytest.mark.parametrize(
    ("today", "seen"),
    [
        (amounts(900), "10% of it is null, where 0% is usual"),
        (amounts(1_000, 2_000, 4_000, 7_000, 4_000), "its median is 4,000, where 40 is usual"),
        (amounts(1_000, 0.2, 0.4, 0.7, 0.4), "its typical size is 0.4, where 40 is usual"),
        (amounts(1_000, -70, -40, -20, 40), "its median is -40, where 40 is usual"),
        (amounts(1_000, 39, 40, 41, 40), "its interquartile range is 2, where 50 is usual"),
        (amounts(1_000, 0, 0, 0, 0), "its typical size is 0, where 40 is usual"),
    ],
)
def test_drift_says_what_moved(today, seen):
    found = finding("amount.drift", FEED, today, history(amounts()))
    assert (found.action, found.message.partition(". Ask")[0]) == ("warn", f"amount has drifted: {seen}")


def test_small_changes_are_no_drift():
    assert result("amount.drift", FEED, amounts(970, 25, 50, 90, 50), history(amounts())) == "passed"


def test_a_change_of_units_shows_in_a_column_that_is_mostly_zero():
    assert result("amount.drift", FEED, amounts(1_000, 0, 0, 0, 500), history(amounts(1_000, 0, 0, 0, 5))) == "warn"


def test_one_drifted_day_does_not_hide_the_next():
    cents = amounts(1_000, 2_000, 4_000, 7_000, 4_000)
    assert result("amount.drift", FEED, cents, [*history(amounts()), PastDay(DAY, cents)], DAY + timedelta(1)) == "warn"


def test_a_changed_mix_names_the_value_and_the_redacted_message_does_not():
    past = history(mixed(north=0.6, south=0.4))
    assert result("shop.drift", FEED, mixed(north=0.55, south=0.45), past) == "passed"
    found = finding("shop.drift", FEED, mixed(north=0.3, south=0.2, unknown=0.5), past)
    assert "(`unknown` went from under 2% to 50%)" in found.message
    assert "unknown" not in found.without_values().message + json.dumps(found.evidence)


def test_a_value_that_is_new_every_day_is_no_drift():
    assert result("shop.drift", FEED, mixed(today=1), history(lambda day: mixed(**{str(day): 1}))) == "passed"


def test_a_column_that_the_contract_has_just_gained_is_skipped():
    past = history(Profile(1_000))
    assert [result(f"amount.{check}", FEED, amounts(0), past) for check in ("all_null", "drift")] == ["skipped"] * 2


@pytest.mark.parametrize(
    ("usually", "today", "expected"),
    [(8, 30, "passed"), (8, 60, "warn"), (0, 1_000, "warn"), (2_000, 2_400, "passed"), (2_000, 3_000, "warn")],
)
def test_duplicates_warn_far_above_their_usual_rate(usually, today, expected):
    assert result("duplicate_rate", FEED, Profile(1_000, today), history(Profile(1_000, usually))) == expected
