"""Seven records exist, three to a page. Each guard has APIs that it stops, and APIs like them that it lets through."""

import itertools
import json
import re
from functools import cache, partial

import httpx
import pytest

from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from dq_assets.pipeline import pulling
from dq_assets.sources.api import lasting, pull_day, wording
from tests.lab import ORDERS, day

ALL = [{"id": number} for number in range(7)]
HOME, OTHER = "http://127.0.0.1:1/o", "http://127.0.0.1:2/o"
CURSOR, OFFSET, PAGE = "cursor: {path: c, param: at}", "offset: {param: at}", "page: {param: at, start: 0}"
ONE = "timeout_seconds: 30"


def text(source):
    return f"{ORDERS}source: {{url: '{HOME}', records: data, {source}}}"


contract = cache(lambda source: parse_contract(text(source)))


class Api:
    """`answer` takes the value of `at`, and gives a body or a tuple of status, body and headers."""

    def __init__(self, root):
        self.root, self.answer, self.requests = root, None, []

    def respond(self, request):
        self.requests.append(request)
        answer = self.answer(int(request.url.params.get("at", 0)))
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        return httpx.Response(status, json=body, headers=headers)

    def pull(self, source, answer):
        self.answer = answer
        pull_day(self.root, contract(source), day(1), self.root / "pull", lambda text: None)
        folder = self.root / f"landing/orders/{day(1)}"
        records = list(map(json.loads, (folder / "records.jsonl").read_text().splitlines()))
        manifest = self.root / f"manifests/orders/{day(1)}.json"
        assert json.loads(manifest.read_text())["files"][0]["rows"] == len(records)
        return records

    def refuses(self, source, answer, words):
        with pytest.raises(DqError) as caught:
            self.pull(source, answer)
        assert re.search(words, caught.value.with_values), caught.value.with_values
        assert not (self.root / "landing").exists()


@pytest.fixture
def api(tmp_path, monkeypatch, waits):
    api = Api(tmp_path)
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(api.respond)))
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    return api


def rows(at, end=7, **more):
    return {"data": ALL[:end][at : at + 3], **more}


def until(end, then, **more):
    return lambda at: then if at >= end else rows(at, end, c=at + 3, **more)


def refusal(words, status=400):
    return status, {"error": {"message": words}}, {}


WINDOW = refusal("Result window is too large")


@pytest.mark.parametrize("source", [OFFSET, f"{OFFSET}, total: total.value"])
def test_a_count_that_is_a_lower_bound(api, source):
    capped = {"value": 6, "relation": "gte"}
    api.refuses(source, until(6, WINDOW, total=capped), "400 Bad Request: .*Result window.* will not page so far")
    api.refuses(source, until(6, {"data": []}, total=capped), "stopped counting at 6, so it has more")
    assert api.pull(source, lambda at: rows(at, total=capped)) == ALL
    assert api.pull(source, until(6, WINDOW, total={"value": 6, "relation": "eq"})) == ALL[:6]


def test_a_window_is_the_end_only_after_a_short_page(api):
    source = f"{OFFSET}, total: n"
    api.refuses(source, until(6, WINDOW, n=6), "Result window")
    assert api.pull(source, until(7, WINDOW, n=7)) == ALL
    assert api.pull(source, until(6, refusal("offset too large"), n=6)) == ALL[:6]


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ({"status": "OK"}, {"status": "UNKNOWN"}, "`status`: UNKNOWN"),
        ({"code": 1000}, {"code": 1017}, "`code`: 1017"),
        ({"status": 1}, {"status": 0}, "`status`: 0"),
        ({"ret": 0, "msg": "ok"}, {"ret": -1, "msg": "ok"}, "`ret`: -1"),
        ({"verdict": "Success"}, {"verdict": "Nope"}, "`verdict`: Nope"),
        ({"base": {"status_code": 0}}, {"base": {"status_code": 7}}, r"`base\.status_code`: 7"),
        ({"hasError": False}, {"hasError": True}, "`hasError`: true"),
        ({"succeeded": True}, {"succeeded": False}, "`succeeded`: false"),
        ({"message": None}, {"message": "No more requests today"}, "No more requests today"),
        ({}, {"hint": "Cursor unbekannt"}, "`hint`: Cursor unbekannt"),
        ({}, {"message": "No data", "detail": "The shard is down"}, "The shard is down"),
        ({"status": "ok"}, {"status": "degraded", "data": ALL[3:4]}, "`status`: degraded"),
    ],
    ids=str,
)
def test_a_changed_status_is_an_error(api, good, bad, words):
    api.refuses(CURSOR, until(3, {"data": []} | bad, **good), f"answered 200 with .*{words}.*6 times running")
    assert api.pull(CURSOR, until(7, {"data": []} | good, **good)) == ALL


