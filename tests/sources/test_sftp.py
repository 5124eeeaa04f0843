"""Deliveries, manifests and references on a real SFTP server."""

import json
import re
import subprocess
import threading
import time
from datetime import UTC, datetime
from urllib.parse import quote

import asyncssh
import pytest

from dq_assets.authoring.lint import lint_project
from dq_assets.contract import parse_contract
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.errors import DqError
from dq_assets.pipeline.arrival import new_days
from dq_assets.report import render_report
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from tests.lab import HEADER, ORDERS, day, finding, orders
from tests.sftp_server import PASSWORD


def table(*ids):
    return "\n".join([HEADER, *orders(*ids), ""])


def served(sftp, files="out/orders_{day:%Y%m%d}.csv", manifest=None, login="${SFTP_USER}"):
    keys = {"files": sftp.url(files, login), "manifest": sftp.url(manifest, login) if manifest else "none"}
    return ORDERS + f"delivery: {json.dumps(keys)}\n"


def found(lab, text):
    return landing.days_found(lab.root, parse_contract(text))


def test_files_manifests_and_references_come_over_one_connection(lab, sftp):
    reference = "referential_integrity: [{column: id, references: {table: known, column: id}}]\n"
    lab.contract(served(sftp, "out/{day}/*", "out/{day}/_manifest.json") + reference)
    lab.settings(f'references: "{sftp.url("~/tables")}"')
    sftp.put("tables/known.csv", "id\n1\n2\n")
    sftp.put(f"out/{day(1)}/a #1?%41 é.csv", table(1))
    sftp.put(f"out/{day(1)}/more/b.csv", table(2, 3))
    listed = [{"name": "a #1?%41 é.csv", "rows": 1}, {"name": "more/b.csv", "rows": 2}]
    sftp.put(f"out/{day(1)}/_manifest.json", json.dumps({"files": listed}))
    assert [(report.verdict, report.counts.quarantined) for report in lab.run()] == [("accepted", 1)]
    assert lab.sql("SELECT id, _file FROM accepted_orders ORDER BY 1") == [(1, "a #1?%41 é.csv"), (2, "more/b.csv")]
    assert (lab.pending(), lint_project(lab.root)[0].mistakes, sftp.requests["connect"]) == ([], [], 1)


@pytest.mark.parametrize("written", ["${SFTP_PASSWORD}", quote(PASSWORD, safe="")])
@pytest.mark.slow
def test_a_password_may_have_any_character_and_is_kept_nowhere(lab, sftp, monkeypatch, written):
    (sftp.known_hosts.parent / "id_ed25519").unlink()
    monkeypatch.setenv("SFTP_PASSWORD", PASSWORD)
    lab.contract(text := served(sftp, login=f"${{SFTP_USER}}:{written}"))
    sftp.put("out/orders_20260301.csv", table(1))
    sftp.put("out/orders_20260303.csv", table(2))
    assert [report.counts.accepted for report in lab.run()] == [1, 1]
    shown = [repr(lab.project), to_odcs(parse_contract(text)), repr(lab.status())]
    sftp.stop()
    with pytest.raises(DqError, match="no connection could be made") as error:
        lab.pending()
    kept = [path.read_bytes().decode("latin-1") for path in lab.root.glob(".dq/**/*") if path.is_file()]
    assert not [text for text in [*shown, *kept, str(error.value)] if re.search("w(/|%2F)ord", text)]


def test_the_report_shows_the_judged_days_while_the_server_is_down(lab, sftp):
    lab.contract(served(sftp))
    sftp.put("out/orders_20260301.csv", table(1))
    lab.run()
    sftp.stop()
    with lab.store() as store:
        page = render_report(store, ["orders"], datetime.now(UTC))
    assert re.search("Only the judged days are shown. .*no connection could be made", page)
    assert "<dt>Days accepted</dt><dd>1</dd>" in page and "<dt>Days missing</dt><dd>0</dd>" in page


def test_a_wrong_password_is_offered_once_and_a_missing_key_is_named(lab, sftp):
    (sftp.known_hosts.parent / "id_ed25519").unlink()
    with pytest.raises(DqError, match="accepted none of the keys"):
        found(lab, served(sftp))
    for _ in range(3):
        with pytest.raises(DqError, match="did not accept the user and password"):
            found(lab, served(sftp, login="someone:a/wr@ng {one}"))
    assert sftp.requests["password"] <= 2
    with pytest.raises(DqError, match="UNSET is not set"):
        found(lab, served(sftp, login="me:${UNSET}"))


def test_an_unknown_host_is_refused_with_the_command_that_adds_it(lab, sftp):
    sftp.put("out/orders_20260301.csv", table(1))
    sftp.known_hosts.write_text("a broken line\n")
    (sftp.known_hosts.parent / "config").write_text("UserKnownHostsFile none\nStrictHostKeyChecking no\n")
    with pytest.raises(DqError, match="its host key is unknown") as error:
        found(lab, served(sftp, login="me:secret"))
    assert sftp.host_key.get_fingerprint() in str(error.value)
    assert sftp.requests["password"] == 0
    subprocess.run(str(error.value).partition("add it: ")[2], shell=True, check=True, capture_output=True)
    assert found(lab, served(sftp)) == [day(1)]


