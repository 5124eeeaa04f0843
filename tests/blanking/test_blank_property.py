"""Random records leave random files, in every format, dialect and container. `DQ_TEST_SEEDS` runs more of them."""

import csv
import io
import json
import os
import random

import pyarrow as pa
import pytest

from tests.blanking.erasing import COLUMNS, PACKERS, Desk
from tests.parcels import tarred, zipped
from tests.readers.delivering import parquet, workbook

HEADER = ["id", "email", "amount", "remark"]


def as_csv(rng, rows):
    delimiter, end = rng.choice([",", ";", "\t", "|", "|~|"]), rng.choice(["\n", "\r\n", "\r"])
    dialect, delivery = rng.choice(
        [
            ({}, {}),
            ({"quoting": csv.QUOTE_ALL}, {}),
            ({"quotechar": "'"}, {"quote": "'"}),
            ({"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}, {"escape": "\\"}),
            ({"escapechar": "\\", "quoting": csv.QUOTE_NONE}, {"escape": "\\", "quote": "none"}),
        ]
    )
    top = rng.choice([[HEADER], [HEADER], [["Orders"], [], HEADER], []])
    columns = COLUMNS if top else COLUMNS | {"remark": "string"}
    lines = []
    for row in top + rows:
        csv.writer(stream := io.StringIO(), delimiter=delimiter[0], **dialect).writerow(row)
        lines.append(stream.getvalue().removesuffix("\r\n").replace(delimiter[0], delimiter))
    text = end.join(lines) + rng.choice([end, end, ""])
    written, stated = rng.choice(
        [
            ("utf-8", "utf-8"),
            ("utf-8-sig", "utf-8"),
            ("cp1252", "cp1252"),
            ("utf-16", "utf-8"),
            ("utf-16-be", "utf-16-be"),
        ]
    )
    delivery |= {"encoding": stated, "header": bool(top)} | ({"delimiter": delimiter} if len(delimiter) > 1 else {})
    return "csv", text.encode(written), delivery | {"columns": columns}


def objects(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def as_json_lines(rng, rows):
    end = rng.choice(["\n", "\r\n"])
    text = end.join(map(json.dumps, objects(rows))) + rng.choice([end, ""])
    return rng.choice(["jsonl", "txt"]), text.encode(), {}


def as_json(rng, rows):
    text = json.dumps(objects(rows), indent=rng.choice([None, 2]))
    if rng.random() < 0.3:
        text = "\n".join(json.dumps(record, indent=2) for record in objects(rows))
    return rng.choice(["json", "jsonl", "txt"]), text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), {}


def as_parquet(rng, rows):
    table = pa.Table.from_pylist(objects(rows))
    if rng.random() < 0.5:
        table = table.set_column(1, "email", table["email"].dictionary_encode())
    options = {"compression": rng.choice(["none", "snappy", "zstd"]), "row_group_size": rng.choice([2, 100])}
    return "parquet", parquet(table, **options), {}


def as_workbook(rng, rows):
    return "xlsx", workbook(Orders=[*rng.choice([[], [["Orders"], []]]), HEADER, *rows]), {}


FORMATS = [as_csv, as_json_lines, as_csv, as_json, as_csv, as_parquet, as_workbook]


@pytest.mark.parametrize("seed", range(int(os.environ.get("DQ_TEST_SEEDS", 14))))
def test_the_records_go_and_all_others_stay(tmp_path, producer, keyring, seed):
    rng, desk = random.Random(seed), Desk(tmp_path, keyring)
    count = rng.choice([1, 3, 8, 30])
    chosen = rng.choice([{0}, {count - 1}, set(range(count)), set(rng.sample(range(count), (count + 2) // 3))])
    remarks = ["plain", "Größe", 'a "b", c', "it's; so", "two\nlines", "three\r\nof\nthem"]
    rows = [
        [f"id{n:04}q", f"p{n:04}@example.org", 7000.25 + n, f"{rng.choice(remarks)} r{n:04}z"] for n in range(count)
    ]
    ending, content, delivery = FORMATS[seed % len(FORMATS)](rng, rows)

    name = table = f"orders.{ending}"
    pack = rng.choice([*PACKERS.values()])[0]
    container = rng.choice(["none", "packed", "alone", "bundle", "bundle"])
    if container == "packed":
        content = pack(content)
    elif container == "alone":
        content = rng.choice([zipped, tarred])({name: content})
    elif container == "bundle":
        member = rng.choice([content, pack(content), producer.encrypt(pack(content))])
        content = rng.choice([zipped, tarred])({"other.csv": "a,b\n1,2\n", f"in/{name}": member, "last.txt": "end"})
        content = rng.choice([content, pack(content)])
        name, table, delivery = "day.bundle", f"day.bundle/in/{name}", delivery | {"member": "orders*"}
    if rng.random() < 0.25:
        content = producer.encrypt(content, *rng.choice([[], ["--armor"]]))

    _, read = desk.use(name, **delivery).read(content)
    assert len(read) == count
    marks = [mark for n in chosen for mark in (f"id{n:04}q", f"p{n:04}@example.org", f"{7000.25 + n}", f"r{n:04}z")]
    assert desk.found(content, marks[:2]) == marks[:2]
    # Only the addresses are searched for, and the rest of each record must go with them.
    blanked = desk.erase(content, {table: [read[n][1] for n in chosen]}, marks[1::4])
    assert desk.found(blanked, marks) == []
    if container in ("packed", "alone"):
        assert blanked[:1] == content[:1]
