"""Rows that come again under their id with some values changed, as an order does with a new status.

Where two versions tie, or nothing orders them, a column that changes would tell them apart. It is still no part of the
key, for every old version would then stay current.
"""

from typing import NamedTuple

from dq_assets.authoring.infer.feed_kinds import CHANGES, CHURN, CONFLICTS, GOODS, Key
from dq_assets.authoring.infer.key_facts import DEALT, KeyFacts
from dq_assets.authoring.infer.versions import differs_each_time, rises
from dq_assets.authoring.infer.windows import comes_back
from dq_assets.contract.naming import (
    names_a_change,
    names_a_row_version,
    names_a_state,
    names_a_thing,
    names_an_entry,
    words,
)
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
        """Whether the key has a column that changes, other than as a time or a version.

        Files are no snapshots either if rows stay away, and mostly come back changed.
        """
        if key.snapshot:
            again = facts.count([self.id]) - facts.count([self.id], None)
            is_news = 2 * facts.conflicts([self.id], None) >= again and comes_back(facts.table, [self.id]) > CHURN
            return key.columns == [self.id] and is_news
        parts = set(key.setting["key"]).difference(facts.moments, facts.versions)
        return not parts.isdisjoint(self.columns)


def find_changed(facts: KeyFacts) -> Changed | None:
    """An id whose rows of one day differ only in what also changes from day to day, unlike an order's lines."""
    for name in filter(facts.table.always_filled, facts.ids[:MOST_IDS] if facts.table.days > 1 else []):
        if columns := _changing(facts, name):
            lasting = [other for other in facts.substance if other not in columns]
            if facts.conflicts([name], "_day", lasting) <= CONFLICTS * facts.originals:
                return Changed(name, columns)
    return None


def version_of(facts: KeyFacts, changed: Changed) -> str | None:
    """A column that is named so, or else the file's day. There is none where the rows may be several of one order."""
    table, key, few = facts.table, [changed.id], CHANGES * facts.originals
    if version := next((name for name in facts.versions if name in changed.columns and rises(table, key, name)), None):
        stateless = [name for name in facts.substance if not names_a_state(name)]
        return version if facts.conflicts([*key, version], None, stateless) <= few else None
    # A payment or a shipment has its own time or amount, unless a column such as `rowversion` calls it a change.
    is_an_event = any(
        name in facts.moments or (words(name) & DEALT and differs_each_time(table, key, name))
        for name in changed.columns
    )
    if is_an_event and not any(names_a_change(name) or names_a_row_version(name) for name in changed.columns):
        return None
    return DELIVERED_ON if facts.conflicts(key, "_day") <= few and not names_a_thing(changed.id) else None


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
