"""What a command does must not grow with the history. These count requests, files and rows, and time nothing."""

import json
import os
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import duckdb
import pytest
from dagster._daemon.types import DaemonHeartbeat

from dq_assets import locations
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.contract.document import Document
from dq_assets.defs import internals, local
from dq_assets.defs.feed import Feed
from dq_assets.defs.instance import open_instance
from dq_assets.destinations import views
from dq_assets.destinations.destination import catch_up
from dq_assets.findings import Counts
from dq_assets.ledger import row_files
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.scrub import scrub
from dq_assets.pipeline.gate import pending_days
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from dq_assets.status.days import outages
from tests.lab import HEADER, ORDERS, Lab, day, orders
from tests.scale.servers import BUCKET

TABLE, CORRECTED = (f"{HEADER}\n{number},new,1\n" for number in (1, 2))


@pytest.fixture(autouse=True)
def settled_at_once(monkeypatch):
    monkeypatch.setattr(locations, "SETTLED_SECONDS", -1)


@pytest.fixture
def calls(monkeypatch):
    """Gives a list that gets the arguments and the result of each later call of a function."""

    def watch(owner, name):
        made, function = [], getattr(owner, name)

        def watched(*arguments, **named):
            made.append((arguments, result := function(*arguments, **named)))
            return result

        monkeypatch.setattr(owner, name, watched)
        return made

    return watch


def on(pattern, number):
    return DayPattern(pattern).on(day(number)).replace("**", "x/y").replace("*", "a")


def history(lab, put, files, manifest, days, listed=()):
    """Judge the first day, and record the same delivery for the rest. `put` lands a file."""
    lab.contract(ORDERS + f"delivery: {{files: '{files}', manifest: '{manifest}', end: {day(days)}}}")
    for number in range(1, days + 1):
        put(path := on(files, number), TABLE)
        names = [path.rpartition("/")[2]] if "*" in files and "**" not in files else []
        put(on(manifest, number), json.dumps({"files": [{"name": n} for n in [*names, *listed]]}))
    with lab.gate() as gate:
        gate.run(day(1))
        draft = gate.store.ledger.draft("orders")
        first = draft.on(day(1)).latest
        for number in range(2, days + 1):
            named = (replace(f, name=f.name.replace(str(day(1)), str(day(number)))) for f in first.delivery.files)
            delivery = replace(first.delivery, files=tuple(named))
            draft.add(replace(first, day=day(number), delivery=delivery, counts=Counts(), files=()), [])
        gate.store.ledger.commit(draft, "run", gate.contract)


def tick(lab):
    """All that a feed's sensor asks of the landing folder."""
    with lab.store() as store, one_look(recurring=True):
        contract = store.project.feeds["orders"]
        Feed.load(store, contract)
        return pending_days(store, contract, patient=True)


@pytest.mark.parametrize(
    ("files", "manifest"),
    [
        ("in/{day}/*.csv", "in/{day}.json"),
        ("in/orders_{day}.csv", "done/{day:%d-%m-%Y}/_SUCCESS"),
        ("in/{day:%Y/%m/%d}/**/*.csv", "in/{day:%Y/%m/%d}/manifest.json"),
    ],
)
def test_only_a_day_whose_listing_changed_is_looked_at_again(lab, calls, files, manifest):
    history(lab, lab.write, files, manifest, 12)
    assert lab.pending() == []
    looks = calls(landing, "find")
    assert (lab.pending(), looks) == ([], [])

    # The same size, with the old time put back.
    path = lab.root / on(files, 3)
    before = path.stat()
    path.write_text(CORRECTED)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.write(on(manifest, 5), "{}")
    (lab.root / on(manifest, 7)).touch()
    assert lab.pending() == lab.pending() == [day(3), day(5)]
    assert Counter(arguments[2] for arguments, _ in looks) == {day(3): 2, day(5): 2, day(7): 1}


def test_a_file_that_only_the_manifest_names_is_watched_too(lab, calls):
    for number in (1, 2, 3):
        lab.write(f"in/{day(number)}/more.txt", TABLE)
    history(lab, lab.write, "in/{day}/*.csv", "in/{day}.json", 3, listed=["more.txt", "late.txt"])
    assert lab.pending() == lab.pending() == []
    looks = calls(landing, "find")
    assert (lab.pending(), looks) == ([], [])
    lab.write(f"in/{day(2)}/more.txt", CORRECTED)
    lab.write(f"in/{day(3)}/late.txt", CORRECTED)
    assert lab.pending() == [day(2), day(3)]


