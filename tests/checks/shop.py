"""A shop's seeded days, as rows that a test can spoil and then measure or deliver."""

from datetime import datetime, time, timedelta
from random import Random

import pandas as pd

from benchmarks.detection.walk import Step
from dq_assets.contract import parse_contract
from dq_assets.steps.profile import profile
from tests.lab import day

CONTRACT = """
name: orders
columns: {order_id: string, product: string, price: number, units: integer, note: string, at: datetime}
event_time: at
"""
FEED = parse_contract(CONTRACT)


def sales(number, rows=200, lines=1, products=20):
    """Each order has that many `lines`, and each product has one price."""
    random, made = Random(number), []
    for order in range(rows // lines):
        at = datetime.combine(day(number), time(9)) + timedelta(seconds=random.randrange(8 * 3600))
        for product in random.choices(range(products), k=lines):
            note = random.choice(["Gift", "Rush", "Plain", "Boxed", "Repeat"])
            units = random.randrange(1, 30)
            made.append([f"A{number:03}{order:04}", f"P-{product:02}", 2.45 + 3 * product, units, note, at])
    return pd.DataFrame(made, columns=list(FEED.columns))


def measured(engine, number, rows):
    engine.connection.register("given", rows.assign(_row=range(len(rows))))
    typed = ", ".join(f'"{name}"::{column.sql_type} AS "{name}"' for name, column in FEED.columns.items())
    with engine.scope():
        table = engine.table(f"SELECT {typed}, _row, NULL AS _malformed, true AS _passes FROM given")
        return profile(engine, FEED, day(number), 0, table)


def judged(engine, number, rows, history):
    return Step.of(FEED, day(number), measured(engine, number, rows), history)


def history_of(engine, days, history=()):
    for number, rows in days.items():
        history = judged(engine, number, rows, list(history)).history_after
    return history


def deliver(lab, number, rows):
    header, *lines = rows.to_csv(index=False).splitlines()
    lab.deliver(number, lines, header=header)
