"""Exports of banks, platforms and survey tools: inference learns from their rows alone, or says what is odd."""

from datetime import date
from decimal import Decimal

import pytest

from dq_assets import check
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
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


def test_a_line_that_every_file_has_is_declared(tmp_path):
    text = "on,text,amount\n2026-03-0{0},Opening balance,90\n2026-03-0{0},Rent,-{0}\n2026-03-0{0},Closing balance,80\n"
    files = [write(tmp_path / f"a_2026-03-0{n}.csv", text.format(n)) for n in (1, 2, 3)]
    contract = parse_contract(infer_contract("feed", files, tmp_path).text)
    result = check(contract, files[2])
    assert (contract.delivery.ignore_lines, result.counts.delivered) == (["balances"], 1)
    assert result.accepted[["text", "amount"]].values.tolist() == [["Rent", -3]]
    assert parse_contract(infer_contract("feed", files[:2], tmp_path).text).delivery.ignore_lines == []


def test_subtotals_are_left_out_and_a_category_of_statistics_is_kept(tmp_path):
    def inferred(*lines, header="area,kind,n"):
        files = [write(tmp_path / f"a_2026-03-0{n}.csv", "\n".join([header, *lines, ""])) for n in (1, 2, 3)]
        text = infer_contract("feed", files, tmp_path).text
        return parse_contract(text).delivery.ignore_lines, check(parse_contract(text), files[0]).accepted.iloc[
            :, 2
        ].tolist()

    lines = ["N,F,10", "N,M,20", "N,All,30", "S,F,40", "S,M,50", "S,All,90"]
    assert inferred(*lines, "All,All,120") == (["subtotals"], [10, 20, 40, 50])
    assert inferred(*lines) == inferred(*lines, header="campaign_spend,sex,n") == (["subtotals"], [10, 20, 40, 50])
    # A report and a table of statistics look alike, so the totals are neither published nor left out.
    assert inferred(*lines, header="area,sex,n") == ([], [10, 20, 40, 50])
    assert inferred(*lines, header="geo,sex,OBS_VALUE") == ([], [10, 20, 30, 40, 50, 90])
    # These may be the headers of invoices, so they are quarantined.
    assert inferred(*(line.replace("All", "") for line in lines)) == ([], [10, 20, 40, 50])
    rates = ["N,F,1.5", "N,M,9.5", "N,All,5.5", "S,F,2.5", "S,M,8.5", "S,All,5.5"]
    assert inferred(*rates, header="geo,sex,OBS_VALUE") == ([], [1.5, 9.5, 5.5, 2.5, 8.5, 5.5])
    assert inferred(*rates) == inferred(*rates, header="area,sex,n") == ([], [1.5, 9.5, 2.5, 8.5])
    assert inferred(*rates[:2], *rates[3:5], "Average,,5.5") == (["averages"], [1.5, 9.5, 2.5, 8.5])
    nulls = [line.replace("All", "\\N") for line in [*lines, "All,All,120"]]
    assert inferred(*nulls) == (["subtotals"], [10, 20, 40, 50])


def test_a_feed_of_balances_alone(tmp_path):
    contract, _ = infer(tmp_path, "account,kind,amount\nA,Opening balance,90\nA,Closing balance,80\n")
    assert accepted(tmp_path, contract) == [["A", "Opening balance", 90], ["A", "Closing balance", 80]]


def test_a_guessed_encoding_is_flagged_with_a_word_that_is_not_personal(tmp_path):
    _, doubts = infer(tmp_path, "surname,city\nWiśniewski,Kraków\nDąbrowski,Wrocław\n".encode("cp1250"))
    assert "`encoding: cp1250` is a guess. It reads `Kraków`" in doubts[-1]


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", "Zoë,£12.50,20°C,O’Brien"),
        ("cp1252", "CAFÉ NERO,JOSÉ PIZARRO"),
        ("cp1252", "Città,Quantità"),
        ("cp1252", "NESTLÉ® KITKAT NESTLÉ® AERO Crème,NESTLÉ®,Köln"),
        ("cp1252", "12 €,Berlin"),
        ("cp1252", "Köln,Núñez,José Müller,Søren,Åsa"),
        ("cp1250", "Łódź,Kraków,Wrocław,Poznań,Gdańsk"),
        ("cp1250", "Plzeň,České Budějovice,Přerov,Děčín"),
        ("cp1250", "ALFA SPÓŁKA JAWNA,BETA SPÓŁKA AKCYJNA,Wrocław,Poznań,Gdańsk,Świętochłowice"),
        ("cp1254", "İstanbul,Eskişehir,Muğla,Diyarbakır,Çanakkale"),
        ("cp1257", "Šiauliai,Panevėžys,Klaipėda,Marijampolė"),
        ("cp850", "Köln,München,Düsseldorf,Gießen"),
        ("cp932", "東京,大阪,名古屋,札幌"),
        ("cp1251", "Москва,Казань,Самара,Омск"),
        ("utf-16-le", "Köln,Łódź"),
    ],
)
def test_text_is_read_as_it_was_written_with_one_word_in_each_file(tmp_path, encoding, towns):
    towns = towns.split(",")
    files = [write(tmp_path / f"{n}.csv", f"id,town\n{n},{town}\n".encode(encoding)) for n, town in enumerate(towns)]
    contract = parse_contract(infer_contract("feed", files, tmp_path).text)
    assert (contract.delivery.encoding, check(contract, files).accepted["town"].tolist()) == (encoding, towns)


@pytest.mark.parametrize(
    "words",
    [
        "Königreich\n2,Grönland\n3,São Tomé".encode("cp850"),
        "Tromsø\n2,Bodø".encode("cp1252"),
        "Kambodża".encode("cp1250"),
        "Tekirdağ".encode("cp1254"),
    ],
)
def test_an_encoding_in_doubt_is_asked_for(tmp_path, words):
    with pytest.raises(DqError, match=r"fit several encodings: .* reads `.+` where .* Pass the producer's with --enc"):
        infer(tmp_path, b"id,land\n1,%b\n" % words)


def test_names_and_values_that_are_written_as_formulas(tmp_path):
    contract, _ = infer(tmp_path, '="code",="town"\n="007",="Leeds"\n="008",="York"\n')
    assert (list(contract.columns), accepted(tmp_path, contract)) == (
        ["code", "town"],
        [["007", "Leeds"], ["008", "York"]],
    )


def test_a_damaged_byte_does_not_garble_a_file_in_utf_8(tmp_path):
    damaged = "id,town\n1,Köln\n2,Gießen\n".encode() + b"3,Z\xfcrich\n"
    contract = parse_contract("{name: feed, delivery: {encoding: cp1252}, columns: {id: integer, town: string}}")
    (failure,) = check(contract, write(tmp_path / "a.csv", damaged)).report.failures[:1]
    assert "has bytes on line 4 that are not utf-8, unlike the rest of it." in failure.message


def test_a_total_above_an_average_is_no_footer(tmp_path):
    text = "order_id,item,amount\n{0}1,a,10.5\n{0}2,b,20.25\n{0}3,c,41.25\nTotal,,72\nAverage,,24\n"
    files = [write(tmp_path / f"a_2026-03-0{n}.csv", text.format(n)) for n in (1, 2, 3)]
    contract = parse_contract(infer_contract("feed", files, tmp_path).text)
    result = check(contract, files[0])
    assert (contract.delivery.footer, contract.delivery.ignore_lines) == (None, ["subtotals", "averages"])
    assert (result.counts.delivered, result.accepted["order_id"].tolist()) == (3, [11, 12, 13])
