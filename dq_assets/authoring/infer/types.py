"""Each column's type. A type is chosen only if the gate's own casts read every value as it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from dq_assets.authoring.infer.dates import compact_formats, date_formats
from dq_assets.authoring.infer.lookalikes import comma_is_in_doubt, is_label, is_list, why_no_number, why_no_time
from dq_assets.authoring.table import MONEY, Table
from dq_assets.contract import Column, Contract
from dq_assets.contract.naming import names_a_source, names_an_id, words
from dq_assets.contract.personal import has_personal_data
from dq_assets.engines import duck, sql
from dq_assets.findings import plural
from dq_assets.quotes import Piece, Quote
from dq_assets.readers import currencies, numerals
from dq_assets.readers.casts import casts_for
from dq_assets.readers.casts.times import RECENT
from dq_assets.readers.spelling import SHEET_ERRORS, cell_text, matches

NULL_WORDS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "NaT", "\\N", "-", "?", "."]
# SAP and MySQL write a missing date so.
NULL_WORDS += [day + time for day in ("00.00.0000", "00/00/0000", "0000-00-00") for time in ("", " 00:00:00")]
# It is one only among dates such as 20260304.
COMPACT_NO_DATE = "00000000"
# Below this share of a column's values, a type is not worth trying or mentioning.
MOSTLY = 0.9
# Fewer codes may have one length by chance.
LEAST_CODES = 20
ZEROS = "text, so that leading zeros are kept"
_TIMES = {"ts", "time", "timestamp", "at", "date", "day", "dt", "epoch", "created", "updated", "datum"}
_COUNTED = MONEY | {"count", "qty", "quantity", "cents", "year", "size", "bytes", "ms", "seconds", "units", "score"}
_CODED = {"code", "sku", "zip", "postcode", "plz"}
_TO_COME = ("expir", "due", "matur", "valid", "until", "end", "renew", "next")
_SHAPES = {
    "number": r"[-+−]?[0-9.,][0-9.,'’ \x{a0}\x{202f}]*(?:[eE][-+]?[0-9]+)?",
    "whole": r"[-−]?[0-9]+",
    "grouped": r"[-−]?[0-9]{1,3}(?:[,.'’ \x{a0}\x{202f}][0-9]{3})+",
    # What a number would lose or change: a leading zero or plus, or digits beyond an integer's.
    "label": r"0[0-9]+|\+[0-9 ]{7,}|[0-9]{19,}|[0-9]+[eE][0-9]+",
    "dated": r"(?:[A-Za-z]+[.,]* ){0,2}[0-9]{1,4}(?:[-/. ,]+\w+[-/. ,]+[0-9].*|[A-Za-z]{3}[0-9]{4}.*|\w*,? .*[0-9].*)"
    r"|[0-9]{8}T[0-9].*",
    "compact": r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9](?:[0-9]{6})?",
    "json": r"(?s)[\[{].*",
    "boolean": r"(?i)true|false|yes|no|t|f|y|n",
    "surely_boolean": r"(?i)true|false|yes",
    **{letter: f"(?i){letter}" for letter in "tfyn"},
    **RECENT,
}
# A number, also as accountants write a negative one.
_AMOUNT = rf"\(? *{_SHAPES['number']}[-+−)]?"
_DOTTED = r"\D*[1-9][0-9]{0,2}\.[0-9]{3}\D*"


@dataclass(frozen=True)
class Typed:
    keys: dict[str, Any] = field(default_factory=lambda: {"type": "string"})
    note: Piece = ""
    # The note is for the user to settle.
    doubtful: bool = False
    null_words: tuple[str, ...] = ()


def currencies_in(connection: duck.Connection, count: int) -> dict[int, str]:
    """By position, the commonest sign or code in each column of amounts that has one."""
    money, found = sql.text(currencies.MONEY), {}
    tests = (f"bool_or(regexp_matches(trim(c{i}), {money}))" for i in range(count))
    for i in (i for i, some in enumerate(duck.row(connection, f"SELECT {', '.join(tests)} FROM delivered")) if some):
        sign = f"nullif(regexp_extract(text, {money}, 1) || regexp_extract(text, {money}, 2), '')"
        texts = f"SELECT {cell_text(f'c{i}', NULL_WORDS)} AS text FROM delivered"
        signs, share = duck.row(
            connection,
            f"SELECT histogram(sign), avg((sign IS NOT NULL OR {matches('text', _AMOUNT)})::INT)"
            f" FROM (SELECT text, {sign} AS sign FROM ({texts}) WHERE text IS NOT NULL)",
        )
        if signs and share >= MOSTLY:
            # A code that allows all the others comes first, as USD does beside $.
            found[i] = max(signs, key=lambda own: (sum(signs.get(s, 0) for s in currencies.spellings(own)), signs[own]))
    return found


def decimal_mark(connection: duck.Connection, names: list[str], money: dict[int, str]) -> tuple[str | None, list[int]]:
    """The mark to state, where numbers have commas or groups, or where a file has only 1.234 and another shows it.

    With it come the positions of the columns that speak for different marks, and so must stay text.
    """
    tests = (f"avg({matches(cell_text(f'c{i}', NULL_WORDS), _AMOUNT)}::INT)" for i in range(len(names)))
    shares = duck.row(connection, f"SELECT {', '.join(tests)} FROM delivered")
    numeric = [i for i, share in enumerate(shares) if (share or 0) >= MOSTLY or i in money]
    numeric = [i for i in numeric if not is_list(connection, names[i], "delivered", f"c{i}")]
    if not numeric:
        return None, []
    signs = (f"bool_or(contains(c{i}, ',')), bool_or({matches(f'c{i}', _DOTTED)})" for i in numeric)
    seen = duck.row(connection, f"SELECT {', '.join(signs)} FROM delivered")
    commas = any(seen[::2])
    if not commas:
        # Addresses and versions have several dots too, but none with one dot alone.
        several = "SELECT bool_or(c{0} LIKE '%.%.%') FROM delivered"
        dotted = [i for i, some in zip(numeric, seen[1::2], strict=True) if some]
        numeric = [i for i in numeric if dotted and (i in dotted or not duck.scalar(connection, several.format(i)))]
    found = numerals.settle(connection, "delivered", numeric, NULL_WORDS, None, money)
    files = {file: sum(columns.values(), Counter[str]()) for file, columns in found.tallies.items()}
    signed = [file for file, tally in files.items() if tally["point"] or tally["comma"]]
    marks = {mark for file in signed for mark in found.marks[file].values()}
    needed = commas or marks == {","} or any(files[file]["1.234"] for file in files.keys() - signed)
    if marks == {","} and (doubted := comma_is_in_doubt(connection, found, money)):
        return None, doubted
    return marks.pop() if needed and marks in ({"."}, {","}) else None, []


def type_of(
    connection: duck.Connection,
    position: int,
    name: str,
    mark: str | None,
    null_words: list[str],
    oldest: date,
    currency: str | None,
) -> Typed:
    """Of a column of the view `delivered`. The table `days` has each file's `_day`, and whether it is `recent`."""
    connection.execute(f"""
        CREATE OR REPLACE TABLE probe AS
        SELECT _file, _semicolons, {cell_text(f"c{position}", [])} AS c0, _typed[{position + 1}] AS _typed,
            count(*) AS n
        FROM delivered GROUP BY ALL
    """)
    found = connection.execute(f"SELECT DISTINCT c0 FROM probe WHERE c0 IN ({sql.texts(null_words)})").fetchall()
    nulls = tuple(word for (word,) in found)
    connection.execute(f"DELETE FROM probe WHERE c0 IS NULL OR c0 IN ({sql.texts(null_words)})")
    # A spreadsheet's error is no value of any type, so it does not speak against one.
    error = duck.scalar(connection, f"SELECT min(c0) FROM probe WHERE c0 IN ({sql.texts(SHEET_ERRORS)})")
    connection.execute(f"DELETE FROM probe WHERE c0 IN ({sql.texts(SHEET_ERRORS)})")
    damage = f"rows with a spreadsheet's error, such as `{error}`, will be quarantined" if error else ""
    # `bare` has an amount without its currency, and with its sign in front.
    amount = "true" if currency else "regexp_matches(c0, '^[(]|[0-9] *[-+−]$')"
    bare = f"CASE WHEN {amount} THEN {numerals.signed('c0', currency)} ELSE c0 END"
    connection.execute(f"CREATE OR REPLACE TABLE probe AS SELECT *, {bare} AS bare FROM probe")
    sums = ", ".join(f"coalesce(sum(n) FILTER ({matches('bare', shape)}), 0)" for shape in _SHAPES.values())
    total, *counts = duck.row(connection, f"SELECT sum(n), {sums} FROM probe")
    if not total:
        return Typed(note="no sample fills it, so its type is unknown")
    shapes = {shape: count / total for shape, count in zip(_SHAPES, counts, strict=True)}
    if shapes["dated"] >= MOSTLY and (reason := why_no_time(connection)):
        return Typed(note=reason, doubtful=True)
    numeric = not currency and shapes["number"] >= MOSTLY and shapes["whole"] < 1 and shapes["dated"] < MOSTLY
    if numeric and (reason := why_no_number(connection, name)) and not is_label(connection, name):
        return Typed(note=reason, doubtful=True)
    near, lately = None, None
    candidates = (
        _amounts(connection, mark, currency) if currency else _candidates(connection, name, shapes, mark, oldest)
    )
    for keys, doubt in candidates:
        failures, recent, example, advice = _misfits(connection, keys, mark, oldest)
        if not failures:
            return Typed(keys, "; ".join(filter(None, [doubt, damage])), bool(doubt or damage), nulls)
        if failures <= (1 - MOSTLY) * total and (near is None or failures < near[0]):
            near = failures, _such_as(f"would be {keys['type']} but for {plural(failures, 'value')}", example)
            # A stray value long ago was a fault. An id of another form was a real one, and another may come.
            if not recent and not names_an_id(name):
                lately = Typed(keys, doubt or _such_as("older days have other values", example), True, nulls)
        elif "`delivery.decimal`" in advice and near is None:
            near = failures, _such_as("would be a number once `delivery.decimal` says how to read its values", example)
    if currency and not near:
        return Typed(note=f"not every amount is in {currency}, and a column has one `currency`", doubtful=True)
    if near:
        return lately or Typed(note=near[1], doubtful=not names_an_id(name))
    return Typed(note=ZEROS if _has_zeros(connection, shapes) else "")


