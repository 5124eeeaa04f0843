"""Header and trailer records, as banks send them."""

from datetime import date, datetime
from types import SimpleNamespace

import pytest

import dq_assets
from dq_assets.contract import Contract, parse_contract
from dq_assets.errors import DqError
from dq_assets.findings import skipped
from dq_assets.sources.control_figures import with_records
from dq_assets.sources.manifest_sums import totals_of
from tests.lab import day, failed, finding
from tests.readers.delivering import CONNECTION, deliver, workbook

DAY = date(2026, 3, 4)
COLUMNS = {"id": "string", "amount": {"type": "decimal(12,2)", "currency": "$"}}
TYPED = {"kind": "string"} | COLUMNS
PREAMBLE, FOOTER = {"starts": "HDR", "day": 3}, {"starts": "TRL", "rows": 2, "sums": {"amount": 3}}
HDR, BODY, TRL = "HDR,BANK,20260304\n", "id,amount\na,1200.50\nb,(20.00)\n", "TRL,2,1180.50\n"
DETAILS = "DTL,a,1200.50\nDTL,b,20.00-\n"
VALUES = [("a", "1200.50"), ("b", "-20.00")]


@pytest.fixture
def judge(tmp_path):
    def judge(files, columns=COLUMNS, preamble=PREAMBLE, footer=FOOTER, **delivery):
        result = deliver(tmp_path, files, columns, preamble=preamble, footer=footer, **delivery)
        contract = result.contract
        found = with_records(
            skipped("manifest", ""),
            contract,
            DAY,
            result.reading,
            lambda at: totals_of(CONNECTION, contract, at, "delivered"),
        )
        failures = {f.check: f.message for f in [found, *result.reading.findings] if f.outcome == "failed"}
        return SimpleNamespace(result=result, manifest=found, failures=failures)

    return judge


@pytest.mark.parametrize(
    ("content", "columns", "delivery"),
    [
        (HDR + BODY + TRL, COLUMNS, {}),
        ("\ufeff" + (HDR + BODY + TRL + "\n,,\n").replace("\n", "\r\n") + "\x1a", COLUMNS, {}),
        (HDR + BODY + "TRL,000000002,+0000001180.50\x1a", COLUMNS, {}),
        ("HDR,BANK,2026-03-04,x,y\n" + BODY + 'TRL,2,"$1,180.50",x,y', COLUMNS, {}),
        (HDR + BODY.removeprefix("id,amount\n") + TRL, COLUMNS, {"header": False}),
        (HDR + DETAILS + TRL, TYPED, {"header": False}),
        (HDR + "kind,id,amount\n" + DETAILS + TRL, TYPED, {}),
        (HDR + "id,amount\n" + DETAILS + TRL, {"record_type": "string"} | COLUMNS, {}),
        ("kind,id,amount\n" + HDR + DETAILS + TRL, TYPED, {}),
        ("HDR,id,amount\n" + DETAILS + TRL, {"HDR": "string"} | COLUMNS, {"preamble": "HDR"}),
        (
            '"HDR"|"A, B"|"20260304"\n"D"|"a"|"1,200.50"\n"D"|"b"|"-20"\n"TRL"|"2"|"1,180.50"\n',
            TYPED,
            {"header": False},
        ),
        ("HDR;B;04.03.2026\nid;amount\na;1.200,50\nb;20,00-\nTRL;2;1.180,50\n", COLUMNS, {}),
        ((HDR + BODY + TRL).replace(",", "|~|"), COLUMNS, {"delimiter": "|~|"}),
        (
            "01,20260304\n02,a,1200.50\n02,b,-20\n99,4,118050\n",
            TYPED,
            {
                "header": False,
                "preamble": {"starts": "01", "day": 2},
                "footer": FOOTER | {"starts": "99", "rows_include": ["preamble", "footer"], "implied_decimals": 2},
            },
        ),
        (
            f"HDR20260304\n{BODY}TRL000002\n",
            COLUMNS,
            {"preamble": {"starts": "HDR", "day": 1}, "footer": {"starts": "TRL", "rows": 1}},
        ),
        (
            workbook(
                data=[["HDR", "B", datetime(2026, 3, 4, 6)], [*COLUMNS], ["a", 1200.5], ["b", -20], ["TRL", 2, 1180.5]]
            ),
            COLUMNS,
            {"decimal": ","},
        ),
        (
            workbook(data=[["HDR", "B", 20260304], ["D", "a", 1200.5], ["D", "b", "(20.00)"], ["TRL", 2, "1,180.50"]]),
            TYPED,
            {"header": False},
        ),
    ],
    ids=lambda value: "",
)
def test_the_records_are_compared_and_are_no_rows(judge, content, columns, delivery):
    found = judge(content, columns, **delivery)
    assert (found.failures, found.manifest.outcome, found.result.malformed) == ({}, "passed", [])
    assert [row[-2:] for row in found.result.values] == VALUES


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        HDR + "TRL,0,0.00\n",
        "HDR|A, B|20260304\nTRL|000000|\n",
        workbook(data=[["HDR", "B", 20260304], ["TRL", 0, 0]]),
    ],
    ids=["commas", "bars", "sheet"],
)
def test_a_day_may_have_its_records_alone(judge, content, header):
    found = judge(content, header=header)
    assert (found.failures, found.manifest.outcome, found.result.lines) == ({}, "passed", [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HDR + BODY + "TRL,306,1180.50", "data.csv has 2 rows; its trailer says 306. Ask for the file again."),
        (HDR + BODY + "TRL,4,1180.50", "set `delivery.footer.rows_include: [preamble, footer]`."),
        (HDR + BODY + "TRL,5,1180.50", "`delivery.footer.rows_include: [preamble, header, footer]`"),
        (HDR + BODY + "TRL,2,1180.51", "`amount` in data.csv sums to 1,180.50; its trailer says 1,180.51."),
        (HDR + BODY + "TRL,2,(1180.50)", "its trailer says -1,180.50."),
        (HDR + BODY + "TRL,2,000118050", "set `delivery.footer.implied_decimals: {amount: 2}`."),
        (HDR + BODY + "TRL,2,€1180.50", "€ is another currency than $"),
        (HDR + BODY + "TRL,2", "no total of `amount` that can be read in field 3 of its trailer"),
        (HDR + BODY + "TRL,two,1180.50", "no count in field 2 of its trailer"),
        (HDR + "TRL,2,1180.50", "has 0 rows; its trailer says 2."),
        ("HDR,BANK,20260303\n" + BODY + TRL, "was delivered for 2026-03-04; its header record says 20260303."),
        ("HDR,BANK\n" + BODY + TRL, "no date in field 3 of its header record"),
        ((HDR + BODY + TRL) * 2, "among its rows, on line 5, as when files are joined. Ask for each file by itself."),
        (HDR + "TRL,0,0\n" + HDR + BODY + TRL, "among its rows, on line 2"),
    ],
    ids=lambda value: "",
)
def test_a_file_that_differs_from_its_records_is_held(judge, content, words):
    found = judge(content)
    assert (list(found.failures), found.manifest.holds) == (["manifest"], True)
    assert words in found.manifest.with_values().message
    assert "1,180" not in found.manifest.without_values().message


