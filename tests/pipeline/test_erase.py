"""`dq erase`. Ann's address has `annmark` in it, and her other values `annname`."""

import gzip
import io
import json
import shutil
import subprocess
import sys
import zipfile
from hashlib import sha256
from itertools import count

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dq_assets.cli.app import looking_at
from dq_assets.destinations.views import query
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.erase import command
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.verify import verify
from tests.lab import day
from tests.pipeline.dying import DYING
from tests.searching import holding

ANN = "annmark@example.com"
QUIET = "volume: none\nmax_quarantine_rate: 1\n"
PEOPLE = f"""
name: orders
columns:
  id: {{type: integer, nullable: false}}
  email: {{pattern: '[^@]+@[^@]+'}}
  name: string
  amount: {{type: integer, min: 0}}
deduplicate: {{key: id}}
{QUIET}"""
COLUMNS = ["id", "email", "name", "amount"]
HEADER = ",".join(COLUMNS)
VIEWS = [
    "SELECT * EXCLUDE (_attempt) FROM accepted_orders ORDER BY _day, _file, _line",
    *(f"FROM {view}_orders ORDER BY _day, _file, _line" for view in ("raw", "duplicates", "held")),
    "SELECT _day, _file, _line, _payload, _failed_rules, _status FROM quarantined_orders ORDER BY ALL",
]


def people(number):
    """Ann has a good row, its copy and a bad row. Jo's address ends as hers does."""
    n = 10 * number
    return [
        [n, "bob@example.com", "Bob", 1],
        [n + 1, ANN, "annname", 2],
        [n + 2, "jo.annmarx@example.com", "Jo", -3],
        [n + 1, ANN, "annname", 2],
        [n + 3, f" {ANN.upper()}", "annname", -4],
        [n + 4, "cy@example.com", "Cy", 5],
    ]


def lines(rows):
    return [",".join(map(str, row)) for row in rows]


def as_csv(rows):
    return "".join(f"{line}\n" for line in [HEADER, *lines(rows)]).encode()


def records(rows):
    return [dict(zip(COLUMNS, row, strict=True)) for row in rows]


def saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def as_xlsx(rows):
    book = openpyxl.Workbook()
    for row in [COLUMNS, *rows]:
        book.active.append(row)
    return saved(book.save)


def as_zip(rows):
    def write(stream):
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as bundle:
            bundle.writestr("orders.csv", as_csv(rows))

    return saved(write)


FORMATS = {
    "a.csv": as_csv,
    "a.csv.gz": lambda rows: gzip.compress(as_csv(rows)),
    "utf16.csv": lambda rows: as_csv(rows).decode().encode("utf-16"),
    "a.jsonl": lambda rows: "".join(f"{json.dumps(record)}\n" for record in records(rows)).encode(),
    "a.json": lambda rows: json.dumps(records(rows), indent=1).encode(),
    "a.parquet": lambda rows: saved(lambda stream: pq.write_table(pa.Table.from_pylist(records(rows)), stream)),
    "a.xlsx": as_xlsx,
    "a.zip": as_zip,
}


def land(lab, number, name, content, rows=None):
    lab.remove(number)
    lab.write(f"landing/orders/{day(number)}/{name}", content)
    entry = {"name": name, "sha256": sha256(content).hexdigest()} | ({"rows": rows} if rows else {})
    lab.write(f"manifests/orders/{day(number)}.json", json.dumps({"files": [entry]}))


def erase(lab, matches=None, **options):
    with lab.store() as store:
        return command.erase(
            store, matches or {"email": [ANN]}, f"{ANN} asked for it", who="dpo", **{"force": True} | options
        )


def left(lab):
    return holding(lab.root / ".dq", "annmark", "annname")


def without_ann(views):
    return [[row for row in view if "annmark" not in str(row).lower()] for view in views]


def verdicts(lab):
    return lab.sql("SELECT feed, day, verdict, delivered FROM days WHERE is_latest ORDER BY ALL")


def rebuild(lab):
    shutil.rmtree(lab.root / ".dq/rows")
    with lab.store() as store:
        assert [problem for problem in verify(store, repair=True) if not problem.mended] == []


