"""Where alerts go. A sender gives None when it has delivered, and otherwise a cause that holds no address or token."""

import hashlib
import json
import logging
import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

from dq_assets.destinations.alerts.messages import one_liners
from dq_assets.destinations.alerts.services import fitted
from dq_assets.errors import printable
from dq_assets.settings import Channel, Event, Settings
from dq_assets.variables import expand

TIMEOUT_SECONDS = 5
# What a webhook says of a request that is too large, or that has something which it cannot take.
REFUSALS = {f"it answered HTTP {status}" for status in (400, 413, 422)}

Alerts = Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Recipient:
    id: str
    label: str
    send: Callable[[Alerts], str | None]
    events: Collection[str] = get_args(Event)
    include_values: bool = False


def recipients(settings: Settings, state: Path) -> list[Recipient]:
    always = [
        Recipient("console", "console", _to_console),
        Recipient("file", "alerts.jsonl", partial(_to_file, state / "alerts.jsonl")),
    ]
    return always + list(map(_configured, settings.channel_labels, settings.alerts))


def _configured(label: str, channel: Channel) -> Recipient:
    kind, send = ("webhook", _to_webhook) if channel.webhook else ("notify", _to_apprise)
    address = channel.webhook or channel.notify or ""
    identity = hashlib.sha256(f"{kind} {address} {channel.events}".encode()).hexdigest()[:16]
    return Recipient(identity, label, partial(send, address), channel.events, channel.include_values)


def _to_console(alerts: Alerts) -> None:
    print(printable("\n".join(f"alert: {line}" for line in one_liners(alerts))), file=sys.stderr)


def _to_file(path: Path, alerts: Alerts) -> None:
    with path.open("a+b") as file:
        # A full disk may have left half a line.
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.write(b"\n")
        file.write("".join(json.dumps(alert) + "\n" for alert in alerts).encode())
        file.flush()
        os.fsync(file.fileno())


def _to_webhook(address: str, alerts: Alerts) -> str | None:
    import httpx

    # It logs each request's URL, which is often the secret.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    with httpx.stream("POST", expand(address), json={"alerts": list(alerts)}, timeout=TIMEOUT_SECONDS) as response:
        return None if response.is_success else f"it answered HTTP {response.status_code}"


def _to_apprise(address: str, alerts: Alerts) -> str | None:
    import apprise

    logging.getLogger("apprise").disabled = True
    service = apprise.Apprise()
    if not service.add(expand(address)):
        return "Apprise does not know this kind of URL"
    events = {alert["event"] for alert in alerts}
    serious = events & {"day_held", "zero_rows", "delivery_missing", "publish_failed", "files_unread"}
    mood = "failure" if serious else "success" if events == {"day_recovered"} else "warning"
    title, body = fitted(service[0], alerts)
    # As text, so that Apprise escapes it for a service that reads HTML or Markdown.
    sent = service.notify(body=body, title=title, notify_type=mood, body_format="text")
    return None if sent else "the service did not accept the message"
