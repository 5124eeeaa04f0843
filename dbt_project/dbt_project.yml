name: dq_example
version: "1.0"
profile: dq

flags:
  send_anonymous_usage_stats: false

models:
  dq_example:
    staging:
      +materialized: view
    marts:
      +materialized: table
