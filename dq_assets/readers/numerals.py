"""SQL that reads numbers as people spell them, for casts and for control sums.

DuckDB's own casts take `1_000`, `0x1F` and `nan`, and round `1.5` to an integer, so a pattern comes before each.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from dq_assets.engines import duck, sql
from dq_assets.engines.duck import Connection
from dq_assets.readers import currencies
from dq_assets.readers.currencies import SPACES
from dq_assets.readers.spelling import BLANKS, MAJORITY, bind, by_file, cell_text, matches, prevailing
from dq_assets.readers.typed import NUMBERS, SPELLED, Cells, cells_of, has_column

# "either": the file may have either mark, so only a value with one reading is read. "unknown": nothing shows it.
Mark = Literal[".", ",", "either", "unknown"]
# For each file, the mark of each numeric column by its position.
Marks = dict[str, dict[int, Mark]]

_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
# How a typed number is written, unless it is NaN or infinite.
_LITERAL = rf"-?[0-9]+(?:\.[0-9]+)?{_EXPONENT}"
_SPACING = "[ '’\xa0\u2009\u202f]"
# 1,234 and 1.234: a thousand, or a little over one.
_GROUP_OR_FRACTION = r"[+-]?[1-9][0-9]{0,2}[%s][0-9]{3}"


def _spelled_with(mark: str) -> str:
    """Thousands may be grouped by spaces, or by the other mark, also in India's pairs."""
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:{_SPACING}[0-9]{{3}})+)"
    if mark == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return f"[+-]?(?:(?:{grouped})(?:{point}[0-9]+)?|(?:[0-9]+(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT})"


def _rewrites(currency: str | None, brackets: bool) -> list[tuple[str, str]]:
    """Patterns and replacements that take a currency off a number and put its sign in front.

    Accountants write -1.50 as `1.50-` or `(1.50)`. `(1)` is as likely a footnote, unless `brackets` says otherwise.
    Likewise `5+` is as likely five or more, unless it has cents or is padded with zeros. A number with two signs keeps
    both, and so is not read.
    """
    inside = "[0-9.,][^()]*?" if brackets else f"[0-9]*(?:[.,]|{_SPACING}[0-9])[^()]*?"
    negative = rf"^([0-9.,][^-]*?){SPACES}-$|^\({SPACES}({inside}){SPACES}\)$"
    positive = "[0-9.,][^-+]*" if brackets else "0[0-9][^-+]*|[^-+]*[.,](?:[0-9]{2}|[0-9]{4,})"
    rewrites = [(negative, r"-\1\2"), (rf"^({positive})\+$", r"\1")]
    if currency:
        money = f"{SPACES}{currencies.pattern(currency)}{SPACES}"
        beside = rf"^([-+(]?){money}([-+(]?){SPACES}([0-9.,].*)$|^(.*[0-9.,][-+)]?){money}([-+)]?)$"
        rewrites.insert(0, (beside, r"\1\2\3\4\5"))
    return rewrites


def signed(text: str, currency: str | None) -> str:
    """`text` without its `currency`, and with a minus sign in front if it is negative."""
    rewritten = f"replace({text}, '−', '-')"
    for pattern, replacement in _rewrites(currency, brackets=bool(currency)):
        rewritten = f"regexp_replace({rewritten}, {sql.text(pattern)}, {sql.text(replacement)})"
    # Most values have nothing to rewrite, which is cheaper to see.
    return rewritten if currency else f"CASE WHEN {matches(text, '-?[0-9.,]+')} THEN {text} ELSE {rewritten} END"


def plain(text: str, mark: Mark, whole: bool = False, currency: str | None = None) -> str:
    """`text` with a decimal point and no grouping; NULL if it is no number, or could be two.

    Where a file shows no mark, `1.234` is what it is in SQL, unless the column holds `whole` numbers, or a currency
    stands beside it.
    """

    def read(known: str) -> str:
        digits = f"regexp_replace(spelled, '[^0-9eE+{known}-]', '', 'g')"
        return f"WHEN {matches('spelled', _spelled_with(known))} THEN replace({digits}, ',', '.')"

    if mark in (".", ","):
        return bind("spelled", signed(text, currency), f"CASE {read(mark)} END")
    doubtful = matches("spelled", _GROUP_OR_FRACTION % (".," if mark == "either" or whole else ","))
    if currency:
        doubtful += f" OR ({matches('spelled', _GROUP_OR_FRACTION % '.')} AND NOT {matches(text, '[-+−().0-9]+')})"
    return bind("spelled", signed(text, currency), f"CASE WHEN {doubtful} THEN NULL {read('.')} {read(',')} END")


