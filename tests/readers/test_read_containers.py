"""Archives of several streams, and files that are something else than a table."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest
import zstandard

from tests.readers.delivering import CLEAN, ROWS, deliver

PACKERS = {"gzip": gzip.compress, "zstd": zstandard.compress, "bzip2": bz2.compress, "xz": lzma.compress}
FIRST, SECOND = CLEAN.encode().split(b"2,,20\n")


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("kind", PACKERS)
@pytest.mark.parametrize("padding", [0, 4, 5000])
def test_every_stream_is_read(tmp_path, kind, padding):
    streams = [PACKERS[kind](part) + bytes(padding) for part in (FIRST, b"2,,20\n", SECOND)]
    assert deliver(tmp_path, b"".join(streams)).rows == ROWS


@pytest.mark.parametrize("kind", PACKERS)
def test_a_damaged_second_stream_holds(tmp_path, kind):
    first, second = PACKERS[kind](FIRST), PACKERS[kind](SECOND)
    for damaged in (b"?" + second[1:], second[:1], second[:-2], second[:4] + b"\xff" * 20, bytes(4) + SECOND):
        found = deliver(tmp_path, first + damaged).readable
        assert found.holds and f"is a cut, corrupt or encrypted {kind} file" in found.message


@pytest.mark.parametrize("kind", ["bzip2", "xz"])
def test_a_stream_that_grows_greatly_is_read_whole(tmp_path, kind):
    result = deliver(tmp_path, PACKERS[kind](FIRST + b"2," + b"x" * 2_500_000 + b",20\n" + SECOND))
    assert result.select("length(c1)") == [(5,), (2_500_000,), (1,)]


ONE = zipped({"a.csv": CLEAN})
CAUSES = {
    "joined zips": (ONE + ONE, "two zip files are joined"),
    "a zip and a cut one": (ONE + ONE[:60], "two zip files are joined"),
    "a cut tar": (tarred(CLEAN.encode())[:1024], "is a cut, corrupt or encrypted tar file"),
    "two tables": (
        zipped({"a.csv": CLEAN, "b.csv": CLEAN}),
        "2 files: a.csv, b.csv. Name this feed's in `delivery.member`",
    ),
    "pgp": (b"\x85\x01\x0c\x03" + bytes(300), "Name your private key in `delivery.decrypt`"),
    "zip in gzip": (gzip.compress(ONE), "compressed twice"),
    "xz in zip": (zipped({"a.csv.xz": lzma.compress(FIRST)}), "compressed twice"),
    "7z": (b"7z\xbc\xaf\x27\x1c\0\x04", "7-Zip"),
    "ods": (zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": ""}), ".ods"),
    "xlsb": (zipped({"xl/workbook.bin": "", "[Content_Types].xml": ""}), ".xlsb"),
    "sqlite": (b"SQLite format 3\0" + bytes(600), "SQLite"),
    "arrays": ('[["id", "amount"], [1, 2]]', "JSON array of arrays"),
    "nul in the header": (CLEAN.replace("account", "acc\0ount"), "a NUL byte in its header, on line 1"),
    "nul before the header": ("\0" + CLEAN, "a NUL byte in its header, on line 1"),
    "unwritten start": ("\0" * 4096 + CLEAN, "a block of NUL bytes on line 1"),
    "unwritten middle": (CLEAN.replace("öß", "\0" * 4096), "a block of NUL bytes on line 2"),
    "utf-16": (CLEAN.encode("utf-16-be"), "`delivery.encoding: utf-16-be`"),
    "utf-32": (CLEAN.encode("utf-32-le"), "`delivery.encoding: utf-32-le`"),
}


@pytest.mark.parametrize("kind", CAUSES)
def test_the_true_cause_is_named(tmp_path, kind):
    content, cause = CAUSES[kind]
    held = deliver(tmp_path, content).readable
    assert held.holds
    assert cause in held.message


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tar_of_one_file_is_that_file(tmp_path, pack):
    assert deliver(tmp_path, pack(tarred(CLEAN.encode()))).rows == ROWS


def test_an_array_of_plain_values_is_named(tmp_path):
    assert "JSON array of plain values" in deliver(tmp_path, {"a.json": "[1, 2]"}).readable.message


def test_a_nul_in_the_first_row_is_a_value_like_any_other(tmp_path):
    assert deliver(tmp_path, "a,b\n1,x\0y\n", {"a": {}, "b": {}}).rows == [("1", "x\0y")]