def test_a_count_is_not_put_down_to_a_habit_when_the_total_shows_a_lost_row(judge):
    assert judge(HDR + BODY + "TRL,3,1190.50").manifest.with_values().message == (
        "data.csv has 2 rows; its trailer says 3. `amount` in data.csv sums to 1,180.50; its trailer says 1,190.50. "
        "Ask for the file again."
    )
    assert "rows_include: [footer]" in judge(HDR + BODY + "TRL,3,118050").manifest.message


def test_a_count_that_includes_the_records_hides_no_lost_rows(judge):
    found = judge(HDR + BODY + TRL, footer=FOOTER | {"rows_include": ["footer", "preamble"]})
    assert "has 2 rows, or 4 with the header record and the trailer; its trailer says 2." in found.manifest.message


def test_joined_records_with_the_fields_of_a_row_are_no_rows(judge):
    found = judge(f"{HDR}{DETAILS}{TRL}\ufeff{HDR}{DETAILS}{TRL}", TYPED, header=False)
    assert ([line for line, _ in found.result.malformed], found.manifest.holds) == ([4, 5], True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (BODY + TRL, "does not start with the header record that `delivery.preamble` declares"),
        (BODY + HDR + TRL, "does not start with the header record"),
        (HDR + BODY, "does not end with the footer"),
        (HDR, "does not end with the footer"),
        ("", "does not end with the footer"),
        (HDR + BODY + TRL + "c,5\n", "goes on after the trailer on line 5"),
    ],
)
def test_a_missing_record_holds(judge, content, words):
    readable = judge(content).result.readable
    assert readable.holds
    assert words in readable.message


def test_a_record_type_without_a_column_is_named(judge):
    reasons = judge(HDR + DETAILS + TRL, header=False).result.select("_malformed")
    assert reasons[0][0].endswith("If DTL is a record type, add a first column for it.")


def test_a_row_is_not_taken_for_the_header_record(judge):
    found = judge("H1001,5\nH1002,6\n", preamble="H", footer=None, header=False)
    assert (len(found.result.rows), found.result.readable.holds) == (2, True)


@pytest.mark.parametrize(
    ("written", "keys", "matches"),
    [
        *(
            (text, {}, True)
            for text in [
                *("04/03/2026", "03/04/2026", "4.3.26", "04032026", "260304", "04-MAR-2026", "2026063"),
                *("20260304061500", "202603040615", "20260304 0615", "04/03/2026 6:15 PM", "2026-03-04 06:15:00.123"),
                *("2026-03-04T23:30:00-05:00", "2026-03-03T23:30:00Z"),
            ]
        ),
        ("2026-03-04T23:30:00Z", {}, False),
        ("2026-04-03", {}, False),
        ("03/04/2026", {"format": "%d/%m/%Y"}, False),
        ("04/03/2026 06:15", {"format": "%d/%m/%Y"}, True),
    ],
)
def test_the_day_is_read_as_banks_write_it(judge, written, keys, matches):
    found = judge(f"HDR,B,{written}\n", preamble=PREAMBLE | keys, footer=None, timezone="Europe/Berlin")
    assert found.manifest.outcome == ("passed" if matches else "failed")


