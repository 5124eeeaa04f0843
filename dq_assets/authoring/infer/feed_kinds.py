"""What it means that a key comes again on later days: the feed is one of events, of updates or of snapshots."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dq_assets.authoring.infer.deletions import find_deletions
from dq_assets.authoring.infer.key_facts import DEALT, KeyFacts
from dq_assets.authoring.infer.times import HAPPENING
from dq_assets.authoring.infer.versions import STRAYS, differs_each_time, rises
from dq_assets.authoring.infer.windows import (
    comes_back,
    counts_afresh,
    grows,
    rolls,
    slides,
    starts_lately,
    usually_lost,
)
from dq_assets.authoring.yaml_text import flow
from dq_assets.contract.naming import names_a_thing, names_an_entry, names_the_record, words
from dq_assets.engines import sql
from dq_assets.findings import plural

# The share of rows that may share an id with a different row of their file.
CONFLICTS = 0.002
# Snapshots that lose more of their keys than this each day get a limit of their own, or are updates.
CHURN = 0.1
# Where more of a day's keys are absent from the next, and come back later, the days are no snapshots.
SCATTERED = 0.3
# The share of rows that may change a row of another file. The gate quarantines them, so more would hold days.
CHANGES = 0.05
# A producer that retries repeats fewer of a usual file's rows. More are real, as the seats of one booking are.
RETRIES = 0.25
_BASKETS, GOODS = {"invoice", "order", "receipt", "basket", "cart"}, {"sku", "item", "product", "article"}
_DEALINGS = {"payment", "transaction", "txn", "sale", "receipt", "event"}
_STATES = {"snapshot", "asof", "as", "report", "valid", "effective"}
# Under a key that the files do not prove, two equal lines of one file may both be real.
UNPROVEN = {"within_file": "quarantine"}


@dataclass(frozen=True)
class Key:
    # What two copies of a row share. A version is the last of them.
    columns: list[str]
    # The contract's key that says so: deduplicate, updates or snapshots.
    kind: str
    reason: str
    # What the user should confirm.
    question: str = ""
    # What that key says besides `key` and `version`.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def snapshot(self) -> bool:
        """Whether each day is published whole."""
        return self.kind == "snapshots" or self.options.get("lookback_days") == 0

    @property
    def setting(self) -> dict[str, Any]:
        if self.kind == "updates":
            return {"key": self.columns[:-1], "version": self.columns[-1]} | self.options
        return {"key": self.columns} | self.options


class FeedKinds:
    def __init__(self, facts: KeyFacts) -> None:
        self.facts, self.table, self.times = facts, facts.table, facts.times

    def across_days(self, key: list[str]) -> Key | None:
        """What it means that the key comes again on a later day. None if it then names another row too often."""
        table, event = self.table, self.times.event
        timed = event is not None and table.columns[event].kind == "datetime"
        if self.facts.conflicts(key, "_day") and (finer := self.facts.refined(key, self.facts.positions, "_day")):
            key = finer
        if key[1:] and (version := next((name for name in self.facts.versions if name in key), None)):
            rest = [name for name in key if name != version]
            if self.facts.conflicts(rest, None):
                return self.updates(rest, version) if rises(table, rest, version) and self._may_last(rest) else None
        if table.days == 1 and not timed and not self._of_dated_dealings(key):
            reason = "one day cannot show whether keys come again; if they never should, keep only the key"
            question = (
                f"One day cannot show whether the same {' and '.join(key)} can come again, so each day is published"
                " whole, and one that seems to resend rows is held. If a key should be published only once, remove"
                " `lookback_days: 0`."
            )
            options = {"lookback_days": 0, "ask_if_resent": True}
            return Key(key, "deduplicate", reason, question if event and table.rows > 1 else "", options)
        daily, overall = self.facts.count(key, filled=key), self.facts.count(key, None, key)
        first_day = f"_day = (SELECT min(_day) FROM {table.relation})"
        opening = table.row(f"count(DISTINCT {sql.hashed(key)}) FILTER ({first_day})")[0]
        recurring = (daily - overall) / max(daily - opening, 1)
        seldom = recurring <= 0.5
        if (
            (seldom and not self._recurs_by_chance(key, recurring))
            or rolls(table, key)
            or slides(table, key, self.facts.moments)
            or self._of_a_period_so_far
        ):
            return self._events_or_updates(key, overall)
        if seldom:
            return None
        lost = usually_lost(table, key)
        finer = self.facts.refined(key, self.facts.versions, None)
        if finer and self._are_changes(key, lost, 1 - (self.facts.count(finer, None) - overall) / (daily - overall)):
            return self.updates(key, finer[-1])
        numbered = not key[1:] and not names_a_thing(key[0])
        if event and numbered and counts_afresh(table, key[0]) and (finer := self.facts.refined(key, [event], None)):
            return Key(finer, "deduplicate", f"{key[0]} starts again each day")
        scattered = lost > SCATTERED and not words(event or "") & _STATES and comes_back(table, key) > CHURN
        if event and scattered and (finer := self.facts.refined(key, [event], None)):
            return Key(finer, "deduplicate", f"the same {' and '.join(key)} can come with another {event}")
        if timed and key[1:] and (finer := self.facts.refined(key, [str(event), *self.facts.moments], None)):
            return Key(finer, "deduplicate", f"the same {' and '.join(key)} can come with another {finer[-1]}")
        reason = f"daily snapshots: {recurring:.0%} of a day's keys came on an earlier day too"
        question = f"The days look like {reason}, so each day is published whole."
        if not self.facts.mostly_has(key):
            question += " If a key should be published only once, remove `lookback_days: 0`."
            return Key(key, "deduplicate", reason, question, {"lookback_days": 0})
        question += (
            f" The current rows are the last day's, by {' and '.join(key)}."
            " If a key should be published only once, write `deduplicate` for `snapshots`."
        )
        return Key(
            key, "snapshots", reason, question, {"max_lost": min(round(2 * lost + CHURN, 1), 1)} if lost > CHURN else {}
        )

    def _may_last(self, key: list[str]) -> bool:
        """A few statuses or items are not what is updated, if the rows are of far more orders."""
        entries = (self.table.distinct[name] for name in self.facts.ids if names_an_entry(name) and name not in key)
        return max(entries, default=0) <= 4 * self.facts.count(key, None)

    def _of_dated_dealings(self, key: list[str]) -> bool:
        """Whether one day's rows are that day's payments or sales, each with an id, and so no table's state."""
        event = self.times.event
        return bool(event and not key[1:] and words(key[0]) & _DEALINGS and not words(event) & _STATES)

    def _recurs_by_chance(self, key: list[str], recurring: float) -> bool:
        """Rows without a time are dated by their file. A pupil who has lunch again is then no copy."""
        if self.facts.moments or key[1:] or recurring <= CHANGES or names_the_record(key[0]):
            return False
        return names_a_thing(key[0]) or comes_back(self.table, key) > recurring / 2

    def _are_changes(self, key: list[str], lost: float, unchanged: float) -> bool:
        """Whether files that mostly have known keys are updates. A snapshot repeats the rows that have not changed.

        A key that a snapshot has lost stays away, whereas one that is left out for having no news comes back.
        """
        returning = comes_back(self.table, key) > STRAYS
        if lost <= CHURN:
            return returning and lost > CHANGES and unchanged <= STRAYS
        return unchanged <= (0.5 if returning or self.table.days <= 3 else CHURN)

    @cached_property
    def _of_a_period_so_far(self) -> bool:
        """Whether the files are a month's sales to date, or the like. A list of customers grows too, but may change."""
        moments = [name for name in self.facts.moments if self.facts.of_dealings or words(name) & HAPPENING]
        return grows(self.table, self.facts.substance, starts_lately(self.table, moments))

    def updates(self, key: list[str], version: str) -> Key:
        names, deleted = " and ".join(key), find_deletions(self.table, key)
        reason = f"the same {names} can come with another {version}"
        question = (
            f"{names} comes again with other values in {plural(self.facts.conflicts(key, None), 'row')}. They are"
            " taken for updates: every version is published, once"
        )
        if not self.facts.mostly_has(key):
            return Key([*key, version], "deduplicate", f"updates: {reason}", f"{question}.")
        question += f", and the current row is the one with the highest {version}. "
        question += (
            f"A version with `{deleted}` deletes its row, as {self._deleting(deleted):,} of the samples' do."
            if deleted
            else "If a version can delete its row, say which in `updates.deleted`."
        )
        return Key([*key, version], "updates", reason, question, {"deleted": deleted} if deleted else {})

    def _deleting(self, condition: str) -> int:
        return int(self.table.row(f"count(*) FILTER (TRY({condition}))")[0])

    def _events_or_updates(self, key: list[str], keys: int) -> Key | None:
        changed, names = self.facts.conflicts(key, None), " and ".join(key)
        if changed and (versioned := self._with_a_version(key, keys, changed)):
            return versioned
        if changed > CHANGES * keys:
            return None
        repeats = 1 - keys / max(min(map(self.table.filled.__getitem__, key)), 1)
        question, unproven = "", False
        if changed:
            question = (
                f"{names} comes again with other values in {plural(changed, 'row')}, and no column says which version"
                " is the newer. Are they updates? They are quarantined until you say: to publish every version, add"
                " the columns that change to `deduplicate.key`, or ask the producer for a version column."
            )
        elif not key[1:] and words(key[0]) & _BASKETS and any(words(name) & GOODS for name in self.table.columns):
            question = f"The key is {names}. If one {names} can have several lines, remove `deduplicate`."
            # An order is often one row. A receipt with one line is more likely to be so by chance.
            unproven = "order" not in words(key[0])
        elif key[1:] and not set(key) & {*self.facts.versions, *self.facts.positions}:
            question = f"The key is {names}. If two real rows can share them, remove `deduplicate`."
            unproven = repeats > RETRIES or self._may_be_rung_twice(key)
        options = UNPROVEN if unproven and self.facts.count(key, self.table.file) == self.table.rows else {}
        reason = f"events, each accepted once; {repeats:.1%} of the samples repeat"
        return Key(key, "deduplicate", reason, question, options)

    def _may_be_rung_twice(self, key: list[str]) -> bool:
        """Whether the key is of sales and has their item, or is a receipt's number and anything but a time."""
        has_item = any(words(name) & GOODS for name in key)
        baskets = [name for name in key if words(name) & (_BASKETS | _DEALINGS) and not names_a_thing(name)]
        rest = [name for name in key if name not in [*baskets, *self.facts.moments]]
        return (has_item and self.facts.has_money) or bool(baskets and rest)

    def _with_a_version(self, key: list[str], keys: int, changed: int) -> Key | None:
        """Only its name excuses a version that sometimes falls. Another time may also be that of a further payment."""
        facts, table, names = self.facts, self.table, " and ".join(key)
        versions = [name for name in facts.versions if rises(table, key, name)]
        if changed - facts.conflicts(key, "_day") > CONFLICTS * keys and not facts.refers(key[0]):
            versions += [name for name in facts.moments if rises(table, key, name, STRAYS)]
        if not (finer := facts.refined(key, versions, None)):
            return None
        # Hours that are booked on two days are often equal, and still add up.
        dealt = (
            name
            for name in table.columns
            if (words(name) & DEALT and differs_each_time(table, key, name)) or words(name) & {"hours", "minutes"}
        )
        if finer[-1] in facts.versions or not (amount := next(dealt, None)):
            return self.updates(key, finer[-1])
        question = (
            f"{names} comes again with another {finer[-1]} and {amount}, so each row is taken for an event."
            " If the later row replaces the earlier, put this in the place of `deduplicate`:"
            f" `updates: {flow({'key': key, 'version': finer[-1]})}`."
        )
        return Key(finer, "deduplicate", f"the same {names} can come with another {finer[-1]}", question)
