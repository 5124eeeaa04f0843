"""Rows that drop out of an export of the last few days, as voided orders do."""

import random
import shutil
from datetime import datetime, time, timedelta

import pytest

from dq_assets.authoring.infer.contract import infer_contract
from dq_assets.contract import parse_contract
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows, discard_dropped
from dq_assets.pipeline.verify import verify
from tests.lab import day, failed, finding

CONTRACT = """
name: orders
columns: {id: integer, at: datetime, amount: {type: integer, min: 0}}
volume: none
"""
KEY = "deduplicate: {key: [id]}"
HEADER = "id,at,amount"


def ids(first, last, *voided):
    return [100 * on + n for on in range(first, last + 1) for n in range(20) if 100 * on + n not in voided]


def export(number, *voided, first=None):
    """The last three days."""
    return [f"{n},{day(n // 100)} 09:{n % 100:02}:00,{n % 97}" for n in ids(first or number - 2, number, *voided)]


def send(lab, number, *voided, **options):
    lab.deliver(number, export(number, *voided, **options), header=HEADER)
    return lab.run(number)[0]


def published(lab, view="accepted"):
    return [number for (number,) in lab.sql(f"SELECT id FROM {view}_orders ORDER BY id")]


def discard(lab, number=None, **options):
    with lab.gate() as gate:
        return discard_dropped(gate, number and day(number), "Voided", **options)


@pytest.mark.slow
def test_voided_rows_hold_their_days_until_one_command_takes_them_back(lab):
    lab.contract(CONTRACT + KEY)
    assert [send(lab, number).verdict for number in (3, 4)] == ["accepted"] * 2
    report = send(lab, 5, 305, 419)
    assert failed(report) == {"repeated": "hold"}
    assert "those of 2026-03-04, but lack 2 rows of them" in finding(report, "repeated").message
    assert send(lab, 6, 305, 419, 415).verdict == "held"

    assert sum(len(rows.places) for rows in discard(lab, dry_run=True)) == 5
    assert published(lab) == ids(1, 4)
    done = lab.dq("discard", "orders", "--dropped", "--reason", "Voided")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Discarded 5 rows of 3 days.")
    assert published(lab) == ids(1, 6, 305, 415, 419)
    assert lab.sql("SELECT DISTINCT id, _status FROM quarantined_orders ORDER BY id") == [
        (number, "discarded") for number in ("305", "415", "419")
    ]
    assert [report.verdict for report in lab.run(3, 4, 5, 6)] == ["accepted"] * 4
    assert published(lab) == ids(1, 6, 305, 415, 419)

    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = '305' AND _day = '2026-03-03'", "It was real", discarded=True)
    assert published(lab) == ids(1, 6, 415, 419)


@pytest.mark.slow
def test_a_release_keeps_the_rows_and_is_not_asked_for_again(lab):
    lab.contract(CONTRACT + KEY)
    send(lab, 4), send(lab, 5, 415)
    with lab.gate() as gate:
        repair.release(gate, day(5), "The export is at fault")
    assert send(lab, 6, 415).verdict == "accepted"
    assert published(lab) == ids(2, 6)
    assert discard(lab) == []
    discard(lab, 5)
    assert published(lab) == ids(2, 6, 415)


@pytest.mark.parametrize(
    "order", [(3, 4, 5), *(pytest.param(o, marks=pytest.mark.slow) for o in [(5, 4, 3), (3, 5, 4)])]
)
@pytest.mark.slow
def test_the_contract_can_discard_them_whatever_the_order_of_days(lab, order):
    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    voided = (315, 316, 317, 318, 319)
    assert {send(lab, number, *voided * (number == 5)).verdict for number in order} == {"accepted"}
    assert published(lab) == ids(1, 5, *voided)
    assert lab.run(3)[0].verdict == "accepted"
    # A row that comes back was missing by mistake.
    send(lab, 6, *voided[1:], first=3)
    assert published(lab) == ids(1, 6, *voided[1:])
    shutil.rmtree(lab.root / ".dq/rows")
    with lab.store(adopt=True) as store:
        verify(store, True)
    assert published(lab) == ids(1, 6, *voided[1:])


def test_a_day_that_comes_late_is_held_for_rows_that_the_next_has_dropped(lab):
    lab.contract(CONTRACT + KEY)
    send(lab, 5, 412)
    assert failed(send(lab, 4)) == {"repeated": "hold"}
    discard(lab)
    assert published(lab) == ids(2, 5, 412)


@pytest.mark.slow
def test_withdrawing_a_faulty_export_brings_its_rows_back(lab):
    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    send(lab, 4), send(lab, 5, 412)
    with lab.gate() as gate:
        repair.withdraw(gate, day(5), "It lacks rows")
    assert published(lab) == ids(2, 4)
    send(lab, 5, 412, 413)
    assert published(lab) == ids(2, 5, 412, 413)


@pytest.mark.slow
def test_a_discarded_row_does_not_return_with_a_correction_of_its_day(lab):
    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    send(lab, 4, 205), send(lab, 5, 412), send(lab, 4)
    assert published(lab) == ids(2, 5, 412)


