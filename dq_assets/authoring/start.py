"""What `dq init` does with a folder: start an empty project, or set one up around the daily files in it."""

import os
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets import locations
from dq_assets.authoring import scaffold
from dq_assets.authoring.adopt import Adopted, adopt
from dq_assets.authoring.infer.contract import check_settings
from dq_assets.authoring.trial import Progress, Trial, try_contract
from dq_assets.contract import Contract, parse_contract
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.project import Project, contract_files
from dq_assets.sftp.address import typed_password, without_password
from dq_assets.strict import listed

PASSWORD = "SFTP_PASSWORD"
# Files whose last day is older than this may be all that will ever come.
ENDED_AFTER_DAYS = 14


@dataclass(frozen=True)
class Started:
    headline: str
    made: list[str]
    steps: list[str]
    doubts: list[str]


def start_project(
    root: Path, source: Path | str | None, name: str | None, stated: dict[str, Any], progress: Progress = lambda _: None
) -> Started:
    """`source` is a folder of daily files to use in place of those in `root`. It may be a URL."""
    root, secrets = root.resolve(), []
    absolute = Path(source or "").is_absolute()
    if isinstance(source, str) and locations.is_remote(locations.normal(source)):
        if password := typed_password(source):
            # The trial needs it, and the contract must not have it.
            os.environ[PASSWORD], source = password, without_password(source, f"${{{PASSWORD}}}")
            secrets.append(f"The contracts do not have the password. Put it in the variable {PASSWORD}.")
    elif source:
        source = Path(source).resolve()
    feed = name or scaffold.STARTER_FEED
    check_settings(feed, stated)
    for folder in filter(None, [root if root.exists() else None, source if isinstance(source, Path) else None]):
        if not folder.is_dir():
            raise DqError(f"{folder} is not a folder.")
    existing = contract_files(root)
    if existing and not source:
        steps = ["dq lint", "To add a feed: dq init --from FOLDER"]
        return Started("There is a project already in", scaffold.surround(root), steps, [])
    adopted, left_out = adopt(root, source or root, name, stated, absolute)
    if left_out and not adopted:
        raise DqError(left_out[0])
    if source and not adopted:
        raise DqError(f"No file in {source} has a day in its path. `dq infer FILE... --name FEED` takes any file.")
    if not adopted:
        steps = [f"Put a day's files in landing/{feed}/YYYY-MM-DD/", f"Describe their columns in contracts/{feed}.yml"]
        steps[1] += f", or: dq infer FILE... --name {feed} > contracts/{feed}.yml"
        return Started("Started a project in", scaffold.start_empty(root, feed), [*steps, "dq run"], [])
    if taken := {path.name.partition(".")[0].lower() for path in existing} & {a.feed.lower() for a in adopted}:
        raise DqError(f"The project has a contract for `{min(taken)}` already. Give the feed another name with --name.")
    # The patterns of files elsewhere lead through the project's folder.
    root.mkdir(parents=True, exist_ok=True)
    feeds = [*Project.load(root).feeds.values()] if existing else []
    feeds += [parse_contract(one.inferred.text) for one in adopted]
    tried = [(one, _try(root, one, feeds, progress)) for one in adopted]
    made = [line for one, trial in tried for line in [_add(root, one), f"  {trial.summary}"]]
    steps = [f"Read contracts/{adopted[0].feed}.yml, and add what you know", "dq run", f"dq drill {adopted[0].feed}"]
    steps[1:1] = [step for one in adopted for step in _if_ended(one)]
    doubts = (
        secrets
        + left_out
        + [f"{one.feed}: {line}" for one, trial in tried for line in one.inferred.doubts + trial.doubts]
    )
    return Started(
        "Set up a project in", [*made, *scaffold.surround(root), *_ignore_keys(root, adopted)], steps, doubts
    )


def _if_ended(adopted: Adopted) -> list[str]:
    """The contract gets no `end`, because the files may be old samples of a feed that goes on."""
    last = max(adopted.series.days.values())
    if (date.today() - last).days <= ENDED_AFTER_DAYS:
        return []
    return [
        f"If no more files of {adopted.feed} will come, set `delivery.end` to {last}. "
        "Otherwise the days since then are reported as overdue"
    ]


def _ignore_keys(root: Path, adopted: list[Adopted]) -> list[str]:
    keys = {key for one in adopted for key in listed(one.inferred.landing.get("decrypt", {}).get("key", []))}
    return [line for key in sorted(keys) if not Path(key).is_absolute() for line in scaffold.ignore(root, key)]


def _try(root: Path, adopted: Adopted, feeds: list[Contract], progress: Progress) -> Trial:
    days = len(set(adopted.series.days.values()))
    try:
        return try_contract(root, adopted.inferred, adopted.spans, days, progress, feeds)
    except DqError as error:
        return Trial("not tried", [f"The contract could not be tried on the folder's days. {error}"])


def _add(root: Path, adopted: Adopted) -> str:
    (path,) = scaffold.add_contract(root, adopted.feed, adopted.inferred.text)
    days = set(adopted.series.days.values())
    member = adopted.inferred.landing.get("member")
    pattern = adopted.series.pattern
    if pattern.startswith("../"):
        pattern = adopted.inferred.landing["files"]
    files = f"{member} in {pattern}" if member else pattern
    return f"{path}, for {files}: {plural(len(days), 'day')} from {min(days)} to {max(days)}"