def read(text: str, mark: Mark, currency: str | None = None) -> Decimal | None:
    """One control total, in the spellings of `plain`. `mark` is asked only if the text has two readings."""
    spelled = text.strip(BLANKS).replace("−", "-")
    if len(spelled) > 200:
        return None
    for pattern, replacement in _rewrites(currency, brackets=True):
        spelled = re.sub(pattern, replacement, spelled)
    marks = [known for known in ".," if re.fullmatch(_spelled_with(known), spelled)]
    if re.fullmatch(_GROUP_OR_FRACTION % ".,", spelled):
        marks = ["."] if mark == "unknown" and "." in spelled else [known for known in marks if known == mark]
    number = Decimal(re.sub(f"[^0-9eE+{marks[0]}-]", "", spelled).replace(",", ".")) if marks else None
    return number if number is not None and abs(number.adjusted()) < 60 else None


def exact(number: str, sql_type: str, scale: int, typed: bool) -> str:
    """A `plain` number as `sql_type`; NULL if that would round it, or it does not fit."""
    fraction = r"length(rtrim(regexp_extract(digits, '\.([0-9]*)', 1), '0'))"
    exponent = "coalesce(TRY_CAST(regexp_extract(digits, '[eE](.*)', 1) AS INTEGER), 0)"
    fits = f"({fraction} - {exponent} <= {scale} OR {matches('digits', '[-+0.]+[eE].*')})"
    if not typed:
        # Spreadsheets cut a long id to 1.23457E+15. Its last digits are lost, so it must not pass as exact.
        # Only they write the E of 4E+12 as a capital, where R and Python mean a round number.
        fits += f" AND NOT ({exponent} > greatest({fraction}, 10) AND ({fraction} > 0 OR contains(digits, 'E+')))"
    value = f"TRY_CAST(TRY_CAST(digits AS DECIMAL(38, {scale})) AS {sql_type})"
    return bind("digits", number, f"CASE WHEN {fits} THEN {value} END")


