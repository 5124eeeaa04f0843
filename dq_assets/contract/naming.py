"""When two spellings name the same column, in a file's header or in an older contract."""

import re
import unicodedata


def fold(name: str) -> str:
    """`Account ID`, `accountId` and `account_id` fold alike. Signs such as `%` and `$` still tell names apart."""
    return re.sub(r"[\s_\-./\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("#")
