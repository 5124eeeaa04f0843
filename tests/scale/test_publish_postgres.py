"""What is particular to PostgreSQL: users' own objects, a server that fails, and the commands around it."""

import json
import time
import uuid
from urllib.parse import urlsplit

import dagster as dg
import pytest

from dq_assets.defs import build_definitions, publishing
from dq_assets.defs.instance import open_instance
from dq_assets.destinations.publish import postgres_session
from tests.lab import day, orders
from tests.report.fleet import text_of
from tests.scale.places import Postgres, Site, stalling
from tests.scale.servers import PASSWORD, free_ports

pytestmark = pytest.mark.scale


@pytest.fixture
def postgres(servers):
    return Postgres(servers)


@pytest.fixture
def site(postgres, tmp_path):
    return Site(tmp_path / "project", postgres)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(postgres_session, "TIMEOUT_SECONDS", 2)


def send(site, number, columns, header, line):
    site.contract(f"name: orders\nvolume: none\ncolumns: {{{columns}}}")
    site.send(number, [line], header=header)


def role(postgres, rights=""):
    postgres.sql(f"CREATE ROLE {(name := f'r{uuid.uuid4().hex}')} {rights}")
    return name


def test_views_grants_and_indexes_outlive_changes_of_the_contract(site, postgres):
    send(site, 1, "id: integer, n: integer, old: string", "id,n,old", "1,10,a")
    site.level()
    analyst, guest = role(postgres), role(postgres)
    postgres.sql(f"""
        GRANT USAGE ON SCHEMA bronze TO {analyst}; GRANT SELECT ON accepted_orders TO {analyst};
        CREATE UNIQUE INDEX by_n ON accepted_orders (n); COMMENT ON TABLE accepted_orders IS 'Ours';
        CREATE VIEW public."a%view" WITH (security_barrier) AS SELECT * FROM accepted_orders;
        CREATE MATERIALIZED VIEW public.total AS SELECT sum(n) FROM "a%view"; CREATE INDEX by_sum ON total (sum);
        ALTER VIEW "a%view" OWNER TO {analyst}; GRANT SELECT (id) ON "a%view" TO {guest};
        COMMENT ON COLUMN "a%view".n IS 'It''s n';
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {guest}
    """)
    objects = """
        SELECT relname, relowner::regrole::text, coalesce(relacl, acldefault('r', relowner))::text, reloptions,
            (SELECT array_agg(description) FROM pg_description WHERE objoid = c.oid),
            (SELECT array_agg(attacl::text) FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL)
        FROM pg_class c WHERE relnamespace::regnamespace::text IN ('public', 'bronze') ORDER BY 1
    """
    before, oid = postgres.sql(objects), postgres.sql("SELECT 'accepted_orders'::regclass::oid")

    send(site, 2, 'key: {type: integer, aliases: [id]}, n: "decimal(30,2)", new: date', "id,n,new", "2,0.25,")
    assert site.publish() == site.publish(full=True) == []
    assert (postgres.sql(objects), postgres.sql("SELECT 'accepted_orders'::regclass::oid")) == (before, oid)
    assert postgres.sql('SELECT id, n::text, old FROM "a%view" ORDER BY 1') == [(1, "10.00", None), (2, "0.25", None)]
    assert postgres.sql("SELECT sum::text FROM total") == [("10.25",)]
    assert site.verify() == []

    # A sum of text cannot be, so nothing changes until that view has gone.
    send(site, 3, "key: integer, n: string, new: date", "key,n,new", "3,x,")
    (trouble,) = site.publish()
    assert "The type of `n` has changed, and the view total cannot be made again" in trouble
    assert (
        postgres.sql("SELECT count(*) FROM accepted_orders") == postgres.sql("SELECT count(*) FROM dq_days") == [(2,)]
    )
    postgres.sql('DROP VIEW "a%view" CASCADE')
    site.level()


def test_a_user_with_rights_to_one_schema_can_publish(site, postgres):
    user = role(postgres, f"LOGIN PASSWORD '{PASSWORD}'")
    site.settings(f"publish: {postgres.entry.replace('gatekeeper', user)}")
    site.send(1, orders(1))
    (trouble,) = site.publish()
    assert "permission denied for database …" in trouble
    postgres.sql(f"CREATE SCHEMA bronze; GRANT USAGE, CREATE ON SCHEMA bronze TO {user}")
    site.level()
    postgres.sql("CREATE TABLE accepted_copy (LIKE accepted_orders INCLUDING ALL)")
    assert (site.publish(), site.verify()) == ([], [])
    assert "accepted_copy" in postgres.tables()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda url: url.replace(PASSWORD, "wrong-secret"), "did not accept the user and the password"),
        (lambda url: url.replace(PASSWORD, "bad%zzsecret"), "write `@`, `/` and `%` as"),
        (lambda url: url + "_secret", "no such database"),
        (lambda url: url.replace("postgresql", "mysql"), "is not like postgresql://"),
    ],
)
def test_a_wrong_address_is_explained_and_never_quoted(site, postgres, spoil, words):
    site.settings(f"publish: {{postgres: '{spoil(postgres.url)}'}}")
    (trouble,) = site.publish()
    assert words in trouble
    assert not [part for part in ("secret", PASSWORD, "127.0.0.1", "gatekeeper", postgres.database) if part in trouble]


