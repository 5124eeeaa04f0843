"""The view `findings`. Its tables hold no value: messages and samples are completed from the rows when it is read."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

from dq_assets.engines import duck, sql
from dq_assets.findings import HIDDEN, Finding
from dq_assets.ledger.quote_files import file_name
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import RowFiles, files_of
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
}
_NO_ROWS = (
    "SELECT NULL::VARCHAR AS feed, NULL::DATE AS day, NULL::INTEGER AS attempt, NULL::BIGINT AS row,"
    " NULL::VARCHAR[] AS names, NULL::VARCHAR[] AS cells WHERE false"
)
_NO_QUOTES = "SELECT NULL::VARCHAR AS feed, NULL::VARCHAR AS file, NULL::VARCHAR AS content WHERE false"

_VIEW = f"""
CREATE OR REPLACE VIEW findings AS
WITH found AS ({{rows}}), quoted AS ({{quotes}}),
cells AS (
    SELECT id, position, start, hidden, unnest(names) AS name, unnest(cells) AS cell,
        generate_subscripts(names, 1) AS place
    FROM {SCHEMA}.places JOIN found USING (feed, day, attempt, row)
), records AS (
    SELECT id, position, min(start) || string_agg(
        ', ' || to_json(name)::VARCHAR || ': ' || coalesce(
            to_json(CASE WHEN list_contains(hidden, name) THEN '{HIDDEN}' ELSE cell END)::VARCHAR, 'null'
        ), '' ORDER BY place
    ) || chr(125) AS record
    FROM cells GROUP BY id, position
), listed AS (
    SELECT id, '[' || string_agg(record, ', ' ORDER BY position) || ']' AS samples FROM records GROUP BY id
), texts AS (
    SELECT id, field, piece, position, otherwise, bare, text,
        left(cells[list_position(names, name)], {CELL_CHARACTERS}) AS cell,
        CASE WHEN json_valid(content) THEN json_extract_string(content, pointer) END AS quote
    FROM {SCHEMA}.parts LEFT JOIN found USING (feed, day, attempt, row) LEFT JOIN quoted USING (feed, file)
), parts AS (
    SELECT *, coalesce(text, quote, CASE WHEN bare THEN cell ELSE '''' || cell || '''' END) AS part FROM texts
), pieces AS (
    SELECT id, field, piece,
        CASE WHEN count(part) = count(*) THEN string_agg(part, '' ORDER BY position) ELSE min(otherwise) END AS words
    FROM parts GROUP BY id, field, piece
), said AS (
    SELECT id, string_agg(words, '' ORDER BY piece) FILTER (field = 'message') AS message,
        min(words) FILTER (field = 'evidence') AS evidence
    FROM pieces GROUP BY id
)
SELECT feed, day, attempt, "check", outcome, action, coalesce(said.message, plain.message) AS message,
    coalesce(said.evidence, plain.evidence) AS evidence, coalesce(listed.samples, plain.samples) AS samples
FROM {SCHEMA}.plain AS plain LEFT JOIN said USING (id) LEFT JOIN listed USING (id) ORDER BY id
"""


@dataclass
class FindingsView:
    """It collects findings, and then creates the view."""

    tables: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: {name: [] for name in _TABLES})
    rows: list[str] = field(default_factory=list)
    quotes: list[str] = field(default_factory=list)

    def add_feed(
        self,
        stored: RowFiles,
        attempts: list[Attempt],
        findings: Mapping[tuple[date, int], list[Finding]],
        readable: list[Attempt],
    ) -> None:
        """Cells and samples come only from the `readable` attempts, whose files must last as long as the view."""
        feed, parts_before = stored.contract.name, len(self.tables["parts"])
        with_rows = {(attempt.day, attempt.number) for attempt in readable}
        unscreened = {
            key: marked_since(stored, c) for key, c in {a.contract_digest: a.contract for a in attempts}.items()
        }
        wanted: dict[str, list[tuple[Attempt, list[Finding]]]] = defaultdict(list)
        for attempt in attempts:
            own = findings.get((attempt.day, attempt.number), [])
            if unscreened[attempt.contract_digest]:
                own = [finding.without_values().without_pointers() for finding in own]
            elif (attempt.day, attempt.number) in with_rows and any(finding.rows_needed for finding in own):
                wanted[attempt.contract_digest].append((attempt, own))
            for finding in own:
                self.add(feed, attempt.day, attempt.number, finding)
        self.rows += filter(None, (_rows_of(stored, judged) for judged in wanted.values()))
        if any("file" in part for part in self.tables["parts"][parts_before:]):
            self.quotes.append(f"SELECT {sql.text(feed)}, name, content FROM {stored.quotes.relation}")

    def add(self, feed: str, day: date, attempt: int | None, finding: Finding) -> None:
        which = {"id": len(self.tables["plain"]), "feed": feed, "day": day, "attempt": attempt}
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

    def create(self, connection: duck.Connection) -> None:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
        for name, types in _TABLES.items():
            duck.create_table(connection, f"{SCHEMA}.{name}", types, self.tables[name])
        here = "database_name = current_database() AND schema_name = 'main'"
        if duck.scalar(connection, f"SELECT count(*) FROM duckdb_tables() WHERE {here} AND table_name = 'findings'"):
            # An earlier release left it in dbt's database.
            connection.execute("DROP TABLE findings")
        rows, quotes = (" UNION ALL ".join(some) for some in ([_NO_ROWS, *self.rows], [_NO_QUOTES, *self.quotes]))
        connection.execute(_VIEW.format(rows=rows, quotes=quotes))


def _parts(piece: Piece, file: str, key: str) -> list[dict[str, Any]]:
    if isinstance(piece, Cells):
        return [
            {"row": part.row, "name": part.column, "bare": part.bare} if isinstance(part, Cell) else {"text": part}
            for part in piece.parts
        ]
    if isinstance(piece, Quote) and piece.text is None:
        return [{"file": file, "pointer": "/" + key.replace("~", "~0").replace("/", "~1")}]
    return [{"text": piece.text if isinstance(piece, Quote) else piece}]


def _rows_of(stored: RowFiles, judged: list[tuple[Attempt, list[Finding]]]) -> str | None:
    """One scan for the attempts of one contract. The rows are picked before their cells are put together."""
    urls = [stored.files.url(file.key) for attempt, own in judged for file in files_of(attempt, parts_for(own))]
    if not urls:
        return None
    feed = sql.text(stored.contract.name)
    numbers = {row for _, own in judged for finding in own for row in finding.rows_needed}
    pointed = " UNION ALL ".join(f"SELECT feed, day, attempt, row FROM {SCHEMA}.{name}" for name in ("places", "parts"))
    rows = f"""(
        FROM {sql.parquet(urls)} WHERE {among(numbers)}
            AND (_day, _attempt, _row) IN (SELECT day, attempt, row FROM ({pointed}) WHERE feed = {feed} AND row >= 0)
    )"""
    return f"SELECT {feed}, * FROM ({samples_query(rows, judged[0][0].contract)})"
