"""Records inside one JSON object, such as `{"count": 2, "orders": […]}`, which would be read as a single row."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dq_assets.readers.json_record import Malformed, Pairs, parse
from dq_assets.readers.model import Loaded
from dq_assets.readers.names import Names, like_names

DEEPEST, SAMPLE_RECORDS = 3, 20


def with_envelope(loaded: Loaded, names: Names, first_line: str) -> Loaded:
    """The columns are missing if the records in a key outside the contract have more of them than the file's own."""
    lacking = {*loaded.missing, *loaded.absent}
    with suppress(Malformed):
        for key, value in parse(first_line):
            for records in () if names.look_up(key) else _lists(value, DEEPEST):
                inner = {
                    names.columns[found[0]] for pairs in records for own, _ in pairs if (found := names.look_up(own))
                }
                if len(inner) > len(names.columns) - len(lacking) and 2 * len(inner) > len(names.columns):
                    missing = [name for name in names.columns if name in lacking & {*inner, *loaded.missing}]
                    return replace(loaded, missing=missing, envelope=key, named=loaded.named | like_names([key]))
    return loaded


def _lists(value: object, depth: int) -> Iterator[list[Pairs]]:
    if isinstance(value, list):
        yield [item for item in value[:SAMPLE_RECORDS] if isinstance(item, tuple)]
    elif isinstance(value, tuple) and depth:
        for _, inner in value:
            yield from _lists(inner, depth - 1)
