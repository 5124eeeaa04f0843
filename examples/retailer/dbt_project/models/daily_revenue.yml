version: 2

models:
  - name: daily_revenue
    description: Paid orders less their refunds, by the day on which they were placed.
    columns:
      - name: country
        data_tests: [not_null]
