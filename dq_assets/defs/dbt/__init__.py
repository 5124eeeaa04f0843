"""dbt downstream of the gate: sources from the contracts, one build per batch, and its models as assets."""
