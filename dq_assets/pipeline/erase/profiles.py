"""Taking the groups that erased rows made out of the profiles.

Their digests would tell of the person, and a baseline that kept them would hold later days for their absence.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from dq_assets.checks.baseline.labels import Label, shortened
from dq_assets.checks.baseline.looks import digest
from dq_assets.checks.baseline.profile import Profile
from dq_assets.checks.day.metric import Metric
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import RowFiles
from dq_assets.pipeline.erase.search import Search
from dq_assets.steps.metrics import group_name

# The columns that make a group, and its name.
Group = tuple[tuple[str, ...], str]


def without_erased_groups(
    engine: DuckEngine, stored: RowFiles, every: Sequence[Attempt], search: Search
) -> Iterator[Attempt]:
    """Give the attempts whose profiles change. One whose rows are swept loses what the others of its day do."""
    erased, by_day = search.erased.of_feed(stored.contract.name), defaultdict[date, set[Group]](set)
    own = {(a.day, a.number): _emptied(engine, stored, a, search) for a in every if search.in_attempt(a)}
    for (day, _), groups in own.items():
        by_day[day] |= groups
    cells = [mark for mark in erased.marks if mark.kind == "cell" and not mark.columns[1:]]
    asked: dict[int, set[Group]] = {}
    for attempt in every:
        if not attempt.files and id(attempt.contract) not in asked:
            names = {by: stored.lineage.called(by[0], attempt.contract) for by in erased.columns("cell")}
            known = (mark for mark in cells if mark.digest in erased.plain)
            asked[id(attempt.contract)] = {((n,), erased.plain[m.digest]) for m in known for n in names[m.columns]}
        groups = own.get((attempt.day, attempt.number), set())
        groups = groups if attempt.files else by_day[attempt.day] | asked[id(attempt.contract)]
        if groups and attempt.profile and (profile := _without(attempt, attempt.profile, groups)) != attempt.profile:
            yield replace(attempt, profile_json=json.dumps(profile.to_json()))


def _emptied(engine: DuckEngine, stored: RowFiles, attempt: Attempt, search: Search) -> set[Group]:
    """The groups that the profile names, and that have no row but erased ones."""
    if not (profile := attempt.profile):
        return set()
    singles = {*profile.groups, *profile.mixes, *(name for name, looks in profile.looks.items() if looks.common)}
    spellings = list[tuple[tuple[str, ...], str]]()
    spellings += [((name,), f"{sql.name(name)}::VARCHAR") for name in singles if name in attempt.contract.columns]
    spellings += [(tuple(m.by), group_name(attempt.contract, m.by)) for m in attempt.contract.metrics if m.by]
    if not spellings:
        return set()
    rows, gone = stored.as_stored(attempt), ", ".join(str(hit.row) for hit in search.in_attempt(attempt))
    lists = ", ".join(f"list(DISTINCT {text})" for _, text in spellings)
    theirs = engine.row(f"SELECT {lists} FROM {rows} WHERE _row IN ({gone})")
    common, emptied = {value for looks in profile.looks.values() for value in looks.common}, set[Group]()
    for (by, text), names in zip(spellings, theirs, strict=True):
        for name in (n for n in names or [] if n and (_label(n) in profile.labels or digest(n) in common)):
            if not engine.rows(
                f"SELECT 1 FROM {rows} WHERE {text} = {sql.text(name)} AND _row NOT IN ({gone}) LIMIT 1"
            ):
                emptied.add((by, name))
    return emptied


def _without(attempt: Attempt, profile: Profile, groups: set[Group]) -> Profile:
    labels, digests = defaultdict[tuple[str, ...], set[str]](set), defaultdict[str, set[str]](set)
    for by, name in groups:
        labels[by].add(_label(name))
        digests[by[0]] |= set() if by[1:] else {digest(name)}
    metrics = {metric.digest: labels[tuple(metric.spec.by)] for metric in Metric.asked_by(attempt.contract)}
    return replace(
        profile,
        groups={
            name: {label: rows for label, rows in found.items() if label not in labels[(name,)]}
            for name, found in profile.groups.items()
        },
        mixes={name: _shares(found, labels[(name,)]) for name, found in profile.mixes.items()},
        metrics={
            key: {label: value for label, value in found.items() if label not in metrics.get(key, ())}
            for key, found in profile.metrics.items()
        },
        # A common value has shaped all of its column's looks, so those are learnt anew.
        looks={name: looks for name, looks in profile.looks.items() if digests[name].isdisjoint(looks.common)},
    )


def _shares(shares: dict[str, float], gone: set[str]) -> dict[str, float]:
    """The other values' shares, of the rows that are left."""
    if gone.isdisjoint(shares):
        return shares
    others = {value: share for value, share in shares.items() if value not in gone}
    rest = max(1 - sum(share for value, share in shares.items() if value in gone), sum(others.values()))
    return {value: round(share / rest, 3) for value, share in others.items()}


def _label(name: str) -> Label:
    return Label.of(shortened(name))
