"""A metric beside its baseline, on numbers alone."""

import random
from datetime import timedelta

import pytest

from dq_assets.checks import checks_of
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.profile import MAX_GROUPS, PastDay, Profile
from tests.checks.feeds import DAY, contract, history


def metric(sql="sum(amount)", **keys):
    return checks_of(contract(metrics=[{"name": "revenue", "sql": sql, **keys}]))["revenue"]


def profile(check, values):
    """`values` has each group's value and rows, or is the whole day's value over 1,000 rows."""
    groups = values if isinstance(values, dict) else {"": (values, 1000)}
    return Profile(sum(rows for _, rows in groups.values()), metrics={check.digest: groups})


def judged(check, today, earlier, days=28, day=DAY, then=()):
    past = history(lambda d: profile(check, earlier(d) if callable(earlier) else earlier), days, DAY)
    return check.judge(Comparison.of(check.contract, day, profile(check, today), [*past, *then])).with_values()


def outcome(finding):
    return finding.action if finding.outcome == "failed" else finding.outcome


@pytest.mark.parametrize(
    ("usual", "today", "expected"),
    [
        (5000.5, 5000, "passed"),
        (5000.5, 4500, "warn"),
        (5000.5, 4200, "hold"),
        (5000.5, 7000, "warn"),
        (5000.5, 500_050, "hold"),
        (5000.5, 0, "hold"),
        (5000.5, -5000, "hold"),
        (-5000.5, -5100, "passed"),
        (-5000.5, -500_050, "hold"),
        (-5000.5, 5000, "hold"),
        (0, 0, "passed"),
        (0, 2, "passed"),
        (0, 40, "hold"),
        (0, -40, "hold"),
    ],
)
def test_a_sum_has_the_tolerances_of_volume(usual, today, expected):
    assert outcome(judged(metric(), today, usual)) == expected


def test_the_message_and_evidence():
    found = judged(metric(), 500_050, 5000.5)
    assert found.message.startswith("revenue is 500,050; about 5,001 is expected (4,250 to 7,501). Ask the producer")
    numbers = {"observed": 500_050, "expected": 5000.5, "lower": 4250.425, "upper": 7500.75}
    assert found.evidence == numbers | {"learnt": True}


def test_a_sum_of_both_signs_is_judged_by_its_usual_error():
    chance = random.Random(1)
    net = {past.day: chance.gauss(0, 100) for past in history(None)}
    assert [outcome(judged(metric(), value, net.get)) for value in (150, -150, 2000)] == ["passed", "passed", "hold"]


def test_a_share_of_few_rows_may_move_by_a_few_rows():
    share = metric("avg((amount < 0)::int)")
    assert [outcome(judged(share, value, 0.002)) for value in (0, 0.007, 0.05)] == ["passed", "passed", "hold"]
    assert [outcome(judged(share, value, 0)) for value in (0.002, 0.05)] == ["passed", "hold"]


def test_null_holds_only_where_there_has_always_been_a_value():
    mean = metric("avg(amount)")
    assert judged(mean, None, 20.5).message.startswith("revenue has no value; about 20.5 is expected")
    assert outcome(judged(mean, None, lambda day: None if day.day == 10 else 20.5)) == "skipped"


SHOPS = {"DE": (9000.5, 300), "NL": (1200.5, 40), "LU": (60.5, 2)}


