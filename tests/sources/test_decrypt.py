"""Deliveries that are encrypted with PGP."""

import hashlib
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from dq_assets.authoring.diff import diff
from dq_assets.authoring.lint import lint_project
from dq_assets.contract import parse_contract
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.rename import rename
from dq_assets.pipeline.standalone import checking
from dq_assets.pipeline.verify import verify
from dq_assets.readers import Source, limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.pgp import Keyring
from dq_assets.sources.contents import open_file
from tests.lab import HEADER, ORDERS, day, finding, orders
from tests.parcels import PASSPHRASE, zipped

TABLE = "\n".join([HEADER, *orders(1, 2), ""])
LONG = random.Random(1).randbytes(100_000).hex()
OURS = 'key: keys/ours.asc, passphrase: "${PGP_PASSPHRASE}"'


def encrypted(decrypt=OURS, more=""):
    return ORDERS + f'delivery: {{files: "drop/{{day}}*", manifest: none, decrypt: {{{decrypt}}}{more}}}\n'


@pytest.fixture
def shop(lab, producer, monkeypatch):
    monkeypatch.setattr("dq_assets.sources.landing.QUIET_SECONDS", 0)
    monkeypatch.setenv("PGP_PASSPHRASE", PASSPHRASE)
    monkeypatch.setenv("GNUPGHOME", str(lab.root / "the user's keyring"))
    lab.contract(encrypted())
    for name in ("ours", "next"):
        lab.write(f"keys/{name}.asc", producer.private[name])
    yield lab
    assert not (lab.root / "the user's keyring").exists()


@pytest.fixture(scope="module")
def keyring(producer, tmp_path_factory):
    (key := tmp_path_factory.mktemp("keys") / "both.asc").write_bytes(
        producer.private["ours"] + producer.private["next"]
    )
    with Keyring([key], ["another key's", PASSPHRASE]) as keyring:
        yield keyring


def decrypted(keyring, folder, content):
    (folder / "a.pgp").write_bytes(content)
    keyring.sessions.clear()
    return open_file(Source("a.pgp", folder / "a.pgp"), None, keyring, folder).tables[0].plain.read_text()


def test_every_usual_kind_of_message_is_read(keyring, producer, tmp_path):
    for message in [
        producer.encrypt(TABLE),
        producer.encrypt(TABLE, "--armor", to="next"),
        b"\xef\xbb\xbf\r\n" + producer.encrypt(TABLE, "--armor").replace(b"\n", b"\r\n"),
        producer.encrypt(
            TABLE, "--sign", "--local-user", "stranger@example.com", "--recipient", "stranger@example.com"
        ),
        producer.encrypt(TABLE, "--throw-keyids"),
        producer.encrypt(zipped({"a.csv": TABLE})),
        producer.gpg("--symmetric", given=TABLE.encode(), passphrase=PASSPHRASE),
    ]:
        assert decrypted(keyring, tmp_path, message) == TABLE


def test_no_plaintext_stays_of_a_message_that_is_not_whole(keyring, producer, tmp_path, monkeypatch):
    whole, armoured = producer.encrypt(LONG, "-z", "0"), producer.encrypt(LONG, "--armor")
    cut = "is a cut or altered PGP file"
    monkeypatch.setattr(limits, "unpacked_size", lambda size: limits.MIB)
    for number, (message, cause) in enumerate(
        [
            (whole[:-1], cut),
            (whole[:100_000], cut),
            (whole[:50], cut),
            (whole[:96], cut),
            (armoured[:50_000], cut),
            (whole[:100_000] + bytes([whole[100_000] ^ 1]) + whole[100_001:], cut),
            (whole[:60] + bytes([whole[60] ^ 1]) + whole[61:], cut),
            (producer.encrypt(TABLE, "-z", "0") * 2, cut),
            (producer.encrypt(TABLE, "--armor") * 2, cut),
            (armoured + TABLE.encode(), cut),
            (whole + TABLE.encode(), cut),
            (producer.encrypt(LONG, to="stranger"), "which is not in `delivery.decrypt.key`"),
            (producer.gpg("--armor", "--sign", "-u", "next@example.com", given=b"a"), "is not encrypted"),
            (producer.gpg("--symmetric", given=b"a", passphrase="other"), "does not open it"),
            (producer.encrypt(LONG, "--rfc2440", "--cipher-algo", "3DES"), "without integrity protection"),
            (producer.encrypt(bytes(3 * limits.MIB)), "unpacks to more than 1 MiB"),
        ]
    ):
        with pytest.raises(Unreadable) as refusal:
            decrypted(keyring, tmp_path, message)
        assert cause in str(refusal.value), number
        assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["a.pgp"]


@pytest.mark.slow
def test_the_archive_keeps_the_ciphertext_and_nothing_keeps_a_typed_passphrase(shop, producer):
    text = encrypted(f"key: keys/ours.asc, passphrase: {json.dumps(PASSPHRASE)}", ", member: orders.csv")
    shop.contract(text)
    shop.write(f"drop/{day(1)}.zip.pgp", message := producer.encrypt(zipped({"orders.csv": TABLE, "b.csv": "b"})))
    assert shop.run()[0].counts.accepted == 2
    assert shop.sql("SELECT DISTINCT _file FROM accepted_orders") == [(f"{day(1)}.zip.pgp/orders.csv",)]
    assert [path.read_bytes() for path in shop.root.glob(".dq/archive/*/*")] == [message]
    with shop.store() as store:
        rename(store, "orders", "sales")
    shutil.rmtree(shop.root / ".dq/rows")
    with shop.store() as store:
        assert {problem.mended for problem in verify(store, repair=True)} == {True}
    contract = parse_contract(text)
    shown = [repr(contract), to_odcs(contract), str(diff(parse_contract(ORDERS), contract).to_json())]
    shown.append(str(pickle.dumps(contract)))
    kept = [path.read_bytes().decode("latin-1") for path in shop.root.glob(".dq/**/*") if path.is_file()]
    assert not [text for text in [*shown, *kept] if "s3cret" in text]


