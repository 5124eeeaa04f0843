"""The list of what needs a person, as `dq status` gives it."""

import json
import shlex
from datetime import timedelta

import pytest

from dq_assets.ledger.ledger import Ledger
from dq_assets.pipeline import repair
from tests.lab import ORDERS, day, orders
from tests.report.fleet import LONG_AGO, NOW, dq, needs_of, page_of, text_of

pytestmark = pytest.mark.xdist_group("report")


def about_days(needs):
    return [(n["kind"], n["first"], n["last"], n["days"]) for n in needs if n["kind"] != "behind"]


def span(first, last=None, days=None):
    return str(day(first)), str(day(last or first)), days or (last or first) - first + 1


def level(lab):
    """As if Dagster and the alerts had followed every commit."""
    with lab.store() as store:
        for follower in ("dagster:test", "alerts"):
            store.ledger.advance(follower, store.ledger.heads())


def test_one_list_has_every_feeds_trouble_worst_first(fleet):
    assert [(n["kind"], n["feed"], n["first"], n["last"], n["days"], n["command"]) for n in needs_of(fleet)] == [
        ("broken", "mistyped", None, None, 0, "dq lint"),
        ("erasure", None, None, None, 0, "dq run"),
        ("held", "orders", *span(10), "dq run orders"),
        ("held", "customers", *span(9), "dq run customers"),
        ("held", "ancient", *span(LONG_AGO), "dq run ancient"),
        ("overdue", "silent", None, None, 0, "dq run silent"),
        ("overdue", "never", *span(8, 10), "dq run never"),
        ("overdue", "stopped", *span(6, 10), "dq run stopped"),
        ("overdue", "ancient", *span(LONG_AGO + 1, 9), "dq run ancient"),
        ("overdue", "late", *span(7, 9), "dq run late"),
        ("warning", "drop", *span(10), f"dq show drop {day(10)}"),
        ("quarantine", "customers", *span(10), f"dq show customers {day(10)}"),
        ("quarantine", "wide", *span(10), f"dq show wide {day(10)}"),
        ("quarantine", "orders", *span(9), f"dq show orders {day(9)}"),
        *[("behind", None, *span(LONG_AGO, 10, days=9), "dq run")] * 2,
    ]


def test_the_terminal_and_each_day_in_json_have_the_same_list(fleet):
    needs, done = needs_of(fleet), dq(fleet, "status")
    assert "contracts/mistyped.yml:2" in str(done.exception)
    text, at = " ".join(done.stdout.split()), 0
    assert text.startswith("16 things need a person, worst first: broken mistyped: ")
    for need in needs:
        at = text.index(" ".join(f"{need['cause']} {need['step']}: {need['command']}".split()), at)
    assert "stopped: 1 accepted, 5 missing; 2 rows published; last judged 2026-03-05" in text
    in_days = {n["rank"]: n for each in json.loads(dq(fleet, "status", "--json").stdout) for n in each["needs"]}
    assert [in_days[rank] for rank in sorted(in_days)] == [n for n in needs if n["feed"] and n["days"]]
    for need in needs[10:13]:
        assert dq(fleet, *shlex.split(need["command"])[1:]).exit_code == 0


def test_one_feed_is_shown_without_the_errors_of_others(fleet):
    done = dq(fleet, "status", "ancient")
    assert (done.exit_code, "mistyped" in done.stdout + page_of(fleet, "ancient").read_text()) == (0, False)
    assert [" ".join(line.split()[:2]) for line in done.stdout.splitlines()[-3:]] == [
        f"{day(LONG_AGO)} held",
        f"{day(LONG_AGO + 1)} missing",
        f"{day(10)} accepted",
    ]
    assert f"Nothing has landed for 409 days, from this one to {day(9)}." in done.stdout
    ranged = dq(fleet, "status", "ancient", "--from", day(8), "--to", day(9), "--json").stdout
    assert [(each["day"], each["verdict"]) for each in json.loads(ranged)] == [(str(day(n)), "missing") for n in (8, 9)]


def test_only_the_last_days_are_loaded(fleet, monkeypatch):
    loaded, partitions = set(), Ledger.partitions
    monkeypatch.setattr("dq_assets.status.summary.RECENT_DAYS", 2)
    monkeypatch.setattr("dq_assets.cli.status.RECENT_DAYS", 2)
    monkeypatch.setattr("dq_assets.ledger.store.Store.damage", lambda *_: None)
    dq(fleet, "status", "sales")
    monkeypatch.setattr(Ledger, "partitions", lambda *given: (found := partitions(*given), loaded.update(found))[0])
    shown = dq(fleet, "status", "sales").stdout
    assert loaded == {day(9), day(10)}
    assert "sales: 5 accepted; 480 rows published" in shown
    assert shown.endswith(f"For the days before {day(9)}, add --all, or --from and --to.\n")


