"""A ledger and its files belong together. With another ledger, the sweep would take the files for abandoned."""

import secrets
from typing import TYPE_CHECKING

from dq_assets.errors import DqError

if TYPE_CHECKING:
    from dq_assets.ledger.store import Store


def verify_pair(store: "Store", adopt: bool) -> None:
    """Refuse a ledger and a folder of files that do not belong together.

    Both hold the same random name. The first use gives it to them, as does a repair that may `adopt` the files.
    """
    ledger, files = store.ledger, store.files
    if not ledger.database.shared and ledger.mark("moved"):
        raise DqError("This project's ledger has moved to PostgreSQL. Set `ledger` in dq.yaml again.")
    name = ledger.mark("name")
    if name and files.exists(f"ledger-name/{name}"):
        return
    with ledger.database.lock(".ledger"):
        name, theirs = ledger.mark("name"), files.sizes("ledger-name")
        if f"ledger-name/{name}" in theirs:
            return
        if theirs:
            raise DqError(
                f"The files in {files.url('')} belong to another ledger. "
                "Restore that ledger or point `ledger` at it, or give this one a `state` of its own."
            )
        if ledger.heads() and not adopt:
            raise DqError(
                f"The ledger's files are not in {files.url('')}, or not all of them. "
                "If `state` has changed, copy archive/, "
                "rows/, models/ and ledger-name/ there from the old place. If they are lost, run `dq verify --repair`."
            )
        name = name or secrets.token_hex(8)
        ledger.set_mark("name", name)
        with store.scratch() as scratch:
            (scratch / name).write_text("The ledger of these files has this file's name in its table `marks`.\n")
            files.put(scratch / name, f"ledger-name/{name}")
