from datetime import date

import pytest

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.readers.casts import casts_for

CONNECTION = duck.connect()
CONNECTION.execute("SET TimeZone = 'Europe/Berlin'")
FAILS = "fails"


def cast(column, *files, beside=None, **delivery):
    """Each file's texts as values, and the advice. `beside` is a text in a second column of the same type."""
    contract = Contract.model_validate({"name": "feed", "columns": {"a": column, "b": column}, "delivery": delivery})
    texts = [(number, text) for number, file in enumerate(files) for text in file]
    other = sql.text(beside) if beside else "NULL::VARCHAR"
    rows = ", ".join(f"({i}, 'f{number}', {sql.text(text)}, {other})" for i, (number, text) in enumerate(texts))
    CONNECTION.execute(f"CREATE OR REPLACE TABLE delivered AS FROM (VALUES {rows}) AS t(_row, _file, c0, c1)")
    made = casts_for(CONNECTION, contract, day=date(2026, 9, 1))["a"]
    query = f"SELECT {made.text}, ({made.value})::VARCHAR, typeof({made.value}) FROM delivered ORDER BY _row"
    results = CONNECTION.execute(query).fetchall()
    assert results[0][2] == duck.scalar(CONNECTION, f"SELECT typeof(NULL::{contract.columns['a'].sql_type})")
    assert all(value is None for text, value, _ in results if text is None)
    return [FAILS if text is not None and value is None else value for text, value, _ in results], made.advice


def reads(column, expected, **options):
    values, advice = cast(column, list(expected), **options)
    assert dict(zip(expected, values, strict=True)) == expected
    return advice


def failing(*texts):
    return dict.fromkeys(texts, FAILS)


def test_strings_are_kept_exactly():
    reads("string", {text: text for text in ["00420", "NA", "null", " a "]} | dict.fromkeys([" ", "\t\xa0", "\u3000"]))
    reads("string", {"NA": None, " NA": " NA"}, null_values=["NA"])


def test_trim():
    reads(
        "string", {"PAID ": "PAID", "\xa0a b\t": "a b", "é": "é", " ": None, " NA": None}, trim=True, null_values="NA"
    )
    reads("string", {"PAID": "PAID", "NA": None}, trim=True, null_values="NA")


@pytest.mark.parametrize("others", [{}, {" NA ": None, " ": None, "x": FAILS}], ids=["canonical", "spelled"])
def test_null_values(others):
    reads("integer", {"NA": None, "-999": None, "1": "1"} | others, null_values=["NA", "-999"])


def test_integers():
    top = str(2**63 - 1)
    good = {" 7 ": "7", "+7": "7", "−7": "-7", "007": "7", "3.0": "3", "1e+05": "100000", "1.5e3": "1500"}
    good |= {"1,234,567": "1234567", "1 234": "1234", top: top, top + ".0": top, " ": None}
    bad = failing("1.5", "12_34", "0x1F", "1e-1", "1.23457E+15", str(2**63), "1e99", "9" * 50, "٣", "1 2", "-", "true")
    reads("integer", good | bad)
    reads("integer", {"1": "1", str(2**63): FAILS})


def test_numbers():
    good = {"1,234.50": "1234.5", "1,234": "1234.0", "1.234": "1.234", ".5": "0.5", "-1E3": "-1000.0", "5.": "5.0"}
    good |= {"12,34,567.5": "1234567.5", "1'234.5": "1234.5", "\xa07\t": "7.0"}
    reads("number", good | failing("nan", "inf", "-Infinity", "banana", "1e999", "1_0", "1,23,4", "$5", "5%", "1.2.3"))


def test_accountants_negatives():
    good = {"1.50-": "-1.5", "5-": "-5.0", "(1,234.50)": "-1234.5", "(1,234)": "-1234.0"}
    assert "footnote" in reads("number", good | failing("(1)", "-5-", "(-1.5)", "(1.5", "1-2"))
    reads("number", {"1.234,50-": "-1234.5", "(1.234)": "-1234.0"})