@pytest.mark.parametrize(
    ("good", "last"),
    [
        (
            {"request_id": "a1", "took": 0, "page": 1, "on": "Sat, 02 Jan", "cached": True, "empty": False},
            {"request_id": "b2", "took": 9, "page": 2, "on": "Sun, 03 Jan", "cached": False, "empty": True},
        ),
        ({"message": "Page 1, in 12 ms"}, {"message": "Page 2, in 3.5 ms"}),
        ({"status": "OK"}, {"status": "ZERO_RESULTS"}),
        ({"code": 0, "msg": "success"}, {"code": 1002, "msg": "No more records."}),
        ({"message": "Found 3 orders"}, {"message": "No orders found for this date"}),
        ({"state": "more"}, {"state": "complete"}),
        ({"messages": [{"text": "hello there"}], "success_count": 3}, {"messages": [], "success_count": 0}),
        ({}, {"message": "End of results", "data": None}),
        ({}, {"previous": "/o?at=0", "sync_token": "x9"}),
        ({"total": 3}, {"total": 3, "message": "Keine weiteren Daten"}),
    ],
    ids=str,
)
def test_other_changes_are_none(api, good, last):
    assert api.pull(CURSOR, until(3, {"data": []} | last, **good)) == ALL[:3]


GOOD, UNKNOWN = {"success": True, "code": 0, "message": "Success"}, "Ei tietoja"


def ends(end, **last):
    return until(end, {"data": []} | GOOD | last, **GOOD)


@pytest.mark.parametrize(("source", "end"), [(CURSOR, 6), (CURSOR, 7), (OFFSET, 7), (OFFSET, 2)])
def test_unknown_words_are_no_end_until_the_contract_says_so(api, source, end):
    stated = f"{source}, end_message: ei tietoja"
    api.refuses(source, ends(end, message=UNKNOWN), f"{UNKNOWN}.*put its words in `source.end_message`")
    api.refuses(stated, ends(end, message="Palvelu ruuhkautunut"), "Palvelu ruuhkautunut")
    api.refuses(stated, ends(end, message="Invalid API key"), "Invalid API key")
    assert api.pull(stated, ends(end, message=f"{UNKNOWN}.", code=9, success=False)) == ALL[:end]
    assert api.pull(f"{source}, strict: false", ends(end, message=UNKNOWN)) == ALL[:end]


@pytest.mark.parametrize("more", [{"has_more": True}, {"total": 9}, {"limit": 2}, {"next": "?at=2"}], ids=str)
def test_a_page_that_may_not_be_the_last_excuses_no_message(api, more):
    api.refuses(OFFSET, until(2, {"data": [], "message": UNKNOWN}, **more), UNKNOWN)


@pytest.mark.parametrize(
    "message",
    [
        "Data not found",
        "Orders not found",
        "No orders placed yet",
        "Result is empty",
        "Empty result set",
        "Keine Daten",
    ],
)
def test_no_data_after_a_full_page(api, message):
    assert api.pull(CURSOR, ends(6, message=message)) == ALL[:6]


@pytest.mark.parametrize(
    "message", ["No resources available", "No data for invalid API key", "No executors found", "No data for tenant"]
)
def test_a_new_code_after_a_full_page_needs_words_beyond_doubt(api, message):
    api.refuses(CURSOR, ends(6, code=1007, message=message), f"`code`: 1007, `message`: {message}")


def test_a_new_code_with_words_about_the_records(api):
    assert api.pull(CURSOR, ends(6, code=1007, message="No data for the given date")) == ALL[:6]
    assert api.pull(CURSOR, ends(7, code=1007, message="No orders found")) == ALL
    assert wording.is_end("No orders found", wording.names_in("v1/orders"), beyond_doubt=True)


