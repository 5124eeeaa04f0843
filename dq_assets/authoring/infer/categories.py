"""Columns that sort rows into groups: which have a closed list of values, and which are worth a share check."""

from dataclasses import dataclass

from dq_assets.authoring.table import Table
from dq_assets.checks.baseline.profile import MAX_GROUPS
from dq_assets.checks.day.share import SILENT_FROM
from dq_assets.contract.naming import words
from dq_assets.engines import sql

MOST_ALLOWED = 20
# A value seen only a few times says that there are others not seen yet.
LEAST_SIGHTINGS = 5
LONGEST_VALUE = 40
MOST_SHARES = 2
# Where rows come from. Such a group can fall silent while the others go on.
_SOURCES = {"platform", "source", "channel", "origin", "region", "country", "site", "store", "shop", "device", "os"}
_SOURCES |= {"station", "branch", "warehouse", "plant", "depot", "market", "tenant", "partner", "vendor", "system"}
_SOURCES |= {"provider", "sensor", "host", "app", "location", "zone", "borough", "terminal", "gateway", "supplier"}
# Lists that grow in the ordinary course of business.
_OPEN = {"id", "name", "country", "city", "version", "user", "customer", "email", "url", "sku", "product", "month"}
_OPEN |= {"comment", "note", "notes", "description", "message", "text", "title", "campaign", "batch", "date", "time"}


@dataclass(frozen=True)
class Group:
    value: str
    rows: int
    days: int


@dataclass(frozen=True)
class Category:
    column: str
    # The largest first.
    groups: list[Group]
    closed: bool
    # Those that a share check could miss on any day.
    steady: list[Group]

    @property
    def values(self) -> list[str]:
        return sorted(group.value for group in self.groups)

    @property
    def is_source(self) -> bool:
        return bool(words(self.column) & _SOURCES)


def categories(table: Table) -> list[Category]:
    """In the table's order. A sensitive column is none, so that nothing lists its values."""
    return [
        category_of(table, name)
        for name in table.of_kind("string", "integer")
        if not table.columns[name].sensitive
        and 2 <= table.distinct[name] <= min(MAX_GROUPS, table.filled[name] / 4)
        and (table.columns[name].kind == "string" or words(name) & _SOURCES)
    ]


def category_of(table: Table, name: str) -> Category:
    value = sql.name(name)
    found = table.all(f"""
        SELECT {value}::VARCHAR, count(*), count(DISTINCT _day) FROM {table.relation}
        WHERE {value} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1
    """)
    groups = [Group(*row) for row in found]
    closed = (
        table.columns[name].kind == "string"
        and len(groups) <= min(MOST_ALLOWED, table.filled[name] / 10)
        and not words(name) & _OPEN
        # Where things are numbered, another will come.
        and not all(group.value[-1].isdigit() for group in groups)
        and all(g.rows >= LEAST_SIGHTINGS and g.days > table.days / 2 and len(g.value) <= LONGEST_VALUE for g in groups)
    )
    steady = [g for g in groups if g.days >= 0.9 * table.days and g.rows >= SILENT_FROM * table.days]
    return Category(name, groups, closed, steady)


def share_candidates(table: Table, found: list[Category]) -> list[Category]:
    """Those whose steady groups hold most of the rows. Sources come first, then the fewest groups."""
    fit = [c for c in found if len(c.steady) >= 2 and sum(g.rows for g in c.steady) >= 0.8 * table.rows]
    return sorted((c for c in fit if c.is_source or len(c.groups) <= MOST_ALLOWED), key=_preference)


def _preference(category: Category) -> tuple[bool, int]:
    return not category.is_source, len(category.groups)


def shares(table: Table, found: list[Category]) -> list[str]:
    """Each share can hold a day, so a column that names no source is taken only for want of one that does."""
    candidates = share_candidates(table, found)
    return [c.column for c in [c for c in candidates if c.is_source] or candidates][:MOST_SHARES]
