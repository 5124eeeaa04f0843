{# Each attempt that has rows in the model, but is not the accepted one that the ledger publishes for its day. #}
{% test no_held_attempt_visible(model, feed, day='delivery_day', attempt='delivery_attempt') %}

with visible as (
    select distinct {{ day }} as day, {{ attempt }} as attempt from {{ model }}
),

published as (
    select day, attempt
    from {{ source('dq', 'days') }}
    where feed = '{{ feed }}' and verdict = 'accepted' and is_published
)

select * from visible anti join published using (day, attempt)

{% endtest %}