def test_a_columns_format_settles_the_order_of_the_day(judge):
    columns = {"on": {"type": "date", "format": "%d/%m/%Y"}}
    assert "`delivery.preamble.format`" in judge("HDR,B,03/04/2026\n", columns, footer=None).failures["manifest"]


def test_each_file_of_a_day_is_held_to_its_own_trailer(judge):
    found = judge({"a.csv": HDR + BODY + TRL, "b.csv": HDR + BODY + "TRL,2,5.00\n", "c.csv": HDR + BODY + "TRL,9,5\n"})
    assert found.manifest.with_values().message == (
        "c.csv has 2 rows; its trailer says 9. `amount` in b.csv sums to 1,180.50; its trailer says 5.00."
        " Ask for the files again."
    )


@pytest.mark.parametrize(
    ("content", "columns", "header", "named"),
    [
        (HDR + BODY + TRL, COLUMNS, True, ["preamble: {starts: HDR}", "footer: {starts: TRL}"]),
        (HDR + DETAILS + TRL, TYPED, False, ["preamble: {starts: HDR}", "footer: {starts: TRL}"]),
        (f"H,x,1\n{DETAILS}T,2,1180.50\n", TYPED, False, ["preamble: {starts: H}", "footer: {starts: T}"]),
        (BODY + "TRL000000002\n", COLUMNS, True, ["footer: {starts: TRL}"]),
        ("id,amount\nHDR,7\nUSD,5\n", COLUMNS, True, []),
        ("id,amount\nUSD,5\nEUR,6\nTRL,7\n", COLUMNS, True, []),
        ("id,amount\n1,5\n5,1\n5,2\n9,2\n", COLUMNS, True, []),
    ],
)
def test_an_undeclared_record_is_named_with_its_setting(judge, content, columns, header, named):
    found = judge(content, columns, None, None, header=header)
    said = [*found.failures.values(), *(why for (why,) in found.result.select("_malformed", "_malformed <> ''"))]
    assert [words.partition("set `delivery.")[2].removesuffix("`.") for words in said] == named


CONTRACT = """
name: orders
delivery:
  preamble: {starts: HDR, day: 3}
  footer: {starts: TRL, rows: 2, sums: {amount: 3}}
columns: {id: string, amount: {type: "decimal(12,2)", currency: "$"}}
volume: none
"""


def test_the_gate_compares_the_trailer_beside_a_manifest(lab):
    lab.contract(CONTRACT)
    details = [f"p{number},$1.50" for number in range(280)]
    lab.deliver(4, ["id,amount", *details, "TRL,306,459.00"], header=HDR.strip(), claim=280)
    (report,) = lab.run(4)
    assert (report.verdict, failed(report), report.counts.held) == ("held", {"manifest": "hold"}, 280)
    assert "part-0.csv has 280 rows; its trailer says 306." in finding(report, "manifest").message
    lab.deliver(4, ["id,amount", *details, "TRL,280,420.00"], header=HDR.strip(), claim=282)
    assert lab.run(4)[0].verdict == "accepted"
    assert lab.sql("SELECT count(*), sum(amount), min(_line) FROM accepted_orders") == [(280, 420, 3)]


def test_check_takes_the_day_from_the_path_or_says_that_it_has_none(lab):
    contract = lab.contract(CONTRACT)

    def manifest(name, **options):
        return finding(dq_assets.check(contract, lab.write(name, HDR + BODY + TRL), **options).report, "manifest")

    assert manifest(f"{day(4)}/a.csv").message == "The records of 1 file give the right day, count and totals."
    assert manifest(f"{day(5)}/a.csv").holds
    assert manifest("a.csv", as_of=day(5)).holds
    assert manifest("a.csv").message.endswith("The header record's date was not compared: give the day with --as-of.")


def test_a_stored_contract_may_have_its_footer_as_text():
    stored = '{"name": "a", "delivery": {"footer": "Total"}, "columns": {"a": {}}}'
    assert Contract.model_validate_json(stored).delivery.footer.starts == "Total"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("amount: 3", "amout: 3", "`amout` is not a column. Did you mean `amount`?"),
        ("rows: 2", "rows: 0", "delivery.footer.rows: Expected greater than or equal to 1"),
        ("rows: 2", "rows: 3", "cannot be both the count and a total"),
        ("rows: 2", "row: 2", "Did you mean `rows`?"),
        ("day: 3", 'day: 3, format: "%d/%m"', "with the year, month and day"),
        ("id: string", "id: {currency: EUR}", "this is for numbers"),
        ('"$"', '"12"', "Give one sign or code"),
    ],
)
def test_a_mistake_in_the_settings_is_explained(old, new, words):
    with pytest.raises(DqError) as caught:
        parse_contract(CONTRACT.replace(old, new), "orders.yml")
    assert words in str(caught.value)
