"""What a workbook's formats and Arrow's notes say of a value, and what a spreadsheet made of text by mistake."""

import io
from datetime import date, datetime, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from dq_assets.pipeline import frames
from tests.readers.delivering import deliver, parquet
from tests.readers.test_read_workbooks import rewritten

DOLLARS = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'
EUROS = '_-* #,##0.00\\ "€"_-;\\-* #,##0.00\\ "€"_-'
DEBIT, CREDIT, SIGNED = '""0.00" Dr"', '""0.00" Cr"', '0.00" Dr";0.00" Cr"'
MONEY = "decimal(8,2)"
US, CANADIAN, KG, PIECES = "[$$-409]0.00", "[$$-1009]0.00", '0" kg"', '0" pcs"'


def sheet(**columns):
    """A cell is a value, or a value and its format. The table starts in the second column."""
    book = openpyxl.Workbook()
    for at, (name, cells) in enumerate(columns.items(), 2):
        for line, cell in enumerate([name, *cells], 1):
            value, code = cell if isinstance(cell, tuple) else (cell, None)
            made = book.active.cell(line, at, value)
            made.number_format = code or made.number_format
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def by_column(result):
    return dict(zip(result.contract.columns, map(list, zip(*result.values, strict=True)), strict=True))


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("date", [date(2026, 11, 3), date(2026, 12, 3), "13/03/2026"]),
        ({"type": "datetime", "format": "%m/%d/%y %H:%M"}, [datetime(2026, 12, 3, 8), "3/13/26 9:00", "n/a"]),
        ("string", [date(1971, 4, 9), "25-12-1960", "30-01-1999"]),
        ("date", [*(date(2026, day, 3) for day in range(1, 13)), "13/03/2026"]),
        ("date", [date(2026, 2, 3), date(2026, 5, 3), date(2026, 9, 3), "27/03/2026"]),
        # The delivery is of 1 September, so only swapped are these recent.
        ("date", [date(2026, 3, 8), date(2026, 4, 8), date(2026, 5, 8), "27/01/2026"]),
        ("date", [date(2026, 9, 8), "31/08/2026"]),
        ("date", [date(2026, 1, 9)] * 2),
    ],
)
def test_dates_that_a_spreadsheet_swapped_hold(tmp_path, kind, cells):
    held = deliver(tmp_path, sheet(day=cells), {"day": kind}).readable
    assert (held.holds, "`day` whose day and month seem to be swapped" in held.message) == (True, True)


def test_typed_dates_beside_written_ones_pass(tmp_path):
    columns = {
        "late": [date(2026, 3, 2), date(2026, 7, 20), "13/03/2026"],
        "close": [date(2026, 3, 11), date(2026, 3, 12), "13/03/2026"],
        "kept": [date(2026, 7, 2), "04/03/2026", "13/03/2026"],
        "open": [date(2026, 7, 1), date(2026, 2, 1), "31/12/9999"],
    }
    result = deliver(tmp_path, sheet(**columns), dict.fromkeys(columns, "date"))
    assert result.failures == {}
    assert result.values == [
        ("2026-03-02", "2026-03-11", "2026-07-02", "2026-07-01"),
        ("2026-07-20", "2026-03-12", "2026-03-04", "2026-02-01"),
        ("2026-03-13", "2026-03-13", "2026-03-13", "9999-12-31"),
    ]


def test_dates_that_fit_the_delivery_as_stored_pass(tmp_path):
    today, january = date(2026, 9, 1), date(2026, 1, 9)
    for columns in [
        {"day": [today]},
        {"due_on": [january]},
        {"day": [january, date(2026, 1, 13)]},
        {"day": [today], "joined": [january]},
    ]:
        result = deliver(tmp_path, sheet(**columns), dict.fromkeys(columns, "date"))
        assert (result.failures, by_column(result)) == ({}, {name: [*map(str, own)] for name, own in columns.items()})


def test_monthly_dates_and_a_stray_text_are_not_swapped(tmp_path):
    columns = {
        "first": [*(date(2026, month, 1) for month in range(1, 13)), "15/12/2026"],
        "fifth": [*(date(2026, month, 5) for month in range(1, 10)), *["20/11/2026"] * 4],
        "early": [*(date(2026, month, 1 + month % 3) for month in range(1, 13)), "15/12/2026"],
    }
    result = deliver(tmp_path, sheet(**columns), dict.fromkeys(columns, "date"))
    assert (result.failures, result.values[1]) == ({}, ("2026-02-01", "2026-02-05", "2026-02-03"))