def test_a_mistake_in_the_set_up_is_no_verdict(shop, producer, monkeypatch):
    shop.write(f"drop/{day(1)}.csv.pgp", producer.encrypt(TABLE))
    shop.write("keys/public.asc", producer.gpg("--armor", "--export", "ours@example.com"))
    monkeypatch.setenv("WRONG", "not the one")
    for setting, words in {
        "key: keys/absent.asc": "There is no file .*absent.asc",
        'key: keys/ours.asc, passphrase: "${UNSET}"': "UNSET is not set",
        'key: keys/ours.asc, passphrase: "${WRONG}"': "the passphrase does not unlock it",
        "key: keys/ours.asc": "no passphrase is given",
        "key: keys/public.asc": "has no private PGP key",
    }.items():
        shop.contract(encrypted(setting))
        with pytest.raises(DqError, match=words):
            shop.run()
    assert shop.status()[0].verdict == "missing"
    assert "has no private PGP key" in lint_project(shop.root)[0].mistakes[0]


@pytest.mark.slow
def test_old_days_replay_after_the_key_has_changed(shop, producer):
    shop.write(f"drop/{day(1)}.csv.pgp", producer.encrypt(TABLE))
    shop.write(f"drop/{day(2)}.csv.pgp", producer.encrypt(f"{HEADER}\n3,new,1\n", to="next"))
    assert [report.verdict for report in shop.run()] == ["accepted", "held"]
    shop.contract(encrypted("key: keys/next.asc"))
    shop.write(f"drop/{day(3)}.csv.pgp", producer.encrypt(f"{HEADER}\n4,new,1\n"))
    assert [report.verdict for report in shop.run(1, 2, 3)] == ["accepted", "accepted", "held"]


@pytest.mark.slow
def test_a_plain_file_is_held_and_a_release_outlasts_a_new_ciphertext(shop, producer):
    shop.write(f"drop/{day(1)}.csv", TABLE)
    assert "is not encrypted with PGP" in finding(shop.run()[0], "readable").message
    shop.contract(encrypted(f"{OURS}, since: {day(2)}") + "policy: block\n")
    assert shop.run(1)[0].verdict == "accepted"

    shop.write(f"drop/{day(2)}.csv.pgp", producer.encrypt(flawed := f"{HEADER}\n3,new,1\n4,odd,1\n"))
    assert shop.run()[0].verdict == "held"
    with shop.gate() as gate:
        repair.release(gate, day(2), "one odd row")
    shop.write(f"drop/{day(2)}.csv.pgp", producer.encrypt(flawed))
    assert (shop.run()[0].verdict, shop.accepted()) == ("accepted", [(1, 1), (1, 2), (2, 3)])


def test_a_manifest_may_name_the_ciphertext_or_the_plaintext(shop, producer):
    file = shop.write("a.csv.pgp", message := producer.encrypt(TABLE))
    hashes = {"a.csv.pgp": hashlib.sha256(message), "a.csv": hashlib.sha256(TABLE.encode())}
    entries = [{"name": name, "sha256": digest.hexdigest(), "rows": 2} for name, digest in hashes.items()]
    manifest = shop.write("manifest.json", json.dumps({"files": entries}))
    with checking(shop.root / "contracts/orders.yml", [file], manifest=manifest) as checked:
        assert finding(checked.report, "manifest").message == "The delivery matches its manifest of 2 files."


def test_an_executor_that_cannot_see_the_plaintext_needs_no_private_key(shop, producer):
    shop.contract(encrypted(more=", member: orders.csv"))
    shop.write(f"drop/{day(1)}.pgp", producer.encrypt(zipped({"b.csv": "b", "orders.csv": TABLE})))
    with shop.gate() as gate, gate.drafting() as judge:
        delivery = gate.intake.take_in(day(1), gate.intake.landed(day(1)))
        (table,) = gate.intake.submission(judge.stored.lineage, day(1), delivery, {}, []).in_force
        shutil.rmtree(shop.root / "keys")
        sent = pickle.loads(pickle.dumps(replace(table, location=str(shop.root / "elsewhere"))))
        assert sent.fetch(gate.engine.local).path.read_text() == TABLE


KILLED = """
import os, sys
from pathlib import Path
from dq_assets.readers.pgp import Keyring
from dq_assets.readers.unpack import Allowance
from dq_assets.scratch import temporary_folder
with temporary_folder() as folder, Keyring([Path("keys/next.asc")]) as keyring:
    print(keyring.decrypt(Path("a.pgp"), folder / "plain", Allowance(99)).parent, keyring._home, flush=True)
    os.killpg(0, 9)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It looks for the agent in /proc")
@pytest.mark.slow
def test_a_kill_leaves_no_plaintext_key_or_agent(shop, producer):
    shop.write("a.pgp", producer.encrypt(TABLE, to="next"))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", KILLED]
    done = subprocess.run(command, cwd=shop.root, env=environment, capture_output=True, start_new_session=True)
    plain, home = done.stdout.split()

    def left():
        for process in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if home in (arguments := process.read_bytes()):
                    return arguments
        return Path(os.fsdecode(plain)).exists() or Path(os.fsdecode(home)).exists()

    deadline = time.monotonic() + 20
    while left() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert (done.returncode, left()) == (-9, False)