@pytest.mark.slow
def test_no_byte_is_left_in_any_format_or_failure_and_no_other_row_changes(lab):
    lab.contract(PEOPLE + "on_failure: {repeated: ignore}")
    for number, (name, write) in enumerate(FORMATS.items(), 1):
        land(lab, number, name, write(people(number)), rows=6)
    garbled = [[91, ANN, "annname", 1, "too many"], [92, "annname", ANN, 1], [93, "x"], *people(10)]
    land(lab, 10, "garbled.csv", as_csv(garbled))
    land(lab, 11, "short.csv", as_csv(people(11)), rows=7)
    land(lab, 12, "renamed.csv", as_csv(people(12)).replace(b"email", b"mail"))
    land(lab, 13, "unclosed.csv", as_csv([[1, ANN, '"annname', 1], *people(13)]))
    land(lab, 15, "superseded.csv", as_csv(people(15)))
    lab.run()
    land(lab, 15, "corrected.csv", as_csv(people(15)[:1]))
    lab.run()
    with lab.gate() as gate:
        decide_rows(
            gate,
            "promote",
            f"id = '13' AND name = 'annname' OR email = '{ANN}!'",
            f"{ANN} rang",
            {"amount": "4", "name": "annname"},
        )
        decide_rows(gate, "discard", "id = '12'", "not ours")
    before, judged = lab.sql(*VIEWS), verdicts(lab)
    assert len(left(lab)) > 30

    assert erase(lab, dry_run=True).taken[0].days[day(2)] == {"accepted": 1, "duplicate": 1, "quarantined": 1}
    assert lab.sql(*VIEWS) == before
    assert erase(lab).remains == []
    assert left(lab) == []
    assert lab.sql(*VIEWS) == without_ann(before) and verdicts(lab) == judged
    counted = "SELECT day(day), erased FROM days WHERE delivered = accepted + duplicates + quarantined + held + erased"
    assert lab.sql(f"{counted} AND is_latest AND day(day) <= 12 ORDER BY 1") == [
        *((n, 3) for n in range(1, 9)),
        (10, 5),
        (11, 3),
        (12, 3),
    ]
    assert lab.sql("SELECT who, reason, details ->> 'rows' FROM decisions WHERE kind = 'erase' AND day(day) = 2") == [
        ("dpo", "[erased] asked for it", "3")
    ]
    with lab.store() as store, query(store, 1) as past:
        assert past.execute("SELECT id FROM accepted_orders ORDER BY 1").fetchall() == [(10,), (14,)]

    # Nothing brings her back: not a rebuild, a replay, the landed files, or the archive mended from those.
    assert lab.pending() == []
    rebuild(lab)
    with lab.gate() as gate:
        for number in [*range(1, 9), 10, 11, 12, 13, 15]:
            repair.replay(gate, day(number))
    lab.run(2, 7, 10, 13)
    shutil.rmtree(lab.root / ".dq/archive")
    with lab.store() as store:
        verify(store, repair=True)
    assert left(lab) == []
    assert lab.sql(*VIEWS) == without_ann(before) and verdicts(lab) == judged


@pytest.mark.slow
def test_a_row_that_was_taken_for_the_header_costs_the_other_rows_nothing(lab):
    lab.contract(PEOPLE)
    land(lab, 1, "a.csv", as_csv(people(1)[1:]).partition(b"\n")[2])
    lab.run()
    erase(lab)
    land(lab, 2, "a.csv", as_csv(people(2)[1:]).partition(b"\n")[2])
    lab.run()
    assert lab.sql("SELECT day(_day), _line FROM held_orders ORDER BY ALL") == [(1, 2), (1, 5), (2, 2), (2, 5)]
    assert left(lab) == []
    lab.contract(PEOPLE + "delivery: {header: false}")
    lab.run(1)
    with lab.gate() as gate:
        repair.replay(gate, day(2))
    assert (lab.accepted(), left(lab)) == ([(1, 14), (2, 24)], [])


