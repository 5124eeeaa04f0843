"""The code location that `dq ui` and `dagster dev` load: the project in $DQ_PROJECT, or else the current folder."""

import dagster as dg

from dq_assets.defs.build import definitions_as_last_loaded

# The default executor would start a second process for each step, and load all this again in it.
defs = dg.Definitions.merge(definitions_as_last_loaded(), dg.Definitions(executor=dg.in_process_executor))
