"""Whether a JSON file's records are inside an object, and what else that object says."""

import re
from collections import Counter
from typing import NamedTuple

from dq_assets.contract.naming import names_an_id, names_the_sending, words
from dq_assets.readers.envelope import DEEPEST, OF_THE_ANSWER, Member, members
from dq_assets.readers.json_array import Cursor
from dq_assets.readers.model import Unreadable
from dq_assets.readers.text import Text
from dq_assets.sources.api import facts

SAMPLE_OBJECTS = 5
_USUAL = {"data", "results", "items", "records", "rows", "value", "values", "hits", "entries", "content"}
_ABOUT_RECORDS = {"included", "includes", "columns", "fields", "headers", "facets", "filters"}
_HOLDERS = {"store", "shop", "site", "branch", "account", "merchant", "location", "region", "tenant", "company", "year"}
_TOTALS = {"total", "totals", "sum", "count"}


class Envelope(NamedTuple):
    # The path of the list of records. It is empty for a page that shows none.
    records: str
    # The paths of other values that say something about each of them, such as a store.
    shared: list[str]
    other_lists: list[str]


def find_envelope(text: Text) -> Envelope | None:
    """None for JSON whose objects are themselves records, such as orders with their lines."""
    lists, values, objects = Counter[str](), dict[str, str](), 0
    try:
        with text.open() as stream:
            cursor = Cursor(stream)
            while objects < SAMPLE_OBJECTS and cursor.take("{"):
                objects += 1
                for member in members(cursor, lambda path: path.count(".") < DEEPEST):
                    if not member.is_item:
                        values[member.path] = member.text
                    elif _is_a_record(member):
                        lists[member.path] += 1
    except Unreadable:
        return Envelope("", [], [])
    ranked = sorted(lists, key=lambda path: (_last(path) not in _USUAL, -lists[path]))
    records = ranked[0] if ranked else ""
    beside = [path for path, value in values.items() if value != "[]"]
    own = [path for path in beside if not _is_of_the_answer(path, records)]
    if any(_is_a_records_own(path, values[path]) for path in own if "." not in path):
        return None
    # Several objects in a file are pages only if they say so, or say nothing.
    pages = any(facts.is_paging(_last(path)) for path in beside) or {*beside} <= {"status", "ok", "success"}
    if objects > 1 and (own or not pages):
        return None
    around = {records.rsplit(".", depth)[0] for depth in range(1, records.count(".") + 1)} | {""}
    # The gate takes a nested object whole.
    return Envelope(records, list(dict.fromkeys(_outermost(path, around) for path in own)), ranked[1:])


def agreed_path(envelopes: list[Envelope | None]) -> str | None:
    """Of a feed's JSON files. A file that has a single record looks more like an envelope than the others do."""
    paths = Counter(envelope.records for envelope in envelopes if envelope and envelope.records)
    return paths.most_common(1)[0][0] if paths.total() > 10 * envelopes.count(None) else None


def _last(path: str) -> str:
    return facts.word_of(path.rpartition(".")[2])


def _is_a_record(item: Member) -> bool:
    """An array among `rows` is one too, though the reader will refuse it for having no names."""
    name = _last(item.path)
    if name in _ABOUT_RECORDS or _is_of_the_answer(item.path.rpartition(".")[2], ""):
        return False
    return item.text.startswith("{") or (item.text.startswith("[") and name in _USUAL)


def _is_a_records_own(key: str, value: str) -> bool:
    """An id or a figure, which would be lost with an empty list and repeated with a long one. A store's id is not."""
    if names_an_id(key):
        return not words(key) & _HOLDERS
    return bool(re.match("-?[0-9]", value)) and not words(key) & _HOLDERS


def _outermost(path: str, around: set[str]) -> str:
    while (parent := path.rpartition(".")[0]) not in around:
        path = parent
    return path


def _is_of_the_answer(path: str, records: str) -> bool:
    fact = facts.as_count_of(records, facts.Fact(path, facts.word_of(path.rpartition(".")[2]), None))
    if path.startswith(f"{records.partition('.')[0]}."):
        path = path.partition(".")[2]
    return bool(facts.is_paging(fact.word) or words(path) & (OF_THE_ANSWER | _TOTALS) or names_the_sending(path))
