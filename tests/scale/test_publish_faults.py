"""Publishers that are killed, race each other or lose their server, while a reader polls."""

import multiprocessing
import os
import random
import threading
import time
from contextlib import contextmanager

import pyarrow as pa
import pytest

from dq_assets.destinations.publish import publishers
from dq_assets.destinations.publish.edition import Edition
from dq_assets.destinations.publish.writer import Overtaken
from tests.lab import day, orders
from tests.scale.places import Delta, Postgres, Site
from tests.scale.servers import eventually

pytestmark = pytest.mark.scale

ROWS = 2_000
STATE = """
    SELECT (SELECT count(*) FROM accepted_orders), (SELECT count(DISTINCT id) FROM accepted_orders),
        (SELECT count(*) FROM accepted_orders WHERE _day = '2026-03-01'), (SELECT count(*) FROM quarantined_orders),
        (SELECT sum(published) FROM dq_days), (SELECT max(commit) FROM dq_days)
"""
# A fresh process has no threads that a fork would lose, and starts at once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["dq_assets.destinations.publish.postgres", "dq_assets.destinations.publish.delta"])
PUBLISH = """
import os
from dq_assets.destinations.publish import publish, publishers
from dq_assets.ledger.store import Store
from dq_assets.project import Project

os.environ.update(environment)
with Store.open(Project.load(root)) as store:
    chosen = publishers(store, full)[place]
    # Each has a lock of its own, as if its address were spelt in another way. So only the destination keeps order.
    chosen.name += str(os.getpid())
    started.set()
    os._exit(len(publish([chosen])))
"""


@pytest.fixture
def site(servers, tmp_path):
    return Site(tmp_path / "project", Postgres(servers), Delta())


def start(site, place, full=False):
    given = {"root": site.root, "place": place, "full": full, "environment": dict(os.environ)}
    process = PROCESSES.Process(target=exec, args=(PUBLISH, given | {"started": (started := PROCESSES.Event())}))
    process.start()
    assert started.wait(120)
    return process


def repair(site, number):
    """One commit, in which day 1 takes keys from day 2 and has more rows in quarantine."""
    site.send(1, [*orders(*range(ROWS + 10 * number)), *orders(*range(-number, 0), status="odd")])


@contextmanager
def polling(look):
    """Gives the set of all that a reader has seen."""
    seen, done = set(), threading.Event()

    def poll():
        while not done.wait(0.05):
            try:
                seen.add(look())
            except Exception as error:
                seen.add(repr(error))

    (reader := threading.Thread(target=poll)).start()
    try:
        yield seen
        time.sleep(0.2)
    finally:
        done.set()
        reader.join()


def test_a_reader_sees_only_whole_commits_through_kills_and_races(site):
    (postgres, delta), luck, repairs = site.places, random.Random(7), 3
    repair(site, 0)
    site.send(2, orders(*range(ROWS, 2 * ROWS)))
    # The first publisher of all is killed too.
    seconds = []
    for place in (0, 1):
        (process := start(site, place)).join(0.15)
        process.kill()
        process, began = start(site, place, full=True), time.monotonic()
        process.join()
        seconds.append(time.monotonic() - began)

    def in_delta():
        rows = pa.RecordBatchReader.from_stream(delta.table("accepted_orders").scan(["id", "_day"])).read_all()
        time.sleep(0.2)
        return len(rows), len(rows["id"].unique()), rows["_day"].to_pylist().count(day(1))

    killed = 0
    with polling(lambda: postgres.sql(STATE)[0]) as seen, polling(in_delta) as seen_in_delta:
        for number in range(1, repairs + 1):
            repair(site, number)
            for place in (0, 1):
                for full in (False, True):
                    (process := start(site, place, full)).join(luck.uniform(0.1, 0.9) * seconds[place])
                    killed += process.is_alive()
                    process.kill()
                for process in [start(site, place, full) for full in (number == 2, False)]:
                    process.join()
                    assert process.exitcode == 0
    assert killed >= 4
    whole = {(2 * ROWS, 2 * ROWS, ROWS + 10 * n, n, 2 * ROWS, n + 2) for n in range(repairs + 1)}
    assert seen == whole
    assert len(seen_in_delta) > 1 and seen_in_delta <= {state[:3] for state in whole}
    site.assert_level()


def test_the_server_stops_in_the_middle_of_a_copy(site, servers):
    postgres, _ = site.places
    site.settings(f"publish: {postgres.entry}")
    repair(site, 0)
    assert site.publish() == []
    before = postgres.sql(STATE)
    postgres.sql(f"""
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NEW; END';
        CREATE TRIGGER dawdle BEFORE INSERT ON accepted_orders FOR EACH ROW WHEN (NEW.id = {ROWS // 2})
            EXECUTE FUNCTION dawdle()
    """)
    repair(site, 1)
    troubles = []
    (publishing := threading.Thread(target=lambda: troubles.extend(site.publish()))).start()
    eventually(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")[0])
    assert postgres.sql(STATE) == before
    with servers.postgres_stopped():
        publishing.join()
    assert ["The connection was lost." in trouble for trouble in troubles] == [True]
    assert postgres.sql(STATE) == before
    postgres.sql("DROP TRIGGER dawdle ON accepted_orders")
    site.places = [postgres]
    site.level()


def test_on_s3_a_publisher_that_was_overtaken_writes_nothing(site):
    _, delta = site.places
    site.settings(f"publish: {delta.entry}")
    site.places = [delta]
    for number in (1, 2):
        site.send(number, orders(number))
        with site.store() as store, publishers(store)[0].open() as writer, writer.transaction():
            older = Edition(store, "orders", writer)
            accepted, quarantined, _ = older.tables
            change = older.change(accepted, writer.held(accepted), full=False)
            site.send(number, orders(number, number + 10))
            assert site.publish() == []
            # It had looked at one table before the other publisher came, and looks at the next one afterwards.
            with pytest.raises(Overtaken):
                writer.write(change)
            with pytest.raises(Overtaken):
                older.change(quarantined, writer.held(quarantined), full=False)
        site.assert_level()
