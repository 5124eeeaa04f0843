"""Times whose offset comes or goes from one day to the next."""

import os
from datetime import datetime, time

import pyarrow as pa
import pytest

from dq_assets.pipeline.repair import release
from tests.lab import day, failed
from tests.readers.delivering import parquet

HELD = {"readable": "hold"}


def configure(lab, zone="UTC"):
    lab.contract(f"name: orders\ncolumns: {{id: integer, at: datetime}}\nvolume: none\ndelivery: {{timezone: {zone}}}")


def run(lab, number, *offsets):
    lines = [f"{100 * number + at},{day(number)}T10:{at:02}:00{offset}" for at, offset in enumerate(offsets)]
    lab.deliver(number, lines, header="id,at")
    return lab.run(number)[0]


def hours(lab):
    return lab.sql(
        f"SELECT DISTINCT _day - DATE '{day(0)}', epoch(\"at\") // 3600 % 24 >= 15 FROM accepted_orders ORDER BY 1"
    )


@pytest.mark.parametrize("offsets", [[""], ["-05:00"] * 40 + [""]], ids=["all", "from some hour on"])
def test_a_day_that_loses_its_offset_is_held_until_the_zone_is_set(lab, offsets):
    configure(lab)
    run(lab, 1, "-05:00")
    report = run(lab, 2, *offsets)
    assert failed(report) == HELD
    assert f"on {day(1)} its times had -05:00. Set `delivery.timezone`" in report.failures[0].message
    configure(lab, "America/New_York")
    assert (failed(lab.run(2)[0]), hours(lab)) == ({}, [(1, True), (2, True)])


def test_times_that_lose_their_z_late_in_the_day_are_not_published_as_utc(lab):
    configure(lab)
    run(lab, 1, "Z")
    assert (failed(run(lab, 2, *["Z"] * 40, "")), hours(lab)) == (HELD, [(1, False)])


def test_a_backfill_shows_that_a_later_day_had_lost_its_z(lab):
    configure(lab)
    assert [failed(run(lab, *case)) for case in [(2, ""), (1, "Z")]] == [{}, HELD]


@pytest.mark.parametrize("offset", ["+0530", "Z"])
def test_one_release_settles_a_lasting_change(lab, offset):
    configure(lab)
    assert [failed(run(lab, *case)) for case in [(1, offset), (2, "")]] == [{}, HELD]
    with lab.gate() as gate:
        release(gate, day(2), "They write UTC now.")
    assert failed(run(lab, 3, "")) == {}


@pytest.mark.parametrize(
    ("zone", "first", "second", "expected"),
    [
        ("UTC", "Z", "", HELD),
        ("UTC", "+00:00", "", HELD),
        ("UTC", "Z", "+00:00", {}),
        ("Etc/UTC", "Z", "", {}),
        ("UTC", "", "+00:00", {}),
        ("UTC", "+01:00", "+02:00", {}),
        ("Europe/Berlin", "+01:00", "", {}),
        ("Europe/Berlin", "Z", "", HELD),
        ("Europe/Berlin", "+02:00", "", HELD),
        ("UTC", "", "-05:00", HELD),
        ("Europe/Berlin", "", "Z", {}),
    ],
)
def test_any_offset_counts_but_that_of_a_zone_that_a_person_chose(lab, zone, first, second, expected):
    configure(lab, zone)
    assert [failed(run(lab, 1, first)), failed(run(lab, 2, second))] == [{}, expected]


def test_a_feed_that_always_mixes_them_is_read_by_its_contract(lab):
    configure(lab)
    assert [failed(run(lab, number, "-05:00", "", "Z")) for number in (1, 2)] == [{}, {}]


@pytest.mark.parametrize(
    ("noted", "zone", "expected"),
    [
        ("Europe/Berlin", "UTC", HELD),
        ("+05:30", "UTC", HELD),
        ("Europe/Berlin", "Europe/Berlin", {}),
        ("UTC", "UTC", HELD),
    ],
)
def test_a_parquet_column_that_loses_its_zone(lab, noted, zone, expected):
    configure(lab, f"{zone}, manifest: none")
    for number, own in [(1, noted), (2, None)]:
        times = pa.array([datetime.combine(day(number), time(10))], pa.timestamp("us", own))
        path = lab.write(f"landing/orders/{day(number)}/a.parquet", parquet(pa.table({"id": [number], "at": times})))
        os.utime(path, (1e9, 1e9))
    assert [failed(report) for report in lab.run()] == [{}, expected]