def unless_null(number: str, null_values: list[str]) -> str:
    """A typed number, or NULL if one of `null_values` is that number: -999 also stands for -999.0."""
    listed = [value for value in null_values if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", value)]
    if not listed:
        return number
    bare = [value.rstrip("0").rstrip(".") if "." in value else value for value in listed]
    without_zeros = rf"regexp_replace({number}, '\.0*$|(\.[0-9]*[1-9])0*$', '\1')"
    return f"CASE WHEN {without_zeros} NOT IN ({sql.texts(bare)}) THEN {number} END"


@dataclass(frozen=True)
class Numerals:
    """How each file of a table writes its numbers."""

    marks: Marks
    default: Mark
    # By file and position, how many values there are of each `_kind`.
    tallies: dict[str, dict[int, Counter[str]]]
    cells: dict[int, Cells]
    # By position, the `currency` of the columns that have one.
    money: Mapping[int, str] = field(default_factory=dict)

    def of(self, position: int) -> dict[str, Mark]:
        return {file: marks[position] for file, marks in self.marks.items()}

    def plain(self, position: int, text: str, whole: bool = False) -> str:
        """`text`, a cell of that column, with a decimal point. A typed number has one whatever its file's mark."""
        currency = self.money.get(position)
        spelled = {file: plain(text, mark, whole, currency) for file, mark in self.of(position).items()}
        typed = f"CASE WHEN {matches(text, _LITERAL)} THEN {text} END"
        return self.cells[position].pick(NUMBERS, typed, by_file(spelled, plain(text, self.default, whole, currency)))

    def ambiguous(self, position: int, whole: bool) -> bool:
        """Whether a value goes unread because it has two readings."""
        both = ("1.234", "1,234")
        unread = {"either": both, "unknown": both if whole or position in self.money else ("1,234",)}
        return self._any(position, unread)

    def contrary(self, position: int) -> bool:
        """Whether a value goes unread because it has the other mark."""
        return self._any(position, {".": ("comma",), ",": ("point",)})

    def _any(self, position: int, kinds: Mapping[str, tuple[str, ...]]) -> bool:
        marks = self.of(position).items()
        return any(self.tallies[file][position][kind] for file, mark in marks for kind in kinds.get(mark, ()))


def grouping_files(connection: Connection, table: str, positions: list[int]) -> set[str]:
    """The files in which `1.234` may well be a thousand.

    Such are those separated by semicolons, and those with `1.200` beside `950` in a column. A writer of fractions
    would have made that either `1.2` and `950`, or `1.200` and `950.000`.
    """
    if not positions or not has_column(connection, table, "_semicolons"):
        return set()
    # The first test spares most cells the second, and most tables need no count by file.
    zeros = [f"bool_or(CASE WHEN ends_with(c{at}, '0') THEN c{at} LIKE '%.__0' END)" for at in positions]
    seen = duck.row(connection, f"SELECT {', '.join(zeros)}, bool_or(_semicolons) FROM {table}")
    if not any(seen):
        return set()
    mixed = "".join(
        f" OR ({zero} AND bool_or(NOT contains(c{at}, '.') AND c{at} BETWEEN '1' AND ':'))"
        for at, zero, met in zip(positions, zeros, seen, strict=False)
        if met
    )
    found = connection.execute(f"SELECT _file FROM {table} GROUP BY 1 HAVING bool_or(_semicolons){mixed}")
    return {file for (file,) in found.fetchall()}


def settle(
    connection: Connection,
    table: str,
    positions: list[int],
    null_values: list[str],
    stated: Literal[".", ","] | None,
    money: Mapping[int, str] | None = None,
) -> Numerals:
    """Find each column's decimal mark from its values that have one reading, else from the file's other columns.

    A typed number shows nothing of how its file spells the others. `money` has the columns' currencies.
    """
    money = money or {}
    if not positions:
        return Numerals({}, stated or "unknown", {}, {})
    cells = cells_of(connection, table, positions)
    kinds = (
        cells[at].pick(SPELLED, _kind(cells[at].text, null_values, money.get(at)), "NULL::VARCHAR") for at in positions
    )
    counts = ", ".join(f"histogram({kind})" for kind in kinds)
    tallies: dict[str, dict[int, Counter[str]]] = {
        file: dict(zip(positions, map(Counter, found), strict=True))
        for file, *found in connection.execute(f"SELECT _file, {counts} FROM {table} GROUP BY 1").fetchall()
    }
    grouping = grouping_files(connection, table, positions)
    marks: Marks = {}
    for file, columns in tallies.items():
        whole_file: Counter[str] = sum(columns.values(), Counter())
        marks[file] = {
            position: stated or _mark(own if own["point"] or own["comma"] else whole_file, file in grouping)
            for position, own in columns.items()
        }
    return Numerals(marks, stated or "unknown", tallies, cells, money)


def _kind(cell: str, null_values: list[str], currency: str | None) -> str:
    """`point` or `comma` for a value that can only have that mark; else `1.234` or `1,234`, after its shape."""
    spelled = (
        f"CASE WHEN {matches('spelled', _GROUP_OR_FRACTION % '.')} THEN '1.234'"
        f" WHEN {matches('spelled', _GROUP_OR_FRACTION % ',')} THEN '1,234'"
        f" WHEN {matches('spelled', _spelled_with('.'))} THEN 'point'"
        f" WHEN {matches('spelled', _spelled_with(','))} THEN 'comma' END"
    )
    silent = f"{cell} IS NULL OR NOT (contains({cell}, '.') OR contains({cell}, ','))"
    if null_values:
        silent += f" OR {cell} IN ({sql.texts(null_values)})"
    usual = "-?[0-9]+[%s](?:[0-9]{1,2}|[0-9]{4,})"
    return (
        f"CASE WHEN {silent} THEN NULL WHEN {matches(cell, usual % '.')} THEN 'point'"
        f" WHEN {matches(cell, usual % ',')} THEN 'comma'"
        f" ELSE {bind('spelled', signed(cell_text(cell, null_values), currency), spelled)} END"
    )


def _mark(tally: Counter[str], grouping: bool) -> Mark:
    points, commas, dotted = tally["point"], tally["comma"], tally["1.234"]
    if not points and not commas:
        return "either" if grouping and dotted else "unknown"
    # One stray `1,5` must not multiply a column of `1.234` by a thousand.
    if not points and not grouping and dotted >= MAJORITY * (dotted + commas):
        return "either"
    votes: dict[Mark, int] = {".": points, ",": commas}
    return prevailing(votes) or "either"
