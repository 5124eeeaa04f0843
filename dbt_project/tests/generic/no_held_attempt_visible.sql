{# Each attempt that has rows in the model, but is not the accepted one that the ledger publishes for its day. #}
{% test no_held_attempt_visible(model, feed, day='delivery_day', attempt='delivery_attempt') %}

with visible as (
    select distinct {{ day }} as day, {{ attempt }} as attempt from {{ model }}
),

published as (
{% if target.type == 'postgres' %}
    select day, published_attempt as attempt from {{ source('dq', 'dq_days') }} where feed = '{{ feed }}'
{% else %}
    select day, attempt
    from {{ source('dq', 'days') }}
    where feed = '{{ feed }}' and verdict = 'accepted' and is_published
{% endif %}
)

select * from visible
except
select * from published

{% endtest %}
