"""Exports of banks, platforms and survey tools: inference learns from their rows alone, or says what is odd."""

import json
from datetime import date
from decimal import Decimal

import pytest

from dq_assets import check
from dq_assets.authoring.infer.code_pages import guess_encoding
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.contract import parse_contract
from dq_assets.readers.header import find_layout
from dq_assets.readers.sniff import sniff
from tests.authoring.feeds import write


def infer(root, content, name="a.csv"):
    inferred = infer_contract("feed", [write(root / name, content)], root)
    return parse_contract(inferred.text), inferred.doubts


def accepted(root, contract):
    rows = check(contract, root / "a.csv").accepted[list(contract.columns)].astype(object)
    return rows.where(rows.notna(), None).values.tolist()


@pytest.mark.parametrize("line", [',"1,500",$7.50', "----,------,-----"])
def test_a_line_that_is_no_row_teaches_nothing(tmp_path, line):
    contract, doubts = infer(tmp_path, f"name,clicks,spent\n{line}\na,400,$1.50\nb,500,$2.00\nc,600,$4.00\n")
    found = [(column.kind, column.nullable) for column in contract.columns.values()]
    assert found == [("string", False), ("integer", False), ("decimal", False)]
    assert doubts[0].startswith("Left out 1 malformed record, first at a.csv line 2: ")


TABLE = "Buchung;Text;Betrag;Art\n05.10.2026;Miete;-5,50;Lastschrift\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Umsatz;Erstellt am: 05.10.2026\n\nBank;ING\nAlt;1,00;EUR\nNeu;2,00;EUR\n\n" + TABLE, 7),
        ('"Konto:";"Giro";\n\n"Von:";"05.10.2026";\n"Stand:";"1,56 EUR";\n\n"Tag";"Text";"Betrag";\n', 6),
        ("Konto;1234567\nSaldo;1,50;EUR\n" + TABLE, 3),
        ("Description;;Summary\nCredits;;5\nDebits;;2\n\n" + TABLE, 5),
        ("name;amount\na;1\nb;2\n\n" + TABLE, 1),
        ("name;2025;2026\na;1;2\nb;2;3\n\n" + TABLE, 1),
        ("name;town\nAnn;Oslo\nBob;Rome;Italy\nCy;Bern\n", 1),
    ],
)
def test_the_header_is_below_a_summary_but_not_below_a_table(text, line):
    lines = text.splitlines(keepends=True)
    assert (find_layout(lines).line, sniff(lines)) == (line, {"delimiter": ";"})


def test_a_statement_with_a_summary_and_missing_dates(tmp_path):
    text = "Konto;Giro 1234\nSaldo;1,50;EUR\n\nTag;Ausgleich;Datum;Betrag\n25.10.2026;00.00.0000;20261025;-5,50\n"
    contract, _ = infer(tmp_path, text + "26.10.2026;27.10.2026;00000000;7,25\n")
    first, second, third = (date(2026, 10, day) for day in (25, 26, 27))
    assert accepted(tmp_path, contract) == [[first, None, first, -5.5], [second, third, None, 7.25]]


def test_zeros_that_are_also_an_id_are_no_null(tmp_path):
    contract, _ = infer(tmp_path, "id,date\n00000000,20261025\n00000001,00000000\n")
    assert contract.delivery.null_values == []


def test_no_digit_is_lost(tmp_path):
    long, huge = "1.234567890123456789", "1." + "3" * 40
    text = f"eth,double,numpy,huge\n{long},0.30000000000000004,1.000000000000000056e-01,{huge}\n2.5,0.1,2.5e+00,1.5\n"
    contract, _ = infer(tmp_path, text)
    assert accepted(tmp_path, contract) == [[Decimal(long), 0.1 + 0.2, 0.1, huge], [Decimal("2.5"), 0.1, 2.5, "1.5"]]


def test_records_inside_an_object_are_flagged(tmp_path):
    _, doubts = infer(tmp_path, json.dumps({"count": 1, "orders": [{"id": 1}]}), "a.json")
    assert [doubt.partition(",")[0] for doubt in doubts] == ["The records seem to be inside `orders`"]
    assert infer(tmp_path, json.dumps([{"id": n, "lines": [{"id": 1}]} for n in (1, 2)]), "a.json")[1] == []


def test_balances_and_guarded_values_are_flagged(tmp_path):
    text = 'ref,text,item\n="01",Opening balance,Balance transfer\n="02",Rent,Closing balance fee\n'
    assert [doubt[:31] for doubt in infer(tmp_path, text)[1]] == [
        'ref: values are written as `="…',
        "text: some rows are opening or ",
    ]


def test_a_guessed_encoding_is_flagged_with_a_word_that_is_not_personal(tmp_path):
    _, doubts = infer(tmp_path, "surname,city\nMößläür,Kraków\nÄrgermüß,Wrocław\n".encode("cp1250"))
    assert "`encoding: cp1252` is a guess. It reads `Wroc³aw`, where cp1250 reads `Wrocław`" in doubts[-1]


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp850", "Köln München Düsseldorf Gießen"),
        ("cp932", "東京 大阪 名古屋 札幌"),
        ("cp1251", "Москва Казань Самара Омск"),
    ],
)
def test_a_common_code_page_is_preferred(encoding, towns):
    text = "".join(f"SO{n},web,2026-10-05,{town}\n" for n, town in enumerate(towns.split() * 10))
    assert guess_encoding(text.encode(encoding)) == encoding


def test_polish_names_are_not_read_in_a_neighbouring_code_page():
    first, last = (
        ["Łukasz", "Małgorzata", "Paweł", "Grażyna", "Jędrzej"],
        ["Wiśniewski", "Kamiński", "Dąbrowski", "Woźniak", "Zając"],
    )
    text = "".join(f"SO{n},web,2026-10-05,{first[n % 5]} {last[n // 5 % 5]}\n" for n in range(80))
    assert guess_encoding(text.encode("cp1250")) == "cp1250"
