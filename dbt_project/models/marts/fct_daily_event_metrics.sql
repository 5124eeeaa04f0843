-- Rebuilt whole, because a late or repaired delivery changes earlier days.
select
    event_date,
    count(*) as events,
    count(distinct account_id) as active_accounts,
    count(*) filter (where event_type = 'login') as logins,
    count(*) filter (where event_type = 'page_view') as page_views,
    count(*) filter (where event_type = 'purchase') as purchases,
    coalesce(sum(cast(value as decimal(38, 2))) filter (where event_type = 'purchase'), 0) as revenue
from {{ ref('stg_events') }}
group by event_date
