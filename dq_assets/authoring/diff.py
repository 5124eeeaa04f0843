"""What a change of contract means: for the producer, whose files may start to fail, and for consumers' queries."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from dq_assets.authoring.change import BOTH, Change, from_effect, shift, shown
from dq_assets.authoring.diff_columns import column_changes
from dq_assets.checks import checks_of, feed_checks
from dq_assets.checks.check import CONSUMERS, PRODUCER, SAFE, Parties
from dq_assets.checks.rule import Rule
from dq_assets.contract import Contract

# Keys that only describe the feed, or tune how days are watched. No row that passed before fails by them.
_WATCHING = ["description", "owner", "holidays"]
_STRICTNESS = ["ignore", "warn", "quarantine", "hold"]


@dataclass(frozen=True)
class Diff:
    old: Contract
    new: Contract
    changes: list[Change]

    @property
    def breaking(self) -> bool:
        return any(change.breaks for change in self.changes)

    @property
    def major_rose(self) -> bool:
        return major(self.new.version) > major(self.old.version)

    @property
    def allowed(self) -> bool:
        return self.major_rose or not self.breaking

    @property
    def conclusion(self) -> str:
        if not self.breaking:
            return "Every change is safe." if self.changes else "The contracts mean the same."
        if self.major_rose:
            return f"The version rose from {self.old.version} to {self.new.version}. Tell those who are affected."
        return f'If this is meant, tell those who are affected and set `version: "{major(self.old.version) + 1}.0"`.'

    def to_json(self) -> dict[str, Any]:
        versions = {"feed": self.new.name, "old_version": self.old.version, "new_version": self.new.version}
        summary = {"breaking": self.breaking, "major_version_rose": self.major_rose}
        return versions | summary | {"changes": [change.to_json() for change in self.changes]}


def major(version: str) -> int:
    digits = re.search(r"[0-9]{1,18}", version)
    return int(digits[0]) if digits else 0


def diff(old: Contract, new: Contract) -> Diff:
    """Breaking changes come first."""
    changes = [*column_changes(old, new), *_delivery(old, new), *_rules(old, new), *_actions(old, new)]
    judges: dict[str, Callable[[Contract, Contract], tuple[Parties, str]]] = {
        "name": lambda *_: (
            BOTH,
            "The views and the default folders are renamed, and `dq rename` takes the history along.",
        ),
        **dict.fromkeys(["deduplicate", "updates", "snapshots"], _keys),
        "retention_days": _retention,
        "event_time": _times,
        "arrival_time": _times,
        **dict.fromkeys([*_WATCHING, "policy", "on_failure"], lambda *_: (SAFE, "")),
    }
    before, after = _values(old), _values(new)
    for key in after:
        if before[key] == after[key] or key in (
            "version",
            "columns",
            "delivery",
            "rules",
            "referential_integrity",
            "reconcile",
        ):
            continue
        if owner := next((kind for kind in feed_checks() if key in kind.Keys.model_fields), None):
            changes += (from_effect(key, before[key], after[key], effect) for effect in owner.effects(key, old, new))
        elif key in judges:
            changes.append(Change(key, shift(before[key], after[key]), *judges[key](old, new)))
        else:
            # Such as `source`, which says how a day is fetched. Its values may name private hosts.
            changes.append(Change(key, "changed"))
    return Diff(old, new, sorted(changes, key=lambda change: not change.breaks))


def _values(contract: Contract) -> dict[str, Any]:
    return contract.model_dump(mode="json", exclude_none=False)


def _keys(old: Contract, new: Contract) -> tuple[Parties, str]:
    def reach(contract: Contract) -> float:
        days = contract.lookback_days if contract.key else -1
        return float("inf") if days is None else days

    # Rows that share a key also share every part of it, so a shorter key makes more of them copies.
    drops = bool(new.key) and (not old.key or not set(new.key) >= set(old.key) or reach(new) > reach(old))
    repeats = bool(old.key) and (not new.key or not set(new.key) <= set(old.key) or reach(new) < reach(old))
    notes = ["Rows that were accepted may now count as duplicates."] * drops + ["The old key may repeat."] * repeats
    meanings = [spec and spec.model_dump(exclude={"max_lost", "dropped"}) for spec in (old.current, new.current)]
    other_rows = old.current is not None and meanings[0] != meanings[1]
    notes += [f"current_{old.name} {'may have other rows' if new.current else 'goes'}."] * other_rows
    notes += ["Rows that a later export drops are now discarded."] * (old.dropped != new.dropped == "discard")
    stricter = new.current is not None and old.current is None
    notes += ["A row without its key now fails."] * stricter
    return PRODUCER * (drops or stricter) + CONSUMERS * (repeats or other_rows), " ".join(notes)


def _retention(old: Contract, new: Contract) -> tuple[Parties, str]:
    if new.retention_days and new.retention_days < (old.retention_days or float("inf")):
        return CONSUMERS, f"The next run deletes the rows of days more than {new.retention_days:,} days old, for good."
    return SAFE, "Days that have expired do not come back."


def _times(old: Contract, new: Contract) -> tuple[Parties, str]:
    if new.event_time and new.arrival_time:
        return PRODUCER, f"A row fails if its {new.event_time} is after its {new.arrival_time}."
    if old.event_time and old.arrival_time:
        return CONSUMERS, f"{old.event_time} may now be after {old.arrival_time}."
    return SAFE, ""


def _delivery(old: Contract, new: Contract) -> Iterator[Change]:
    was, now = (
        c.delivery.model_dump(mode="json") | {"files": c.files_pattern, "manifest": c.manifest_pattern}
        for c in (old, new)
    )
    for key, value in now.items():
        before = was[key]
        if before == value or (isinstance(value, list) and set(before) == set(value)):
            continue
        breaks, note = SAFE, ""
        if key == "timezone":
            breaks, note = BOTH, "Days, and times written without an offset, now mean other instants."
        elif key == "null_values":
            breaks = PRODUCER if set(before) - set(value) else SAFE
            note = "More texts now become null." if set(value) - set(before) else ""
        elif key in ("ignore_sheets", "ignore_columns"):
            breaks, note = (
                (PRODUCER, "Files that are sent as before may be held.") if {*before} - {*value} else (SAFE, "")
            )
        elif key in ("trim", "repeated_hour", "unquoted_escapes", "outer_columns"):
            breaks, note = CONSUMERS, "The same files now give other values."
        elif key in ("preamble", "footer"):
            before, value = (c.delivery.model_dump(mode="json", exclude_defaults=True).get(key) for c in (old, new))
            if not (before and value and _only_drops_figures(before, value)):
                breaks, note = PRODUCER, "Files that are sent as before may be held, or have a malformed line."
        elif key == "ignore_lines":
            breaks, note = (PRODUCER, "Such lines are now quarantined.") if {*before} - {*value} else (SAFE, "")
        elif key == "ignore_files":
            breaks, note = BOTH, "Other files may be read."
        elif key == "member":
            breaks, note = BOTH, "Other files of the bundle may be read."
        elif key == "decrypt":
            lost = not value or not before or set(before["key"]) - set(value["key"])
            breaks, note = (PRODUCER, "Files that are sent as before may be held.") if lost else (SAFE, "")
        elif key == "later_files":
            breaks, note = BOTH, "A day of several files now has other rows."
        elif key in ("weekdays", "due_hours", "allow_empty"):
            breaks = PRODUCER if (set(value) - set(before) if key == "weekdays" else value < before) else SAFE
        elif key not in ("start", "end") and value is not None:
            breaks, note = PRODUCER, "Files that are sent as before may not be found or read."
        yield Change(f"delivery.{key}", shift(before, value), breaks, note)


def _only_drops_figures(before: dict[str, Any], now: dict[str, Any]) -> bool:
    """Whether a header or trailer record is read as before, and less of it is compared."""
    companions = {"day": "format", "rows": "rows_include", "sums": "implied_decimals"}
    dropped = {key for figure in companions if figure not in now for key in (figure, companions[figure])}
    return now == {key: value for key, value in before.items() if key not in dropped}


def _rules(old: Contract, new: Contract) -> Iterator[Change]:
    def demands(contract: Contract) -> dict[str, str]:
        return {
            name: check.definition
            for name, check in checks_of(contract).items()
            if isinstance(check, Rule) and check.definition
        }

    was, now = demands(old), demands(new)
    for name in was | now:
        binds = [name in listed and _binds(c, name) for c, listed in ((old, was), (new, now))]
        if was.get(name) != now.get(name):
            notes = ["Rows that broke it may now be published."] * binds[0] + ["Rows may now fail it."] * binds[1]
            what = shift(was.get(name), now.get(name)) if name in now else f"removed: {shown(was[name])}"
            yield Change(f"rule {name}", what, PRODUCER * binds[1] + CONSUMERS * binds[0], " ".join(notes))
    before, after = (
        {r.name: r.description for r in c.rules} | {r.name: r.description for r in c.reconcile} for c in (old, new)
    )
    for name, description in after.items():
        if before.get(name, description) != description:
            yield Change(f"rule {name}", "its description changed")


def _binds(contract: Contract, check: str) -> bool:
    return checks_of(contract)[check].action in ("quarantine", "hold")


def _actions(old: Contract, new: Contract) -> Iterator[Change]:
    """`policy` and `on_failure` are judged by what they do to each check. Checks that move alike share a line."""
    before, moves = checks_of(old), dict[tuple[str, str, bool], list[str]]()
    for name, check in checks_of(new).items():
        if name in before and before[name].action != check.action:
            moves.setdefault((before[name].action, check.action, check.stage == "day"), []).append(name)
    for (was, now, whole_day), names in moves.items():
        breaks, note = SAFE, ""
        if _STRICTNESS.index(now) > max(_STRICTNESS.index(was), _STRICTNESS.index("warn")):
            breaks, note = PRODUCER, "Rows that were published may now be kept back."
        elif now in ("warn", "ignore") and was in ("quarantine", "hold"):
            breaks, note = SAFE if whole_day else CONSUMERS, "What fails is now published."
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        yield Change(f"check {', '.join(names[:3])}{more}", shift(was, now), breaks, note)
