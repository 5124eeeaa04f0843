"""The short path and the careful one agree on every row, line number and message."""

import csv
import io
import json
import os
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.readers import Source, read_files, text
from dq_assets.readers.plain import lines, text_files, values
from dq_assets.steps import read as step
from dq_assets.steps.submission import File, Submission
from tests.readers.delivering import DAY, deliver, parquet

SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "60")))
TIMES = ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+05:30", "%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M"]
USUAL = {
    "string": lambda r, _: r.choice(["ab", "Größe 7", "x, y", 'a "b"', "north"][: r.choice([1, 2, 5])]),
    "integer": lambda r, _: r.randrange(-50, 2000),
    "number": lambda r, _: r.choice([round(r.random() * 90, 2), 12.5, 1.234]),
    "decimal(7,2)": lambda r, _: Decimal(r.randrange(99999)) / 100,
    "boolean": lambda r, _: r.random() < 0.5,
    "date": lambda r, _: DAY - timedelta(days=r.randrange(900)),
    "datetime": lambda r, start: start + timedelta(seconds=r.randrange(9000), microseconds=r.choice([1, 250000])),
}
ODD = ["", "", " ", "NA", "-999", " 7 ", "1,5", "1,234", "1.200", "007", "1e3", "12345678901234567890", "$5", "TRUE"]
ODD += ["2026-02-30", "2026-09-01T24:00:00Z", "2026-10-25 01:30:00", "2026-9-01  1:00:00", "3/8/26", "1756684800"]
ODD += ["4.00638E+12", "#N/A", "Total", "two\nlines", "a\n1,2,3\nb", "C:\\new", "\ufeffx", "\xa0", "é", "id", "kg"]
STRAY = ["", "", "  ", "words alone", "1,2", 'a"b', '"a"b,c', ' "a",b', '"open', "\x1a", "HDR,1", "TRL,3"]


@pytest.fixture(scope="module")
def connection():
    with duck.connect(threads=1) as connection:
        yield connection


def both_ways(connection, folder, contract, files, monkeypatch):
    """What the day comes to by each path, and whether any row took the short one."""
    for number, content in enumerate(files.values()):
        (folder / str(number)).write_bytes(content)
    (folder / "scratch").mkdir(exist_ok=True)
    delivered = [File(name, str(folder / str(number))) for number, name in enumerate(files)]
    submission, found, splits = Submission(contract, DAY, contract.end_of(DAY), delivered, None, {}), [], []
    for short in (True, False):

        def reading(*arguments, short_path, short=short, **options):
            splits.append((result := read_files(*arguments, short_path=short_path and short, **options)).split)
            found.append((result.rows, result.empty_rows, result.header_rows, result.loaded, result.unreadable))
            return result

        monkeypatch.setattr(step, "read_files", reading)
        engine = DuckEngine(connection, folder / "scratch", "1GB", contract.delivery.timezone)
        with engine.scope():
            tested = step.read(engine, submission)
            rows = engine.rows(f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {tested.rows} ORDER BY _row)")
            found[-1] += (tested.delivered, tested.findings, tested.advice, rows)
    return *found, splits[0] is not None


def some_contract(r):
    types = ["string", *r.choices(list(USUAL), k=r.randint(1, 4))]
    r.shuffle(types)
    columns = {f"n{at}": {"type": kind, "nullable": r.random() < 0.7} for at, kind in enumerate(types)}
    delivery = {"timezone": r.choice(["UTC", "UTC", "Europe/London"]), "trim": r.random() < 0.3}
    delivery |= r.choice(
        [{}, {}, {"null_values": ["NA", "-999"]}, {"decimal": ","}, {"footer": "TRL"}, {"header": False}]
    )
    key = {"deduplicate": {"key": "n0"}} if r.random() < 0.5 else {}
    return Contract.model_validate({"name": "feed", "columns": columns, "delivery": delivery} | key)


def some_rows(r, contract):
    start = r.choice([datetime(2026, 9, 1), datetime(2026, 9, 1), datetime(2026, 10, 25)])
    count, kinds = r.choice([1, 3, 12, 40, 40]), [column.type for column in contract.columns.values()]
    return [[None if r.random() < 0.05 else USUAL[kind](r, start) for kind in kinds] for _ in range(count)]


