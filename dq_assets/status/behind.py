"""This module says which destinations do not show the ledger's last commits yet.

It reads only their cursors, so it loads none of them.
"""

from dq_assets.findings import plural
from dq_assets.ledger.store import Store


def behind(store: Store, feeds: list[str]) -> list[str]:
    """A sentence for each destination that lacks a change to one of these feeds' days, or whose last try failed."""
    ledger, lines = store.ledger, []
    # A project may be recorded in several instances of Dagster. It is enough that one has a commit.
    followers = {
        "warehouse.duckdb": ["views"],
        "Dagster": [name for name in ledger.followers() if name.startswith("dagster:")],
    }
    followers |= {"Alerting": ["alerts"]} | (
        {"dbt": ["dbt"]} if (store.project.root / "dbt_project/dbt_project.yml").is_file() else {}
    )
    for label, names in followers.items():
        cursors = list(map(ledger.cursors, names))
        waiting = [
            commit
            for feed in feeds
            for commit in ledger.commits(feed, after=max((each.get(feed, 0) for each in cursors), default=0))
            if commit.days and commit.kind != "upgrade"
        ]
        error = next(filter(None, (ledger.mark(f"error:{name}") for name in names)), "")
        if waiting or error:
            by = f" by {plural(len(waiting), 'commit')}" if waiting else ""
            lines.append(f"{label} is behind{by}. {error or '`dq run` or the daemon brings it level.'}")
    return lines
