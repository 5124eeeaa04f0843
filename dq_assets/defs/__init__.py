"""Dagster and dbt wiring: assets, checks, sensors and jobs, all generated from the contracts."""

import warnings

import dagster as dg

from dq_assets.defs.build import build_definitions

__all__ = ["build_definitions"]

# Per-partition checks are a preview feature. pyproject.toml bounds Dagster's version, and a user can do nothing more.
warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec", dg.PreviewWarning)
# Dagster warns of its own call when it gives a sensor's job its resources.
warnings.filterwarnings("ignore", "Parameter `owners` of initializer `(Sensor|Schedule)Definition", dg.BetaWarning)
