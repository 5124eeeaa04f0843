"""Metrics from the contract to the verdict, the profile and the report."""

from datetime import UTC, datetime

import pytest

import dq_assets
from dq_assets.authoring.diff import diff
from dq_assets.contract import parse_contract
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.defs.metadata import of_finding
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.report.page import render_report
from dq_assets.status.advice import next_steps
from tests.lab import day, failed, finding

SALES = """
name: orders
columns: {id: integer, country: string, amount: {type: "decimal(12,2)", max: 1000}}
deduplicate: {key: id}
volume: none
on_failure: {amount.drift: ignore, amount.values: ignore, country.drift: ignore}
"""
REVENUE = "metrics: [{name: revenue, sql: sum(amount), by: country}]"
HEADER = "id,country,amount"


def sell(lab, number, nl="2.50", header=HEADER):
    lines = [f"{number}{i:03},DE,1.{number:02}" for i in range(30)] + [f"{number}{i},NL,{nl}" for i in range(100, 120)]
    lab.deliver(number, lines, header=header)


def with_metric(keys):
    return parse_contract(f"{SALES}metrics: [{{name: m, {keys}}}]")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("sql: amount", "This is no aggregate"),
        ("sql: '1'", "This is no aggregate"),
        ("sql: sum(amount) + id", "This is no aggregate"),
        ("sql: sum(amont)", "`amont` is not a column; a text needs single quotes. Did you mean `amount`?"),
        ("sql: max(country)", "This gives a VARCHAR. It must give a number."),
        ("sql: sum(amount) * epoch(now())", "`now` would judge"),
        ("sql: sum(random())", "`random` would judge"),
        ("sql: count(uuidv7())", "`uuidv7`"),
        ("sql: \"(SELECT count(*) FROM read_csv('x.csv'))\"", "no subquery or window"),
        ("sql: \"count(*) FROM 'x.csv'\"", "syntax error"),
        ("sql: sum(amount) OVER ()", "no subquery or window"),
        ("sql: first(amount)", "`first` depends on the order of the rows"),
        ("sql: 'sum(amount), count(*)'", "Write one aggregate"),
        ("sql: count(*), by: contry", "`contry` is not a column. Did you mean `country`?"),
        ("sql: count(*), by: [id, id]", "A column is listed twice."),
        ("sql: count(*), min: 2, max: 1", "`min` is above `max`."),
        ("sql: count(*)}, {name: m, sql: sum(id)", "Another check is called `m`. Rename this metric."),
        ("sql: count(*)}, {name: volume, sql: sum(id)", "Another check is called `volume`."),
    ],
)
def test_mistakes_are_refused_when_the_contract_loads(keys, words):
    with pytest.raises(DqError) as refusal:
        with_metric(keys)
    assert words in str(refusal.value)


def test_diff_and_odcs_know_metrics():
    learnt, loose, tight = (with_metric(f"sql: sum(amount){bound}") for bound in ("", ", max: 9", ", max: 5"))
    pairs = [(parse_contract(SALES), learnt), (learnt, loose), (loose, tight), (tight, loose)]
    assert [diff(old, new).breaking for old, new in pairs] == [False, True, True, False]
    assert diff(loose, tight).changes[0].what == "m: sum(amount) is at most 9 -> sum(amount) is at most 5"
    assert parse_contract(to_odcs(tight)) == tight


@pytest.mark.parametrize(
    ("keys", "outcome", "start"),
    [
        ("sql: sum(amount), min: 2, max: 2", "passed", "m is 2; it must be from 2 to 2."),
        ("sql: 'avg((amount < 0)::int)', max: 0.05", "failed", "m is 0.5; it must be at most 0.05."),
        ("sql: count(*), by: [country, id], max: 0", "failed", "m for country and id `(null), 2` is 1;"),
        ("sql: avg(amount) FILTER (id > 9), min: 1", "skipped", "m has no value"),
        ("sql: sum(amount) FILTER (id > 9), min: 1", "failed", "m is 0; it must be at least 1."),
        ("sql: sum(amount) / count(*) FILTER (id > 9), max: 1", "failed", "m is infinite"),
        ("sql: sum(country::int), min: 1", "failed", "m cannot be computed from the day's rows: Could not convert"),
        ("sql: sum(amount)", "skipped", "There is no baseline outside a project."),
    ],
)
def test_fixed_bounds_need_no_project_and_see_only_passing_rows(tmp_path, keys, outcome, start):
    (tmp_path / "day.csv").write_text(f"{HEADER}\n1,NL,3\n1,NL,3\n2,,-1\n3,NL,5000\n")
    found = finding(dq_assets.check(with_metric(keys), tmp_path / "day.csv").report, "m")
    assert (found.outcome, found.message[: len(start)]) == (outcome, start)
    assert "NL" not in repr(found.without_values())


@pytest.mark.slow
def test_a_metric_that_is_added_later_holds_learns_and_plots(lab):
    lab.contract(SALES)
    for number in range(1, 8):
        sell(lab, number)
    lab.run()
    lab.contract(SALES.replace("country: string", "country: {allowed: [DE, NL]}") + REVENUE)
    sell(lab, 8, nl="0")
    (report,) = lab.run()
    found = finding(report, "revenue")
    assert failed(report) == {"revenue": "hold"}
    assert found.message.startswith("revenue for country `NL` is 0; about 50 is expected (")
    assert next_steps(report)[-1].command.endswith("--new-normal")
    assert {key: of_finding(found.without_values())[key] for key in ("observed", "expected", "observed: DE")} == {
        "observed": 0,
        "expected": 50,
        "observed: DE": 32.4,
    }
    with lab.gate() as gate:
        repair.release(gate, day(8), "NL is free now", new_normal=True)
    sell(lab, 9, nl="0")
    assert failed(lab.run()[0]) == {}
    with lab.store() as store:
        assert [list(a.profile.metrics.values()) for a in store.ledger.attempts("orders", day(7))] == [[]]
        page, private = (render_report(store, ["orders"], datetime.now(UTC), shown) for shown in (True, False))
    assert "<figcaption>NL</figcaption>" in page
    assert f"{day(8)}: 0, 50 expected" in page
    assert "`NL`" not in private
    assert ">NL<" not in private


def test_days_that_lacked_a_column_are_no_baseline_for_it(lab):
    lab.contract(SALES.replace("country: string, ", "").replace(", country.drift: ignore", ""))
    for number in range(1, 5):
        sell(lab, number)
    lab.run()
    lab.contract(SALES + "metrics: [{name: known, sql: count(country)}]")
    sell(lab, 5)
    assert finding(lab.run()[0], "known").message == "The baseline has 0 days to compare with; this check needs 3."


def test_the_profile_is_bounded_and_a_large_group_is_missed_among_many(lab):
    lab.contract(SALES + REVENUE)
    for number in range(1, 9):
        lines = [f"{number}{i:03},shop {i},1" for i in range(400)]
        lab.deliver(number, lines + [f"{number}{i},NL,5" for i in range(500, 540) if number < 8], header=HEADER)
    assert finding(lab.run()[-1], "revenue").message.startswith("revenue for country `NL` is 0, since it has no rows")
    with lab.store() as store:
        assert [len(*a.profile.metrics.values()) for a in store.ledger.attempts("orders")][-2:] == [250, 251]
