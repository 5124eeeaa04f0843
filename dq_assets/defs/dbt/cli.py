"""Calling dbt, and turning its failures into one message."""

import io
import json
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from importlib.metadata import version
from typing import Any

from dagster_dbt import DbtCliResource
from packaging.version import Version

from dq_assets.defs.dbt.project import EXECUTABLE, SOURCES_FILE, DbtProject
from dq_assets.defs.dbt.sources import literal, sources_yaml
from dq_assets.defs.dbt.target import Target
from dq_assets.errors import DqError
from dq_assets.findings import HIDDEN
from dq_assets.locations import write_if_changed

NAMED_FAILURES = 5
_FEWER_SOURCES = (
    "On PostgreSQL the sources are `dq_days`, and each published feed's accepted, quarantined and current rows."
)
# What DuckDB says after the kind of an error about data, and PostgreSQL at the end of such an error and in its detail.
_QUOTED_VALUE = re.compile(
    r"((?:Conversion|Invalid Input|Constraint|Out of Range) Error:)(?s:.*?)(?=\n\s*\n|\n\s*LINE \d|\s*\Z)"
    r'|(:|\bvalue) ".*"|(\b(?:DETAIL|CONTEXT):).*'
)


class _Dbt(DbtCliResource):
    @property
    def _cli_version(self) -> Version:
        """The stock resource runs `dbt --version`, which takes seconds and asks the internet for the newest one."""
        return Version(version("dbt-core"))

    def _initialize_dbt_core_adapter(self, args: Any) -> Any:
        """The adapter serves only column lineage, which is not fetched, and loading it costs a second parse."""
        return None


class Run:
    """One dbt command, which starts at once. The caller holds the `.dbt` lock."""

    def __init__(self, dbt: DbtProject, target: Target, command: str, context: Any = None) -> None:
        executable = shutil.which(EXECUTABLE) or shutil.which("dbt")
        if executable is None:
            raise DqError(
                f"dbt is not installed beside {EXECUTABLE.parent}/python, nor on PATH. Install dq-assets again."
            )
        models = dbt.folder / str((dbt.settings().get("model-paths") or ["models"])[0])
        write_if_changed(models / SOURCES_FILE, sources_yaml(target.sources).encode())
        self._profile, self._log = target.profile, dbt.target / "dbt.log"
        self._results = dbt.target / "run_results.json"
        self._results.unlink(missing_ok=True)
        self._failures: list[str] = []
        self._is_discreet = any(contract.sensitive for contract in dbt.store.contracts().values())
        write_if_changed(self._log, b"")
        # dbt's own log would quote the server's address, so `events` writes the log.
        arguments = [command, "--no-use-colors", "--log-level-file", "none"]
        arguments += ["--profile", self._profile.name, "--target", self._profile.target]
        with self._profile.written(dbt.state, target.output):
            resource = _Dbt(project_dir=str(dbt.folder), profiles_dir=str(dbt.state), dbt_executable=executable)
            self._invocation = resource.cli(arguments, context=context, target_path=dbt.target, raise_on_error=False)

    def events(self) -> Iterator[Any]:
        """Wait for dbt to end. Within a Dagster run, this gives an event for each model and test."""
        invocation = self._invocation
        stream = iter(invocation.stream() if invocation.context else invocation.stream_raw_events())
        while True:
            # dagster-dbt prints what dbt says.
            with redirect_stdout(io.StringIO()) as printed:
                event = next(stream, None)
            said = self._concealed(printed.getvalue())
            sys.stdout.write(said)
            with self._log.open("a", encoding="utf-8") as log:
                log.write(said)
            if event is None:
                break
            if invocation.context:
                yield event
        with suppress(FileNotFoundError):
            results = json.loads(self._results.read_bytes())["results"]
            failures = [result["unique_id"].split(".") for result in results if result["status"] in ("error", "fail")]
            self._failures = [f"{parts[0].replace('_', ' ')} {parts[2]}" for parts in failures]
            # Its messages are as the server gave them.
            self._results.unlink()

    def manifest(self) -> dict[str, Any]:
        return self._invocation.get_artifact("manifest.json")

    @property
    def failed(self) -> bool:
        return not self._invocation.is_successful()

    def error(self, what: str) -> DqError:
        """Its first line goes into `dq status` and alerts, so that has names and none of what the database said."""
        said = str(self._invocation.get_error()).partition("Errors parsed from dbt logs:")[2] or "It gave no reason."
        lines = (re.sub(r"\x1b\[[0-9;]*m| \.{3,}", "", line).rstrip() for line in self._concealed(said).splitlines())
        reasons = "\n".join(f"  {line}" for line in dict.fromkeys(lines) if line)
        if named := ", ".join(self._failures[:NAMED_FAILURES]):
            more = len(self._failures) - NAMED_FAILURES
            what += f" Failed: {named}{f' and {more:,} more' * (more > 0)}."
        return DqError(f"{what}\n{reasons}\nMend it and use `dq run`. dbt's log is {self._log}.")

    def _concealed(self, said: str) -> str:
        """A database quotes the value that it cannot take, and that may be a sensitive one."""
        return self._profile.concealed(_QUOTED_VALUE.sub(rf"\1\2\3 {HIDDEN}", said) if self._is_discreet else said)


def load_manifest(dbt: DbtProject, target: Target) -> dict[str, Any]:
    """The dbt manifest. It waits for a running build only if dbt has to parse the project again."""
    with suppress(FileNotFoundError):
        return dict(json.loads((dbt.state / "parsed" / f"{dbt.digest()}.json").read_bytes()))
    with dbt.store.lock(dbt.lock):
        return parse(dbt, target)


def parse(dbt: DbtProject, target: Target) -> dict[str, Any]:
    """Parse the project, unless it is as it was the last time. The caller holds the `.dbt` lock."""
    cached = dbt.state / "parsed" / f"{dbt.digest()}.json"
    if not cached.exists():
        run = Run(dbt, target, "parse")
        list(run.events())
        if run.failed:
            error = run.error("dbt cannot read dbt_project/. No verdict is affected.")
            if target.publishers and "depends on a source named" in str(error):
                raise DqError(f"{error}\n{_FEWER_SOURCES}")
            raise error
        _refuse_taken_names(target, manifest := run.manifest())
        shutil.rmtree(cached.parent, ignore_errors=True)
        write_if_changed(cached, json.dumps(manifest).encode())
    return dict(json.loads(cached.read_bytes()))


def built_nodes(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """Everything that dbt builds."""
    return [node for node in manifest["nodes"].values() if node["resource_type"] in ("model", "seed", "snapshot")]


def _refuse_taken_names(target: Target, manifest: dict[str, Any]) -> None:
    """dbt would drop the gate's table or view to make room for such a model."""
    taken = {
        (source["schema"].lower(), table.get("identifier", table["name"]).lower())
        for source in target.sources
        for table in source["tables"]
    }
    for node in built_nodes(manifest):
        if (literal(node["schema"]).lower(), node["alias"].lower()) in taken:
            kind = "tables" if target.publishers else "views"
            raise DqError(
                f"dbt_project/ builds `{node['alias']}`, which is the name of one of the gate's {kind}. Rename it."
            )
