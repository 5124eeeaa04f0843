"""The project's `dbt_project/`, and what is kept for it in the state folder. This does not import dbt."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dq_assets import locations
from dq_assets.defs.dbt.sources import literal, sources_yaml
from dq_assets.destinations import models
from dq_assets.destinations.destination import Destination
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store

SOURCES_FILE = "_dq_sources.yml"
# DuckDB names a catalog after its file.
CATALOG = "dq_dbt"
EXECUTABLE = Path(sys.executable).with_name("dbt")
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
        self.draft = self.state / "draft" / f"{CATALOG}.duckdb"

    @property
    def exists(self) -> bool:
        return (self.folder / "dbt_project.yml").is_file()

    def digest(self) -> str:
        """It changes with any file that dbt parses."""
        digest = hashlib.sha256(repr((self.folder, self.state, version("dbt-core"))).encode())
        digest.update(sources_yaml(self.store.contracts()).encode())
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

    def is_intact(self) -> bool:
        return bool(self.store.ledger.mark(models.MARK)) and not models.any_damaged(self.store)

    def apply(self, commits: list[Commit]) -> Iterator[Any]:
        """A build makes every model from the views as they stand, whichever days have changed."""
        # Slower to import than Dagster itself.
        from dq_assets.defs.dbt.build import build

        return build(self, self.context)

    def prepare(self) -> None:
        """Write the sources and the profile. The caller holds the `.dbt` lock."""
        settings = self._read("dbt_project.yml")
        paths = settings.get("model-paths") or ["models"]
        locations.write_if_changed(
            self.folder / str(paths[0]) / SOURCES_FILE, sources_yaml(self.store.contracts()).encode()
        )
        name = str(settings.get("profile") or "dq")
        theirs = self._read("profiles.yml").get(name) or {}
        target = theirs.get("target", "dq")
        output = (theirs.get("outputs") or {}).get(target) or {}
        output = output if output.get("type") == "duckdb" else {}
        output = {**output, "type": "duckdb", "path": literal(str(self.draft)), "database": CATALOG, "schema": "main"}
        # By default `external` models are written into the dbt project, under paths that hold only from there.
        output.setdefault("external_root", literal(str(self.state)))
        if self.store.files.remote:
            output.setdefault("filesystems", [{"fs": "s3", **locations.S3_OPTIONS}])
        output["config_options"] = duck.CONFIG | (output.get("config_options") or {})
        limits = {"TimeZone": "UTC", "memory_limit": self.store.project.memory_limit}
        output["settings"] = limits | (output.get("settings") or {})
        profile = {name: {"target": "dq", "outputs": {"dq": output}}}
        text = json.dumps(profile, indent=2, default=str, ensure_ascii=False)
        locations.write_if_changed(self.state / "profiles.yml", text.encode())

    def _read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            content = YAML(typ="safe").load(path) if path.is_file() else {}
        except YAMLError as error:
            raise DqError(f"dbt_project/{name} is not valid YAML: {error}") from None
        return content if isinstance(content, dict) else {}
