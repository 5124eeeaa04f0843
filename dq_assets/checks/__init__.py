"""Every rule and check. The contract's keys, `dq diff`, ODCS, the JSON Schema and Dagster all learn of them here."""

import pkgutil
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from dq_assets.checks import day as day_checks
from dq_assets.checks import rules
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.labels import Namer, own_name
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.check import BaselineCheck, Check
from dq_assets.checks.rule import ColumnRule
from dq_assets.findings import Finding, skipped

if TYPE_CHECKING:
    from dq_assets.contract import Contract

Kind = TypeVar("Kind", bound=Check[Any])


@cache
def kinds() -> list[type[Check[Any]]]:
    """The classes that the files in `rules/` and `day/` declare, in the order of a report."""
    names = [
        f"{folder.__name__}.{file.name}"
        for folder in (rules, day_checks)
        for file in pkgutil.iter_modules(folder.__path__)
    ]
    declared = [(name, value) for name in names for value in vars(import_module(name)).values()]
    found = [v for name, v in declared if isinstance(v, type) and issubclass(v, Check) and v.__module__ == name]
    return sorted(found, key=lambda kind: kind.rank)


def column_rules() -> list[type[ColumnRule[Any]]]:
    return [kind for kind in kinds() if issubclass(kind, ColumnRule)]


def feed_checks() -> list[type[Check[Any]]]:
    """The kinds whose keys, if they have any, stand at the top of a contract."""
    return [kind for kind in kinds() if not issubclass(kind, ColumnRule)]


def asked_by(contract: "Contract") -> list[Check[Any]]:
    return sorted((check for kind in kinds() for check in kind.asked_by(contract)), key=lambda check: check.position)


def checks_of(contract: "Contract") -> dict[str, Check[Any]]:
    """The contract's rules and checks by name, in the order of a report."""
    return {check.name: check for check in asked_by(contract)}


def active(contract: "Contract", kind: type[Kind]) -> list[Kind]:
    """The contract's checks of one kind, without those that it turns off."""
    return [check for check in asked_by(contract) if isinstance(check, kind) and check.action != "ignore"]


def compare(
    contract: "Contract", day: date, profile: Profile, history: list[PastDay], name_of: Namer = own_name
) -> list[Finding]:
    """Run every check that compares a day's profile with earlier days, which come oldest first."""
    checks = [check for check in asked_by(contract) if isinstance(check, BaselineCheck)]
    if not profile.rows:
        return [skipped(check.name, "The day has no rows to measure.") for check in checks]
    comparison = replace(Comparison.of(contract, day, profile, history), name_of=name_of)
    return [check.judge(comparison) for check in checks]


def learns_from_release(names: Iterable[str]) -> bool:
    """Whether `--new-normal` would teach one of the checks of these names."""
    keys = [kind.key for kind in kinds() if kind.learns]
    return any(name == key or name.endswith(f".{key}") for name in names for key in keys)
