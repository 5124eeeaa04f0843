import gzip
import io
from datetime import date, timedelta

import pandas as pd
import pytest

from dq_assets import check
from dq_assets.authoring.backtest import backtest
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.checks.verdict import holding
from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from dq_assets.example import write_example
from dq_assets.project import Project
from tests.authoring.feeds import FIRST, as_csv, as_json_lines, dq, parcels, shared, write


def infer(root, files, quarantined=0):
    """Whatever is inferred must load, and pass on each of its own samples."""
    paths = [write(root / name, content) for name, content in files.items()]
    inferred = infer_contract("feed", paths, root)
    contract = parse_contract(inferred.text)
    for path in paths[-2:]:
        result = check(contract, path)
        assert (result.verdict, result.counts.quarantined) == ("accepted", quarantined), result.report.failures
    return contract, inferred.doubts


def days_of(make, count=3):
    return {f"in/{FIRST + timedelta(number)}.csv": as_csv(make(number)) for number in range(count)}


def test_an_event_feed_with_repeats(tmp_path):
    def with_retries(number):
        rows = parcels(number)
        return [*rows, *(row | {"loaded_at": row["loaded_at"][:11] + "23:00:00"} for row in rows[:2])]

    contract, doubts = infer(tmp_path, days_of(with_retries))
    assert doubts == []
    assert contract.model_dump(mode="json", exclude_defaults=True) == {
        "name": "feed",
        "delivery": {"files": "in/{day}.csv", "manifest": "none"},
        "columns": {
            "parcel_id": {"nullable": False},
            "customer_id": {"nullable": False},
            "depot": {"nullable": False, "allowed": ["north", "south", "west"]},
            "service": {"nullable": False, "allowed": ["express", "standard"]},
            "weight": {"type": "number", "nullable": False},
            "scanned_at": {"type": "datetime", "nullable": False},
            "loaded_at": {"type": "datetime", "nullable": False},
        },
        "deduplicate": {"key": ["parcel_id"]},
        "event_time": "scanned_at",
        "arrival_time": "loaded_at",
        "shares": ["depot"],
        "holidays": ["12-25"],
    }


def test_types_are_those_that_the_casts_read(tmp_path):
    cases = {
        "code": (["00420", "12345"], "string", []),
        "zip": (["10115", "80331"], "string", []),
        "long": (["12345678901234567890", "12345678901234567891"], "string", []),
        "n": (["1", "NA"], "integer", []),
        "flag": (["0", "1"], "integer", []),
        "price": (["3", "4"], "number", []),
        "exact": (["12345678901234567.25", "1.50"], "decimal(38,2)", []),
        "paid": (["yes", "NO"], "boolean", []),
        "land": (["NO", "NO"], "string", []),
        "born": (["13/01/1990", "02/03/1985"], "date", ["%d/%m/%Y"]),
        "seen": (["3/28/20 11:05 PM", "2020-03-25 23:33:19"], "datetime", ["%m/%d/%y %I:%M %p"]),
        "named": (["1 Sep 2026", "12 Oct 2026"], "date", []),
        "ship_date": (["20260901", "20260902"], "date", []),
        "ts": (["1788220800000", "1788220900000"], "datetime", ["epoch_ms"]),
        "tags": (["[1]", "{}"], "json", []),
        "street": (["12 Main St 4", "7 High Rd 9"], "string", []),
        "version": (["1.2.3", "1.10.0"], "string", []),
    }
    rows = [{name: values[index] for name, (values, *_) in cases.items()} for index in range(2)]
    contract, _ = infer(tmp_path, {"a.csv": as_csv(rows)})
    assert {n: (c.type, c.format) for n, c in contract.columns.items()} == {n: c[1:] for n, c in cases.items()}
    assert (contract.delivery.null_values, contract.columns["n"].nullable) == (["NA"], True)


