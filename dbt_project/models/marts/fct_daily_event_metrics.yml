version: 2

models:
  - name: fct_daily_event_metrics
    description: One row for each day on which events occurred. A late event counts on its own day.
    columns:
      - name: event_date
        data_tests: [unique]
      - {name: events, description: Events of every type.}
      - {name: active_accounts, description: Accounts with at least one event.}
      - {name: revenue, description: The sum of purchases' values.}
