"""A digest as one of Apprise's services can take it: within its size limit, and with nothing that it would act on."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from dq_assets.destinations.alerts.messages import DAYS_IN_DETAIL, digest

CUT = "…\nThe rest: dq status"
# For what Apprise puts around and between the title and the body.
_FRAME = 24
# An address such as `sales@example.com` notifies nobody, but Discord finds `@everyone` even inside a word.
_MENTION = re.compile(r"(?i)(?<![^\W_])@(?=\w)|@(?=everyone|here|channel|all\b)")


def fitted(service: Any, alerts: Sequence[dict[str, Any]]) -> tuple[str, str]:
    """The title and the body of the fullest digest that fits. Apprise itself cuts nothing, and a service refuses it."""
    from apprise.conversion import convert_between

    form = service.resolve_format("text")

    def escaped(text: str) -> str:
        return str(service.dialect_convert(convert_between("text", form, text), form))  # type: ignore[no-untyped-call]

    def size(text: str) -> int:
        # Some services count an emoji as two.
        return len(escaped(text).encode("utf-16-le", "replace")) // 2

    def cut(text: str, room: int, ending: str) -> str:
        if size(text) <= room:
            return text
        fitting = bisect_left(range(min(len(text), room)), True, key=lambda n: size(text[: n + 1] + ending) > room)
        return text[:fitting] + ending

    limit, escapes_tags = service.body_maxlen - _FRAME, "<a>" not in escaped("<a>")
    for in_detail, brief in [(DAYS_IN_DETAIL, False), *((n, True) for n in range(DAYS_IN_DETAIL, -1, -1))]:
        title, body = (_inert(text, escapes_tags) for text in digest(alerts, in_detail, brief))
        title = cut(" ".join(title.split()), min(service.title_maxlen or limit, limit // 3), "…")
        if size(body) <= (room := limit - size(title)):
            break
    return title, cut(body, room, CUT)


def _inert(text: str, escapes_tags: bool) -> str:
    """Chat services act on mentions, links and tags even in plain text, and a producer chooses its files' names."""
    text = _MENTION.sub("@\N{ZERO WIDTH SPACE}", text).replace("](", "] (")
    return text if escapes_tags else re.sub(r"<(?=[^>\n]+>)", "‹", text)