def test_a_healthy_project_says_so_in_one_line_until_a_day_is_late(lab):
    lab.contract(ORDERS + "delivery: {weekdays: [mon, tue, wed, fri]}")
    lab.deliver(10, orders(1))
    lab.run()
    level(lab)
    assert dq(lab, "status", "--needs").stdout == "Nothing needs a person.\n"
    assert "<h1>Nothing needs a person</h1>" in page_of(lab).read_text()
    lab.deliver(11, orders(2), manifest=False)
    assert needs_of(lab) == []
    later = needs_of(lab, now=NOW + timedelta(days=6))
    assert about_days(later) == [("overdue", *span(13, 16, days=2)), ("waiting", *span(11))]
    assert later[1]["cause"].startswith("1 file landed, but the manifest manifests/orders/2026-03-11.json has not.")
    lab.manifest(11, {"part-0.csv": 1})
    assert [(n["cause"], n["command"]) for n in needs_of(lab)] == [
        ("The files have landed, but are not judged yet.", "dq run orders")
    ]


def test_a_feed_that_has_an_end_is_not_told_to_set_one(lab):
    lab.contract(ORDERS + f"delivery: {{end: {day(2)}}}")
    lab.deliver(1, orders(1))
    lab.run()
    assert needs_of(lab)[0]["cause"].endswith(f"The last delivery is of {day(1)}.")


def test_a_held_days_line_names_the_other_checks_that_hold_it(lab):
    lab.contract(ORDERS + "on_failure: {amount.range: hold}")
    lab.deliver(10, [*orders(*range(30)), "31,new,-5"], claim=40)
    lab.run()
    assert "Ask for the file again. It is also held by amount.range." in needs_of(lab)[0]["cause"]


def test_many_gaps_take_three_lines_and_a_failure_comes_after_damage(lab):
    lab.deliver(1, orders(1))
    lab.run()
    for number in (3, 5, 7, 10):
        lab.deliver(number, orders(number))
    level(lab)
    with lab.store() as store:
        store.ledger.set_mark("error:alerts", "The disk is full.")
    next(lab.root.glob(".dq/rows/orders/*.parquet")).unlink()
    needs = needs_of(lab)
    assert about_days(needs) == [
        ("damaged", None, None, 0),
        ("overdue", *span(8, 9)),
        ("overdue", *span(6)),
        ("overdue", *span(2, 4, days=2)),
        ("waiting", *span(3, 10, days=4)),
        ("failed", None, None, 0),
    ]
    assert (needs[0]["command"], needs[-1]["cause"]) == ("dq verify --repair", "Alerting is behind. The disk is full.")
    assert "are missing or damaged" in text_of(page_of(lab).read_text())


def test_a_channel_that_fails_needs_a_person_until_it_is_removed(lab):
    lab.contract(ORDERS + f"delivery: {{end: {day(1)}}}")
    lab.settings("alerts: [{notify: 'nosuchservice://x'}]")
    lab.deliver(1, orders(1), claim=2)
    lab.run()
    lab.announce()
    assert [need["cause"] for need in needs_of(lab) if need["kind"] == "failed"] == [
        "1 alert could not be sent to notify (entry 1 of `alerts` in dq.yaml): Apprise does not know this kind of URL."
    ]
    lab.settings("")
    assert [need["kind"] for need in needs_of(lab)] == ["held", "behind"]


@pytest.mark.parametrize("settled_by", ["a release", "the next week"])
def test_a_grave_warning_can_be_settled(lab, settled_by):
    lab.contract(ORDERS.replace("volume: none", ""))
    for number, rows in [(1, 100), (2, 100), (3, 100), (4, 8)]:
        lab.deliver(number, orders(*range(number * 100, number * 100 + rows)))
    lab.run()
    assert ("warning", *span(4)) in about_days(needs_of(lab))
    if settled_by == "a release":
        with lab.gate() as gate:
            repair.release(gate, day(4), "Wednesdays are quiet", new_normal=True, this_weekday=True)
    else:
        lab.deliver(11, orders(*range(9)))
        lab.run()
    assert [need["kind"] for need in needs_of(lab) if need["kind"] != "behind"] == ["overdue"]


def test_a_destination_that_is_behind_says_what_updates_it(lab):
    lab.contract(ORDERS + f"delivery: {{end: {day(1)}}}")
    lab.deliver(1, orders(1))
    lab.run()
    causes = [need["cause"] for need in needs_of(lab)]
    assert "Dagster is behind by 1 commit. `dq run` or the daemon updates it." in causes
