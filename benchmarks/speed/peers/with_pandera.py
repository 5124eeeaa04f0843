import sys

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

events, accounts, out = sys.argv[1:]
instant = pl.Datetime("us", "UTC")


def row_rule(name, passes):
    return pa.Check(lambda data: data.lazyframe.select(passes.fill_null(True)), name=name)


schema = pa.DataFrameSchema(
    {
        "event_id": pa.Column(str),
        "account_id": pa.Column(str, pa.Check.isin(pl.read_csv(accounts)["account_id"].to_list())),
        "event_type": pa.Column(str, pa.Check.isin(["login", "page_view", "purchase"])),
        "platform": pa.Column(str, pa.Check.isin(["web", "ios", "android"])),
        "value": pa.Column(float, pa.Check.ge(0), nullable=True),
        "occurred_at": pa.Column(instant),
        "received_at": pa.Column(instant),
    },
    checks=[
        row_rule("event_after_arrival", pl.col("occurred_at") <= pl.col("received_at")),
        row_rule("purchase_has_value", (pl.col("event_type") != "purchase") | pl.col("value").is_not_null()),
    ],
)
times = pl.col("occurred_at", "received_at").str.to_datetime("%Y-%m-%dT%H:%M:%SZ", time_zone="UTC", strict=False)
frame = pl.scan_csv(events, infer_schema=False).filter(pl.col("event_id").is_first_distinct())
frame = frame.with_columns(times, pl.col("value").cast(pl.Float64, strict=False)).collect()
failing = []
try:
    schema.validate(frame, lazy=True)
except SchemaErrors as errors:
    failing = errors.failure_cases["index"].drop_nulls().to_list()
fails = pl.int_range(pl.len()).is_in(failing)
frame.filter(~fails).write_parquet(f"{out}/accepted.parquet", compression_level=1)
frame.filter(fails).write_parquet(f"{out}/quarantined.parquet", compression_level=1)
