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