def test_a_later_delivery_is_compared_with_its_manifest_whole_and_then_loses_the_rows(lab):
    lab.contract(PEOPLE + "delivery: {later_files: replace}")
    assert erase(lab).taken[0].rows == 0
    lab.contract(PEOPLE.replace("email: {", "mail: {aliases: [email], ") + "delivery: {later_files: replace}")
    land(lab, 1, "b.csv", as_csv([*people(1), [9, ANN]]), rows=7)
    land(lab, 2, "b.csv", as_csv(people(2)[1:2]), rows=1)
    lab.write(f"landing/orders/{day(1)}/a.csv", as_csv(people(3)))
    assert [(r.verdict, r.counts.accepted, r.counts.erased) for r in lab.run()] == [
        ("accepted", 2, 4),
        ("accepted", 0, 1),
    ]
    assert left(lab) == [] and lab.accepted() == [(1, 10), (1, 14)]


@pytest.mark.slow
def test_rows_that_refer_to_an_erased_one_or_add_up_with_it_stay(lab):
    lab.contract(PEOPLE.replace("deduplicate", "snapshots") + "on_failure: {repeated: ignore}")
    lab.contract(
        f"""
name: lines
columns: {{line: integer, id: integer, amount: integer, payer: string}}
referential_integrity: [{{column: id, references: {{table: orders, column: id}}}}]
reconcile: [{{name: adds_up, by: id, sql: sum(amount), equals: {{table: orders, column: amount}}}}]
{QUIET}""",
        "lines",
    )
    lab.deliver(1, lines(people(1)), header=HEADER)
    lab.deliver(1, ["1,11,2,x", f"2,14,2,{ANN}", "3,14,3,x", "4,99,1,x"], "lines", "line,id,amount,payer")
    lab.run(), lab.run(feed="lines")
    erase(lab, {"email": [ANN], "payer": [ANN]})
    assert lab.pending("lines") == []
    rebuild(lab)
    lab.deliver(2, lines(people(1)), header=HEADER)
    lab.deliver(2, ["5,11,2,x"], "lines", "line,id,amount,payer")
    lab.run(), lab.run(1, 2, feed="lines")
    assert lab.sql("SELECT line FROM accepted_lines ORDER BY 1") == [(1,), (3,), (5,)]
    assert lab.sql("SELECT id FROM current_orders ORDER BY 1") == [(10,), (14,)] and left(lab) == []


def test_an_earlier_version_does_not_take_the_place_of_an_erased_one(lab):
    lab.contract(PEOPLE.replace("deduplicate: {key: id}", "updates: {key: id, version: amount}"))
    lab.deliver(1, ["1,old@example.com,annname,2", f"2,{ANN},annname,1", "3,cy@example.com,Cy,1"], header=HEADER)
    lab.deliver(2, [f"1,{ANN},annname,3", "2,bob@example.com,Bob,2"], header=HEADER)
    lab.run()
    erase(lab)
    lab.deliver(3, ["1,old@example.com,annname,1", "4,di@example.com,Di,1"], header=HEADER)
    lab.run()
    assert lab.sql("SELECT id, name FROM current_orders ORDER BY 1") == [(2, "Bob"), (3, "Cy"), (4, "Di")]
    assert left(lab) == []


@pytest.mark.slow
def test_a_bundle_loses_the_rows_of_each_feed_that_reads_it(lab):
    def write(stream):
        with zipfile.ZipFile(stream, "w") as bundle:
            bundle.writestr("orders.csv", as_csv(people(1)))
            bundle.writestr("visits.csv", f"page,E-Mail\nhome,{ANN}\ncart,bob@example.com\n")

    delivery = 'delivery: {{files: "in/{{day}}.zip", manifest: none, member: {}.csv}}'
    lab.contract(PEOPLE + delivery.format("orders"))
    lab.contract("name: visits\ncolumns: {page: string}\n" + delivery.format("visits"), "visits")
    lab.write(f"in/{day(1)}.zip", saved(write))
    lab.run(), lab.run(feed="visits")
    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = '12'", "a refund")
    assert erase(lab).remains == [] and left(lab) == []
    lab.run(1, feed="visits")
    assert left(lab) == []
    with lab.gate() as gate:
        repair.replay(gate, day(1))
    assert lab.accepted() == [(1, 10), (1, 12), (1, 14)] and lab.sql("SELECT page FROM accepted_visits") == [("cart",)]


def test_a_short_value_erases_only_its_own_cells_and_the_doubtful_records_are_named(lab):
    lab.contract(PEOPLE)
    lab.deliver(1, ["007,a@b,A,1", "8,a@c,B,7", "9,a@d,C,7,x"], header=HEADER)
    lab.run()
    (doubt,) = erase(lab, {"id": ["7"]}).remains
    assert "1 garbled record, perhaps by chance: part-0.csv line 4" in doubt
    assert lab.sql("SELECT _line FROM raw_orders ORDER BY 1") == [(3,), (4,)]


