"""Dagster and dbt wiring: assets, checks, sensors and jobs, all generated from the contracts."""

import warnings

import dagster as dg

from dq_assets.defs.build import build_definitions

__all__ = ["build_definitions"]

# A user can do nothing about these. They are why pyproject.toml bounds Dagster's version.
warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec", dg.PreviewWarning)
warnings.filterwarnings("ignore", "Parameter `owners` of initializer `(Sensor|Schedule)Definition", dg.BetaWarning)
warnings.filterwarnings("ignore", "Parameter `allow_nonexistent_upstream_partitions`", dg.BetaWarning)