def shops(day):
    return {shop: (value, rows + day.day % 3 * rows // 2) for shop, (value, rows) in SHOPS.items()}


@pytest.mark.parametrize("days", [7, 28])
@pytest.mark.parametrize(("gone", "words"), [({"NL": (0, 40)}, "is 0;"), ({}, "is 0, since it has no rows;")])
def test_a_group_that_is_zero_or_gone_is_named(days, gone, words):
    found = judged(metric(by="shop"), {"DE": SHOPS["DE"]} | gone, shops, days)
    assert (outcome(found), found.evidence["observed"], list(found.evidence["groups"])) == ("hold", 0, ["NL", "DE"])
    assert found.message.startswith(f"revenue for shop `NL` {words} about 1,200 is expected")
    assert "NL" not in repr(found.without_values())


def test_a_group_that_is_gone_has_no_mean():
    assert outcome(judged(metric("avg(amount)", by="shop"), {"DE": SHOPS["DE"]}, shops)) == "passed"


def test_one_row_for_each_group_is_enough_if_it_always_comes():
    totals = {"DE": (9000.5, 1), "NL": (1200.5, 1)}
    assert outcome(judged(metric(by="shop"), totals | {"NL": (0, 1)}, totals)) == "hold"


def test_a_few_clumps_or_a_few_scheduled_rows_may_stay_away():
    def small(day):
        return shops(day) | {"NL": (500.5, [5, 120, 30][day.day % 3]), "LU": (60.5, 2)}

    assert [outcome(judged(metric(by="shop"), {"DE": SHOPS["DE"]}, small, days)) for days in (7, 28)] == ["passed"] * 2


def test_a_group_that_is_closed_on_one_weekday_is_due_on_the_others():
    def week(day):
        return {"DE": SHOPS["DE"]} if day.weekday() == 6 else shops(day)

    days = [DAY, DAY + timedelta(4)]
    assert [outcome(judged(metric(by="shop"), {"DE": SHOPS["DE"]}, week, day=day)) for day in days] == [
        "hold",
        "passed",
    ]


def test_a_group_that_a_full_profile_lacks_is_not_zero():
    full = {f"shop {number}": (1000.5, 100) for number in range(MAX_GROUPS)}
    moved = {name.replace("shop 0", "shop new"): found for name, found in full.items()}
    assert outcome(judged(metric(by="shop"), moved, full, days=7)) == "passed"


@pytest.mark.parametrize("changed", [{"DE": SHOPS["DE"]}, SHOPS | {"NL": (120_050, 40)}, SHOPS | {"NL": (-500, 40)}])
def test_one_new_normal_teaches_it(changed):
    check = metric(by="shop")
    assert outcome(judged(check, changed, shops)) == "hold"
    taught = [PastDay(DAY, profile(check, changed), "new_normal")]
    assert outcome(judged(check, changed, shops, day=DAY + timedelta(1), then=taught)) == "passed"


def test_too_little_history_is_skipped_and_still_plots():
    found = judged(metric(), 70.5, 5000, days=2)
    assert (found.outcome, found.evidence) == ("skipped", {"observed": 70.5})
    assert found.message == "The baseline has 2 days to compare with; this check needs 3."


def test_fixed_bounds_see_a_group_vanish_unless_it_is_small():
    check = metric(by="shop", min=1)
    assert outcome(judged(check, {"DE": SHOPS["DE"], "NL": SHOPS["NL"]}, shops)) == "passed"
    found = judged(check, {"DE": SHOPS["DE"]}, shops)
    assert found.message.startswith("revenue for shop `NL` is 0, since it has no rows; it must be at least 1.")


@pytest.mark.slow
def test_sixty_small_groups_are_held_by_chance_on_one_day_in_a_hundred():
    def holds(groups, seed):
        chance, check = random.Random(seed), metric(by="shop")

        def sales(_):
            counts = {str(group): max(round(chance.gauss(30, 5.5)), 1) for group in range(groups)}
            return {shop: (n * chance.lognormvariate(3, 1.2 / n**0.5), n) for shop, n in counts.items()}

        past = history(lambda day: profile(check, sales(day)), 28 + 100)
        days = [Comparison.of(check.contract, p.day, p.profile, past[at - 28 : at]) for at, p in enumerate(past)][28:]
        return sum(check.judge(day).holds for day in days)

    assert (holds(1, seed=1), holds(60, seed=1)) == (0, 1)
