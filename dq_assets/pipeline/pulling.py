"""Landing a day from an API. `dq pull` and Dagster's scheduled asset both come through here."""

import json
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, timedelta

from dq_assets.checks.baseline.calendar import is_scheduled
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.sources import landing
from dq_assets.sources.api import Pulled, lasting, pull_day
from dq_assets.status.days import days_between

RETRY_DAYS = 7


def pull(store: Store, contract: Contract, day: date, progress: Callable[[str], None] = lambda text: None) -> Pulled:
    if not contract.covers(day):
        raise DqError(f"{day} is outside the days of {contract.name}. See `delivery.start` and `delivery.end`.")
    now = datetime.now(contract.zone)
    if day > now.date():
        raise DqError(f"{day} has not begun, so there is nothing to pull.")
    if day < contract.kept_from():
        raise DqError(f"{day} is older than the `retention_days` of {contract.name}, so it would not be taken in.")
    folder = store.folder / "pulls" / contract.name / str(day)
    with store.lock(f".pull.{contract.name}"):
        # An unfinished pull may be resumed after midnight, and its first pages are still from before.
        early = day == now.date() or (folder.exists() and pulled_early(store, contract, day))
        if early:
            store.ledger.set_mark(_early(contract, day), "yes")
        counts: dict[str, int] = json.loads(store.ledger.mark(_counts(contract)) or "{}")
        counts.pop(str(day), None)
        most, statuses = max(counts.values(), default=0), json.loads(store.ledger.mark(_statuses(contract)) or "{}")
        try:
            pulled = pull_day(store.project.root, contract, day, folder, progress, most, statuses)
        except DqError as error:
            if contract.sensitive:
                # What an API says may be about any column.
                error.with_values = str(error)
            raise
        largest = Counter(counts | {str(day): pulled.fetched}).most_common(2)
        store.ledger.set_mark(_counts(contract), json.dumps(dict(largest)))
        if pulled.statuses:
            store.ledger.set_mark(_statuses(contract), json.dumps(lasting(pulled.statuses)))
        if not early and pulled_early(store, contract, day):
            store.ledger.set_mark(_early(contract, day), "")
        return pulled


def pulled_early(store: Store, contract: Contract, day: date) -> bool:
    """Whether the day's last pull began before the day had ended, and so needs repeating."""
    return bool(store.ledger.mark(_early(contract, day)))


def _early(contract: Contract, day: date) -> str:
    return f"pulled early:{contract.name}:{day}"


def _counts(contract: Contract) -> str:
    """The mark that has the two days with the most records. One of them may be the day that is pulled again."""
    return f"pulled:{contract.name}:most"


def _statuses(contract: Contract) -> str:
    """The mark by which an error on a day's first page is told from a day with no records."""
    return f"pulled:{contract.name}:statuses"


def last_ended(contract: Contract, now: datetime) -> date:
    return now.astimezone(contract.zone).date() - timedelta(days=1)


def days_due(store: Store, contract: Contract, now: datetime) -> list[date]:
    """The recent days that have ended and not landed. Older ones are for a person's backfill."""
    root, last = store.project.root, last_ended(contract, now)
    judged = store.ledger.verdicts(contract.name)
    began = contract.delivery.start or min([*landing.days_found(root, contract, judged), *judged, last])
    recent = days_between(max(began, contract.kept_from(now), last - timedelta(days=RETRY_DAYS - 1)), last)

    def lacks(day: date) -> bool:
        return pulled_early(store, contract, day) or not (day in judged or landing.find(root, contract, day).ready)

    return [day for day in recent if contract.covers(day) and is_scheduled(contract, day) and lacks(day)]
