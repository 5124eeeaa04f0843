"""Whether samples have header and trailer records, and how those start."""

import re
from collections import Counter
from typing import Any

from dq_assets.readers.control_records import usual_label
from dq_assets.readers.model import Controls, Line
from dq_assets.readers.totals import LABEL


def find_records(files: list[Controls]) -> dict[str, Any]:
    """`preamble` and `footer`, each with its `starts`, where at least half of the files have that record."""
    votes = Counter(found for file in files for found in _records(file, several=len(files) > 1).items())
    # A word that no list has is a record's label only if it recurs.
    return {
        key: {"starts": label}
        for (key, label), count in sorted(votes.items(), key=lambda vote: (vote[0][0] == "footer", vote[1]))
        if 2 * count >= len(files) and (count > 1 or usual_label(key, label) or LABEL.match(label))
    }


def _records(controls: Controls, several: bool) -> dict[str, str]:
    edges = controls.edges
    if not edges.top or (last := edges.last) is None:
        return {}
    # The header record may stand below the column names, which have no numbers.
    first = next((line for line in edges.top[:2] if re.search("[0-9]{4}", line.text)), edges.top[0])
    if (label := usual_label("preamble", edges.top[0].fields[0])) and label.sure:
        first = edges.top[0]
    # The line below it may be the column names.
    below = [line for line in edges.top if first.number < line.number < last.number]
    body = below[1:] or below
    head, tail = usual_label("preamble", first.fields[0]), usual_label("footer", last.fields[0])
    kinds = {line.fields[0] for line in body}
    typed = len(kinds) == 1 and len(body) > 1 and not kinds & {first.fields[0], last.fields[0]}
    dated = re.search("[0-9]{6}|[0-9]([-/.])[0-9A-Za-z]+\\1[0-9]", first.text) is not None

    def apart(line: Line) -> bool:
        return all(len(line.fields) != len(other.fields) for other in body or [first] if other != line)

    paired = bool(head and tail and first != last) and ((typed and dated) or (apart(first) and apart(last)))
    found = {}
    if tail and (
        paired or (tail.sure and (typed or apart(last) or (head and head.sure))) or "footer" in controls.undeclared
    ):
        found["footer"] = tail.text
    elif body and apart(last) and _is_word(last) and (several or LABEL.match(last.fields[0])):
        found["footer"] = last.fields[0]
    # A line such as `HDR,id,amount` names the columns.
    names = not re.search("[0-9]{4}", first.text) and not apart(first) and all(first.fields)
    if head and not names and (paired or (head.sure and (found or apart(first))) or "preamble" in controls.undeclared):
        found["preamble"] = head.text
    elif found and dated and (typed or apart(first)) and _is_word(first) and several and first != last:
        found["preamble"] = first.fields[0]
    return found


def _is_word(line: Line) -> bool:
    return re.fullmatch(r"[^\W\d]{1,20}", line.fields[0]) is not None
