"""This module says which destinations do not show the ledger's last commits yet.

It reads only their cursors and marks, so it loads none of them.
"""

import json
from dataclasses import dataclass

from dq_assets.findings import plural
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store
from dq_assets.settings import Target


@dataclass(frozen=True)
class Follower:
    """A destination as people know it."""

    label: str
    # Those of its cursors. A project may be recorded in several instances of Dagster, and one is enough.
    names: list[str]
    target: Target | None = None

    def error(self, store: Store) -> str:
        return next(filter(None, (store.ledger.mark(f"error:{name}") for name in self.names)), "")

    def waiting(self, store: Store, feeds: list[str]) -> list[Commit]:
        """The changes to these feeds that it lacks."""
        cursors = list(map(store.ledger.cursors, self.names))
        return [
            commit
            for feed in feeds
            if not self.target or self.target.takes(feed)
            for commit in store.ledger.commits(feed, after=max((each.get(feed, 0) for each in cursors), default=0))
            if self.target or (commit.days and commit.kind != "upgrade")
        ]


def followers(store: Store) -> list[Follower]:
    settings = store.project.settings
    return [
        Follower("warehouse.duckdb", ["views"]),
        Follower("Dagster", [name for name in store.ledger.followers() if name.startswith("dagster:")]),
        Follower("Alerting", ["alerts"]),
        *(Follower(settings.label_of(target), [target.follower], target) for target in settings.publish),
        *([Follower("dbt", ["dbt"])] if (store.project.root / "dbt_project/dbt_project.yml").is_file() else []),
    ]


@dataclass(frozen=True)
class Lag:
    """What a destination lacks, and why its last try failed, if it did."""

    label: str
    commits: list[Commit]
    error: str
    # The command that brings it level.
    command: str

    @property
    def sentence(self) -> str:
        by = f" by {plural(len(self.commits), 'commit')}" if self.commits else ""
        return f"{self.label} is behind{by}. {self.error or f'`{self.command}` or the daemon updates it.'}"


def behind(store: Store, feeds: list[str]) -> list[Lag]:
    """Each destination that lacks a change to one of these feeds' days, or whose last try failed."""
    lags = (
        Lag(each.label, each.waiting(store, feeds), each.error(store), "dq publish" if each.target else "dq run")
        for each in followers(store)
    )
    return [lag for lag in lags if lag.commits or lag.error]


@dataclass(frozen=True)
class Unreached:
    """A copy that has not been cleared of the last erasure."""

    label: str
    # The last erasure that it has been cleared of.
    reached: int
    error: str

    @property
    def sentence(self) -> str:
        return f"The last erasure has not reached {self.label} yet. {self.error or '`dq run` or the daemon does that.'}"


def unreached(store: Store) -> list[Unreached]:
    if not (last := store.erasures.last()):
        return []
    project, reached = store.project, {name: number for name, (number, _) in store.erasures.reached().items()}
    # Any one instance of Dagster is enough here. `erasure_remains` tells of the others.
    dagster = max((name for name in reached if name.startswith("history:")), key=reached.__getitem__, default="")
    builds = ["dbt"] * (project.root / "dbt_project/dbt_project.yml").is_file()
    copies = {
        **{project.settings.label_of(target): [target.follower] for target in project.settings.publish},
        "dbt": ["dbt-copies", *builds] if builds or store.ledger.mark("dbt") else [],
        "Dagster": [dagster],
        "alerts.jsonl": [store.on_this_machine("files")],
    }
    return [
        Unreached(label, number, Follower(label, names).error(store))
        for label, names in copies.items()
        if (number := min((reached.get(name, 0) for name in names), default=last)) < last
    ]


def erasure_remains(store: Store) -> list[str]:
    """A sentence for each place that the copies had to leave, and for each copy that this project no longer knows."""
    last, settings = store.erasures.last(), store.project.settings
    cleared = {name: remains for name, (number, remains) in store.erasures.reached().items() if number == last}
    labels = {target.follower: f"{settings.label_of(target)}: " for target in settings.publish}
    remains = [labels.get(name, "") + text for name, texts in sorted(cleared.items()) for text in texts]
    for name in store.ledger.followers() if last else []:
        kind, _, identity = name.partition(":")
        if kind == "publish" and name not in labels and name not in cleared:
            remains.append(
                "A place that `publish` in dq.yaml used to name. If it exists, name it again and run `dq publish`."
            )
        if kind == "dagster" and f"history:{identity}" not in cleared and any("history:" in n for n in cleared):
            remains.append("Another instance of Dagster. If it still exists, use `dq run` with its DAGSTER_HOME.")
    return list(dict.fromkeys(remains))


def lacking(store: Store, feeds: list[str]) -> dict[tuple[str, str], list[str]]:
    """By feed and day, the entries of `publish` that do not show the day's last change."""
    found: dict[tuple[str, str], list[str]] = {}
    for follower in (follower for follower in followers(store) if follower.target):
        for key in {(commit.feed, str(day)) for commit in follower.waiting(store, feeds) for day in commit.days}:
            found.setdefault(key, []).append(follower.label)
    return found


def differences(store: Store, feeds: list[str]) -> list[str]:
    """A sentence for each name or value that a destination holds in another form than the views."""
    settings = store.project.settings
    return [
        f"{settings.label_of(target)}, {feed}: {note}"
        for target in settings.publish
        for feed, notes in json.loads(store.ledger.mark(f"notes:{target.follower}") or "{}").items()
        if feed in feeds and target.takes(feed)
        for note in notes
    ]
