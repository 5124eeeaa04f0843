"""The files beside a feed's pattern that are new to the gate. Some hold their day, and the others raise an alert."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property

from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.records import Delivery
from dq_assets.ledger.store import Store
from dq_assets.sources import landing
from dq_assets.sources.feeds_files import Record
from dq_assets.sources.glances import Memo
from dq_assets.sources.landing import Landed
from dq_assets.sources.near_misses import Vicinity, is_ignored
from dq_assets.sources.stray_kinds import BESIDE_THE_PATTERN, OVERWRITTEN, Beginning, Miss, is_kept, stray_named
from dq_assets.status.judged_files import JudgedFiles

_NOT_DELIVERIES = ["contracts", "references", "dbt_project", "node_modules", "venv"]


class Strays:
    """One look around the place where a feed lands, taken when it is first needed.

    A gate gives its `archive`, and a sensor asks for a `brief` look.
    """

    def __init__(self, store: Store, contract: Contract, archive: Archive | None = None, brief: bool = False) -> None:
        self._store, self._contract, self._is_brief = store, contract, brief
        self._judged = JudgedFiles(store, contract, archive or store.archive(contract.name))
        self._may_write = not store.read_only and (archive is None or archive.is_lasting)
        self._is_judging = self._may_write and archive is not None

    @cached_property
    def vicinity(self) -> Vicinity:
        project = self._store.project
        closed = {project.state, *(project.root / name for name in _NOT_DELIVERIES)}
        return Vicinity(project.root, self._contract, project.feeds.values(), closed)

    @cached_property
    def misses(self) -> list[Miss]:
        """The newest come first."""
        ledger, mark = self._store.ledger, _noted(self._contract, "beginning")
        day, *kinds = json.loads(noted := ledger.mark(mark) or "[null]")
        beginning = Beginning(day and date.fromisoformat(day), {*kinds})
        memo = Memo(json.loads(ledger.mark(_noted(self._contract, "opened")) or "{}"), self._may_write, self._is_brief)
        found = self.vicinity.near_misses(self._judged.cover, beginning, memo, self._record)
        if self._may_write and memo.kept != memo.earlier:
            ledger.set_mark(_noted(self._contract, "opened"), json.dumps(memo.kept))
        if self._may_write and (now := json.dumps([beginning.day, *sorted(beginning.kinds)], default=str)) != noted:
            ledger.set_mark(mark, now)
        return [self._confirmed(miss) if miss.holds else miss for miss in found]

    def _record(self) -> Record:
        overview, kept_from = Overview(self._store.ledger, self._contract.name), self._contract.kept_from()
        days = {day for day in overview.kept() if is_kept(self._contract, day, kept_from)}
        return Record(days, self._judged.copies, days.difference(overview.held()) if self._is_judging else None)

    def _confirmed(self, miss: Miss) -> Miss:
        """With its hash. A day that was cleaned up can be held only if the archive still has it."""
        with suppress(DqError, OSError):
            miss = replace(miss, sha256=self._judged.hash(miss.path))
        if not (miss.day and miss.is_alone):
            return miss
        last = self._judged.last(miss.day)
        return replace(miss, holds=miss.refusal in last.refused or self._judged.are_whole(last))

    @cached_property
    def held(self) -> dict[date, Delivery]:
        """The days that are held for such a file, each with its last delivery."""
        ledger, feed = self._store.ledger, self._contract.name
        days = Overview(ledger, feed).held()
        attempts = [now.latest for now in ledger.snapshot(feed).among(days)] if days else []
        return {last.day: last.delivery for last in attempts if any(map(stray_named, last.delivery.refused))}

    @cached_property
    def refusals(self) -> dict[date, list[str]]:
        """By day, a sentence for each file that holds it. The other files are noted for an alert."""
        found: dict[date, list[str]] = {}
        for miss in self.misses:
            if miss.day and miss.holds:
                found.setdefault(miss.day, []).append(miss.refusal)
        for day, last in self.held.items():
            if lost := self._overwritten(day, last, found.get(day, [])):
                found[day] = sorted([*found.get(day, []), *lost], reverse=True)
        others = [miss.shown for miss in self.misses if not miss.holds]
        if self._may_write and others != noted_strays(self._store, self._contract):
            self._store.ledger.set_mark(_noted(self._contract), json.dumps(others))
        return found

    def with_archived(self, day: date, delivery: Delivery) -> Delivery:
        """The last delivery of a day whose files were cleaned up, with the files that hold it now."""
        now = self.refusals.get(day, [])
        kept = [sentence for sentence in delivery.refused if sentence in now or self._outlasts_its_file(sentence)]
        changed = replace(delivery, refused=(*kept, *(sentence for sentence in now if sentence not in kept)))
        return changed if changed != delivery and self._judged.are_whole(delivery) else delivery

    def _outlasts_its_file(self, refusal: str) -> bool:
        """A correction that was cleaned up in its turn still holds the day."""
        stray = stray_named(refusal)
        return not stray or not (stray[0] in self.vicinity.by_shown_name or self._is_settled(*stray))

    def _overwritten(self, day: date, last: Delivery, now: list[str]) -> list[str]:
        """A correction that gave way to another file under its name holds the day until the day itself changes."""
        lost = list[str]()
        names = {stray[0] for stray in map(stray_named, now) if stray}
        with suppress(DqError, OSError):
            for refusal in last.refused:
                name, start = stray_named(refusal) or ("", "")
                if not name or name in names or self._is_settled(name, start):
                    continue
                path = self.vicinity.by_shown_name.get(name)
                if refusal.endswith(OVERWRITTEN) or (path and not self._judged.hash(path).startswith(start)):
                    lost.append(refusal.replace(BESIDE_THE_PATTERN, OVERWRITTEN))
            landed = landing.find(self._store.project.root, self._contract, day).files if lost else {}
            if not {*map(self._judged.hash, landed.values())} <= {file.sha256 for file in last.files}:
                return []
        return lost

    def _is_settled(self, name: str, start: str) -> bool:
        """Whether a file that held a day is ignored now, or was read after all, maybe as another day's."""
        return is_ignored(self._contract, name) or any(each.startswith(start) for each in self._judged.hashes)


def with_strays(landed: Landed, refusals: Iterable[str]) -> Landed:
    return replace(landed, refused=landed.refused | {sentence: sentence for sentence in refusals if landed.files})


def noted_strays(store: Store, contract: Contract) -> list[str]:
    """The files that the last run or sensor found, and that hold no day."""
    return list(json.loads(store.ledger.mark(_noted(contract)) or "[]"))


def _noted(contract: Contract, what: str = "files") -> str:
    return f"unread:{contract.name}:{what}"
