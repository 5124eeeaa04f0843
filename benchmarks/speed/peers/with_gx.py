import sys

import great_expectations as gx
import great_expectations.expectations as expect
import pandas as pd

events, accounts, out = sys.argv[1:]
frame = pd.read_csv(events, engine="pyarrow").drop_duplicates("event_id")
frame["account_id"] = frame["account_id"].replace("", None)
allowed = {
    "account_id": pd.read_csv(accounts)["account_id"].tolist(),
    "event_type": ["login", "page_view", "purchase"],
    "platform": ["web", "ios", "android"],
}
expectations = [
    *(expect.ExpectColumnValuesToNotBeNull(column=name) for name in frame.columns if name != "value"),
    *(expect.ExpectColumnValuesToBeInSet(column=name, value_set=values) for name, values in allowed.items()),
    expect.ExpectColumnValuesToBeBetween(column="value", min_value=0),
    expect.ExpectColumnPairValuesAToBeGreaterThanB(column_A="received_at", column_B="occurred_at", or_equal=True),
    expect.ExpectColumnValuesToNotBeNull(
        column="value", row_condition='event_type=="purchase"', condition_parser="pandas"
    ),
]
source = gx.get_context(mode="ephemeral").data_sources.add_pandas("files")
batch = source.add_dataframe_asset("events").add_batch_definition_whole_dataframe("day").get_batch({"dataframe": frame})
detail = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
results = batch.validate(gx.ExpectationSuite("events", expectations), result_format=detail).results
fails = frame.index.isin([index for found in results for index in found.result["unexpected_index_list"]])
frame[~fails].to_parquet(f"{out}/accepted.parquet", index=False, compression="zstd", compression_level=1)
frame[fails].to_parquet(f"{out}/quarantined.parquet", index=False, compression="zstd", compression_level=1)
