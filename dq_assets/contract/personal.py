"""What personal data looks like, wherever it stands. Python and DuckDB read these patterns alike."""

import re

EMAIL = r"[^\s@<>,;'\"`]{1,64}@[^\s@<>,;'\"`]{1,200}\.[A-Za-z]{2,24}"
IBAN = r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?"
CARD = r"[2-6][0-9]{3}(?:[ -]?[0-9]){10,12}"
# Without a country code or the usual American layout, a telephone number is like any id.
PHONE = r"\+[0-9](?:[ ().-]{0,2}[0-9]){7,14}|(?:\([0-9]{3}\) ?|[0-9]{3}[-.])[0-9]{3}[-.][0-9]{4}"
SOCIAL_SECURITY = r"[0-9]{3}-[0-9]{2}-[0-9]{4}"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_HEX = "[0-9A-Fa-f]{1,4}"
IP = rf"(?:{_OCTET}\.){{3}}{_OCTET}|(?:{_HEX}:){{7}}{_HEX}|(?:{_HEX}:){{1,6}}(?::{_HEX}){{1,6}}"

# A shorter value is in too many others to be looked for.
LEAST_CHARACTERS = 3
# A name or an address within a longer text has up to this many words.
MOST_WORDS = 4

# Whether a text has an @, letters, spaces and digits, and about how long it is if it has no letters.
Kind = tuple[bool, bool, bool, bool, int]


def is_iban(text: str) -> bool:
    bare = text.replace(" ", "")
    digits = "".join(str(int(one, 36)) for one in bare[4:] + bare[:4]) if re.fullmatch(IBAN, text) else "0"
    return int(digits) % 97 == 1


def is_card(text: str) -> bool:
    """By Luhn's check digit, which a tenth of all other numbers pass too."""
    if not re.fullmatch(CARD, text):
        return False
    digits = [int(one) for one in reversed(text) if one.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * one, 10)) for one in digits[1::2])) % 10 == 0


def has_personal_data(text: str) -> bool:
    """Whether some part of the text plainly is an e-mail address, or the number of an account, card or telephone."""
    if "@" in text and re.search(EMAIL, text):
        return True

    def found(pattern: str) -> list[str]:
        return re.findall(rf"(?<![\w.])(?:{pattern})(?!\w|\.[0-9])", text)

    return any(found(f"{PHONE}|{SOCIAL_SECURITY}|{IBAN}")) or any(map(is_card, found(CARD)))


def phrases_of(text: str) -> set[str]:
    """The text, and each run of a few of its words."""
    words = list(re.finditer(r"[^\s,;:=()<>\[\]{}\"|/]+", text))
    runs = (text[first.start() : last.end()] for at, first in enumerate(words) for last in words[at : at + MOST_WORDS])
    found = {phrase for run in [text.strip(), *runs] for phrase in (run, run.strip(".!?'"))}
    return {phrase for phrase in found if len(phrase) >= LEAST_CHARACTERS}


def kind_of(text: str) -> Kind:
    mail, letters = "@" in text, any(map(str.isalpha, text))
    digits = not mail and any(map(str.isdigit, text))
    return mail, letters, letters and " " in text.strip(), digits, 0 if letters else min(len(text) // 3, 3)
