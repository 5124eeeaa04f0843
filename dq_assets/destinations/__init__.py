"""The copies that follow the ledger's commits: the views, dbt's models and alerts. Dagster's are in `defs/`."""
