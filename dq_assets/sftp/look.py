"""A look at many days at once, during which each folder of a server is listed only once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Look:
    # Its caller comes back every few seconds, so the folders of old days may take turns to be listed.
    recurring: bool
    # What the servers have answered, or how they have failed, by question.
    answers: dict[object, Any] = field(default_factory=dict)


current: ContextVar[Look | None] = ContextVar("look", default=None)


@contextmanager
def one_look(recurring: bool = False) -> Iterator[None]:
    """Within another look, it is a part of that one."""
    with _looking(current.get() or Look(recurring)):
        yield


@contextmanager
def afresh() -> Iterator[None]:
    """Leave the look, to see whether something has changed."""
    with _looking(None):
        yield


@contextmanager
def _looking(look: Look | None) -> Iterator[None]:
    token = current.set(look)
    try:
        yield
    finally:
        current.reset(token)