def spelled(value, form):
    if isinstance(value, bool):
        return str(value).lower()
    return value.strftime(form) if isinstance(value, datetime) else "" if value is None else str(value)


def with_strays(r, records, strays):
    for _ in range(r.choice([0, 0, 1, 2])):
        records.insert(r.randint(0, len(records)), r.choice([*strays, records[0]]))
    end = r.choice(["\n", "\n", "\r\n"])
    return (r.choice(["", "", "\ufeff"]) + end.join(records) + r.choice([end, end, "", 3 * end])).encode()


def as_csv(r, contract, style):
    delimiter, quoting, form, extra = style
    rows = [[spelled(value, form) for value in row] + extra for row in some_rows(r, contract)]
    for _ in range(r.choice([0, 0, 1, 3])):
        r.choice(rows)[r.randrange(len(rows[0]))] = r.choice(ODD)
    rows += r.choice([[], [], [], [["Total", *["12"] * (len(rows[0]) - 1)]], [[""] * len(rows[0])]])
    records = []
    for row in [[*contract.columns, *extra]] * contract.delivery.header + rows:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        records.append(line.getvalue().removesuffix("\r\n"))
    return with_strays(r, records + ["TRL,9"] * bool(contract.delivery.footer), STRAY)


def as_json_lines(r, contract, style):
    names, gaps = [*contract.columns, *style[3]], (", ", ": ") if style[0] == "," else (",", ":")
    rows = [dict(zip(names, row + style[3], strict=True)) for row in some_rows(r, contract)]
    for _ in range(r.choice([0, 0, 1, 3])):
        r.choice(rows)[r.choice([*names, "other"])] = r.choice([*ODD, 7, 1e22, 2.0, True, [1], {"a": 1}, float("nan")])
    default = lambda value: float(value) if isinstance(value, Decimal) else spelled(value, style[2])  # noqa: E731
    records = [
        json.dumps(row, default=default, separators=gaps, ensure_ascii=False).replace("x, y", "x") for row in rows
    ]
    records = [record.replace('a \\"b\\"', "a") for record in records]
    damaged = [records[0][:-1], records[0].replace(":", ":0", 1), records[0].replace('"}', '""}'), records[0] + " "]
    return with_strays(r, records, ["", "words", "{}", *damaged])


def as_parquet(r, contract, style):
    arrays, zoned = {}, style[0] == ","
    for (name, column), cells in zip(contract.columns.items(), zip(*some_rows(r, contract), strict=True), strict=True):
        cells, kind = list(cells), None
        odd = {
            "number": [float("nan"), float("inf"), 2.0**60, 1e-200, -0.0, -999.0],
            "integer": [-999, 2**62],
            "date": [date(900, 1, 1)],
            "datetime": [datetime(1900, 1, 1), datetime(2026, 10, 25, 1, 30), datetime(2026, 3, 29, 1, 30)],
            "string": ODD,
        }.get(column.kind)
        if odd and r.random() < 0.4:
            cells[r.randrange(len(cells))] = r.choice(odd)
        if column.kind == "datetime":
            kind = pa.timestamp("ns" if style[3] else "us", UTC if zoned else None)
        elif column.kind == "integer" and style[1]:
            cells, kind = [None if cell is None else float(cell) for cell in cells], pa.float64()
        elif column.kind == "decimal":
            kind = pa.decimal128(9, 3 if zoned else 2)
        arrays[name] = pa.array(cells, kind or (None if any(cell is not None for cell in cells) else pa.string()))
    return parquet(pa.table(arrays | {name: [name] * len(cells) for name in style[3]}))


