"""What the database says of a whole feed agrees with its days' own reports."""

from dq_assets.findings import Counts
from dq_assets.ledger.overview import Overview, Totals
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.status import days as status
from tests.lab import day, orders


def test_a_feed_is_summed_up_from_the_latest_attempts(lab):
    lab.deliver(1, orders(1, 2), claim=5)
    lab.deliver(2, [*orders(*range(10, 110)), *orders(3, 4, status="lost")])
    lab.deliver(4, [*orders(*range(110, 210)), *orders(5, status="lost")])
    lab.deliver(5, orders(6, 7))
    lab.run()
    lab.deliver(1, orders(1, 2))
    lab.deliver(5, orders(6, 7, 8), claim=9)
    lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "discard", "id in ('3', '5')", "test orders")
    lab.deliver(6, orders(9))
    with lab.store() as store:
        overview, contract = Overview(store.ledger, "orders"), store.project.feeds["orders"]
        assert (overview.span(), overview.days()) == ((day(1), day(5)), [day(1), day(2), day(4), day(5)])
        assert (overview.held(), overview.quarantined()) == ([day(5)], {day(2): 2, day(4): 1})
        assert overview.totals() == Totals({"accepted": 3, "held": 1, "expired": 0}, Counts(208, 202, 0, 3, 3), 204)
        assert status.open_quarantine(store, contract) == {day(2): 1}
        assert status.missing_days(store, contract) == [day(3), day(6)]
        assert status.last_days(store, contract, 4) == status.feed_status(store, contract)[-4:]
        assert (Overview(store.ledger, "other").span(), Overview(store.ledger, "other").totals().published) == (None, 0)
