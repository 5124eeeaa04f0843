"""Scoring a project: what its views really show, compared row by row with the truth about the month."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

from dq_assets.destinations.views import query
from dq_assets.example.defects import CATCH_UP_DAY, DEFECTS
from dq_assets.example.files import FEED
from dq_assets.example.month import Month
from dq_assets.example.traffic import DAYS, Event
from dq_assets.ledger.store import Store
from dq_assets.project import Project

CLEAN_DAYS = [day for day in DAYS if day not in {CATCH_UP_DAY, *(defect.day for defect in DEFECTS)}]

PUBLISHED = f"""
    SELECT _day, event_id, account_id, event_type, platform, value,
           epoch_ms(occurred_at) // 1000, epoch_ms(received_at) // 1000
    FROM accepted_{FEED} ORDER BY _day, _file, _line"""


@dataclass(frozen=True)
class DayScore:
    held: bool
    # Held at first, and published since.
    recovered: bool
    # The checks that failed when the day first arrived, warnings included.
    failed_checks: tuple[str, ...]
    published: int
    # Rows that are no real event, or were altered. A second published copy of an event is bad too.
    bad_delivered: int
    bad_published: int
    # Events that came intact, on this day first, and are published on no day.
    good_missing: int


@dataclass(frozen=True)
class Score:
    days: dict[date, DayScore]

    @property
    def bad_delivered(self) -> int:
        return sum(day.bad_delivered for day in self.days.values())

    @property
    def bad_published(self) -> int:
        return sum(day.bad_published for day in self.days.values())

    @property
    def good_missing(self) -> int:
        return sum(day.good_missing for day in self.days.values())

    @property
    def days_held(self) -> list[date]:
        return [day for day, score in self.days.items() if score.held]

    @property
    def clean_days_held(self) -> list[date]:
        return [day for day in CLEAN_DAYS if self.days[day].held or self.days[day].recovered]

    @property
    def false_alarms(self) -> list[date]:
        """Clean days on which any check failed, if only to warn."""
        return [day for day in CLEAN_DAYS if self.days[day].failed_checks]


def score(project: Project, month: Month) -> Score:
    """`month` is what the producer has delivered by now."""
    with Store.open(project) as store, query(store) as connection:
        rows = connection.execute(PUBLISHED).fetchall()
        verdicts = connection.execute(
            f"SELECT day, verdict FROM days WHERE feed = '{FEED}' ORDER BY attempt"
        ).fetchall()
        failures = connection.execute(
            f"""SELECT day, "check" FROM findings WHERE feed = '{FEED}' AND attempt = 1 AND outcome = 'failed'
            ORDER BY 2"""
        ).fetchall()

    intact: set[str] = set()
    bad_published: Counter[date] = Counter()
    for day, *values in rows:
        event = Event(*values)
        if month.is_good(event) and event.event_id not in intact:
            intact.add(event.event_id)
        else:
            bad_published[day] += 1
    published = Counter(row[0] for row in rows)
    missing = Counter(day for event_id, day in _first_intact_copies(month).items() if event_id not in intact)
    first, latest = dict(reversed(verdicts)), dict(verdicts)
    return Score(
        {
            day: DayScore(
                held=latest.get(day) == "held",
                recovered=(first.get(day), latest.get(day)) == ("held", "accepted"),
                failed_checks=tuple(check for failed_day, check in failures if failed_day == day),
                published=published[day],
                bad_delivered=sum(not month.is_good(row) for row in delivery.rows),
                bad_published=bad_published[day],
                good_missing=missing[day],
            )
            for day, delivery in month.deliveries.items()
        }
    )


def _first_intact_copies(month: Month) -> dict[str, date]:
    latest_first = sorted(month.deliveries.items(), reverse=True)
    return {row.event_id: day for day, delivery in latest_first for row in delivery.rows if month.is_good(row)}
