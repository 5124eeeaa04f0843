"""DuckDB holds 2,048 rows at a time, whatever their size. Large ones must pass under a limit all the same."""

import json

import duckdb
import pandas as pd
import pytest

from dq_assets.contract import Contract
from dq_assets.pipeline.standalone import checking

CONTRACT = Contract.model_validate(
    {"name": "notes", "columns": {"id": {"type": "integer", "min": 1}, "text": "string"}}
)
ROWS, REPEATS = 400, 50_000


def write(path):
    texts = (f"{row:05}" * REPEATS for row in range(ROWS))
    if path.suffix == ".parquet":
        pd.DataFrame({"text": list(texts)}, index=pd.RangeIndex(ROWS, name="id")).to_parquet(path)
        return
    with path.open("w") as target:
        target.write("id,text\n" * (path.suffix == ".csv"))
        for row, text in enumerate(texts):
            target.write(f"{row},{text}\n" if path.suffix == ".csv" else json.dumps({"id": row, "text": text}) + "\n")


@pytest.mark.parametrize(("name", "first_line"), [("a.csv", 2), ("a.jsonl", 1), ("a.parquet", 1)])
@pytest.mark.slow
def test_a_file_as_large_as_the_memory_limit_gives_every_cell_whole(tmp_path, name, first_line):
    write(tmp_path / name)
    with checking(CONTRACT, [tmp_path / name], memory_limit="120MB") as checked:
        checked.write(tmp_path / "out")

    def rows(stage):
        whole = f"text = repeat(lpad(id::VARCHAR, 5, '0'), {REPEATS})"
        return duckdb.sql(f"SELECT id::INT, _line, {whole} FROM '{tmp_path}/out/{stage}.parquet' ORDER BY 1").fetchall()

    assert rows("quarantined") == [(0, first_line, True)]
    assert rows("accepted") == [(row, row + first_line, True) for row in range(1, ROWS)]
