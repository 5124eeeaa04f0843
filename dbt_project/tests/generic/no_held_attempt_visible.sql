{# Each attempt that has rows in the model, but is not the last one that the ledger accepted for its day. #}
{% test no_held_attempt_visible(model, feed, day='delivery_day', attempt='delivery_attempt') %}

with visible as (
    select distinct {{ day }} as day, {{ attempt }} as attempt from {{ model }}
),

last_accepted as (
    select day, max(attempt) as attempt
    from {{ source('dq', 'days') }}
    where feed = '{{ feed }}' and verdict = 'accepted'
    group by day
)

select * from visible anti join last_accepted using (day, attempt)

{% endtest %}
