version: 2

models:
  - name: stg_events
    description: One row for each accepted event.
    config:
      contract: {enforced: true}
    data_tests:
      - keys_unique_within_lookback:
          name: keys_unique_within_lookback
          arguments: {feed: events}
      - counts_balance:
          name: counts_balance
          arguments: {feed: events}
      - no_held_attempt_visible:
          name: no_held_attempt_visible
          arguments: {feed: events}
    # Only the key is tested for nulls and nothing for its values: a person may promote a row that broke a rule.
    columns:
      - name: event_id
        data_type: text
        data_tests: [not_null]
      - {name: account_id, data_type: text}
      - {name: event_type, data_type: text}
      - {name: platform, data_type: text}
      - {name: value, data_type: double precision}
      - {name: occurred_at, data_type: timestamptz}
      - {name: received_at, data_type: timestamptz}
      - {name: event_date, data_type: date, description: The day in UTC on which it occurred.}
      - {name: delivery_day, data_type: date, description: The day whose delivery brought it.}
      - {name: delivery_attempt, data_type: integer, description: The attempt at that day that is published.}
