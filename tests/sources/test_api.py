import json
import subprocess
import sys
import threading
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from time import time

import pytest

from dq_assets.errors import DqError
from dq_assets.pipeline import pulling
from tests.lab import ORDERS, day, failed
from tests.web import serving

TOKEN = "t0p/s3cret+token"
RECORDS = [{"id": number, "status": "new", "amount": 1} for number in range(1, 6)]


@pytest.fixture
def pull(lab, web, monkeypatch, waits):
    monkeypatch.setenv("TOKEN", TOKEN)

    def configure(source="records: data, next: links.next", query="", run=True):
        url = f"{web.url}/orders?date={{day}}{query}"
        lab.contract(f"{ORDERS}source: {{url: '{url}', headers: {{X-Key: '${{TOKEN}}'}}, {source}}}")
        with lab.store() as store:
            return run and pulling.pull(store, store.project.feeds["orders"], day(1))

    return configure


def paged(request, link="/orders?at={}"):
    at = int(request.query.get("at", 0))
    more = at + 2 if at + 2 < len(RECORDS) else None
    return {
        "data": RECORDS[at : at + 2],
        "links": {"next": more and link.format(more)},
        "meta": {"at": more, "total": 5},
    }


def by_link_header(request):
    page = paged(request)
    return 200, page["data"], {"Link": f'<{page["links"]["next"]}>; rel="next"'} if page["meta"]["at"] else {}


def by_number(past_the_end):
    def answer(request):
        number = int(request.query["page"])
        return {"data": RECORDS[2 * number - 2 : 2 * number], "total": 5} if number <= 3 else past_the_end

    return answer


def landed(lab):
    return [json.loads(line) for line in (lab.root / f"landing/orders/{day(1)}/records.jsonl").read_text().splitlines()]


def stored(lab):
    return b"".join(path.read_bytes() for path in lab.root.glob("**/*") if path.is_file())


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("records: data, next: links.next, total: meta.total", paged),
        ("records: data, cursor: {path: meta.at, param: at}", paged),
        ("timeout_seconds: 30", by_link_header),
        ("records: data, page: {param: page, start: 1}", by_number({"data": []})),
        ("records: data, page: {}, total: total", by_number((404, b"", {}))),
        ("records: data, page: {}, total: total", by_number({"data": RECORDS[4:], "total": 5})),
    ],
)
def test_ways_to_page(lab, web, pull, source, answer):
    web.answer = answer
    assert (pull(source).fetched, landed(lab)) == (5, RECORDS)
    assert web.requests[0].query["date"] == "2026-03-01"
    assert {request.headers["X-Key"] for request in web.requests} == {TOKEN}
    assert [astuple(report.counts) for report in lab.run()] == [(5, 5, 0, 0, 0, 0)]


@pytest.mark.slow
def test_it_waits_out_a_misbehaving_server(lab, web, pull, waits):
    later = formatdate(time() + 600, usegmt=True)
    troubles = [(429, b"", {"Retry-After": 70}), (503, b"", {"Retry-After": later}), None, b'{"data": [{"id"']
    troubles.append((200, b'{"data": []}', {"Content-Length": 500}))
    web.answer = lambda request: troubles.pop(0) if troubles else paged(request)
    pull("records: data, next: links.next, timeout_seconds: 2")
    assert (landed(lab), waits[0], len(waits)) == (RECORDS, 70, 5)
    assert waits[1] > 400 > waits[4] > waits[2]


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_token_stops_at_once(lab, web, pull, status):
    web.answer = lambda request: (status, {"error": f"{TOKEN} has expired"}, {})
    with pytest.raises(
        DqError, match=f"answered {status}", check=lambda error: "<TOKEN> has expired" in error.with_values
    ):
        pull()
    assert (len(web.requests), lab.pending()) == (1, [])


@pytest.mark.slow
def test_a_killed_pull_resumes_and_has_stored_no_token(lab, web, pull):
    reached = threading.Event()

    def echo(request):
        return paged(request, "/orders?at={}&key=t0p%2Fs3cret%2Btoken")

    web.answer = lambda request: reached.set() if request.query.get("at") == "4" else echo(request)
    pull(run=False)
    with subprocess.Popen(
        [sys.executable, "-m", "dq_assets", "pull", "orders", "--day", str(day(1))], cwd=lab.root
    ) as process:
        assert reached.wait(60)
        process.kill()
    assert b"s3cret" not in stored(lab)
    assert lab.pending() == []
    web.answer, web.requests[:] = echo, []
    done = lab.dq("pull", "orders", "--day", day(1))
    assert [request.query for request in web.requests] == [{"at": "4", "key": TOKEN}]
    assert (done.returncode, landed(lab)) == (0, RECORDS)
    assert "fetched 5 records in 3 pages, resuming after page 2" in done.stdout
    assert "5 accepted, 0 duplicates, 0 quarantined" in done.stdout
    assert lab.accepted() == []