def test_a_code_that_became_a_date_is_malformed(tmp_path):
    march = date(2026, 3, 4)
    columns = {
        "sku": ["3-4X", (march, "d-mmm"), "B7", "C8", "D9"],
        "gene": ["TP53", "KRAS", (march, "mmm\\-yy"), "MYC", "EGFR"],
        "bank": ["20-45-77", "40-47-84", "30-00-02", date(2012, 10, 11), "60-16-13"],
        "due": [(march, "d-mmm"), "open", *[(march, "d-mmm")] * 3],
        "note": [march, "call 2", "A1", "B2", "ask"],
    }
    result = deliver(tmp_path, sheet(**columns), dict.fromkeys(columns, "string"))
    assert result.values == [
        ("3-4X", "TP53", "20-45-77", "2026-03-04", "2026-03-04"),
        ("D9", "EGFR", "60-16-13", "2026-03-04", "ask"),
    ]
    reasons = result.select("_line, split_part(_malformed, ',', 1)", "_malformed IS NOT NULL")
    assert reasons == [(line, f"`{name}` has a date among text") for line, name in enumerate([*columns][:3], 3)]
    meant = deliver(tmp_path, sheet(sku=columns["sku"][:2]), {"sku": {"pattern": ".*"}})
    assert meant.values == [("3-4X",), ("2026-03-04",)]


def test_another_currencys_format_fails_its_row(tmp_path):
    cells = [(1.5, DOLLARS), (-2.5, EUROS), (3, "0\\ [$CAD]"), (4, "[$USD]\\ 0"), 5, (6, "[$£-809]0")]
    columns = {"usd": {"type": MONEY, "currency": "USD"}, "ars": {"type": MONEY, "currency": "ARS"}, "n": "number"}
    result = deliver(tmp_path, sheet(usd=cells, ars=cells, n=["1,234"] * 6), columns)
    assert by_column(result) == {
        "usd": ["1.50", None, None, "4.00", "5.00", None],
        "ars": ["1.50", None, None, None, "5.00", None],
        "n": [None] * 6,
    }
    assert (result.failures, "is another currency than USD" in result.advice["usd"]) == ({}, True)


@pytest.mark.parametrize(
    ("cells", "texts", "cause"),
    [
        ([(1, DOLLARS), (2.5, EUROS)], ["$1", "€2.5"], "several currencies ($, €) in `v`"),
        ([(1, '0" kg"'), (2.5, '0.0" lb"')], ["1 kg", "2.5 lb"], "several units in `v`"),
        ([(1, US), (2.5, CANADIAN)], ["USD 1", "CAD 2.5"], "several currencies (CAD, USD) in `v`"),
        ([(1, DOLLARS), (2.5, CANADIAN)], ["$1", "CAD 2.5"], "several currencies ($, CAD) in `v`"),
        ([(1, "0[$kr-sv-SE]"), (2, "0[$kr-414]")], ["SEK 1", "NOK 2"], "several currencies (NOK, SEK) in `v`"),
        ([(1, DEBIT), (2.5, CREDIT)], ["1 Dr", "2.5 Cr"], "debits and credits in `v`"),
        ([1, (2.5, CREDIT)], ["1", "2.5 Cr"], "debits and credits in `v`"),
        ([1, (2.5, "\\-0.00")], ["1", "-2.5"], "debits and credits in `v`"),
    ],
)
def test_amounts_that_only_formats_tell_apart_do_not_merge(tmp_path, cells, texts, cause):
    content = sheet(v=cells, who=["Ann", "Bob"])
    held = deliver(tmp_path, content, {"v": MONEY, "who": "string"}).readable
    assert (held.holds, cause in held.message) == (True, True)
    result = deliver(tmp_path, content, {"v": "string", "who": "string"})
    assert (by_column(result)["v"], result.failures) == (texts, {})


def test_formats_are_found_in_cells_without_addresses(tmp_path):
    content = rewritten(sheet(v=[(1, DOLLARS), (2, EUROS)]), (r' r="B[0-9]"', ""))
    assert "several currencies" in deliver(tmp_path, content, {"v": MONEY}).readable.message