def test_a_correction_behind_an_abandoned_upload_is_noticed_when_that_goes(lab):
    lab.contract(ORDERS + "delivery: {manifest: none}")
    lab.deliver(1, orders(1), manifest=False)
    lab.run()
    lab.deliver(1, orders(2), manifest=False)
    upload = lab.write(f"landing/orders/{day(1)}/.part-1.csv.a1B2c3", "id")
    assert lab.pending() == lab.pending() == []
    upload.unlink()
    assert lab.pending() == [day(1)]


def test_an_idle_tick_on_sftp_asks_nothing_about_any_day(lab, sftp):
    def put(url, content, age=3 * 86400):
        sftp.put(url.removeprefix(sftp.url()), content, age)

    files, manifest = sftp.url("in/{day}/*.csv"), sftp.url("done/{day}.json")
    history(lab, put, files, manifest, 40)
    assert tick(lab) == []
    sftp.requests.clear()
    assert (tick(lab), sftp.requests) == ([], {"list": 2})

    # Writing over a file leaves its folder's time as it was.
    put(on(files, 9), CORRECTED + "3,new,1\n")
    assert lab.pending() == [day(9)]


@pytest.mark.scale
@pytest.mark.parametrize(
    ("files", "manifest", "listings"),
    [("in/{day}/*.csv", "in/{day}.json", 3), ("in/{day:%Y/%m/%d}/*.csv", "in/{day:%Y/%m/%d}/manifest.json", 18)],
)
def test_an_idle_tick_on_s3_makes_a_few_listings(servers, tmp_path, files, manifest, listings):
    lab, s3, requests = Lab(tmp_path), locations.s3(), Counter()
    files, manifest = (f"s3://{BUCKET}/{tmp_path.name}/{pattern}" for pattern in (files, manifest))
    history(lab, lambda url, text: s3.pipe(url, text.encode()), files, manifest, 365)
    # A day may need a second close look before its listing vouches for it.
    assert tick(lab) == tick(lab) == []

    def count(request, event_name, **_):
        requests[event_name.rpartition(".")[2]] += 1

    s3.s3.meta.events.register("before-send", count)
    try:
        assert (tick(lab), requests) == ([], {"ListObjectsV2": listings})
        with lab.store() as store:
            assert outages(store, store.project.feeds["orders"], datetime.now(UTC)) == []
        assert requests.keys() == {"ListObjectsV2"} and requests.total() < 2 * listings
    finally:
        s3.s3.meta.events.unregister("before-send", count)
    for number in (1, 9, 365):
        s3.pipe(on(files, number), CORRECTED.encode())
    assert lab.pending() == [day(1), day(9), day(365)]


def test_a_redelivery_rewrites_only_the_days_whose_rows_change(lab):
    for number, ids in enumerate([(1, 2), (3, 4), (5, 6), (2, 7), (8, 9)], 1):
        lab.deliver(number, orders(*ids))
    lab.run()
    before = set(lab.root.glob(".dq/rows/orders/*.parquet"))
    # Day 3 loses a key to day 1. Day 4 shares one with it, and stays as it is.
    lab.deliver(1, orders(1, 2, 5))
    lab.deliver(2, orders(3, 4))
    lab.run()
    after = set(lab.root.glob(".dq/rows/orders/*.parquet"))
    assert before < after
    assert {path.name[:10] for path in after - before} == {str(day(1)), str(day(3))}
    assert lab.sql("SELECT day FROM days WHERE attempt > 1") == [(day(1),), (day(3),)]


@pytest.fixture
def week(lab, monkeypatch):
    monkeypatch.setattr(row_files, "FILES_IN_A_SCAN", 4)
    for number in range(1, 8):
        lab.deliver(number, [*orders(*range(100 * number, 100 * number + 20)), f"{number},lost,1"])
    lab.run()
    return lab


