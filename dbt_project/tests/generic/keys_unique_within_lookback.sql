{# Each copy of a key that follows another within the lookback. The key and the lookback are the contract's. #}
{% test keys_unique_within_lookback(model, feed, day='delivery_day') %}

{% set contract = {'key': [], 'lookback_days': 'all'} %}
{% if execute %}
    {% for table in graph.sources.values() if table.source_name == 'dq' and table.name == 'accepted_' ~ feed %}
        {% do contract.update(table.config.meta) %}
    {% endfor %}
{% endif %}

{% if contract.key %}
    {% set key = [] %}
    {% for column in contract.key %}{% do key.append(adapter.quote(column)) %}{% endfor %}

with copies as (
    select
        {{ key | join(', ') }},
        {{ day }},
        {{ day }} - lag({{ day }}) over (partition by {{ key | join(', ') }} order by {{ day }}) as _days_apart
    from {{ model }}
    where {{ key | join(' is not null and ') }} is not null
)

select *
from copies
where _days_apart {{ 'is not null' if contract.lookback_days == 'all' else '<= ' ~ contract.lookback_days }}
{% else %}
select * from {{ model }} where false
{% endif %}

{% endtest %}
