"""What other days mean for this one: keys accepted before, the baseline, and rows that came late."""

from datetime import date, timedelta

from dq_assets import verdict
from dq_assets.contract import Contract
from dq_assets.day.judge import LATE_DAYS, awaits_late_rows, judge_day
from dq_assets.day.profile import Profile
from dq_assets.engines import duck, sql
from dq_assets.findings import Finding, failed, portion
from dq_assets.rows import columns
from dq_assets.rows.late import with_late_rows
from dq_assets.steps.engine import Engine
from dq_assets.store.records import Attempt, Delivery, FeedState

# Files under new names may lack this share of the published rows, and still be taken for a correction of them.
MOST_LOST = 0.25


def looks_back_to(contract: Contract, day: date) -> date:
    """The first day whose accepted keys make this day's rows duplicates."""
    if contract.deduplicate is None:
        return day
    days = contract.deduplicate.lookback_days
    return date.min if days is None else day - timedelta(days=min(days, (day - date.min).days))


def earlier_copies(engine: Engine, contract: Contract, day: date, state: FeedState) -> str | None:
    """Rows accepted within the lookback that may share a key with the view `judged`.

    Only the stored digests of all those days are scanned. The keys themselves are read where a digest matches.
    """
    earlier = state.published_between(looks_back_to(contract, day), day - timedelta(days=1))
    if not earlier:
        return None
    query = f"SELECT DISTINCT _day FROM {engine.keys(earlier, contract)} WHERE _key IN (SELECT _key FROM judged)"
    sharing = [state.published[found] for (found,) in sorted(engine.connection.execute(query).fetchall())]
    return engine.comparable(sharing, contract) if sharing else None


def against_baseline(
    engine: Engine,
    contract: Contract,
    day: date,
    state: FeedState,
    profile: Profile,
    others: list[Finding],
    own: str | None = None,
) -> tuple[list[Finding], Profile]:
    """The baseline's findings, counting late rows if a shortfall is all that holds the day.

    `others` are the day's other findings, and `own` its rows, where they are not the view `judged`.
    """
    history = state.history(day)
    findings = judge_day(contract, day, profile, history)
    later = state.published_between(day + timedelta(days=1), day + timedelta(days=LATE_DAYS))
    if later and awaits_late_rows(contract, verdict.apply_policy(contract, [*others, *findings], "")):
        own = own or f"(SELECT {columns.typed(contract)} FROM judged)"
        profile = with_late_rows(engine.connection, contract, day, profile, own, engine.comparable(later, contract))
        findings = judge_day(contract, day, profile, history)
    return findings, profile


def lost_files(engine: Engine, contract: Contract, delivery: Delivery, published: Attempt | None) -> list[Finding]:
    """With no list of files, a late part that follows a clean-up looks like a replacement. The rows tell them apart."""
    names = {file.name for file in delivery.files}
    gone = [file.name for file in published.delivery.files if file.name not in names] if published else []
    if not (published and gone):
        return []
    # Unlike late rows, these must match in their arrival too: a wrong match here would unpublish rows.
    identity = f"hash({', '.join(map(sql.name, contract.key or contract.columns))})"
    before = engine.comparable([published], contract)
    lost = duck.scalar(
        engine.connection, f"SELECT count(*) FROM {before} WHERE {identity} NOT IN (SELECT {identity} FROM judged)"
    )
    if lost <= published.counts.accepted * MOST_LOST:
        return []
    message = (
        f"{gone[0]} is no longer among the day's files, and they lack {portion(lost, published.counts.accepted)} "
        "that are published. If the new files add to the day, put the old ones back beside them. "
        "If they replace it, release the day."
    )
    return [failed("manifest", message)]
