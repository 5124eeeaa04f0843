"""A ledger and its files belong together. With another ledger, the sweep would take the files for abandoned."""

import secrets
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.store.files import Files
from dq_assets.store.ledger import Ledger


def verify_pair(ledger: Ledger, files: Files, scratch: Path) -> None:
    """Each side holds the same random name. The first use gives it to both."""
    if not ledger.database.shared and ledger.mark("moved"):
        raise DqError("This project's ledger has moved to PostgreSQL. Set `ledger` in dq.yaml again.")
    name = ledger.mark("name")
    if name and files.exists(f"ledger-name/{name}"):
        return
    with ledger.database.lock(".ledger"):
        name, theirs = ledger.mark("name"), files.keys("ledger-name")
        if f"ledger-name/{name}" in theirs:
            return
        if theirs:
            raise DqError(
                f"The files in {files.url('')} belong to another ledger. "
                "Restore that ledger or point `ledger` at it, or give this one a `state` of its own."
            )
        if ledger.progress():
            raise DqError(
                f"The ledger's files are not in {files.url('')}. "
                "Copy archive/, rows/, models/ and ledger-name/ there from the old `state`, or point `state` at them."
            )
        name = name or secrets.token_hex(8)
        ledger.set_mark("name", name)
        (scratch / name).write_text("The ledger of these files has this file's name in its table `marks`.\n")
        files.put(scratch / name, f"ledger-name/{name}")