@pytest.mark.parametrize(("source", "count"), [(f"{OFFSET}, total: n", "n"), (CURSOR, "total")])
def test_no_records_with_a_total_of_0_is_an_empty_day(api, source, count):
    def pull(**page):
        api.answer = lambda at: {"data": []} | GOOD | page
        return pull_day(api.root, contract(source), day(1), api.root / "pull", print, 7, good).fetched

    api.answer = lambda at: rows(at, c=at < 6 and at + 3, **GOOD, **{count: 7})
    good = lasting(pull_day(api.root, contract(source), day(1), api.root / "pull", print).statuses)
    assert pull(message="No refunds found", code=7, **{count: 0}) == 0
    for page in ({"message": UNKNOWN, count: 0}, {"message": "Invalid token", count: 0}, {"code": 9, count: 0}):
        with pytest.raises(DqError, match="its good pages lack"):
            pull(**page)


def test_a_total_of_0_beside_records_is_no_count(api):
    api.refuses(OFFSET, lambda at: rows(at, 6, total=0 if at else 7), "`total` on an earlier page counted 7")
    for source in (OFFSET, f"{OFFSET}, total: total"):
        assert api.pull(source, lambda at: rows(at, total=0 if at else 7)) == ALL


def test_a_refusal_after_an_only_page_that_meets_its_count(api):
    def answer(then, **more):
        return lambda at: then if at else rows(0, **more)

    missing = 404, {"detail": "Invalid page."}, {}
    api.refuses(PAGE, answer(missing, count=4, next=None), "404")
    api.refuses(PAGE, answer(missing, count=3, limit=3), "404")
    api.refuses(PAGE, answer(refusal("Quota used up", 404), count=3, next=None), "Quota")
    api.refuses(PAGE, lambda at: rows(0, count=3), "is in a loop")
    assert api.pull(PAGE, answer(missing, count=3)) == ALL[:3]
    assert api.pull(PAGE, answer(missing, count=3, limit=3, next=None)) == ALL[:3]


def test_a_sync_token_is_no_cursor(api):
    api.refuses(CURSOR, lambda at: rows(0, nextSyncToken="s", nextPageToken="p"), "has `nextPageToken`")
    assert api.pull(CURSOR, lambda at: rows(0, nextSyncToken="s", maxResults=3)) == ALL[:3]


def test_a_failed_probe_of_page_0_that_the_pull_can_do_without(api):
    def answer(end, zero="", **more):
        return lambda at: rows(3 * at - 3, end, **more) if at else refusal(zero, 500)

    source = "page: {param: at}"
    api.refuses(source, answer(2, count=2), "asked for `at=0`")
    api.refuses(source, lambda at: rows(3 * at, 5, total=len(ALL[3 * at : 5][:3])), "counts from 0")
    assert api.pull(source, answer(2, total=2)) == ALL[:2]
    assert api.pull(source, answer(0, total=0)) == []
    assert api.pull(source, answer(7, total_pages=3)) == ALL
    assert api.pull(source, answer(7, "OFFSET must not be negative")) == ALL
    assert api.pull(f"{source}, strict: false", answer(7)) == ALL


def test_an_api_that_answers_500_to_any_unknown_parameter(api):
    eleven = [{"id": number} for number in range(11)]

    def answer(fails):
        return lambda at: refusal("", 500) if fails(api.requests[-1].url.params) else {"data": eleven}

    api.refuses(ONE, answer(lambda query: "page" in query), "asked for `page=2`")
    api.refuses(ONE, answer(lambda query: True), "asked for `page=2`")
    assert api.pull(ONE, answer(bool)) == eleven


def test_a_first_page_is_compared_with_another_day(api, lab):
    lab.contract(text(ONE))
    with lab.store() as store:

        def pull(number, **page):
            api.answer = lambda at: page
            return pulling.pull(store, store.project.feeds["orders"], day(number)).fetched

        assert pull(1, data=ALL, status="OK", message="Orders of Sunday") == 7
        assert pull(2, data=[], status="OK", message="Orders of Monday") == 0
        with pytest.raises(DqError, match="a status or message that its good pages lack"):
            pull(3, data=[], status="OVER_QUERY_LIMIT")


