"""Deliver files to the real reader, and see what it made of them."""

import io
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq

from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.readers import Reading, Source, read_files
from dq_assets.readers.casts import casts_for

DAY = date(2026, 9, 1)
COLUMNS = {"id": {"nullable": False}, "account_id": "string", "amount": "number"}
CLEAN = "id,account_id,amount\n1,Größe,1.5\n2,,20\n3,c,\n"
ROWS = [("1", "Größe", "1.5"), ("2", None, "20"), ("3", "c", None)]
# One database serves every test, since opening one costs more than most readings.
CONNECTION = duck.connect()


@dataclass
class Result:
    contract: Contract
    sources: list[Source]
    reading: Reading

    def select(self, what, where="true"):
        return CONNECTION.execute(f"SELECT {what} FROM delivered WHERE {where} ORDER BY _row").fetchall()

    @property
    def rows(self):
        return self.select(", ".join(f"c{i}" for i in range(len(self.contract.columns))), "_malformed IS NULL")

    @cached_property
    def casts(self):
        return casts_for(CONNECTION, self.contract, day=DAY, split=self.reading.split)

    @property
    def advice(self):
        return {name: cast.advice for name, cast in self.casts.items()}

    @property
    def values(self):
        casts = self.casts.values()
        return self.select(", ".join(f"({cast.value})::VARCHAR" for cast in casts), "_malformed IS NULL")

    @property
    def lines(self):
        return [line for (line,) in self.select("_line")]

    @property
    def malformed(self):
        return self.select("_line, _text", "_malformed IS NOT NULL")

    @property
    def readable(self):
        return self.reading.findings[0]

    @property
    def schema(self):
        return self.reading.findings[1].with_values()

    @property
    def failures(self):
        return {finding.check: finding.action for finding in self.reading.findings if finding.outcome == "failed"}


def deliver(folder: Path, files, columns=COLUMNS, key=None, keys=None, **delivery) -> Result:
    """`files` is one CSV's content, or contents by name. They are stored without their endings, as archives are."""
    extra = {"deduplicate": {"key": key}} if key else keys or {}
    contract = Contract.model_validate({"name": "feed", "columns": columns, "delivery": delivery} | extra)
    sources = []
    for name, content in (files if isinstance(files, dict) else {"data.csv": files}).items():
        sources.append(Source(name, folder / f"stored{len(sources)}"))
        sources[-1].path.write_bytes(content.encode() if isinstance(content, str) else content)
    CONNECTION.execute(f"SET TimeZone = '{contract.delivery.timezone}'")
    result = Result(
        contract, sources, read_files(CONNECTION, contract, DAY, sources, folder / "scratch", short_path=True)
    )
    assert len(result.lines) == sum(result.reading.rows.values())
    assert not any((folder / "scratch").iterdir())
    return result


def workbook(**sheets) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(table, **options) -> bytes:
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()