def may_be_a_code(table: Table, name: str) -> bool:
    """Whether a value of an integer column may come with a zero in front: by its name, or since all have one length."""
    if table.columns[name].kind != "integer" or not table.filled[name] or words(name) & _COUNTED:
        return False
    if words(name) & _CODED or (names_a_source(name) and (len(words(name)) == 1 or names_an_id(name))):
        return True
    least, most = table.row(f"min({sql.name(name)}), max({sql.name(name)})")
    return bool(least >= 100 and len(str(least)) == len(str(most)))


def padded_length(table: Table, name: str) -> int | None:
    """The length to which zeros pad a column of codes. Any shorter value is in a file that has lost all its zeros."""
    if table.columns[name].kind != "string":
        return None
    code = sql.name(name)
    is_padded, is_whole = matches(code, "0[0-9]+"), matches(code, "[0-9]+")
    files = f"""
        SELECT count(*) FILTER ({is_padded}) AS padded, max(length({code})) FILTER ({is_padded}) AS longest,
            min(length({code})) AS shortest, min(length({code})) FILTER (NOT {is_whole}) AS other, count({code}) AS n
        FROM {table.relation} GROUP BY {table.file}
    """
    lengths = "max(longest), min(shortest) FILTER (padded > 0), min(other), sum(n) FILTER (padded > 0)"
    ((longest, shortest, other, values),) = table.all(f"SELECT {lengths} FROM ({files})")
    return int(longest) if longest and longest == shortest <= (other or longest) and values >= LEAST_CODES else None