@pytest.mark.parametrize(
    ("source", "answer", "words"),
    [
        (OFFSET, lambda at: rows(at, 6, **({} if at else {"total": 7})), "`total` on an earlier page counted 7 rec"),
        (OFFSET, lambda at: rows(at, 6, **({} if at else {"pages": 3})), "`pages` on an earlier page counted 3 pages"),
        (OFFSET, until(6, {"data": [], "count": 0}, count=7), "`count` on an earlier page counted 7"),
        (CURSOR, until(3, {}, total=7), "`total` on an earlier page counted 7"),
        (CURSOR, until(3, (204, None, {}), has_more=True), "`has_more` on the page before said there is more"),
        (f"{CURSOR}, has_more: m", until(3, {"data": []}, m=True), "`m` on the page before said there is more"),
        (OFFSET, lambda at: refusal("", 404) if at > 4 else rows(at, 5, **({} if at else {"total": 7})), "404"),
        (OFFSET, lambda at: rows(at - (at == 3), total=7), "A record came on two pages"),
        (OFFSET, lambda at: rows(at + bool(at), total=6 if at else 7), "count fell during the pull"),
        (f"{PAGE}, total: n", lambda at: rows(3 * at + bool(at), n=6 if at else 7), "count fell during the pull"),
    ],
)
def test_what_earlier_pages_said_is_kept(api, source, answer, words):
    api.refuses(source, answer, words)


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (OFFSET, lambda at: rows(at, **({} if at else {"total": 7, "pages": 3}))),
        (OFFSET, until(7, {"data": [], "total": 0}, total=7)),
        (OFFSET, lambda at: rows(at, total=7 - at)),
        (OFFSET, lambda at: rows(at, total=len(ALL[at : at + 3]))),
        (OFFSET, lambda at: rows(at, total=min(at + 4, 7))),
        (CURSOR, lambda at: rows(at, c=at < 6 and at + 3, total=7 if at else 8)),
        (CURSOR, until(7, {"data": [], "has_more": False}, has_more=True)),
        (CURSOR, until(7, (204, None, {}), has_more=True, total=7)),
        (CURSOR, lambda at: rows(at, c=at + 3, has_more=True) if at < 6 else rows(at)),
    ],
)
def test_counts_and_flags_that_promise_no_more_than_came(api, source, answer):
    assert api.pull(source, answer) == ALL


def test_a_promise_outlasts_an_interruption(api):
    api.refuses(OFFSET, until(3, (503, {}, {}), total=7), "503")
    api.refuses(OFFSET, lambda at: rows(at + 1, total=6), "count fell during the pull")


@pytest.mark.parametrize(
    ("status", "body", "headers", "words"),
    [
        (200, {}, {"X-Acme-Continuation": "k"}, "its `x-acme-continuation` header"),
        (200, {}, {"X-Next-Page": "2"}, "its `x-next-page` header"),
        (200, {}, {"X-Cursor": "k"}, "its `x-cursor` header"),
        (200, {}, {"X-Pagination-Page-Count": "2"}, "`x-pagination-page-count` says"),
        (200, {}, {"X-WP-Total": "9"}, "`x-wp-total` says"),
        (206, {}, {}, "206 Partial Content"),
        (200, {"numberMatched": 9}, {}, "`numberMatched` says"),
        (200, {"totalItemCount": 9}, {}, "`totalItemCount` says"),
        (200, {"scroll": {"page": 1, "has_more_page": True}}, {}, "`scroll.has_more_page` says"),
        (200, {"meta": {"last_page": 2}}, {}, "`meta.last_page` says"),
        (200, {"warnings": [{"text": "The result set has been truncated"}]}, {}, "`warnings` says"),
        (200, {"note": "Showing the first 7 rows"}, {}, "`note` says"),
    ],
    ids=str,
)
def test_signs_of_more_with_no_paging_set(api, status, body, headers, words):
    api.refuses(ONE, lambda at: (status, {"data": ALL} | body, headers), words)


