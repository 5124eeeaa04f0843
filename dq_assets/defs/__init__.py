"""Dagster and dbt wiring: assets, checks, sensors and jobs, all generated from the contracts."""

import warnings

import dagster as dg

from dq_assets.defs.build import build_definitions
from dq_assets.defs.component import DqComponent
from dq_assets.defs.naming import DqAsset, DqTranslator

__all__ = ["DqAsset", "DqComponent", "DqTranslator", "build_definitions"]

# A user can do nothing about these. They are why pyproject.toml bounds Dagster's version.
warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec", dg.PreviewWarning)
warnings.filterwarnings("ignore", "Parameter `owners` of initializer `(Sensor|Schedule)Definition", dg.BetaWarning)
warnings.filterwarnings("ignore", "Parameter `allow_nonexistent_upstream_partitions`", dg.BetaWarning)
