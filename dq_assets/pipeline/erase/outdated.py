"""Keys of updates whose newest version has an erased value, where that was not so when the value was erased.

The version never reaches the stored rows, so the ledger remembers it. Once its delivery is published and no other
version is newer, the key is erased too.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.ledger.store import Store
from dq_assets.rows.erased import Erased, Mark, normal_form
from dq_assets.rows.versions import Version, key_text


@dataclass(frozen=True)
class Noted:
    day: date
    # The digest of the delivery that had the version.
    delivery: str
    version: Version


def note(store: Store, attempt: Attempt, versions: Sequence[Version]) -> None:
    """Remember an attempt's erased versions. The caller holds the feed's lock."""
    if versions:
        new = (Noted(attempt.day, attempt.delivery.digest, version) for version in versions)
        _keep(store.ledger, attempt.feed, [*_noted(store.ledger, attempt.feed), *new])
        store.erasures.note_keys_due(attempt.feed, True)


def look_again(store: Store, feed: str) -> None:
    """A day is judged anew, which may publish a noted version or take a newer one away."""
    if _noted(store.ledger, feed):
        store.erasures.note_keys_due(feed, True)


def keys_to_erase(store: Store, engine: DuckEngine, feed: str) -> Erased:
    """Give a mark for each key whose newest version is an erased one. Those that stored rows have are also `plain`.

    A newer version on a held day spares its key, since a release must not find it gone.
    """
    contract, snapshot, erased = store.contracts()[feed], store.ledger.snapshot(feed), store.erasures.values()
    if not contract.updates:
        return Erased(erased.key)
    stored, (key, version) = store.rows(feed, contract), (contract.updates.key, contract.updates.version)
    published = {(attempt.day, attempt.delivery.digest) for attempt in snapshot.published()}
    asked = [
        each.version
        for each in _noted(store.ledger, feed)
        if (each.day, each.delivery) in published and len(each.version.parts) == len(version)
        if [now for name in each.version.key.columns for now in stored.lineage.called(name, contract)] == key
    ]
    if not asked:
        return Erased(erased.key)
    marks = {each.key.digest: replace(each.key, feed=feed, columns=tuple(key)) for each in asked}
    wanted = Erased(erased.key, list(marks.values()))
    rows = stored.comparable([*snapshot.live(), *stored.remnants.kept], ALL)
    text, parts = key_text(contract), ", ".join(map(sql.name, version))
    types = [contract.columns[name].sql_type for name in version]
    theirs = ", ".join(f"TRY_CAST(noted[{at}] AS {kind})" for at, kind in enumerate(types, 2))
    found = engine.rows(
        f"""
        WITH kept AS (
            SELECT {normal_form(text)} AS text, max(row({parts})) FILTER (_outcome IN ('accepted', 'held')) AS version
            FROM {rows} WHERE {wanted.lists("cell", key, text)} GROUP BY 1
        ), gone AS (
            SELECT noted[1] AS digest, max(row({theirs})) AS version
            FROM (SELECT unnest({_lists(asked)}) AS noted) GROUP BY 1
        )
        SELECT digest, text FROM gone LEFT JOIN kept ON digest = {wanted.digest_sql("text")}
        WHERE kept.version IS NULL OR kept.version < gone.version"""
    )
    plain = {digest: text for digest, text in found if text is not None}
    return Erased(erased.key, [marks[digest] for digest, _ in found], plain)


def settle(store: Store, feed: str, marks: Sequence[Mark]) -> None:
    """Forget the versions of keys that are erased now, and those of expired days."""
    digests, expired = {mark.digest for mark in marks}, store.ledger.snapshot(feed).expired()
    noted = _noted(store.ledger, feed)
    _keep(store.ledger, feed, [n for n in noted if n.version.key.digest not in digests and n.day not in expired])
    store.erasures.note_keys_due(feed, False)


def _lists(versions: Sequence[Version]) -> str:
    return "[" + ", ".join(f"[{sql.texts([each.key.digest, *each.parts])}]" for each in versions) + "]"


def _noted(ledger: Ledger, feed: str) -> list[Noted]:
    return [
        Noted(date.fromisoformat(day), delivery, Version(Mark("cell", feed, tuple(key), digest, length), tuple(parts)))
        for day, delivery, key, digest, length, parts in json.loads(ledger.mark(_mark(feed)) or "[]")
    ]


def _keep(ledger: Ledger, feed: str, noted: Sequence[Noted]) -> None:
    listed = (
        [str(n.day), n.delivery, n.version.key.columns, n.version.key.digest, n.version.key.length, n.version.parts]
        for n in dict.fromkeys(noted)
    )
    ledger.set_mark(_mark(feed), json.dumps(list(listed)))


def _mark(feed: str) -> str:
    return f"outdated:{feed}:versions"
