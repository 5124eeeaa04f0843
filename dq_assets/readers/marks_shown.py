"""What each file shows of its decimal mark, in a feed whose contract does not state it.

A file with no other sign has its `1.234` read as a little over one. This finds those files, and what speaks against it.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection
from dq_assets.readers.numerals import grouping_files
from dq_assets.readers.spelling import matches
from dq_assets.readers.typed import SPELLED

# The file has a decimal comma; it has `1.234` and no sign; or it has that, and its values suggest a thousand.
Shown = Literal["comma", "unsigned", "grouped"]

# A file nearly always shows its mark within so many lines. Only one that does not is read to its end.
FIRST_LINES = 30
_KINDS = {
    "round": r"\(?[-+]?[1-9][0-9]{0,2}\.[0-9]{2}0[-)]?",
    "dotted": r"\(?[-+]?[1-9][0-9]{0,2}\.[0-9]{3}[-)]?",
    "hundreds": r"-?[1-9][0-9]{2}",
    "long": r"-?[0-9]{4,}",
    "comma": r"\D*(?:[0-9. ]*,(?:[0-9]{1,2}|[0-9]{4,})|(?:0|[0-9]{4,}|[0-9.]*\.[0-9]{3}),[0-9]+"
    r"|[0-9]{1,3}(?:\.[0-9]{3}){2,})\D*",
    "point": r".*\.[0-9].*|\D*[0-9]{1,3}(?:,[0-9]{3}){2,}\D*",
}
Tallies = dict[int, Counter[str]]


def marks_shown(connection: Connection, contract: Contract, table: str, files: Iterable[str]) -> dict[str, Shown]:
    """By file. One that shows a decimal point, or has nothing that needs a mark, is left out."""
    columns = list(contract.columns.values())
    fractional = [at for at, column in enumerate(columns) if column.numeric and column.kind != "integer"]
    if contract.delivery.decimal or not fractional:
        return {}

    def shown(tallies: Tallies) -> Shown | None:
        whole_file: Counter[str] = sum(tallies.values(), Counter())
        if whole_file["point"] or whole_file["comma"]:
            return None if whole_file["point"] else "comma"
        dotted = {at: own for at, own in tallies.items() if at in fractional and own["round"] + own["dotted"]}
        cents = {at for at in dotted if columns[at].kind == "decimal" and columns[at].digits[1] < 3}
        if any(_suggests_thousands(own, at in cents) for at, own in dotted.items()):
            return "grouped"
        return "unsigned" if dotted else None

    found = _tallies(connection, contract, table, f"_line <= {FIRST_LINES}")
    signed = {file for file, tallies in found.items() if any(own["point"] or own["comma"] for own in tallies.values())}
    if signless := [file for file in files if file not in signed]:
        # Looking for a mark is far cheaper than telling the kinds apart.
        marked = " OR ".join(f"contains({_spelled(at)}, '{mark}')" for at in fractional for mark in ".,")
        query = f"SELECT DISTINCT _file FROM {table} WHERE _file IN ({sql.texts(signless)}) AND ({marked})"
        if unsure := [file for (file,) in connection.execute(query).fetchall()]:
            found |= _tallies(connection, contract, table, f"_file IN ({sql.texts(unsure)})")
            # In these, a value such as 1.234 fails its type.
            failing = grouping_files(connection, table, fractional)
            found = {file: own for file, own in found.items() if file not in failing or shown(own) == "comma"}
    return {file: sign for file in sorted(found) if (sign := shown(found[file]))}


def _suggests_thousands(column: Counter[str], has_cents: bool) -> bool:
    """Where the whole numbers stop at 999 and the others start at 1.000, or where a type has no third decimal."""
    parted = column["hundreds"] > 1 and column["round"] + column["dotted"] > 1 and not column["long"]
    return parted or (has_cents and bool(column["round"] and column["dotted"]))


def _spelled(at: int) -> str:
    return f"CASE WHEN coalesce(_typed[{at + 1}], '{SPELLED}') = '{SPELLED}' THEN c{at} END"


def _tallies(connection: Connection, contract: Contract, table: str, rows: str) -> dict[str, Tallies]:
    """How many spelled numbers there are of each kind, by file and position."""
    positions = [at for at, column in enumerate(contract.columns.values()) if column.numeric]
    cells = map(_spelled, positions)
    kinds = " ".join(f"WHEN {matches('trim(cell)', pattern)} THEN '{kind}'" for kind, pattern in _KINDS.items())
    counted = connection.execute(f"""
        SELECT _file, place, CASE {kinds} END AS kind, count(*) FROM (
            SELECT _file, unnest({positions}) AS place, unnest([{", ".join(cells)}]) AS cell FROM {table} WHERE {rows}
        ) WHERE cell NOT IN ({sql.texts(["", *contract.delivery.null_values])}) GROUP BY ALL
    """)
    found: dict[str, Tallies] = {}
    for file, at, kind, count in counted.fetchall():
        found.setdefault(file, {}).setdefault(at, Counter())[kind] = count
    return found
