"""Six records exist. A pull lands all six, or nothing."""

import json
import re
import time

import pytest

from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from dq_assets.pipeline import pulling
from dq_assets.sources.api import pull_day
from tests.lab import ORDERS, day

SIX = [{"id": number} for number in range(6)]
NEXT, CURSOR = "records: data, next: next", "records: data, cursor: {path: c, param: at}"
LAST_ID, PAGE = "records: data, cursor: {last: id, param: after}", "records: data, page: {param: n, start: 0}"
OFFSET = "records: data, offset: {param: at}"


@pytest.fixture
def pull(tmp_path, web, waits):
    """`answer` takes the position of the first record that was asked for."""

    def run(source, answer, query=""):
        def position(query):
            return int(query.get("at", int(query.get("after", -1)) + 1)) + 2 * int(query.get("n", 0))

        web.answer = lambda request: answer(position(request.query))
        contract = parse_contract(f"{ORDERS}source: {{url: '{web.url}/o;v=1?{query}', {source}}}")
        try:
            pull_day(tmp_path, contract, day(1), tmp_path / "pull", print)
        except DqError:
            assert not (tmp_path / "landing").exists()
            raise
        return list(map(json.loads, (tmp_path / f"landing/orders/{day(1)}/records.jsonl").read_text().splitlines()))

    return run


def page(at, **more):
    return {"data": SIX[at : at + 2], **more}


def until(end, then):
    """Every page leads on, and the one at `end` is `then`."""
    return lambda at: then if at >= end else page(at, next=f"?at={at + 2}", c=at + 2, code=0)


@pytest.mark.parametrize("source", [NEXT, CURSOR, PAGE, OFFSET, LAST_ID])
@pytest.mark.parametrize(
    "failure",
    [
        {"data": None, "errors": [{"message": "busy"}]},
        {"data": SIX[2:3], "errors": [{"message": "busy"}]},
        {"data": [], "error": "busy"},
        {"data": [], "meta": {"status": "Error: busy"}},
        {"data": [], "ok": False},
        {"data": None, "code": 1001},
        {"Note": "busy"},
    ],
    ids=str,
)
def test_an_error_sent_as_a_success_is_tried_again_and_resumed(pull, waits, source, failure):
    with pytest.raises(
        DqError,
        match=r"answered 200 with [a-z ]+, 6 times running",
        check=lambda error: re.search("busy|false|1001", error.with_values),
    ):
        pull(source, until(2, failure))
    assert len(waits) == 5
    assert pull(source, lambda at: until(6, {"data": []})(at) if at else (500, b"", {})) == SIX


def test_what_only_resembles_an_error_is_none(pull):
    extras = {"errors": [], "error": {"code": 0, "message": ""}, "status": "failed", "job": {"error": "x"}}
    assert pull(OFFSET, lambda at: page(at, **extras), "status=failed") == SIX


@pytest.mark.parametrize(
    "link",
    [
        '<{}>; rel="next last"',
        '<{}>; REL="Next"',
        "</first>;rel=first,<{}>;rel=next",
        '</x>; title="a, <b>; rel=next"; rel=prev, <{}&f=a,b>; title="x;y" ; rel = "next"',
    ],
)
def test_link_headers(pull, link):
    def answer(at):
        return 200, SIX[at : at + 2], {"Link": link.format(f"/o;v=1?at={at + 2}")} if at < 4 else {}

    assert pull("", answer) == SIX


@pytest.mark.parametrize("source", [NEXT, CURSOR, PAGE, OFFSET, LAST_ID])
@pytest.mark.parametrize(
    "last",
    [(204, b"", {}), {}, {"code": 0, "next": None}, {"data": None}, {"data": [], "c": 6, "next": "?at=6"}],
    ids=str,
)
def test_an_empty_last_page(pull, source, last):
    assert pull(source, until(6, last)) == SIX


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        *[(CURSOR, until(4, page(4, c=cursor))) for cursor in (0, "0", -1, "", False, 4, 6)],
        (NEXT, until(4, page(4, next="?at=4"))),
        (f"{LAST_ID}, has_more: more", lambda at: page(at, more=at < 4) if at < 6 else (500, b"", {})),
        (LAST_ID, lambda at: page(max(at - 1, 0))),
        (f"{PAGE}, has_more: more", lambda at: page(max(at - 2, 0), more=at < 6) if at != 2 else {"more": True}),
        (OFFSET, lambda at: {"data": SIX[at : at + 4]} if at < 6 else (416, b"", {})),
        (PAGE, lambda at: page(at, total=6) if at < 6 else (404, b"", {})),
        (NEXT, lambda at: {"data": SIX}),
        ("records: data, strict: false", lambda at: {"data": SIX, "total": 950, "errors": ["deprecated"]}),
    ],
)
def test_ways_to_end(pull, source, answer):
    assert pull(source, answer) == SIX


def test_a_cursor_that_never_changes_is_followed_while_it_gives_records(pull):
    pages = iter([page(at, c=1) for at in (0, 2, 4, 6)])
    assert pull(CURSOR, lambda at: next(pages)) == SIX


