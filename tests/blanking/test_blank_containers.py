"""Compression, bundles and encryption around a table."""

import gzip
import io
import tarfile
import zipfile
import zlib

import pytest

from dq_assets.readers.pgp import Keyring
from tests.blanking.erasing import ANNA, PACKERS, Desk, Erased
from tests.parcels import PASSPHRASE, tarred, zipped
from tests.readers.delivering import workbook

TABLE = f"id,email,amount\n1,{ANNA},1\n2,b,2\n".encode()
EMPTIED = b"id,email,amount\n,,\n2,b,2\n"
OVERWRITTEN = b"id,email,amount\n \n2,b,2\n"
NOT_OURS = "It is not this feed's, so it was not changed."


def members(content):
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {info.name: archive.extractfile(info).read() for info in archive}


@pytest.mark.parametrize("bundle", [zipped, tarred])
def test_other_members_stay_and_are_searched(desk, bundle):
    files = {
        "people.csv.gz": gzip.compress(TABLE),
        "./örders/orders_1.csv": TABLE,
        "book.xlsx": workbook(People=[["email"], [ANNA]]),
        f"{ANNA}.pdf": b"%PDF-1.7",
        "__MACOSX/._orders_1.csv": b"\0\5\x16\7\xff",
    }
    result = desk.use("day", member="orders*.csv").blank(bundle(files), {"day/örders/orders_1.csv": [2], "other": [1]})
    assert members(result.content) == files | {"./örders/orders_1.csv": EMPTIED}
    assert result.remains == [
        f"day/people.csv.gz still has a value in line 2. {NOT_OURS}",
        f"day/book.xlsx, in the sheet `People`, still has a value in row 2. {NOT_OURS}",
        "day/….pdf has a value in its name.",
        "day/….pdf could not be searched or changed, so it may have a value: it is a PDF.",
    ]


def test_lines_of_a_member_that_is_not_there_are_named(desk):
    result = desk.use("day", member="a.csv").blank(zipped({"a.csv": EMPTIED}), {"day/b.csv": [2]})
    assert result == Erased(None, ["day/b.csv was not opened, so its records were not erased."])


def test_a_bundle_that_the_gate_refuses_has_no_records(desk):
    result = desk.blank(zipped({"a.csv": TABLE, "b.csv": TABLE}))
    assert (members(result.content), result.remains) == ({"a.csv": OVERWRITTEN, "b.csv": OVERWRITTEN}, [])


@pytest.mark.parametrize("damage", [lambda packed: packed[:-9], lambda packed: packed[:-8] + bytes(8)])
def test_a_damaged_gzip_stays_damaged(desk, damage):
    content = damage(gzip.compress(TABLE))
    result = desk.blank(content)
    assert (zlib.decompressobj(31).decompress(result.content), result.remains) == (OVERWRITTEN, [])
    assert desk.read(result.content)[0].unreadable == desk.read(content)[0].unreadable != {}
    assert desk.blank(result.content) == Erased(None, [])


def test_a_cut_tar_is_blanked_as_far_as_it_goes(desk):
    content = tarred({"a.csv": TABLE + b"3,c,3\n"})[: 512 + len(TABLE)]
    result = desk.blank(content)
    assert (result.content[512:], result.remains) == (OVERWRITTEN, [])
    assert desk.read(result.content)[0].unreadable == desk.read(content)[0].unreadable != {}


def test_what_cannot_be_searched_is_named(desk):
    cannot = "data.csv could not be searched or changed, so it may have a value: it is a cut, corrupt or encrypted"
    for content, sentence in {
        zipped({"a.csv": TABLE})[:-30]: f"{cannot} zip or xlsx file.",
        b"PAR1\0\0" + TABLE: f"{cannot} Parquet file.",
        PACKERS[b"BZh"][0](TABLE)[:40]: (
            "data.csv is a cut or corrupt bzip2 file, so its end could not be searched and may have a value."
        ),
        b"\x89PNG\r\n\x1a\n\0\0\0\r": "data.csv is no text or table, so it may have a value that could not be found.",
    }.items():
        assert desk.blank(content) == Erased(None, [sentence])


def test_the_name_that_gzip_stored_goes(desk):
    with gzip.GzipFile(ANNA, "wb", fileobj=(buffer := io.BytesIO())) as packed:
        packed.write(EMPTIED)
    assert list(desk.layers(desk.blank(buffer.getvalue()).content))[1:] == [EMPTIED]
    assert desk.found(desk.blank(buffer.getvalue()).content, [ANNA]) == []


def test_a_file_is_encrypted_again_for_each_of_our_keys_that_it_was_for(tmp_path, producer, keyring):
    content = producer.encrypt(TABLE, "--armor", "-r", "next@example.com", "-r", "stranger@example.com")
    desk = Desk(tmp_path, keyring)
    blanked = desk.erase(content, [2])
    assert blanked.startswith(b"-----BEGIN PGP MESSAGE")
    for name in ("ours", "next"):
        with Keyring([desk.stored(producer.private[name])], [PASSPHRASE]) as desk.keyring:
            assert list(desk.layers(blanked))[1] == EMPTIED


def test_a_passphrase_or_an_expired_key_encrypts_again(tmp_path, producer):
    then = ["--faked-system-time", "20200101T000000"]
    producer.gpg(*then, "--quick-gen-key", "old@example.com", "future-default", "default", "1d")
    expired = producer.encrypt(TABLE, "--faked-system-time", "20200101T120000", to="old")
    desk = Desk(tmp_path)
    key = desk.stored(producer.gpg("--export-secret-keys", "old@example.com"))
    with Keyring([key], ["wrong", "right"]) as desk.keyring:
        for content in (expired, producer.gpg("--symmetric", given=TABLE, passphrase="right")):
            assert list(desk.layers(desk.blank(content, [2]).content))[1] == EMPTIED


def test_a_file_for_another_key_is_named(tmp_path, producer, keyring):
    result = Desk(tmp_path, keyring).blank(producer.encrypt(TABLE, to="stranger"))
    (sentence,) = result.remains
    assert result.content is None
    assert sentence.startswith("data.csv could not be searched or changed, so it may have a value: it is encrypted for")
