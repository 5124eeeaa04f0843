"""Under `ask_if_resent`, holding a day that has earlier rows again and does not look like a snapshot."""

from datetime import date

from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, finding_of, portion, revised
from dq_assets.pipeline.event_marks import NEARLY_ALL, Events
from dq_assets.pipeline.history import DAY, History
from dq_assets.pipeline.rows_again import REMEMBERED_DAYS
from dq_assets.steps.read import Tested


def with_resent_rows(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, history: History
) -> list[Finding]:
    contract, before = history.contract, finding_of("repeated", findings)
    if not (contract.deduplicate and contract.deduplicate.ask_if_resent and contract.of_snapshots):
        return findings
    lately = history.published_lately(day, REMEMBERED_DAYS)
    published = [past for past in lately if past.counts.accepted and not past.expired]
    if not (published and before) or before.holds:
        return findings
    events = Events(engine, contract, day, tested.rows)
    # Only a first day's file that comes again unchanged may be either.
    is_known = len(published) > 1 or before.outcome == "passed"
    if is_known and _is_a_snapshot(events, history.accepted_rows(engine, published[-1:])):
        return findings
    if not (earlier := history.sharing_keys(engine, tested.rows, published[0].day, day - DAY)):
        return findings
    again = engine.scalar(f"""
        SELECT count(*) FROM (SELECT _key, {events.digest} AS digest FROM {tested.rows}) AS mine
        JOIN (SELECT DISTINCT _key, {events.digest} AS digest FROM {earlier}) AS theirs USING (_key, digest)
    """)
    if not again:
        return findings
    message = (
        f"The day repeats {portion(again, tested.delivered)} that earlier days have published, and the contract leaves"
        " open what that means. In `deduplicate`, remove `lookback_days: 0` if a key should be published only once, or"
        " `ask_if_resent` if each day should be published whole. Then replay the day."
    )
    after = failed("repeated", message, observed=again, rows=tested.delivered)
    return revised(findings, after)


def _is_a_snapshot(events: Events, last: Relation) -> bool:
    """It keeps nearly all of the last day's keys. So does an export of many days, but a time dates its rows."""
    had, kept = events.engine.row(f"""
        SELECT count(theirs._key), count(mine._key) FROM {last} AS theirs
        LEFT JOIN (SELECT DISTINCT _key FROM {events.rows}) AS mine ON theirs._key = mine._key
    """)
    if had - kept > max(1, (1 - NEARLY_ALL) * had) or 2 * kept <= had:
        return False
    if not (time := events.time(last)):
        return True
    return time != events.contract.event_time if kept == had else not events.lack_only_the_oldest(sql.name(time), last)
