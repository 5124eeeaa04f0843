"""CSV fields such as `="00042"`, which exports write so that a spreadsheet shows the text and keeps its zeros."""

import re

from dq_assets.readers.spelling import matches
from dq_assets.readers.table import Part

_FORMULA = '="((?:[^"]|"")*)"'


def may_have_formulas(chunk: bytes) -> bool:
    """Unlike an attribute in HTML, such a field follows no word."""
    return b'="' in chunk and re.search(rb'="(?<![\w ]=")', chunk) is not None


def as_shown(field: str) -> str:
    return found[1].replace('""', '"') if (found := re.fullmatch(_FORMULA, field)) else field


def show_formulas(part: Part) -> None:
    """Put each one's text in its place."""
    text = """nullif(replace(c{0}[3:-2], '""', '"'), '')"""
    shown = (
        f"c{at} = CASE WHEN {matches(f'c{at}', _FORMULA)} THEN {text.format(at)} ELSE c{at} END"
        for at in range(len(part.contract.columns))
    )
    part.connection.execute(f"UPDATE {part.table}_stored SET {', '.join(shown)} WHERE {part.rows}")