@pytest.mark.parametrize(
    ("source", "answer", "message"),
    [
        ("records: data", lambda at: page(at, has_more=True), "`has_more` says there is more"),
        (CURSOR, lambda at: page(at, pageInfo={"hasNextPage": True}), "`pageInfo.hasNextPage` says"),
        (CURSOR, until(2, page(2, c=None, has_more=True)), "after 4 records, but `has_more`"),
        (f"{CURSOR}, has_more: m", lambda at: page(at, m=True), "`m` says there is more"),
        (CURSOR, lambda at: page(at, meta={"after": "x"}), "the page has `meta.after`"),
        ("records: data", lambda at: page(at, **{"@odata.nextLink": "x"}), "has `@odata.nextLink`"),
        ("records: data", lambda at: page(at, links=[{"rel": "next", "href": "x"}]), "has `links`"),
        (NEXT, lambda at: (200, page(at), {"Link": "<x>; rel=next"}), "`Link` header has one"),
        (NEXT, lambda at: page(at, limit=2), "looks full, and has nothing at `next`"),
        (NEXT, lambda at: {"data": [{"id": n} for n in range(100)]}, "looks full"),
        ("", lambda at: (206, SIX[:2], {"Content-Range": "0-1/6"}), "`Content-Range` says"),
        ("records: data, page: {param: n}", lambda at: page(at, total=6), "after 4 records, but `total`"),
        ("records: data, page: {param: at, start: 0}", page, r"write `offset: \{param: at\}`"),
        ("records: data, cursor: {path: c, param: wrong}", lambda at: page(at, c=2), "is in a loop"),
        ("records: data, offset: {param: wrong}", page, "is in a loop"),
        ("records: data, cursor: {last: idd, param: after}", page, "has no `idd`"),
        (PAGE, until(4, (404, b"", {})), "answered 404"),
    ],
)
def test_unfamiliar_paging_is_not_the_last_page(pull, source, answer, message):
    with pytest.raises(DqError, match=message):
        pull(source, answer)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"link": [{"relation": "self", "url": "a"}, {"relation": "next", "url": "b"}]}, {}),
        ({"HasMoreOrders": True}, {}),
        ({"moreData": "Y"}, {}),
        ({"queryLocator": "01g-2000"}, {}),
        ({"scroll_param": "abc"}, {}),
        ({"search_after": [1]}, {}),
        ({"pageState": "abc"}, {}),
        ({"pagination": {"older_url": "/o?id=1"}}, {}),
        ({"weiter": "/o?page=2"}, {}),
        ({"page": "1 of 3"}, {}),
        ({"remaining": 4}, {}),
        ({"complete": False}, {}),
        ({"limit_reached": True}, {}),
        ({"resultSetMetaData": {"numRows": 6}}, {}),
        ({"recordsFiltered": 6}, {}),
        ({}, {"X-Pagination": '{"TotalCount": 6}'}),
        ({}, {"CB-AFTER": "1"}),
    ],
    ids=str,
)
def test_a_sign_of_more_needs_no_usual_name(pull, body, headers):
    with pytest.raises(DqError, match=f"(?i)`{next(iter(body | headers))}.*Nothing landed"):
        pull("records: data", lambda at: (200, page(at, **body), headers))


def test_what_only_resembles_a_sign_of_more_is_none(pull):
    body = {"data": SIX, "next_update": "6h", "next_report": "2026-09-02", "next_steps": "Call us", "complete": True}
    body |= {"self": "/o?page=1&offset=0&per_page=50", "quota_remaining": 90, "page": "1 of 1", "sent_after": "x1"}
    body |= {"more_info": True, "remaining": 0, "account": {"cursor_colour": "red"}}
    headers = {"X-Middleware-Next-Id": "", "X-RateLimit-Reset-After": "9"}
    assert pull("records: data", lambda at: (200, body, headers), "from=x1") == SIX
    assert pull("records: data, single_page: true", lambda at: {"data": SIX, "scroll_param": "abc"}) == SIX
    assert pull("records: data", lambda at: {"data": SIX, "scroll_param": "abc", "total": 6}) == SIX


@pytest.mark.parametrize("source", [NEXT, PAGE])
@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"issues": [{"severity": "error"}]}, {}),
        ({"extensions": {"errors": ["x"]}}, {}),
        ({"authenticated": False}, {}),
        ({"backoff": 10}, {}),
        ({"overloaded": True}, {}),
        ({"data": [{"errorCode": "INVALID_SESSION_ID", "message": "Expired"}]}, {}),
        ({}, {"X-Error": "timeout"}),
        ({}, {"Retry-After": "3"}),
    ],
    ids=str,
)
def test_a_failure_needs_no_usual_name(pull, source, body, headers):
    with pytest.raises(DqError, match="answered 200 with an error, 6 times running"):
        pull(source, until(2, (200, {"data": [], "code": 0} | body, headers)))


