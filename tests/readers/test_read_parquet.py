"""The parts of Parquet that DuckDB alone would misread or refuse."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.readers.delivering import CONNECTION, deliver, parquet

WIDE = pa.decimal256(76, 38)


def test_a_wide_decimal_is_exact(tmp_path):
    values = [Decimal(text) for text in ["12345678901234567890.123456789", "0", "-5", "1e-7", "1e-10"]]
    table = pa.table({"a": pa.array(values, WIDE), "b": pa.array(values, WIDE)})
    table = table.append_column("c", pa.array([[{"x": values[0]}]] * 5, pa.list_(pa.struct({"x": WIDE}))))
    result = deliver(tmp_path, parquet(table), {"a": "decimal(38,9)", "b": "string", "c": "json"}, decimal=",")
    exact = ["12345678901234567890.123456789", "0.000000000", "-5.000000000", "0.000000100", None]
    assert [row[0] for row in result.values] == exact
    assert [row[1] for row in result.values][:3] == [exact[0], "0", "-5"]
    assert exact[0] in result.values[0][2]


@pytest.mark.parametrize("options", [{"use_dictionary": False}, {}, {"data_page_version": "2.0"}])
def test_a_page_that_fails_its_checksum_holds(tmp_path, options):
    content = parquet(
        pa.table({"a": [1000, 2000, 3000]}),
        compression="none",
        write_page_checksum=True,
        write_statistics=False,
        **options,
    )
    assert deliver(tmp_path, content, {"a": "integer"}).values == [("1000",), ("2000",), ("3000",)]
    result = deliver(tmp_path, content.replace((2000).to_bytes(8, "little"), (2001).to_bytes(8, "little")))
    assert (result.readable.holds, result.reading.rows) == (True, {})
    assert "fails its checksum" in result.readable.message


def test_rare_encodings(tmp_path):
    table = pa.table(
        {"price": [Decimal("1.500")], "code": pa.array([b"ab"], pa.binary(2)), "n": [7], "name": ["x"], "flag": [True]}
    )
    encodings = dict.fromkeys(["price", "code"], "BYTE_STREAM_SPLIT")
    encodings |= {"n": "DELTA_BINARY_PACKED", "name": "DELTA_BYTE_ARRAY", "flag": "RLE"}
    content = parquet(table, use_dictionary=False, column_encoding=encodings)
    columns = {"price": "number", "code": "string", "n": "integer", "name": "string", "flag": "boolean"}
    assert deliver(tmp_path, content, columns).values == [("1.5", "ab", "7", "x", "true")]


def test_types_that_only_duckdb_writes(tmp_path):
    uuid = "01234567-89ab-cdef-0123-456789abcdef"
    query = f"SELECT INTERVAL 1 DAY AS a, UUID '{uuid}' AS b, 1::VARIANT AS c, TIME '10:00' AS d"
    CONNECTION.execute(f"COPY ({query}) TO '{tmp_path}/made' (FORMAT parquet)")
    result = deliver(tmp_path, (tmp_path / "made").read_bytes(), dict.fromkeys("abcd", "string"))
    assert result.values == [("1 day", uuid, "1", "10:00:00")]


@pytest.mark.parametrize("index", [pd.RangeIndex(9, 3, -2), pd.Index([9, 7, 5], dtype="int32")])
def test_a_pandas_index(tmp_path, index):
    frame = pd.DataFrame({"name": list("abc")}, index=index.rename("id"))
    result = deliver(tmp_path, frame.to_parquet(row_group_size=2), {"id": "integer", "name": "string"})
    assert (result.values, result.failures) == ([("9", "a"), ("7", "b"), ("5", "c")], {})
    assert deliver(tmp_path, frame.rename_axis(None).to_parquet(), {"name": "string"}).failures == {}


def test_an_index_that_no_longer_fits_its_rows_is_missing(tmp_path):
    table = pa.Table.from_pandas(pd.DataFrame({"name": list("abc")}, index=pd.RangeIndex(3, name="id")))
    assert deliver(tmp_path, parquet(table.slice(1)), {"id": "integer", "name": "string"}).schema.holds