def test_a_european_export(tmp_path):
    text = "Bericht März\n\nNr;Straße;Betrag;Tag\n1;Müller & Söhne;1.234,50;03.04.2026\n2;Größe;7,25;04.04.2026\n"
    contract, _ = infer(tmp_path, {"a.csv": text.encode("cp1252")})
    assert (contract.delivery.encoding, contract.delivery.delimiter, contract.delivery.decimal) == ("cp1252", ";", ",")
    rows = check(contract, tmp_path / "a.csv").accepted
    assert list(rows.iloc[0][["Straße", "Betrag", "Tag"]]) == ["Müller & Söhne", 1234.5, date(2026, 4, 3)]


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1251", "Москва и Санкт-Петербург"), ("shift_jis", "東京都の倉庫から出荷しました")]
)
def test_other_encodings_are_detected(tmp_path, encoding, text):
    contract, _ = infer(
        tmp_path, {"a.csv": ("id,place\n" + "".join(f"{n},{text}\n" for n in range(9))).encode(encoding)}
    )
    assert check(contract, tmp_path / "a.csv").accepted["place"][0] == text


@pytest.mark.slow
def test_every_format_gives_the_same_columns(tmp_path):
    rows, book = parcels(0), io.BytesIO()
    pd.DataFrame(rows).to_excel(book, index=False)
    files = {
        "a.csv": as_csv(rows),
        "a.jsonl.gz": gzip.compress(as_json_lines(rows).encode()),
        "a.xlsx": book.getvalue(),
    }
    files |= {"a.parquet": pd.DataFrame(rows).to_parquet(), "a.tsv": as_csv(rows, "\t").encode("utf-16")}
    first, *others = (infer(tmp_path, {name: content})[0].columns for name, content in files.items())
    assert others == [first] * 4


def test_the_files_own_days_settle_the_order_of_a_date(tmp_path):
    content = "id,sold\n1,03/02/2026\n"
    contract, doubts = infer(tmp_path, {"2026-03-02.csv": content})
    assert (contract.columns["sold"].format, doubts) == (["%m/%d/%Y"], [])
    assert infer(tmp_path, {"a.csv": content})[1] == [
        "sold: no sample shows which comes first, and the day is a guess: check `format`."
    ]


def test_a_stray_value_is_named_and_a_rare_one_keeps_a_list_open(tmp_path):
    rows = [{"n": str(n), "kind": "ab"[n % 2]} for n in range(99)] + [{"n": "banana", "kind": "c"}]
    contract, doubts = infer(tmp_path, {"a.csv": as_csv(rows)})
    assert (contract.columns["n"].type, contract.columns["kind"].allowed) == ("string", None)
    assert doubts == ["n: would be integer but for 1 value, such as `banana`."]


def stock(number):
    return [{"store": f"S{s}", "sku": f"K{k}", "units": str(s * k + number)} for s in range(5) for k in range(8)]


def updates(number):
    return [
        {"order_id": str(n + 30 * number), "updated_at": f"{FIRST + timedelta(number)} {n % 24:02}:{n:02}:00"}
        for n in range(40)
    ]


def readings(number):
    """The times are nearly unique, but rows that share one are different readings."""
    return [{"at": f"{FIRST + timedelta(number)} 10:{n % 59:02}:00", "level": f"{n}.5"} for n in range(60)]


def receipts(number):
    """No name says which is the key, and the postcodes happen to be unique too."""
    return [{"PLZ": f"{(n * 7919 + number) % 99999:05}", "Beleg": str(100 * number + n)} for n in range(60)]


def unkeyed(number):
    return [{"PLZ": row["PLZ"], "Art": "ab"[n % 2]} for n, row in enumerate(receipts(number))]


def retried(number):
    rows = [row | {"attempt": "1"} for row in parcels(number)]
    return [*rows, *(row | {"attempt": "2"} for row in rows[:3])]


def order_lines(number):
    return [{"order_id": str(50 * number + n), "pos": str(pos), "x": "1.5"} for n in range(30) for pos in (1, 2)]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (stock, (["store", "sku"], 0)),
        (updates, (["order_id", "updated_at"], None)),
        (receipts, (["Beleg"], None)),
        (order_lines, (["order_id", "pos"], None)),
        (readings, None),
        (unkeyed, None),
    ],
)
def test_keys(tmp_path, make, expected):
    contract = infer(tmp_path, days_of(make))[0]
    assert ((contract.key, contract.lookback_days) if contract.key else None) == expected


