"""The project's `dbt_project/`, and what is kept for it in the state folder. This does not import dbt."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from dq_assets.defs.dbt.sources import of_views, sources_yaml
from dq_assets.destinations import models
from dq_assets.destinations.destination import Destination
from dq_assets.destinations.publish import publishers
from dq_assets.errors import DqError
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store

SOURCES_FILE = "_dq_sources.yml"
# DuckDB names a catalog after its file.
CATALOG = "dq_dbt"
EXECUTABLE = Path(sys.executable).with_name("dbt")
# The name of a setting or a variable whose value is a secret.
SECRET = re.compile("pass|secret|token|key", re.IGNORECASE)
# These are made from their SQL alone. Any other, such as a snapshot, may hold rows that nothing else has.
FORGETFUL = {"table", "view", "seed", "external", "ephemeral", "materialized_view"}
_NOT_SOURCE = {"target", "logs"}
_SOURCE_ENDINGS = {".sql", ".yml", ".yaml", ".md", ".py", ".csv", ".jinja", ".jinja2", ".j2"}


class DbtProject(Destination):
    name = "dbt"

    def __init__(self, store: Store, context: Any = None) -> None:
        """`context` is that of the Dagster run which builds it."""
        super().__init__(store)
        self.context = context
        self.folder = store.project.root / "dbt_project"
        self.state = store.folder / "dbt"
        self.target = self.state / "target"
        # The last good build, which incremental models go on from. Anyone may hold it open: dbt works on a copy.
        self.database = self.state / f"{CATALOG}.duckdb"
        # It names the published build that the database holds. Another machine may have published one since.
        self.shown_build = self.state / f"{CATALOG}.build"
        self.draft = self.state / "draft" / f"{CATALOG}.duckdb"

    @property
    def exists(self) -> bool:
        return (self.folder / "dbt_project.yml").is_file()

    @property
    def profiles(self) -> Path:
        """The profiles.yml that dbt itself would read. It need not exist."""
        if folder := option("PROFILES_DIR"):
            return self.folder / Path(folder).expanduser() / "profiles.yml"
        own = self.folder / "profiles.yml"
        return own if own.is_file() else Path.home() / ".dbt" / "profiles.yml"

    def settings(self) -> dict[str, Any]:
        return read_yaml(self.folder / "dbt_project.yml", "dbt_project/dbt_project.yml")

    def digest(self) -> str:
        """It changes with any file that dbt parses, and with whatever chooses its target."""
        profiles = self.profiles.read_text(errors="replace") if self.profiles.is_file() else ""
        # A new password or token changes no model.
        variables = [name for name in re.findall(r"env_var\(\s*\W+(\w+)", profiles) if not SECRET.search(name)]
        choice = profiles, list(map(os.environ.get, variables)), option("PROFILE"), option("TARGET")
        digest = hashlib.sha256(repr((self.folder, self.state, version("dbt-core"), choice)).encode())
        digest.update(sources_yaml([of_views(self.store.contracts())]).encode())
        for entry in (entry for entry in self.store.project.settings.publish if entry.postgres):
            digest.update(repr((entry.follower, os.path.expandvars(entry.schema_name), entry.feeds)).encode())
        for parent, folders, names in os.walk(self.folder):
            top = Path(parent) == self.folder
            folders[:] = sorted(name for name in folders if name[0] != "." and not (top and name in _NOT_SOURCE))
            for path in (Path(parent, name) for name in sorted(names)):
                if (
                    path.suffix in _SOURCE_ENDINGS
                    and path.name[0] != "."
                    and path.name != SOURCES_FILE
                    and path.is_file()
                ):
                    digest.update(os.fsencode(path) + hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()[:16]

    def setup(self) -> str:
        facts = self.digest(), sorted(contract.digest for contract in self.store.project.feeds.values())
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def writes(self) -> dict[str, str]:
        """By destination, a stamp of the last time that it was written."""
        return {publisher.name: publisher.last_write for publisher in publishers(self.store)}

    def is_intact(self) -> bool:
        """After a failure it is built again, even if the change that broke it has been undone.

        So it is after its destination was written with no new commit, since that may have lost dbt's tables too.
        """
        if self.error or self.store.erasures.is_owed(self.name) or not self.store.ledger.mark(models.MARK):
            return False
        if elsewhere := models.elsewhere(self.store.ledger):
            return bool(elsewhere.writes) and elsewhere.writes.items() <= self.writes().items()
        return not models.damaged(self.store)

    def apply(self, commits: list[Commit]) -> Iterator[Any]:
        """A build makes every model from the sources as they stand, whichever days have changed."""
        # Slower to import than Dagster itself.
        from dq_assets.defs.dbt import erasing, on_duckdb, on_postgres
        from dq_assets.defs.dbt.target import choose_target

        erasure = self.store.erasures.last()
        erasing.clear_duckdb(self)
        target = choose_target(self)
        yield from (on_postgres.build if target.publishers else on_duckdb.build)(self, target)
        if erasure and not (self.context and self.context.op_execution_context.is_subset):
            self.store.erasures.note_reached(self.name, erasure, [])


def option(name: str) -> str | None:
    """One of dbt's options, from either of the variables that set it."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def read_yaml(path: Path, label: str, quote: bool = True) -> dict[str, Any]:
    """Read a file as dbt does. Without `quote`, a mistake's message has the line's number and none of its text."""
    try:
        content = yaml.safe_load(path.read_bytes()) if path.is_file() else {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        detail = f": {error}" if quote else f", at line {mark.line + 1}." if mark else "."
        raise DqError(f"{label} is not valid YAML{detail}") from None
    return content if isinstance(content, dict) else {}
