"""Damage that no weekday explains holds a day before the baseline has that weekday."""

import random
from datetime import datetime, time, timedelta

import pytest

from tests.lab import day, failed

CONTRACT = """
name: orders
volume: none
delivery: {manifest: none}
event_time: at
columns: {id: integer, card_no: string, at: datetime, ships: date, zip: string, coupon: string, amount: number}
deduplicate: {key: id}
"""


def orders(number):
    draw = random.Random(number)
    return [
        {
            "id": 1_800_000_000_000_000_000 + draw.randrange(10**15),
            "card_no": str(6_011_000_000_000_000 + draw.randrange(10**12)),
            "at": datetime.combine(day(number), time(8)) + timedelta(seconds=draw.randrange(12 * 3600)),
            "ships": day(number) + timedelta(draw.randrange(3)),
            "zip": str(draw.randrange(10_000, 99_999)),
            "coupon": draw.choice(["", f"X{draw.randrange(999)}"]),
            "amount": draw.randrange(500, 40_000) / 100,
        }
        for _ in range(80)
    ]


def sixth_day(lab, monkeypatch, last, usual=orders):
    monkeypatch.setattr("dq_assets.sources.landing.QUIET_SECONDS", 0)
    lab.contract(CONTRACT)
    for number, rows in enumerate([*map(usual, range(1, 6)), last], 1):
        lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows), ""]
        lab.write(f"landing/orders/{day(number)}/a.csv", "\n".join(lines))
    *sound, report = lab.run()
    assert [each.verdict for each in sound] == ["accepted"] * 5
    return report


@pytest.mark.parametrize(
    ("column", "damage", "check", "cause"),
    [
        ("id", lambda value: int(float(value)), "id.values", "last digits were rounded"),
        ("card_no", lambda text: f"{text[:15]}0", "card_no.values", "last digits were rounded"),
        ("zip", float, "zip.values", "`.0` behind them"),
        ("coupon", lambda text: text or "NULL", "coupon.values", "a word such as NULL"),
        ("amount", lambda value: round(100 * value), "amount.values", "are above"),
        ("ships", lambda on: on + timedelta(200), "ships.values", "days after the day"),
        ("at", datetime.date, "at.values", "are at midnight"),
        ("at", lambda at: f"{at:%Y-%m-%d %I:%M:%S}", "clock", "loses its AM and PM"),
    ],
)
def test_it_holds_the_day_and_is_named(lab, monkeypatch, column, damage, check, cause):
    damaged = sixth_day(lab, monkeypatch, [row | {column: damage(row[column])} for row in orders(6)])
    assert failed(damaged)[check] == "hold"
    assert cause in next(found.message for found in damaged.failures if found.check == check)


def test_an_idle_weekend_with_only_the_nights_batch_is_accepted(lab, monkeypatch):
    idle = [row | {"at": row["at"].date(), "amount": row["amount"] / 110} for row in orders(6)[:25]]
    assert sixth_day(lab, monkeypatch, idle).verdict == "accepted"


def test_a_new_version_and_a_new_category_are_no_damage(lab, monkeypatch):
    def usual(number):
        return [row | {"zip": f"127.{at % 3 + 1}", "coupon": f"X{at % 3}"} for at, row in enumerate(orders(number))]

    last = [row | ({"zip": "128.0", "coupon": "None"} if at % 5 < 2 else {}) for at, row in enumerate(usual(6))]
    report = sixth_day(lab, monkeypatch, last, usual)
    assert not {found.evidence.get("signal") for found in report.failures if found.holds} & {"float", "null_word"}


@pytest.mark.parametrize(("blank", "surname", "verdict"), [("NULL", "Lee", "held"), ("", "NULL", "accepted")])
def test_a_few_words_for_null_count_where_the_nulls_have_gone(lab, monkeypatch, blank, surname, verdict):
    def named(number, blank="", surname="Lee"):
        names = [*[blank] * 3, *[surname] * 3, *(f"X{at}" for at in range(74))]
        return [row | {"coupon": name} for row, name in zip(orders(number), names, strict=True)]

    assert sixth_day(lab, monkeypatch, named(6, blank, surname), named).verdict == verdict
