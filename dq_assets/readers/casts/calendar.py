"""The two things that a written time can leave open: its century, and its offset when the clocks change."""

from dataclasses import dataclass
from datetime import date

from dq_assets.readers.spelling import bind

# SQL for the two instants of a local time that came twice, for use in `Calendar.repeated`.
FIRST, SECOND = "first_time", "second_time"


@dataclass(frozen=True)
class Calendar:
    """How one column's dates and local times are placed in time."""

    years_from: int | None = None
    # The day of the delivery. Without it, no two-digit year is doubted.
    day: date | None = None
    # Whether the clocks may change near one of the column's local times.
    changes: bool = False
    # SQL for a local time that came twice, over `FIRST` and `SECOND`.
    repeated: str = "NULL"

    def century(self, moment: str) -> str:
        """`moment` is a date or timestamp whose two-digit year was read as 1969 to 2068, as in POSIX."""
        if self.years_from is not None:
            years = f"{self.years_from} + (year(short) + {100 - self.years_from % 100}) % 100 - year(short)"
            moved = f"short + to_years(({years})::INTEGER)"
            # 29 February 2000 has no counterpart in 1900.
            return bind("short", moment, f"CASE WHEN day({moved}) = day(short) THEN {moved} END")
        if self.day is None:
            return moment
        return bind("short", moment, f"CASE WHEN short::DATE <= DATE '{self.day}' + INTERVAL 1 YEAR THEN short END")

    def instant(self, local: str, text: str) -> str:
        """The timestamp `local`, which was written as `text`, in the connection's zone; NULL if that is in doubt."""
        if not self.changes:
            return f"({local})::TIMESTAMPTZ"
        came = {name: f"{name}::TIMESTAMP = wall" for name in (FIRST, SECOND)}
        # A date alone is the start of its day, even where the clocks change at midnight.
        date_alone = f"wall = date_trunc('day', wall) AND NOT regexp_matches({text}, '[0-9]:[0-9]')"
        chosen = (
            f"CASE WHEN {FIRST} = {SECOND} THEN {FIRST}"
            f" WHEN {came[FIRST]} THEN CASE WHEN {came[SECOND]} AND NOT ({date_alone}) THEN {self.repeated}"
            f" ELSE {FIRST} END WHEN {came[SECOND]} THEN {SECOND} WHEN {date_alone} THEN {FIRST} END"
        )
        earlier, later = with_offset_of("wall", -1), with_offset_of("wall", 1)
        return bind("wall", local, bind(FIRST, earlier, bind(SECOND, later, chosen)))


def with_offset_of(local: str, days: int) -> str:
    """The timestamp `local` as an instant, under the offset that the zone had so many days from it."""
    return f"({local} + to_days({days}))::TIMESTAMPTZ - to_hours({24 * days})"
