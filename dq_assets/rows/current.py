"""The SQL that picks each key's current row from stored rows, in a feed of updates or of snapshots."""

from datetime import date

from dq_assets.checks.rules.duplicate_conflict import DuplicateConflict
from dq_assets.checks.rules.row_key import RowKey
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Relation
from dq_assets.rows import columns, digests, lineage

# The day from which a row is no longer current.
UNTIL, FOR_EVER = sql.name("_raw::until"), f"DATE '{date.max}'"
DELETED, _KEYED, _WORDS, _REST, _RECORD = (
    sql.name(f"_raw::{name}") for name in ("deleted", "keyed", "words", "rest", "record")
)
# A stretch of text that no delimiter, quote or bracket parts.
_WORD = sql.text(r"""[^\s[:cntrl:],;:|~^"'{}\[\]]+""")


def versions(rows: Relation, old: Contract, formers: lineage.Formers, today: Contract, shown: Contract | None) -> str:
    """Stored rows with the values that `shown` gives them, or else today's contract, and with what picks among them.

    Rows are always picked by today's types, even where the view must show a column as text.
    """
    assert today.current
    parts, inner, outer = today.current.key, [], []
    for name, former in formers.items():
        inner.append(f"{lineage.retyped(old, former, today.columns[name])} AS {sql.name(name)}")
        if shown and not _is_as_shown(today, shown, name):
            inner.append(f"{lineage.widened(old, former, shown.columns[name])} AS {columns.raw(name)}")
            outer.append(f"{columns.raw(name)} AS {sql.name(name)}")
        else:
            outer.append(sql.name(name))
    outer += [
        f"{columns.comparable(today, name)} AS {alias}"
        for name, alias in zip(today.key, _aliases(today, shown), strict=True)
        if alias != sql.name(name)
    ]

    def delivered(names: list[str]) -> str:
        texts = ["NULL", *(columns.as_delivered(old, then) for name in names if (then := formers[name]))]
        return f"concat_ws(',', {', '.join(texts)})"

    filled = " OR ".join(f"{sql.name(name)} IS NOT NULL" for name in parts)
    if today.updates:
        outer.append(f"{columns.deletes(today)} AS {DELETED}")
        return f"""
            SELECT {", ".join(outer)}, _day, _attempt, _file, _line
            FROM (SELECT {", ".join(inner)}, _day, _attempt, _file, _line FROM {rows})
            WHERE ({filled}) AND {" AND ".join(f"{sql.name(name)} IS NOT NULL" for name in today.updates.version)}"""
    rest = [name for name in today.columns if name not in parts]
    inner += [f"{delivered(parts)} AS {_WORDS}", f"coalesce(_text, {delivered(list(formers))}) AS {_RECORD}"]
    return f"""
        SELECT {", ".join(outer)}, _day, _attempt, _file, _line, _malformed,
            ({filled}) AND NOT coalesce(list_contains(_failed, '{RowKey.key}'), false) AS {_KEYED},
            regexp_extract_all({_WORDS}, {_WORD}) AS {_WORDS}, regexp_extract_all({_RECORD}, {_WORD}) AS {_RECORD},
            {columns.digest(today, rest) if rest else "NULL::BIGINT"} AS {_REST}
        FROM (SELECT {", ".join(inner)}, _day, _attempt, _file, _line, _malformed, _failed FROM {rows}
            WHERE _outcome <> 'duplicate' AND NOT coalesce(list_contains(_failed, '{DuplicateConflict.key}'), false))"""


def with_deletions(
    contract: Contract, shown: Contract | None, rows: Relation, known: list[digests.Digests]
) -> Relation:
    """Some `versions`, and for each whose key an expired version deleted, that version again. It has no `_line`."""
    if not (updates := contract.updates):
        return rows
    key, selects = _key(contract, shown), [f"FROM {rows}"]
    version = _aliases(contract, shown)[len(key) :]
    for each in (each for each in known if [*each.columns, *each.others] == contract.key):
        parts = [
            f"TRY_CAST({digests.VERSION}[{at}] AS {contract.columns[name].sql_type})"
            for at, name in enumerate(updates.version, 1)
        ]
        replaced = ", ".join(f"{part} AS {alias}" for part, alias in zip(parts, version, strict=True))
        # Most rows are newer than any deletion, and need no digest.
        older = f"{version[0]} <= (SELECT max({parts[0]}) FROM {each.rows})"
        mine = digests.digest(each.salt, digests.texts_of(contract, updates.key, key))
        selects.append(f"""
            SELECT v.* REPLACE ({replaced}, true AS {DELETED}, {digests.SINCE} AS _day, NULL AS _line)
            FROM {rows} AS v JOIN {each.rows} ON {digests.DIGEST} = CASE WHEN {older} THEN {mine} END""")
    return f"({' UNION ALL '.join(selects)})" if selects[1:] else rows


def deletion(contract: Contract, salt: str) -> tuple[str, str]:
    """SQL for the digest of the key, and for the version, that `with_deletions` needs of a row of `winners`."""
    assert contract.updates
    key = _key(contract, None)
    version = (f"{part}::VARCHAR" for part in _aliases(contract, None)[len(key) :])
    return digests.digest(salt, digests.texts_of(contract, contract.updates.key, key)), f"[{', '.join(version)}]"