def test_a_last_page_may_say_what_the_others_did_and_that_it_is_the_last(pull):
    def answer(at):
        end = {"empty": True, "has_previous": True, "endOfData": True} if at == 6 else {}
        return 200, page(at, stats={"failed": 3}, cached=at == 6, **end), {"Retry-After": "1"}

    assert pull(OFFSET, answer) == SIX
    assert pull("records: data", lambda at: {"data": [{"id": 1, "error": "x"}]}) == [{"id": 1, "error": "x"}]


def test_a_first_page_that_fills_the_limit_of_the_query_needs_a_way_onward(pull):
    with pytest.raises(DqError, match="looks full, and has no `Link` header"):
        pull("records: data", page, "per_page=2")
    assert pull(CURSOR, lambda at: {"data": SIX, "c": None}, "per_page=6") == SIX


def test_a_403_that_names_a_wait_is_a_rate_limit(pull, waits):
    used_up = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 300}
    troubles = [(403, b"", used_up), (403, b"", {"Retry-After": 70})]
    assert pull(OFFSET, lambda at: troubles.pop() if troubles else page(at)) == SIX
    assert waits == [70, pytest.approx(290, abs=10)]


MANY = [{"id": number} for number in range(50)]


@pytest.mark.parametrize(("param", "first"), [("page", lambda n: 37 * (int(n) - 1)), ("offset", int), ("skip", int)])
def test_an_api_that_pages_without_a_hint_is_asked_for_more(lab, web, param, first):
    web.answer = lambda request: MANY[first(request.query[param]) if param in request.query else 0 :][:37]
    lab.contract(f"{ORDERS}source: {{url: '{web.url}/o'}}")
    with lab.store() as store, pytest.raises(DqError, match=rf"write `(page|offset): \{{param: {param}\}}`"):
        pulling.pull(store, lab.project.contract("orders"), day(1))
    assert not (lab.root / "landing").exists()


def test_the_largest_count_again_is_taken_for_a_page_size(lab, web):
    def pull(number, count, more=""):
        web.answer = lambda request: MANY[:count]
        lab.contract(f"{ORDERS}source: {{url: '{web.url}/o'{more}}}")
        with lab.store() as store:
            return pulling.pull(store, lab.project.contract("orders"), day(number)).fetched

    assert [pull(1, 37), pull(1, 37), pull(2, 12), pull(3, 12)] == [37, 37, 12, 12]
    with pytest.raises(DqError, match="37 records in one page, as it did for another day"):
        pull(4, 37)
    assert pull(4, 37, ", strict: false") == 37
    assert [pull(5, 30), pull(7, 40)] == [30, 40]
    with pytest.raises(DqError, match=r"exactly 50 records in one page.*`single_page: true`"):
        pull(6, 50)
    assert pull(6, 50, ", single_page: true") == 50


@pytest.mark.parametrize(
    "said", [{"timed_out": True}, {"_shards": {"failed": 2}}, {"status": "PARTIAL_SUCCESS"}, {"jobComplete": False}]
)
def test_a_part_of_a_result_is_an_error_on_any_page(pull, said):
    sound = {"timed_out": False, "_shards": {"total": 5, "failed": 0}, "status": "ok", "jobComplete": True}
    with pytest.raises(DqError, match="200 with an error"):
        pull(OFFSET, lambda at: page(at, **sound | (said if at == 2 else {})))
    assert pull(OFFSET, lambda at: page(at, **sound)) == SIX


def test_a_search_engines_count_and_an_offset_that_is_a_cursor_are_signs_of_more(pull):
    with pytest.raises(DqError, match=r"`hits\.total\.value` says there is more"):
        pull("records: hits.hits", lambda _: {"hits": {"total": {"value": 70, "relation": "eq"}, "hits": SIX}})
    with pytest.raises(DqError, match="the page has `offset`"):
        pull("records: data", lambda _: {"data": SIX, "offset": "itrX/recY"})
    assert pull("records: data", lambda _: {"data": SIX, "offset": 0}) == SIX


TIED = [{"id": number, "t": number // 2} for number in range(6)]


@pytest.mark.parametrize(
    ("source", "answer", "words"),
    [
        ("records: data, total: n", lambda at: page(0, n=2, has_more=True), "`has_more` says there is more"),
        (OFFSET, lambda at: page(at) if at < 2 else (202, {"data": []}, {}), "202 Accepted"),
        (OFFSET, lambda at: page(at, status="ok") if at < 2 else {"data": [], "status": "processing"}, "with an error"),
        (f"{OFFSET}, total: n", lambda at: {"data": SIX[at - (at == 2) :][:2], "n": 6}, "came on two pages"),
        (OFFSET, lambda at: {"data": SIX[at:3][:2]} if at < 3 else (400, b"window too large", {}), "400 Bad Request"),
        (LAST_ID.replace("id", "t"), lambda at: {"data": TIED[2 * at :][:3]}, "the same `t`"),
        (NEXT, lambda at: page(at, **{"next_url" if at else "next": f"?at={at + 2}"}), "has `next_url`"),
    ],
    ids=["a capped total", "202", "still at work", "no order", "too deep", "equal cursors", "another name for next"],
)
def test_records_that_fall_between_or_beyond_the_pages_are_missed(pull, source, answer, words):
    with pytest.raises(DqError, match=words):
        pull(source, answer)