def test_formats_that_agree_or_that_a_column_explains_pass(tmp_path):
    amounts = {
        "dollars": [(1, DOLLARS), (-2, "0 [$USD]"), (0, EUROS)],
        "euros": [(1, EUROS), (-2, "[$EUR] 0"), 0],
        "signed": [(1, SIGNED), (-2, SIGNED), 0],
        "credits": [(1, CREDIT), (-2, CREDIT), 0],
        "priced": [(1, DOLLARS), (-2, EUROS), 0],
    }
    texts = {"currency": ["USD", "eur", None], "side": ["D", "Cr", None]}
    content = sheet(**amounts, sided=[(1, DEBIT), (2, CREDIT), 0], **texts)
    result = deliver(tmp_path, content, dict.fromkeys([*amounts, "sided"], "integer") | dict.fromkeys(texts, "string"))
    assert result.failures == {}
    assert by_column(result) == {name: ["1", "-2", "0"] for name in amounts} | {"sided": ["1", "2", "0"]} | texts


def test_spellings_of_one_currency_pass(tmp_path):
    codes = {
        "kr": ['0" kr"', "0[$kr.-406]", "0[$DKK]"],
        "yen": ['"¥"0', "[$￥-411]0", '0"円"'],
        "cad": ["0[$CAD]", CANADIAN, "0[$$-C0C]"],
        "usd": [DOLLARS, US, "0"],
        "lb": ['0" lb"', '0" lbs"', "0"],
    }
    content = sheet(**{name: [(1, code) for code in own] for name, own in codes.items()})
    result = deliver(tmp_path, content, dict.fromkeys(codes, "integer"))
    assert (result.failures, result.values) == ({}, [("1",) * 5] * 3)


def test_another_countrys_dollar_fails_its_row(tmp_path):
    mixed = [(1, US), (2, CANADIAN), (3, DOLLARS)]
    signs = {"usd": "USD", "cad": "CAD", "any": "$", "alike": "CAD"}
    content = sheet(usd=mixed, cad=mixed, any=mixed, alike=[(1, US)] * 3)
    result = deliver(tmp_path, content, {name: {"type": "integer", "currency": sign} for name, sign in signs.items()})
    assert result.values == [("1", None, None, "1"), (None, "2", None, "1"), ("3", "3", "3", "1")]


@pytest.mark.parametrize(
    ("codes", "labels", "cause"),
    [
        ([DOLLARS, EUROS, EUROS], ["USD", "EUR", None], None),
        ([DOLLARS, EUROS], ["US Dollar", "Euro"], None),
        ([KG, PIECES], ["KGM", "PCE"], None),
        ([KG, PIECES] * 2, ["Gewicht", "Stück"] * 2, None),
        ([US, CANADIAN], ["USD", "CAD"], None),
        ([US, CANADIAN], ["$", "$"], "in a column of its own"),
        ([DOLLARS, EUROS] * 2, ["EUR", "USD"] * 2, "in a column of its own"),
        ([DOLLARS, EUROS, EUROS], [None, "late", "late"], "in a column of its own"),
        ([DOLLARS, EUROS] * 2, ["USD", "EUR", None, None], "Ask for `label` in every row"),
    ],
)
def test_a_column_that_tells_currencies_or_units_apart(tmp_path, codes, labels, cause):
    result = deliver(
        tmp_path, sheet(v=[(1, code) for code in codes], label=labels), {"v": "integer", "label": "string"}
    )
    if cause:
        assert (result.readable.holds, cause in result.readable.message) == (True, True)
    else:
        assert (result.failures, result.values) == ({}, [("1", label) for label in labels])


def test_a_format_spells_a_code_but_not_a_quantity(tmp_path):
    cases = [
        (145678901, '0#" "##" "##" "##" "##', "01 45 67 89 01"),
        (7, '"PO-"0', "PO-7"),
        (7, '"PEN-"General', "PEN-7"),
        (77, "\\0#", "077"),
        (7, "0#", "07"),
        (7, '0"/2026"', "7/2026"),
        (123456, "##\\-##\\-##", "12-34-56"),
        (7, '"a;b"0', "a;b7"),
        (1234567, "#\\ ###\\ ##0", "1234567"),
        (7, '0" items"', "7"),
        (7, '"EUR "0', "7"),
        (7, '"Rows: "0', "7"),
        (7, "# ##/##", "7"),
        (7, "0_);\\(0\\)", "7"),
    ]
    result = deliver(tmp_path, sheet(v=[case[:2] for case in cases]), {"v": "string"})
    assert by_column(result)["v"] == [case[2] for case in cases]


def test_noise_is_removed_and_amounts_are_not(tmp_path):
    real = [7000000000001.75, 499999999999.99, 30000000000000.02, 52000000.000004, 4000000.00000003]
    content = sheet(v=[*real, 830.3 - 800, 1.1 * 3], exact=[*real[:3], 81234567890123.45, 600000000000.004, 1, 1])
    result = deliver(tmp_path, content, {"v": "number", "exact": "decimal(18,2)"})
    assert by_column(result) == {
        "v": [*map(str, real), "30.3", "3.3"],
        "exact": [*map(str, real[:3]), "81234567890123.45", None, "1.00", "1.00"],
    }


