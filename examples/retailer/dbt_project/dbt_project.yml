name: retailer
version: "1.0"
profile: dq

flags:
  send_anonymous_usage_stats: false

models:
  retailer:
    +materialized: table
