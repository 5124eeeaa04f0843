import sys

import dataframely as dy
import polars as pl

events, accounts, out = sys.argv[1:]
known = pl.read_csv(accounts)["account_id"].to_list()


class Events(dy.Schema):
    event_id = dy.String(nullable=False)
    account_id = dy.String(nullable=False, check=lambda account: account.is_in(known))
    event_type = dy.Enum(["login", "page_view", "purchase"], nullable=False)
    platform = dy.Enum(["web", "ios", "android"], nullable=False)
    value = dy.Float64(nullable=True, min=0)
    occurred_at = dy.Datetime(nullable=False, time_zone="UTC")
    received_at = dy.Datetime(nullable=False, time_zone="UTC")

    @dy.rule()
    def event_after_arrival(cls):
        return pl.col("occurred_at") <= pl.col("received_at")

    @dy.rule()
    def purchase_has_value(cls):
        return (pl.col("event_type") != "purchase") | pl.col("value").is_not_null()


times = pl.col("occurred_at", "received_at").str.to_datetime("%Y-%m-%dT%H:%M:%SZ", time_zone="UTC", strict=False)
frame = (
    pl.scan_csv(events, infer_schema=False).filter(pl.col("event_id").is_first_distinct()).with_columns(times).collect()
)
accepted, failures = Events.filter(frame, cast=True)
accepted.write_parquet(f"{out}/accepted.parquet", compression_level=1)
failures.invalid().write_parquet(f"{out}/quarantined.parquet", compression_level=1)
