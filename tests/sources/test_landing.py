import errno
import os
import time
from pathlib import Path
from urllib.parse import unquote

import pytest
import s3fs

from dq_assets import locations
from dq_assets.errors import DqError
from dq_assets.sources import landing
from dq_assets.sources.near_misses import Vicinity
from tests.lab import ORDERS, day

DAY = "landing/orders/2026-03-01"


@pytest.fixture
def feed(lab):
    def configure(files=None, manifest="none"):
        settings = {"files": files, "manifest": manifest}
        lab.contract(f"{ORDERS}delivery: { ({key: value for key, value in settings.items() if value}) }")
        return lab.project.feeds["orders"]

    return configure


def put(lab, name, age=0, content="id\n1\n"):
    path = lab.write(name, content)
    if age:
        os.utime(path, (time.time() - age,) * 2)
    return path


@pytest.mark.parametrize(
    "upload",
    [
        *["b.csv.filepart", "b.csv.part", "b.csv.TMP", "b.tmp", "Unconfirmed 12.crdownload", "b.csv._COPYING_"],
        *[".b.csv.Xy12Ab", ".in.b.csv.", "b.csv.1a2b3c4d.partial", "b.csv_.gstmp", "b.csv.6eF5b5dA", ".b.csv.tmp"],
        *["_temporary/0/b.csv", ".spark-staging-1/b.csv", ".~tmp~/b.csv", "b.csv.download/b.csv"],
    ],
)
def test_a_day_waits_for_an_unfinished_upload(lab, feed, upload):
    put(lab, f"{DAY}/a.csv")
    put(lab, f"{DAY}/{upload}")
    for ending in ("/*", "/*.csv", "/**/*.csv", ""):
        landed = landing.find(lab.root, feed("landing/orders/{day}" + ending), day(1))
        assert (list(landed.files), landed.ready) == (["a.csv" if ending else "2026-03-01/a.csv"], False)
        assert f"{upload.partition('/')[0]}. If it was given up" in landed.waiting


def test_an_upload_delays_only_its_own_day_and_feed(lab, feed):
    for name in ("orders_20260301.csv", "orders_20260302.csv.part", ".orders_20260303.csv.Ab12Cd", "x.tmp"):
        put(lab, f"in/{name}")
    put(lab, "in/customers_20260301.csv.part")
    put(lab, "in/orders_20260304.tmp")
    contract = feed("in/orders_{day:%Y%m%d}.csv")
    assert landing.days_found(lab.root, contract) == [day(1), day(2), day(3), day(4)]
    found = [landing.find(lab.root, contract, day(number)) for number in range(1, 6)]
    assert [(one.ready, bool(one.waiting)) for one in found] == [(True, False), *[(False, True)] * 3, (False, False)]
    put(lab, f"{DAY}/orders.csv")
    put(lab, f"{DAY}/customers.csv.part")
    assert landing.find(lab.root, feed("landing/orders/{day}/orders.csv"), day(1)).ready


def test_a_leftover_stops_mattering_once_the_whole_file_has_come(lab, feed):
    put(lab, f"{DAY}/a.csv.filepart", age=60, content="id\n")
    put(lab, f"{DAY}/a.csv", age=120)
    assert not landing.find(lab.root, feed(), day(1)).ready
    put(lab, f"{DAY}/a.csv")
    assert landing.find(lab.root, feed(), day(1)).ready


def test_a_manifest_or_the_pattern_may_call_any_name_data(lab, feed):
    put(lab, f"{DAY}/a.part")
    put(lab, f"{DAY}/b.csv.tmp")
    assert "the manifest manifests/orders/2026-03-01.json" in landing.find(lab.root, feed(None, None), day(1)).waiting
    lab.manifest(1, {"a.part": 1})
    for contract in (feed(None, None), feed("landing/orders/{day}/*.part")):
        landed = landing.find(lab.root, contract, day(1))
        assert (list(landed.files), landed.ready) == (["a.part"], True)


def test_a_marker_does_not_vouch_for_a_later_upload(lab, feed):
    contract = feed(manifest="landing/orders/{day}/_SUCCESS")
    put(lab, f"{DAY}/a.csv.part")
    put(lab, f"{DAY}/_SUCCESS", age=60)
    assert not landing.find(lab.root, contract, day(1)).ready
    put(lab, f"{DAY}/_SUCCESS")
    assert landing.find(lab.root, contract, day(1)).ready


