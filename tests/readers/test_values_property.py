"""One table gives the same rows in every format and dialect, with typed and spelled values mixed."""

import csv
import io
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest

from dq_assets.pipeline import frames
from tests.readers.delivering import DAY, deliver, parquet, workbook

ZONE = ZoneInfo("Europe/Berlin")
COLUMNS = {
    "id": "integer",
    "code": "string",
    "note": "string",
    "kg": "number",
    "price": {"type": "decimal(12,3)", "currency": "EUR"},
    "paid": "boolean",
    "born": {"type": "date", "format": ["%d/%m/%y", "%d %b %Y"], "years_from": 1930},
    "at": "datetime",
}
NOTES = ["Malmö", 'say "hi"', "a,b;c|d\te", "two\nlines", " padded ", "1.234", "007", "NA", "true", "2026-09-01"]


def table(chance):
    """The first row shows the decimal mark. Most later numbers, such as 1.234, would be others under the other mark."""

    def fraction():
        return Decimal(chance.choice([chance.randrange(1000, 9999), chance.randrange(-(10**9), 10**9)])) / 1000

    def row(number):
        at = datetime(2026, 10, 26, tzinfo=UTC) + timedelta(seconds=chance.randrange(12 * 10**6))
        born = date(1930, 1, 1) + timedelta(chance.randrange(36_000))
        values = [str(chance.randrange(10**6)), chance.choice(NOTES), float(fraction()), fraction()]
        values += [chance.random() < 0.5, born, at]
        return [1000 * number, *(None if chance.random() < 0.15 else value for value in values)]

    return [[1, "1", "a", 1.5, Decimal("2.25"), True, DAY, datetime(2026, 9, 1, tzinfo=UTC)], *map(row, range(1, 25))]


class Producer:
    """Writes a value as text in one country's way, or as a format's own type."""

    def __init__(self, chance, mark):
        self.chance, self.mark = chance, mark

    def spell(self, value):
        pick = self.chance.choice
        if value is None:
            return pick(["", " "])
        if isinstance(value, str):
            return value
        if isinstance(value, bool):
            return pick(["true", "Y", "1", "yes"] if value else ["FALSE", "n", "0", "No"])
        if isinstance(value, datetime):
            forms = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%d %b %Y %I:%M:%S %p"]
            return pick([value.isoformat(), f"{value.astimezone(ZONE):{pick(forms)}}"])
        if isinstance(value, date):
            return f"{value:{pick(['%d/%m/%y', '%d %b %Y', '%Y-%m-%d'])}}"
        forms = ["-{}", " -{} ", "({})", "{}-"] if value < 0 else ["{}", " {} "]
        if isinstance(value, Decimal):
            forms += ["-€{}", "€-{}", "(€{})", "€ ({})", "{}-\xa0€"] if value < 0 else ["€{}", "{}\u202f€", "EUR {}"]
        text = pick(forms).format(pick([f"{abs(value)}", f"{abs(value):,}"]))
        return text.translate(str.maketrans(".,", ",.")) if self.mark == "," else text

    def type(self, name, value, has):
        """`has` are the types of the format. An id may be held as a float, as pandas does beside a null."""
        if name in ("id", "code") and value is not None:
            return float(value)
        if isinstance(value, datetime) and datetime in has:
            return value.astimezone(ZONE).replace(tzinfo=None)
        if isinstance(value, Decimal) and Decimal not in has:
            return float(value)
        return self.spell(value) if isinstance(value, date) and date not in has else value

    def mix(self, rows, *has):
        """Each cell is typed or spelled by chance, but for the first row, which is spelled."""
        return [
            [
                self.type(name, value, has) if number and self.chance.random() < 0.5 else self.spell(value)
                for name, value in zip(COLUMNS, row, strict=True)
            ]
            for number, row in enumerate(rows)
        ]


def as_csv(producer, rows, _):
    pick = producer.chance.choice
    dialect = {"delimiter": pick(",;\t|"), "lineterminator": pick(["\n", "\r\n"])}
    writer = csv.writer(text := io.StringIO(), quoting=pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), **dialect)
    writer.writerows([COLUMNS, *(map(producer.spell, row) for row in rows)])
    return {"a.csv": text.getvalue().encode(pick(["utf-8", "utf-8-sig", "utf-16"]))}


def as_json_lines(producer, rows, _):
    records = (json.dumps(dict(zip(COLUMNS, row, strict=True))) for row in producer.mix(rows))
    return {"a.jsonl": producer.chance.choice(["\n", "\r\n", "\r"]).join(records)}


def as_json(producer, rows, _):
    return {"a.json": json.dumps([dict(zip(COLUMNS, row, strict=True)) for row in producer.mix(rows)], indent=1)}


def as_parquet(producer, rows, _):
    """A column has one type, so whole columns are typed or spelled. `price` is spelled, and shows the mark."""
    columns = {}
    for name, values in zip(COLUMNS, zip(*rows, strict=True), strict=True):
        typed = name != "price" and producer.chance.random() < 0.7
        columns[name] = [producer.type(name, v, (date, datetime)) if typed else producer.spell(v) for v in values]
    return {"a.parquet": parquet(pa.table(columns))}


def as_xlsx(producer, rows, _):
    return {"a.xlsx": workbook(data=[list(COLUMNS), *producer.mix(rows, date, datetime)])}


def as_frame(producer, rows, folder):
    frame = pd.DataFrame(producer.mix(rows, date, datetime, Decimal), columns=list(COLUMNS), dtype=object)
    return {"frame.parquet": frames.save(frame.set_index("id"), folder / "frame").read_bytes()}


@pytest.mark.parametrize("seed", range(6))
def test_every_format_gives_the_same_rows(tmp_path, seed):
    """All the formats are one day's files, each with a decimal mark of its own unless the contract states one."""
    chance = random.Random(seed)
    rows, stated, files = table(chance), [None, ".", ","][seed % 3], {}
    for write in [as_csv, as_csv, as_csv, as_json_lines, as_json, as_parquet, as_xlsx, as_frame]:
        written = write(Producer(chance, stated or chance.choice(".,")), rows, tmp_path)
        files |= {f"{len(files)}{name}": content for name, content in written.items()}
    result = deliver(tmp_path, files, COLUMNS, timezone=ZONE.key, decimal=stated)
    assert (result.malformed, result.failures) == ([], {})
    read = result.select(", ".join(["_file", *(cast.value for cast in result.casts.values())]))
    for name in files:
        assert [list(row) for file, *row in read if file == name] == rows, name
