"""The hour that comes twice or never. Berlin's clocks go back on 25 October 2026, and forward on 29 March."""

from datetime import datetime

import pyarrow as pa
import pytest

from tests.readers.delivering import deliver, parquet, workbook

FIRST, SECOND = "2026-10-25 02:30:00+02", "2026-10-25 02:30:00+01"
AROUND = [datetime(2026, 10, 25, 1, 59), datetime(2026, 10, 25, 2, 30), datetime(2026, 10, 25, 3)]


def spelled(form):
    return lambda times: "at\n" + "".join(f"{time:{form}}\n" for time in times)


WAYS = {
    "iso": (spelled("%Y-%m-%d %H:%M"), []),
    "spelled": (spelled("%d %b %Y %I:%M %p"), []),
    "format": (spelled("%H%M %d/%m/%y"), ["%H%M %d/%m/%y"]),
    "parquet": (lambda times: parquet(pa.table({"at": times})), ["%d/%m/%Y"]),
    "xlsx": (lambda times: workbook(data=[["at"], *([time] for time in times)]), []),
}


@pytest.fixture(params=WAYS)
def local(request, tmp_path):
    write, formats = WAYS[request.param]
    columns = {"at": {"type": "datetime", "format": formats}}
    return lambda times, **keys: deliver(tmp_path, write(times), columns, timezone="Europe/Berlin", **keys)


@pytest.mark.parametrize(("setting", "value"), [(None, None), ("first", FIRST), ("second", SECOND)])
def test_the_hour_that_comes_twice(local, setting, value):
    result = local(AROUND, repeated_hour=setting)
    assert result.values == [("2026-10-25 01:59:00+02",), (value,), ("2026-10-25 03:00:00+01",)]
    assert setting or "came twice. Ask for times with their offset, or set `delivery.rep" in result.advice["at"]


def test_the_hour_that_never_comes(local):
    result = local([datetime(2026, 3, 29, 2, 30), datetime(2026, 3, 30, 2, 30)], repeated_hour="first")
    assert result.values == [(None,), ("2026-03-30 02:30:00+02",)]
    assert "never came" in result.advice["at"]


@pytest.mark.parametrize(
    ("zone", "text", "value"),
    [
        ("Europe/Berlin", "2026-10-25T02:30:00+02:00", FIRST),
        ("Europe/Berlin", "25 Oct 2026 01:30 UTC", SECOND),
        ("Europe/Berlin", "2026-10-24 24:00", "2026-10-25 00:00:00+02"),
        ("America/New_York", "2026-11-01 01:00", None),
        ("Australia/Lord_Howe", "2026-04-05 01:45", None),
        ("Australia/Lord_Howe", "2026-04-05 01:15", "2026-04-05 01:15:00+11"),
        ("America/Santiago", "2026-09-06", "2026-09-06 01:00:00-03"),
        ("America/Santiago", "2026-04-04 23:30", None),
        ("America/Havana", "2026-11-01", "2026-11-01 00:00:00-04"),
    ],
)
def test_other_zones_and_offsets(tmp_path, zone, text, value):
    assert deliver(tmp_path, f"at\n{text}\n", {"at": "datetime"}, timezone=zone).values == [(value,)]


def settled(tmp_path, *rows, **delivery):
    text = "at,got\n" + "".join(f"2026-10-25 {at},2026-10-25 {got}\n" for at, got in rows)
    columns, roles = {"at": "datetime", "got": "datetime"}, {"event_time": "at", "arrival_time": "got"}
    result = deliver(tmp_path, text, columns, keys=roles, timezone="Europe/Berlin", **delivery)
    return [tuple(value and value[11:16] + value[-3:] for value in row) for row in result.values]


def test_an_event_is_before_its_arrival(tmp_path):
    assert settled(tmp_path, ("02:30", "00:31:00Z"), repeated_hour="second") == [("02:30+02", "02:31+02")]
    assert settled(tmp_path, ("00:50:00Z", "02:05")) == [("02:50+02", "02:05+01")]
    assert settled(tmp_path, ("02:50", "02:05"), repeated_hour="first") == [("02:50+02", "02:05+01")]


def test_where_rows_arrive_promptly_the_nearer_hour_is_meant(tmp_path):
    rows = [("01:00", "01:01"), ("02:30", "01:31:00Z"), ("01:59", "02:01"), ("02:30", "06:00"), ("02:10", "02:11")]
    assert settled(tmp_path, *rows)[1:] == [
        ("02:30+01", "02:31+01"),
        ("01:59+02", "02:01+02"),
        (None, "06:00+01"),
        (None, None),
    ]
    assert settled(tmp_path, ("00:00", "01:01"), ("02:30", "01:31:00Z"))[1] == (None, "02:31+01")
