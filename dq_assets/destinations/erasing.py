"""Copies that follow erasures and no commits, and the files that one machine keeps in its state folder."""

import json
import os
import re
import shutil
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from dq_assets.destinations.destination import Destination
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store
from dq_assets.rows.erased import GONE

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Eraser(Destination):
    """It is behind until it has been cleared of the last erasure. Clearing it twice does no harm."""

    @abstractmethod
    def clear(self) -> list[str]:
        """Take out all that was ever erased. It gives a sentence for each place that it cannot reach."""

    @property
    def feeds(self) -> Iterable[str]:
        return []

    def is_intact(self) -> bool:
        return not self.store.erasures.is_owed(self.name)

    def apply(self, commits: list[Commit]) -> Iterable[Any]:
        with self.store.erasures.reaching(self.name) as remains:
            remains += self.clear()
        return ()


class Traces:
    """Knows what was said of erased rows: by their values, or by being about a day that has lost rows or expired since.

    The second is for what release 0.1.0 said, which quoted rows. It finds their other values too, and those that are
    too short or were cut off.
    """

    def __init__(self, store: Store) -> None:
        self.erased, ledger, upgraded = store.erasures.values(), store.ledger, store.ledger.upgraded_at()
        self.feeds, self._lost = set(store.project.feeds), set[tuple[str, str]]()
        self._upgraded = upgraded.timestamp() if upgraded else -1
        for feed in ledger.heads():
            self.feeds |= (names := {feed, *(contract.name for contract in ledger.contracts(feed))})
            for commit in ledger.commits(feed) if upgraded else []:
                if commit.kind in ("erase", "expire"):
                    self._lost |= {(name, str(day)) for name in names for day in commit.days}
        self._days = {day for _, day in self._lost}

    def has_value(self, text: str) -> bool:
        """It sees through the escapes of JSON and of Markdown."""
        return bool(self.erased) and (self.erased.is_in(text) or ("\\" in text and self.erased.is_in(unescaped(text))))

    def any_has_value(self, records: Iterable[str]) -> bool:
        """For records of JSON. They repeat most of their members, and each is searched once."""
        return bool(self.erased) and self.has_value("\n".join(set("\n".join(records).split(', "'))))

    def names_a_day(self, text: str) -> bool:
        return bool(self._days) and not self._days.isdisjoint(_DAY.findall(text))

    def lost_rows(self, feed: str, day: str, since: float) -> bool:
        return since <= self._upgraded and (feed, day) in self._lost

    def scrub(self, text: str) -> str:
        text = self.erased.scrub(text)
        text = self.erased.scrub(unescaped(text)) if "\\" in text and self.erased.find(unescaped(text)) else text
        return GONE if "\\" in text and self.has_value(text) else text


def unescaped(markdown: str) -> str:
    return re.sub(r"\\+([`*\[\]<>|~&#!$_])", r"\1", markdown)


class StateFiles(Eraser):
    """alerts.jsonl, the UI's log, and what was set aside or abandoned in this machine's state folder."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.name = store.on_this_machine("files")

    @property
    def lock(self) -> str:
        """The one under which alerts are written."""
        return ".sending"

    def clear(self) -> list[str]:
        folder = self.store.folder
        with suppress(FileNotFoundError):
            os.truncate(folder / "ui.log", 0)
        for aside in folder.glob("dagster-damaged-*"):
            shutil.rmtree(aside)
        # Asking for scratch space removes that of commands that were killed.
        with self.store.scratch() as scratch:
            if (alerts := folder / "alerts.jsonl").exists():
                traces, changed = Traces(self.store), False
                with alerts.open("rb") as old, (scratch / alerts.name).open("wb") as new:
                    for line in old:
                        new.write(kept := _alert_without(traces, line))
                        changed |= kept != line
                    new.flush()
                    os.fsync(new.fileno())
                if changed:
                    shutil.copymode(alerts, new.name)
                    (scratch / alerts.name).replace(alerts)
        shared = self.store.ledger.database.shared
        return ["The state folder of each other worker, until `dq run` or the daemon has run there."] * shared


def _alert_without(traces: Traces, line: bytes) -> bytes:
    """The alert keeps its counts and the names of its checks."""
    try:
        alert = json.loads(line)
        raised = datetime.fromisoformat(alert["raised_at"]).timestamp()
    except (ValueError, LookupError, TypeError):
        # Half a line, as a full disk leaves one, may have half a value.
        return b""
    if not (traces.lost_rows(alert["feed"], alert["day"], raised) or traces.has_value(json.dumps(alert))):
        return line
    for finding in alert["findings"]:
        finding.pop("samples", None)
        finding["message"] = GONE if finding["outcome"] == "failed" else traces.scrub(finding["message"])
        if evidence := finding.get("evidence"):
            finding["evidence"] = {name: value for name, value in evidence.items() if isinstance(value, int | float)}
    if "message" in alert:
        alert["message"] = traces.scrub(alert["message"])
    return json.dumps(alert).encode() + b"\n"