def _such_as(words: str, example: str) -> Piece:
    return words if has_personal_data(example) else Quote(f"{words}, such as `{example[:40]}`", words)


def _has_zeros(connection: duck.Connection, shapes: dict[str, float]) -> bool:
    return shapes["whole"] == 1 and bool(duck.scalar(connection, "SELECT bool_or(c0 LIKE '0_%') FROM probe"))


def _candidates(
    connection: duck.Connection, name: str, shapes: dict[str, float], mark: str | None, oldest: date
) -> list[tuple[dict[str, Any], str]]:
    """The narrowest first, each with the doubt that choosing it would leave."""
    candidates: list[tuple[dict[str, Any], str]] = []
    timely = bool(words(name) & _TIMES)
    if shapes["json"] >= MOSTLY:
        return [({"type": "json"}, "")]
    # A column of only `F` or `NO` may as well be a sex or a country, and one of `T`, `F` and `N` has three values.
    letters = "".join(letter for letter in "tfyn" if shapes[letter])
    paired = letters in ("tf", "yn") or (shapes["surely_boolean"] and len(letters) < 2)
    if shapes["boolean"] >= MOSTLY and paired:
        return [({"type": "boolean"}, "")]
    if units := [unit for unit in RECENT if timely and shapes[unit] >= MOSTLY]:
        candidates += [({"type": "datetime", "format": [f]}, "") for f in compact_formats(connection, oldest) or units]
    if shapes["dated"] >= MOSTLY or (timely and shapes["compact"] >= MOSTLY):
        formats, doubt = date_formats(connection)
        timed = duck.scalar(connection, "SELECT bool_or(regexp_matches(c0, '[0-9]:[0-9]|[0-9]T?[0-9]{12}')) FROM probe")
        for kind in ["datetime"] if timed else ["date", "datetime"]:
            for keys, unsure in [({"type": kind, "format": formats}, doubt)] * bool(formats) + [({"type": kind}, "")]:
                candidates += [(keys, unsure), _with_century(name, keys, unsure, oldest)]
    is_numeric = shapes["number"] >= MOSTLY and not shapes["label"]
    if is_numeric and is_label(connection, name):
        floats = f"bool_and({matches('c0', '[1-9][0-9]{2,14}(?:[.]0)?')}) AND bool_or(c0 LIKE '%.0')"
        doubt = "its codes end in `.0`, so they went through floats and have lost any zero in front"
        candidates += [({"type": "integer"}, doubt)] * bool(duck.scalar(connection, f"SELECT {floats} FROM probe"))
    elif is_numeric:
        # A price that was whole in every sample may not be tomorrow.
        whole = shapes["whole"] + (shapes["grouped"] if mark else 0) >= MOSTLY
        if whole and not (words(name) & MONEY and not words(name) & {"id", "count"}):
            candidates += [({"type": "integer"}, "")] * (not _has_fractions(connection, mark))
        candidates += [({"type": kind}, "") for kind in _fractional_types(connection, mark)]
    return candidates