@pytest.mark.parametrize("kind", ["ssh-ed25519", "ecdsa-sha2-nistp256"])
def test_a_changed_host_key_is_refused_as_such(lab, sftp, kind):
    assert found(lab, served(sftp)) == []
    sftp.stop()
    sftp.host_key = asyncssh.generate_private_key(kind)
    sftp.start()
    with pytest.raises(DqError, match=r"its host key has changed.*ssh-keygen -R"):
        found(lab, served(sftp))


@pytest.mark.parametrize(
    ("fault", "refused", "words"),
    [
        ("cut", None, "b.csv cannot be read: the connection was lost"),
        ("stall", None, "has not answered for 2 seconds"),
        ("end", None, "it ended after 25 of 33 bytes"),
        (None, "b.csv", "b.csv cannot be read: the server refused it"),
        (None, "more", "more cannot be read: the server refused it"),
        (None, "out", "out cannot be read: the server refused it"),
    ],
)
@pytest.mark.slow
def test_a_failure_fails_the_run_and_never_shortens_the_day(lab, sftp, monkeypatch, fault, refused, words):
    lab.contract(served(sftp, "out/{day}/*"))
    sftp.put(f"out/{day(1)}/a.csv", table(1))
    sftp.put(f"out/{day(1)}/more/b.csv", table(2, 3))
    sftp.fault, sftp.refused = ("b.csv", 25, fault), refused
    with monkeypatch.context() as patch, pytest.raises(DqError, match=words):
        if fault == "stall":
            assert lab.pending() == [day(1)]
            patch.setattr("dq_assets.sftp.connection.TIMEOUT_SECONDS", 2)
        lab.run()
    assert list(lab.root.glob(".dq/rows/*/*")) == []
    sftp.fault = sftp.refused = None
    assert [report.counts.accepted for report in lab.run()] == [3]


@pytest.mark.parametrize("clock", [-7200, 7200])
@pytest.mark.slow
def test_an_upload_is_no_data_yet_whatever_the_servers_clock_says(lab, sftp, monkeypatch, clock):
    monkeypatch.setattr(landing, "QUIET_SECONDS", 0.3)
    lab.contract(served(sftp))
    sftp.put("out/orders_20260301.csv.filepart", table(1))
    sftp.put("out/orders_20260302.csv", table(2), age=clock)
    sleep = time.sleep

    def grow(seconds):
        if threading.current_thread() is threading.main_thread():
            sftp.put("out/orders_20260302.csv", table(2, 3), age=clock)
        sleep(seconds)

    with lab.store() as store, monkeypatch.context() as patch:
        patch.setattr(time, "sleep", grow)
        assert new_days(store, lab.project.feeds["orders"]) == []
    assert [(report.day, report.counts.accepted) for report in lab.run()] == [(day(2), 2)]
    assert "waits for an unfinished upload" in lab.status()[0].findings[0].message


def test_a_link_out_of_the_days_folder_holds_it(lab, sftp):
    lab.contract(served(sftp, "out/{day}/*"))
    sftp.put("elsewhere.csv", table(2))
    sftp.put(f"out/{day(1)}/a.csv", table(1)).with_name("b.csv").symlink_to("../../elsewhere.csv")
    assert "b.csv is a link that leads outside" in finding(lab.run()[0], "readable").message


@pytest.mark.parametrize(
    ("files", "manifest"), [("out/{day}.csv", "out/{day}.json"), ("out/{day}/*.csv", "out/{day}/manifest.json")]
)
def test_an_idle_look_costs_a_few_requests(lab, sftp, files, manifest):
    contract = parse_contract(served(sftp, files, manifest))

    def land(number, age=3 * 86400):
        path = sftp.put(files.format(day=day(number)).replace("*", "a"), table(number), age)
        listed = [{"name": path.name}, {"name": "in/a/bundle.csv"}]
        sftp.put(manifest.format(day=day(number)), json.dumps({"files": listed}), age - 1)

    def look():
        sftp.requests.clear()
        with one_look(recurring=True):
            days = [landing.find(lab.root, contract, each) for each in landing.days_found(lab.root, contract)]
            return [len(landed.files) for landed in days if landed.ready]

    for number in range(1, 41):
        land(number)
    assert look() == look() == [1] * 40
    assert sftp.requests == {"list": 1, "real": 1}
    land(41, age=0)
    sftp.put(files.format(day=day(7)).replace("*", "b"), table(99), age=0)
    assert sum(look()) == 41 + ("*" in files)


@pytest.mark.slow
def test_a_day_that_falls_due_while_the_server_is_down_is_alerted_with_the_cause(lab, sftp):
    lab.contract(served(sftp))
    sftp.put("out/orders_20260301.csv", table(1))
    lab.run()
    sftp.stop()
    lab.announce(datetime(2026, 3, 4, 12, tzinfo=UTC))
    (alert,) = map(json.loads, (lab.root / ".dq/alerts.jsonl").read_text().splitlines())
    assert (alert["event"], alert["day"]) == ("delivery_missing", str(day(2)))
    assert "no connection could be made" in json.dumps(alert)


def test_the_state_cannot_be_on_a_server(lab, sftp):
    lab.settings(f'state: "{sftp.url("state")}"')
    with pytest.raises(DqError, match="`state` must be a folder or an s3:// URL"):
        lab.run()
