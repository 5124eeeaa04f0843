"""Landing a day from an API. `dq pull` and Dagster's scheduled asset both come through here."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

from dq_assets.contract import Contract
from dq_assets.delivery.api import Pulled, pull_day
from dq_assets.errors import DqError
from dq_assets.store import Store


def pull(store: Store, contract: Contract, day: date, progress: Callable[[str], None] = lambda text: None) -> Pulled:
    if not contract.covers(day):
        raise DqError(f"{day} is outside the days of {contract.name}. See `delivery.start` and `delivery.end`.")
    with store.lock(f".pull.{contract.name}"):
        return pull_day(store.project.root, contract, day, store.folder / "pulls" / contract.name / str(day), progress)


def yesterday(contract: Contract) -> date:
    """The latest day that has ended in the feed's time zone."""
    return datetime.now(UTC).astimezone(contract.zone).date() - timedelta(days=1)
