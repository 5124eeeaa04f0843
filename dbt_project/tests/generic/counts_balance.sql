{# Each attempt whose counts do not add up, or whose rows are not there in the numbers that the ledger gives. #}
{% test counts_balance(model, feed, day='delivery_day') %}

with attempts as (
    select * from {{ source('dq', 'days') }} where feed = '{{ feed }}'
),

published as (
    select {{ day }} as day, count(*) as found from {{ model }} group by all
),

{% for stage in ['raw', 'duplicates', 'quarantined', 'held'] %}
{{ stage }}_rows as (
    select _day as day, count(*) as found from {{ source('dq', stage ~ '_' ~ feed) }} group by all
){{ ',' if not loop.last }}
{% endfor %}

select attempts.*
from attempts
left join published using (day)
left join raw_rows using (day)
left join duplicates_rows using (day)
left join quarantined_rows using (day)
left join held_rows using (day)
where delivered <> accepted + duplicates + quarantined + held
    or (is_published and accepted <> coalesce(published.found, 0))
    or (is_latest and (
        delivered <> coalesce(raw_rows.found, 0)
        or duplicates <> coalesce(duplicates_rows.found, 0)
        or quarantined <> coalesce(quarantined_rows.found, 0)
        or held <> coalesce(held_rows.found, 0)
    ))

{% endtest %}
