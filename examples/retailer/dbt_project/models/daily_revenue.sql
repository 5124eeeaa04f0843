-- Each order counts once, as it now stands, in the country where its customer now lives.
select
    orders.placed_on,
    customers.country,
    count(*) as orders,
    sum(orders.total - orders.refunded) as revenue
from {{ source('dq', 'current_orders') }} as orders
left join {{ source('dq', 'current_customers') }} as customers using (customer_id)
where orders.status <> 'new'
group by 1, 2