def test_a_long_integer_is_no_number():
    good = {"9007199254740992": "9007199254740992.0", "1000000000000000000": "1e+18", "1" + "0" * 23: "1e+23"}
    good |= {str(2**70): "1.1805916207174113e+21", "-12345678901234567000": "-1.2345678901234567e+19"}
    changed = failing("9007199254740993", "-9007199254740993.0", "1,234,567,890,123,456,789")
    changed |= failing("12345678901234567891", "1" + "0" * 20 + "1", "-" + "7" * 60)
    assert "Make the column an `integer`" in reads("number", good | changed)
    reads("number", {"1": "1.0"} | failing("9007199254740993"))


def test_decimals_are_never_rounded():
    good = {"1.5": "1.50", "1.2300": "1.23", "125e-2": "1.25", "9999.99": "9999.99", "1.5E+2": "150.00"}
    advice = reads("decimal(6,2)", good | failing("1.005", "0.001", "1e-3", "10000", "nan"))
    assert "takes 2 digits" in advice


def test_a_file_shows_its_decimal_mark():
    reads("number", {"1,5": "1.5", "1.234": "1234.0", "1,234": "1.234", "1.234,50": "1234.5", "1 234,5": "1234.5"})
    reads("number", {"1.234": "1234.0"}, beside="1,5")
    assert cast("number", ["1,5", "1,234"], ["1.5", "1,234"])[0] == ["1.5", "1.234", "1.5", "1234.0"]


def test_an_ambiguous_number_names_the_setting():
    assert "`delivery.decimal`" in reads("number", {"1,234": FAILS, "7": "7.0", "1.234": "1.234"})
    assert "`delivery.decimal`" in reads("integer", {"1.000": FAILS, "1,000": FAILS})
    assert "`delivery.decimal`" in reads("number", {"1,5": "1.5", "2.5": "2.5", "1.234": FAILS})
    reads("number", {"1,234": "1234.0", "1,5": FAILS}, decimal=".")
    assert "`delivery.decimal`" in reads("number", {"1,234": "1.234", "1.234": "1234.0", "1.5": FAILS}, decimal=",")


def test_one_stray_comma_does_not_change_the_other_rows():
    reads("number", {f"{n}.5": f"{n}.5" for n in range(20)} | {"1.234": "1.234", "1,5": FAILS})
    assert "`delivery.decimal`" in reads("number", failing(*(f"{n}.125" for n in range(1, 20))) | {"1,5": "1.5"})


def test_advice_names_the_cause():
    assert "`delivery.null_values`" in reads("date", failing("NULL", "n/a"))
    assert "currency sign" in reads("decimal(6,2)", failing("$1.50"))


def test_booleans():
    good = dict.fromkeys(["TRUE", "yes", " Y", "1", "t"], "true") | dict.fromkeys(["false", "No", "0"], "false")
    reads("boolean", good | failing("2", "maybe"))


def test_json():
    good = {text: text for text in ['{"a": [1.10, "x,]nan"]}', "7", '"info"']}
    reads("json", good | failing("{", '{"a": 1,}', "[NaN]", "hello"))


def test_datetimes():
    spellings = {
        "2026-09-01 10:00:00+02": [
            *["2026-09-01 10:00", "2026-09-01T10:00:00", "2026-09-01T08:00:00Z", "2026-09-01t08:00z"],
            *["2026-09-01T13:30:00+0530", "2026-09-01 13:30+05:30", "2026-09-01 03:00:00 -05", "2026-09-01 08:00 UTC"],
            *["2026/09/01 10:00", "2026-9-1 10:00 am", "01.09.2026 10:00", "1.9.2026, 10:00:00", " 2026-09-01  10:00 "],
            *["Tue, 01 Sep 2026 08:00:00 GMT", "September 1st, 2026 at 10 AM", "01-SEP-26 10:00", "01SEP2026:10:00:00"],
            *["20260901T080000Z", "20260901100000", "2026-09-01T10:00+02:00[Europe/Berlin]", "2026-09-01 9:00 GMT+1"],
        ],
        "2026-09-01 12:00:00.123+02": ["2026-09-01T10:00:00.123Z", "2026-09-01 12:00:00,123"],
        "2026-09-01 22:00:00+02": ["2026-09-01 10:00 PM", "1 Sep 2026 10:00:00\u202fp.m."],
        "2026-09-01 00:00:00+02": ["2026-09-01", "2026/09/01", "1 Sep 2026", "01.09.2026", "2026-09-01 12:00 AM"],
        FAILS: [
            *["2026-02-30 10:00:00", "30 Feb 2026", "2026-09-01 25:00:00", "2026-09-01 13:00 PM", "2026-09-01 10"],
            *["2026-09-01 10:00:00+99:00", "2026-09-01 10:00 EST", "0000-00-00", "infinity", "epoch", "10:00", "2026"],
            *["1 Foo 2026", "1788256800", "2026-09-01 10:00 and so on"],
        ],
    }
    reads("datetime", {text: value for value, texts in spellings.items() for text in texts})


