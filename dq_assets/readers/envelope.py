"""Records inside a JSON object, such as `{"count": 2, "orders": […]}`, as when an API's pages are saved."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dq_assets.contract.naming import fold
from dq_assets.readers import limits
from dq_assets.readers.json_array import Cursor, items, outer_places, write_lines
from dq_assets.readers.json_record import Malformed, Pairs, parse
from dq_assets.readers.model import Loaded, Page, Unreadable
from dq_assets.readers.names import Names, like_names
from dq_assets.readers.text import Text, survey

DEEPEST, SAMPLE_RECORDS, MOST_LINKS = 3, 20, 20
# A longer value says nothing about its page.
LONGEST_FACT = 4096
# What lies under such a key is about the answer, and not about its records.
ABOUT_THE_ANSWER = {"meta", "metadata", "links", "paging", "pagination", "pageable", "pageinfo", "request", "schema"}
ABOUT_THE_ANSWER |= {"error", "errors", "warnings", "extensions", "shards", "responsemetadata", "link"}


class Member(NamedTuple):
    """A value in an object, as JSON text. A list is given as `[]`, and then item by item."""

    path: str
    text: str
    is_item: bool = False


def members(cursor: Cursor, enters: Callable[[str], bool], prefix: str = "") -> Iterator[Member]:
    """Of the object whose `{` was just taken, and of the objects in it whose paths it `enters`."""
    goes_on = not cursor.take("}")
    while goes_on:
        key = cursor.value() if cursor.peek() == '"' else ""
        if not (key and cursor.take(":")):
            raise cursor.broken("is broken or cut off")
        path = prefix + json.loads(key)
        if cursor.take("["):
            yield Member(path, "[]")
            yield from (Member(path, text, True) for text in items(cursor))
        elif enters(path) and cursor.take("{"):
            yield from [Member(path, "{}")] if cursor.take("}") else members(cursor, enters, f"{path}.")
        else:
            yield Member(path, cursor.value())
        if not (goes_on := cursor.take(",")) and not cursor.take("}"):
            raise cursor.broken("is cut off, or lacks a comma")


def objects(cursor: Cursor) -> Iterator[None]:
    """Take the `{` of each object, which the caller reads to its end. They may be in an array."""
    for _ in outer_places(cursor):
        if not cursor.take("{"):
            raise cursor.broken("is no object")
        yield None


def records_inside(
    cursor: Cursor, path: str, pages: list[Page], outer: Sequence[str] = (), hear: Callable[[str], object] = id
) -> Iterator[str]:
    """Each object is added to `pages`, and its other values are told to `hear`."""
    for _ in objects(cursor):
        count, beside, lists = 0, dict[str, str](), dict[str, list[str]]()
        listed: dict[str, list[str]] = {}
        for member in members(cursor, lambda inner: any(each.startswith(f"{inner}.") for each in [path, *outer])):
            if member.is_item and member.path == path:
                count += 1
                yield member.text
                continue
            hear(member.text)
            if member.text.startswith("{") and member.path not in lists:
                lists |= _lists_in(member)
            if member.is_item and (member.path in outer or _is_a_link(member, listed)):
                listed.setdefault(member.path, []).append(member.text)
            elif member.is_item:
                beside[member.path] = f"[{member.text}]" if len(member.text) < LONGEST_FACT else "[1]"
            elif member.path in outer or len(member.text) < LONGEST_FACT:
                beside[member.path] = member.text
            if len(beside) > limits.COLUMNS:
                raise Unreadable(f"has over {limits.COLUMNS:,} keys beside its records, which is the limit.")
        beside |= {key: f"[{', '.join(texts)}]" for key, texts in listed.items()}
        # Some APIs leave an empty list out of the object that would have it.
        if beside.pop(path, None) not in ("[]", "null") and beside.get(path.rpartition(".")[0]) != "{}":
            raise Unreadable(
                f"has an object with no list at `{path}`, perhaps an error that was saved in a page's place. Ask for"
                " the file again, or change `delivery.records`."
            )
        pages.append(Page(count, beside, lists))


def _is_a_link(member: Member, listed: dict[str, list[str]]) -> bool:
    """Any one of a page's few links may be that to the next page."""
    is_few = len(listed.get(member.path, [])) < MOST_LINKS and len(member.text) < LONGEST_FACT
    return is_few and fold(member.path.rpartition(".")[2]) in ("link", "links")


