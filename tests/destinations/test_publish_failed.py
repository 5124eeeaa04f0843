"""`publish` in dq.yaml and the alert of a destination that fails. tests/scale has the destinations themselves."""

import json
from datetime import UTC, datetime

import pytest

from dq_assets.destinations.alerts.messages import digest
from dq_assets.destinations.destination import Destination, catch_up
from dq_assets.errors import DqError
from tests.lab import orders


class Builder(Destination):
    name = "dbt"

    def apply(self, commits):
        if not (self.store.project.root / "mended").exists():
            raise DqError("A test failed.\nIts rows are private.")
        return ()


def test_a_follower_alerts_once_for_each_time_that_it_fails(lab):
    def raised_after_a_try():
        with lab.store() as store:
            catch_up(Builder(store), force=True)
        lab.announce(datetime(2026, 3, 2, tzinfo=UTC))
        return list(map(json.loads, (lab.root / ".dq/alerts.jsonl").read_text().splitlines()))

    lab.write("dbt_project/dbt_project.yml", "name: ours")
    lab.deliver(1, [*orders(*range(200)), "999,odd,1"])
    lab.run()
    first = raised_after_a_try()
    assert [alert["event"] for alert in first] == ["rows_quarantined", "publish_failed"]
    title, body = digest(first)
    assert title.startswith("dbt is behind; orders 2026-03-01 with quarantined rows")
    assert body.splitlines()[0] == "publish_failed: dbt is behind. A test failed. Next: dq run"
    assert raised_after_a_try() == first

    mended = lab.write("mended", "")
    with lab.store() as store:
        assert catch_up(Builder(store)) is None
    mended.unlink()
    assert [alert["event"] for alert in raised_after_a_try()[2:]] == ["publish_failed"]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ("['postgresql://u:secret@h/d']", "Write `- {postgres: URL"),
        ("[{postgres: 'postgresql://u:secret@h/d', delta: secret}]", "either `postgres` or `delta`"),
        ("[{postgress: 'postgresql://u:secret@h/d'}]", "Did you mean `postgres`"),
        ("[{postgres: ['secret']}]", "postgres"),
        ("[{postgres: secret, shema: a}]", "Did you mean `schema`"),
        ("[{delta: secret, schema: a}]", "`schema` is for `postgres`"),
        ("[{delta: secret, feeds: a}, {delta: secret, feeds: b}]", "the same place"),
    ],
)
def test_a_wrong_entry_is_explained_without_its_address(lab, entries, words):
    lab.settings(f"publish: {entries}")
    with pytest.raises(DqError) as raised:
        _ = lab.project
    assert words in str(raised.value) and "secret" not in str(raised.value)
