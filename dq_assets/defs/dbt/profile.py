"""The target that the user's profile chooses, and handing it to dbt without writing any of its values down."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dbt.config.renderer import ProfileRenderer
from dbt.exceptions import EnvVarMissingError
from dbt_common.context import set_invocation_context
from dbt_common.exceptions import DbtBaseException

from dq_assets.defs.dbt.project import SECRET, DbtProject, option, read_yaml
from dq_assets.errors import DqError, did_you_mean
from dq_assets.locations import write_if_changed

_ADDRESS = re.compile("host|user|endpoint|account", re.IGNORECASE)
# A URL, or a string such as `host=db password=x`.
_CONNECTION = re.compile(r"://|\b(host|password)=")
# libpq adds the address that it found for the host's name.
_SERVER = re.compile(r'(?<=server at )".*?"( \(.*?\))?, port \d+')


@dataclass(frozen=True)
class Profile:
    name: str
    target: str
    # The target's settings, with its variables filled in.
    output: dict[str, Any] = field(repr=False)

    @contextmanager
    def written(self, folder: Path, output: dict[str, Any]) -> Iterator[None]:
        """Write a profiles.yml in which each value is a variable. Those are set while dbt is being started."""
        variables: dict[str, str] = {}

        def by_name(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: by_name(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(by_name, value))
            if value is None or isinstance(value, bool):
                return value
            variables[name := f"DQ_DBT_VALUE_{len(variables)}"] = str(value)
            return f"{{{{ env_var('{name}'){' | as_number' * isinstance(value, int | float)} }}}}"

        profiles = {self.name: {"target": self.target, "outputs": {self.target: by_name(output)}}}
        write_if_changed(folder / "profiles.yml", json.dumps(profiles, indent=2, ensure_ascii=False).encode())
        os.environ.update(variables)
        try:
            yield
        finally:
            for name in variables:
                del os.environ[name]

    def concealed(self, text: str) -> str:
        """What dbt said, without the target's addresses, users and passwords."""
        text = _SERVER.sub("…", text)
        for value in sorted(set(_private(self.output)), key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", text)
        return text


def read_profile(dbt: DbtProject) -> Profile:
    """Choose the profile and its target as dbt does. A project that has no profile is built on DuckDB."""
    set_invocation_context(os.environ)
    name = str(option("PROFILE") or _rendered(dbt.settings().get("profile"), "profile") or "dq")
    profiles = read_yaml(dbt.profiles, "dbt's profiles.yml", quote=False)
    # The file in the home folder serves other projects too.
    if not profiles or (name not in profiles and dbt.profiles.parent == Path.home() / ".dbt"):
        return Profile(name, "dq", {"type": "duckdb"})
    if not isinstance(profile := profiles.get(name), dict) or not isinstance(outputs := profile.get("outputs"), dict):
        hint = did_you_mean(name, map(str, profiles)) * (name not in profiles)
        raise DqError(f"dbt's profiles.yml has no profile `{name}` with `outputs`.{hint}")
    target = str(option("TARGET") or _rendered(profile.get("target", "default"), "target"))
    if not isinstance(output := outputs.get(target), dict):
        raise DqError(f"dbt's profile `{name}` has no target `{target}`.{did_you_mean(target, map(str, outputs))}")
    return Profile(name, target, {key: _rendered(value, key) for key, value in output.items()})


def _rendered(value: Any, key: str) -> Any:
    try:
        return ProfileRenderer({}).render_data({key: value})[key]
    except EnvVarMissingError as error:
        raise DqError(
            f"The environment variable {error.var} is not set, and `{key}` in dbt's profile needs it."
        ) from None
    except DbtBaseException:
        # dbt's own message quotes the value.
        raise DqError(f"dbt cannot work out `{key}` in its profile. Check what stands between the braces.") from None


def _private(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _private(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _private(item, key)
    elif value and value is not True and (SECRET.search(key) or _ADDRESS.search(key) or _CONNECTION.search(str(value))):
        yield str(value)
