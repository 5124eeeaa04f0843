"""The published lines of an order add up to its total, whatever happens to either feed."""

import shutil

import pytest

import dq_assets
from dq_assets.authoring.diff import diff
from dq_assets.authoring.lint import lint_project
from dq_assets.contract import parse_contract
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.errors import DqError
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.rename import rename
from dq_assets.pipeline.verify import verify
from tests.lab import day, failed, finding

ORDERS = "name: orders\ncolumns: {order_id: integer, total: number}\nvolume: none\non_failure: {repeated: ignore}"
LINES = """
name: lines
columns: {id: integer, order_id: integer, amount: {type: number, max: 100}}
deduplicate: {key: id}
volume: none
reconcile: [{name: adds_up, by: order_id, sql: sum(amount), equals: {table: orders, column: total}}]
"""
HEADER = "id,order_id,amount"
WHY = "sum(amount) for each order_id must equal orders.total; "


def checked(folder, lines, totals, contract=LINES):
    (folder / "orders.csv").write_text("\n".join(["order_id,total", *totals]))
    (folder / "lines.csv").write_text("\n".join([HEADER, *lines]))
    return dq_assets.check(parse_contract(contract), folder / "lines.csv", references=folder)


def reasons(result):
    rows = result.quarantined
    return {
        int(id): [text.removeprefix(WHY) for text in texts] for id, texts in zip(rows.id, rows._messages, strict=True)
    }


def test_every_row_of_a_group_that_does_not_add_up_is_told_why(tmp_path):
    lines = ["1,1,0.1", "2,1,0.2", "2,1,0.2", "3,2,5", "4,2,5.01", "5,3,1", "6,4,1", "7,5,1", "8,,1", "9,6,"]
    lines += ["10,7,1", "11,7,200", "12,8,-1e40", "13,8,1", "14,9,4"]
    totals = ["1,0.30000000000000004", "2,10", "4,1", "4,2", "5,", "6,0", "7,201", "8,1", "9,4", "9,4.00"]
    result = checked(tmp_path, lines, totals)
    assert reasons(result) == {
        3: ["its group gives 10.01, and the total is 10"],
        4: ["its group gives 10.01, and the total is 10"],
        5: ["orders does not have its group"],
        6: ["orders has several totals for its group: 1 and 2"],
        7: ["orders has no total for its group"],
        8: ["it has no order_id"],
        9: ["its group gives no value, and the total is 0"],
        10: ["its group gives 1, and the total is 201"],
        11: ["amount must be at most 100; found '200'"],
        12: ["a value in its group cannot be added up"],
        13: ["a value in its group cannot be added up"],
    }
    found = finding(result.report, "adds_up")
    assert found.evidence == {"failed": 10, "rows": 14}
    assert "line 5. For the first, its group gives 10.01, and the total is 10. A group" in found.message
    assert "10.01" not in found.without_values().message


@pytest.mark.parametrize(
    ("old", "new", "quarantined"),
    [
        ("total}", "total}, tolerance: 0.01", [3]),
        ("total}", "total}, tolerance: 0.009", [1, 2, 3]),
        ("volume: none", "on_failure: {adds_up: warn}", []),
        ("sum(amount)", "'round(sum(amount * 3) / 3, 1)'", [3]),
        ("sum(amount)", "sum((amount * 2)::tinyint) / 2", [3]),
    ],
)
def test_tolerance_actions_and_arithmetic(tmp_path, old, new, quarantined):
    result = checked(tmp_path, ["1,1,5", "2,1,5.01", "3,2,99"], ["1,10", "2,98"], LINES.replace(old, new))
    assert (sorted(reasons(result)), finding(result.report, "adds_up").outcome) == (quarantined, "failed")


def test_decimals_are_exact_where_floating_point_is_not(tmp_path):
    contract = LINES.replace("{type: number, max: 100}", "'decimal(20,2)'")
    lines, totals = ["1,1,90071992547409.93", "2,2,90071992547409.93"], ["1,90071992547409.93", "2,90071992547409.94"]
    assert list(reasons(checked(tmp_path, lines, totals, contract))) == [2]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sum(amount)", "amount", "This is no aggregate"),
        ("by: order_id", "by: order", "`order` is not a column"),
        ("column: total", "column: order_id", "The total cannot be one of the `by` columns."),
        ("adds_up", "amount.range", "Another check is called `amount.range`."),
        ("total}", "total}, tolerance: -1", "tolerance"),
    ],
)
def test_mistakes_are_refused_when_the_contract_loads(old, new, words):
    with pytest.raises(DqError, match=words):
        parse_contract(LINES.replace(old, new))


def test_diff_and_odcs_know_the_rule():
    exact, loose = parse_contract(LINES), parse_contract(LINES.replace("total}", "total}, tolerance: 0.01"))
    assert [change.where for change in diff(exact, loose).changes] == ["rule adds_up"]
    assert parse_contract(to_odcs(loose)) == loose


