"""Columns that probably hold personal data, by their names or by their values."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from dq_assets.contract import personal
from dq_assets.contract.naming import fold, words
from dq_assets.engines import duck

SAMPLE_VALUES = 300
# This share of a column's values settles what it holds. E-mail addresses are plain enough to count from fewer.
MOSTLY, SOME = 0.8, 0.1

_WHOSE = "customer|client|employee|person|patient|contact|user|member|holder|owner|recipient|sender|payee|payer"
_WHOSE += "|beneficiary|guest|student|driver|passenger|buyer|manager|cust|emp"
# Each is searched for in a name that is folded, so `Date of Birth` is `dateofbirth`.
_NAMES = {
    "e-mail addresses": r"email|^mail$|courriel|correo",
    "telephone numbers": r"phone|telefon|msisdn|^(tel|fax|mobile?|cell|handy)(no|nr|num|number)?$|mobile(no|nr|num)",
    "account numbers": r"iban$|^iban|bankaccount|(account|acct)(no|nr|num|number)$|kontonummer",
    "card numbers": r"(card|cc)(no|nr|num|number)$|creditcard$|^pan$",
    "national ids": r"ssn$|socialsecurity|passport|nationalid|taxid|personnummer|drivers?licen[cs]e",
    "people's names": rf"(first|last|given|family|middle|maiden|full|sur|fore|{_WHOSE})name|^[fl]name$|vorname|nachname"
    r"|^pr[eé]nom$|apellido|cardholder|accountholder",
    "birth dates": r"birth(day|date|dt)|dateofbirth|^(birth|born|dob)$|geburts|naissance|nacimiento",
    "IP addresses": r"^(client|remote|source|src|user)?ip(v[46])?(addr|address)?$",
    "addresses": r"addr(ess)?(line)?[0-9]?$|^street|street(name)?[0-9]?$|stra(ss|ß)e|adresse|anschrift",
    "salaries": r"salar[yi]|^wages?$|(hourly|annual|monthly|gross|net|base)(wage|pay)$|gehalt|salaire"
    r"|(annual|household)income",
}
_WORDS = {"dob": "birth dates", "ip": "IP addresses", "tel": "telephone numbers", "wage": "salaries"}
# A column such as `email_status` is about personal data, and has none.
_ABOUT = {"is", "has", "type", "kind", "status", "count", "verified", "valid", "opt", "optin", "consent", "id"}
_ABOUT |= {"provider", "sent", "opened", "at", "flag", "currency", "model", "brand", "os", "campaign", "template"}
_ABOUT |= {"subject", "country", "frequency", "period", "clicks", "opens", "total", "version", "domain"}
_FLAGS = {"true", "false", "yes", "no", "y", "n", "t", "f", "0", "1"}
# These name a person only if the values, or the columns beside them, say so.
_PERHAPS_A_PERSON = rf"name|nom|nombre|{_WHOSE}"

_GIVEN_NAMES = re.compile(
    "james|john|robert|michael|william|david|richard|joseph|thomas|charles|daniel|matthew|mark|paul|peter|andrew"
    "|mary|patricia|jennifer|linda|elizabeth|barbara|susan|jessica|sarah|karen|lisa|nancy|emma|olivia|sophie|laura"
    "|anna|ann|anne|maria|marie|julia|hannah|emily|alice|bob|carol|dave|eve|jane|tom|chris|alex|sam|ben|kevin|brian"
    "|jose|juan|luis|carlos|ana|carmen|pierre|jean|hans|klaus|stefan|lukas|jan|lars|erik|giuseppe|marco|luca|ivan"
    "|olga|mohammed|muhammad|ahmed|ali|fatima|omar|wei|li|chen|yuki|priya|raj|amit|noah|liam|mia|grace"
)
_STREET = (
    r"(?i)[0-9]+[a-z]?,? (?:.+ (?:st|street|ave|avenue|rd|road|lane|ln|drive|dr|blvd|boulevard|way|court|ct|place)\b"
    r"|(?:rue|avenue|boulevard) )|(?:stra(?:ss|ß)e|str\.|weg|gasse|platz|allee|gatan|vägen|straat|laan) ?[0-9]"
    r"|^(?:via|calle|rua) .+ [0-9]"
)


def personal_columns(connection: duck.Connection, names: Sequence[str]) -> dict[str, str]:
    """Of the view `delivered`, each with what it seems to hold."""
    samples = {name: _sample(connection, position) for position, name in enumerate(names)}
    found = {name: _by_values(name, values) or _by_name(name, values) for name, values in samples.items()}
    about_people = any(found.values())
    for name, values in samples.items():
        if not found[name] and re.fullmatch(_PERHAPS_A_PERSON, fold(name)) and values:
            worded = _share(values, lambda value: not any(map(str.isdigit, value))) >= MOSTLY
            varied = len(set(values)) > len(values) / 2 and _share(values, _is_full_name) >= MOSTLY
            found[name] = "people's names" if worded and (about_people or varied) else None
    return {name: what for name, what in found.items() if what}


def _sample(connection: duck.Connection, position: int) -> list[str]:
    filled = f"SELECT left(trim(c{position}), 200) AS value FROM delivered WHERE value <> '' LIMIT {SAMPLE_VALUES}"
    return [value for (value,) in connection.execute(filled).fetchall()]


def _by_name(name: str, values: list[str]) -> str | None:
    said = words(name)
    about = (said & _ABOUT) - ({"id"} if said & {"national", "tax", "passport"} else set())
    if about or (values and {value.lower() for value in values} <= _FLAGS):
        return None
    named = (what for what, pattern in _NAMES.items() if re.search(pattern, fold(name)))
    return next(named, None) or next((what for word, what in _WORDS.items() if word in said), None)


def _by_values(name: str, values: list[str]) -> str | None:
    tests: list[tuple[str, Callable[[str], object], float]] = [
        ("e-mail addresses", lambda value: "@" in value and re.search(personal.EMAIL, value), SOME),
        ("account numbers", personal.is_iban, SOME),
        ("card numbers", personal.is_card, MOSTLY),
        ("national ids", partial(re.fullmatch, personal.SOCIAL_SECURITY), MOSTLY),
        ("telephone numbers", lambda value: re.fullmatch(personal.PHONE, value) and not _is_amount(value), MOSTLY / 2),
        ("IP addresses", lambda value: "version" not in words(name) and re.fullmatch(personal.IP, value), MOSTLY),
        ("addresses", partial(re.search, _STREET), MOSTLY / 2),
        ("people's names", _starts_with_given_name, MOSTLY / 4),
    ]
    return next((what for what, test, least in tests if values and _share(values, test) >= least), None)


def _share(values: list[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values)


def _is_amount(value: str) -> bool:
    return re.fullmatch(r"\+[0-9]+\.[0-9]+", value) is not None


def _is_full_name(value: str) -> bool:
    parts = value.replace(",", " ").split()
    spelled = all(re.fullmatch(r"[^\W\d_](?:[^\W\d_]|['’.-])*", part) for part in parts)
    return 2 <= len(parts) <= 4 and spelled and parts[0][0].isupper() and parts[-1][0].isupper()


def _starts_with_given_name(value: str) -> bool:
    """Or has one after a comma, as in `Lee, Ann`."""
    first = value.rpartition(",")[2].strip().partition(" ")[0]
    return _is_full_name(value) and bool(_GIVEN_NAMES.fullmatch(first.lower()))
