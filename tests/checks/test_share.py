from datetime import timedelta

import pytest

from dq_assets.checks.baseline.profile import MAX_GROUPS, PastDay, Profile
from tests.checks.feeds import DAY, contract, days_from, finding, history, result, unattended

FEED = contract(shares=["shop"], volume="none")


def shops(**rows):
    return Profile(sum(rows.values()), groups={"shop": {name: count for name, count in rows.items() if count}})


USUAL = shops(north=6_000, south=3_000, east=1_000, kiosk=20, stall=5)


def usual_but(**rows):
    return shops(**USUAL.groups["shop"] | rows)


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        (usual_but(east=740), "hold"),
        (usual_but(east=760), "passed"),
        (usual_but(kiosk=0), "hold"),
        (usual_but(kiosk=8), "passed"),
        (usual_but(stall=0), "passed"),
        (usual_but(north=20_000), "passed"),
        (usual_but(west=9_000), "passed"),
        (shops(north=3_000, south=1_500, east=500, kiosk=10), "passed"),
    ],
)
def test_only_a_real_drop_in_one_group_holds(today, expected):
    assert result("shop.share", FEED, today, history(USUAL)) == expected


def test_the_message_names_the_group_and_the_redacted_one_does_not():
    found = finding("shop.share", FEED, usual_but(east=0), history(USUAL))
    assert found.message.startswith("shop `east` has no rows, where about 1,000 are expected (at least 750). Ask")
    assert found.without_values().message.startswith(
        "1 value of shop went quiet; the largest has no rows, where about 1,000"
    )
    assert found.evidence["groups"]["east"] == {"observed": 0, "expected": 1_000, "lower": 750}


@pytest.mark.parametrize(
    ("days", "east", "expected"),
    [(2, 0, "skipped"), (3, 0, "warn"), (7, 0, "hold"), (13, 1, "passed"), (14, 1, "hold")],
)
def test_a_young_baseline_sees_only_silence(days, east, expected):
    assert result("shop.share", FEED, usual_but(east=east), history(USUAL, days)) == expected


def test_a_holiday_sees_only_silence():
    feed = contract(shares=["shop"], holidays=[str(DAY)])
    assert [result("shop.share", feed, usual_but(east=n), history(USUAL)) for n in (0, 100)] == ["hold", "passed"]


def test_a_shop_that_closes_at_weekends_is_learnt():
    days = days_from(DAY, 40)
    assert unattended(FEED, {day: usual_but(east=0) if day.weekday() >= 5 else USUAL for day in days}) == []


def test_a_new_normal_lets_a_closed_shop_go_and_still_watches_the_rest():
    past = [*history(USUAL), PastDay(DAY, usual_but(east=0), "new_normal")]
    assert unattended(FEED, dict.fromkeys(days_from(DAY + timedelta(1), 60), usual_but(east=0)), past) == []
    assert result("shop.share", FEED, usual_but(east=0, south=1_500), past, DAY + timedelta(1)) == "hold"


def test_a_lone_group_leaves_a_short_day_to_volume():
    assert result("shop.share", FEED, shops(north=600), history(shops(north=1_000))) == "passed"


def test_a_group_that_drops_off_a_cut_list_is_not_silent():
    def day_without(absent):
        return shops(**{f"shop{number}": 100 for number in range(MAX_GROUPS + 1) if number != absent})

    found = finding("shop.share", FEED, day_without(1), history(day_without(0), 14))
    assert (found.outcome, len(found.evidence["groups"])) == ("passed", 12)


def test_a_share_that_the_contract_has_just_gained_is_skipped():
    assert result("shop.share", FEED, USUAL, history(Profile(10_025))) == "skipped"