def test_canonical_datetimes():
    reads("datetime", {"2026-01-01T10:00:00": "2026-01-01 10:00:00+01", "2026-02-30T10:00:00Z": FAILS})


def test_dates():
    good = dict.fromkeys(["2026-09-01", "20260901", "Sept. 1, 2026", "2026-09-01T00:00:00Z"], "2026-09-01")
    reads("date", good | failing("2026-02-30", "2026-09-01 10:00", "46266"))


def test_a_file_shows_the_order_of_day_and_month():
    values, _ = cast("date", ["09/01/2026", "09/13/2026"], ["09/01/2026", "13/01/2026"], ["3/8/20", "3/22/20"])
    assert values == ["2026-09-01", "2026-09-13", "2026-01-09", "2026-01-13", "2020-03-08", "2020-03-22"]
    reads("date", {"09/01/2026": "2026-09-01"}, beside="08/31/2026")
    reads("date", {"09.01.2026": "2026-09-01", "09.13.2026": "2026-09-13"})
    reads("date", {f"{day}/09/2026": f"2026-09-{day}" for day in range(11, 30)} | {"09/13/2026": FAILS})


@pytest.mark.parametrize("texts", [["09/01/2026"], ["3/8/20"], ["26/09/01"], ["09-01-2026", "31/31/2026"]])
def test_an_ambiguous_date_names_the_setting(texts):
    advice = reads("date", failing(*texts) | {"09/09/2026": "2026-09-09"} if len(texts) > 1 else failing(*texts))
    assert "day or the month comes first" in advice and "`format`" in advice


@pytest.mark.parametrize("formats", [[], ["%d/%m/%y", "%d-%b-%y", "%d/%m/%Y", "%y/%m/%d"]], ids=["spelled", "format"])
def test_two_digit_years(formats):
    column = {"type": "date", "format": formats}
    sure = {"14/02/91": "1991-02-14", "31/08/27": "2027-08-31", "25/07/2068": "2068-07-25", "29/02/00": "2000-02-29"}
    assert "`years_from`" in reads(column, sure | failing("25/07/68", "13/09/27", "25-JUL-68"))
    stated = {"25/07/68": "1968-07-25", "25-JUL-30": "1930-07-25", "25/07/29": "2029-07-25"}
    reads(column | {"years_from": 1930}, sure | stated)
    reads(column | {"years_from": 1900}, {"25/07/26": "1926-07-25", "29/02/00": FAILS})
    reads(column | {"years_from": 2000}, {"25/07/91": "2091-07-25"})


def test_two_digit_years_with_a_time():
    column = {"type": "datetime", "format": "%d/%m/%y %H:%M %z"}
    reads(column, failing("25/07/68 10:00 +0000"))
    reads(column | {"years_from": 1930}, {"25/07/68 10:00 +0000": "1968-07-25 11:00:00+01"})
    reads({"type": "datetime", "years_from": 1930}, {"25/07/68 10:00": "1968-07-25 10:00:00+01"})


def test_the_end_of_a_day():
    column = {"type": "datetime", "format": ["%d/%m/%Y %H:%M", "%d/%m/%Y %H:%M:%S.%f", "%Y%m%d%H%M", "%d.%m.%Y %T %z"]}
    ends = ["30/09/2026 24:00", "30/09/2026 24:00:00.000", "202609302400", "30.09.2026 24:00:00 +0200"]
    reads(column, dict.fromkeys(ends, "2026-10-01 00:00:00+02") | failing("30/09/2026 24:01", "30/09/2026 24:00:00.5"))
    reads("datetime", {"30 Sep 2026 24:00": "2026-10-01 00:00:00+02", "30 Sep 2026 24:30": FAILS})


