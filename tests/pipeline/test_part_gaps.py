"""A day that lacks one of its numbered parts."""

import os

import pytest

from tests.lab import HEADER, ORDERS, day, failed


@pytest.mark.parametrize(("second", "held"), [([0, 1, 2], True), ([1, 2], False)], ids=["never a gap", "a gap before"])
def test_a_gap_holds_the_day_only_where_earlier_days_had_none(lab, second, held):
    lab.contract(ORDERS + "delivery: {manifest: none}")
    for number, parts in enumerate([[0, 1, 2], second, [0, 1, 2], [0, 2]], start=1):
        for part in parts:
            path = lab.write(f"landing/orders/{day(number)}/part-0000{part}.csv", f"{HEADER}\n{number}{part},new,1\n")
            os.utime(path, (1e9, 1e9))
    assert [failed(report) for report in lab.run()] == [{}, {}, {}, {"manifest": "hold"} if held else {}]
    assert [pair for pair in lab.accepted() if pair[0] == 4] == ([] if held else [(4, 40), (4, 42)])


def test_the_last_part_is_awaited_where_every_day_has_had_it(lab):
    lab.contract(ORDERS + "delivery: {manifest: none}")
    for number, part in [(number, part) for number in range(1, 9) for part in (0, 1)][:-1]:
        lab.write(f"landing/orders/{day(number)}/part-{part}.csv", f"{HEADER}\n{number}{part},new,1\n")
    assert [failed(report) for report in lab.run()] == [{}] * 7 + [{"manifest": "hold"}]
    lab.write(f"landing/orders/{day(8)}/part-1.csv", f"{HEADER}\n81,new,1\n")
    assert ([failed(report) for report in lab.run()], lab.accepted()[-2:]) == ([{}], [(8, 80), (8, 81)])
