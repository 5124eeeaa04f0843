import json
from datetime import UTC, datetime, time

import pytest

from dq_assets.destinations import alerts
from dq_assets.destinations.alerts.messages import digest
from dq_assets.pipeline import repair
from tests.lab import ORDERS, day, orders

EARLY = datetime(2026, 3, 1, tzinfo=UTC)
SECRET = "s3cr3t-path"


def noon(number):
    return datetime.combine(day(number), time(12), UTC)


def told(lab, now=EARLY):
    """The events and day numbers that one more announcement adds to alerts.jsonl."""
    path = lab.root / ".dq/alerts.jsonl"
    before = len(path.read_text().splitlines()) if path.exists() else 0
    lab.announce(now)
    lines = path.read_text().splitlines()[before:] if path.exists() else []
    return [(alert["event"], int(alert["day"][-2:])) for alert in map(json.loads, lines)]


@pytest.fixture
def hooked(lab, web, monkeypatch):
    monkeypatch.setenv("HOOK", f"{web.url}/{SECRET}")
    lab.settings("alerts:\n  - webhook: ${HOOK}\n")
    return lab


@pytest.mark.storage
@pytest.mark.slow
def test_an_incident_alerts_once_and_so_does_its_recovery(lab):
    lab.deliver(1, orders(1), claim=9)
    lab.run()
    assert told(lab) == [("day_held", 1)]
    lab.run(1)
    lab.deliver(1, orders(1, 2), claim=9)
    lab.run()
    assert told(lab) == []
    lab.deliver(1, orders(1), header="id,state,amount")
    lab.run()
    assert told(lab) == [("day_held", 1)]
    lab.deliver(1, orders(1))
    lab.run()
    assert told(lab) == [("day_recovered", 1)]
    lab.run(1)
    assert told(lab) == []
    lab.deliver(1, orders(1), claim=9)
    lab.run()
    assert told(lab) == [("day_held", 1)]


def test_quarantine_warnings_and_empty_days(lab):
    lab.deliver(1, ["1,new,1", "2,odd,1"])
    lab.deliver(2, ["3,new,1,x"], header="id,status,amount,extra")
    lab.deliver(3, [])
    lab.deliver(4, orders(4))
    lab.run()
    assert told(lab) == [("rows_quarantined", 1), ("warning", 2), ("day_held", 3), ("zero_rows", 3)]
    lab.contract(ORDERS.replace("paid", "odd"))
    with lab.gate() as gate:
        repair.replay(gate, day(1))
    assert told(lab) == [("day_recovered", 1)]


def test_overdue_days_alert_with_no_run_and_as_one(lab):
    lab.contract(ORDERS + "delivery: {due_hours: 6, weekdays: [sun, mon, tue, wed, thu]}")
    lab.deliver(1, orders(1))
    lab.deliver(2, orders(2))
    assert told(lab, noon(3)) == []
    assert told(lab, noon(5)) == [("delivery_missing", 3)]
    assert told(lab, noon(9)) == []
    for numbers, expected in [((3, 5, 8), []), ((4,), [("day_recovered", 8)]), ((3,), [])]:
        for number in numbers:
            lab.deliver(number, orders(number))
        lab.run(*numbers)
        assert told(lab, noon(9)) == expected
    assert told(lab, noon(10)) == [("delivery_missing", 9)]


def test_a_backfill_sends_one_digest_without_row_values(hooked, web, capsys):
    for number in range(1, 12):
        hooked.deliver(number, [f"{number},new,1", "99,private,1"], claim=9)
    hooked.run()
    # The daemon leaves a feed that is being worked on to the run, which knows when it ends.
    with hooked.store() as store:
        alerts.announce(store, now=EARLY)
    assert web.requests == []
    hooked.announce(EARLY)
    (request,) = web.requests
    sent = json.loads(request.body)["alerts"]
    assert [(alert["event"], alert["day"]) for alert in sent] == [("day_held", str(day(n))) for n in range(1, 12)]
    assert (sent[0]["owner"], sent[0]["delivered"], sent[0]["next"]) == ("sales team", 2, "dq show orders 2026-03-01")
    assert b"private" not in request.body
    assert digest(sent)[1].startswith(f"orders, held: {', '.join(str(day(n)) for n in range(1, 12))}\n")
    assert capsys.readouterr().err.splitlines()[0] == (
        "alert: orders 2026-03-01 held (owner: sales team). manifest, status.allowed. "
        "2 delivered, 1 quarantined, 1 held. Next: dq show orders 2026-03-01"
    )


def test_a_channel_chooses_its_events_and_may_opt_in_to_values(lab, web):
    lab.settings(f"alerts: [{{webhook: '{web.url}', events: [rows_quarantined], include_values: true}}]")
    lab.deliver(1, orders(1), claim=9)
    lab.deliver(2, ["2,new,1", "3,private,1"])
    lab.run()
    lab.announce(EARLY)
    (alert,) = json.loads(web.requests[0].body)["alerts"]
    assert [f["samples"][0]["status"] for f in alert["findings"] if f["outcome"] == "failed"] == ["private"]


@pytest.mark.parametrize(("answer", "cause"), [((500, b"", {}), "HTTP 500"), (None, "ReadTimeout")])
def test_a_channel_that_is_down_loses_nothing(hooked, web, capsys, caplog, monkeypatch, answer, cause):
    caplog.set_level("INFO")
    web.answer = lambda request: answer
    hooked.deliver(1, orders(1), claim=9)
    hooked.run()
    with monkeypatch.context() as patch:
        patch.setattr("dq_assets.destinations.alerts.channels.TIMEOUT_SECONDS", 5 if answer else 0.5)
        assert told(hooked) == [("day_held", 1)]
    printed = capsys.readouterr().err
    assert cause in printed
    web.answer = lambda request: b"ok"
    assert told(hooked) + told(hooked) == []
    first, second = (json.loads(request.body) for request in web.requests)
    assert first == second
    stored = b"".join(path.read_bytes() for path in hooked.root.glob(".dq/**/*") if path.is_file())
    assert SECRET not in printed + caplog.text + stored.decode(errors="replace")


def test_a_corrected_address_gets_what_the_wrong_one_missed(lab, web, capsys):
    lab.settings("alerts: [{webhook: '${NOT_SET}'}]")
    lab.deliver(1, orders(1), claim=9)
    lab.run()
    lab.announce(EARLY)
    assert "NOT_SET is not set" in capsys.readouterr().err
    lab.settings(f"alerts: [{{webhook: '{web.url}'}}]")
    lab.announce(EARLY)
    assert len(json.loads(web.requests[0].body)["alerts"]) == 1


def test_a_producers_markup_stays_text_in_slack(lab, web, monkeypatch):
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifySlack, "webhook_url", web.url)
    lab.settings(
        "alerts: [{notify: 'slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?image=no', include_values: true}]"
    )
    lab.deliver(1, ["1,new,1", "2,<!channel>,1", "3,<script>,1"])
    lab.run()
    lab.announce(EARLY)
    (request,) = web.requests
    text = json.loads(request.body)["attachments"][0]["text"]
    assert "&lt;!channel&gt;" in text
    assert "&lt;script&gt;" in text
    assert "<" not in text
