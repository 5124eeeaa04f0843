"""What a workbook's number format says beyond the number: a code's spelling, a currency, or debit and credit."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from dq_assets.readers import currencies

FIXED_POINT = r"0+\.0+"
# Signs that formats have and text seldom does, each with its currency.
_LOCAL = "руб.=RUB р.=RUB SFr.=CHF fr.=CHF Euro=EUR euro=EUR TL=TRY грн.=UAH Rp=IDR RM=MYR lei=RON лв.=BGN NT$=TWD"
LOCAL_SIGNS = dict(pair.split("=") for pair in _LOCAL.split())
# Signs that several currencies have. Each currency has the locales that mean it, as a format numbers or names them.
SHARED_SIGNS = {
    "$": {
        "USD": "409 540A 500A 300A 440A US PR EC SV",
        "CAD": "1009 C0C CA",
        "AUD": "C09 AU",
        "NZD": "1409 481 NZ",
        "SGD": "4809 1004 SG",
        "HKD": "3C09 C04 HK",
        "TWD": "404 TW",
        "MXN": "80A MX",
        "ARS": "2C0A AR",
        "CLP": "340A CL",
        "COP": "240A CO",
    },
    "kr": {"SEK": "41D SE", "NOK": "414 814 NO", "DKK": "406 438 46F DK FO GL", "ISK": "40F IS"},
    "¥": {"JPY": "411 JP", "CNY": "804 CN"},
    "Rs": {"INR": "4009 439 IN", "PKR": "420 PK"},
}
MINUS = "-"
# A number in one of these is no more comparable with one in another than dollars are with euros.
UNITS = {
    "mg",
    "g",
    "kg",
    "t",
    "oz",
    "lb",
    "lbs",
    "mm",
    "cm",
    "m",
    "km",
    "ft",
    "mi",
    "ml",
    "l",
    "L",
    "gal",
    "kWh",
    "MWh",
}
UNITS |= {"min", "h", "pcs", "boxes", "cases", "pallets"}
_SIDES = {"dr": "Dr", "debit": "Dr", "cr": "Cr", "credit": "Cr"}

# Text in quotes, an escaped character, one that needs no escape, a digit's place, and what shows nothing.
_PIECE = re.compile(r'"([^"]*)"|\\(.)|([-/() +:ACFIJKLOPQRTUVWXZ1-9])|([0#])|\[[^]]*\]|_.')
_SECTION = re.compile(r'(?:"[^"]*"|[\\_*].|\[[^]]*\]|[^;])*+;')
# The same for any format: the text shown, a currency in brackets, what shows nothing, and any other character.
_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*\]|\[[^]]*\]|[_*].|(General|.)', re.DOTALL)


@dataclass(frozen=True)
class Marks:
    """What stands beside a number. Each is empty where there is none."""

    # Or one of `UNITS`.
    currency: str = ""
    # `Dr`, `Cr`, or a minus that the number itself does not have.
    side: str = ""
    # The currency that one of `SHARED_SIGNS` is in the format's locale: CAD for `[$$-1009]`.
    local: str = ""


@lru_cache(maxsize=1024)
def spells_a_code(code: str) -> bool:
    """Whether it pads, punctuates or prefixes digits. Units, signs of money and groups of thousands do not count."""
    code = _sections(code)[-1 if code.startswith("[<") else 0].replace("General", "0")
    if re.fullmatch(FIXED_POINT, code):
        return True
    if _PIECE.sub("", code):
        return False
    pieces = list(_PIECE.finditer(code))
    outline = "".join(piece[4] or "-" * any(piece.groups()) for piece in pieces)
    if re.search("00|0-+0|#-+####", outline):
        return True
    # With a bare slash, it is a fraction.
    if not outline.strip("-") or any(piece[3] == "/" for piece in pieces) or marks(code, 1) != Marks():
        return False
    before, *between, after = "".join("\0" if piece[4] else _literal(piece) for piece in pieces).split("\0")
    thousands = re.fullmatch("-*[0#]+(?:-+[0#]{3})+-*", outline) and not "".join(between).strip(" \xa0\u202f'’.,")
    prefix = re.search(r"\w|#", before) and not before.rstrip().endswith((":", "="))
    return bool(prefix or (not thousands and ("0#" in outline or any(between))) or re.match(r"-\w|/[0-9]", after))


def spell(digits: str, code: str) -> str:
    """A whole number as a section that `spells_a_code` shows it."""
    pieces = list(_PIECE.finditer(code.replace("General", "0")))
    places, written = sum(bool(piece[4]) for piece in pieces), ""
    for piece in reversed(pieces):
        if piece[4]:
            places -= 1
            # The first place takes all the digits that are left.
            taken, digits = (digits[-1:], digits[:-1]) if places else (digits, "")
            written = (taken or piece[4].strip("#")) + written
        else:
            written = _literal(piece) + written
    return written


def section(code: str, value: float) -> str:
    """The part of a format that applies. A telephone number's is `[<=9999999]###-####;(###) ###-####`."""
    first, *others = _sections(code)
    limit = re.match(r"\[<=([0-9]+)\]", first)
    return others[0] if limit and others and value > int(limit[1]) else first


