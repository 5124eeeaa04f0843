import pytest

from dq_assets.ledger import key_index
from tests.lab import day, orders


@pytest.mark.parametrize("small", [0, 2, 100])
def test_one_batch_sees_the_keys_that_each_earlier_day_has_now(lab, monkeypatch, small):
    monkeypatch.setattr(key_index, "SMALL_DAY_ROWS", small)
    deliveries = [
        (1, [1, 2]),
        (2, [2, 3, 4]),
        (3, [1, 4, 5]),
        (1, [6, 7]),
        (4, [1, 2, 6, 8]),
        (1, [9]),
        (5, [7, 9, 10]),
    ]
    with lab.gate() as gate:
        duplicates = []
        for number, ids in deliveries:
            lab.deliver(number, orders(*ids))
            duplicates.append(gate.run(day(number)).counts.duplicates)
    assert duplicates == [0, 1, 2, 0, 3, 0, 1]
