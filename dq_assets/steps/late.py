"""Finding a short day's missing rows in the days that were published after it."""

from dataclasses import replace
from datetime import date

from dq_assets.checks.baseline.profile import Profile
from dq_assets.checks.baseline.spill import LATE_DAYS
from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.steps.profile_times import offset_of


def with_late_rows(
    engine: Engine, contract: Contract, day: date, profile: Profile, own: Relation, later: Relation
) -> Profile:
    """The profile with the rows that `later` days published and the day did not itself deliver (`own`).

    They are counted for each date that the day's own rows have. Which of those is the feed's usual one,
    and how many rows would have spilt over anyway, is for the baseline to say.
    """
    if contract.event_time is None or not profile.offsets:
        return profile
    identity = [sql.name(column) for column in _identity(contract)]
    same = " AND ".join(f"mine.{column} IS NOT DISTINCT FROM theirs.{column}" for column in identity)
    offset = offset_of(f"theirs.{sql.name(contract.event_time)}", day)
    query = f"""
        SELECT age, days_off, count(*) FROM (
            SELECT min(theirs._day - DATE '{day}') AS age, min({offset}) AS days_off
            FROM (SELECT * FROM {later}) AS theirs
            WHERE theirs._day - DATE '{day}' BETWEEN 1 AND {LATE_DAYS}
              AND {offset} IN ({", ".join(map(str, profile.offsets))})
              AND NOT EXISTS (SELECT 1 FROM (SELECT * FROM {own}) AS mine WHERE {same})
            GROUP BY {", ".join(f"theirs.{column}" for column in identity)}
        ) GROUP BY 1, 2 ORDER BY 1, 2"""
    late: dict[int, dict[int, int]] = {}
    for age, days_off, rows in engine.rows(query):
        late.setdefault(age, {})[days_off] = rows
    return replace(profile, late=late)


def _identity(contract: Contract) -> list[str]:
    """What makes two rows the same. Without a key it is every value but the arrival, which a resend changes."""
    return contract.key or [
        name for name in contract.columns if name != contract.arrival_time or name == contract.event_time
    ]