def test_litter_is_ignored_and_data_with_a_similar_name_is_not(lab, feed):
    data = ["_extra.csv", "a.part1.csv", "a.csv.20260301", "part-0", "tmp.csv"]
    litter = ["_committed_123", "_started_123", "_SUCCESS", "_metadata", ".a.csv.crc", ".DS_Store", "._a.sqlite"]
    for name in data + litter:
        put(lab, f"{DAY}/{name}")
    landed = landing.find(lab.root, feed(), day(1))
    assert (list(landed.files), landed.ready, landed.waiting) == (data, True, None)


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ("in/{day:%Y/%m/%d}/*.csv", "in/2026/03/01/a.csv"),
        ("in/**/{day:%-d-%b-%y}*.csv", "in/a/b/1-Mar-26.csv"),
        ("*/dt={day}/k=*/[ab].csv", "in/dt=2026-03-01/k=1/a.csv"),
        (".drop/{day:%Y%m%d}/data/**", ".drop/20260301/data/x/a.csv"),
        ("in/orders_{day}[._]csv", "in/orders_2026-03-01.csv"),
        ("../{day}.csv", "../2026-03-01.csv"),
    ],
)
def test_patterns_find_their_day(lab, feed, files, path):
    put(lab, path)
    assert landing.days_found(lab.root, feed(files)) == [day(1)]
    assert list(landing.find(lab.root, feed(files), day(1)).files.values()) == [lab.root / path]


def test_one_short_wait_finds_every_day_that_is_still_growing(lab, feed, monkeypatch):
    contract, slept = feed(), []
    paths = [put(lab, f"landing/orders/{day(n)}/a.csv", age) for n, age in enumerate([0, 0, 0, 5, 600], start=1)]

    def sleep(seconds):
        slept.append(seconds)
        paths[0].write_text("id\n1\n2\n")
        put(lab, f"landing/orders/{day(2)}/b.csv")

    monkeypatch.setattr(landing.time, "sleep", sleep)
    monkeypatch.setattr(landing.time, "time", lambda: paths[2].stat().st_mtime)
    days = [landing.find(lab.root, contract, day(number)) for number in range(1, 6)]
    assert (landing.at_rest(days[3:], patient=False), slept) == ([True, True], [])
    assert (landing.at_rest(days, patient=True), slept) == ([False, False, False, False, True], [])
    assert (landing.at_rest(days, patient=False), slept) == ([False, False, True, True, True], [1])


def test_a_manifest_vouches_only_for_files_that_came_before_it(lab, feed):
    contract = feed(None, None)
    lab.deliver(1, ["1,new,1"])
    assert landing.at_rest([landing.find(lab.root, contract, day(1))], patient=True) == [True]
    os.utime(lab.root / "manifests/orders/2026-03-01.json", (0, 0))
    assert landing.at_rest([landing.find(lab.root, contract, day(1))], patient=True) == [False]


def test_links_that_leave_the_days_folder_are_refused(lab, feed):
    private, folder = put(lab, "private/x.csv"), put(lab, f"{DAY}/a.csv").parent
    links = {"b.csv": private, "more": private.parent, "gone.csv": "nothing", "copy.csv": "a.csv", "self": "."}
    for name, target in (links | {"listed.txt": private}).items():
        (folder / name).symlink_to(target)
    landed = landing.find(lab.root, feed(), day(1))
    assert (list(landed.files), landed.ready) == (["a.csv", "copy.csv"], True)
    assert sorted(landed.refused) == ["b.csv", "gone.csv", "listed.txt", "more"]
    assert landed.refused["b.csv"].startswith("b.csv is a link that leads outside the day's folder")
    lab.manifest(1, {"listed.txt": 1, "more/x.csv": 1})
    landed = landing.find(lab.root, feed("landing/orders/{day}/a.csv", None), day(1))
    assert (list(landed.files), sorted(landed.refused)) == (["a.csv"], ["listed.txt", "more/x.csv"])
    landed = landing.find(lab.root, feed("landing/orders/{day}/a.csv", "landing/orders/{day}/b.csv"), day(1))
    assert (landed.manifest_bytes, list(landed.refused), landed.ready) == (None, ["b.csv"], True)


def test_the_days_folder_itself_may_be_a_link(lab, feed):
    (lab.root / DAY).parent.mkdir(parents=True)
    (lab.root / DAY).symlink_to(put(lab, "mount/a.csv").parent)
    landed = landing.find(lab.root, feed(), day(1))
    assert (list(landed.files), landed.refused) == (["a.csv"], {})


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO])
@pytest.mark.parametrize(
    ("owner", "call", "ending"),
    [(os, "listdir", "2026-03-01"), (os, "stat", "part-0.csv"), (os, "stat", ".json"), (Path, "open", ".json")],
)
def test_a_local_error_is_not_an_absent_file(lab, feed, monkeypatch, code, owner, call, ending):
    contract, real = feed(None, None), getattr(owner, call)
    lab.deliver(1, ["1,new,1"])

    def failing(path, *arguments, **options):
        if str(path).endswith(ending):
            raise OSError(code, os.strerror(code))
        return real(path, *arguments, **options)

    monkeypatch.setattr(owner, call, failing)
    with pytest.raises(DqError, match=f"{ending} cannot be read: {os.strerror(code)}"):
        landing.find(lab.root, contract, day(1))


