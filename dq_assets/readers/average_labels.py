"""Labels such as `Average`, `Max` and `All`, whose line may describe the other rows without being their sum."""

import re
from collections.abc import Iterable
from functools import lru_cache

from dq_assets.readers.total_labels import TOTAL_LABEL

MEAN, OF_ALL = "avg", "all"
_MEANS = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|średnia|medel|ø"
# By DuckDB's name for each.
STATISTICS = {
    MEAN: f"{_MEANS}|media",
    "median": "median|médiane|mediana|mediaan",
    "min": "min|minimum|mínimo|lowest",
    "max": "max|maximum|máximo|highest",
    "count": "count|anzahl|nombre|aantal",
    "stddev": "(?:std?|standard)[. ]*(?:dev(?:iation)?)?|sd|standardabweichung",
}
# Such as `North Average` or `Average for North`, with the group's name.
_OF_A_GROUP = rf"(?:(.+) (?:{_MEANS})|(?:{_MEANS})(?: for| of|:)? (.+))\W?"
SUMMARY_LABEL = rf"(?i)\W*(?:{'|'.join(STATISTICS.values())})\W*|{_OF_A_GROUP}|{TOTAL_LABEL.removeprefix('(?i)')}"
# Beside these, `Average` is a grade or a figure of its own.
GRADES = r"(?i)(?:very )?(?:good|poor|bad|fair|excellent|high|low|p[0-9]{2,3})|(?:above|below) average"


def has_label(cells: Iterable[str | None]) -> bool:
    return any(cell and len(cell) < 80 and re.fullmatch(SUMMARY_LABEL, cell.strip()) for cell in cells)


def names_a_mean(cell: str) -> bool:
    return (found := meaning(cell)) is not None and found[0] == MEAN


def meaning(cell: str) -> tuple[str, str] | None:
    """The statistic that a label names, and its other words."""
    return _meaning(cell) if has_label([cell]) else None


@lru_cache(maxsize=256)
def _meaning(cell: str) -> tuple[str, str]:
    for statistic, words in STATISTICS.items():
        if re.fullmatch(rf"(?i)\W*(?:{words})\W*", cell):
            return statistic, ""
    if found := re.fullmatch(_OF_A_GROUP, cell, re.IGNORECASE):
        return MEAN, found[1] or found[2]
    return OF_ALL, ""
