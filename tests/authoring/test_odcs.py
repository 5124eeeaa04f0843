import json

import pytest
from jsonschema import Draft201909Validator
from ruamel.yaml import YAML

from dq_assets import check
from dq_assets.contract import load_contract, parse_contract
from dq_assets.contract.document import Document
from dq_assets.contract.load import interpret
from dq_assets.contract.odcs.node import standard
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.errors import DqError
from tests.authoring.feeds import dq, shared, write

EVERYTHING = r"""
name: orders
version: "1.10"
description: "Orders: all of them"
owner: sales
delivery: {manifest: "m/{day:%d.%m.%Y}.json", timezone: Europe/Berlin, delimiter: "\t", null_values: [null, ""]}
columns:
  id: {type: integer, unique: true, min: -1, max: 1e6}
  Last Update: {type: datetime, nullable: false, format: ["%d.%m.%Y %H:%M", epoch], min: 2020-01-01}
  land: {allowed: [NO, 007, on, "10:30", "null"], aliases: [country], since: 2026-01-01, description: Where}
  price: {type: "decimal(12,2)", min: 0.50, allowed: [0.50, 1]}
  code: {pattern: 'a|\d{2}', min_length: 0, max_length: 4}
  paid: {type: boolean, allowed: [true]}
  more: json
deduplicate: {key: [land, id], lookback_days: 0}
event_time: Last Update
referential_integrity:
  - {column: [land, code], references: {table: places, column: [a, b]}}
  - {column: id, references: {table: ids, column: Order No}}
rules: [{name: cheap, sql: "price < 5 -- for now", description: Cheap}]
freshness: {column: Last Update, max_age_hours: 1.5}
volume: {band: 0.2}
shares: [land]
holidays: [DE-BY, 2026-11-27]
policy: block
on_failure: {cheap: ignore, land.allowed: warn}
source: {url: "https://api.example.com/?d={day}", headers: {Authorization: "Bearer ${TOKEN}"}, page: {start: 0}}
"""
FOREIGN = """
apiVersion: v3.1.0
kind: DataContract
id: x
version: 2.0.0
status: active
schema:
  - name: orders
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - name: status
        physicalName: st
        logicalType: string
        quality: [{metric: invalidValues, arguments: {validValues: [new, NO]}, mustBe: 0}]
      - {name: code, logicalType: string, logicalTypeOptions: {pattern: "^A", format: email}}
      - name: amount
        logicalType: number
        physicalType: decimal(8,2)
        logicalTypeOptions: {exclusiveMinimum: 0, maximum: 100}
        quality:
          - {type: sql, name: odd, query: "SELECT COUNT(*) FROM {object} WHERE {property} = 13", mustBe: 0}
          - {type: sql, name: mean, query: "SELECT count(*) FROM orders WHERE amount > (SELECT 1)", mustBe: 0}
          - {metric: nullValues, mustBeLessThan: 5, unit: percent}
      - {name: sold, logicalType: date, required: true, logicalTypeOptions: {format: dd/MM/yyyy}}
slaProperties:
  - {property: latency, value: 2, unit: d, element: orders.sold}
  - {property: frequency, value: 1, unit: d}
  - {property: retention, value: 3, unit: y}
tags: [finance]
"""
ROWS = "id,st,code,amount,sold\n" + "".join(
    f"{row},01/02/2026\n"
    for row in ["1,NO,Ab,5", "1,NO,Ab,5", "2,old,A,5", "3,new,bA,5", "4,new,A,0", "5,new,A,13", ",new,A,1"]
)


