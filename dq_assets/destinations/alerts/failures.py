"""`publish_failed`: raised for any destination whose last try left an error, once until a try succeeds."""

import uuid
from collections.abc import Iterator
from datetime import datetime

from dq_assets.ledger.outbox import Alert
from dq_assets.ledger.store import Store
from dq_assets.status.behind import followers

EVENT = "publish_failed"


def new_failures(store: Store, now: datetime) -> Iterator[Alert]:
    """Each counts as raised when the caller asks for the next. `follow` clears that mark with the error."""
    ledger = store.ledger
    for follower in followers(store):
        for name in follower.names:
            error, told = ledger.mark(f"error:{name}") or "", ledger.mark(f"alerted:{name}") or ""
            if error and not told:
                feeds = sorted({commit.feed for commit in follower.waiting(store, list(store.contracts()))})
                body = {"id": uuid.uuid4().hex, "event": EVENT, "owner": None, "feed": None, "day": None}
                about = {"destination": follower.label, "feeds": feeds, "message": error, "findings": []}
                tail = {"next": f"dq {'publish' if follower.target else 'run'}"}
                whole = {**body, **about, **tail, "raised_at": now.isoformat(timespec="seconds")}
                yield Alert(EVENT, "", now.date(), now.date(), frozenset([name]), whole)
            if bool(error) != bool(told):
                ledger.set_mark(f"alerted:{name}", "yes" if error else "")
