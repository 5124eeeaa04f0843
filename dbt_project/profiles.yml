# `dq` takes these settings, with a path of its own for DuckDB. By hand, dbt works on the last build.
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
    # Choose it with DBT_TARGET=postgres, once `publish` in dq.yaml names this database.
    postgres:
      type: postgres
      host: "{{ env_var('PGHOST', 'localhost') }}"
      port: "{{ env_var('PGPORT', '5432') | as_number }}"
      dbname: "{{ env_var('PGDATABASE', 'postgres') }}"
      user: "{{ env_var('PGUSER', 'postgres') }}"
      password: "{{ env_var('PGPASSWORD') }}"
      schema: analytics
