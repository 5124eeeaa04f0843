"""Archives, Parquet and workbooks."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import zstandard

from dq_assets.readers import limits
from tests.readers.delivering import CLEAN, ROWS, deliver, parquet, workbook

SHEET = [["id", "account_id", "amount"], [1, "Größe", 1.5], [2, None, 20], [3, "c", None]]
TABLE = pa.table({"amount": [1.5, 20, None], "ID": [1, 2, 3], "account_id": ["Größe", "", "c"]})


def zipped(*contents):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
}


@pytest.mark.parametrize("ending", PACKERS)
def test_archives(tmp_path, ending):
    packed = PACKERS[ending](CLEAN.encode())
    assert deliver(tmp_path, {f"a.csv.{ending}": packed}).rows == ROWS
    changed = bytearray(packed)
    changed[45] ^= 0x10
    for damaged in (packed[:-3], packed[:30], bytes(changed)):
        result = deliver(tmp_path, {f"a.csv.{ending}": damaged})
        assert (result.readable.holds, result.reading.rows) == (True, {})
        assert result.readable.message.startswith(f"a.csv.{ending} is a cut, corrupt")


@pytest.mark.parametrize("ending", ["gz", "zst"])
def test_every_frame_of_an_archive_is_read(tmp_path, ending):
    assert deliver(tmp_path, PACKERS[ending](CLEAN.encode()[:30]) + PACKERS[ending](CLEAN.encode()[30:])).rows == ROWS


def test_an_archive_that_grows_past_the_limit_is_refused(tmp_path):
    bomb = zstandard.compress(b"x" * (16 * limits.MIB)) * 10_000
    assert "unpacks to more than" in deliver(tmp_path, bomb[: len(bomb) // 100]).readable.message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.zip", zipped(CLEAN, CLEAN), "zip of 2 files"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls"),
        ("a.csv", b"<!DOCTYPE html><html>502</html>", "error page"),
        ("a.parquet", CLEAN, "is not the parquet file"),
        ("a.parquet", parquet(TABLE)[:-20], "corrupt"),
        ("a.parquet", b"PAR1" + b"\xff" * 60 + parquet(TABLE)[64:], "corrupt"),
        ("a.xlsx", workbook(data=SHEET)[:-50], "corrupt"),
    ],
    ids=["zip", "xls", "html", "misnamed", "cut parquet", "corrupt parquet", "cut xlsx"],
)
def test_what_is_no_table_is_named(tmp_path, name, content, cause):
    result = deliver(tmp_path, {name: content})
    assert result.readable.holds
    assert cause in result.readable.message


def test_parquet(tmp_path):
    result = deliver(tmp_path, {"no ending": parquet(TABLE)})
    assert (result.rows, result.lines) == ([ROWS[0], ("2", None, "20.0"), ROWS[2]], [1, 2, 3])
    assert result.failures == {}


def test_parquet_types(tmp_path):
    ten = datetime(2026, 9, 1, 10)
    cases = {
        "naive": ("datetime", [ten], "2026-09-01 10:00:00+02"),
        "aware": ("datetime", [ten.replace(tzinfo=UTC)], "2026-09-01 12:00:00+02"),
        "nanos": ("datetime", pa.array([1788256800123456789], pa.timestamp("ns")), "2026-09-01 10:00:00.123456+02"),
        "nested": ("json", [{"a": [1, 2], "b": "x"}], '{"a":[1,2],"b":"x"}'),
        "day": ("date", [date(2026, 9, 1)], "2026-09-01"),
        "midnight": ("date", [datetime(2026, 9, 1)], "2026-09-01"),
        "price": ("decimal(38,3)", [Decimal("12345678901234567890.123")], "12345678901234567890.123"),
        "single": ("number", pa.array([1.234], pa.float32()), "1.234"),
        "whole": ("integer", [3.0], "3"),
        "nan": ("number", [float("nan")], None),
        "flag": ("boolean", [True], "true"),
        "bytes": ("string", ["ö".encode()], "ö"),
    }
    content = parquet(pa.table({name: case[1] for name, case in cases.items()}))
    columns = {name: case[0] for name, case in cases.items()}
    for mark in (None, ","):
        result = deliver(tmp_path, {"a.parquet": content}, columns, timezone="Europe/Berlin", decimal=mark)
        assert result.values == [tuple(case[2] for case in cases.values())]


def test_sparks_timestamps_are_utc(tmp_path):
    content = parquet(pa.table({"at": [datetime(2026, 9, 1, 10)]}), use_deprecated_int96_timestamps=True)
    assert deliver(tmp_path, content, {"at": "datetime"}, timezone="Asia/Tokyo").values == [("2026-09-01 19:00:00+09",)]


def test_parquet_schema(tmp_path):
    assert "more than once" in deliver(tmp_path, parquet(TABLE.append_column("ID", TABLE["ID"]))).schema.message
    assert deliver(tmp_path, parquet(TABLE.drop_columns("amount"))).schema.holds
    assert deliver(tmp_path, parquet(TABLE.slice(0, 0))).reading.rows == {"data.csv": 0}


def test_workbook_with_a_title_and_other_sheets(tmp_path):
    indented = [[None, *row] for row in [[], ["Export"], SHEET[0], SHEET[1], [], *SHEET[2:]]]
    result = deliver(tmp_path, {"a.xlsx": workbook(notes=[["Read me"]], empty=[], data=indented)})
    assert (result.rows, result.lines, result.failures) == (ROWS, [4, 6, 7], {"readable": "warn"})
    assert "has rows in `notes`, which were not read" in result.readable.message


def test_a_workbooks_total_is_set_aside(tmp_path):
    result = deliver(tmp_path, workbook(data=[*SHEET, ["Total", None, 21.5]]))
    assert (result.rows, result.malformed) == (ROWS, [(5, "Total,,21.5")])


def test_the_contract_chooses_between_sheets(tmp_path):
    content = workbook(one=SHEET[:2], two=SHEET)
    assert "(`one`, `two`). Name one in `delivery.sheet`" in deliver(tmp_path, content).readable.message
    assert deliver(tmp_path, content, sheet="two").rows == ROWS
    assert "Did you mean `two`?" in deliver(tmp_path, content, sheet="twoo").readable.message


def test_workbook_types(tmp_path):
    cases = {
        "at": ({"type": "datetime"}, datetime(2026, 9, 1, 10, 0, 1), "2026-09-01 10:00:01+00"),
        "day": ({"type": "date", "format": "%d/%m/%Y"}, date(2026, 9, 1), "2026-09-01"),
        "price": ("decimal(6,2)", 0.1 + 0.7, "0.80"),
        "weight": ("number", 1.234, "1.234"),
        "typed": ("number", "1,5", "1.5"),
        "code": ("string", 420, "420"),
        "zeros": ("string", "00420", "00420"),
        "flag": ("boolean", False, "false"),
        "formula": ("string", "=1&1", "=1&1"),
        "lookup": ("number", "#N/A", None),
    }
    content = workbook(data=[[], [None, *cases], [None, *(case[1] for case in cases.values())]])
    result = deliver(tmp_path, content, {name: case[0] for name, case in cases.items()})
    assert result.values == [tuple(case[2] for case in cases.values())]


def test_workbook_without_a_header(tmp_path):
    assert deliver(tmp_path, workbook(data=[[None, "a"]]), header=False).rows == [(None, "a", None)]


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", "x"
    book.save(buffer := io.BytesIO())
    assert "the limit is 20,000,000 cells" in deliver(tmp_path, buffer.getvalue()).readable.message
