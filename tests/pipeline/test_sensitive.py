"""Marked values are planted in every kind of failure, and looked for in all that is stored and shown."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import dq_assets
from dq_assets.authoring.diff import diff
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.cli.app import app
from dq_assets.contract import parse_contract
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.defs import metadata
from dq_assets.ledger.values import with_values
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.report.page import render_report
from tests.lab import day, failed, finding

STAFF = """
name: orders
columns:
  id: integer
  person: {max_length: 30, MARK}
  status: {allowed: [new, paid]}
  team: {type: string, MARK}
  salary: {type: integer, max: 9000000, MARK}
  shop: string
  note: string
deduplicate: {key: id}
shares: [team, shop]
metrics: [{name: best, sql: max(salary), by: team, max: 7000000}]
volume: none
on_failure: {salary.values: ignore, team.values: ignore, shop.values: ignore, team.share: warn, best: warn}
"""
HEADER = "id,person,status,team,salary,shop,note"
# Sensitive values have the first, or are a salary. Other values have the second.
SECRET, PLAIN = "Qzx", "Wvk"
SALARIES = ["7654321", "7,654,321", "7.65432e", "9876543"]


def contract(sensitive=True):
    return STAFF.replace("MARK", f"sensitive: {str(sensitive).lower()}")


def staff(number, salary=None, teams="ab", shops="ab"):
    return [
        f"{number}{i:02},Ann Qzx{chr(97 + i % 26)},new,Qzxteam{teams[i % len(teams)]},{salary or 50000 + i},"
        f"Wvkshop{shops[i // 2 % len(shops)]},"
        for i in range(40)
    ]


FAULTY = [
    "901,Ann Qzxa,Wvkstatus,Qzxteama,50000,Wvkshopa,call ann qzxa or Ann Qzxb",
    f"902,Bo Qzx{'long' * 9},new,Qzxteama,9876543,Wvkshopa,",
    "903,paid,Cy Qzxswapped,Qzxteama,50000,Wvkshopa,",
    "904,Di Qzxragged,new",
    "Ed Qzxshifted,new,Qzxteama,50000,Wvkshopa,,",
    "905,Ann Qzxa,gone,Qzxteama,50000,Wvkshopa,write to qzx@example.org",
]


@pytest.fixture(scope="module", params=["always", "later"])
def planted(request, new_lab):
    """Day 8 drifts, loses two groups and has faulty rows. Day 9 has no header, and day 10 has a value for a key."""
    lab = new_lab()
    lab.contract(contract(sensitive=request.param == "always"))
    for number in range(1, 8):
        lab.deliver(number, staff(number), header=HEADER)
    lab.deliver(8, staff(8, 7654321, "a", "a") + FAULTY, header=HEADER)
    lab.deliver(9, staff(9), header="1,Flo Qzxfirst,status,Qzxteama,7654321,Wvkshopa,x")
    lab.write(f"landing/orders/{day(10)}/a.jsonl", '{"id": 1, "Gus Qzxkey": 2}\n{"id": 2, "person": "Qzxcut\n')
    lab.manifest(10, {"a.jsonl": 2})
    lab.run()
    lab.contract(contract())
    with lab.gate():
        lab.marked = request.param
    lab.announce()
    return lab


def dq(lab, monkeypatch, *arguments):
    monkeypatch.setenv("DQ_PROJECT", str(lab.root))
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code in (0, 1) and isinstance(result.exception, SystemExit | None), result.exception
    return result.output


def leaks(text, marks):
    return [mark for mark in marks if mark.lower() in text.lower()]


def test_no_value_is_stored_outside_the_rows_and_the_archive(planted):
    state = planted.root / ".dq"
    files = [p for p in state.rglob("*") if p.is_file() and p.relative_to(state).parts[0] not in ("rows", "archive")]
    assert {"ledger.sqlite", "warehouse.duckdb", "alerts.jsonl"} <= {path.name for path in files}
    # The warehouse compresses its text, so its tables are read too.
    tables = planted.sql(*(f"FROM dq_findings.{name}" for name in ("plain", "parts", "places")), "FROM decisions")
    stored = {path.name: path.read_bytes().decode("latin-1") for path in files} | {"tables": str(tables)}
    # A profile keeps a number that half of a day's rows share, unless its column is sensitive.
    marks = [SECRET, PLAIN, *SALARIES[planted.marked == "later" :]]
    assert {name: found for name, text in stored.items() if (found := leaks(text, marks))} == {}
    quotes = "".join(path.read_text() for path in state.glob("rows/*/*.json"))
    assert leaks(quotes, [SECRET, PLAIN]) == ([PLAIN] if planted.marked == "always" else [SECRET, PLAIN])


def test_sensitive_values_are_shown_nowhere_and_the_others_are(planted, monkeypatch):
    shown = [dq(planted, monkeypatch, "show", "orders", day(n), "--all") for n in (8, 9, 10)]
    shown += [dq(planted, monkeypatch, "status", "--json"), str(planted.sql("FROM findings"))]
    shown.append(dq(planted, monkeypatch, "discard", "orders", "--where", "true", "--reason", "x", "--dry-run"))
    with planted.store() as store:
        shown.append(render_report(store, ["orders"], datetime.now(UTC)))
        quiet = render_report(store, ["orders"], datetime.now(UTC), with_values=False)
        reports = store.ledger.reports("orders")
    quiet += str([(metadata.of_day(report), list(map(metadata.of_finding, report.findings))) for report in reports])
    assert [leaks(text, [SECRET, *SALARIES]) for text in shown] == [[]] * len(shown)
    assert leaks(quiet, [SECRET, PLAIN, *SALARIES]) == []
    assert "shop `Wvkshopb` has no rows" in shown[0] and "Wvkstatus" in shown[0]
    assert "salary has drifted: its median is above what is usual." in shown[0]
    assert planted.sql("SELECT person FROM quarantined_orders WHERE id = '901'") == [("Ann Qzxa",)]


@pytest.mark.storage
def test_the_view_says_what_the_terminal_does_and_a_row_that_is_gone_is_not_shown(lab):
    lab.deliver(1, ["1,new,1", "2,Wvka,1", "3,Wvka,1", "4,Wvkb,x", "5,new"])
    lab.deliver(2, ["1,new,1"], header="Wvkc,status,7")
    reports = lab.run()
    assert "Found 'Wvka' (2 times), 'Wvkb'." in finding(reports[0], "status.allowed").message
    assert "`Wvkc`" in finding(reports[1], "schema").message
    viewed = lab.sql("SELECT message, evidence, samples FROM findings")
    assert [(message, json.loads(evidence), json.loads(samples)) for message, evidence, samples in viewed] == [
        (found.message, found.evidence, found.samples) for report in reports for found in report.findings
    ]
    with lab.store() as store:
        keys = store.files.sizes("rows/orders")
        for key in (key for key in keys if key.endswith(".json")):
            store.files.delete(key)
        assert leaks(str(lab.sql(f"FROM findings WHERE day = '{day(2)}'")), [PLAIN]) == []
        for key in keys:
            store.files.delete(key)
        gone = with_values(store, store.ledger.reports("orders"))
    assert [report.to_json() for report in gone] == [report.without_values().to_json() for report in reports]


def test_a_channel_gets_values_when_it_is_sent_to_and_none_that_is_sensitive(lab, web):
    lab.contract(contract())
    lab.settings(f"alerts: [{{webhook: '{web.url}', include_values: true}}]")
    lab.deliver(1, staff(1) + FAULTY[:1], header=HEADER)
    lab.run()
    lab.announce()
    assert leaks(web.requests[0].body.decode(), [SECRET, PLAIN]) == [PLAIN]


def test_what_a_person_typed_about_a_sensitive_column_is_hidden(lab, monkeypatch):
    lab.contract(contract())
    lab.deliver(1, staff(1) + FAULTY[:2], header=HEADER)
    lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "promote", "person LIKE 'Bo Qzx%'", "shortened", {"person": "Bo Qzx", "note": "Wvk"})
        decide_rows(gate, "discard", "id = '901'", "unknown")
    with lab.store() as store:
        page = render_report(store, ["orders"], datetime.now(UTC))
    history = dq(lab, monkeypatch, "history", "--json")
    assert leaks(page + history + str(lab.sql("FROM decisions")), [SECRET]) == []
    assert [(e["details"]["where"], e["details"].get("values")) for e in json.loads(history)[1:]] == [
        ("(hidden)", {"person": "(hidden)", "note": "Wvk"}),
        ("id = '901'", None),
    ]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_check_hides_them_in_every_format(tmp_path, ending):
    lines = [line.split(",") for line in staff(1) + FAULTY if line.count(",") == HEADER.count(",")]
    frame, path = pd.DataFrame(lines, columns=HEADER.split(",")), tmp_path / f"a.{ending}"
    if ending == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, {"xlsx": "to_excel"}.get(ending, f"to_{ending}"))(path, index=False)
    result = dq_assets.check(parse_contract(contract()), path)
    assert {"id.type", "person.length", "status.allowed", "salary.range"} <= set(failed(result.report))
    assert leaks(json.dumps(result.to_json()), [SECRET, PLAIN, *SALARIES]) == [PLAIN]
    assert "Ann Qzxa" in set(result.quarantined["person"])


def test_a_row_in_place_of_the_header_is_a_value(tmp_path):
    (tmp_path / "a.csv").write_text("Wvk,status,Wvk\nBo,new,1\n")
    columns = {"name": "a", "columns": dict.fromkeys(["person", "status", "amount"], "string")}
    found = finding(dq_assets.check(parse_contract(json.dumps(columns)), tmp_path / "a.csv").report, "schema")
    assert "`Wvk`" in found.message and "Wvk" not in json.dumps(found.without_values().to_json())


def test_inference_marks_personal_data_and_copies_none_of_it(tmp_path):
    personal = {
        "a": "qzx{i}@example.org",
        "b": "+49 30 555010{i}",
        "c": "DE89370400440532013000",
        "d": "4111 1111 1111 1111",
        "e": "10.1.2.{i}",
        "f": "1{i} Qzx Street",
        "g": "Anna Qzx{letter}",
        "Last Name": "Qzx{letter}",
        "name": "Qzx{letter}",
        "date_of_birth": "1980-01-1{i}",
        "salary": "5000{i}",
    }
    plain = {"id": "{n}", "email_status": "sent{letter}", "app_version": "1.2.3.{i}", "product": "Blue Shirt"}
    plain["state"] = "open{letter}"
    rows = [[v.format(n=n, i=n % 3, letter="abc"[n % 3]) for v in (personal | plain).values()] for n in range(60)]
    rows[0][-6:-4] = "Qzxstray", "Qzxshifted"
    (path := tmp_path / "a.csv").write_text("\n".join(map(",".join, [personal | plain, *rows])) + "\n")
    inferred = infer_contract("staff", [path], Path(tmp_path))
    found = parse_contract(inferred.text)
    assert (found.sensitive, found.columns["state"].allowed) == (set(personal), ["opena", "openb", "openc"])
    assert leaks(inferred.text + str(inferred.doubts), [SECRET]) == []


def test_diff_and_odcs_know_the_key():
    before, after = parse_contract(contract(sensitive=False)), parse_contract(contract())
    assert to_odcs(after).count("classification: restricted") == 3
    assert parse_contract(to_odcs(after)).sensitive == after.sensitive == {"person", "team", "salary"}
    assert str(diff(before, after)).count("Its values leave messages") == 3


def test_a_sensitive_total_of_another_feed_is_not_quoted(lab):
    lab.contract("name: orders\ncolumns: {id: integer, pay: {type: integer, sensitive: true}}\nvolume: none")
    total = "reconcile: [{name: adds_up, by: id, sql: sum(part), equals: {table: orders, column: pay}}]"
    lab.contract(f"name: lines\ncolumns: {{id: integer, part: integer}}\nvolume: none\n{total}", "lines")
    lab.deliver(1, ["1,7654321"], header="id,pay")
    lab.deliver(1, ["1,5"], "lines", "id,part")
    lab.run()
    (report,) = lab.run(feed="lines")
    assert "adds_up" in failed(report) and leaks(json.dumps(report.to_json()), SALARIES) == []


@pytest.mark.parametrize(
    ("delivery", "other", "said"),
    [
        ({}, [["id", "person"], [2, "Bo Qzxb"]], "the table (no. 1 (name hidden), no. 2 (name hidden), `Refunds`)"),
        ({"sheet": "Orders"}, [["a"]], "It has no. 1 (name hidden), no. 2 (name hidden), `Refunds`."),
        ({}, [[2, "Bo Qzxb"]], "the sheet no. 1 (name hidden) in no. 2 (name hidden), `Refunds`, which"),
    ],
)
def test_a_sheet_that_is_named_after_a_person_is_given_by_its_number(tmp_path, delivery, other, said):
    sheets = {"qzxa": [["id", "person"], [1, "Ann Qzxa"]], "Bo Qzxb": other, "Refunds": other}
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=title, header=False, index=False)
    spec = {"name": "a", "columns": {"id": "integer", "person": {"sensitive": True}}, "delivery": delivery}
    result = dq_assets.check(parse_contract(json.dumps(spec)), tmp_path / "a.xlsx")
    assert said in finding(result.report, "readable").message and leaks(json.dumps(result.to_json()), [SECRET]) == []


@pytest.mark.parametrize(
    ("last", "said"),
    [("9,7654321,x", "has 1 row, and does not agree with its trailer."), ("9,5,", "has 1 row; its trailer says 5.")],
)
def test_the_last_row_of_a_cut_file_is_not_quoted_as_its_trailer(tmp_path, last, said):
    (tmp_path / "a.csv").write_text(f"id,pay,note\n8,1,x\n{last}\n")
    columns = {"id": "integer", "pay": {"type": "integer", "sensitive": True}, "note": "string"}
    spec = {"name": "a", "columns": columns, "delivery": {"footer": {"starts": "9", "rows": 2}}}
    result = dq_assets.check(parse_contract(json.dumps(spec)), tmp_path / "a.csv")
    assert said in finding(result.report, "manifest").message and leaks(json.dumps(result.to_json()), SALARIES) == []


def test_columns_that_change_places_in_a_whole_file_show_no_value(lab):
    columns = "id: integer, person: {sensitive: true}, salary: {type: integer, sensitive: true}, land: string"
    lab.contract(f"name: orders\ncolumns: {{{columns}}}\nvolume: none\non_failure: {{repeated: ignore}}")
    orders = ["{i},{person},{salary},{land}"] * 6 + ["{i},{land},{salary},{person}", "{i},{salary},{land},{person}"]
    for number, order in enumerate(orders, 1):
        lines = [
            order.format(
                i=10**6 * number + i, person=f"Ann Qzx{'abcde'[i % 5]}", salary=50000 + i, land="DF"[i % 2] + "E"
            )
            for i in range(60)
        ]
        lab.deliver(number, lines, header="id,person,salary,land")
    *_, swapped, shifted = reports = lab.run()
    assert finding(swapped, "person.values").samples[0]["land"] == "(hidden)"
    assert finding(shifted, "salary.type").samples[0]["id"] == "8000000"
    assert leaks(json.dumps([report.to_json() for report in reports]), [SECRET, "50001"]) == []
