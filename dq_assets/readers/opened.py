"""A file whose format is known, and none of whose rows is loaded yet."""

from collections.abc import Callable
from typing import NamedTuple

from dq_assets.readers.model import Loaded
from dq_assets.readers.plain.rows import PlainFile


class Opened(NamedTuple):
    # Loads the rows that the short path has not. It gives None if nothing can be compared with the contract's columns.
    load: Callable[[], Loaded | None]
    # Finds out whether the short path suits the file.
    plain: Callable[[], PlainFile | None] = lambda: None
