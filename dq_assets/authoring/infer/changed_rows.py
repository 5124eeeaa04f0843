"""Rows that come again under their id with some values changed, as an order does with a new status.

Where two versions tie, or nothing orders them, a column that changes would tell them apart. It is still no part of the
key, for every old version would then stay current.
"""

from typing import NamedTuple

from dq_assets.authoring.infer.feed_kinds import CHANGES, CONFLICTS, GOODS, Key
from dq_assets.authoring.infer.key_facts import KeyFacts
from dq_assets.authoring.infer.versions import STRAYS, rises
from dq_assets.contract.naming import names_a_thing, names_an_entry, words
from dq_assets.engines import sql
from dq_assets.findings import plural

DELIVERED_ON = "delivered_on"
MOST_IDS = 3
# Fewer rows that come again show no habit.
LEAST_CHANGED = 5


class Changed(NamedTuple):
    id: str
    columns: list[str]

    def spoils(self, key: Key, facts: KeyFacts) -> bool:
        """Whether the key has a column that changes, other than as a time or a version."""
        parts = set(key.setting["key"]).difference(facts.moments, facts.versions)
        return len(key.columns) > 1 and not parts.isdisjoint(self.columns)


def find_changed(facts: KeyFacts) -> Changed | None:
    """An id whose rows of one day differ only in what also changes from day to day, unlike an order's lines."""
    for name in filter(facts.table.always_filled, facts.ids[:MOST_IDS] if facts.table.days > 1 else []):
        if columns := _changing(facts, name):
            lasting = [other for other in facts.substance if other not in columns]
            if facts.conflicts([name], "_day", lasting) <= CONFLICTS * facts.originals:
                return Changed(name, columns)
    return None


def version_of(facts: KeyFacts, changed: Changed) -> str | None:
    """A column of the table, or else the file's day if that leaves few ties and the id is not just a customer's."""
    table, key = facts.table, [changed.id]
    named = (name for name in facts.versions if rises(table, key, name))
    others = (name for name in facts.moments if not facts.refers(changed.id) and rises(table, key, name, STRAYS))
    if version := next((name for name in [*named, *others] if name in changed.columns), None):
        return version
    is_daily = facts.conflicts(key, "_day") <= CHANGES * facts.originals
    return DELIVERED_ON if is_daily and not names_a_thing(changed.id) else None


def by_day(facts: KeyFacts, changed: Changed) -> Key:
    question = (
        f"{changed.id} comes again with another {' or '.join(changed.columns)} in"
        f" {plural(facts.conflicts([changed.id], None), 'row')}, and no column says which version is the newer. They"
        " are taken for updates: every version is published, and the view `current_…` has the latest file's. If such"
        " rows add up, remove `updates`."
    )
    return Key([changed.id, DELIVERED_ON], "updates", "a later file changes its rows", question)


def _changing(facts: KeyFacts, name: str) -> list[str]:
    """None change unless a telling value stays, such as when the order was made. An id may also be used afresh."""
    table, others = facts.table, [other for other in facts.substance if other != name]
    if not others:
        return []
    row = sql.hashed(others)
    differs = ", ".join(f"count(DISTINCT hash({sql.name(other)})) > 1 AS d{at}" for at, other in enumerate(others))
    ((count, *shares),) = table.all(f"""
        SELECT count(*), {", ".join(f"avg(d{at}::INTEGER)" for at in range(len(others)))} FROM (
            SELECT {differs} FROM {table.relation} GROUP BY {sql.name(name)}
            HAVING count(DISTINCT {row}) > 1 AND count(DISTINCT hash({row}, _day)) = count(DISTINCT _day)
        )
    """)
    if count < LEAST_CHANGED:
        return []
    changes = [other for other, share in zip(others, shares, strict=True) if share > CHANGES]
    if not any(table.distinct[other] >= table.distinct[name] / 4 for other in others if other not in changes):
        return []
    # With another item or line, it is another row of the same order.
    return [c for c in changes if not (words(c) & GOODS or c in facts.positions or _is_another_id(facts, c))]


def _is_another_id(facts: KeyFacts, name: str) -> bool:
    return names_an_entry(name) and facts.table.always_filled(name) and "status" not in words(name)
