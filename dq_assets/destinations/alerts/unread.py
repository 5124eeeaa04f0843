"""`files_unread`: raised for files that look like a feed's, that no feed reads, and that hold no day."""

import uuid
from collections import Counter
from datetime import datetime

from dq_assets.contract import Contract
from dq_assets.ledger.outbox import Alert, Outbox
from dq_assets.ledger.store import Store
from dq_assets.sources.stray_kinds import SERIES
from dq_assets.sources.stray_names import words_of
from dq_assets.status.strays import noted_strays
from dq_assets.status.unread import about_unread, kind_of

EVENT, SCOPE = "files_unread", "unread"


def new_unread(store: Store, outbox: Outbox, contract: Contract, now: datetime) -> list[Alert]:
    if not (noted := noted_strays(store, contract)):
        return []
    told = {name for alert in outbox.raised(contract.name, SCOPE) for name in alert.checks}
    # While one such file lies there, others that differ only in their day are the same incident.
    kinds = {kind_of(name) for name in noted if name in told}
    # So are the files of a program that keeps numbering them.
    counts = Counter(map(words_of, noted))
    series = {words for words in map(words_of, told.intersection(noted)) if counts[words] > SERIES}
    if not (files := [name for name in noted if kind_of(name) not in kinds and words_of(name) not in series]):
        return []
    body = {"id": uuid.uuid4().hex, "event": EVENT, "owner": contract.owner, "feed": contract.name, "day": None}
    about = {"files": files, "message": about_unread(contract, files, files), "findings": []}
    tail = {"next": f"dq status {contract.name}", "raised_at": now.isoformat(timespec="seconds")}
    return [Alert(EVENT, contract.name, now.date(), now.date(), frozenset(files), {**body, **about, **tail})]