@pytest.mark.parametrize("key", ["updates: {key: [id], version: changed_at}", "deduplicate: {key: [id, changed_at]}"])
def test_a_log_of_changes_drops_nothing(lab, key):
    lab.contract(CONTRACT.replace("amount: {", "changed_at: date, amount: {") + key)
    for number in (5, 4):
        lines = [line.replace(":00,", f":00,{day(number)},") for line in export(number, *[412] * (number == 5))]
        lab.deliver(number, [*lines, lines[0]], header="id,at,changed_at,amount")
        assert "repeated" not in failed(lab.run(number)[0])


@pytest.mark.slow
def test_a_row_that_a_correction_adds_is_not_dropped(lab):
    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    send(lab, 4, 412), send(lab, 5, 412), send(lab, 4)
    assert published(lab) == ids(2, 5)


@pytest.mark.parametrize("reach", [0, 30])
@pytest.mark.slow
def test_a_store_that_sends_fewer_hours_drops_nothing(lab, reach):
    lab.contract(CONTRACT.replace("amount: {", "store: string, amount: {") + KEY)
    for number in (4, 5):
        hours = [(hour, store) for hour in range(24 * number - 72, 24 * number, 2) for store in range(8)]
        rows = [(hour, store) for hour, store in hours if store or hour >= 24 * number - 24 - reach]
        lines = [f"{10 * hour + store},{day(hour // 24 + 1)} {hour % 24}:00,s{store},1" for hour, store in rows]
        lab.deliver(number, lines, header="id,at,store,amount")
        assert "repeated" not in failed(lab.run(number)[0])


def test_a_day_with_another_fault_takes_nothing_back(lab):
    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    send(lab, 4)
    lab.deliver(5, export(5, 412), header=HEADER, claim=60)
    assert failed(lab.run(5)[0]) == {"manifest": "hold"}
    assert (discard(lab), published(lab)) == ([], ids(2, 4))


@pytest.mark.slow
def test_every_version_of_a_dropped_row_leaves_the_current_rows(lab):
    columns = CONTRACT.replace("{id:", "{sent: {type: date, filled_with: day}, id:")
    lab.contract(columns + "updates: {key: [id], version: sent}")
    send(lab, 3), send(lab, 4)
    assert failed(send(lab, 5, 315)) == {"repeated": "hold"}
    discard(lab)
    assert published(lab, "current") == ids(1, 5, 315)


@pytest.mark.parametrize("voided", [101, 419])
def test_a_month_so_far_that_drops_an_old_or_a_new_row(lab, voided):
    lab.contract(CONTRACT + KEY)
    send(lab, 4, first=1)
    assert failed(send(lab, 5, voided, first=1)) == {"repeated": "hold"}


@pytest.mark.parametrize("spoilt", ["412,2026-03-04 09:12:00,-1", "412,2026-03-04", "x,2026-03-04 09:12:00,1"])
def test_a_row_that_comes_again_spoilt_is_not_dropped(lab, spoilt):
    lab.contract(CONTRACT + KEY)
    send(lab, 4)
    lab.deliver(5, [*export(5, 412), spoilt], header=HEADER)
    assert lab.run(5)[0].verdict == "accepted"


def test_keep_publishes_the_day_and_keeps_the_row(lab):
    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: keep}")
    send(lab, 4), send(lab, 5, 412)
    assert published(lab) == ids(2, 5)


@pytest.mark.parametrize("chosen_by", ["arrival", "count", "chance"])
@pytest.mark.slow
def test_exports_that_choose_their_rows_otherwise_drop_none(lab, chosen_by):
    lab.contract(CONTRACT + KEY)
    rng, start = random.Random(1), datetime.combine(day(1), time())
    events = [(n, start + timedelta(minutes=5 * n), timedelta(hours=rng.expovariate(0.2))) for n in range(288 * 5)]
    for number in (3, 4, 5):
        end = start + timedelta(days=number)
        came = [(n, at, at + delay) for n, at, delay in events if at + delay < end]
        rows = {
            "arrival": [(n, at) for n, at, arrived in came if arrived >= end - timedelta(days=2)],
            "count": [(n, at.date()) for n, at, _ in sorted(came, key=lambda row: row[2])[-600:]],
            "chance": [(n, at) for n, at, arrived in came if arrived >= end - timedelta(days=1) or rng.random() < 0.4],
        }[chosen_by]
        lab.deliver(number, [f"{n},{at},1" for n, at in rows], header=HEADER)
        assert "repeated" not in failed(lab.run(number)[0])


@pytest.mark.parametrize("first", [None, 1])
def test_an_export_with_a_voided_row_is_still_inferred_to_be_of_events(lab, first):
    texts = {n: ["order_id,created_at,amount", *export(n, *[412] * (n > 4), first=first), ""] for n in (3, 4, 5)}
    files = [lab.write(f"in/orders_{day(number)}.csv", "\n".join(lines)) for number, lines in texts.items()]
    contract = parse_contract(infer_contract("orders", files, lab.root).text)
    assert (contract.key, contract.of_snapshots) == (["order_id"], False)