def test_periods_and_durations_are_read_as_in_a_frame(tmp_path):
    frame = pd.DataFrame(
        {
            "quarter": pd.PeriodIndex(["2027Q1", None], freq="Q-MAR"),
            "week": pd.period_range("2026-03-02", periods=2, freq="W"),
            "wait": pd.to_timedelta([None, "26h 1.5s"]),
        }
    )
    expected = [("2027Q1", "2026-03-02/2026-03-08", None), (None, "2026-03-09/2026-03-15", "1 days 02:00:01.500000")]
    files = {"a.parquet": frame.to_parquet(), "b.parquet": frames.save(frame, tmp_path / "frame").read_bytes()}
    assert deliver(tmp_path, files, dict.fromkeys(frame, "string")).values == expected * 2


def test_a_period_of_an_older_pandas_and_nested_durations(tmp_path):
    note = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "A-DEC"}'}
    minute, span = timedelta(minutes=1), pa.duration("s")
    kinds = {"laps": pa.list_(pa.struct({"t": span})), "by": pa.map_(pa.string(), span), "wait": span}
    schema = pa.schema([pa.field("year", pa.int64(), metadata=note), *kinds.items()])
    table = pa.table([[56, 57], [None, [{"t": minute}, None]], [[("a", minute)], None], [minute] * 2], schema=schema)
    result = deliver(tmp_path, parquet(table), {"year": "string", "laps": "json", "by": "json", "wait": "number"})
    assert result.values == [
        ("2026", None, '{"a":"0 days 00:01:00"}', None),
        ("2027", '[{"t":"0 days 00:01:00"},null]', None, None),
    ]
    assert "That is a duration" in result.advice["wait"]
    assert "Make the column a `string`" in result.advice["wait"]


def test_a_categorical_of_durations(tmp_path):
    waits = pa.array([5, None], pa.duration("s")).dictionary_encode()
    # So wide a decimal has the file copied first, and the copy lacks the note.
    wide = pa.array([1, 2], pa.decimal256(50, 0))
    table = pa.table({"wait": waits, "laps": pa.ListArray.from_arrays([0, 2, 2], waits), "wide": wide})
    result = deliver(tmp_path, parquet(table), {"wait": "string", "laps": "json", "wide": "integer"})
    assert result.values == [("0 days 00:00:05", '["0 days 00:00:05",null]', "1"), (None, "[]", "2")]


@pytest.mark.parametrize(("zone", "unit"), [("Asia/Tokyo", "us"), ("+09:00", "ns")])
def test_midnight_in_a_columns_own_zone_is_a_date(tmp_path, zone, unit):
    instants = pa.array([datetime(2026, 3, 4, hour) for hour in (15, 16, 0)], pa.timestamp(unit, zone))
    result = deliver(tmp_path, parquet(pa.table({"day": instants, "at": instants})), {"day": "date", "at": "datetime"})
    assert result.values == [
        ("2026-03-05", "2026-03-04 15:00:00+00"),
        (None, "2026-03-04 16:00:00+00"),
        ("2026-03-04", "2026-03-04 00:00:00+00"),
    ]


def test_a_nested_float_that_json_lacks(tmp_path):
    nested = [{"NaN": [float("nan"), -1.5, float("-inf")], "say": 'a "NaN" \\'}, None]
    result = deliver(tmp_path, parquet(pa.table({"v": nested})), {"v": "json"})
    assert result.values == [('{"NaN":[null,-1.5,"-Infinity"],"say":"a \\"NaN\\" \\\\"}',), (None,)]


def test_a_formats_own_digits_are_part_of_a_code(tmp_path):
    content = sheet(phone=[(612345678, "\\+33\\ 0\\ 00\\ 00\\ 00\\ 00")])
    assert deliver(tmp_path, content, {"phone": "string"}).values == [("+33 6 12 34 56 78",)]


def test_a_frames_nested_nan_is_null(tmp_path):
    frame = pd.DataFrame({"doc": [{"a": float("nan"), "b": [float("-inf"), 1.5]}]})
    content = frames.save(frame, tmp_path / "frame").read_bytes()
    assert deliver(tmp_path, {"a.parquet": content}, {"doc": "json"}).values == [
        ('{"a": null, "b": ["-Infinity", 1.5]}',)
    ]
