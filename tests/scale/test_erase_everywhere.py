"""An erasure leaves no byte in PostgreSQL or Delta. Ann's values have `annmark` or `annname` in them."""

import json
import random
import shutil
from contextlib import closing
from urllib.parse import urlsplit

import dagster as dg
import pytest

from dq_assets import locations
from dq_assets.defs import local
from dq_assets.defs.erasure import clear_copies
from dq_assets.defs.instance import open_instance
from dq_assets.destinations.publish import delta_purge, postgres_session
from dq_assets.ledger import postgres_purge
from dq_assets.pipeline.erase import command
from dq_assets.status.behind import erasure_remains, unreached
from tests.lab import day, kept_from
from tests.scale.places import Delta, Postgres, Site
from tests.scale.servers import PASSWORD
from tests.searching import holding, layers

pytestmark = [
    pytest.mark.scale,
    pytest.mark.filterwarnings(
        "ignore::dagster.PreviewWarning", "ignore::dagster.BetaWarning", "ignore::DeprecationWarning"
    ),
]

ANN, HEADER, HERS = "annmark@example.com", "id,email,name,amount", (b"annmark", b"annname")
PEOPLE = """
name: orders
columns: {id: {type: integer, nullable: false}, email: string, name: string, amount: {type: integer, min: 0}}
updates: {key: [id], version: amount}
max_quarantine_rate: 1
volume: none
"""
LETTERS = "name: letters\ncolumns: {email: string}\nvolume: none"
ORDERS = "{{ source('dq', 'accepted_orders') }}"


def fill(site):
    """Ann has a value that is long enough for TOAST, a bad row, an earlier delivery, and a feed to herself."""
    site.contract(PEOPLE)
    site.contract(LETTERS, "letters")
    long = f"annname {random.Random(1).randbytes(8000).hex()}"
    site.send(1, ["1,bob@example.com,Bob,1", f"2,{ANN},{long},1", f"3,{ANN},annname,-1", "4,cy@,Cy,-1"], header=HEADER)
    site.send(2, ["1,bob@example.com,Bob,2", "5,eve@example.com,Eve,1"], header=HEADER)
    site.send(3, [f"6,{ANN},annname,1"], header=HEADER)
    site.send(1, [ANN], feed="letters", header="email")
    site.level()
    site.send(3, ["7,fay@example.com,Fay,1"], header=HEADER)
    site.level()


def erase(site):
    with site.store() as store:
        command.erase(store, {"email": [ANN]}, "Asked for", who="dpo")


def waiting(site):
    with site.store() as store:
        return [copy.label.split()[0] for copy in unreached(store) if "publish" in copy.label]


def in_data_files(servers, database):
    """The files of a database that have one of Ann's values."""
    import psycopg2

    with closing(psycopg2.connect(servers.url(database))) as connection, connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")
        cursor.execute("""
            SELECT file, pg_read_binary_file(folder || file, 0, 1000000000, true)
            FROM (SELECT 'base/' || oid || '/' FROM pg_database WHERE datname = current_database()) AS d (folder),
                pg_ls_dir(folder) AS file
        """)
        return [file for file, data in cursor if data and any(value in bytes(data) for value in HERS)]


def in_files(files, url):
    return [p for p in files.find(url) if any(v in layer for layer in layers(files.cat_file(p)) for v in HERS)]


def others(place):
    rows = {name: place.rows(name) for name in place.tables() if name != "dq_days"}
    return {name: sorted(repr(row) for row in found if "annmark" not in repr(row)) for name, found in rows.items()}


