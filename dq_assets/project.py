"""A project: a folder with contracts, and optionally `dq.yaml`."""

import os
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract, load_contract
from dq_assets.errors import DqError, did_you_mean
from dq_assets.settings import Settings, load_settings
from dq_assets.variables import expand, expand_location


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings
    # Each feed comes after the feeds that it references.
    feeds: dict[str, Contract]
    paths: dict[str, Path]
    # The mistakes of each contract that does not load, by its file's stem. The other feeds go on.
    broken: dict[str, str]

    @classmethod
    def load(cls, root: str | Path | None = None) -> "Project":
        folder = Path(root or os.environ.get("DQ_PROJECT") or ".").resolve()
        files = contract_files(folder)
        if not files:
            if above := next((parent for parent in folder.parents if any(parent.glob("contracts/*.y*ml"))), None):
                raise DqError(f"{folder} is inside the project {above}. Run `dq` there, or pass `dq --project`.")
            raise DqError(f"{folder} has no contracts/*.yml. Start a project with `dq init`, or pass `dq --project`.")
        feeds: dict[str, Contract] = {}
        paths: dict[str, Path] = {}
        broken: dict[str, str] = {}
        for path in files:
            shown = f"contracts/{path.name}"
            try:
                contract = load_contract(path, shown)
            except DqError as error:
                broken[path.stem.removesuffix(".odcs")] = str(error)
                continue
            if twin := next((name for name in paths if name.lower() == contract.name.lower()), None):
                # Neither may run: there is no telling which one is meant.
                broken[twin] = f"{shown} and contracts/{paths[twin].name} both name the feed `{twin}`. Rename one."
                feeds.pop(twin, None)
            else:
                feeds[contract.name], paths[contract.name] = contract, path
        return cls(folder, load_settings(folder), _in_order(feeds, broken), paths, broken)

    @property
    def lasting(self) -> Path:
        """Where the archive and the rows are."""
        location = expand_location(self.settings.state)
        if "://" in location and not locations.is_on_s3(location):
            raise DqError("dq.yaml: `state` must be a folder or an s3:// URL.")
        return locations.locate(self.root, location)

    @property
    def state(self) -> Path:
        """This machine's folder for the warehouse, scratch files and Dagster. Without S3, `lasting` is the same."""
        return self.root / ".dq" if locations.is_remote(expand_location(self.settings.state)) else self.lasting

    @property
    def ledger_url(self) -> str | None:
        return expand(self.settings.ledger) if self.settings.ledger else None

    @property
    def references(self) -> Path:
        return locations.locate(self.root, locations.normal(self.settings.references))

    @property
    def memory_limit(self) -> str:
        """`dq --memory-limit` sets the variable, so that it reaches the runs that Dagster starts."""
        return os.environ.get("DQ_MEMORY_LIMIT") or expand(self.settings.memory_limit)

    def contract(self, feed: str) -> Contract:
        if feed in self.feeds:
            return self.feeds[feed]
        raise DqError(self.broken.get(feed) or f"There is no feed `{feed}`.{did_you_mean(feed, self.feeds)}")

    def upstream(self, feed: str) -> list[str]:
        """The feeds whose accepted rows this one references."""
        return _upstream(self.contract(feed), self.feeds)


def contract_files(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("contracts/[!.]*") if path.suffix.lower() in (".yml", ".yaml"))


def _upstream(contract: Contract, feeds: dict[str, Contract]) -> list[str]:
    return sorted(contract.tables & set(feeds))


def _in_order(feeds: dict[str, Contract], broken: dict[str, str]) -> dict[str, Contract]:
    while True:
        graph = {name: _upstream(contract, feeds) for name, contract in feeds.items()}
        try:
            return {name: feeds[name] for name in TopologicalSorter(graph).static_order()}
        except CycleError as error:
            cycle = error.args[1]
            for name in set(cycle):
                broken[name] = f"Feeds reference each other in a circle: {' -> '.join(cycle)}. Remove one reference."
                del feeds[name]