@pytest.mark.parametrize(
    ("status", "body", "headers"),
    [
        (200, {}, {"X-Next-Page": "", "X-WP-Total": "7", "X-WP-TotalPages": "1", "X-Cursor": "k"}),
        (200, {}, {"X-RateLimit-Total": "99", "X-Query-Count": "99", "X-Cost-Total": "99", "X-CSRF-Token": "k"}),
        (206, {}, {"Content-Range": "0-6/7"}),
        (200, {"numFound": 7, "nextCursorMark": "k", "meta": {"last_page": 1}}, {}),
        (200, {"next_update": "soon", "total_amount": 99, "owner": {"cards": [1], "has_more": True}}, {}),
        (200, {"warnings": ["Long names are truncated", "Limited to 500 rows"], "note": "No more data available"}, {}),
    ],
    ids=str,
)
def test_what_only_resembles_a_sign(api, status, body, headers):
    assert api.pull(ONE, lambda at: (status, {"data": ALL} | body, headers)) == ALL


def test_a_probe_that_is_throttled_is_asked_again(api):
    troubles = [refusal("slow down", 429), {"data": [], "error": "busy"}]
    api.refuses("page: {param: at}", lambda at: troubles.pop() if troubles and not at else rows(3 * at), "from 0")


@pytest.mark.parametrize("failure", [refusal("", 500), refusal("Quota used up", 403), {"error": "busy"}], ids=str)
def test_a_probe_that_keeps_failing_proves_nothing(api, failure):
    def answer(at, **more):
        return rows(3 * at - 3, **more) if at else failure

    api.refuses("page: {param: at}", answer, r"asked for `at=0` to check .* write `page: \{param: at, start: 1\}`")
    assert api.pull("page: {param: at, start: 1}", answer) == ALL
    assert api.pull("page: {param: at}", partial(answer, total=7)) == ALL


@pytest.mark.parametrize("zero", [refusal("no"), refusal("Bad signature", 403), {"error": "Invalid page"}], ids=str)
def test_ways_to_have_no_page_zero(api, zero):
    assert api.pull("page: {param: at}", lambda at: rows(3 * at - 3) if at else zero) == ALL


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        (lambda at: rows(3 * at), "page: {param: at, start: 0}"),
        (lambda at: rows(3 * max(at - 1, 0)), "page: {param: at, start: 1}"),
        (lambda at: rows(max(at - 1, 0)), "offset: {param: at, start: 1}"),
        (lambda at: rows(max(at - 1, 0), total=7), "offset: {param: at, start: 1}"),
    ],
)
def test_an_offset_that_counts_otherwise(api, answer, right):
    api.refuses(OFFSET, answer, re.escape(f"write `{right}`"))
    assert api.pull(right, answer) == ALL


