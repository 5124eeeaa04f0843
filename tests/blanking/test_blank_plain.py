"""The short way for plain CSV files. `Desk.erase` reads each before and after, which the short way does not."""

import pytest

from dq_assets.blanking import text
from tests.blanking.erasing import ANNA

ROWS = [f"{n},p{n}@example.org,{n}.5" for n in range(21, 27)]


def csv(*lines, end="\n"):
    return "".join(line + end for line in ["id,email,amount", *lines])


@pytest.fixture
def proofs(monkeypatch):
    made, real = [], text.Proof
    monkeypatch.setattr(text, "Proof", lambda *arguments: made.append(1) or real(*arguments))
    return made


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_plain_file_is_not_read_again(desk, proofs, end):
    before = "\ufeff" + csv(f"7,{ANNA},1.25", ROWS[0], ",,", f"8,{ANNA},", *ROWS[1:], end=end)
    after = desk.blank(before, [2, 4, 5])
    assert (after.content.decode(), proofs) == ("\ufeff" + csv(",,", ROWS[0], ",,", ",,", *ROWS[1:], end=end), [])
    assert desk.erase(csv(f"7,{ANNA},1.25", *ROWS, end=end), [2]).decode() == csv(",,", *ROWS, end=end)


@pytest.mark.parametrize(
    "lines",
    [
        [f"7,{ANNA},950", "8,b,1.200", *ROWS],
        [f"7,{ANNA},1 234.5", *ROWS],
        [f"7,{ANNA},1", "8,b,2", "9,c,3", "24,Total,6"],
        [f"7,{ANNA},1", "8,b,2", "9,c,3", ",,6"],
        [f"7,{ANNA},1", *ROWS[:3], ",,", *ROWS[3:]],
        [f"7,{ANNA},1", *ROWS[:3], "", *ROWS[3:]],
        [f"7,{ANNA},1", "and more", *ROWS],
        [f"7,{ANNA},1", '8,"b",2', *ROWS],
        [f"7,{ANNA},1"],
    ],
)
def test_a_file_whose_rows_may_depend_on_each_other_is(desk, proofs, lines):
    desk.blank(csv(*lines), [2])
    assert proofs == [1]
