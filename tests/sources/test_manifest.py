import hashlib
import json

import pytest

from dq_assets.engines import duck
from dq_assets.sources.manifest import MAX_BYTES, hash_of, parse_manifest
from dq_assets.steps.read import read
from dq_assets.steps.submission import File, Submission
from tests.readers.delivering import CLEAN, DAY, deliver

SIZE = len(CLEAN.encode())
SHA, MD5 = hashlib.sha256(CLEAN.encode()).hexdigest(), hashlib.md5(CLEAN.encode()).hexdigest()
NAME = "part 0.csv"


@pytest.fixture
def check(tmp_path):
    engine = duck.DuckEngine(duck.connect(), tmp_path, "1GB", "UTC")

    def check(manifest, files=None, name="manifest.json", **options):
        content = (manifest if isinstance(manifest, str) else json.dumps(manifest)).encode()
        day = deliver(tmp_path, {NAME: CLEAN} if files is None else files, **options)
        named = [File(source.name, str(source.path), hash_of(source.path, "sha256")) for source in day.sources]
        with engine.scope():
            submission = Submission(day.contract, DAY, day.contract.end_of(DAY), named, parse_manifest(content, name))
            return next(finding for finding in read(engine, submission).findings if finding.check == "manifest")

    return check


def ours(**facts):
    return {"files": [{"name": NAME} | facts]}


def redshift(count):
    return {"entries": [{"url": f"s3://b/day/{NAME}", "meta": {"content_length": SIZE, "record_count": count}}]}


@pytest.mark.parametrize(
    "manifest",
    [
        ours(),
        ours(rows=3, bytes=SIZE, sha256=SHA.upper(), sums={"amount": "21.50", "ID": 6}, written_by="job"),
        ours(rows="3", name=f"./{NAME}", sha256=None),
        "\ufeff" + json.dumps({"files": [NAME]}),
        redshift(4),
        {"resources": [{"path": NAME, "bytes": SIZE, "hash": MD5, "rows": 3}]},
        {"resources": [{"path": [NAME], "stats": {"hash": f"sha256:{SHA}"}}]},
        f"{SHA}  {NAME}\n",
        f"{MD5} *./{NAME}\r\n",
        f"SHA256 ({NAME}) = {SHA}",
    ],
)
def test_matches(check, manifest):
    assert check(manifest).outcome == "passed"


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (ours(rows=2882), "part 0.csv has 3 rows; its manifest says 2,882. Ask for the file again."),
        (ours(bytes=1), f"has {SIZE} bytes; its manifest says 1."),
        (ours(sha256="0" * 64), f"sha256 hash {SHA[:12]}; its manifest says 000000000000"),
        (ours(sums={"amount": "21.51"}), "`amount` in part 0.csv sums to 21.50; its manifest says 21.51."),
        (ours(sums={"amont": "1"}), "Did you mean `amount`?"),
        (ours(name="other.csv"), "other.csv is in the manifest, but was not delivered. part 0.csv was delivered"),
        (redshift(3), "has 4 rows, the header included; its manifest says 3."),
        ({"resources": [{"path": NAME, "hash": "0" * 32}]}, "md5 hash"),
        (f"{'0' * 32}  {NAME}\n", "md5 hash"),
        (ours(rows=-1), "other than a count"),
        (ours(rows=True), "other than a count"),
        (ours(row=3), "may mean `rows`"),
        (ours(sha256="abc"), "not sha256"),
        (ours(sums={"amount": "NaN"}), "`sums`"),
        ({"files": [{"rows": 3}]}, "without a `name`"),
        ([], "has no list of files"),
        ('{"files": [], "files": []}', "same key twice"),
        ('{"files": [,]}', "not valid JSON at line 1"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(" " * (MAX_BYTES + 1), "larger than 16 MiB", id="huge"),
        ("hello\n", "neither JSON nor a list of checksums"),
    ],
)
def test_differences(check, manifest, words):
    finding = check(manifest)
    assert finding.holds
    assert words in finding.with_values().message


def test_rows_count_malformed_lines_and_may_count_empty_ones(check):
    files = {NAME: CLEAN + "4\n,,\n"}
    assert [check(ours(rows=rows), files).outcome for rows in (3, 4, 5)] == ["failed", "passed", "passed"]


def test_sums_are_exact_and_read_as_casts_read(check):
    files = {NAME: "id;account_id;amount\n1;a;0,1\n2;b;0,2\n3;c;12.345.678.901.234.567,01\n4;d;1.000\n5;e;NA\n"}
    right = '{"files": [{"name": "part 0.csv", "sums": {"amount": 12345678901235567.31}}]}'
    assert check(right, files, null_values=["NA"]).outcome == "passed"
    finding = check(right.replace(".31", ".32"), files)
    assert "12,345,678,901,235,567.31, leaving out 1 row that could not be read" in finding.with_values().message
    assert "567" not in finding.without_values().message


def test_a_sum_past_the_limit(check):
    files = {NAME: "id,account_id,amount\n" + f"1,a,{'9' * 20}\n" * 3}
    assert "limit" in check(ours(sums={"amount": "1"}), files).message


def test_an_unlisted_copy_passes_only_if_it_is_exact(check):
    files = {NAME: CLEAN, "copy.csv": CLEAN}
    assert check(ours(), files, key="id").outcome == "passed"
    assert check(ours(), files).outcome == "passed"
    assert check(ours(), files | {"copy.csv": CLEAN + "\n"}, key="id").holds


def test_names_match_however_their_accents_are_stored(check):
    assert check(ours(name="\u00f6.csv", rows=3), {"o\u0308.csv": CLEAN}).outcome == "passed"


def test_a_digest_alone_is_of_the_file_it_is_named_after(check):
    assert check(MD5 + "\n", name=f"{NAME}.md5").outcome == "passed"


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "..\\x", "C:\\x", "a\0b", ".", "s3://b/x"])
def test_names_outside_the_folder_are_left_out(name):
    manifest = parse_manifest(json.dumps({"files": [{"name": name}, {"name": "a/b.csv"}]}).encode(), "m.json")
    assert manifest.names == ["a/b.csv"]
    assert "outside the day's folder" in manifest.problem


def test_every_start_of_a_manifest_is_unfinished():
    whole = json.dumps(ours(name="Größe", rows=30, sha256=None, sums={"a": -1.5}), indent=1)
    for content in (whole.encode(), whole.replace("\\u00f6", "ö").encode()):
        assert all(parse_manifest(content[:end], "m.json").unfinished for end in range(len(content)))
        assert not parse_manifest(content, "m.json").unfinished
    assert parse_manifest(f"{SHA}  a.csv\n{SHA[:20]}".encode(), "SHA256SUMS").unfinished
    assert not parse_manifest(b'{"files": [,]}', "m.json").unfinished


@pytest.mark.parametrize(("name", "content"), [("_SUCCESS", ""), ("_SUCCESS", '{"a": 1}'), ("2026-09-01.done", "")])
def test_a_marker_only_says_ready(check, name, content):
    manifest = parse_manifest(content.encode(), name)
    assert (manifest.lists_files, manifest.problem, manifest.unfinished) == (False, None, False)
    assert check(content, name=name).outcome == "skipped"