def test_the_warehouse_takes_only_the_changed_days_and_equals_one_built_whole(week, calls):
    shown, loaded = calls(views, "show_days"), calls(Ledger, "all_findings")
    week.deliver(2, [*orders(*range(200, 230)), "2,gone,1"])
    week.deliver(8, orders(800), claim=2)
    week.run()
    with week.gate() as gate:
        decide_rows(gate, "discard", "id = '5'", "a test order")
    assert [arguments[-2:] for arguments, _ in shown] == [(day(n), day(n)) for n in (2, 8, 5)]
    assert {which[0] for _, found in loaded for which in found} == {day(2), day(5), day(8)}

    every = [f"FROM {name}" for name in ("days", "decisions", "findings", "raw_orders", "quarantined_orders")]
    with week.store() as store:
        with views.query(store) as whole:
            expected = [whole.execute(query).fetchall() for query in every]
        shown.clear()
        with views.query(store, text="; ".join(every)) as copy:
            assert ([copy.execute(query).fetchall() for query in every], shown) == (expected, [])
    assert week.sql(*every[:2]) == expected[:2]


def test_a_warehouse_is_not_built_upon_once_values_have_left_the_ledger(week, calls):
    """Another machine's has them still, though no commit says so."""
    shown = calls(views, "show_days")
    with week.store() as store:
        scrub(store.ledger.database, store.erasures.values(), [])
        assert catch_up(views.Views(store)) is None
    assert [arguments[-2:] for arguments, _ in shown] == views.EVERY_DAY


def test_a_query_for_one_day_opens_only_its_files(week):
    """The first file of each scan gives DuckDB the columns."""
    for path in week.root.glob(".dq/rows/orders/*.parquet"):
        if path.name[:10] in map(str, map(day, (2, 4, 6, 7))):
            path.write_bytes(b"")
    rows, said = week.sql(
        f"SELECT count(*) FROM accepted_orders WHERE _day = '{day(3)}'",
        f"SELECT samples->>'$[0].id' FROM findings WHERE day = '{day(3)}' AND outcome = 'failed'",
    )
    assert (rows, said) == ([(20,)], [("3",)])
    query, refused = f"FROM accepted_orders WHERE _day = '{day(3)}'", pytest.raises(duckdb.Error, match="--repair")
    with week.store() as store, views.query(store, text=query) as connection, refused:
        connection.execute(query).fetchall()


@pytest.mark.parametrize(
    ("daemon", "shown"),
    # With a daemon, the first warehouse has every feed, and the second takes only the days that it lacks.
    [(False, ["north", "orders", "south"]), (True, ["north", "orders", "south", "south", "south"])],
)
@pytest.mark.slow
def test_a_run_builds_the_views_once_unless_a_daemon_may_start_their_readers(lab, calls, daemon, shown):
    feeds = {"north": "Pacific/Auckland", "south": "America/Santiago"}
    for feed, zone in feeds.items():
        lab.contract(ORDERS.replace("orders", feed) + f"delivery: {{timezone: {zone}}}", feed)
        lab.deliver(1, orders(1), feed)
        lab.deliver(3, orders(2), feed, claim=2)
    project = lab.project
    with lab.store() as store, open_instance(store) as instance:
        instance.add_daemon_heartbeat(DaemonHeartbeat(time.time() - (0 if daemon else 3600), "SENSOR", None, None))
    built, parsed = calls(views, "show_days"), calls(Document, "_mapping")
    local.run(project, list(feeds), None, lambda text: None)
    assert [arguments[2].contract.name for arguments, _ in built] == shown
    assert not [document for (document, *_), _ in parsed if document.source.startswith("contracts/")]
    with lab.store() as store, open_instance(store) as instance:
        for feed in (Feed.load(store, project.feeds[name]) for name in feeds):
            assert internals.colours(instance, feed.key("accepted"), feed.partitions) == {
                day(1): internals.Status.MATERIALIZED,
                day(3): internals.Status.FAILED,
            }


def test_a_day_beyond_the_memory_limit_waits_in_a_file_that_goes_with_it(lab, monkeypatch):
    monkeypatch.setattr("dq_assets.readers.plain.rows.CELL_BYTES", 1 << 40)
    lab.deliver(1, orders(1, 2))
    lab.deliver(2, orders(2, 3))
    with lab.gate() as gate:
        gate.engine.connection.execute("CALL enable_logging('QueryLog')")
        for number in (1, 2):
            gate.run(day(number))
            assert list(gate.engine.scratch.glob("*.duckdb*")) == []
        attached = "SELECT count(*) FROM duckdb_logs WHERE starts_with(message, 'ATTACH IF NOT EXISTS')"
        assert gate.engine.scalar(attached) == 2
    assert lab.accepted() == [(1, 1), (1, 2), (2, 3)]
