"""A data-quality gate for daily deliveries."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq_assets.defs import build_definitions
    from dq_assets.errors import DqError
    from dq_assets.pipeline.standalone import CheckResult, check

__all__ = ["CheckResult", "DqError", "build_definitions", "check"]

_HOMES = {
    "CheckResult": "pipeline.standalone",
    "DqError": "errors",
    "build_definitions": "defs",
    "check": "pipeline.standalone",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `dq --help` and `check` do not pay for Dagster."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"dq_assets.{_HOMES[name]}"), name)
