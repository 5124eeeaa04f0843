"""What a column's name suggests, and when two spellings of it name the same column."""

import re
import unicodedata

IDENTIFIER = {"id", "uuid", "guid", "key", "ref", "reference", "no", "nr", "number", "code", "sku", "serial"}
_SENDING = {"batch", "file", "filename", "export", "exported", "extract", "extracted", "load", "loaded", "ingested"}
_SENDING |= {"sent", "synced", "generated", "attempt", "retry", "run", "etl", "row", "rownum", "index", "snapshot"}


def fold(name: str) -> str:
    """`Account ID`, `accountId` and `account_id` fold alike. Signs such as `%` and `$` still tell names apart."""
    return re.sub(r"[\s_\-./\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("#")


def words(name: str) -> set[str]:
    """`accountId`, `Account ID` and `account_id` have the same."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))


def names_an_id(name: str) -> bool:
    joined = re.search(r"[a-z]{3}(ID|nummer|number)$|(order|user|event|account|customer|transaction)id$", name)
    return bool(words(name) & IDENTIFIER or joined) and not words(name) & {"of", "num", "zip", "postal", "post"}


def names_the_sending(name: str) -> bool:
    """Whether a column seems to say when or how its row was sent, which differs each time that it is."""
    return name.startswith(("_", "@", "$", "Unnamed: ")) or bool(words(name) & _SENDING)
