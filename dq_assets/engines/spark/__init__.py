"""Spark: its session, and an engine that runs the steps on it. Only `engine: spark` imports this."""

import warnings
from importlib.util import find_spec

from dq_assets.errors import DqError

if not (find_spec("pyspark") and find_spec("sqlglot")):
    raise DqError("`engine: spark` needs an extra. Install dq-assets[spark].")

# Rows cross as Arrow, never as pandas frames, so pyspark's doubts about the version of pandas do not apply.
warnings.filterwarnings("ignore", message="PySpark does not yet fully support pandas")
