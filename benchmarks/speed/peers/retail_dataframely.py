import sys

import dataframely as dy
import polars as pl

lines, out = sys.argv[1:]


class Lines(dy.Schema):
    InvoiceNo = dy.String(nullable=False)
    StockCode = dy.String(nullable=False)
    Description = dy.String(nullable=False)
    Quantity = dy.Int64(nullable=False, min=-5000)
    InvoiceDate = dy.Datetime(nullable=False, time_zone="UTC")
    UnitPrice = dy.Float64(nullable=False, min=0)
    CustomerID = dy.Float64(nullable=True)
    Country = dy.String(nullable=False)


time = pl.col("InvoiceDate").str.to_datetime("%Y-%m-%d %H:%M:%S", time_zone="UTC", strict=False)
frame = pl.scan_csv(lines, infer_schema=False).with_columns(time).collect()
accepted, failures = Lines.filter(frame, cast=True)
accepted.write_parquet(f"{out}/accepted.parquet", compression_level=1)
failures.invalid().write_parquet(f"{out}/quarantined.parquet", compression_level=1)