def test_old_versions_of_a_reference_table_lose_the_row_and_todays_is_named(lab):
    lab.contract(PEOPLE + "referential_integrity: [{column: name, references: {table: names, column: name}}]")
    lab.write("references/names.csv", f"name,contact\nBob,\nannname,{ANN}\n")
    lab.deliver(1, lines(people(1)), header=HEADER)
    lab.run()
    assert erase(lab).remains == [
        "The reference table names.csv has a value. Remove it there, and run the erasure again."
    ]
    lab.write("references/names.csv", "name,contact\nBob,\n")
    assert erase(lab).remains == [] and left(lab) == []
    rebuild(lab)
    assert lab.accepted() == [(1, 10)]


@pytest.mark.parametrize(
    ("matches", "words"),
    [
        ({"name": ["Bob"]}, "erase 12 of the 72 rows of orders, and cannot be undone"),
        ({"emial": [ANN]}, "Did you mean `email`"),
        ({"email": [" "]}, "is empty"),
    ],
)
def test_refusals_change_nothing(lab, matches, words):
    lab.contract(PEOPLE)
    lab.deliver(1, lines(row for number in range(12) for row in people(number)), header=HEADER)
    lab.run()
    with pytest.raises(DqError, match=words):
        erase(lab, matches, force=False)
    with lab.store() as store:
        assert (store.erasures.all(), store.ledger.heads()) == ([], {"orders": 1})


KILLED = f"""{DYING}
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase.command import erase

with Store.open(Project.load()) as store:
    die_before_a_write((Database, "execute"))
    erase(store, dict(email=[sys.argv[2]]), "asked")
"""


@pytest.mark.slow
def test_a_kill_before_any_write_loses_no_other_row_and_the_next_command_finishes(lab, tmp_path):
    lab.contract(PEOPLE + "on_failure: {repeated: ignore}")
    land(lab, 1, "a.csv", as_csv([*people(1), [9, ANN]]))
    land(lab, 2, "unclosed.csv", as_csv([[1, ANN, '"annname', 1]]))
    lab.run()
    expected, state = without_ann(lab.sql(*VIEWS)), lab.root / ".dq"
    shutil.copytree(state, tmp_path / "before")
    # The first write records the erasure. Before that, nothing has happened.
    for step in count(1):
        shutil.rmtree(state)
        shutil.copytree(tmp_path / "before", state)
        code = subprocess.run([sys.executable, "-c", KILLED, str(step), ANN], cwd=lab.root).returncode
        with looking_at(lab.project) as store:
            assert store.erasures.all()[0].finished and verify(store, repair=False) == []
        assert (lab.sql(*VIEWS), left(lab)) == (expected, [])
        if code != -9:
            break
    assert (code, step > 15) == (0, True)


@pytest.mark.slow
def test_the_command(lab):
    lab.contract(PEOPLE + "on_failure: {repeated: ignore}")
    lab.deliver(1, lines(people(1)), header=HEADER)
    lab.dq("run")
    lab.write("requests.csv", f"\ufeffEmail\r\n{ANN}\r\n\r\ncy@example.com\r\n")
    asked = ["erase", "--match-file", "email=requests.csv", "--reason", "March", "--by", "dpo"]
    tried = lab.dq(*asked, "--dry-run").stdout
    assert tried.startswith("orders: would erase 4 of 6 rows (2 accepted, ") and "annmark" not in tried
    assert left(lab)
    done = lab.dq(*asked)
    assert (done.returncode, "Backups" in done.stdout, left(lab)) == (0, True, [])
    (listed,) = json.loads(lab.dq("erasures", "--json").stdout)
    assert [listed[key] for key in ("who", "reason", "values", "rows", "finished")] == ["dpo", "March", 2, 4, True]
    assert (
        "6 delivered = 1 accepted + 0 duplicates + 1 quarantined + 0 held + 4 erased"
        in lab.dq("show", "orders", day(1)).stdout
    )
    assert "dpo: March" in lab.dq("history").stdout
