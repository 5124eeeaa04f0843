"""Landing a day from an API. `dq pull` and Dagster's scheduled asset both come through here."""

from collections.abc import Callable
from datetime import date, datetime, timedelta

from dq_assets.contract import Contract
from dq_assets.day.calendar import is_scheduled
from dq_assets.delivery import landing
from dq_assets.delivery.api import Pulled, pull_day
from dq_assets.errors import DqError
from dq_assets.status import days_between
from dq_assets.store import Store

RETRY_DAYS = 7


def pull(store: Store, contract: Contract, day: date, progress: Callable[[str], None] = lambda text: None) -> Pulled:
    if not contract.covers(day):
        raise DqError(f"{day} is outside the days of {contract.name}. See `delivery.start` and `delivery.end`.")
    with store.lock(f".pull.{contract.name}"):
        return pull_day(store.project.root, contract, day, store.folder / "pulls" / contract.name / str(day), progress)


def last_ended(contract: Contract, now: datetime) -> date:
    return now.astimezone(contract.zone).date() - timedelta(days=1)


def days_due(store: Store, contract: Contract, now: datetime) -> list[date]:
    """The recent days that have ended and not landed. Older ones are for a person's backfill."""
    root, last = store.project.root, last_ended(contract, now)
    judged = store.ledger.state(contract.name).latest
    began = contract.delivery.start or min([*landing.days_found(root, contract), *judged, last])
    recent = days_between(max(began, last - timedelta(days=RETRY_DAYS - 1)), last)
    return [
        day
        for day in filter(contract.covers, recent)
        if is_scheduled(contract, day)
        if day not in judged and not landing.find(root, contract, day).ready
    ]
