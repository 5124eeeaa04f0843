"""Deduplication and `unique`: the part of a row's fate that depends on other rows.

It reads the table `judged`, and leaves two views. `settled` is every row with its `_outcome` (duplicate, quarantined
or passing); `deduplicated` is those that are not duplicates, with `_passes`.
"""

from dataclasses import dataclass

from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.engines import sql
from dq_assets.engines.queries import Queries
from dq_assets.findings import Counts, Verdict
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
    connection.execute("""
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
        FROM (SELECT _row FROM judged ANTI JOIN copies USING (_row) WHERE NOT {columns.PASSES})
        FULL JOIN (
            SELECT _row, list_sort(list(name)) AS _clashes FROM clashes WHERE sets_aside GROUP BY _row
        ) USING (_row)
    """)
    return _tally(connection, contract, delivered)


def leave_untested(connection: Queries, contract: Contract, delivered: int) -> Tally:
    """For a delivery whose columns are not the contract's: no row is set aside, so all are held."""
    connection.execute("CREATE OR REPLACE TABLE aside (_row BIGINT, _outcome VARCHAR, _clashes VARCHAR[])")
    return _tally(connection, contract, delivered)


def _tally(connection: Queries, contract: Contract, delivered: int) -> Tally:
    connection.execute(f"""
        CREATE OR REPLACE VIEW settled AS
        SELECT judged.*, coalesce(_outcome, 'passing') AS _outcome, _clashes FROM judged LEFT JOIN aside USING (_row);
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
    has_key = " AND ".join(f"{sql.name(name)} IS NOT NULL" for name in contract.key)
    compared = [name for name in contract.columns if name != contract.arrival_time] or contract.key
    content = f"hash({', '.join(map(sql.name, compared))})"
    if earlier:
        same_key = " AND ".join(f"judged.{name} = earlier.{name}" for name in map(sql.name, contract.key))
        today = f"hash({', '.join(f'judged.{sql.name(name)}' for name in compared)})"
        connection.execute(f"""
            INSERT INTO copies
            SELECT judged._row, bool_and({today} <> earlier._row)
            FROM judged JOIN (SELECT {key}, {content} AS _row FROM {earlier}) AS earlier ON {same_key}
            GROUP BY judged._row
        """)
    # The window, which sorts, sees only the few rows whose key's hash repeats. A row that a person has decided on
    # comes first, or its twin would take its place.
    copy = f"(PARTITION BY {key} ORDER BY _decision IS NULL, NOT {columns.PASSES}, _row)"
    connection.execute(f"""
        INSERT INTO copies
        SELECT _row, differs FROM (
            SELECT _row, {content} <> first_value({content}) OVER {copy} AS differs, row_number() OVER {copy} AS place
            FROM judged ANTI JOIN copies USING (_row)
            WHERE {has_key} AND hash({key}) IN (SELECT hash({key}) FROM judged GROUP BY 1 HAVING count(*) > 1)
        ) WHERE place > 1
    """)


def _find_clashes(connection: Queries, contract: Contract) -> None:
    checks = checks_of(contract)
    for name, column in contract.columns.items():
        # Deduplication has already made a one-column key unique.
        if column.unique and contract.key != [name] and (action := checks[f"{name}.unique"].action) != "ignore":
            value = sql.name(name)
            connection.execute(f"""
                INSERT INTO clashes
                SELECT _row, {sql.text(name)}, {action != "warn"} FROM (
                    SELECT _row, _decision, count(*) OVER (PARTITION BY {value}) AS sharing
                    FROM judged ANTI JOIN copies USING (_row)
                    WHERE {value} IS NOT NULL
                        AND hash({value}) IN (SELECT hash({value}) FROM judged GROUP BY 1 HAVING count(*) > 1)
                ) WHERE sharing > 1 AND _decision IS DISTINCT FROM 'promoted'
            """)
