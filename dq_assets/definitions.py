"""The code location that `dq ui` and `dagster dev` load: the project in $DQ_PROJECT, or else the current folder."""

import dagster as dg

from dq_assets.defs import build_definitions

# The default executor would start a second process for each step, and load all this again in it.
defs = dg.Definitions.merge(build_definitions(), dg.Definitions(executor=dg.in_process_executor))