@pytest.mark.parametrize("text", [EVERYTHING, "{name: a, columns: {a: }}"])
def test_an_export_passes_the_standards_schema_and_reads_back_whole(text, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    contract = parse_contract(text)
    exported = to_odcs(contract)
    Draft201909Validator(standard()).validate(YAML(typ="safe").load(exported))
    loaded = interpret(Document.parse(exported, "x.odcs.yaml"))
    assert (loaded.contract, loaded.unenforced) == (contract, [])
    assert "hunter2" not in exported


@pytest.mark.parametrize(
    "kind", ["updates: {key: [a, b], version: v, deleted: a = 'x'}", "snapshots: {key: [a, b], max_lost: 0.5}"]
)
def test_updates_and_snapshots_read_back_whole(kind):
    contract = parse_contract(f"name: feed\ncolumns: {{a: {{nullable: false}}, b: string, v: integer}}\n{kind}")
    assert parse_contract(to_odcs(contract)) == contract


def test_the_standards_own_fields_of_an_export_are_the_ones_in_force():
    exported = to_odcs(parse_contract("{name: a, columns: {a: {allowed: [old], max_length: 3}}}"))
    column = parse_contract(exported.replace("old", "new").replace("maxLength: 3", "maxLength: 4")).columns["a"]
    assert (column.allowed, column.max_length) == (["new"], 4)


def test_a_foreign_document_is_enforced(tmp_path):
    result = check(write(tmp_path / "c.yaml", FOREIGN), write(tmp_path / "a.csv", ROWS), as_of="2026-02-02")
    assert list(result.quarantined["_failed_rules"]) == [
        ["status.allowed"],
        ["code.pattern"],
        ["amount_exclusive_min"],
        ["odd"],
        ["id.not_null"],
    ]
    assert (result.counts.duplicates, str(result.held["sold"][0])) == (1, "2026-02-01")
    assert load_contract(tmp_path / "c.yaml").freshness.max_age_hours == 48
    assert load_contract(tmp_path / "c.yaml").retention_days == 1096


@pytest.mark.slow
def test_what_is_not_enforced_is_listed(tmp_path):
    write(tmp_path / "contracts/orders.odcs.yaml", FOREIGN)
    done = dq(tmp_path, "status", "orders", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])
    assert done.stderr == (
        "contracts/orders.odcs.yaml: not enforced: code: format (line 15); quality mean (line 22); "
        "amount: quality nullValues (line 23); SLA frequency (line 27). `dq lint` says why.\n"
    )
    done = dq(tmp_path, "lint")
    assert (done.returncode, done.stderr, done.stdout.count("not enforced")) == (0, "", 4)
    assert "only describe the data: tags." in done.stdout
    write(tmp_path / "contracts/orders.odcs.yaml", FOREIGN.replace("v3.1.0", "v2"))
    assert "Only version 3" in dq(tmp_path, "status", "orders").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("required: true", "requird: true", r"c:24: .*Did you mean `required`"),
        ("maximum: 100", "maximun: 100", r"c:19: .*Did you mean `maximum`"),
        ("maximum: 100", "maximum: lots", r"c:19: .*`lots` is not a value of type decimal"),
        ("logicalType: integer", "logicalType: int", r"c:10: .*`int` is not a logical type"),
        ("metric: nullValues", "metric: nulValues", r"c:23: .*Did you mean `nullValues`"),
        ("{name: id, logicalType: integer, primaryKey: true}", "id", r"c:10: .*Expected `name: value` pairs"),
        ("required: true", "required: ", r"c:24: .*required: Nothing follows"),
        ("[new, NO]", "", r"c:14: .*validValues: Nothing follows"),
        (
            "tags: [finance]",
            "customProperties: [{property: dq.delivery, value: {files: }}]",
            r"c:29: .*Nothing follows",
        ),
        ('"^A"', '"^[A"', r"c:15: .*missing \]"),
        ("v3.1.0", "v2.2.2", r"c:2: apiVersion: Only version 3"),
        ("tags: [finance]", "customProperties: [{property: dq.polcy, value: block}]", r"c:29: .*`policy`"),
    ],
)
def test_mistakes_point_into_the_document(old, new, message):
    with pytest.raises(DqError, match=message):
        parse_contract(FOREIGN.replace(old, new), "c")


@pytest.mark.parametrize("pattern", ["^(?!B)", "(?<=A)b", r"(a)\1", "a++"])
def test_a_pattern_that_needs_more_than_re2_is_listed(pattern):
    rule = f"{{metric: invalidValues, arguments: {{pattern: '{pattern}'}}, severity: warning}}"
    text = FOREIGN.replace('"^A"', f"'{pattern}'").replace(
        "{metric: nullValues, mustBeLessThan: 5, unit: percent}", rule
    )
    loaded = interpret(Document.parse(text, "c"))
    listed = [(item.line, item.what) for item in loaded.unenforced if "RE2" in item.why]
    assert listed == [(15, "code: pattern"), (23, "amount: pattern")]
    assert (loaded.contract.columns["code"].pattern, loaded.contract.columns["amount"].max) == (None, "100")
    assert [rule.name for rule in loaded.contract.rules] == ["amount_exclusive_min", "odd"]


def test_each_of_the_standards_examples_loads_or_is_refused_with_the_cause():
    outcomes = []
    for path in sorted(shared("odcs").glob("*.yaml")):
        try:
            contract = load_contract(path)
        except DqError as error:
            outcomes.append(next(cause for cause in ("describes no columns", "is one table") if cause in str(error)))
        else:
            assert parse_contract(to_odcs(contract)) == contract
            outcomes.append("loads")
    assert [outcomes.count(kind) for kind in ("loads", "describes no columns", "is one table")] == [10, 6, 2]


def test_the_files_name_chooses_among_tables():
    assert load_contract(shared("odcs") / "all-schema-types.odcs.yaml", "AnObject.odcs.yaml").name == "AnObject"