def test_a_retry_that_differs_is_quarantined_and_not_published_twice(tmp_path):
    contract, _ = infer(tmp_path, days_of(retried), quarantined=3)
    assert (contract.key, contract.deduplicate.lookback_days) == (["parcel_id"], None)


def test_awkward_names_and_values_stay_text(tmp_path):
    values = ["NO", "007", "a: b # c", "\x1b[2J"]
    text = '"a""b",_file,Last Update,on,\n' + "".join(f"{n},x,y,{values[n % 4]},\n" for n in range(40))
    contract, _ = infer(tmp_path, {"a.csv": text})
    assert list(contract.columns) == ['a"b', "source_file", "Last Update", "on"]
    assert contract.columns["on"].allowed == sorted(values)


def test_a_file_without_a_header(tmp_path):
    contract, _ = infer(tmp_path, {"a.csv": "1,ann,2026-03-02\n2,bob,2026-03-02\n"})
    assert contract.delivery.header is False
    assert [column.type for column in contract.columns.values()] == ["integer", "string", "date"]


def test_a_column_that_was_added_gets_since(tmp_path):
    contract, _ = infer(
        tmp_path,
        {"2026-03-02.csv": "id,a\n1,x\n", "2026-03-03.csv": "id,a,b\n2,x,y\n", "2026-03-04.csv": "id,a,b\n3,x,y\n"},
    )
    assert contract.columns["b"].since == date(2026, 3, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "are empty"), (b"a,b\n", "have no rows"), (b"a,a\n1,2\n", "`a` twice"), (b"%PDF-1.4", "a.csv is a PDF")],
)
def test_samples_that_cannot_serve(tmp_path, content, message):
    with pytest.raises(DqError, match=message):
        infer_contract("feed", [write(tmp_path / "a.csv", content)], tmp_path)


def test_the_command_prints_yaml_alone(tmp_path):
    write(tmp_path / "a.csv", "id,sold\n1,03/02/2026\n")
    done = dq(tmp_path, "infer", "a.csv", "--name", "sales")
    assert (done.returncode, parse_contract(done.stdout).name, "is a guess" in done.stderr) == (0, "sales", True)
    done = dq(tmp_path, "infer", "a.csv", "--name", "my sales")
    assert (done.returncode, done.stdout, done.stderr[:19]) == (2, "", "--name: `my sales` ")


@pytest.mark.slow
def test_two_weeks_of_the_example_pass_the_rest_of_august(tmp_path):
    write_example(tmp_path)
    samples = sorted(tmp_path.glob("landing/events/*/*"))[:14]
    text = infer_contract("events", samples, tmp_path).text.replace("delivery:", "delivery:\n  end: 2026-08-31")
    write(tmp_path / "contracts/events.yml", text)
    days = backtest(Project.load(tmp_path), "events")
    assert [(day.report.verdict, day.report.counts.quarantined) for day in days] == [("accepted", 0)] * 31


@pytest.mark.slow
def test_six_days_of_covid_hold_the_day_that_lost_the_us(tmp_path):
    for path in sorted(shared("covid").glob("daily/*"))[3:12]:
        write(tmp_path / "daily" / path.name, path.read_bytes())
    write(
        tmp_path / "contracts/covid.yml", infer_contract("covid", sorted(tmp_path.glob("daily/*"))[:6], tmp_path).text
    )
    days = [day.report for day in backtest(Project.load(tmp_path), "covid")]
    # A thousand counties really went on 03-31. Until a person releases that day, the next ones lack them too.
    assert [(str(day.day), holding(day.findings)[:2]) for day in days if day.verdict == "held"] == [
        ("2020-03-31", ["key_churn"]),
        ("2020-04-01", ["key_churn", "volume"]),
        ("2020-04-02", ["key_churn"]),
    ]
