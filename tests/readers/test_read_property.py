"""Random tables in random dialects, some damaged: each record is there exactly once, or the file is held."""

import csv
import gzip
import io
import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.delivering import deliver

NAMES = ["key", "note", "remark"]
COLUMNS = dict.fromkeys(NAMES, "string")
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)

cells = st.sampled_from(["ab ,;|\t\\#'é", 'a,;"', 'a,;"\r\n😀']).map(lambda letters: st.text(letters, max_size=5))
tables = cells.flatmap(lambda cell: st.lists(st.tuples(cell, cell), min_size=1, max_size=8)).map(
    lambda rows: [[f"k{number}k", *row] for number, row in enumerate(rows)]
)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


def csv_line(row, delimiter, quoting):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
    return buffer.getvalue().removesuffix("\r\n")


@seeded
@given(tables, st.sampled_from([*",;|\t", "jsonl"]), encodings, st.booleans(), st.data())
def test_every_record_has_its_values_or_its_text(tmp_path_factory, table, dialect, encoding, packed, data):
    quoting = data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    ends = st.sampled_from(data.draw(st.sampled_from([["\n"], ["\r\n"], ["\n", "\n\n"], ["\n", "\r\n"]])))
    broken = data.draw(st.sets(st.integers(0, len(table) - 1), max_size=2))
    title = data.draw(st.sampled_from(["", "Export\n\n"]))
    text = "" if dialect == "jsonl" else title + csv_line(NAMES, dialect, quoting) + data.draw(ends)
    expected = []
    for number, row in enumerate(table):
        if dialect == "jsonl":
            record = json.dumps(dict(zip(NAMES, row, strict=True)), ensure_ascii=data.draw(st.booleans()))
            record = record[:-1] if number in broken else record
        else:
            record = csv_line([*row, "x"] if number in broken else row, dialect, quoting)
        line = len(re.findall(r"\r\n|\r|\n", text)) + 1
        expected.append(
            (line, None, None, None, record) if number in broken else (line, *(v or None for v in row), None)
        )
        text += record + data.draw(ends)
    content = gzip.compress(text.encode(encoding)) if packed else text.encode(encoding)

    result = deliver(tmp_path_factory.mktemp("day"), {"a.jsonl" if dialect == "jsonl" else "a": content}, COLUMNS)

    if "that look like rows" in result.readable.message:
        result = deliver(tmp_path_factory.mktemp("day"), content, COLUMNS, quote='"')
    if "each is an escape" in result.readable.message:
        result = deliver(tmp_path_factory.mktemp("day"), content, COLUMNS, quote='"', escape="none")
    if result.readable.holds:
        assert any(re.search("[\r\n]", "".join(table[number])) for number in broken)
    else:
        assert result.select("_line, c0, c1, c2, _text") == expected


@seeded
@given(tables, st.sampled_from(",;"), st.sampled_from(['"', "\n", "\r", ",", "\0", "", "\udcff"]), st.data())
def test_no_damage_loses_a_record_silently(tmp_path_factory, table, delimiter, damage, data):
    body = "".join(csv_line(row, delimiter, csv.QUOTE_MINIMAL) + "\n" for row in table)
    at = data.draw(st.integers(0, len(body) - 1))
    body = body[:at] + damage + data.draw(st.sampled_from([body[at:], body[at + 1 :], ""]))
    content = (delimiter.join(NAMES) + "\n" + body).encode(errors="surrogateescape")

    result = deliver(tmp_path_factory.mktemp("day"), content, COLUMNS)

    if not result.readable.holds:
        kept = " ".join(text for (text,) in result.select("concat_ws(' ', c0, c1, c2, _text, _extra)"))
        assert re.findall(r"k\dk", kept) == re.findall(r"k\dk", body)


def written(value, delimiter, quote, escape, always):
    """One field, as a producer of that dialect writes it. None if the dialect has no way to."""
    special = set(f"{delimiter}{quote if quote != 'none' else ''}{escape or ''}\r\n")
    if quote != "none" and (always or special & set(value)):
        marked = re.sub(f"[{re.escape(quote + (escape or ''))}]", lambda sign: (escape or quote) + sign[0], value)
        return quote + marked + quote
    if escape:
        return "".join(escape + character if character in special else character for character in value)
    return None if special & set(value) else value


@seeded
@given(
    st.sampled_from([",", "\t", "||", "|~|", "::", ", ", "¦"]),
    st.sampled_from(['"', "'", "none"]),
    st.sampled_from([None, "\\", "^"]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    st.data(),
)
def test_every_dialect_gives_the_same_rows(tmp_path_factory, delimiter, quote, escape, end, always, data):
    letters = data.draw(st.sampled_from(["aé\"'", f"a\"'{delimiter}", f"aNn\"'\\^\r\n{delimiter}"]))
    dialect = (delimiter, quote, escape, always)
    cell = st.text(letters, max_size=5).map(lambda value: "" if written(value, *dialect) is None else value)
    table = [[f"k{n}", *row] for n, row in enumerate(data.draw(st.lists(st.tuples(cell, cell), max_size=6)))]
    text = end.join(delimiter.join(written(value, *dialect) for value in row) for row in [NAMES, *table])
    settings = {"delimiter": delimiter, "quote": quote} | ({"escape": escape} if escape else {})

    result = deliver(tmp_path_factory.mktemp("day"), text + data.draw(st.sampled_from(["", end])), COLUMNS, **settings)

    assert (result.rows, result.malformed) == ([tuple(value or None for value in row) for row in table], [])
    assert result.failures == {}
