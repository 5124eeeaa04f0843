"""Clean traffic from a seed: what a faultless producer, delivering at least once, would send each day."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from math import sqrt
from random import Random
from typing import NamedTuple

DEFAULT_SEED = 1
FIRST_DAY = date(2026, 8, 1)
DAYS = [FIRST_DAY + timedelta(index) for index in range(61)]
HOUR, DAY = 3600, 86_400
EPOCH = date(1970, 1, 1)

EVENTS_A_DAY = 3000
DAILY_NOISE = 0.02
ACCOUNTS = [f"acct-{number:04}" for number in range(1, 501)]
EVENT_TYPES = {"page_view": 70, "login": 20, "purchase": 10}
PLATFORMS = {"web": 55, "android": 27, "ios": 18}
SENT_TWICE = 0.008
OVER_FIVE_HOURS_LATE = 0.03
WEEKLY_RHYTHM = [1.12, 1.2, 1.2, 1.16, 1.04, 0.66, 0.62]
DAILY_RHYTHM = [2, 1, 1, 1, 1, 2, 4, 7, 11, 14, 15, 15, 13, 14, 15, 14, 12, 10, 8, 7, 6, 5, 4, 3]


class Event(NamedTuple):
    """A row of the feed, in the contract's order. Times are seconds since 1970."""

    event_id: str
    account_id: str | None
    event_type: str
    platform: str
    value: float | None
    occurred_at: int
    received_at: int


@dataclass(frozen=True)
class Traffic:
    seed: int = DEFAULT_SEED
    # Busy working hours and quiet weekends, in place of the same rate at all times.
    rhythm: bool = False
    # Multiplies Saturday's and Sunday's traffic.
    weekend: float = 1
    # 1 for a producer whose file for a day carries the previous day's events.
    days_behind: int = 0

    def deliveries(self) -> dict[date, list[Event]]:
        """Each day's rows, in the order of arrival."""
        random = Random(f"traffic {self.seed}")
        files: dict[date, list[Event]] = {day: [] for day in DAYS}
        # Events from the eve spill into the first file, as they do into every other.
        for day in [FIRST_DAY - timedelta(1), *DAYS]:
            for event in self._events(random, day - timedelta(self.days_behind)):
                for copy in _copies(random, event):
                    if (due := EPOCH + timedelta(copy.received_at // DAY + self.days_behind)) in files:
                        files[due].append(copy)
        return {day: in_arrival_order(rows) for day, rows in files.items()}

    def _events(self, random: Random, day: date) -> Iterator[Event]:
        count, midnight = self._count(random, day), (day - EPOCH).days * DAY
        hours = random.choices(range(24), DAILY_RHYTHM if self.rhythm else None, k=count)
        accounts = random.choices(ACCOUNTS, k=count)
        kinds, platforms = (random.choices(list(mix), list(mix.values()), k=count) for mix in (EVENT_TYPES, PLATFORMS))
        for hour, account, kind, platform in zip(hours, accounts, kinds, platforms, strict=True):
            occurred = midnight + int((hour + random.random()) * HOUR)
            value = round(random.lognormvariate(3.6, 0.8), 2) if kind == "purchase" else None
            identity = f"{random.getrandbits(64):016x}"
            yield Event(identity, account, kind, platform, value, occurred, occurred + _lag(random))

    def _count(self, random: Random, day: date) -> int:
        mean = EVENTS_A_DAY * (WEEKLY_RHYTHM[day.weekday()] if self.rhythm else 1) * random.gauss(1, DAILY_NOISE)
        mean *= self.weekend if day.weekday() >= 5 else 1
        return max(round(random.gauss(mean, sqrt(mean))), 0)


def in_arrival_order(rows: list[Event]) -> list[Event]:
    return sorted(rows, key=lambda row: row.received_at)


def _lag(random: Random) -> int:
    """Seconds for most, and hours for a client that was offline."""
    if random.random() < OVER_FIVE_HOURS_LATE:
        return int(random.uniform(5.1, 12) * HOUR)
    return 1 + int(random.expovariate(1 / 45))


def _copies(random: Random, event: Event) -> list[Event]:
    if random.random() >= SENT_TWICE:
        return [event]
    return [event, event._replace(received_at=event.received_at + int(random.uniform(60, 4 * HOUR)))]
