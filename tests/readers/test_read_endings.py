"""Lines around a table that are no rows, and rows that look like them."""

import pytest

from tests.readers.delivering import deliver, workbook

COLUMNS = {"firm": "string", "amount": "number"}
BODY = "firm,amount\nAcme,10.50\nBolt,20\n"
ROWS = [("Acme", "10.50"), ("Bolt", "20")]


@pytest.mark.parametrize(
    ("footer", "line"),
    [
        ("Total", "Total,30.50"),
        ("Total", "Total:,99"),
        ("Total", '"Totals","30.5"'),
        ("Total", ",Total"),
        ("Total", "Total amount,30.50"),
        ("Total", "Total rows,2"),
        ("Total", "Total rows: 2,"),
        ("TRL", "TRL000000002"),
        ("TRL", "TRL,2,30.50"),
        ("End", "End of file"),
        ("#", "#done"),
    ],
)
def test_a_declared_footer_is_no_row(tmp_path, footer, line):
    result = deliver(tmp_path, f"{BODY}{line}\n\n", COLUMNS, footer=footer)
    assert (result.rows, result.malformed, result.failures) == (ROWS, [], {})


@pytest.mark.parametrize(
    ("footer", "firm"),
    [("Total", "TotalEnergies"), ("Total", "Total Wine"), ("Total", "Total, Inc"), ("T", "T1001"), ("TRL", "Cog")],
)
def test_a_row_is_not_taken_for_the_footer_whose_absence_holds(tmp_path, footer, firm):
    content, rows = f'{BODY}"{firm}",500.00\n', [*ROWS, (firm, "500.00")]
    result = deliver(tmp_path, content, COLUMNS, footer=footer)
    assert (result.rows, result.failures) == (rows, {"readable": "hold"})
    assert "does not end with the footer that `delivery.footer` declares" in result.readable.message
    result = deliver(tmp_path, f"{content}{footer},530.50\n", COLUMNS, footer=footer)
    assert (result.rows, result.malformed, result.failures) == (rows, [], {})


@pytest.mark.parametrize(
    "content",
    ["", "\n", "firm,amount\n", BODY + "TotalEner", workbook(data=[["firm", "amount"], ["TotalEnergies", 5]])],
    ids=["empty", "blank", "header", "cut", "sheet"],
)
def test_a_file_without_its_footer_holds(tmp_path, content):
    assert "does not end with the footer" in deliver(tmp_path, content, COLUMNS, footer="Total").readable.message


def test_a_sheet_has_a_footer_and_json_has_none(tmp_path):
    sheet = workbook(data=[["firm", "amount"], ["Acme", 5], ["Total", 5]])
    result = deliver(tmp_path, {"a.xlsx": sheet, "b.jsonl": '{"firm": "Bolt"}'}, COLUMNS, footer="Total")
    assert (result.rows, result.malformed, result.failures) == ([("Acme", "5"), ("Bolt", None)], [], {})


def test_the_footer_of_a_joined_file_is_not_published(tmp_path):
    result = deliver(tmp_path, f"{BODY}TRL,2\n" * 2, COLUMNS, footer="TRL")
    assert (result.rows, result.malformed) == (ROWS * 2, [(4, "TRL,2"), (5, "firm,amount")])


@pytest.mark.parametrize(
    ("ending", "aside"),
    [
        ("Total,30.51\n", [4]),
        ("Total 2026,30.5\n", [4]),
        ("Gesamtsumme,30.5\n,\nPrinted on Monday,\n", [4, 6]),
        ("Subtotal,30.5\nCog,4\nSubtotal,4\nTotal,34.5\n", [4, 6, 7]),
        ("North Total,30.5\nTotal Wine,4\nCog,1\nSouth Total,5\nGrand Total,35.5\n", [4, 7, 8]),
        ("Total,500\n", [4]),
        ("Total Wine,20\n", []),
        ("Total,3\nTotal,\n", []),
        ("Late Firm,\n", [4]),
    ],
)
@pytest.mark.parametrize("columns", [COLUMNS, dict.fromkeys(COLUMNS, "string")], ids=["typed", "text"])
def test_totals_that_add_up_are_set_aside(tmp_path, ending, aside, columns):
    lines = (BODY + ending).splitlines()
    result = deliver(tmp_path, BODY + ending, columns)
    assert result.malformed == [(line, lines[line - 1]) for line in aside]
    assert len(result.rows) == sum(line != "," for line in lines) - 1 - len(aside)


def test_a_total_of_one_row_is_set_aside(tmp_path):
    assert deliver(tmp_path, "firm,amount\nAcme,5\nTotal,5\n", COLUMNS).rows == [("Acme", "5")]


@pytest.mark.parametrize(
    ("above", "aside"),
    [
        ("Cog,4\nDyn,\n", [1, 2]),
        ("Export\nCog,4\n", [2]),
        ("Printed,2026-09-01\n", []),
        ("Account:,12345\n", []),
        ("Account,12345\n\n", []),
        ("Cog,4\n\n", [1]),
        ("Export,\n", []),
    ],
)
def test_rows_above_a_narrow_header_are_not_taken_for_titles(tmp_path, above, aside):
    result = deliver(tmp_path, above + BODY, COLUMNS)
    assert (result.rows, [line for line, _ in result.malformed]) == (ROWS, aside)


def test_a_second_header(tmp_path):
    result = deliver(tmp_path, f"{BODY}FIRM,Amount\nCog,4\n", COLUMNS)
    assert (result.rows, result.malformed) == ([*ROWS, ("Cog", "4")], [(4, "FIRM,Amount")])
    held = deliver(tmp_path, f"{BODY}amount,firm\n4,Cog\n", COLUMNS).readable
    assert held.holds
    assert "a second header on line 4, with the columns in another order" in held.message


def test_an_earlier_table_with_fewer_columns_is_not_taken_for_titles(tmp_path):
    result = deliver(tmp_path, f"{BODY}\nfirm,amount,city\nCog,4,Oslo\n", COLUMNS | {"city": "string"})
    assert (result.rows, [line for line, _ in result.malformed]) == ([("Cog", "4", "Oslo")], [1, 2, 3])


def test_a_header_that_the_contract_does_not_expect_is_no_row(tmp_path):
    result = deliver(tmp_path, BODY, COLUMNS, header=False)
    assert (result.rows, result.malformed) == (ROWS, [(1, "firm,amount")])
    assert (
        "`delivery.header: true`" in deliver(tmp_path, "amount,firm\n4,Cog\n", COLUMNS, header=False).readable.message
    )


@pytest.mark.parametrize("titles", [100, 400])
@pytest.mark.parametrize("columns", [COLUMNS, {"other": {}}], ids=["by names", "by shape"])
def test_a_header_past_the_limit_is_named(tmp_path, titles, columns):
    held = deliver(tmp_path, "A note\n" * titles + BODY, columns).readable
    assert f"has its header on line {titles + 1}, and the limit is 99 lines above" in held.message


def test_a_header_at_the_limit_is_read(tmp_path):
    assert deliver(tmp_path, "A note\n" * 99 + BODY, COLUMNS).rows == ROWS
    assert deliver(tmp_path, "A note\n" * 99 + BODY, {"other": {}}).reading.loaded["data.csv"].extra == [*COLUMNS]
