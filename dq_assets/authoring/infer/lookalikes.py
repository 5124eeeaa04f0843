"""Texts that a cast would read as numbers or times, and so would change. Their columns stay strings.

Most of these look at `c0` of the table `probe`, which has one column's distinct values.
"""

from collections import Counter

from dq_assets.authoring.table import MONEY
from dq_assets.contract.naming import names_an_id, words
from dq_assets.engines import duck
from dq_assets.readers.numerals import Numerals
from dq_assets.readers.spelling import matches

TWO_MARKS = (
    "text, since the samples have both the likes of 1,5 and of 1.250, which could be a list and a fraction, or a"
    " fraction and a thousand. To read numbers, set their types and `delivery.decimal`"
)
_LABELS = {"zip", "zipcode", "postcode", "postal", "plz", "phone", "tel", "fips", "ean", "upc", "isbn", "iban", "ssn"}
_VERSIONS = {"version", "release", "firmware"}
_CODES = ("account", "acct", "konto", "icd", "section", "chapter", "wbs", "tariff", "hs", "nace", "class")
_LISTS = {"ids", "codes", "keys", "numbers", "tags", "list", "categories", "answers", "choices", "options"}
# A year with its month, quarter or week: 2026.10 is not 2026.1.
_PERIOD = r"20[0-3][0-9][.](?:[0-4]?[0-9]|5[0-3]|0[01][0-9])|(?:0{0,2}[1-9]|0?1[0-6])[.]20[0-3][0-9]"
_RANGE = r".* ([0-9]{1,2}:[0-9]{2}) ?- ?([0-9]{1,2}):[0-9]{2}"
# The Buddhist and the Islamic calendar's years of our time.
_OTHER_YEAR = r"(?:.*[-/. ])?(?:25[3-9]|14[1-6])[0-9](?:[-/. ].*)?"


def is_label(connection: duck.Connection, name: str) -> bool:
    """Whether the numbers are names. Version 1.10 is not version 1.1, and nor is account 4000.10 account 4000.1."""
    said = words(name)
    numbered = said & _VERSIONS or ((names_an_id(name) or _ends_with(name, _CODES)) and not said & MONEY)
    # A counter that pandas wrote as `3.0` has no parts, and a time has more digits.
    parts = f"SELECT bool_or({matches('c0', '[0-9]{1,4}[.]0*[1-9][0-9]*')}) FROM probe"
    return bool(
        said & _LABELS or (numbered and duck.scalar(connection, parts)) or is_list(connection, name, "probe", "c0")
    )


def why_no_number(connection: duck.Connection, name: str) -> str:
    """A note for values that look like periods or codes whatever their column is called, or nothing."""
    if words(name) & MONEY:
        return ""
    periods, padded, scales = duck.row(
        connection,
        f"SELECT bool_and({matches('c0', _PERIOD)}), bool_or({matches('c0', '0[0-9]+[.][0-9]+')}),"
        " count(DISTINCT length(split_part(c0, '.', 2))) FROM probe",
    )
    # A program writes a number in one way. People type both 7.5 and 7.50.
    parted = f"SELECT _file, c0 FROM probe WHERE n > 1 AND {matches('c0', '[0-9]{1,4}[.,][1-46-9]0?')}"
    merged = f"SELECT 1 FROM ({parted}) GROUP BY _file, rtrim(c0, '0') HAVING count(DISTINCT c0) > 1"
    # An amount that is padded to a width has a fixed scale too.
    if periods or (padded and scales > 1) or duck.scalar(connection, f"SELECT count(*) FROM ({merged})"):
        return "text, since it seems to have periods or codes, in which 1.10 is not 1.1. If not, make it a number"
    return ""


def is_list(connection: duck.Connection, name: str, table: str, cell: str) -> bool:
    """Whether the commas part several ids or choices, by the column's name or by a value such as 1,2,3."""
    said = words(name)
    listing = (said & _LISTS or names_an_id(name)) and not said & MONEY
    shape = "[0-9]+(?:, ?[0-9]+)+" if listing else "[0-9]+(?:,[0-9]+)+,(?:[0-9]{1,2}|[0-9]{4,})"
    return bool(duck.scalar(connection, f"SELECT bool_or({matches(cell, shape)}) FROM {table}"))


def comma_is_in_doubt(connection: duck.Connection, found: Numerals, money: dict[int, str]) -> list[int]:
    """The columns with a mark, if only quoted values such as 1,2 would make a whole column of 1.250 into thousands."""
    tallies = {at: sum((file[at] for file in found.tallies.values()), Counter[str]()) for at in found.cells}
    commas = [at for at, tally in tallies.items() if tally["comma"]]
    dotted = [at for at, tally in tallies.items() if tally["1.234"] and at not in commas]
    # A sign, a group, a currency or cents in every value show that the commas are no list's.
    proofs = [f"bool_or(NOT {matches(f'c{at}', '[1-9][0-9]*(?:,[1-9][0-9]*)?')})" for at in commas]
    proofs += [f"bool_and({matches(f'c{at}', '.*,[0-9]{2}')})" for at in commas]
    if not dotted or set(commas) & set(money):
        return []
    proved = any(duck.row(connection, f"SELECT bool_or(_semicolons), {', '.join(proofs)} FROM delivered"))
    return [] if proved else commas + dotted


def why_no_time(connection: duck.Connection) -> str:
    """A note for what a cast would read as other times than are meant, or nothing."""
    start, end = (f"regexp_extract(c0, '^{_RANGE}$', {group})" for group in (1, 2))
    ranges, starts, offsets, foreign = duck.row(
        connection,
        f"SELECT avg({matches('c0', _RANGE)}::INT), count(DISTINCT {start}),"
        f" max(TRY_CAST({end} AS INT)) - min(TRY_CAST({end} AS INT)), avg({matches('c0', _OTHER_YEAR)}::INT)"
        " FROM probe",
    )
    # A zone's offset stays the same all day, and moves by an hour in summer.
    if ranges > 0.5 and (offsets > 1 or starts < 5):
        return "text, since a time such as 08:00-12:00 may be a span. If its end is an offset, make it a datetime"
    return "text, since its years seem to be of another calendar" if foreign > 0.5 else ""


def _ends_with(name: str, last_words: tuple[str, ...]) -> bool:
    return name.lower().rstrip("0123456789_ ").endswith(tuple(words(name).intersection(last_words)))