@pytest.mark.parametrize("shared", [False, True])
def test_no_byte_is_left_and_no_other_row_changes(servers, tmp_path, shared):
    there, lake = Postgres(servers), Delta(None if shared else tmp_path / "data lake")
    site = Site(tmp_path / "project", there, lake, settings=servers.fresh_settings() if shared else "")
    fill(site)
    there.sql("""
        CREATE VIEW public.mine AS SELECT id FROM accepted_orders; GRANT SELECT ON accepted_orders TO PUBLIC;
        CREATE MATERIALIZED VIEW public.counted AS SELECT count(id) FROM accepted_orders;
        CREATE INDEX ON accepted_orders (email); ANALYZE
    """)
    # Another writer's entries in the log have statistics and predicates.
    lake.table("accepted_orders").update({"amount": "amount"}, predicate=f"email = '{ANN}'")
    site.level()
    lake.table("current_orders").optimize.z_order(["email"])
    lake.table("current_orders").create_checkpoint()
    orphan = f"{lake.url}/accepted_orders/_day={day(1)}/dq-orphan.parquet"
    lake.files.pipe_file(orphan, lake.files.cat_file(lake.table("accepted_letters").file_uris()[0].replace("%20", " ")))
    if shared:
        with site.store() as store, open_instance(store) as instance:
            instance.report_runless_asset_event(dg.AssetMaterialization("letters", metadata={"to": ANN}))
    before, written = list(map(others, site.places)), [place.writes("accepted_orders") for place in site.places]
    assert in_data_files(servers, there.database)
    assert any("_delta_log" in path for path in in_files(lake.files, lake.url))

    erase(site)
    assert waiting(site) == ["PostgreSQL", "Delta"]
    assert site.publish() == []
    with site.store() as store, open_instance(store) as instance:
        assert clear_copies(store, instance, lambda text: None) == []
    assert (in_data_files(servers, there.database), in_files(lake.files, lake.url)) == ([], [])
    assert holding(site.root / ".dq", "annmark", "annname") == []
    if shared:
        assert in_data_files(servers, urlsplit(site.project.ledger_url).path[1:]) == []
        assert in_files(locations.s3(), str(site.project.lasting)) == []
    assert list(map(others, site.places)) == before
    site.assert_level()
    assert lake.writes("accepted_orders")[day(2)] == written[1][day(2)]
    assert there.sql("SELECT feed, sum(erased) FROM dq_days GROUP BY 1 ORDER BY 1") == [("letters", 1), ("orders", 2)]
    assert there.sql("SELECT count(*), has_table_privilege('public', 'accepted_orders', 'SELECT') FROM mine") == [
        (4, True)
    ]
    with site.store() as store:
        assert unreached(store) == []
        assert erasure_remains(store)[-1].endswith("The materialized view counted, until it is refreshed.")
    site.send(4, ["8,gus@example.com,Gus,1"], header=HEADER)
    site.level()
    assert lake.writes("accepted_orders")[day(2)] == written[1][day(2)]


