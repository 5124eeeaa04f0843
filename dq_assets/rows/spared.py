"""The values by which other rows refer to erased ones, or add up with them. No rule fails for their loss."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.checks.rules.references import References
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.rows import lineage
from dq_assets.rows.current import FOR_EVER
from dq_assets.rows.erased import DAY, Erased, Mark, as_text, normal_form


@dataclass(frozen=True)
class Tie:
    """Some columns of a feed, with SQL for what they have in the rows that depend on an erased row."""

    feed: str
    columns: list[str]
    text: str


def ties_to(ours: Contract, contracts: Iterable[Contract]) -> Iterator[Tie]:
    """A reference to an erased row passes on every day. A group that lost a row is spared on that row's day.

    In a feed of updates the row would count in later days' sums too, so its group is spared on every day.
    """
    for theirs in contracts:
        rules: list[References | Reconcile] = [*active(theirs, References), *active(theirs, Reconcile)]
        for reference in (rule.reference for rule in rules if rule.table == ours.name):
            if set(names := reference.references.column) <= ours.columns.keys():
                types = [theirs.columns[name] for name in reference.column]
                values = [
                    f"({lineage.exactly(sql.name(name), ours.columns[name], wanted)})"
                    for name, wanted in zip(names, types, strict=True)
                ]
                yield Tie(theirs.name, reference.column, as_text(values, types))
    day = FOR_EVER if ours.updates else "_day"
    for rule in ours.reconcile:
        types = [*(ours.columns[name] for name in rule.by), DAY]
        yield Tie(ours.name, [*rule.by, "_day"], as_text([*map(sql.name, rule.by), day], types))


def spared(engine: DuckEngine, erased: Erased, ties: Iterable[Tie], rows: Relation) -> Iterator[Mark]:
    """`rows` are erased ones that passed, with their typed columns and `_day`."""
    for tie in ties:
        for (normal,) in engine.rows(f"SELECT DISTINCT {normal_form(tie.text)} FROM {rows} WHERE {tie.text} NOT NULL"):
            yield erased.mark("spared", tie.feed, tie.columns, normal)