def _amounts(connection: duck.Connection, mark: str | None, currency: str) -> list[tuple[dict[str, Any], str]]:
    """Money is kept exactly, with at least its cents."""
    scale = max(2, duck.scalar(connection, f"SELECT max({_scale(mark)}) FROM probe"))
    kinds = [f"decimal({16 + scale},{scale})"] * (scale <= 9) + _fractional_types(connection, mark)
    guess = f"its amounts have {currency}, so `currency` allows that and fails any other"
    return [({"type": kind, "currency": currency}, guess) for kind in kinds]


def _scale(mark: str | None) -> str:
    return f"length(regexp_extract(bare, {sql.text(re.escape(mark or '.') + '([0-9]*)$')}, 1))"


def _with_century(name: str, keys: dict[str, Any], doubt: str, oldest: date) -> tuple[dict[str, Any], str]:
    """For two-digit years that could be of either century. They are past, unless the name speaks of the future."""
    to_come = any(word.startswith(_TO_COME) for word in words(name))
    first = oldest.year - (30 if to_come else 95)
    guess = f"its two-digit years are read as {first} to {first + 99}, which is a guess: check `years_from`"
    return keys | {"years_from": first}, "; ".join(filter(None, [doubt, guess]))


def _has_fractions(connection: duck.Connection, mark: str | None) -> bool:
    """`3.0` casts to an integer, but its producer has floats."""
    return bool(duck.scalar(connection, f"SELECT bool_or(contains(c0, {sql.text(mark or '.')})) FROM probe"))


def _fractional_types(connection: duck.Connection, mark: str | None) -> list[str]:
    """A double keeps 15 digits, and is printed with up to 17. More, or over 15 to a fixed scale, need a decimal."""
    scale = _scale(mark)
    # NumPy prints a double as 1.000000000000000056e-01.
    digits = "if(bare ILIKE '%e%', 0, length(ltrim(regexp_replace(bare, '[^0-9]', '', 'g'), '0')))"
    most, low, high, values = duck.row(
        connection,
        f"SELECT max({digits}) FILTER ({matches('bare', _SHAPES['number'])}), min({scale}), max({scale}), count(*)"
        " FROM probe",
    )
    most = most or 0
    if most > 17 or (most > 15 and low == high >= 18 and values >= 10):
        # Where the last zeros are left out, another day may have more places.
        scales = dict.fromkeys([high if low == high else max(high, 18), high])
        return [f"decimal(38,{places})" for places in scales if places < 38]
    return [f"decimal(38,{high})", "number"] if most > 15 and low == high <= 9 else ["number"]


def _misfits(
    connection: duck.Connection, keys: dict[str, Any], mark: str | None, day: date
) -> tuple[int, int, str, str]:
    """How many values the type does not read, how many of those are recent, one of them, and the gate's advice."""
    columns, delivery = {"value": Column.model_validate(keys)}, {"decimal": mark}
    contract = Contract.model_validate({"name": "probe", "columns": columns, "delivery": delivery})
    cast = casts_for(connection, contract, "probe", day)["value"]
    failures, recent, example = duck.row(
        connection,
        "SELECT sum(n), sum(n) FILTER (_file IN (SELECT _file FROM days WHERE recent)), min(c0)"
        f" FROM probe WHERE ({cast.value}) IS NULL",
    )
    return failures or 0, recent or 0, example or "", cast.advice
