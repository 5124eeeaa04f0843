"""When a sensor may launch a run: one at a time, and not again while the cause of a failure is unchanged."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from dq_assets.defs.activity import DIED_TAG
from dq_assets.defs.failures import UNAVAILABLE_TAG
from dq_assets.locations import is_file, stamp_of

TICK_SECONDS = 10
# A launched run that has not reached its op by now never will.
START_SECONDS = 300
# For causes that leave no trace in the project, such as a full disk.
RETRY_SECONDS = 3600
# For a server that fails time and again.
SERVER_RETRY_SECONDS = 300
# A run that is killed for its memory will be killed again.
TRIES_AFTER_DEATH = 3

SUBJECT_TAG = "dq/automated"
INPUTS_TAG = "dq/inputs"


def fingerprint(facts: object, files: Iterable[Path] = ()) -> str:
    """Of everything that a failed run depended on."""
    stats = [(str(path), stamp_of(path)) for path in files if is_file(path)]
    return hashlib.sha256(repr((facts, stats)).encode()).hexdigest()[:16]


class Launched:
    """The latest runs that sensors and schedules launched for a subject. With no cursor, a lost tick loses nothing."""

    def __init__(self, instance: dg.DagsterInstance, subject: str) -> None:
        self._subject = subject
        self._records = instance.get_run_records(dg.RunsFilter(tags={SUBJECT_TAG: subject}), limit=TRIES_AFTER_DEATH)

    @property
    def last(self) -> dg.DagsterRun | None:
        return self._records[0].dagster_run if self._records else None

    @property
    def on_its_way(self) -> bool:
        if self.last is None or self.last.is_finished:
            return False
        return self.last.status == dg.DagsterRunStatus.QUEUED or self._idle_seconds < START_SECONDS

    def failed_on(self, inputs: str, retry_seconds: int = RETRY_SECONDS) -> bool:
        """Whether another run would only fail as the last one did."""
        same = [record.dagster_run for record in self._records if record.dagster_run.tags.get(INPUTS_TAG) == inputs]
        if not same or same[0] is not self.last or self._idle_seconds > min(retry_seconds, self._pause):
            return False
        worth_another_try = (
            bool({DIED_TAG, UNAVAILABLE_TAG} & same[0].tags.keys()) or not same[0].is_failure_or_canceled
        )
        return len(same) == TRIES_AFTER_DEATH or not worth_another_try

    def waiting(self) -> dg.SkipReason:
        assert self.last
        pause = "hour" if self._pause == RETRY_SECONDS else "five minutes"
        return dg.SkipReason(
            f"Run {self.last.run_id[:8]} could not do this work, and says why. "
            f"It is tried again when the project's files change, and every {pause}."
        )

    def tagged(self, request: dg.RunRequest, inputs: str) -> dg.RunRequest:
        return request.with_replaced_attrs(tags={**request.tags, SUBJECT_TAG: self._subject, INPUTS_TAG: inputs})

    @property
    def _pause(self) -> float:
        return SERVER_RETRY_SECONDS if self.last and UNAVAILABLE_TAG in self.last.tags else RETRY_SECONDS

    @property
    def _idle_seconds(self) -> float:
        return time.time() - self._records[0].update_timestamp.timestamp()