SCATTERED = [n for n in ids(3, 4) if n % 3 == 1]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["hold", "discard"])
@pytest.mark.parametrize(("days", "voided"), [((3, 4), SCATTERED), ((3, 4), ids(4, 4)), ((4,), ids(4, 4)[5:])])
def test_a_large_share_that_is_missing_always_needs_a_person(lab, days, voided, setting):
    lab.contract(CONTRACT + f"deduplicate: {{key: [id], dropped: {setting}}}")
    assert {send(lab, number).verdict for number in days} == {"accepted"}
    assert f"lack {len(voided)} rows" in finding(send(lab, 5, *voided), "repeated").message
    assert published(lab) == ids(days[0] - 2, 4)
    discard(lab)
    assert published(lab) == ids(days[0] - 2, 5, *voided)


def verdicts(lab, files, header=HEADER):
    for number, lines in files.items():
        lab.deliver(number, lines, header=header)
    return [lab.run(number)[0].verdict for number in files]


@pytest.mark.slow
def test_a_batch_that_is_sent_again_and_an_old_row_that_lingers_drop_nothing(lab):
    lab.contract(CONTRACT + KEY)
    batches = {n: [*export(n - 1, first=n - 1)[2:13], *export(n, first=n)] for n in (2, 3, 4)}
    assert verdicts(lab, batches) == ["accepted"] * 3
    old = ["1,2026-02-01 09:00:00,1"]
    assert verdicts(lab, {n: old * (n > 13) + export(n) for n in (13, 14, 15)}) == ["accepted"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("order", ["oldest first", "newest first", "by key", "none"])
def test_an_export_without_dates(lab, order):
    def lines(number, *voided):
        rows = ids(number - 2, number, *voided)
        rows = {"oldest first": rows, "newest first": rows[::-1]}.get(order, sorted(rows, key=lambda n: n * 7 % 31))
        return [f"{n if order == 'by key' else n * 7919 % 10007},1" for n in rows]

    lab.contract(CONTRACT.replace("at: datetime, ", "") + KEY)
    found = verdicts(lab, {3: lines(3), 4: lines(4), 5: lines(5, 412)}, "id,amount")
    assert found == ["accepted", "accepted", "accepted" if order == "none" else "held"]
    assert sum(len(rows.places) for rows in discard(lab)) == (order != "none")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ids_count_up", "missing", "verdict", "gone"),
    [(True, [412], "accepted", 1), (False, [412], "held", 0), (True, [400, 401], "accepted", 0)],
)
def test_the_first_date_counts_where_an_order_shows_its_oldest_rows(lab, ids_count_up, missing, verdict, gone):
    def lines(number, *missing):
        own = {n: n // 100 * 20 + n % 100 if ids_count_up else n * 7919 % 10007 for n in ids(2, 5)}
        return [f"{own[n]},{day(n // 100)},1" for n in ids(number - 1, number, *missing)]

    lab.contract(CONTRACT.replace("datetime", "date") + "deduplicate: {key: [id], dropped: discard}")
    assert verdicts(lab, {3: lines(3), 4: lines(4), 5: lines(5, *missing)}) == ["accepted", "accepted", verdict]
    assert len(published(lab, "quarantined")) == gone


@pytest.mark.slow
@pytest.mark.parametrize("style", ["late events", "two series", "closed store"])
def test_other_sound_exports_lose_nothing(lab, style):
    rng = random.Random(2)
    events = [(n, n // 40 + 1, n // 40 + 1 + (rng.random() < 0.2)) for n in range(240)]

    def lines(number):
        if style == "late events":
            return [f"{n},{day(on)},1" for n, on, came in events if number - 2 < came <= number]
        window = [(n, on) for n, on, _ in events if number - 3 < on <= number]
        if style == "two series":
            return sorted(f"{'INV' if n % 8 else 'RET'}-{n + 880},x,1" for n, _ in window)
        return [f"{n},{day(on)},s{n % 6}" for n, on in window if n % 6 or number != 5]

    columns = "{id: string, at: string, store: string}".replace("at: string", "at: date", style != "two series")
    lab.contract(f"name: orders\ncolumns: {columns}\nvolume: none\ndeduplicate: {{key: [id], dropped: discard}}")
    assert verdicts(lab, {number: lines(number) for number in (3, 4, 5, 6)}, "id,at,store") == ["accepted"] * 4
    assert published(lab, "quarantined") == []


@pytest.mark.slow
@pytest.mark.parametrize(("voided", "verdict"), [(None, "accepted"), (401, "held")])
def test_a_small_export_needs_a_person(lab, voided, verdict):
    def lines(number, *missing):
        return [line for line in export(number, *missing) if int(line.split(",")[0]) % 100 < 3]

    lab.contract(CONTRACT + "deduplicate: {key: [id], dropped: discard}")
    assert verdicts(lab, {3: lines(3), 4: lines(4), 5: lines(5, voided)}) == ["accepted", "accepted", verdict]
