"""Samples that can be read in two ways: `dq infer` reads them rightly, or says that it guessed."""

from datetime import date, timedelta

import pytest

from dq_assets import check
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from tests.authoring.feeds import FIRST, write


def read(root, *contents, dated=False):
    """The inferred contract, its doubts, and the rows that it accepts of the last sample."""
    names = [f"{FIRST + timedelta(n)}.csv" if dated else f"{'abcdef'[n]}.csv" for n in range(len(contents))]
    paths = [write(root / name, content) for name, content in zip(names, contents, strict=True)]
    inferred = infer_contract("feed", paths, root)
    contract = parse_contract(inferred.text)
    result = check(contract, paths[-1], as_of=FIRST + timedelta(len(paths)))
    assert result.counts.accepted == result.counts.delivered, result.report.failures
    rows = result.accepted[list(contract.columns)].astype(object)
    return contract, inferred.doubts, rows.where(rows.notna(), None).values.tolist()


@pytest.mark.parametrize(
    ("samples", "settings", "names"),
    [
        (['"id","name"\n"1","a \\"b\\""\n"2","9\\""\n'], {"escape": "\\"}, ['a "b"', '9"']),
        (['id,name\n1,"a"\n', 'id,name\n2,"b"\n', 'id,name\n3,"9\\" c"\n'], {"escape": "\\"}, ['9" c']),
        (["id,name\n1,a\n", "id,name\n2,b\n", "id,name\n3,C:\\\\x\n"], {"escape": "\\"}, ["C:\\x"]),
        (["id,name\n1,a\n", "id,name\n2,b\n", "id,name\n3,a\\tb\n"], {"escape": "\\", "quote": "none"}, ["a\tb"]),
        (["id,name\n1,CORP\\alice\n", "id,name\n2,CORP\\nancy\n"], {"escape": "none"}, ["CORP\\nancy"]),
        (["id,name\n1,#N/A\n2,b\n"], {"null_values": ["#N/A"]}, [None, "b"]),
        (["id||name\n1||a|b\n2||c\n"], {"delimiter": "||"}, ["a|b", "c"]),
        (["id|~|name\n1|~|a,b\n"], {"delimiter": "|~|"}, ["a,b"]),
        (["id\x01name\n1\x01a\n"], {"delimiter": "\x01"}, ["a"]),
        (['id\tname\n1\t"a\n2\tb\n3\t9"\n'], {"delimiter": "\t", "quote": "none"}, ['"a', "b", '9"']),
        (["'id','name'\n'1','a,b'\n"], {"quote": "'"}, ["a,b"]),
        (["id,name\n1,NEW  \n2,PAID \n3,PAID\n"], {"trim": True}, ["NEW", "PAID", "PAID"]),
        (["id\tname\n1\t\\N\n2\tb\n"], {"delimiter": "\t", "null_values": ["\\N"]}, [None, "b"]),
    ],
)
def test_the_settings_that_read_the_text(tmp_path, samples, settings, names):
    contract, _, rows = read(tmp_path, *samples)
    assert contract.delivery.model_dump(exclude_defaults=True) == {"manifest": "none"} | settings
    assert [name for _, name in rows] == names


def test_a_stray_space_in_free_text_is_kept(tmp_path):
    contract, _, rows = read(tmp_path, "id,item\n0,RED MUG \n" + "".join(f"{n},item {n}\n" for n in range(1, 30)))
    assert (contract.delivery.trim, rows[0]) == (False, [0, "RED MUG "])


def test_a_word_that_may_be_a_value_is_not_made_null_in_silence(tmp_path):
    _, doubts, rows = read(tmp_path, "id,land,n,note\n1,NA,NA,NULL\n2,DE,4,x\n")
    assert rows == [[1, "NA", "NA", "NULL"], [2, "DE", "4", "x"]]
    assert doubts == [
        "land: `NA` looks like one of its codes, so it means null in no column.",
        "note: `NULL` is kept as text. If it means null, list it in `delivery.null_values`.",
    ]


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(("spelling", "first"), [("%m/%d/%Y", "month"), ("%d/%m/%Y", "day")])
def test_monthly_dates_are_months_and_a_guess(tmp_path, spelling, first, dated):
    months = [date(2026, month, 1) for month in (1, 2, 3, 4)]
    text = "id,period\n" + "".join(f"{day.month},{day:{spelling}}\n" for day in months)
    _, doubts, rows = read(tmp_path, text, dated=dated)
    assert [period for _, period in rows] == months
    assert doubts == [f"period: no sample shows which comes first, and the {first} is a guess: check `format`."]


@pytest.mark.parametrize(
    ("samples", "first"),
    [
        (["site,500101,500102\ns1,TRUE,FALSE\ns2,TRUE,TRUE\n"], "site"),
        (["site,500101,500207\ns1,12,7\ns2,3,140\n"], "site"),
        (["site,2026-03-01,2026-03-02\ns1,12,7\ns2,3,1\n"], "site"),
        (["site,0,1,2,3\ns1,4,7,1,0\ns2,3,1,9,2\n"], "site"),
        (["s0,12,500101\ns1,7,500207\n"], "column_1"),
        (["ann,red\nbob,red\ncid,blue\ndan,red\n"], "column_1"),
        (["ann,a\nbob,b\n", "cid,c\ndan,d\n", "eve,e\nfay,f\n", "gus,g\nhal,h\n"], "column_1"),
    ],
)
def test_a_header_is_a_row_that_is_unlike_the_others(tmp_path, samples, first):
    contract, _, rows = read(tmp_path, *samples)
    assert (next(iter(contract.columns)), len(rows)) == (first, samples[-1].count("\n") - (first == "site"))