def test_offsets_that_only_resemble_those(api):
    twice, clock = ALL[:3] + ALL[2:], itertools.count()
    assert api.pull(OFFSET, lambda at: {"data": twice[at : at + 3]}) == twice
    assert api.pull(OFFSET, lambda at: rows(at // 3 * 3)) == ALL
    assert api.pull(OFFSET, lambda at: refusal("Not a multiple of 3") if at == 1 else rows(at)) == ALL
    stamped = api.pull(OFFSET, lambda at: {"data": [record | {"t": next(clock)} for record in ALL[at : at + 3]]})
    assert stamped == [{"id": number, "t": number} for number in range(7)]


def test_an_empty_page_from_a_host_that_got_no_token(api):
    def answer(end, query=""):
        return lambda at: rows(at, end, next=f"{OTHER}?at={at + 3}{query}" if at < end else None)

    source = "next: next, headers: {X-Key: k}"
    api.refuses(source, answer(3), "127.0.0.1:2/o gave no records after 3 records, .* sent no token")
    assert api.pull(source, answer(7)) == ALL
    assert api.pull(source, answer(3, "&Signature=s")) == ALL[:3]
    assert api.pull("next: next, headers: {Accept: x}", answer(3)) == ALL[:3]


@pytest.mark.parametrize(
    ("source", "pages"),
    [
        (PAGE, {0: (ALL[:3], "?at=1"), 1: ([], "?at=2"), 2: ([], 3), 3: (ALL[3:], None)}),
        (OFFSET, {0: (ALL[:3], "?at=3"), 3: ([], "?at=6"), 6: (ALL[3:], None)}),
        ("cursor: {last: id, param: at}", {0: (ALL[:3], "?at=2"), 2: ([], "?at=9"), 9: (ALL[3:], None)}),
    ],
)
def test_an_empty_page_that_links_on_is_passed(api, source, pages):
    assert api.pull(source, lambda at: dict(zip(["data", "next"], pages.get(at, ([], None)), strict=True))) == ALL


def test_links_that_never_end(api):
    assert api.pull(PAGE, lambda at: rows(3 * at, next=f"?at={at + 1}")) == ALL
    assert len(api.requests) == 3 + 20 + 1
    assert api.pull(PAGE, lambda at: rows(3 * at, next=f"?at={at + 1}", total=7)) == ALL
    assert len(api.requests) == 24 + 4


def test_a_long_gap_is_no_end(api):
    def sparse(last):
        pages = {0: ALL[:3], last: ALL[3:]}
        return lambda at: {"data": pages.get(at, []), "next": f"?at={at + 1}" if at < last else None}

    api.refuses(PAGE, sparse(300), "200 pages in a row were empty")
    assert api.pull(PAGE, sparse(60)) == ALL


@pytest.mark.parametrize(
    ("more", "answer", "is_end"),
    [
        ({}, refusal("User request limit reached"), False),
        ({}, refusal("Invalid access token"), False),
        ({}, refusal("The export has expired", 404), False),
        ({}, refusal("The ledger is locked"), False),
        ({"next": "?at=3"}, refusal("", 404), False),
        ({"next": "?at=3"}, refusal("Invalid page.", 404), True),
        ({}, refusal("Bad Request"), True),
        ({}, refusal("No more records", 422), True),
        ({}, (400, {"at": ["must be at most 2"], "is_transient": False}, {}), True),
        ({"total": 7}, refusal("Ungültig"), True),
    ],
    ids=str,
)
def test_a_refusal_after_a_short_page(api, more, answer, is_end):
    def pages(at):
        return rows(3 * at, **more) if at < 3 else answer

    if is_end:
        assert api.pull(PAGE, pages) == ALL
    else:
        api.refuses(PAGE, pages, f"answered {answer[0]} .*{answer[1]['error']['message']}")


@pytest.mark.parametrize("state", [{"status": "IN_PROGRESS"}, {"percent_complete": 60}], ids=str)
def test_a_report_that_is_still_being_made_does_not_land(api, state):
    api.refuses(OFFSET, lambda at: rows(at, **state), "answered 200 with an error")
    assert api.pull(OFFSET, lambda at: rows(at, status="DONE", percent_complete=100)) == ALL


def pushed_on(at):
    """A new record comes to stand first once the first page has been fetched."""
    return {"data": ALL[max(at - 1, 0) : 6][:3]}


def test_pages_that_overlap_land_only_under_a_key(api):
    keyless = parse_contract(
        f"name: orders\ncolumns: {{id: integer}}\nsource: {{url: '{HOME}', records: data, {PAGE}}}"
    )
    api.answer = lambda at: pushed_on(3 * at)
    with pytest.raises(DqError, match="would be published twice"):
        pull_day(api.root, keyless, day(1), api.root / "pull", lambda text: None)
    assert api.pull(PAGE, api.answer) == [*ALL[:3], *ALL[2:6]]


def test_a_record_that_comes_again_out_of_turn_shows_that_the_order_changed(api):
    pages = [ALL[:3], [ALL[3], ALL[1], ALL[5]], []]
    api.refuses(PAGE, lambda at: {"data": pages[at]}, "another record may have been skipped")


@pytest.mark.parametrize("said", [{"first": False}, {"meta": {"hasPreviousPage": True}}])
def test_a_first_page_that_says_it_is_not(api, said):
    source = "page: {param: at, start: 1}"
    api.refuses(source, lambda at: {"data": ALL[3 * at :][:3]} | said, "counts from 0")
    assert api.pull(source, lambda at: {"data": ALL[3 * max(at - 1, 0) :][:3]} | said) == ALL


def test_cursors_for_both_ends_of_a_page_promise_no_other(api):
    api.refuses("next: paging.next", lambda at: {"data": ALL, "paging": {"cursors": {"after": "b"}}}, "cursors.after")
    ends = {"cursors": {"before": "a", "after": "b"}}
    assert api.pull("next: paging.next", lambda at: {"data": ALL, "paging": ends}) == ALL


def test_a_lone_record_in_the_place_of_a_list_is_named(api):
    api.refuses(PAGE, lambda at: {"data": ALL[0]}, "an object at `data`, and no list")
