# For `dagster dev -w workspace.yaml` with no DAGSTER_HOME. `dq ui` keeps an instance of its own in the state folder.
telemetry:
  enabled: false
nux:
  enabled: false
