"""What a value is, from the file to the accepted row."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dq_assets
from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.readers.casts import casts_for
from dq_assets.readers.table import create_table
from dq_assets.sources.manifest_sums import totals_of
from tests.readers.delivering import CONNECTION, deliver, parquet, workbook


def as_lines(rows, end="\n"):
    return end.join(json.dumps(row) for row in rows)


WRITERS = {
    "json lines": lambda rows: {"a.jsonl": as_lines(rows)},
    "json lines through python": lambda rows: {"a.jsonl": as_lines(rows, "\r")},
    "json": lambda rows: {"a.json": json.dumps(rows)},
    "parquet": lambda rows: {"a.parquet": parquet(pa.Table.from_pylist(rows))},
    "xlsx": lambda rows: {"a.xlsx": workbook(data=[list(rows[0]), *(list(row.values()) for row in rows)])},
}


@pytest.fixture(params=WRITERS)
def typed(request, tmp_path):
    """Deliver these records in a format that has types."""
    return lambda rows, columns, **options: deliver(tmp_path, WRITERS[request.param](rows), columns, **options)


@pytest.mark.parametrize("mark", [None, ","])
def test_a_typed_number_has_one_reading(typed, mark):
    rows = [{"kg": 1.234, "price": "1,50", "count": 5.0}, {"kg": 2.125, "price": "1.234", "count": 1000.0}]
    result = typed(rows, {"kg": "number", "price": "decimal(8,2)", "count": "integer"}, decimal=mark)
    assert result.values == [("1.234", "1.50", "5"), ("2.125", "1234.00", "1000")]
    sums = [totals_of(CONNECTION, result.contract, position, "delivered") for position in (0, 1)]
    assert [[total[:2] for total in files.values()] for files in sums] == [
        [(Decimal("3.359"), 0)],
        [(Decimal("1235.5"), 0)],
    ]


def test_a_typed_number_does_not_settle_a_spelled_one(typed):
    result = typed([{"kg": 2.25, "price": "1,234"}], {"kg": "number", "price": "number"})
    assert result.values == [("2.25", None)]
    assert "`delivery.decimal`" in result.advice["price"]


def test_a_typed_number_may_mean_null(typed):
    rows = [{"kg": -999.0, "id": -999.0}, {"kg": -9990.0, "id": 7.0}]
    result = typed(rows, {"kg": "number", "id": "string"}, null_values=["-999"])
    assert result.values == [(None, None), ("-9990.0", "7")]
    assert [total[:2] for total in totals_of(CONNECTION, result.contract, 0, "delivered").values()] == [(-9990, 0)]


def test_a_whole_float_is_read_without_its_fraction(typed):
    columns = {"id": "string", "day": {"type": "date", "format": "%Y%m%d"}, "flag": "boolean", "big": "integer"}
    rows = [{"id": 123.0, "day": 20260901.0, "flag": 1.0, "big": 1.5e12}]
    assert typed(rows, columns).values == [("123", "2026-09-01", "true", "1500000000000")]


def test_a_float_that_lost_digits_is_no_id(typed):
    lost = float(2**53 + 1)
    rows = [{"key": lost, "count": lost, "size": lost}]
    result = typed(rows, {"key": "string", "count": "integer", "size": "number"}, key=["key"])
    assert result.values == [(None, None, "9007199254740992.0")]
    assert "took a long number's last digits" in result.advice["key"]
    assert result.advice["count"] == result.advice["key"]


def test_nan_is_no_name(tmp_path):
    assert deliver(tmp_path, {"a.jsonl": '{"a": NaN}\n{"a": "NaN"}'}, {"a": "string"}).values == [(None,), ("NaN",)]


def test_a_decimal_with_zeros_is_an_integer(tmp_path):
    content = parquet(pa.table({"a": [Decimal("5.000"), Decimal("5.001")]}))
    assert deliver(tmp_path, content, {"a": "integer"}).values == [("5",), (None,)]


@pytest.mark.parametrize("writer", ["parquet", "xlsx"])
def test_a_typed_time_ignores_the_format(tmp_path, writer):
    columns = {"day": {"type": "date", "format": "%Y-%d-%m"}, "at": {"type": "datetime", "format": "%Y-%d-%m %H:%M:%S"}}
    files = WRITERS[writer]([{"day": date(2026, 9, 1), "at": datetime(2026, 9, 1, 10)}])
    files["b.csv"] = "day,at\n2026-09-01,2026-09-01 10:00:00\n"
    expected = [("2026-09-01", "2026-09-01 10:00:00+00"), ("2026-01-09", "2026-01-09 10:00:00+00")]
    assert deliver(tmp_path, files, columns).values == expected


def test_a_typed_instant_is_a_date_only_at_midnight(tmp_path):
    content = parquet(pa.table({"day": [datetime(2026, 9, 1, hour, tzinfo=UTC) for hour in (0, 4, 9)]}))
    result = deliver(tmp_path, content, {"day": "date"}, timezone="America/New_York")
    assert result.values == [("2026-09-01",), ("2026-09-01",), (None,)]


def test_semicolons_are_a_fact_of_the_rows(tmp_path):
    result = deliver(tmp_path, {"a.csv": "a;b\n1.234;x\n", "b.csv": "a,b\n1.234,x\n"}, {"a": "number", "b": "string"})
    CONNECTION.execute("CREATE OR REPLACE TABLE copied AS FROM delivered")
    value = casts_for(CONNECTION, result.contract, "copied")["a"].value
    assert CONNECTION.execute(f"SELECT {value} FROM copied ORDER BY _row").fetchall() == [(None,), (1.234,)]


def test_rows_put_into_a_new_table_are_spelled():
    contract = Contract.model_validate({"name": "feed", "columns": {"a": "number"}, "delivery": {"decimal": ","}})
    create_table(CONNECTION, "made", contract)
    CONNECTION.execute("INSERT INTO made_stored (_known, _file, c0) VALUES (1, 'a', '1.234')")
    assert duck.scalar(CONNECTION, f"SELECT {casts_for(CONNECTION, contract, 'made')['a'].value} FROM made") == 1234


def check(data, columns, **keys):
    contract = Contract.model_validate({"name": "feed", "columns": columns, "policy": "quarantine"} | keys)
    return dq_assets.check(contract, data, as_of="2026-09-01")


def test_a_key_that_a_spreadsheet_shortened_fails(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "ean;note\n4.00638E+12;a\n4.00638E+12;b\n4,00638E+12;c\n4E+12;d\n4E12;6.02E+23\n4006381333931;f\n"
    )
    result = check(path, {"ean": "string", "note": "string"}, deduplicate={"key": ["ean"]}, max_quarantine_rate=1)
    assert result.accepted[["ean", "note"]].values.tolist() == [["4E12", "6.02E+23"], ["4006381333931", "f"]]
    assert (result.counts.quarantined, result.counts.duplicates) == (4, 0)
    assert "spreadsheet" in next(finding.message for finding in result.findings if finding.check == "ean.type")


def test_blanks_are_no_key_and_a_two_digit_year_knows_its_day(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,born\n  ,25/07/91\n  ,26/07/91\na,25/07/68\nb,25/07/91\n")
    columns = {"id": {"nullable": False}, "born": "date"}
    result = check(path, columns, deduplicate={"key": ["id"]}, max_quarantine_rate=1)
    assert (result.accepted["id"].tolist(), result.counts.quarantined) == (["b"], 3)


def test_a_frames_objects_keep_their_types():
    frame = pd.DataFrame(
        {
            "kg": [1.234, "1,5", Decimal("2.125"), np.float32(1.234)],
            "size": pd.Categorical([1.234, 1.234, None, 2.5]),
            "day": [date(2026, 9, 1), "2026-01-09", pd.Timestamp("2026-09-01"), pd.NaT],
            "code": [7.0, "7.0", 7, True],
        },
        index=pd.MultiIndex.from_arrays([[5, 6, 7, 8], [0, 0, 1, 1], [0, 1, 0, 1]], names=["id", None, "kg"]),
    )
    columns = {"id": "integer", "kg": "number", "size": "number", "code": "string"}
    result = check(frame, columns | {"day": {"type": "date", "format": "%Y-%d-%m"}}, delivery={"decimal": ","})
    accepted = result.accepted.astype(object).where(result.accepted.notna(), None)
    assert accepted[[*columns, "day"]].values.tolist() == [
        [5, 1.234, 1.234, "7", date(2026, 9, 1)],
        [6, 1.5, 1.234, "7.0", date(2026, 9, 1)],
        [7, 2.125, None, "7", date(2026, 9, 1)],
        [8, 1.234, 2.5, "true", None],
    ]
    assert [finding.check for finding in result.findings if finding.outcome == "failed"] == []