def test_a_pull_starts_over_when_its_cursor_has_expired(lab, web, pull):
    web.answer = lambda request: (500, b"", {}) if request.query.get("at") == "4" else paged(request)
    with pytest.raises(DqError, match="answered 500 Internal Server Error, 6 times running"):
        pull()
    expired = [(410, b"", {})]
    web.answer = lambda request: expired.pop() if expired else paged(request)
    pull()
    assert landed(lab) == RECORDS


@pytest.mark.parametrize(
    ("page", "check"), [({"data": RECORDS, "n": 6}, "manifest"), ({"data": [], "n": 0}, "not_empty")]
)
def test_a_short_or_empty_pull_is_held(lab, web, pull, page, check):
    web.answer = lambda request: page
    pull("records: data, total: n")
    assert [failed(report) for report in lab.run()] == [{check: "hold"}]


@pytest.mark.parametrize(
    "poison",
    [b'{"id": undefined}', b'"just text"', b"null", b"{}", b'{"id": 2, "status": "\xff"}', b"[" * 3000 + b"]" * 3000],
    ids=lambda poison: ascii(poison[:20]),
)
def test_a_poison_record_goes_to_quarantine_alone(lab, web, pull, poison):
    web.answer = lambda request: b'{"data": [{"id": 9007199254740993},\n %s, {"id": 3,\n"status": "new"}]}' % poison
    pull()
    assert [astuple(report.counts) for report in lab.run()] == [(3, 2, 0, 1, 0, 0)]
    assert lab.accepted() == [(1, 3), (1, 9007199254740993)]
    if poison.isascii() and poison != b"{}":
        assert lab.sql("SELECT _payload FROM quarantined_orders") == [(poison.decode(),)]


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("records: data, next: next", lambda request: {"data": RECORDS, "next": "/orders?again"}),
        ("records: data, page: {}", lambda request: {"data": RECORDS}),
        ("records: data, cursor: {path: c, param: c}", lambda r: {"data": [], "c": int(r.query.get("c", 0)) + 1}),
    ],
)
def test_a_paging_loop_ends(lab, web, pull, source, answer):
    web.answer = answer
    with pytest.raises(DqError, match="is in a loop"):
        pull(source)
    assert lab.pending() == []


def test_tokens_stay_with_their_host(lab, web, pull):
    with serving() as other:
        other.answer = lambda request: paged(request, web.url + "/orders?at={}")
        web.answer = lambda request: (
            (302, b"", {"Location": f"{other.url}/?at=4", "Set-Cookie": "login=1"})
            if request.query.get("at")
            else paged(request, other.url + "/?at={}")
        )
        pull()
        assert landed(lab) == RECORDS
        assert [{"X-Key", "Cookie"} & set(request.headers) for request in other.requests] == [set(), set()]
        web.answer = lambda request: (302, b"", {"Location": f"{other.url}/?key={TOKEN}"})
        with pytest.raises(DqError, match="with a token in the link"):
            pull()
        assert len(other.requests) == 2


def test_a_wrong_path_names_the_right_one(web, pull):
    web.answer = paged
    with pytest.raises(DqError, match=r"Set `source\.records`", check=lambda error: "mean `data`" in error.with_values):
        pull("records: dta")


def test_a_day_pulled_before_its_end_is_due_again_and_a_future_one_is_refused(lab, web, pull):
    web.answer = paged
    pull(run=False)
    now = datetime.now(UTC)
    with lab.store() as store:
        contract = store.project.feeds["orders"]
        pulling.pull(store, contract, now.date())
        assert pulling.days_due(store, contract, now + timedelta(days=1)) == [now.date()]
        with pytest.raises(DqError, match="has not begun"):
            pulling.pull(store, contract, now.date() + timedelta(days=2))


@pytest.mark.parametrize("first_page", [0, 1])
def test_an_api_that_counts_pages_from_zero_does_not_lose_the_first(lab, web, pull, first_page):
    def answer(request):
        at = 2 * max(int(request.query["page"]) - first_page, 0)
        return {"data": RECORDS[at : at + 2]}

    web.answer = answer
    if first_page == 0:
        with pytest.raises(DqError, match="counts from 0"):
            pull("records: data, page: {}")
    pull("records: data, page: {start: 0}" if first_page == 0 else "records: data, page: {}")
    assert landed(lab) == RECORDS