def test_readers_and_a_kill_only_delay_it(servers, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres_purge, "WAIT_SECONDS", 1)
    there, lake = Postgres(servers), Delta(tmp_path / "lake")
    site = Site(tmp_path / "project", there, lake)
    fill(site)
    # The feed leaves the list, and its tables must not gain the day that comes afterwards.
    site.settings("publish:\n" + "".join(f"  - {place.entry[:-1]}, feeds: letters}}\n" for place in site.places))
    site.send(4, ["8,gus@example.com,Gus,1"], header=HEADER)
    site.send(2, ["5,eve@example.com,Eve,1"], header=HEADER)
    before = list(map(others, site.places))
    erase(site)
    with there.connect() as reader, there.connect() as locker:
        reader.cursor().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(delta_purge, "_drop_tombstones", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
            site.publish()
        assert waiting(site) == ["PostgreSQL", "Delta"]
        (trouble,) = site.publish()
        assert "for a transaction or a replication slot that began before they were deleted" in trouble
        assert there.sql("SELECT count(*) FROM accepted_letters") == [(0,)]
        reader.cursor().execute("COMMIT")
        locker.cursor().execute("BEGIN; LOCK current_orders IN ACCESS SHARE MODE")
        (trouble,) = site.publish()
        assert f"not yet its files. Another session kept a lock for over {postgres_session.TIMEOUT_SECONDS}" in trouble
        assert waiting(site) == ["PostgreSQL"]
    assert (site.publish(), waiting(site)) == ([], [])
    assert (in_data_files(servers, there.database), in_files(lake.files, lake.url)) == ([], [])
    assert list(map(others, site.places)) == before

    site.settings(f"publish: [{there.entry}, {lake.entry}]")
    site.level()
    site.settings(f"publish: [{there.entry}]")
    shutil.rmtree(lake.url)
    erase(site)
    with site.store() as store:
        assert erasure_remains(store)[0].startswith("A place that `publish` in dq.yaml used to name.")


def test_deltas_log_loses_the_statistics_of_removed_files(tmp_path):
    lake = Delta(tmp_path / "lake")
    site = Site(tmp_path / "project", lake)
    fill(site)
    # Spark gives them to the entry that removes a file, and checkpoints carry that entry on.
    table, stats = lake.table("accepted_orders"), json.dumps({"numRecords": 1, "minValues": {"email": ANN}})
    removal = {"path": "_day=2026-03-01/x.parquet", "dataChange": False, "deletionTimestamp": 2**42, "stats": stats}
    entry = [{"commitInfo": {"operation": "OPTIMIZE", "timestamp": 1}}, {"remove": removal}]
    log = tmp_path / f"lake/accepted_orders/_delta_log/{table.version() + 1:020}.json"
    log.write_text("\n".join(map(json.dumps, entry)))
    erase(site)
    site.level()
    assert in_files(lake.files, lake.url) == []
    site.send(4, ["8,gus@example.com,Gus,1"], header=HEADER)
    site.level()


def test_an_expiry_writes_only_its_days_and_deletes_their_old_files(servers, tmp_path):
    site = Site(tmp_path / "project", Postgres(servers), lake := Delta(tmp_path / "lake"))
    fill(site)
    before = [place.writes("accepted_orders") for place in site.places]
    assert {path.split("/")[-3] for path in in_files(lake.files, lake.url) if str(day(3)) in path} == {
        "accepted_orders",
        "current_orders",
    }
    with site.store() as store:
        draft = store.ledger.draft("orders")
        draft.partitions[day(3)] = draft.on(day(3))
        store.ledger.commit(draft, "expire", store.project.contract("orders"))
    site.level()
    for place, had in zip(site.places, before, strict=True):
        assert [d for d, written in place.writes("accepted_orders").items() if written != had[d]] == [day(3)]
    assert [path for path in in_files(lake.files, lake.url) if str(day(3)) in path] == []


def test_dbts_tables_on_postgresql(servers, tmp_path):
    there = Postgres(servers)
    site = Site(tmp_path / "project", there)
    output = f"host: 127.0.0.1, port: {urlsplit(there.url).port}, user: gatekeeper, pass: {PASSWORD}"
    for name, text in {
        "dbt_project.yml": "name: shop\nprofile: shop\n",
        "profiles.yml": f"shop: {{target: a, outputs: {{a: {{type: postgres, {output}, dbname: {there.database}, "
        "schema: public}}}",
        "models/people.sql": "{{ config(materialized='incremental') }} "
        f"select id, 'To ' || email as note, name, now() as at from {ORDERS} "
        "{% if is_incremental() %} where false {% endif %}",
        "tests/all_there.sql": "select 1 from {{ ref('people') }} having count(*) < 5",
        "models/names.sql": "{{ config(materialized='table') }} select id, name from {{ ref('people') }}",
    }.items():
        site.write(f"dbt_project/{name}", text)
    fill(site)
    local.catch_up(site.project, lambda text: None)
    there.sql("ANALYZE")
    history = there.sql("SELECT * FROM people WHERE id <> 2 ORDER BY 1, 4")

    erase(site)
    (mistake,) = local.run(site.project, [], None, lambda text: None).mistakes
    assert mistake.startswith("The dbt build failed on PostgreSQL.")
    assert (there.sql("SELECT * FROM people ORDER BY 1, 4"), there.sql("SELECT * FROM names")) == (history, [])
    assert in_data_files(servers, there.database) == []
    with site.store() as store:
        assert [copy.label for copy in unreached(store)] == ["dbt"]


def test_expired_rows_leave_both_destinations_and_current_ones_stay(servers, tmp_path):
    site = Site(tmp_path / "project", Postgres(servers), Delta(tmp_path / "lake"))
    fill(site)
    site.contract(PEOPLE + kept_from(3))
    site.run()
    site.send(4, ["2,di@example.com,Di,2"], header=HEADER)
    site.level()
    assert site.sql("SELECT id FROM accepted_orders ORDER BY 1") == [(2,), (7,)]
    assert site.sql("SELECT name FROM current_orders ORDER BY id") == [("Bob",), ("Di",), ("Eve",), ("Fay",)]
    assert site.verify() == []


def test_expired_rows_leave_dbts_histories_on_postgresql(servers, tmp_path):
    there = Postgres(servers)
    site = Site(tmp_path / "project", there)
    output = f"host: 127.0.0.1, port: {urlsplit(there.url).port}, user: gatekeeper, pass: {PASSWORD}"
    once = "{{ config(materialized='incremental') }} %s {%% if is_incremental() %%} where false {%% endif %%}"
    for name, text in {
        "dbt_project.yml": "name: shop\nprofile: shop\n",
        "profiles.yml": f"shop: {{target: a, outputs: {{a: {{type: postgres, {output}, dbname: {there.database}, "
        "schema: public}}}",
        "models/versions.sql": once % f"select id, _line, _day + 1 as dbt_valid_to from {ORDERS}",
        "models/ids.sql": once % f"select id from {ORDERS}",
    }.items():
        site.write(f"dbt_project/{name}", text)
    fill(site)
    local.catch_up(site.project, lambda text: None)
    ids, later = there.sql("SELECT * FROM ids"), there.sql(f"SELECT * FROM versions WHERE dbt_valid_to >= '{day(3)}'")
    assert 0 < len(later) < len(ids)
    site.contract(PEOPLE + kept_from(3))
    local.catch_up(site.project, lambda text: None)
    assert (there.sql("SELECT * FROM ids"), there.sql("SELECT * FROM versions")) == (ids, later)
    with site.store() as store:
        assert store.expiries.kept_by_dbt("orders") == ["ids"]
