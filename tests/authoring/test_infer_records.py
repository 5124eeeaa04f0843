"""`dq infer` and `dq drill` on a bank's files: header and trailer records, and money."""

import random
from datetime import timedelta
from decimal import Decimal

import pytest

from dq_assets import check
from dq_assets.authoring.drill.copies import NO_DEFECT, Copier
from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.checks.verdict import holding
from dq_assets.contract import parse_contract
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.pipeline.assess import assess
from dq_assets.steps.submission import File, Submission
from tests.authoring.feeds import FIRST, write
from tests.readers.delivering import workbook

PREAMBLE, FOOTER = {"starts": "HDR", "day": 3}, {"starts": "TRL", "rows": 2, "sums": {"amount": 3}}
USUAL = "HDR,BANK,{day:%Y%m%d}", "kind,id,fee,amount", "DTL,{id},{fee},{amount}", "TRL,{rows},{total}"


def settlement(number, lines=USUAL, count=None, lost=0):
    chance, (head, names, detail, tail) = random.Random(number), lines
    amounts = [Decimal(chance.randrange(-5_000, 90_000)) / 100 for _ in range(20 + number if count is None else count)]
    details = [
        detail.format(id=f"P{number}-{n}", fee=n % 4, amount=f"{a:.2f}", money=f"${a:.2f}" if a > 0 else f"(${-a:.2f})")
        for n, a in enumerate(amounts)
    ]
    total = sum(amounts)
    trailer = tail.format(rows=len(amounts), lines=len(amounts) + 2, total=f"{total:.2f}", cents=int(100 * total))
    return "\n".join(filter(None, [head.format(day=FIRST + timedelta(number)), names, *details[lost:], trailer])) + "\n"


def infer(root, contents, name="{}.csv"):
    paths = [write(root / name.format(FIRST + timedelta(n)), content) for n, content in enumerate(contents)]
    inferred = infer_contract("feed", paths, root)
    contract = parse_contract(inferred.text)
    records = contract.delivery.model_dump(exclude_defaults=True, include={"preamble", "footer"})
    return contract, records, " ".join(inferred.doubts), paths


@pytest.mark.parametrize(
    ("lines", "preamble", "footer"),
    [
        (USUAL, PREAMBLE, FOOTER),
        (
            ("H|{day:%Y%m%d}0615|{day:%d/%m/%Y}", "", "D|{id}|{fee}|{money}", "T|{cents:012}|{lines:06}"),
            {"starts": "H", "day": 3, "format": "%d/%m/%Y"},
            {"starts": "T", "rows": 3, "rows_include": ["preamble", "footer"]}
            | {"sums": {"column_4": 2}, "implied_decimals": {"column_4": 2}},
        ),
        (
            ("01,BANK,{day}", "", "02,{id},{amount}", "99,{rows},{total}"),
            {"starts": "01", "day": 3},
            {"starts": "99", "rows": 2, "sums": {"column_3": 3}},
        ),
        ((USUAL[0], "id,fee,amount", *USUAL[2:]), PREAMBLE, FOOTER),
        (("", "HDR,id,amount", "DTL,{id},{amount}", USUAL[3]), None, FOOTER),
        (
            ("KOPF;{day:%Y%m%d}", "id;fee;amount", "{id};{fee};{amount}", "ENDE;{rows}"),
            {"starts": "KOPF", "day": 2},
            {"starts": "ENDE", "rows": 2},
        ),
    ],
    ids=["usual", "no names", "numbered", "unnamed type", "names in the header record", "other words"],
)
def test_the_records_are_declared_with_their_fields(tmp_path, lines, preamble, footer):
    contract, records, doubts, paths = infer(tmp_path, [settlement(n, lines, lost=4 * (n == 1)) for n in range(3)])
    assert (records.get("preamble"), records["footer"]) == (preamble, footer)
    assert f"{paths[1].name} differs from its record, and would be held." in doubts
    assert check(contract, paths[2]).counts.accepted == 22


def test_a_single_sample_whose_trailer_is_wrong_is_held(tmp_path):
    contract, records, doubts, paths = infer(tmp_path, [settlement(0, count=306, lost=26)], "settlement.csv")
    assert records == {"preamble": PREAMBLE, "footer": FOOTER}
    assert "It guesses that field 2 counts the rows; field 3 sums amount." in doubts
    assert "has 280 rows; its trailer says 306." in check(contract, paths[0]).report.failures[0].message


def test_empty_cut_and_joined_samples(tmp_path):
    bare = (USUAL[0], "", *USUAL[2:])
    samples = [settlement(0), settlement(1, bare, count=0), settlement(2)[:-40], settlement(3) * 2, settlement(4)]
    contract, records, doubts, paths = infer(tmp_path, samples)
    assert (records, contract.delivery.allow_empty) == ({"preamble": PREAMBLE, "footer": FOOTER}, True)
    assert f"Left out, since {paths[2].name} does not end with the footer" in doubts


def test_a_first_row_of_money_is_no_header(tmp_path):
    content = "HDR|X|20260304\nP1|$10.00|a\nP2|($3.50)|c\nP3|$1,004.00|e\nTRL|3|$1,010.50\n"
    contract, records, _, _ = infer(tmp_path, [content], "settlement.csv")
    assert (contract.delivery.header, records["footer"]) == (False, FOOTER | {"sums": {"column_2": 3}})


def test_a_sheets_records(tmp_path):
    rows = [["HDR", "BANK", FIRST], ["id", "note", "amount"], ["a", "x", 1.1], ["b", "y", 2.2], ["TRL", 2, 3.3]]
    assert infer(tmp_path, [workbook(data=rows)], "{}.xlsx")[1] == {"preamble": PREAMBLE, "footer": FOOTER}


@pytest.mark.parametrize(
    "content", ["id,n\n" + "".join(f"{n},20260304\n" for n in range(1, 10)), "sex,n\nM,1\nM,2\nM,3\nF,4\n"]
)
def test_rows_are_not_taken_for_records(tmp_path, content):
    assert infer(tmp_path, [content])[1] == {}


@pytest.mark.parametrize(
    ("cells", "kind", "currency"),
    [
        (["$1,200.00", "($12.50)", "7"], "decimal(18,2)", "$"),
        (["1.200,00 €", "12,50- €", "NA"], "decimal(18,2)", "€"),
        (["USD 12.00", "$3.125", "$4"], "decimal(19,3)", "USD"),
        (["(12.00)", "3.50-", "(1,200.00)"], "number", None),
        (["$12.00", "€3.00", "£4.00"], "string", None),
    ],
)
def test_money(tmp_path, cells, kind, currency):
    contract, _, doubts, paths = infer(tmp_path, ["id|amount\n" + "".join(f"a{n}|{c}\n" for n, c in enumerate(cells))])
    assert (contract.columns["amount"].type, contract.columns["amount"].currency) == (kind, currency)
    assert ("`currency`" in doubts) == (kind != "number")
    assert check(contract, paths[0]).counts.accepted == 3


def test_a_drills_cut_upload_loses_its_trailer(tmp_path):
    contract, _, _, (path,) = infer(tmp_path, [settlement(0)])
    with duck.connect() as connection:
        engine = DuckEngine(connection, tmp_path, duck.DEFAULT_MEMORY_LIMIT, "UTC")
        copier = Copier(engine, Submission(contract, FIRST, contract.end_of(FIRST), [File("a.csv", str(path))]), None)
        copier.load()
        defects = [NO_DEFECT, Defect("truncated", "", rows="_place > 0.4")]
        assert [holding(assess(engine, copier.plant(d), None).findings) for d in defects] == [[], ["readable"]]