@pytest.mark.parametrize(("after", "words"), [(0, "did not answer in time"), (50_000, "stopped answering")])
def test_a_server_that_hangs_is_given_up(site, postgres, impatient, after, words):
    site.send(1, orders(*range(5_000)))
    with stalling(postgres.url, after) as url:
        site.settings(f"publish: {{postgres: '{url}', schema: bronze}}")
        began = time.monotonic()
        (trouble,) = site.publish()
        assert words in trouble and time.monotonic() - began < 20
    site.settings(f"publish: {postgres.entry}")
    site.level()


def test_a_slow_statement_is_waited_for_and_a_lock_is_not(site, postgres, impatient):
    site.level()
    site.send(1, orders(1))
    with postgres.connect() as other:
        other.cursor().execute("BEGIN; LOCK TABLE accepted_orders")
        assert "Another session kept a lock" in site.publish()[0]
    postgres.sql("""
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NULL; END';
        CREATE TRIGGER slow AFTER INSERT ON accepted_orders EXECUTE FUNCTION slow()
    """)
    site.level()


def test_a_server_that_is_down_stops_no_verdict_alerts_once_and_catches_up(site, postgres):
    site.settings("publish: [{postgres: '${WAREHOUSE}', schema: bronze}]")
    down = postgres.url.replace(str(urlsplit(postgres.url).port), str(free_ports(1)[0]), 1)
    for number in (1, 2):
        site.deliver(number, orders(number))
    commands = [["run"], ["publish"], ["status", "--json"], ["report"]]
    run, again, status, _ = done = [site.dq(*command, WAREHOUSE=down) for command in commands]
    label = "PostgreSQL (entry 1 of `publish` in dq.yaml)"
    assert (run.returncode, again.returncode, site.accepted()) == (2, 2, [(1, 1), (2, 2)])
    assert f"{label} is behind. Nothing is listening at its address. No verdict is affected." in run.stderr
    assert [entry["behind"] for entry in json.loads(status.stdout) if entry["attempt"]] == [[label]] * 2
    assert f"{label.replace('`', '')} is behind by 2 commits" in text_of((site.root / "dq-report.html").read_text())
    alerts = list(map(json.loads, (site.root / ".dq/alerts.jsonl").read_text().splitlines()))
    assert [(a["destination"], a["feeds"]) for a in alerts if a["event"] == "publish_failed"] == [(label, ["orders"])]

    done.append(site.dq("withdraw", "orders", day(1), "--reason", "wrong", WAREHOUSE=postgres.url))
    assert done[-1].returncode == 0
    site.assert_level()
    assert "behind" not in site.dq("status", WAREHOUSE=down).stdout
    assert site.dq("publish", WAREHOUSE=postgres.url).stdout == f"{label} is up to date. There was nothing to write.\n"
    texts = [path.read_bytes() for path in site.root.rglob("*") if path.is_file()]
    texts += [(each.stdout + each.stderr).encode() for each in done]
    assert not [text for text in texts if PASSWORD.encode() in text or postgres.database.encode() in text]


def test_it_is_an_asset_that_the_daemon_brings_level(site, postgres, servers, monkeypatch):
    monkeypatch.setattr(publishing, "RETRY_SECONDS", 0)
    monkeypatch.setattr(publishing, "ASK_SECONDS", 0)
    site.deliver(1, orders(1))
    definitions, key = build_definitions(site.root), dg.AssetKey("publish_postgres")
    assert definitions.resolve_asset_graph().get(key).parent_keys == {dg.AssetKey("accepted_orders")}

    with site.store() as store, open_instance(store) as instance:

        def tick():
            context = dg.build_sensor_context(instance=instance, definitions=definitions)
            requests = definitions.resolve_sensor_def("dq_publish_postgres_sensor").evaluate_tick(context).run_requests
            job = definitions.resolve_job_def("dq_publish_postgres")
            return [
                job.execute_in_process(instance=instance, tags=r.tags, raise_on_error=False).success for r in requests
            ]

        def commit():
            return instance.get_latest_materialization_event(key).asset_materialization.metadata["commit"].value

        definitions.resolve_job_def("dq_run_orders").execute_in_process(instance=instance, partition_key=str(day(1)))
        site.assert_level()
        assert (commit(), tick()) == (1, [])

        site.send(2, orders(2))
        with servers.postgres_stopped():
            assert (tick(), tick(), commit()) == ([False], [], 1)
        assert (tick(), tick(), commit()) == ([True], [], 2)
        postgres.drop("quarantined_orders")
        assert tick() == [True]
        site.assert_level()
