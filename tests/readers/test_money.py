"""Amounts as finance writes them, in cells and in control totals."""

import json
from decimal import Decimal

import pytest

import dq_assets
from dq_assets.errors import DqError
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.readers import numerals
from tests.lab import finding
from tests.readers.delivering import deliver

READ = {
    None: {
        "-12.00": ["(12.00)", "12.00-", "( 12.00 )", "12.00 -", "0012.00-"],
        "12.00": ["12.00+"],
        "-0.50": ["(.50)"],
    },
    "$": {
        "12.00": ["$12.00", "$ 12", "12.00$", "$\xa012.00", "+$12.00", "12"],
        "-12.00": ["-$12.00", "$-12.00", "$(12.00)", "$ (12.00)", "($12)", "(12)", "$12.00-", "- $12.00", "−$12.00"],
        "-1200.00": ["($1,200.00)", "(1 200.00)"],
    },
    "USD": {"12.00": ["USD 12.00", "usd12.00", "12.00 USD", "$12.00", "US$12.00"], "-12.00": ["USD -12.00"]},
    "EUR": {
        "12.00": ["12,00 €", "12,00\u202f€", "EUR 12,00"],
        "-1200.00": ["-1.200,00\xa0€", "1.200,00- €", "1.200,00 €-", "(1 200,00 €)", "(1.200,00) EUR"],
    },
}
DOUBLE_NEGATIVES = [
    "(-12.00)",
    "-(12.00)",
    "-12.00-",
    "(12.00-)",
    "(12.00)-",
    "--12",
    "-$-12.00",
    "($-12.00)",
    "-$(12.00)",
]
NO_AMOUNTS = ["$", "$$12", "$12$", "1$2", "($12.00", "+12.00-", "12.00+-", "(12.00+)", "12.00 CR", "€12.00", "C$12.00"]


def read(folder, texts, currency):
    content = "id|amount\n" + "".join(f"a|{text}\n" for text in texts)
    result = deliver(folder, content, {"id": {}, "amount": {"type": "decimal(12,2)", "currency": currency}})
    return [value for _, value in result.values], result.advice["amount"]


@pytest.mark.parametrize("currency", READ)
def test_cells_and_totals_are_read_alike(tmp_path, currency):
    expected = {text: value for value, texts in READ[currency].items() for text in texts}
    expected |= dict.fromkeys(DOUBLE_NEGATIVES + NO_AMOUNTS if currency == "$" else DOUBLE_NEGATIVES)
    assert dict(zip(expected, read(tmp_path, expected, currency)[0], strict=True)) == expected
    assert {text: numerals.read(text, "unknown", currency) for text in expected} == {
        text: value and Decimal(value) for text, value in expected.items()
    }


@pytest.mark.parametrize(
    ("text", "currency", "words"),
    [
        ("$12.00", None, 'set `currency: "$"`'),
        ("(12.00 CHF)", None, 'set `currency: "CHF"`'),
        ("€12.00", "$", "€ is another currency than $"),
        ("CAD 12.00", "USD", "CAD is another currency than USD"),
        ("USD 12.00", "$", "If they are the same, set `currency: USD`."),
        ("($-12.00)", "$", "two minus signs"),
        ("1.230 €", "€", "`delivery.decimal`"),
        ("(12)", None, "If it is money, set `currency`."),
    ],
)
def test_an_amount_that_fails_is_explained(tmp_path, text, currency, words):
    values, advice = read(tmp_path, [text], currency)
    assert values == [None]
    assert words in advice


CONTRACT = """
name: orders
columns: {id: integer, amount: {type: "decimal(12,2)", currency: "$"}}
volume: none
"""


@pytest.mark.parametrize(("total", "outcome"), [("($1,180.50)", "passed"), ("$1,180.50", "failed")])
def test_a_manifests_total_is_read_as_a_cell_is(lab, total, outcome):
    manifest = lab.write("m.json", json.dumps({"files": [{"name": "a.csv", "sums": {"amount": total}}]}))
    data = lab.write("a.csv", 'id,amount\n1,"($1,200.50)"\n2,$20\n')
    assert (
        finding(dq_assets.check(lab.contract(CONTRACT), data, manifest=manifest).report, "manifest").outcome == outcome
    )


def test_reference_totals_and_corrections_are_read_as_cells_are(lab):
    rule = "{name: adds_up, by: [id], sql: sum(amount), equals: {table: invoices, column: total}}"
    lab.contract(f"{CONTRACT}reconcile: [{rule}]\non_failure: {{quarantine_rate: warn}}\n")
    lab.write("references/invoices.csv", 'id,total\n1,"($1,200.50)"\n2,$5.00-\n')
    lab.deliver(1, ["1,-1200.50", "2,€5.00"], header="id,amount")
    assert lab.run(1)[0].counts.quarantined == 1
    with lab.gate() as gate:
        with pytest.raises(DqError, match="€ is another currency than"):
            decide_rows(gate, "promote", "id = '2'", "a slip", {"amount": "€5"})
        decide_rows(gate, "promote", "id = '2'", "a slip", {"amount": "($5.00)"})
    assert lab.sql("SELECT amount FROM accepted_orders ORDER BY id") == [(Decimal("-1200.50"),), (-5,)]
