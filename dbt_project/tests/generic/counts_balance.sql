{# Each attempt whose counts do not add up, or whose rows are not there in the numbers that the ledger gives.
   An expired attempt keeps its counts, and must have no rows. #}
{% test counts_balance(model, feed, day='delivery_day') %}

{# PostgreSQL has one row for each day, and no tables of raw, duplicate or held rows. #}
{% set on_postgres = target.type == 'postgres' %}
{% set counts = {'quarantined': 'quarantined'} %}
{% if not on_postgres %}{% do counts.update(raw='delivered - erased', duplicates='duplicates', held='held') %}{% endif %}

with attempts as (
{% if on_postgres %}
    select *, true as is_latest from {{ source('dq', 'dq_days') }}
{% else %}
    select *, case when is_published and expired then 0 when is_published then accepted end as published
    from {{ source('dq', 'days') }}
{% endif %}
    where feed = '{{ feed }}'
),

{% for stage in counts %}
{{ stage }}_rows as (
    select _day as day, count(*) as found from {{ source('dq', stage ~ '_' ~ feed) }} group by 1
),
{% endfor %}

published_rows as (
    select {{ day }} as day, count(*) as found from {{ model }} group by 1
)

select attempts.*
from attempts
left join published_rows using (day)
{% for stage in counts %}
left join {{ stage }}_rows using (day)
{% endfor %}
where delivered <> accepted + duplicates + quarantined + held + erased
    or published <> coalesce(published_rows.found, 0)
{% for stage, count in counts.items() %}
    or (is_latest and case when expired then 0 else {{ count }} end <> coalesce({{ stage }}_rows.found, 0))
{% endfor %}

{% endtest %}