@lru_cache(maxsize=1024)
def marks(code: str, sign: int) -> Marks:
    """Those of a number above zero if `sign` is 1, and of one below if it is -1."""
    sections = _sections(code)
    shown, bracketed, local = "", "", ""
    for token in _TOKEN.finditer(sections[sign < 0 and len(sections) > 1]):
        if own := (token[3] or "").strip():
            bracketed, local = own, _local_currency(own, token[0][:-1].partition("-")[2])
        shown += "\0" if token[4] in ("0", "#", "?", "General") else token[1] or token[2] or token[4] or ""
    if "\0" not in shown:
        return Marks()
    before, after = shown.partition("\0")[0], shown.rpartition("\0")[2]
    words = re.findall(r"[^-−+()\s,.][^-−+()\s,]*", f"{before} {after}")
    # A prefix such as `PEN-` belongs to a code.
    signs = [word for word in words if _is_currency(word) and not (word.isalpha() and before.endswith(f"{word}-"))]
    side = next((_SIDES[key] for word in words if (key := word.lower().rstrip(".")) in _SIDES), "")
    around = re.sub(r"\s", "", (before + after).replace(signs[0] if signs else "", ""))
    if sign > 0 and around in ("-", "−", "()"):
        side = MINUS
    return Marks(bracketed or next(iter(signs), after.strip() * (after.strip() in UNITS)), side, local)


def plain_sign(sign: str) -> str:
    """One spelling for `kr` and `kr.`, and for a sign's two widths."""
    sign = unicodedata.normalize("NFKC", sign).rstrip(".")
    return "kr" if sign.lower() == "kr" else sign


def shows_part_of_a_date(code: str) -> bool:
    """Whether it has a month without its day or year, as `d-mmm` and `mmm-yy` do."""
    letters = {(token[4] or "").lower() for token in _TOKEN.finditer(_sections(code)[0])}
    return "m" in letters and ("d" in letters) != ("y" in letters) and not letters & {"e", "h"}


def _local_currency(sign: str, locale: str) -> str:
    """`locale` is as `en-CA` or `1009`. Digits before the last four choose a calendar and numerals."""
    key = locale.upper().rpartition("-")[2][-4:].lstrip("0")
    return next((code for code, keys in SHARED_SIGNS.get(plain_sign(sign), {}).items() if key in keys.split()), "")


def _is_currency(word: str) -> bool:
    return word in LOCAL_SIGNS or currencies.beside(f"1 {word}") == word


def _sections(code: str) -> list[str]:
    return [found[:-1] for found in _SECTION.findall(f"{code};")] or [code]


def _literal(piece: re.Match[str]) -> str:
    return piece[1] or piece[2] or piece[3] or ""
