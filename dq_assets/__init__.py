"""A data-quality gate for daily deliveries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq_assets.defs import DqAsset, DqComponent, DqTranslator, build_definitions
    from dq_assets.errors import DqError
    from dq_assets.pipeline.standalone import CheckResult, check

__all__ = ["CheckResult", "DqAsset", "DqComponent", "DqError", "DqTranslator", "build_definitions", "check"]

_HOMES = {
    "CheckResult": "pipeline.standalone",
    "DqAsset": "defs",
    "DqComponent": "defs",
    "DqError": "errors",
    "DqTranslator": "defs",
    "build_definitions": "defs",
    "check": "pipeline.standalone",
}


def __dir__() -> list[str]:
    """`dg` looks here for components."""
    return [*globals(), *_HOMES]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `dq --help` and `check` do not pay for Dagster."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"dq_assets.{_HOMES[name]}"), name)
