"""Where dbt builds: the profile's target, if it is one that the gate's rows reach."""

import re
from dataclasses import dataclass, field
from typing import Any

from dq_assets import locations
from dq_assets.defs.dbt.profile import Profile, read_profile
from dq_assets.defs.dbt.project import CATALOG, DbtProject
from dq_assets.engines import duck
from dq_assets.errors import DqError

_OTHER_TARGET = "choose a DuckDB target in profiles.yml or with DBT_TARGET. No verdict is affected."


@dataclass(frozen=True)
class Target:
    profile: Profile
    # The settings that dbt gets.
    output: dict[str, Any] = field(repr=False)


def choose_target(dbt: DbtProject) -> Target:
    profile = read_profile(dbt)
    kind = profile.output.get("type")
    if kind == "duckdb" and (hosted := re.match(r"(md|motherduck|ducklake):", str(profile.output.get("path")))):
        kind = "DuckLake" if hosted[1] == "ducklake" else "MotherDuck"
    if kind == "duckdb":
        return Target(profile, _on_duckdb(dbt, profile.output))
    raise DqError(
        f"dbt was not run: its target `{profile.target}` is of type {kind}, and the gate's rows are not there. "
        f"To have it built, {_OTHER_TARGET}"
    )


def _on_duckdb(dbt: DbtProject, theirs: dict[str, Any]) -> dict[str, Any]:
    output = theirs | {"path": str(dbt.draft), "database": CATALOG, "schema": "main"}
    # By default `external` models are written into the dbt project, under paths that hold only from there.
    output.setdefault("external_root", str(dbt.state))
    if dbt.store.files.remote:
        output.setdefault("filesystems", [{"fs": "s3", **locations.S3_OPTIONS}])
    output["config_options"] = duck.CONFIG | (output.get("config_options") or {})
    limits = {"TimeZone": "UTC", "memory_limit": dbt.store.project.memory_limit}
    output["settings"] = limits | (output.get("settings") or {})
    return output
