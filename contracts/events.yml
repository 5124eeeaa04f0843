name: events
version: "1.0"
description: Product events from the web and mobile clients
owner: growth team

delivery:
  start: 2026-08-01
  end: 2026-09-30
  due_hours: 6

columns:
  event_id:    {type: string, nullable: false, unique: true}
  account_id:  {type: string, nullable: false}
  event_type:  {type: string, nullable: false, allowed: [login, page_view, purchase]}
  platform:    {type: string, nullable: false, allowed: [web, ios, android]}
  value:       {type: number, min: 0}
  occurred_at: {type: datetime, nullable: false}
  received_at: {type: datetime, nullable: false}

deduplicate: {key: [event_id]}
event_time: occurred_at
arrival_time: received_at

referential_integrity:
  - column: account_id
    references: {table: accounts, column: account_id}

rules:
  - {name: purchase_has_value, sql: "event_type <> 'purchase' or value is not null"}

freshness: {column: received_at, max_age_hours: 48}
shares: [platform]
