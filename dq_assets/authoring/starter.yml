# One contract for each feed. Only `name` and `columns` are required.
# `dq infer FILE... --name FEED` writes one from sample files, and `dq lint` checks it.
name: $name
version: "1.0"
description: Replace these columns with your own

delivery:
  files: "landing/$name/{day}/*"   # {day} is 2026-09-01; write {day:%m-%d-%Y} for other spellings
  manifest: none                    # remove this line to wait for manifests/$name/{day}.json
  timezone: UTC                     # of days, and of times written without an offset

columns:   # string, integer, number, decimal(p,s), boolean, date, datetime, json
  order_id:   {type: string, nullable: false}
  channel:    {type: string, nullable: false, allowed: [web, store]}
  amount:     {type: "decimal(12,2)", nullable: false, min: 0}
  ordered_at: {type: datetime, nullable: false}

deduplicate: {key: [order_id]}   # a key is accepted once; for rows that change, see `updates` and `snapshots`
event_time: ordered_at           # lets the gate see late rows and a shifted clock
shares: [channel]                # holds a day on which one channel goes quiet

# rules:                         # SQL over one row; false fails, null passes
#   - {name: store_limit, sql: "channel <> 'store' or amount <= 10000"}
# referential_integrity:         # looks in references/customers.csv
#   - {column: customer_id, references: {table: customers, column: customer_id}}