@pytest.mark.parametrize(
    ("ending", "write", "share"), [("csv", as_csv, 1), ("jsonl", as_json_lines, 3), ("parquet", as_parquet, 4)]
)
@pytest.mark.slow
def test_both_paths_give_the_same_day(connection, tmp_path, monkeypatch, ending, write, share):
    short = 0
    for seed in SEEDS[::share]:
        r = random.Random(seed)
        # So that a small file has many blocks, and goes the ways of a large one.
        monkeypatch.setattr(text, "CHUNK", r.choice([2048, 1 << 19]))
        monkeypatch.setattr(lines, "LARGE", r.choice([0, 1 << 30]))
        monkeypatch.setattr(text_files, "ALONE", r.choice([0, 1500, 1 << 30]))
        monkeypatch.setattr(lines, "FEW_ODD", r.choice([1, 2000, 2000]))
        monkeypatch.setattr("dq_assets.readers.plain.rows.CELL_BYTES", 16 if seed % 5 else 1 << 40)
        contract = some_contract(r)
        extra = r.choice([[], [], ["more"]]) if contract.delivery.header else []
        style = r.choice(",,;\t"), r.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), r.choice(TIMES), extra
        files = {f"part-{n}.{ending}": write(r, contract, style) for n in range(r.choice([1, 1, 3]))}
        ours, careful, was_short = both_ways(connection, tmp_path, contract, files, monkeypatch)
        assert ours == careful, (seed, contract.delivery, files)
        short += was_short
    assert short > len(SEEDS[::share]) / 2


@pytest.mark.parametrize("written", ["2026-09-11T16:10:15Z", "2026-11-11 11:11:11", "2026-09-01 06:00:00.120-03:30"])
def test_a_time_whose_text_is_not_stored_can_be_written_again(connection, written):
    contract = Contract.model_validate({"name": "feed", "columns": {"at": "datetime"}})
    typing, signs = values.typing_of(contract, 0, "s", [written]), " \t0129-+:.TZtz/é"
    places = range(len(written))
    shorter = [written[:at] + written[at + 1 :] for at in places]
    texts = {short[:at] + sign + short[at:] for short in shorter for at in places for sign in signs}
    sure = connection.execute(
        f"SELECT c0, {typing.text.format('v0')}, v0 = c0::TIMESTAMPTZ"
        f" FROM (SELECT c0, {typing.value} AS v0 FROM (SELECT unnest(from_json(?, '[\"VARCHAR\"]')) AS c0))"
        f" WHERE {typing.sure}",
        [json.dumps([*texts, written[:11] + "24:00:00" + written[19:]])],
    ).fetchall()
    assert len(sure) > 30
    assert [(cell, again) for cell, again, _ in sure if cell != again] == []


def test_quoted_fields_are_judged_alike_by_the_pattern_and_by_numpy():
    r, grammar = random.Random(1), lines.Grammar(",", 2, '"')
    for _ in range(3000):
        line = "".join(r.choices(['"', '"', ",", "a", " ", '","'], k=r.randint(1, 7))).encode() + b"\n"
        plain = text.only(grammar.quoted.sub(b"", line), grammar.marks) == b",\n"
        assert lines._are_all_quoted_well(b'"a","b"\n' * 30 + line, grammar, b",\n") == plain, line


def test_plain_files_cost_no_statement_each(tmp_path):
    class Counting:
        statements = 0

        def execute(self, *arguments):
            self.statements += 1
            return connection.execute(*arguments)

    contract, counts = deliver(tmp_path, "").contract, []
    for files in (3, 60):
        sources = [Source(f"{n:02}.csv", tmp_path / f"{n}.csv") for n in range(files)]
        for n, source in enumerate(sources):
            source.path.write_text(f"id,account_id,amount\n{n}a,x,1.5\n{n}b,y,2\n\n")
        with duck.connect() as connection:
            read_files(counting := Counting(), contract, DAY, sources, tmp_path / "scratch", short_path=True)
            last = connection.execute("SELECT _file, _line, c0 FROM delivered ORDER BY _row DESC LIMIT 1").fetchall()
        assert last == [(f"{files - 1:02}.csv", 3, f"{files - 1}b")]
        counts.append(counting.statements)
    assert counts[0] == counts[1]


def test_unknown_keys_are_stored_alike_however_the_line_is_read(connection, tmp_path, monkeypatch):
    contract = Contract.model_validate({"name": "feed", "columns": {"id": "integer"}})
    records = [{"id": n, "a": "x", "b": "y"} for n in range(20)] + [{"id": 20, "b": "y"}]
    files = {"a.jsonl": "\n".join(map(json.dumps, records)).encode()}
    ours, careful, was_short = both_ways(connection, tmp_path, contract, files, monkeypatch)
    assert was_short
    assert ours == careful
