"""False alarms on simulated feeds that have no defect: `python -m benchmarks.detection.steady`."""

import re
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.detection.values import new_failures
from benchmarks.detection.walk import Step, print_table
from dq_assets.checks.baseline.profile import PastDay
from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.steps.profile import profile

FIRST, DAYS = date(2026, 10, 12), 90
# A type and SQL for each column. `u` and `v` are uniform for each row, `w` is for each day, and `n` counts the days.
Columns = dict[str, tuple[str, str]]
STEADY: Columns = {
    "amount": ("number", "round(exp(3 + 2 * (u + v - 1)), 2)"),
    "units": ("integer", "floor(1 - 3 * ln(u))"),
    "balance": ("number", "round(100 * (u + v - 1) + 10 * w, 2)"),
    "discount": ("number", "if(u < 0.7 + 0.1 * w, 0, round(v * 20))"),
    "status": ("string", "['new', 'paid', 'paid', 'sent'][1 + floor(4 * u)::INT]"),
    "product": ("string", "'P-' || floor(300 * u * v)::INT"),
    "note": ("string", "if(u < 0.4 + 0.1 * w, NULL, 'Note ' || left(md5(v::VARCHAR), 1 + (9 * v)::INT))"),
    "flag": ("boolean", "u < 0.2 + 0.05 * w"),
    "score": ("number", "round(u, 3)"),
    "seen_at": ("datetime", "d + to_seconds(floor(86400 * u))"),
}
AWKWARD: Columns = {
    "order_id": ("integer", "80000 + 500 * n + _row"),
    "serial": ("string", "'INV-' || (500 * n + _row)"),
    "counter": ("integer", "500 * n + _row"),
    "epoch": ("integer", "epoch(d) + 86400 * u"),
    "total_so_far": ("integer", "floor((n + 1) * (1 + _row % 50) * (1 + u / 9))"),
    "month_to_date": ("number", "round(day(d) * 100 * (u + v), 2)"),
    "year": ("integer", "year(d - (u < 0.1)::INT)"),
    "month": ("integer", "month(d - (u < 0.3)::INT)"),
    "day": ("integer", "day(d - (u < 0.3)::INT)"),
    "weekday": ("integer", "dayofweek(d)"),
    "month_name": ("string", "monthname(d)"),
    "date_as_text": ("string", "strftime(d - (u < 0.03)::INT, '%d.%m.%Y')"),
    "batch": ("string", "left(md5(n::VARCHAR), 8)"),
    "is_month_end": ("boolean", "d = last_day(d)"),
    "rate": ("number", "round(1.1 + w / 20, 2)"),
    "cashier": ("string", "if(dayofweek(d) IN (0, 6) AND u < 0.9, NULL, 'Till ' || floor(8 * v)::INT)"),
    "weekend_fee": ("number", "if(dayofweek(d) IN (0, 6), round(5 * u, 2), 0)"),
    "temperature": ("number", "round(14 - n / 6 + 8 * w + 3 * (u + v), 1)"),
    "version": ("string", "'4.' || (8 + floor((n + 5 * u) / 21))::INT"),
    "campaign": ("string", "'week-' || week(d) || '-' || floor(3 * u)::INT"),
    "due": ("date", "last_day(d + 30)"),
    "born": ("date", "DATE '1950-01-01' + floor(20000 * u)::INT"),
    "loaded_at": ("datetime", "d + to_hours(24 + floor(2 * w)::INT) + to_minutes(floor(3 * w * w)::INT)"),
}


def steps(columns: Columns, rows: int, days: int = DAYS) -> list[Step]:
    types = {name: kind for name, (kind, _) in columns.items()}
    contract = Contract.model_validate({"name": "steady", "columns": types})
    engine, history, found = DuckEngine(duck.connect(), Path(mkdtemp()), "2GB", "UTC"), list[PastDay](), []
    values = ", ".join(
        f'{_drawn(name, value)}::{contract.columns[name].sql_type} AS "{name}"' for name, (_, value) in columns.items()
    )
    engine.connection.execute(f"""
        CREATE TABLE feed AS SELECT {values}, n AS _n, _row, NULL AS _malformed, true AS _passes
        FROM (SELECT *, DATE '{FIRST}' + n::INT AS d FROM range({days}) AS days(n), range({rows}) AS places(_row))
        ORDER BY n, _row""")
    for number in range(days):
        day = FIRST + timedelta(number)
        measured = profile(engine, contract, day, 0, f"(FROM feed WHERE _n = {number})")
        found.append(Step.of(contract, day, measured, history))
        history = found[-1].history_after
    return found


def _drawn(name: str, value: str) -> str:
    """Each column has random numbers of its own, which are the same in every run."""
    for letter, seed in {"u": "n, _row", "v": "n, _row", "w": "n"}.items():
        uniform = f"((md5_number_lower(concat_ws('/', '{name}', '{letter.upper()}', {seed})) % 1000000 + 0.5) / 1e6)"
        value = re.sub(rf"\b{letter}\b", uniform, value)
    return f"({value})"


def main() -> None:
    wide = {f"{name}_{copy}": column for copy in range(20) for name, column in STEADY.items()}
    feeds = [("10 steady", STEADY), ("200 steady", wide), (f"{len(AWKWARD)} awkward", AWKWARD)]
    table = []
    for name, columns in feeds:
        for rows in (40, 400):
            failures = [new_failures(step.findings) for step in steps(columns, rows)]
            held = sum(any(finding.holds for finding in day) for day in failures)
            checks = Counter(finding.check for day in failures for finding in day if finding.holds)
            table.append([name, str(rows), str(held), str(sum(map(bool, failures)) - held), ", ".join(checks) or "–"])
    print_table(["Columns", "Rows a day", f"Held, of {DAYS} days", "Warned", "Held by"], table)


if __name__ == "__main__":
    main()