def test_formats():
    column = {"type": "datetime", "format": ["%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S.%f %z", "%m/%d/%Y"]}
    good = {"09/01/2026 10:00 PM": "2026-09-01 22:00:00+02", "01.09.2026 10:00:00.5 +0000": "2026-09-01 12:00:00.5+02"}
    reads(column, good | {"2026-09-01": "2026-09-01 00:00:00+02"} | failing("13/01/2026", "3/8/20", "epoch"))
    reads({"type": "date", "format": "%d/%m/%y"}, {"3/8/20": "2020-08-03"})
    reads({"type": "datetime", "format": "excel"}, {"46266.4166666667": "2026-09-01 10:00:00+02", "12": FAILS})


@pytest.mark.parametrize(
    ("unit", "text"),
    [
        ("epoch", "1788256800.5"),
        ("epoch_s", "1788256800.5"),
        ("epoch_ms", "1788256800500"),
        ("epoch_us", "1788256800500000"),
        ("epoch_ns", "1788256800500000999"),
    ],
)
def test_epochs(unit, text):
    reads("datetime", {text: "2026-09-01 12:00:00.5+02"})
    reads({"type": "datetime", "format": unit}, {text: "2026-09-01 12:00:00.5+02", "0": "1970-01-01 01:00:00+01"})


def test_an_epoch_of_doubtful_unit_names_the_setting():
    assert "`format`" in reads("datetime", failing("1788256800", "1788256800000"))
    assert "`format`" in reads("datetime", failing("86400"))
    reads({"type": "datetime", "format": "epoch"}, failing("1788256800000", "-99999999999"))


@pytest.mark.parametrize("stamps", [["2026090109", "2026090123"], ["2609010930"], ["2026090109300025"]])
def test_a_time_without_its_separators_is_no_epoch(stamps):
    assert "%Y%m%d%H" in reads("datetime", failing(*stamps))


def test_an_epoch_that_could_be_a_stamp_of_long_ago_is_an_epoch():
    reads("datetime", {"1801011200": "2027-01-27 01:53:20+01"})


@pytest.mark.parametrize("text", ["26.09.01", "26-Sep-01"])
def test_a_date_that_is_near_only_with_its_year_first_fails(text):
    assert "their year comes first" in reads("date", failing(text))
    reads("date", {text: "2001-09-26", "01.09.26": "2026-09-01", "31.08.26": "2026-08-31"})


def test_a_plus_is_a_sign_only_after_an_amount():
    assert "that many or more" in reads("integer", failing("5+", "1,000+") | {"5": "5", "00012+": "12"})
    reads("number", {"2.5+": FAILS, "2.50+": "2.5"})
    reads({"type": "number", "currency": "EUR"}, {"5+": "5.0"})


def test_a_long_number_that_a_spreadsheet_rounded_to_one_digit_fails():
    reads("integer", {"4E+12": FAILS, "4e+12": "4000000000000", "1E+05": "100000"})


def test_a_format_never_guesses():
    zoned = {"type": "datetime", "format": "%Y-%m-%d %H:%M %Z"}
    advice = reads(zoned, {"2026-09-01 12:00 BST": FAILS, "2026-09-01 12:00 UTC": "2026-09-01 14:00:00+02"})
    assert "Several zones have that name" in advice
    assert "has no year" in reads({"type": "date", "format": "%d/%m"}, failing("01/09"))
    reads({"type": "datetime", "format": "epoch_ms"}, {"1788256800": FAILS, "1728000000": "1970-01-21 01:00:00+01"})


@pytest.mark.parametrize("keys", [{}, {"format": "epoch_ms"}])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
def test_a_count_to_midnight_in_utc_is_that_date(keys, zone):
    CONNECTION.execute(f"SET TimeZone = '{zone}'")
    try:
        reads({"type": "date"} | keys, {"1788220800000": "2026-09-01"}, timezone=zone)
    finally:
        CONNECTION.execute("SET TimeZone = 'Europe/Berlin'")