@pytest.mark.parametrize(("name", "year"), [("born", 1968), ("expires", 2068)])
def test_the_century_of_a_two_digit_year_is_a_guess(tmp_path, name, year):
    _, doubts, rows = read(tmp_path, f"id,{name}\n1,25/07/68\n2,14/02/05\n", dated=True)
    assert rows == [[1, date(year, 7, 25)], [2, date(2005, 2, 14)]]
    assert [
        doubt.endswith("which is a guess: check `years_from`.") for doubt in doubts if "`sensitive" not in doubt
    ] == [True]


def test_a_typed_fraction_beside_decimal_commas_stays_a_fraction(tmp_path):
    _, _, rows = read(tmp_path, '{"id": 1, "kg": 1.234, "price": "1,50"}\n')
    assert rows == [[1, 1.234, 1.5]]


def test_samples_whose_records_are_all_ragged(tmp_path):
    with pytest.raises(DqError, match=r"No record .* can be split .* a.csv line 2: The line has 2 fields; 3 were"):
        read(tmp_path, "id,city,n\n1,Oslo\n2,Bern,3,x\n")


@pytest.mark.parametrize("offset", ["", "+02:00"])
def test_the_hour_that_comes_twice_is_flagged_and_drops_nothing(tmp_path, offset):
    hours = [0, 1, 2, *[2] * (not offset), *range(3, 24)]
    text = "meter,ts,kwh\n" + "".join(f"{m},2025-10-26 {h:02}:00:00{offset},1.5\n" for m in "abc" for h in hours)
    contract, doubts, rows = read(tmp_path, text)
    assert (contract.key, len(rows)) == ((["meter", "ts"], 72) if offset else ([], 75))
    assert any("`repeated_hour`" in doubt for doubt in doubts) == (not offset)


@pytest.mark.parametrize(
    ("content", "doubt"),
    [("id,kg\n1,1.5\n2,#DIV/0!\n3,2.25\n", "such as `#DIV/0!`"), ("id,kg\n,kg\n1,1.5\n3,2.25\n", "the columns' units")],
)
def test_a_cell_that_is_no_value_does_not_make_a_column_text(tmp_path, content, doubt):
    inferred = infer_contract("feed", [path := write(tmp_path / "a.csv", content)], tmp_path)
    contract = parse_contract(inferred.text)
    assert (contract.columns["kg"].type, doubt in " ".join(inferred.doubts)) == ("number", True)
    assert list(check(contract, path).accepted["kg"]) == [1.5, 2.25]


def test_a_point_that_may_group_thousands_is_left_to_the_user(tmp_path):
    inferred = infer_contract("feed", [write(tmp_path / "a.csv", "id,n\n1,1.200\n2,950\n3,3.417\n")], tmp_path)
    assert "once `delivery.decimal` says how to read its values, such as `1.200`" in " ".join(inferred.doubts)


def table_of(columns, delimiter=","):
    rows = zip(*([f'"{v}"' if delimiter in v else v for v in values] for values in columns.values()), strict=True)
    return "".join(delimiter.join(row) + "\n" for row in [columns, *rows])


def test_labels_that_look_like_numbers_or_times_stay_text(tmp_path):
    columns = {
        "bedrooms": ["5", "5+", "1", "2"],
        "fiscal": ["010.2020", "009.2026", "012.2026", "001.2026"],
        "month": ["2026.1", "2026.10", "2026.2", "2026.11"],
        "diagnosis": ["008.45", "250.1", "401.9", "428.0"],
        "item": ["1.1", "1.10", "1.1", "1.10"],
        "store_ids": ["101,205", "330", "412", "7"],
        "q3": ["1,2", "1,2,3", "4", "2"],
        "state": ["T", "F", "N", "T"],
        "slot": ["2026-03-02 08:00-12:00", "2026-03-02 10:00-14:00"] * 2,
        "issued": ["21/02/2569", "02/03/2569"] * 2,
        "kg": ["1.250", "2.125", "3.500", "1.001"],
    }
    _, _, rows = read(tmp_path, table_of(columns))
    assert list(map(list, zip(*rows, strict=True))) == [*list(columns.values())[:-1], [1.25, 2.125, 3.5, 1.001]]


@pytest.mark.parametrize(
    ("rooms", "delimiter", "first"),
    [("1,2", ",", ["1,2", "1.250"]), ("1,2", ";", [1.2, 1250]), ("0,25", ",", [0.25, 1250])],
)
def test_what_may_be_a_list_makes_no_thousands_of_another_column(tmp_path, rooms, delimiter, first):
    _, doubts, rows = read(tmp_path, table_of({"rooms": [rooms, "3"], "load": ["1.250", "2.125"]}, delimiter))
    assert (rows[0], any("`delivery.decimal`" in doubt for doubt in doubts)) == (first, first[0] == rooms)


def test_stamps_and_short_years_are_read_near_their_files_day(tmp_path):
    forms = {"hour_at": "%Y%m%d09", "minute_at": "%y%m%d0900", "dotted": "%y.%m.%d", "named": "%y-%b-%d"}
    days = [FIRST + timedelta(n) for n in range(2)]
    _, _, rows = read(
        tmp_path, *(table_of({n: [f"{day:{form}}"] for n, form in forms.items()}) for day in days), dated=True
    )
    assert [str(value)[:13] for value in rows[0]] == [f"{days[1]} 09"] * 2 + [str(days[1])] * 2


def test_numbers_that_look_a_little_like_labels_are_numbers(tmp_path):
    columns = {"lat": ["48.2001", "48.1999"] * 2, "hours": ["7.5", "7.50"] * 2, "material": ["12.10", "3.99"] * 2}
    assert read(tmp_path, table_of(columns))[2][:2] == [[48.2001, 7.5, 12.1], [48.1999, 7.5, 3.99]]
