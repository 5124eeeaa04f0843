"""Files in, one table of text out."""

import csv
from datetime import date
from pathlib import Path

from dq_assets.contract.model import Contract
from dq_assets.delivery.read.model import Reading, Source
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection, scalar
from dq_assets.findings import failed, passed

__all__ = ["Reading", "Source", "read_files"]


def read_files(
    connection: Connection, contract: Contract, day: date, sources: list[Source], scratch: Path, table: str = "delivered"
) -> Reading:
    cells = ", ".join(f"c{i} VARCHAR" for i in range(len(contract.columns)))
    connection.execute(
        f"CREATE OR REPLACE TABLE {table} (_row BIGINT, _file VARCHAR, _line BIGINT, {cells},"
        " _malformed VARCHAR, _text VARCHAR, _extra VARCHAR)"
    )
    rows, schema = {}, passed("schema", "Every column is there.")
    for number, source in enumerate(sources):
        with source.path.open(encoding="utf-8-sig", newline="") as stream:
            header = next(csv.reader(stream), [])
        if missing := [name for name in contract.columns if name not in header]:
            schema = failed("schema", f"{source.name} has no column {missing[0]}.")
        picks = ", ".join(sql.name(name) if name in header else "NULL" for name in contract.columns)
        rows[source.name] = scalar(
            connection,
            f"INSERT INTO {table} SELECT ({number}::BIGINT << 40) + ordinality, {sql.text(source.name)},"
            f" ordinality + 1, {picks}, NULL, NULL, NULL"
            f" FROM read_csv({sql.file(source.path)}, all_varchar = true, header = true) WITH ORDINALITY",
        )
    return Reading([passed("readable", "Every file was read."), schema], rows)
