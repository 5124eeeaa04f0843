"""Calling dbt, and turning its failures into one message."""

import json
import re
import shutil
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from dagster_dbt import DbtCliInvocation, DbtCliResource
from packaging.version import Version

from dq_assets.defs.dbt.project import EXECUTABLE, DbtProject
from dq_assets.defs.dbt.sources import LEDGER_TABLES
from dq_assets.errors import DqError
from dq_assets.locations import write_if_changed
from dq_assets.rows.stages import views_of


class _Dbt(DbtCliResource):
    @property
    def _cli_version(self) -> Version:
        """The stock resource runs `dbt --version`, which takes seconds and asks the internet for the newest one."""
        return Version(version("dbt-core"))

    def _initialize_dbt_core_adapter(self, args: Any) -> Any:
        """The adapter serves only column lineage, which is not fetched, and loading it costs a second parse."""
        return None


def start(dbt: DbtProject, command: str, context: Any = None) -> DbtCliInvocation:
    """The caller holds the `.dbt` lock."""
    dbt.prepare()
    executable = shutil.which(EXECUTABLE) or shutil.which("dbt")
    if executable is None:
        raise DqError(f"dbt is not installed beside {EXECUTABLE.parent}/python, nor on PATH. Install dq-assets again.")
    resource = _Dbt(project_dir=str(dbt.folder), profiles_dir=str(dbt.state), dbt_executable=executable)
    arguments = [command, "--target", "dq", "--no-use-colors"]
    return resource.cli(arguments, context=context, target_path=dbt.target, raise_on_error=False)


def raise_if_failed(invocation: DbtCliInvocation, what: str) -> None:
    if error := invocation.get_error():
        said = str(error).partition("Errors parsed from dbt logs:")[2] or "It gave no reason."
        lines = (re.sub(r"\x1b\[[0-9;]*m| \.{3,}", "", line).rstrip() for line in said.splitlines())
        reasons = "\n".join(f"  {line}" for line in dict.fromkeys(lines) if line)
        raise DqError(
            f"{what}\n{reasons}\nMend it and use `dq run`. dbt's log is {invocation.target_path / 'dbt.log'}."
        )


def load_manifest(dbt: DbtProject) -> dict[str, Any]:
    """The dbt manifest, parsed again only when the dbt project or its sources have changed."""
    cached = dbt.state / "parsed" / f"{dbt.digest()}.json"
    with suppress(FileNotFoundError):
        return dict(json.loads(cached.read_bytes()))
    with dbt.store.lock(".dbt"):
        if not cached.exists():
            invocation = start(dbt, "parse")
            raise_if_failed(invocation, "dbt cannot read dbt_project/. No verdict is affected.")
            manifest = invocation.get_artifact("manifest.json")
            _refuse_taken_names(dbt, manifest)
            shutil.rmtree(cached.parent, ignore_errors=True)
            write_if_changed(cached, json.dumps(manifest).encode())
        return dict(json.loads(cached.read_bytes()))


def relations(manifest: dict[str, Any]) -> list[tuple[str, str]]:
    """The schema and name of everything that dbt builds."""
    nodes = (node for node in manifest["nodes"].values() if node["resource_type"] in ("model", "seed", "snapshot"))
    return [(node["schema"], node["alias"]) for node in nodes]


def _refuse_taken_names(dbt: DbtProject, manifest: dict[str, Any]) -> None:
    taken = {
        f"{view}_{feed}".lower() for feed, contract in dbt.store.contracts().items() for view in views_of(contract)
    }
    taken |= set(LEDGER_TABLES)
    for schema, name in relations(manifest):
        if schema == "main" and name.lower() in taken:
            raise DqError(f"dbt_project/ builds `{name}`, which is the name of one of the gate's views. Rename it.")
