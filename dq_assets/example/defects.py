"""September's nine defects, one every three days."""

from dataclasses import dataclass
from datetime import date

NEW_TYPE = "signup"


@dataclass(frozen=True)
class Defect:
    day: date
    description: str
    # The checks that must see it, when the day first arrives.
    checks: tuple[str, ...]


TWICE = Defect(date(2026, 9, 3), "The file is delivered twice", ("duplicate_rate",))
NO_ACCOUNT = Defect(date(2026, 9, 6), "5% of events have no account", ("account_id.not_null",))
RENAMED = Defect(date(2026, 9, 9), "event_type is renamed type", ("schema",))
TRUNCATED = Defect(date(2026, 9, 12), "The upload stops at 40%", ("manifest", "volume"))
SHIFTED = Defect(date(2026, 9, 15), "All event times are five hours ahead", ("event_after_arrival",))
UNANNOUNCED = Defect(date(2026, 9, 18), "3% are of a legitimate new type", ("event_type.allowed",))
SILENT = Defect(date(2026, 9, 21), "iOS sends nothing", ("platform.share",))
UNKNOWN_ACCOUNT = Defect(date(2026, 9, 24), "2% have an unknown account", ("account_id.references",))
LATE = Defect(date(2026, 9, 27), "A third arrives two days late", ("volume",))
CATCH_UP_DAY = date(2026, 9, 29)

DEFECTS = [TWICE, NO_ACCOUNT, RENAMED, TRUNCATED, SHIFTED, UNANNOUNCED, SILENT, UNKNOWN_ACCOUNT, LATE]
# The days that only the producer can mend.
SENT_AGAIN = [TRUNCATED.day, SHIFTED.day, SILENT.day]
