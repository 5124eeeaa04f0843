"""Reports that give their last days again with newer figures, and have no version of their own."""

import io
import json

import pandas as pd
import pytest

from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from tests.lab import day, failed

CONTRACT = """
name: orders
delivery: {manifest: none}
columns: {sent: {type: date, filled_with: day, nullable: false}, date: date, campaign: string, clicks: integer}
updates: {key: [date, campaign], version: sent}
"""


def report(number):
    """Yesterday's final figures, and today's first ones."""
    days = [(number - 1, 1_000), (number, 0)]
    return [(str(day(on)), f"c{at}", more + 37 * on + at) for on, more in days for at in range(12)]


def written(rows, ending):
    frame, buffer = pd.DataFrame(rows, columns=["date", "campaign", "clicks"]), io.BytesIO()
    if ending == "jsonl":
        return "".join(f"{json.dumps(row | {'made': row['date']})}\n" for row in frame.to_dict("records"))
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[ending](buffer, index=False)
    return buffer.getvalue()


def test_the_latest_days_file_wins_in_any_format_and_order(lab):
    lab.contract(CONTRACT)
    for number, ending in [(4, "xlsx"), (1, "csv"), (3, "parquet"), (2, "jsonl")]:
        lab.write(f"landing/orders/{day(number)}/a.{ending}", written(report(number), ending))
        assert lab.run()[0].verdict == "accepted"
    lab.write(f"landing/orders/{day(5)}/a.csv", written(report(1), "csv"))
    assert failed(lab.run()[0])["repeated"] == "hold"
    latest = {row[:2]: (*row, day(number)) for number in range(1, 5) for row in report(number)}
    assert lab.sql("SELECT date::VARCHAR, campaign, clicks, sent FROM current_orders ORDER BY ALL") == sorted(
        latest.values()
    )


def test_the_version_is_inferred(lab):
    files = [lab.write(f"in/ads_{day(number)}.csv", written(report(number), "csv")) for number in range(1, 6)]
    contract = parse_contract(infer_contract("ads", files, lab.root).text)
    assert (contract.key, contract.columns["delivered_on"].filled_with) == (["date", "campaign", "delivered_on"], "day")


def inferred(lab, header, row):
    def text(number):
        return "\n".join([header, *(row(day(on), on < number, at) for on in (number - 1, number) for at in range(12))])

    files = [lab.write(f"in/ads_{day(number)}.csv", text(number) + "\n") for number in range(1, 6)]
    return parse_contract(infer_contract("ads", files, lab.root).text).key


def test_a_name_beside_its_id_is_no_key_and_a_late_remainder_is_no_version(lab):
    named = inferred(lab, "date,ad_id,ad,clicks", lambda on, late, at: f"{on},{at + 70},ad {at},{on.day + 90 + late}")
    assert named == ["date", "ad_id", "delivered_on"]
    assert inferred(lab, "date,shop,sales", lambda on, late, at: f"{on},s{at},{on.day + (9 if late else 900)}") == []


@pytest.mark.parametrize("change", [("type: date, filled", "type: string, filled"), ("none}", "none, header: false}")])
def test_a_column_that_cannot_be_filled_is_refused(change):
    with pytest.raises(DqError, match=r"columns\.sent"):
        parse_contract(CONTRACT.replace(*change))
