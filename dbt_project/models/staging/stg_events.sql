-- Columns are named one by one, so that the feed's contract can gain one without breaking the dbt model contract.
select
    event_id,
    account_id,
    event_type,
    platform,
    value,
    occurred_at,
    received_at,
    cast(timezone('UTC', occurred_at) as date) as event_date,
    _day as delivery_day,
    _attempt as delivery_attempt
from {{ source('dq', 'accepted_events') }}
