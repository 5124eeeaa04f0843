from datetime import UTC, datetime, timedelta

import pytest

from dq_assets.destinations.views import query
from dq_assets.errors import DqError
from dq_assets.ledger.past import state_at
from tests.lab import ORDERS, orders


def as_of(lab, text, sql="SELECT * EXCLUDE (_day, _attempt, _file, _line) FROM accepted_orders ORDER BY 1"):
    with lab.store() as store, query(store, *state_at(store, text)) as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.storage
def test_a_time_a_day_and_a_commit_each_give_the_views_and_the_contract_of_then(lab):
    lab.deliver(1, orders(1, 2))
    lab.run()
    then = datetime.now(UTC)
    lab.contract(ORDERS.replace("  amount: {type: number, min: 0}\n", ""))
    lab.deliver(1, ["3,new"], header="id,status")
    lab.run()
    assert as_of(lab, then.isoformat()) == as_of(lab, "1") == [(1, "new", 1), (2, "new", 1)]
    assert as_of(lab, then.isoformat(), "SELECT attempt, is_published FROM days") == [(1, True)]
    assert (as_of(lab, str(then.date() + timedelta(days=1))), as_of(lab, str(then.date() - timedelta(days=1)))) == (
        [(3, "new")],
        [],
    )


@pytest.mark.parametrize(
    ("text", "words"), [("1", "History is kept for 0 days"), ("9", "no commit 9"), ("noon", "not a time")]
)
def test_what_cannot_be_shown_is_refused(lab, text, words):
    lab.settings("history_days: 0")
    lab.deliver(1, orders(1))
    lab.run(1, 1)
    with pytest.raises(DqError, match=words):
        as_of(lab, text)


def test_the_sweep_keeps_what_history_needs(lab, monkeypatch):
    monkeypatch.setattr("dq_assets.ledger.sweep.GRACE", timedelta(0))
    for key in (1, 2):
        lab.deliver(1, orders(key))
        lab.run()
    lab.run()
    assert as_of(lab, "1") == [(1, "new", 1)]
