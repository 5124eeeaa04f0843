"""The period that two exports both cover, from the earlier one's rows and whether each came again."""

from dataclasses import dataclass
from functools import cached_property

from dq_assets.engines.engine import Engine, Relation
from dq_assets.pipeline.event_marks import MANY_VALUES

# A larger share of a period's rows is not voided in the normal course of business.
MOST_MISSING = 0.2
# From one date to the next, ids that count up take a step of at most so many usual ones.
MOST_STEPS = 20


@dataclass(frozen=True)
class Period:
    """`rows` has `again`, which is null in a missing row, and the column `time`, in whose order old rows leave."""

    engine: Engine
    rows: Relation
    time: str

    @property
    def start(self) -> str:
        """SQL for the time of the first row that came again."""
        return f"(SELECT min({self.time}) FROM {self.rows} WHERE again IS NOT NULL)"

    @cached_property
    def bulk_start(self) -> str:
        """SQL for the time before which nearly all rows are missing. One old row that came again does not move it."""
        moments = f"SELECT {self.time}, count(*) - count(again) / {MOST_MISSING} AS gone FROM {self.rows}"
        before = f"coalesce(sum(gone) {self._older}, 0)"
        first = self.engine.table(f"""
            SELECT {self.time} FROM (
                SELECT {self.time}, {before} AS gone
                FROM ({moments} WHERE {self.time} IS NOT NULL GROUP BY {self.time}) AS moments
            ) AS running ORDER BY gone DESC, {self.time} LIMIT 1
        """)
        return f"(SELECT min({self.time}) FROM {first})"

    @property
    def _older(self) -> str:
        return f"OVER (ORDER BY {self.time} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"

    def count(self, condition: str) -> int:
        return int(self.engine.scalar(f"SELECT count(*) FROM {self.rows} WHERE {condition}"))

    @cached_property
    def unexplained(self) -> int:
        """How many of the missing rows are not too old."""
        return self.count(f"again IS NULL AND ({self.time} IS NULL OR {self.time} >= {self.start})")

    def starts_with_a_date(self) -> bool:
        """Whether the rows that came again start with the first of their date, as in an export of whole days."""
        same_date = f"CAST({self.time} AS DATE) = CAST({self.start} AS DATE)"
        return not self.count(f"again IS NULL AND {self.time} <= {self.start} AND {same_date}")

    def spans_days(self) -> bool:
        """Whether the rows are those of three days or more. One day's may have two dates, and a few late ones."""
        dates = f"SELECT count(*) AS own FROM {self.rows} GROUP BY CAST({self.time} AS DATE) ORDER BY own DESC LIMIT 2"
        return bool(self.engine.scalar(f"SELECT sum(own) FROM ({dates}) AS dates") < 0.9 * self.count("true"))

    def past_the_blur(self, least: float) -> str:
        """SQL for the rows from the first missing one before which nearly all came again, and at `least` so many.

        That leaves out a blurred start, such as late events give to an export that goes by their arrival.
        """
        time, period = self.time, f"{self.rows} WHERE {self.time} >= {self.start}"
        first = self.engine.table(f"""
            SELECT min({time}) AS {time} FROM (
                SELECT {time}, missing, sum(total) {self._older} AS before, sum(missing) {self._older} AS missed FROM (
                    SELECT {time}, count(*) AS total, count(*) - count(again) AS missing FROM {period} GROUP BY {time}
                ) AS moments
            ) AS running WHERE missing > 0 AND before - missed >= {least} AND missed <= {MOST_MISSING} * before
        """)
        return f"{time} >= (SELECT min({time}) FROM {first})"

    def amid_the_first_date(self, order: str) -> str | None:
        """SQL for the first date's rows that came after one that was sent again, if that `order` follows the dates."""
        first, later = f"{self.time} = {self.start}", f"{self.time} > {self.start}"
        missing, rows = self.count(f"{first} AND again IS NULL"), self.count(first)
        # Where more is missing, the export goes by arrival, and has only the late ones of that date.
        if rows < MANY_VALUES or not 0 < missing <= 2 * MOST_MISSING * rows:
            return None
        low, high, kept, following = self.engine.row(f"""
            SELECT min(CASE WHEN {first} THEN {order} END), max(CASE WHEN {first} THEN {order} END),
                min(CASE WHEN {first} AND again IS NOT NULL THEN {order} END), min(CASE WHEN {later} THEN {order} END)
            FROM {self.rows}
        """)
        if kept is None:
            return None
        # In an export of two days, the rows before the first date are all that show the order.
        before = self.engine.scalar(f"SELECT max({order}) FROM {self.rows} WHERE {self.time} < {self.start}")
        steps = [after - until for until, after in [(before, low), (high, following)] if None not in (until, after)]
        in_order = steps and all(0 < step <= MOST_STEPS * (high - low) / rows for step in steps)
        return f"({first} AND {order} > {kept})" if in_order else None
