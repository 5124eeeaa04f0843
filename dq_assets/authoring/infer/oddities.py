"""What the gate would publish as it is, though it is seldom what the user wants. Each looks at the view `delivered`."""

from dq_assets.contract.naming import words
from dq_assets.engines import duck, sql
from dq_assets.readers.spelling import matches

_BALANCE = (
    r"(?i)\W*(?:(?:opening|closing|beginning|starting|ending|previous) (?:\w+ )?balance|balance (?:b/?f|c/?f|b/d|c/d)"
    r"|(?:balance )?(?:brought|carried) forward|balance forward|(?:anfangs|end|schluss|eröffnungs|begin|eind) ?saldo"
    r"|(?:alter|neuer) (?:kontostand|saldo)|(?:ancien|nouveau) solde|sald?o (?:inicial|final|anterior|iniziale|finale)"
    r"|solde (?:initial|final))(?:\W+(?:as of|as at|on|at|am|vom|au))?[\W\d]*"
)
_GUARDED = '=".*"'
_RECORDS = r'(?s)^\[\s*[\[{]|^\{.*":\s*\[\s*\{'
_PAGING = {"count", "total", "page", "pages", "next", "previous", "prev", "cursor", "offset", "limit", "size", "per"}
_PAGING |= {"has", "more", "meta", "metadata", "links", "paging", "pagination", "token", "status", "success", "ok"}


def oddities(connection: duck.Connection, columns: dict[str, str], from_json: bool) -> list[str]:
    """`columns` has each one's type, in their order."""
    doubts = []
    for at, (name, kind) in enumerate(columns.items()):
        if kind == "string":
            doubts += _doubts_of_text(connection, name, f"c{at}")
        elif kind == "json" and from_json and _is_envelope(connection, [*columns], at):
            doubts.append(
                f"The records seem to be inside `{name}`, so each whole list would be published as one row, and no"
                " record in it would be checked. Ask for the records alone, as JSON Lines or an array."
            )
    return doubts


def _doubts_of_text(connection: duck.Connection, name: str, cell: str) -> list[str]:
    balance = matches(cell, _BALANCE)
    files, stating, balances, rows, guarded = duck.row(
        connection,
        f"SELECT count(DISTINCT _file), count(DISTINCT _file) FILTER ({balance}), count(*) FILTER ({balance}),"
        f" count(*), count(*) FILTER ({matches(cell, _GUARDED)}) FROM delivered",
    )
    doubts = []
    if 2 * stating > files and balances < rows:
        doubts.append(
            f"{name}: some rows are opening or closing balances. They would be published with the transactions, and"
            " be in every sum. Ask for the transactions alone, or leave those rows out in your queries."
        )
    if guarded:
        doubts.append(
            f'{name}: values are written as `="…"`, which keeps a spreadsheet from changing them. They would be'
            " published with those signs. Ask for the plain values."
        )
    return doubts


def _is_envelope(connection: duck.Connection, names: list[str], at: int) -> bool:
    """Each file is one object with a list in it, or several that say nothing else but which page they are."""
    lists, rows, files = duck.row(
        connection,
        f"SELECT count(*) FILTER (regexp_matches(c{at}, {sql.text(_RECORDS)})), count(*), count(DISTINCT _file)"
        " FROM delivered",
    )
    paging = all(words(name) <= _PAGING for name in names if name != names[at])
    return bool(lists) and (rows == files or paging)
