"""The view `findings`. Its tables hold no value: messages and samples are completed from the rows when it is read."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from functools import partial
from typing import Any

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.findings import HIDDEN, Finding
from dq_assets.ledger.current import ASIDE
from dq_assets.ledger.quote_files import file_name
from dq_assets.ledger.records import Attempt, RowFile, Stored
from dq_assets.ledger.row_files import ALL, RowFiles, files_of
from dq_assets.ledger.values import marked_since, parts_for
from dq_assets.quotes import CELL_CHARACTERS, Cell, Cells, Piece, Quote
from dq_assets.rows.samples import among, samples_query

SCHEMA = "dq_findings"

_WHICH = {"id": "INTEGER", "feed": "VARCHAR", "day": "DATE", "attempt": "INTEGER"}
_TABLES = {
    "plain": _WHICH | dict.fromkeys(["check", "outcome", "action", "message", "evidence", "samples"], "VARCHAR"),
    "places": _WHICH | {"position": "INTEGER", "row": "BIGINT", "start": "VARCHAR", "hidden": "VARCHAR[]"},
    # A piece of a message or of evidence has parts. Each is a text, a cell, or a key in a file of quotes.
    "parts": _WHICH
    | {"piece": "INTEGER", "position": "INTEGER", "row": "BIGINT", "bare": "BOOLEAN"}
    | dict.fromkeys(["field", "otherwise", "text", "name", "file", "pointer"], "VARCHAR"),
    # The rows that the findings need, and whether they may be among the accepted ones.
    "pointed": _WHICH | {"row": "BIGINT", "anywhere": "BOOLEAN"},
}
_NO_ROWS = (
    "SELECT NULL::VARCHAR AS feed, NULL::DATE AS day, NULL::INTEGER AS attempt, NULL::BIGINT AS row,"
    " NULL::VARCHAR[] AS names, NULL::VARCHAR[] AS cells WHERE false"
)
_NO_QUOTES = (
    "SELECT NULL::VARCHAR AS feed, NULL::DATE AS day, NULL::VARCHAR AS file, NULL::VARCHAR AS content WHERE false"
)

# Every grouping and join names the day, so that a condition on it reaches the files.
_VIEW = f"""
CREATE OR REPLACE VIEW findings AS
WITH cells AS (
    SELECT feed, day, id, position, start, hidden, unnest(names) AS name, unnest(cells) AS cell,
        generate_subscripts(names, 1) AS place
    FROM {SCHEMA}.places JOIN {SCHEMA}.found USING (feed, day, attempt, row)
), records AS (
    SELECT feed, day, id, position, min(start) || string_agg(
        ', ' || to_json(name)::VARCHAR || ': ' || coalesce(
            to_json(CASE WHEN list_contains(hidden, name) THEN '{HIDDEN}' ELSE cell END)::VARCHAR, 'null'
        ), '' ORDER BY place
    ) || chr(125) AS record
    FROM cells GROUP BY feed, day, id, position
), listed AS (
    SELECT feed, day, id, '[' || string_agg(record, ', ' ORDER BY position) || ']' AS samples
    FROM records GROUP BY feed, day, id
), texts AS (
    SELECT feed, day, id, field, piece, position, otherwise, bare, text,
        left(cells[list_position(names, name)], {CELL_CHARACTERS}) AS cell,
        CASE WHEN json_valid(content) THEN json_extract_string(content, pointer) END AS quote
    FROM {SCHEMA}.parts LEFT JOIN {SCHEMA}.found USING (feed, day, attempt, row)
        LEFT JOIN {SCHEMA}.quoted USING (feed, day, file)
), parts AS (
    SELECT *, coalesce(text, quote, CASE WHEN bare THEN cell ELSE '''' || cell || '''' END) AS part FROM texts
), pieces AS (
    SELECT feed, day, id, field, piece,
        CASE WHEN count(part) = count(*) THEN string_agg(part, '' ORDER BY position) ELSE min(otherwise) END AS words
    FROM parts GROUP BY feed, day, id, field, piece
), said AS (
    SELECT feed, day, id, string_agg(words, '' ORDER BY piece) FILTER (field = 'message') AS message,
        min(words) FILTER (field = 'evidence') AS evidence
    FROM pieces GROUP BY feed, day, id
)
SELECT feed, day, attempt, "check", outcome, action, coalesce(said.message, plain.message) AS message,
    coalesce(said.evidence, plain.evidence) AS evidence, coalesce(listed.samples, plain.samples) AS samples
FROM {SCHEMA}.plain AS plain LEFT JOIN said USING (feed, day, id) LEFT JOIN listed USING (feed, day, id)
ORDER BY CASE WHEN attempt IS NULL THEN id END NULLS FIRST, feed, day, id
"""


def create_findings(connection: duck.Connection, feeds: Collection[str]) -> None:
    """Make the view and its tables, with no finding yet."""
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
    for name, types in _TABLES.items():
        duck.create_table(connection, f"{SCHEMA}.{name}", types, [])
    here = "database_name = current_database() AND schema_name = 'main'"
    if duck.scalar(connection, f"SELECT count(*) FROM duckdb_tables() WHERE {here} AND table_name = 'findings'"):
        # An earlier release left it in dbt's database.
        connection.execute("DROP TABLE findings")
    rows, quotes = [_NO_ROWS], [_NO_QUOTES]
    for feed in feeds:
        for each, name, nothing in [(rows, _rows(feed), _NO_ROWS), (quotes, _quotes(feed), _NO_QUOTES)]:
            connection.execute(f"CREATE OR REPLACE VIEW {name} AS {nothing}")
            each.append(f"FROM {name}")
    for name, each in {"found": rows, "quoted": quotes}.items():
        connection.execute(f"CREATE OR REPLACE VIEW {SCHEMA}.{name} AS {' UNION ALL '.join(each)}")
    connection.execute(_VIEW)


def point_at_rows(connection: duck.Connection, stored: RowFiles, readable: Iterable[Stored]) -> None:
    """Let a feed's findings take cells and samples from these attempts, whose files must last as long as the view."""
    feed, by_contract = stored.contract.name, dict[str, tuple[Contract, list[RowFile]]]()
    name, selects = sql.text(feed), [_NO_ROWS]
    pointed = f"FROM {SCHEMA}.pointed WHERE feed = {name}"
    needs = connection.execute(f"SELECT day, attempt, bool_or(anywhere) {pointed} GROUP BY ALL").fetchall()
    parts = {(day, number): ALL if anywhere else ASIDE for day, number, anywhere in needs}
    for attempt in readable:
        if files := files_of(attempt, parts.get((attempt.day, attempt.number), ())):
            by_contract.setdefault(attempt.contract_digest, (attempt.contract, []))[1].extend(files)
    numbers = duck.scalar(connection, f"SELECT list(DISTINCT row) {pointed}")
    for contract, files in by_contract.values():
        # The rows are picked before their cells are put together.
        rows = f"""(
            FROM {stored.by_day(files)} WHERE {among(numbers)}
                AND (_day, _attempt, _row) IN (SELECT day, attempt, row {pointed})
        )"""
        selects.append(f"SELECT {name}, * FROM ({samples_query(rows, contract)})")
    connection.execute(f"CREATE OR REPLACE VIEW {_rows(feed)} AS {' UNION ALL '.join(selects)}")
    quoted = duck.scalar(connection, f"SELECT count(file) FROM {SCHEMA}.parts WHERE feed = {name}")
    more = f" UNION ALL SELECT {name}, day, name, content FROM {stored.quotes.relation}" if quoted else ""
    connection.execute(f"CREATE OR REPLACE VIEW {_quotes(feed)} AS {_NO_QUOTES}{more}")


def _rows(feed: str) -> str:
    return f"{SCHEMA}.{sql.name(f'rows_{feed}')}"


def _quotes(feed: str) -> str:
    return f"{SCHEMA}.{sql.name(f'quotes_{feed}')}"


class NewFindings:
    """It collects findings, and then puts them in the view's tables."""

    def __init__(self, connection: duck.Connection) -> None:
        self._connection = connection
        self.first_id = duck.scalar(connection, f"SELECT coalesce(max(id) + 1, 0) FROM {SCHEMA}.plain")
        self.tables: dict[str, list[dict[str, Any]]] = {name: [] for name in _TABLES}

    def add_attempts(
        self, stored: RowFiles, attempts: list[Attempt], findings: Mapping[tuple[date, int], list[Finding]]
    ) -> None:
        unscreened = {
            key: marked_since(stored, c) for key, c in {a.contract_digest: a.contract for a in attempts}.items()
        }
        for attempt in attempts:
            own = findings.get((attempt.day, attempt.number), [])
            if unscreened[attempt.contract_digest]:
                own = [finding.without_values().without_pointers() for finding in own]
            elif rows := {row for finding in own for row in finding.rows_needed}:
                which = {"feed": attempt.feed, "day": attempt.day, "attempt": attempt.number}
                self.tables["pointed"] += [which | {"row": row, "anywhere": parts_for(own) == ALL} for row in rows]
            for finding in own:
                self.add(attempt.feed, attempt.day, attempt.number, finding)

    def add(self, feed: str, day: date, attempt: int | None, finding: Finding) -> None:
        which = {"id": self.first_id + len(self.tables["plain"]), "feed": feed, "day": day, "attempt": attempt}
        # Only a finding that an earlier release stored has values at hand.
        shown = finding.with_values()
        # A recorded check's JSON has always been compact here.
        dumps = json.dumps if attempt else partial(json.dumps, separators=(",", ":"), ensure_ascii=False)
        self.tables["plain"].append(
            which
            | {"check": shown.check, "outcome": shown.outcome, "action": shown.action, "message": shown.message}
            | {"evidence": dumps(shown.evidence), "samples": dumps(shown.samples)}
        )
        for position, place in enumerate(finding.places):
            start = json.dumps({"_file": place.file, "_line": place.line}, ensure_ascii=False)[:-1]
            self.tables["places"].append(
                which | {"position": position, "row": place.row, "start": start, "hidden": place.hidden}
            )
        if attempt is None or not (finding.rows_needed or any(quote.text is None for quote in finding.quotes)):
            return
        pieces: list[tuple[str, str | int, Piece]] = [("message", at, piece) for at, piece in enumerate(finding.words)]
        if finding.full_evidence:
            pieces.append(("evidence", "evidence", Quote(finding.full_evidence.text, json.dumps(finding.evidence))))
        for number, (name, key, piece) in enumerate(pieces):
            parts = _parts(piece, file_name(day, attempt), finding.key_of(key))
            self.tables["parts"] += [
                which | {"field": name, "piece": number, "position": position, "otherwise": str(piece)} | part
                for position, part in enumerate(parts)
            ]

    def insert(self, in_place_of: str) -> None:
        """`in_place_of` is a condition on `feed`, `day` and `attempt`, for the findings that go."""
        for name, types in _TABLES.items():
            duck.replace_rows(self._connection, f"{SCHEMA}.{name}", in_place_of, types, self.tables[name])


def _parts(piece: Piece, file: str, key: str) -> list[dict[str, Any]]:
    if isinstance(piece, Cells):
        return [
            {"row": part.row, "name": part.column, "bare": part.bare} if isinstance(part, Cell) else {"text": part}
            for part in piece.parts
        ]
    if isinstance(piece, Quote) and piece.text is None:
        return [{"file": file, "pointer": "/" + key.replace("~", "~0").replace("/", "~1")}]
    return [{"text": piece.text if isinstance(piece, Quote) else piece}]
