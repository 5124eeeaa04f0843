"""Keyed digests that stand for expired rows, and the SQL that knows a value again by them.

They outlive the rows, so they can never be made again. That is why they use MD5 of a fixed spelling, and not DuckDB's
`hash()`, which a release may change.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.contract import Column, Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Relation
from dq_assets.rows import columns

# The columns of a file of digests. A row counts from `SINCE`, the day that delivered it, and before `UNTIL`.
SINCE, UNTIL, DIGEST, CONTENT, SPELLING, TOTAL, VERSION = (
    sql.name(f"_raw::expired:{name}")
    for name in ("since", "until", "digest", "content", "spelling", "total", "version")
)
_UNIT = 10**18


def spelled(value: str, column: Column) -> str:
    """SQL for a value as a text. The number 7 is `7` in every type, so a digest outlasts a change of type."""
    match column.kind:
        case "string":
            return sql.comparable(value, "string")
        case "datetime":
            return f"epoch_us({value})::VARCHAR"
        case "number":
            return f"regexp_replace((({value}) + 0)::VARCHAR, '[.]0$', '')"
        case "decimal" if column.digits[1]:
            return f"rtrim(rtrim(({value})::VARCHAR, '0'), '.')"
    return f"({value})::VARCHAR"


def texts_of(contract: Contract, names: Sequence[str | None], values: Sequence[str] = ()) -> list[str]:
    """SQL for the spelling of some columns, or of `values` that stand for them. A column that is gone is null."""
    given = values or [sql.name(name or "") for name in names]
    return [spelled(v, contract.columns[name]) if name else "NULL" for v, name in zip(given, names, strict=True)]


def digest(salt: str, texts: Sequence[str]) -> str:
    """SQL for 128 bits, which are enough to be believed without the values."""
    return f"{_md5(salt, texts)}::UUID"


def contents(salt: str, contract: Contract, names: Sequence[str | None]) -> tuple[str, str]:
    """SQL for `CONTENT` and `SPELLING`: 60 bits of some columns' values, and of their texts as delivered."""
    delivered = [columns.as_delivered(contract, name) if name else "NULL" for name in names]
    return _bits(_md5(salt, texts_of(contract, names)), 0), _bits(_md5(salt, delivered), 0)


def sealed(salt: str, texts: Sequence[str], total: str) -> str:
    """SQL for `TOTAL`: a DECIMAL(38, 18) that only a row with the values of its group can read."""
    return f"xor(replace({total}::VARCHAR, '.', '')::HUGEINT, {_pad(salt, texts)})::VARCHAR"


def _unsealed(salt: str, texts: Sequence[str]) -> str:
    units = f"xor({TOTAL}::HUGEINT, {_pad(salt, texts)})"
    fraction = f"({units} % {_UNIT})::DECIMAL(18, 0) * 0.000000000000000001"
    return f"(({units} // {_UNIT})::DECIMAL(38, 18) + {fraction})::DECIMAL(38, 18)"


def _pad(salt: str, texts: Sequence[str]) -> str:
    pad = _md5(f"{salt} total", texts)
    return f"(({_bits(pad, 0)}::HUGEINT << 60) + {_bits(pad, 1)})"


def _bits(md5: str, half: int) -> str:
    return f"('0x' || substr({md5}, {1 + 16 * half}, 15))::BIGINT"


def _md5(salt: str, texts: Sequence[str]) -> str:
    parts = (f"coalesce(strlen({text}) || ':' || {text}, '-')" for text in texts)
    return f"md5(concat('{salt}', {', '.join(parts)}))"


@dataclass(frozen=True)
class Digests:
    """Those that were made in one way. Columns have today's names, or None if the contract has lost them."""

    salt: str
    rows: Relation
    # The columns behind `DIGEST`.
    columns: list[str | None]
    # Those behind `CONTENT`, `TOTAL` or `VERSION`.
    others: list[str | None]

    def has(self, texts: Sequence[str], day: str) -> str:
        """SQL for whether an expired row had these values on that day."""
        same = f"{DIGEST} = {digest(self.salt, texts)}"
        return f"EXISTS (FROM {self.rows} WHERE {same} AND {SINCE} <= {day} AND {day} < {UNTIL})"

    def totals(self, groups: Relation, texts: Sequence[str]) -> str:
        """A query for the columns of those `groups` that expired rows had, then their total, `SINCE` and `UNTIL`."""
        return f"""
            SELECT mine.*, {_unsealed(self.salt, texts)}, {SINCE}, {UNTIL}
            FROM {groups} AS mine JOIN {self.rows} ON {DIGEST} = {digest(self.salt, texts)}"""


def copies(contract: Contract, known: Sequence[Digests], rows: Relation) -> str:
    """A query for the `_day`, `_attempt` and `_row` of the rows whose key an expired row has, within the lookback.

    `equal` says whether the two agree. It is null where a column that would tell has since been dropped.
    """
    found, compared = [], columns.compared(contract)
    reach = "true" if contract.lookback_days is None else f"_day - {SINCE} <= {contract.lookback_days}"
    unread = "coalesce(len(list_filter(_failed, lambda rule: ends_with(rule, '.type'))) > 0, false)"
    for each in known:
        content, spelling = contents(each.salt, contract, each.others)
        added = [f"{sql.name(name)} IS NULL" for name in compared if name not in {*each.others, *each.columns}]
        equal = " AND ".join([f"(({content} = {CONTENT} AND NOT {unread}) OR {spelling} = {SPELLING})", *added])
        # Under a key with other columns, only a true copy is sure to share it.
        shares_key = "true" if set(contract.key) <= set(each.columns) else equal
        found.append(f"""
            SELECT _day, _attempt, _row, {f"nullif({equal}, false)" if None in each.others else equal} AS equal
            FROM {rows} JOIN {each.rows} ON {DIGEST} = {digest(each.salt, texts_of(contract, each.columns))}
            WHERE _key IS NOT NULL AND {SINCE} < _day AND {reach} AND {shares_key}""")
    return f"SELECT _day, _attempt, _row, bool_or(equal) AS equal FROM ({' UNION ALL '.join(found)}) GROUP BY ALL"
