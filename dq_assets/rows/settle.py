"""Deduplication and `unique`: the part of a row's fate that depends on other rows.

It reads the view `judged`, and leaves two views. `settled` is every row with its `_outcome` (duplicate, quarantined
or passing); `deduplicated` is those that are not duplicates, with `_passes`.

Most rows pass and are like no other. One scan copies the rest to the table `notable`, and the work is done there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.engines import sql
from dq_assets.engines.queries import Queries
from dq_assets.findings import Action, Counts, Verdict
from dq_assets.rows import columns


@dataclass(frozen=True)
class Tally:
    """A day's rows before the verdict says whether those that pass are accepted or held."""

    delivered: int
    duplicates: int
    failing: int
    passing: int

    @property
    def deduplicated(self) -> int:
        return self.delivered - self.duplicates

    def counts(self, verdict: Verdict) -> Counts:
        accepted, held = (self.passing, 0) if verdict == "accepted" else (0, self.passing)
        return Counts(self.delivered, accepted, self.duplicates, self.failing, held)


def settle(connection: Queries, contract: Contract, delivered: int, earlier: str | None = None) -> Tally:
    """`earlier` is a relation of rows accepted on earlier days, with the contract's columns."""
    connection.execute(f"""
        CREATE OR REPLACE TABLE notable AS SELECT * FROM judged WHERE {" OR ".join(_reasons(contract, earlier))};
        CREATE OR REPLACE TABLE copies (_row BIGINT, differs BOOLEAN);
        CREATE OR REPLACE TABLE clashes (_row BIGINT, name VARCHAR, sets_aside BOOLEAN)
    """)
    if contract.key:
        _find_copies(connection, contract, earlier)
    _find_clashes(connection, contract)
    connection.execute(f"""
        CREATE OR REPLACE TABLE aside AS
        SELECT _row, 'duplicate' AS _outcome, NULL::VARCHAR[] AS _clashes FROM copies
        UNION ALL
        SELECT _row, 'quarantined', _clashes
        FROM (SELECT _row FROM notable ANTI JOIN copies USING (_row) WHERE NOT {columns.PASSES})
        FULL JOIN (
            SELECT _row, list_sort(list(name)) AS _clashes FROM clashes WHERE sets_aside GROUP BY _row
        ) USING (_row)
    """)
    return _tally(connection, contract, delivered)


def leave_untested(connection: Queries, contract: Contract, delivered: int) -> Tally:
    """For a delivery whose columns are not the contract's: no row is set aside, so all are held."""
    connection.execute("""
        CREATE OR REPLACE TABLE notable AS SELECT * FROM judged WHERE false;
        CREATE OR REPLACE TABLE aside (_row BIGINT, _outcome VARCHAR, _clashes VARCHAR[])
    """)
    return _tally(connection, contract, delivered)


def _reasons(contract: Contract, earlier: str | None) -> Iterator[str]:
    """What makes a row notable. Equal hashes only raise a suspicion, which the values then settle."""
    yield "_failed IS NOT NULL OR _warned IS NOT NULL OR _decision IS NOT NULL"
    for names in filter(None, [contract.key, *([name] for name in _unique_columns(contract))]):
        digest = f"hash({', '.join(map(sql.name, names))})"
        yield f"{digest} IN (SELECT {digest} FROM judged WHERE {_filled(names)} GROUP BY 1 HAVING count(*) > 1)"
    if earlier:
        yield f"_row IN (SELECT _row FROM judged SEMI JOIN {earlier} AS earlier ON {_same_key(contract, 'judged')})"


def _unique_columns(contract: Contract) -> dict[str, Action]:
    """Deduplication has already made a one-column key unique."""
    checks = checks_of(contract)
    actions = {name: checks[f"{name}.unique"].action for name, column in contract.columns.items() if column.unique}
    return {name: action for name, action in actions.items() if action != "ignore" and contract.key != [name]}


def _filled(names: list[str]) -> str:
    return " AND ".join(f"{sql.name(name)} IS NOT NULL" for name in names)


def _same_key(contract: Contract, table: str) -> str:
    return " AND ".join(f"{table}.{name} = earlier.{name}" for name in map(sql.name, contract.key))


def _tally(connection: Queries, contract: Contract, delivered: int) -> Tally:
    connection.execute(f"""
        CREATE OR REPLACE VIEW settled AS
        SELECT judged.*, 'passing' AS _outcome, NULL::VARCHAR[] AS _clashes FROM judged ANTI JOIN aside USING (_row)
        UNION ALL SELECT notable.*, _outcome, _clashes FROM notable JOIN aside USING (_row);
        CREATE OR REPLACE VIEW deduplicated AS
        SELECT {columns.typed(contract)}, _row, _malformed, _outcome = 'passing' AS _passes
        FROM settled WHERE _outcome <> 'duplicate'
    """)
    found = dict(connection.execute("SELECT _outcome, count(*) FROM settled GROUP BY 1").fetchall())
    tally = Tally(delivered, found.get("duplicate", 0), found.get("quarantined", 0), found.get("passing", 0))
    if not tally.counts("held").balanced:
        raise AssertionError(f"The rows do not add up, so nothing is published: {tally}")
    return tally


def _find_copies(connection: Queries, contract: Contract, earlier: str | None) -> None:
    key = ", ".join(map(sql.name, contract.key))
    compared = [name for name in contract.columns if name != contract.arrival_time] or contract.key
    content = f"hash({', '.join(map(sql.name, compared))})"
    if earlier:
        today = f"hash({', '.join(f'notable.{sql.name(name)}' for name in compared)})"
        connection.execute(f"""
            INSERT INTO copies
            SELECT notable._row, bool_and({today} <> earlier._row)
            FROM notable
            JOIN (SELECT {key}, {content} AS _row FROM {earlier}) AS earlier ON {_same_key(contract, "notable")}
            GROUP BY notable._row
        """)
    # Among equals, a row that a person has decided on comes first, or another copy would take its place.
    copy = f"(PARTITION BY {key} ORDER BY NOT {columns.PASSES}, _decision IS NULL, _row)"
    connection.execute(f"""
        INSERT INTO copies
        SELECT _row, differs FROM (
            SELECT _row, {content} <> first_value({content}) OVER {copy} AS differs, row_number() OVER {copy} AS place
            FROM notable ANTI JOIN copies USING (_row) WHERE {_filled(contract.key)}
        ) WHERE place > 1
    """)


def _find_clashes(connection: Queries, contract: Contract) -> None:
    for name, action in _unique_columns(contract).items():
        connection.execute(f"""
            INSERT INTO clashes
            SELECT _row, {sql.text(name)}, {action != "warn"} FROM (
                SELECT _row, _decision, count(*) OVER (PARTITION BY {sql.name(name)}) AS sharing
                FROM notable ANTI JOIN copies USING (_row) WHERE {_filled([name])}
            ) WHERE sharing > 1 AND _decision IS DISTINCT FROM 'promoted'
        """)
