"""Clock, drift and `all_null` on the rows of the flights example: `python -m benchmarks.detection.flights`."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd

from benchmarks.detection.walk import Step, print_table, rate, walk
from dq_assets.checks.baseline.profile import Profile
from dq_assets.contract import load_contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.steps.profile import profile as measure
from examples.flights.write import CONTRACT, data_folder

NULLED = ["dep_time", "dep_delay", "arr_time", "arr_delay", "tailnum", "air_time"]
SCALED = ["dep_delay", "arr_delay", "air_time", "distance"]


class Flights:
    """The year's rows, measured by the product as they are or with columns rewritten."""

    def __init__(self) -> None:
        self.contract = load_contract(CONTRACT)
        self._connection = duck.connect()
        self._engine = DuckEngine(self._connection, Path(mkdtemp()), "2GB", self.contract.delivery.timezone)
        self._connection.register("delivered", pd.read_csv(data_folder() / "flights.csv.zip"))
        columns = self.contract.columns.items()
        typed = ", ".join(
            f"CAST({sql.name(name)} AS {column.sql_type}) AS {sql.name(name)}" for name, column in columns
        )
        self._connection.execute(
            f"CREATE TABLE flights AS SELECT {typed}, make_date(year, month, day) AS _day,"
            " row_number() OVER () AS _row, NULL AS _malformed, true AS _passes FROM delivered"
        )
        self.days = [day for (day,) in self._connection.execute("SELECT DISTINCT _day FROM flights").fetchall()]

    def profile(self, day: date, rewritten: dict[str, str] | None = None) -> Profile:
        changes = ", ".join(f"{expression} AS {column}" for column, expression in (rewritten or {}).items())
        columns = f"* REPLACE ({changes})" if changes else "*"
        self._connection.execute(
            f"CREATE OR REPLACE TABLE deduplicated AS SELECT {columns} FROM flights WHERE _day = DATE '{day}'"
        )
        return measure(self._engine, self.contract, day, 0, "deduplicated")

    def steps(self) -> list[Step]:
        return list(walk(self.contract, {day: self.profile(day) for day in self.days}))


def untouched(steps: list[Step]) -> dict[str, list[bool]]:
    failures = [{finding.check for finding in step.findings if finding.outcome == "failed"} for step in steps]
    return {
        "Held by any check": [bool(step.held_by) for step in steps],
        "Held by `clock`": ["clock" in step.held_by for step in steps],
        "Any column's drift warns": [any(check.endswith(".drift") for check in checks) for checks in failures],
    }


def planted(flights: Flights, steps: list[Step]) -> dict[str, list[bool]]:
    """Each column is judged alone, so one planted day serves several of them."""

    def caught(rewritten: dict[str, str], checks: list[str], action: str) -> list[bool]:
        outcomes = []
        for step in steps:
            findings = step.instead(replace(flights.profile(step.day, rewritten), groups={}))
            failures = {
                finding.check for finding in findings if (finding.outcome, finding.action) == ("failed", action)
            }
            outcomes += [check in failures for check in checks]
        return outcomes

    def drifts(columns: list[str]) -> list[str]:
        return [f"{column}.drift" for column in columns]

    gone = {column: f"CASE WHEN false THEN {column} END" for column in NULLED}
    half_gone = {column: f"CASE WHEN _row % 2 = 0 THEN {column} END" for column in NULLED}
    return {
        "Five hours ahead, held by `clock`": caught({"time_hour": "time_hour + INTERVAL 5 HOUR"}, ["clock"], "hold"),
        "Five hours behind, held by `clock`": caught({"time_hour": "time_hour - INTERVAL 5 HOUR"}, ["clock"], "hold"),
        "A column all null, held by `all_null`": caught(gone, [f"{column}.all_null" for column in NULLED], "hold"),
        "A column half null, drift warns": caught(half_gone, drifts(NULLED), "warn"),
        "Values × 100, drift warns": caught({column: f"{column} * 100" for column in SCALED}, drifts(SCALED), "warn"),
    }


def main() -> None:
    flights = Flights()
    steps = flights.steps()
    print_table(["Untouched days", "Share"], [[name, rate(held)] for name, held in untouched(steps).items()])
    print_table(["Planted", "Caught"], [[name, rate(held)] for name, held in planted(flights, steps).items()])


if __name__ == "__main__":
    main()