@pytest.fixture
def shop(lab):
    lab.contract(ORDERS)
    lab.contract(LINES, feed="lines")
    return lab


def totals(lab, number, *lines):
    lab.deliver(number, lines, header="order_id,total")
    lab.run()


def deliver(lab, number, *lines):
    lab.deliver(number, lines, feed="lines", header=HEADER)
    return lab.run(feed="lines")[-1]


def published(lab):
    return [id for _, id in lab.accepted("lines")]


def decide(lab, kind, where, **values):
    with lab.gate("lines") as gate:
        return decide_rows(gate, kind, where, "checked", values)


@pytest.mark.slow
def test_a_change_of_the_other_feed_reaches_the_days_whose_rows_it_changes(shop):
    totals(shop, 1, "1,3", "2,9", "3,5", "4,1", "5,1")
    deliver(shop, 1, "1,1,1", "2,1,2")
    # A copy that differs counts in no sum, and its original is no less the one that stands for the key.
    deliver(shop, 2, "3,2,4", "3,2,5", "4,4,1")
    deliver(shop, 3, "5,3,5", "6,5,1")
    assert (published(shop), shop.project.upstream("lines")) == ([1, 2, 4, 5, 6], ["orders"])
    totals(shop, 1, "1,3", "2,8", "3,5", "4,1", "5,1", "6,1")
    assert shop.pending("lines") == []
    # A later total holds from its own day on.
    totals(shop, 2, "1,7", "2,4", "3,6")
    assert shop.pending("lines") == [day(2), day(3)]
    shop.run(feed="lines")
    assert (published(shop), shop.pending("lines")) == ([1, 2, 3, 4, 6], [])


@pytest.mark.slow
def test_a_day_that_is_held_keeps_only_the_rows_that_still_add_up_and_can_be_rebuilt(shop):
    totals(shop, 1, "1,5", "2,1")
    deliver(shop, 1, *(f"{id},1,1" for id in range(1, 6)), "6,2,1")
    totals(shop, 1, "1,6", "2,1")
    (report,) = shop.run(feed="lines")
    assert (report.verdict, failed(report)["quarantine_rate"], published(shop)) == ("held", "hold", [6])

    views = ["FROM accepted_lines ORDER BY ALL", "SELECT id, _messages FROM quarantined_lines ORDER BY ALL"]
    before = shop.sql(*views)
    totals(shop, 1, "1,5", "2,1")
    shutil.rmtree(shop.root / ".dq/rows")
    with shop.store(adopt=True) as store:
        verify(store, repair=True)
    assert shop.sql(*views) == before
    shop.run(feed="lines")
    assert published(shop) == [1, 2, 3, 4, 5, 6]


def test_a_line_that_loses_its_key_takes_its_group_out_of_a_held_day(shop):
    totals(shop, 1, "1,5", "2,1", "3,1")
    deliver(shop, 2, *(f"{id},1,1" for id in range(1, 6)), "6,2,1")
    deliver(shop, 1, "1,3,1")
    assert shop.accepted("lines") == [(1, 1), (2, 6)]


@pytest.mark.slow
def test_a_group_comes_back_when_its_rows_are_settled(shop):
    shop.contract(LINES + "max_quarantine_rate: 1", feed="lines")
    totals(shop, 1, "1,201", "2,6", "3,1", "4,9", "5,1")
    deliver(shop, 1, "1,1,1", "2,1,200", "3,2,1", "4,2,x", "5,2,y", "6,3,1", "7,3,1", "8,4,1", "9,5,1", "10,5,300")
    assert published(shop) == [9]
    decide(shop, "promote", "id = '2'")
    assert published(shop) == [1, 2, 9]
    # Neither correction is enough alone, so the first waits for the second.
    assert decide(shop, "promote", "id = '4'", amount="2")[0].waiting == {"adds_up": 1}
    assert decide(shop, "promote", "id = '5'", amount="3")[0].waiting == {}
    decide(shop, "discard", "id = '7'")
    decide(shop, "promote", "id = '8'")
    with pytest.raises(DqError, match="1 other row would fail adds_up, since their group adds up as it is"):
        decide(shop, "promote", "id = '10'")
    assert published(shop) == [1, 2, 3, 4, 5, 6, 8, 9]
    totals(shop, 1, "1,201", "2,6", "3,1", "4,1", "5,1")
    assert shop.pending("lines") == []


def test_lint_and_rename_follow_the_other_feed(shop):
    with shop.store() as store:
        rename(store, "orders", "sales")
    assert shop.project.upstream("lines") == ["sales"]
    shop.contract(LINES.replace("orders, column: total", "sales, column: totl"), feed="lines")
    assert lint_project(shop.root)[0].mistakes == [
        "contracts/lines.yml: adds_up: lines reconciles with sales.totl, which is no column of numbers. "
        "Did you mean `total`?"
    ]
