"""The signs and codes of money that may stand beside a number."""

import re

SPACES = "[ \xa0\u2009\u202f]*"
# A code also allows its currency's signs.
_SIGNS = {
    "USD": "$ US$",
    "CAD": "$ C$ CA$",
    "AUD": "$ A$ AU$",
    "NZD": "$ NZ$",
    "SGD": "$ S$",
    "HKD": "$ HK$",
    "MXN": "$ MX$",
    "BRL": "R$",
    "EUR": "€",
    "GBP": "£",
    "JPY": "¥ ￥ 円",
    "CNY": "¥ ￥ 元",
    "INR": "₹ Rs Rs.",
    "KRW": "₩",
    "RUB": "₽",
    "TRY": "₺",
    "ILS": "₪",
    "UAH": "₴",
    "NGN": "₦",
    "PHP": "₱",
    "THB": "฿",
    "VND": "₫",
    "PLN": "zł",
    "CZK": "Kč",
    "HUF": "Ft",
    "CHF": "Fr.",
    "SEK": "kr kr.",
    "NOK": "kr kr.",
    "DKK": "kr kr.",
}
_OTHER_CODES = "AED ARS BDT BGN BHD CLP COP EGP GHS IDR ISK JOD KES KWD MYR OMR PEN PKR QAR RON RSD SAR TWD ZAR"
_KNOWN = sorted({*_SIGNS, *_OTHER_CODES.split(), *" ".join(_SIGNS.values()).split()}, key=lambda s: (-len(s), s))
# An amount with a well-known sign or code, which is in the first group or the second. SQL and Python read it alike.
_ANY, _AMOUNT = "|".join(map(re.escape, _KNOWN)), "[0-9.,][0-9.,'’ \xa0\u2009\u202f]*"
MONEY = f"^[-+−(]?{SPACES}(?:({_ANY}){SPACES}[-+−(]?{SPACES}{_AMOUNT}|{_AMOUNT}[-+−)]?{SPACES}({_ANY})){SPACES}[-+−)]?$"


def spellings(currency: str) -> list[str]:
    """What a column with that `currency` allows. A sign allows its code if no other currency has that sign."""
    owners = [code for code, signs in _SIGNS.items() if currency in signs.split()]
    code = owners[0] if len(owners) == 1 else currency.upper()
    return sorted({currency, code, *_SIGNS.get(code, "").split()}, key=lambda sign: (-len(sign), sign))


def pattern(currency: str) -> str:
    return f"(?i:{'|'.join(map(re.escape, spellings(currency)))})"


def beside(text: str) -> str | None:
    """The well-known sign or code that stands beside the number in `text`."""
    found = re.match(MONEY, text.strip()[:100])
    return found and (found[1] or found[2])


def advice(currency: str | None, unread: list[str]) -> str:
    """What to say if the texts fail for their sign or code."""
    allowed = spellings(currency) if currency else []
    sign = next((sign for sign in map(beside, unread) if sign and sign not in allowed), None)
    if sign is None:
        return ""
    if currency is None:
        return f'To allow that currency sign or code beside the number, set `currency: "{sign}"` on the column.'
    if currency in spellings(sign):
        return f"{sign} may be another currency than {currency}. If they are the same, set `currency: {sign}`."
    return f"{sign} is another currency than {currency}, which is the column's `currency`."
