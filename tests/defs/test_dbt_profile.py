"""Which target a profile chooses, and what is written and said of it. None of this runs dbt."""

import os

import pytest

from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.dbt.target import choose_target
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.status.behind import behind
from tests.defs.shop import march

PROFILES = """
shop:
  target: "{{ env_var('STAGE', 'dev') }}"
  outputs:
    dev: {type: duckdb, threads: 1}
    prod:
      type: duckdb
      threads: "{{ env_var('THREADS', '3') | as_number }}"
      attach: [{path: "postgresql://ann:{{ env_var('DBT_ENV_SECRET_WORD') }}@db.invalid/x", read_only: yes}]
      secrets: [{type: s3, key_id: AKIA1, secret: hunter2}]
    cloud: {type: snowflake, account: acme-1, password: hunter2}
    pg: {type: postgres, host: db.invalid, password: hunter2}
    duck: {type: duckdb, path: "md:shop?motherduck_token=hunter2"}
"""


@pytest.fixture
def dbt(shop):
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    shop.write("dbt_project/profiles.yml", PROFILES)
    with Store.open(shop.project) as store:
        yield DbtProject(store)


def test_a_target_from_a_variable_keeps_its_settings_and_none_is_written_down(dbt, monkeypatch):
    before = dbt.digest()
    assert choose_target(dbt).output["threads"] == 1
    monkeypatch.setenv("DBT_ENV_SECRET_WORD", "swordfish")
    assert dbt.digest() == before
    monkeypatch.setenv("STAGE", "prod")
    target, url = choose_target(dbt), "postgresql://ann:swordfish@db.invalid/x"
    assert (target.profile.target, target.output["threads"]) == ("prod", 3)
    assert target.output["attach"] == [{"path": url, "read_only": True}]
    assert dbt.digest() != before
    with target.profile.written(dbt.state, target.output):
        assert url in os.environ.values()
    written = (dbt.state / "profiles.yml").read_text() + repr(target)
    assert [word for word in ("swordfish", "db.invalid", "hunter2", "AKIA1") if word in written] == []
    assert url not in os.environ.values()
    assert target.profile.concealed(f"Cannot open {url} as AKIA1, hunter2.") == "Cannot open … as …, …."


def test_the_profile_is_found_where_dbt_looks(dbt, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".dbt").mkdir()
    (dbt.folder / "profiles.yml").rename(tmp_path / ".dbt/profiles.yml")
    assert choose_target(dbt).profile.target == "dev"
    (tmp_path / ".dbt/profiles.yml").write_text(PROFILES.replace("shop:", "another:", 1))
    assert choose_target(dbt).profile.target == "dq"
    (tmp_path / "profiles.yml").write_text("shop: {outputs: {default: {type: duckdb}}}")
    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path))
    assert choose_target(dbt).profile.target == "default"


@pytest.mark.parametrize(
    ("target", "change", "message"),
    [
        ("duck", ("", ""), "its target `duck` is of type MotherDuck"),
        ("pg", ("", ""), "a PostgreSQL database that the gate does not publish to. Name it under `publish`"),
        ("prd", ("", ""), "has no target `prd`. Did you mean `prod`?"),
        ("prod", ("", ""), "The environment variable DBT_ENV_SECRET_WORD is not set, and `attach`"),
        ("dev", ("threads: 1", "token: 'hunter2 {{'"), "cannot work out `token`"),
        ("dev", ("threads: 1", "password: @hunter2"), "is not valid YAML, at line 5."),
        ("dev", ("shop:\n", "shops:\n"), "has no profile `shop` with `outputs`. Did you mean `shops`?"),
    ],
)
def test_a_target_that_cannot_be_used_is_one_message(dbt, monkeypatch, target, change, message):
    (dbt.folder / "profiles.yml").write_text(PROFILES.replace(*change))
    monkeypatch.setenv("DBT_TARGET", target)
    with pytest.raises(DqError) as raised:
        choose_target(dbt)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_snowflake_target_stops_no_verdict_and_shows_in_the_status(shop, dbt, monkeypatch):
    monkeypatch.setenv("STAGE", "cloud")
    shop.land(march(1))
    (mistake,) = shop.run().mistakes
    assert mistake.startswith("dbt was not run: its target `cloud` is of type snowflake")
    assert shop.sql("select count(*) from accepted_orders") == [(2,)]
    assert [lag.sentence for lag in behind(dbt.store, ["orders"])] == [f"dbt is behind by 1 commit. {mistake}"]
    assert not dbt.database.exists()
