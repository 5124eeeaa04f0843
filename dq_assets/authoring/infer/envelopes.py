"""Whether a JSON file's records are inside an object, and what else that object says."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from dq_assets.contract.naming import names_a_source, names_an_id, names_the_sending, words
from dq_assets.readers.envelope import DEEPEST, Member, is_about_the_answer, members, objects
from dq_assets.readers.json_array import Cursor
from dq_assets.readers.model import Unreadable
from dq_assets.readers.text import Text
from dq_assets.sources.api import facts, hints

SAMPLE_OBJECTS = 5
# A smaller number may equal the length of a list by chance, or count an order's lines.
LEAST_COUNTED = 10
_USUAL = {"data", "results", "items", "records", "rows", "value", "values", "hits", "entries", "content"}
_ABOUT_RECORDS = {"included", "includes", "columns", "fields", "headers", "facets", "filters"}
_STATUS = {"status", "success", "ok"}
# A key that has only such words is about the answer.
_OF_THE_ANSWER = _STATUS | {"message", "code", "object", "kind", "etag", "url", "uri", "path", "self", "api", "version"}
_OF_THE_ANSWER |= {"page", "current", "first", "last", "previous", "prev", "before", "after", "link", "delta"}
_OF_THE_ANSWER |= {"odata", "context", "took", "timed", "out", "generated", "at", "request", "trace", "id"}
_OF_THE_ANSWER |= {"expand", "empty", "relation"}
# Such a word alone may as well be an order's.
_UNSURE = {"total", "count", "size", "first", "last", "done", "limit", "top", "token", "pages", "next"}
_OF_PAGES = (facts.MORE, facts.NEXT, facts.PAGES, facts.SIZE)


class Envelope(NamedTuple):
    # The path of the likeliest list of records. It is empty if there is none.
    records: str = ""
    # Whether each object seems to be a record itself, such as an order with its lines.
    is_record: bool = False
    # The paths of other values that say something about each of the list's records, such as a store.
    shared: tuple[str, ...] = ()
    other_lists: tuple[str, ...] = ()
    objects: int = 0


def find_envelope(text: Text) -> Envelope:
    lists, values, count = Counter[str](), dict[str, str](), 0
    try:
        with text.open() as stream:
            for _ in islice(objects(cursor := Cursor(stream)), SAMPLE_OBJECTS):
                count += 1
                for member in members(cursor, lambda path: path.count(".") < DEEPEST):
                    if not member.is_item:
                        values[member.path] = member.text
                    elif _is_a_record(member):
                        lists[member.path] += 1
    except Unreadable:
        return Envelope()
    records, *others = sorted(lists, key=lambda path: (_last(path) not in _USUAL, -lists[path])) or [""]
    around = {records.rsplit(".", depth)[0] for depth in range(1, records.count(".") + 1)} | {""}
    said = {path: _word(path, records) for path, value in values.items() if value not in ("[]", "{}")}
    paging = {word for path, word in said.items() if facts.is_paging(word) and _is_near(path, around)}
    own = [path for path, word in said.items() if not (facts.is_paging(word) or _is_of_the_answer(path))]
    figures = [path for path in own if _is_a_records_own(path, values[path])]
    is_record = bool(figures) or (count > 1 and not (paging and not own) and not {*said} <= _STATUS)
    counts = {values[path] for path, word in said.items() if word in ("total", "count")}
    is_counted = bool(paging - _UNSURE) or (lists[records] >= LEAST_COUNTED and str(lists[records]) in counts)
    # An order may have an `item_count` or a `cart_token`, so beside an id only a way to other pages counts.
    has_id = any(names_an_id(path.rpartition(".")[2]) and _is_near(path, around) for path in figures)
    leads_on = any(kind.fullmatch(word) for word in paging - _UNSURE for kind in _OF_PAGES)
    # An order may be `paid` or a `success`, but only an answer is `OK`.
    is_answer = count == 1 and any(said[path] == "status" and values[path].upper() == '"OK"' for path in said)
    if leads_on or (is_counted and not has_id) or (is_answer and all(values[path][0] == '"' for path in figures)):
        # On a page, those are its position or the answer's id.
        own, is_record = [path for path in own if path not in figures], count > 1 and len(own) > len(paging)
    # The gate takes a nested object whole.
    shared = dict.fromkeys(_outermost(path, around) for path in own)
    return Envelope(records, is_record, tuple(shared), tuple(others), count)


def agreed_path(envelopes: list[Envelope]) -> str | None:
    """Of a feed's JSON files. A file that has a single record looks more like an envelope than the others do."""
    paths = Counter(envelope.records for envelope in envelopes if envelope.records and not envelope.is_record)
    return paths.most_common(1)[0][0] if paths.total() > 10 * sum(each.is_record for each in envelopes) else None


def _last(path: str) -> str:
    return facts.word_of(path.rpartition(".")[2])


def _word(path: str, records: str) -> str:
    """Elasticsearch has its count in `total.value`."""
    return facts.as_count_of(records, facts.Fact(path, _last(path.removesuffix(".value")), None)).word


def _is_near(path: str, around: set[str]) -> bool:
    return path.rpartition(".")[0] in around or is_about_the_answer(path)


def _is_a_record(item: Member) -> bool:
    """An array among `rows` is one too, though the reader will refuse it for having no names."""
    name = _last(item.path)
    if name in _ABOUT_RECORDS or is_about_the_answer(item.path):
        return False
    return item.text.startswith("{") or (item.text.startswith("[") and name in _USUAL)


def _is_a_records_own(path: str, value: str) -> bool:
    """An id or a figure, which would be lost with an empty list and repeated with a long one. A store's id is not."""
    key = path.rpartition(".")[2]
    is_figure = bool(re.fullmatch(r'-?[0-9].*|"-?[0-9]+\.[0-9]{2}"', value)) and not words(key) & {"year", "total"}
    return (is_figure or (names_an_id(key) and not words(key) & {"code", "name"})) and not names_a_source(path)


def _outermost(path: str, around: set[str]) -> str:
    while (parent := path.rpartition(".")[0]) not in around:
        path = parent
    return path


def _is_of_the_answer(path: str) -> bool:
    key = path.rpartition(".")[2]
    if is_about_the_answer(path) or names_the_sending(key) or hints.names_a_cursor(key):
        return True
    return words(key) <= _OF_THE_ANSWER and words(key) != {"id"} and not names_a_source(path)