@pytest.fixture
def bucket(web, monkeypatch):
    """A stand-in for S3 that lists one name to a page. `failing` maps a key, `GET key` or a prefix to its status."""
    options = {"endpoint_url": web.url, "key": "a", "secret": "b", "config_kwargs": {"retries": {"max_attempts": 0}}}
    monkeypatch.setattr(locations, "S3_OPTIONS", locations.S3_OPTIONS | options)
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    web.objects = dict.fromkeys(["in/2026-03-01/a.csv", "in/2026-03-01/sub/b.csv", "in/2026-03-01/c.txt"], b"id\n1\n")
    web.objects["done/2026-03-01.json"] = b'{"files": [{"name": "c.txt"}]}'
    web.failing = {}

    def answer(request):
        key = request.query.get("prefix", unquote(request.path).removeprefix("/lake/"))
        if status := web.failing.get(key) or web.failing.get(f"{request.method} {key}"):
            code = {403: "AccessDenied", 503: "ServiceUnavailable"}[status]
            return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode(), {}
        if "list-type" not in request.query:
            headers = {"Last-Modified": "Sun, 01 Mar 2026 00:00:00 GMT", "ETag": '"1"'}
            return (200, web.objects[key], headers) if key in web.objects else (404, b"", {})
        names = sorted({key + "".join(k[len(key) :].partition("/")[:2]) for k in web.objects if k.startswith(key)})
        modified = "<LastModified>2026-03-01T00:00:00Z</LastModified>"
        at = int(request.query.get("continuation-token", 0))
        listed = "".join(
            f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
            if name.endswith("/")
            else f"<Contents><Key>{name}</Key><Size>5</Size><ETag>1</ETag>{modified}</Contents>"
            for name in names[at : at + 1]
        )
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{at + 1}</NextContinuationToken>"
        return f"<ListBucketResult>{listed}{more if names[at + 1 :] else ''}</ListBucketResult>".encode()

    web.answer = answer
    locations.s3.cache_clear()
    yield web
    locations.s3.cache_clear()


@pytest.mark.parametrize("status", [403, 503])
def test_a_part_that_s3_lists_and_does_not_send_fails_the_run(lab, feed, bucket, status):
    feed("s3://lake/in/{day}/**/*.csv", "none")
    bucket.failing = {"GET in/2026-03-01/sub/b.csv": status}
    with pytest.raises(DqError, match=f"b.csv cannot be read: S3 answered {status}"):
        lab.run()
    assert lab.pending() == [day(1)]
    bucket.failing, bucket.objects["in/2026-03-01/sub/b.csv"] = {}, b"id\n2\n"
    assert [report.counts.delivered for report in lab.run()] == [2]


def test_an_s3_error_is_not_an_absent_file(lab, feed, bucket):
    contract = feed("s3://lake/in/{day}/**/*.csv", "s3://lake/done/{day}.json")
    assert landing.days_found(lab.root, contract) == [day(1)]
    assert list(landing.find(lab.root, contract, day(1)).files) == ["a.csv", "c.txt", "sub/b.csv"]
    assert not landing.find(lab.root, contract, day(2)).ready
    assert not locations.is_file(locations.locate(lab.root, "s3://lake/nothing.csv"))
    for key in ("in/2026-03-01/", "in/2026-03-01/sub/", "in/2026-03-01/c.txt", "done/2026-03-01.json"):
        for status in (403, 503):
            bucket.failing = {key: status}
            with pytest.raises(DqError, match=f"s3://lake/{key.rstrip('/')} cannot be read: S3 answered {status}"):
                landing.find(lab.root, contract, day(1))


@pytest.mark.parametrize(
    ("files", "near", "others"),
    [
        (
            "in/ORDERS_{day:%Y%m%d}_031544.csv",
            ["in/ORDERS_2026-03-04.csv.gz", "in/orders_20260303_031544.CSV", "in/ORDERS_20260302_031602.csv"],
            ["in/ORDERS_20260301_031544.csv", "in/ORDERS_20260301_031544.csv.md5", "in/ORDERS_LINES_20260301.csv"],
        ),
        (
            "in/{day}/orders.csv",
            ["in/20260302/orders.csv", "in/2026-03-01/orders (late).csv", "in/2026-03-01/Orders.xlsx"],
            ["in/2026-03-01/orders (1).csv", "in/2026-03-01/customers.csv", "in/2026-03-01/orders.csv.part"],
        ),
    ],
)
def test_near_misses_are_named(lab, feed, files, near, others):
    for name in near + others:
        put(lab, name)
    assert [miss.spelled for miss in Vicinity(lab.root, feed(files), []).near_misses()] == near
