# For running dbt by hand from this folder, on the last build. `dq` takes these settings too, with a path of its own.
dq:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: ../.dq/dbt/dq_dbt.duckdb
      config_options:
        autoinstall_known_extensions: false
      settings:
        TimeZone: UTC
