"""Getting a batch of alerts to one channel, so that an alert which the channel refuses holds up no other."""

import random
import threading
import time

from dq_assets.destinations.alerts.channels import REFUSALS, Recipient
from dq_assets.errors import DqError
from dq_assets.ledger.outbox import Unsent

# A channel that is down looks like one that refuses everything, so the search for what it takes is bounded.
MOST_REQUESTS = 16
# A try that fails after this long met a channel that hangs, and smaller ones would only hang too.
HANGING_SECONDS = 3


class Post(threading.Thread):
    """The batch goes as one message. If that is refused, or fails again, it goes in parts."""

    def __init__(self, target: Recipient, batch: list[Unsent], deadline: float) -> None:
        super().__init__(daemon=True)
        self.target, self._batch, self._deadline = target, batch, deadline
        self._errors: dict[int, str | None] = {sending.alert: "it did not answer in time" for sending in batch}

    def run(self) -> None:
        parts = [self._batch]
        for _ in range(MOST_REQUESTS):
            if not parts or (began := time.monotonic()) >= self._deadline:
                return
            part = parts.pop()
            error = self._try(part)
            self._errors |= {sending.alert: error for sending in part}
            old, new = [s for s in part if s.tried], [s for s in part if not s.tried]
            if error and old and new:
                parts += [old, new]
            elif error and len(part) > 1 and time.monotonic() - began < HANGING_SECONDS and self._may_halve(error):
                # In either order, so that the same refused alerts do not use up the requests every time.
                parts += random.sample([part[: len(part) // 2], part[len(part) // 2 :]], 2)

    def outcome(self) -> dict[str | None, list[int]]:
        """Wait until the deadline at most. It gives the alerts' numbers by their error, and under None those sent."""
        self.join(max(self._deadline - time.monotonic(), 0))
        found: dict[str | None, list[int]] = {}
        for number, error in self._errors.copy().items():
            found.setdefault(error, []).append(number)
        return found

    def _may_halve(self, error: str) -> bool:
        return error in REFUSALS or any(sending.tried for sending in self._batch)

    def _try(self, part: list[Unsent]) -> str | None:
        try:
            return self.target.send([sending.body for sending in part])
        except DqError as error:
            return str(error).rstrip(".")
        except Exception as error:
            # Only its kind: the text of a network error often quotes the address.
            return type(error).__name__
