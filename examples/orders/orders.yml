# The smallest useful contract. As a CI step, from this folder:
#   dq check orders.yml orders.csv --as-of 2026-09-01
name: orders

columns:
  order_id:    {type: integer, nullable: false, unique: true}
  customer_id: {type: string, nullable: false}
  total:       {type: "decimal(10,2)", nullable: false, min: 0}
  ordered_at:  {type: datetime, nullable: false}

freshness: {column: ordered_at, max_age_hours: 24}

referential_integrity:
  - column: customer_id
    references: {table: customers, column: customer_id}
