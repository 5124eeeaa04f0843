"""Whether a JSON file's records are inside an object, and what else that object says."""

import re
from collections import Counter
from typing import NamedTuple

from dq_assets.contract.naming import names_an_id, names_the_sending, words
from dq_assets.readers.envelope import DEEPEST, OF_THE_ANSWER, members
from dq_assets.readers.json_array import Cursor
from dq_assets.readers.model import Unreadable
from dq_assets.readers.text import Text
from dq_assets.sources.api import facts

SAMPLE_OBJECTS = 5
_LINES = re.compile("(order|line|invoice)?(lines|items)|positions|products")


class Envelope(NamedTuple):
    # The path of the longest list of objects.
    records: str
    # The paths of other values that say something about each of them, such as a store.
    shared: list[str]
    other_lists: list[str]


def find_envelope(text: Text) -> Envelope | None:
    """An object with an id of its own is a record, such as an order with its lines. So are several with own values."""
    lists, values, objects = Counter[str](), dict[str, str](), 0
    try:
        with text.open() as stream:
            cursor = Cursor(stream)
            while objects < SAMPLE_OBJECTS and cursor.take("{"):
                objects += 1
                for member in members(cursor, lambda path: path.count(".") < DEEPEST):
                    if not member.is_item:
                        values[member.path] = member.text
                    elif member.text.startswith("{") and not _is_of_the_answer(member.path.rpartition(".")[2], ""):
                        lists[member.path] += 1
    except Unreadable:
        return None
    if not lists:
        return None
    records, *others = (path for path, _ in lists.most_common())
    around = {records.rsplit(".", depth)[0] for depth in range(1, records.count(".") + 1)} | {""}
    own = [path for path in values if path not in lists and not _is_of_the_answer(path, records)]
    if own and (objects > 1 or any(_names_one_record(path, records) for path in own)):
        return None
    # The gate takes a nested object whole.
    shared = (path if path.rpartition(".")[0] in around else _outermost(path, around) for path in own)
    return Envelope(records, [path for path in dict.fromkeys(shared) if values.get(path) != "[]"], others)


def _outermost(path: str, around: set[str]) -> str:
    while (parent := path.rpartition(".")[0]) not in around:
        path = parent
    return path


def _is_of_the_answer(path: str, records: str) -> bool:
    fact = facts.as_count_of(records, facts.Fact(path, facts.word_of(path.rpartition(".")[2]), None))
    if path.startswith(f"{records.partition('.')[0]}."):
        path = path.partition(".")[2]
    return bool(facts.is_paging(fact.word) or words(path) & OF_THE_ANSWER or names_the_sending(path))


def _names_one_record(path: str, records: str) -> bool:
    is_id = names_an_id(path) and "." not in path
    return is_id and (path.lower() == "id" or bool(_LINES.fullmatch(facts.word_of(records))))