def winners(contract: Contract, rows: Relation) -> str:
    """The key, version and place of the highest of each key's `versions`, even if it deletes."""
    key, aliases = _key(contract, None), _aliases(contract, None)
    order = ", ".join([*(f"{part} DESC" for part in aliases[len(key) :]), "_day"])
    return f"""
        SELECT {", ".join(aliases)}, {DELETED}, _day, _attempt, _file, _line FROM {rows}
        QUALIFY row_number() OVER (PARTITION BY {", ".join(key)} ORDER BY {order}) = 1"""


def digest(contract: Contract, shown: Contract | None = None) -> str:
    """Of the key without its version, over `versions`."""
    return f"(hash({', '.join(_key(contract, shown))}) >> 1)::BIGINT"


def newest(contract: Contract, shown: Contract | None, rows: Relation) -> str:
    """The highest version of each key, unless it deletes. Columns are picked one by one, so unread ones are free."""
    key = _key(contract, shown)
    version = f"({', '.join(f'v.{part}' for part in _aliases(contract, shown)[len(key) :])})"
    picked = (
        f"v.{name}" if name in key else f"arg_max_null(v.{name}, {version}) AS {name}"
        for name in [*map(sql.name, contract.columns), "_day", "_attempt", "_file", "_line"]
    )
    return f"""
        SELECT {", ".join(picked)} FROM {rows} AS v
        GROUP BY {", ".join(f"v.{part}" for part in key)} HAVING NOT arg_max(v.{DELETED}, {version})"""


def spans(contract: Contract, rows: Relation) -> str:
    """Each version that was ever current, with `UNTIL`: the first day that brought a higher one."""
    key = _key(contract, None)
    order = ", ".join(f"{part} DESC" for part in _aliases(contract, None)[len(key) :])
    higher = f"PARTITION BY {', '.join(key)} ORDER BY {order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    return f"""
        SELECT {_selected(contract)}, {UNTIL} FROM (
            SELECT *, coalesce(min(_day) OVER ({higher}), {FOR_EVER}) AS {UNTIL} FROM {rows}
        ) WHERE NOT {DELETED} AND _day < {UNTIL}"""


def snapshot(contract: Contract, rows: Relation) -> str:
    return f"SELECT {_selected(contract)} FROM {rows} WHERE {_KEYED}"


def kept(
    contract: Contract, shown: Contract | None, last: Relation, earlier: Relation, aside: Relation, days: list[date]
) -> str:
    """The last good row of each key that the `last` snapshot lacks, and that has been set aside on every day since.

    `earlier` has accepted rows, and `aside` the other rows of `days`. A malformed record stands for the keys that are
    among its words, and a row with an unusable key for the row whose other values it has.
    """
    key = _key(contract, shown)
    same = " AND ".join(f"mine.{part} IS NOT DISTINCT FROM theirs.{part}" for part in key)
    found = (
        "SELECT mine._day AS _day, mine._file AS _file, mine._line AS _line, theirs._day AS seen FROM absent AS mine"
    )
    word = sql.name("_raw::word")
    records = f"SELECT _day, {_RECORD}, unnest({_RECORD}) AS {word} FROM {aside} WHERE _malformed IS NOT NULL"
    return f"""
        SELECT * FROM (
            WITH absent AS (
                SELECT * FROM {earlier} AS mine ANTI JOIN {last} AS theirs ON {same} WHERE {_KEYED}
                QUALIFY row_number() OVER (PARTITION BY {", ".join(key)} ORDER BY _day DESC) = 1
            ), sightings AS (
                {found} JOIN {aside} AS theirs ON {same} WHERE theirs.{_KEYED}
                UNION {found} JOIN {aside} AS theirs ON mine.{_REST} = theirs.{_REST}
                    WHERE NOT theirs.{_KEYED} AND theirs._malformed IS NULL
                UNION {found} JOIN ({records}) AS theirs ON mine.{_WORDS}[1] = theirs.{word}
                    WHERE list_has_all(theirs.{_RECORD}, mine.{_WORDS})
            )
            SELECT {_selected(contract)} FROM absent SEMI JOIN (
                SELECT _day, _file, _line FROM sightings WHERE seen > _day GROUP BY ALL
                HAVING count(*) = {len(days)} - coalesce(list_position({sql.days(days)}, _day), 0)
            ) USING (_day, _file, _line)
        )"""


def signs(contract: Contract, aside: Relation) -> str:
    """For rows that were set aside: `_day`, whether each is `keyless`, and each `sign` by which `kept` may know it."""
    of_key = f"list_append({_WORDS}, ' ' || {digest(contract)})"
    return f"""
        SELECT _day, NOT {_KEYED} AS keyless, unnest(CASE WHEN {_KEYED} THEN {of_key} ELSE {_RECORD} END) AS sign
        FROM {aside}"""


def _selected(contract: Contract) -> str:
    return f"{columns.typed(contract)}, _day, _attempt, _file, _line"


def _is_as_shown(contract: Contract, shown: Contract | None, name: str) -> bool:
    return shown is None or shown.columns[name].type == contract.columns[name].type


def _aliases(contract: Contract, shown: Contract | None) -> list[str]:
    """The columns of `versions` that have the key and the version.

    Where the shown column serves, it is used, so that a reader's filter on it reaches the files.
    """
    return [
        sql.name(name)
        if _is_as_shown(contract, shown, name) and columns.comparable(contract, name) == sql.name(name)
        else sql.name(f"_raw::key:{at}")
        for at, name in enumerate(contract.key)
    ]


def _key(contract: Contract, shown: Contract | None) -> list[str]:
    assert contract.current
    return _aliases(contract, shown)[: len(contract.current.key)]