def _lists_in(member: Member) -> dict[str, list[str]]:
    try:
        pairs = parse(member.text)
    except Malformed:
        return {}
    found = [(member.path, [pairs])] if member.is_item else _lists(member.path, pairs, DEEPEST)
    return {path: [key for key, _ in records[0]] for path, records in found if records}


def is_about_the_answer(path: str) -> bool:
    return any(fold(step) in ABOUT_THE_ANSWER for step in path.split("."))


def with_pages(loaded: Loaded, pages: list[Page], names: Names, outer: list[str]) -> Loaded:
    """Another list with most of the contract's columns would be rows that are lost."""
    lists = {path: keys for page in pages for path, keys in page.lists.items() if path.partition(".")[0] not in outer}
    unread = names.unexpected(path for path in lists if path not in outer and not is_about_the_answer(path))
    alike = [path for path in unread if 2 * sum(bool(names.look_up(key)) for key in lists[path]) > len(names.columns)]
    if not unread:
        return replace(loaded, pages=pages)
    where = next((f"at `{path}`" for path in (alike or unread)[:1] if like_names([path])), "in another list")
    seen = (
        f"also has records {where}, which are not read. Ask for them in one list, or give them a feed of their own"
        " and add their path to `delivery.ignore_columns`."
    )
    if alike:
        return replace(loaded, pages=pages, hold=loaded.hold or seen)
    return replace(loaded, pages=pages, doubt=loaded.doubt or seen)


def unwrapped(text: Text, path: str, outer: list[str], scratch: Path) -> tuple[Text, list[Page]]:
    """Line n of the result is record n. It also has the values of the `outer` keys beside its list."""
    pages: list[Page] = []
    with text.open() as stream:
        lines = write_lines(records_inside(Cursor(stream), path, pages, outer), scratch)
    shared = [{key: value for key, value in page.beside.items() if key in outer} for page in pages]
    if not any(shared):
        return lines, pages
    unread, target = lines.lines(), scratch / "widened"
    with target.open("w", encoding="utf-8", newline="") as out:
        for page, values in zip(pages, shared, strict=True):
            pairs = {json.dumps(key): re.sub("[\r\n]", " ", value) for key, value in values.items()}
            out.writelines(_widened(line, pairs) for line in islice(unread, page.records))
    return survey(target), pages


def _widened(line: str, pairs: dict[str, str]) -> str:
    """A record's own value comes first."""
    try:
        own = {json.dumps(key) for key, _ in parse(line)}
    except Malformed:
        return line
    added = "".join(f", {key}: {value}" for key, value in pairs.items() if key not in own)
    return f"{line.rstrip()[:-1]}{added}}}\n" if own else line


def with_envelope(loaded: Loaded, names: Names, first_line: str) -> Loaded:
    """The columns are missing if the records in a key outside the contract have more of them than the file's own."""
    lacking = {*loaded.missing, *loaded.absent}
    with suppress(Malformed):
        for key, value in parse(first_line):
            for path, records in () if names.look_up(key) else _lists(key, value, DEEPEST):
                inner = {
                    names.columns[found[0]] for pairs in records for own, _ in pairs if (found := names.look_up(own))
                }
                if len(inner) > len(names.columns) - len(lacking) and 2 * len(inner) > len(names.columns):
                    missing = [name for name in names.columns if name in lacking & {*inner, *loaded.missing}]
                    return replace(loaded, missing=missing, envelope=path, named=loaded.named | like_names([path]))
    return loaded


def _lists(path: str, value: object, depth: int) -> Iterator[tuple[str, list[Pairs]]]:
    if isinstance(value, list):
        yield path, [item for item in value[:SAMPLE_RECORDS] if isinstance(item, tuple)]
    elif isinstance(value, tuple) and depth:
        for key, inner in value:
            yield from _lists(f"{path}.{key}", inner, depth - 1)
