"""Where dbt builds: the profile's target, if it is one that the gate's rows reach."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from dq_assets import locations
from dq_assets.defs.dbt import sources
from dq_assets.defs.dbt.profile import Profile, read_profile
from dq_assets.defs.dbt.project import CATALOG, DbtProject
from dq_assets.destinations.publish import Publisher, publishers
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.variables import expand

_OR_DUCKDB = "or choose a DuckDB target in profiles.yml or with DBT_TARGET. No verdict is affected."


@dataclass(frozen=True)
class Target:
    profile: Profile
    # The settings that dbt gets.
    output: dict[str, Any] = field(repr=False)
    # The gate's tables there, as dbt declares them.
    sources: list[dict[str, Any]]
    # The entries of `publish` that fill those tables. On DuckDB there are none.
    publishers: list[Publisher] = field(default_factory=list)

    @property
    def awaited(self) -> str | None:
        """The destination that must be brought level before dbt can build, if there is one."""
        return next((publisher.label for publisher in self.publishers if publisher.is_behind()), None)


def choose_target(dbt: DbtProject) -> Target:
    profile = read_profile(dbt)
    kind = profile.output.get("type")
    if kind == "duckdb" and (hosted := re.match(r"(md|motherduck|ducklake):", str(profile.output.get("path")))):
        kind = "DuckLake" if hosted[1] == "ducklake" else "MotherDuck"
    if kind == "duckdb":
        return Target(profile, _on_duckdb(dbt, profile.output), [sources.of_views(dbt.store.contracts())])
    if kind == "postgres":
        found = _same_database(dbt, profile)
        # A connection is silent while a model is computed, and a NAT forgets a silent one.
        return Target(profile, {"keepalives_idle": 30} | profile.output, sources.of_destinations(found), found)
    raise DqError(
        f"dbt was not run: its target `{profile.target}` is of type {kind}, and the gate's rows are not there. "
        f"Choose a PostgreSQL that `publish` in dq.yaml names, {_OR_DUCKDB}"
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


def _same_database(dbt: DbtProject, profile: Profile) -> list[Publisher]:
    """The destinations in the target's database. It goes by their addresses, so it works while the server is down."""
    candidates = [publisher for publisher in publishers(dbt.store) if publisher.target.postgres]
    if candidates and not find_spec("dbt.adapters.postgres"):
        raise DqError("dbt was not run: on PostgreSQL it needs an extra. Install dq-assets[postgres].")
    wanted, found, others = _database({"dbname": profile.output.get("database")} | profile.output), [], []
    for publisher in candidates:
        # It needs the extra.
        from dq_assets.destinations.publish.postgres_session import parse_address

        try:
            theirs = _database(parse_address(expand(publisher.target.address)))
        except DqError as error:
            others.append(f"{publisher.label} cannot be compared with it. {error} ")
            continue
        if differing := [part for part in wanted if wanted[part] != theirs[part]]:
            others.append(f"{publisher.label} has another {' and '.join(differing)}. ")
        else:
            found.append(publisher)
    if not found:
        raise DqError(
            f"dbt was not run: its target `{profile.target}` is a PostgreSQL database that the gate does not publish "
            f"to. {''.join(others)}Name it under `publish` in dq.yaml, with the same host, port and database, "
            f"{_OR_DUCKDB}"
        )
    return found


def _database(settings: dict[str, Any]) -> dict[str, str]:
    """What tells one database from another, with libpq's defaults. The user may differ."""

    def given(key: str, variable: str) -> str:
        return str(settings.get(key) or os.environ.get(variable, ""))

    host = given("host", "PGHOST").lower()
    return {
        "host": "localhost" if host in ("", "127.0.0.1", "::1") or host.startswith("/") else host,
        "port": given("port", "PGPORT") or "5432",
        "database": given("dbname", "PGDATABASE") or given("user", "PGUSER"),
    }
