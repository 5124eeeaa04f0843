"""Taking erased records out of the archive: of old files in an erasure, and of each new one once it is judged."""

import json
from collections.abc import Iterator
from dataclasses import replace

from dq_assets import locations
from dq_assets.blanking import blank
from dq_assets.contract import Column, Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.erasures import ErasedLines, table_of
from dq_assets.ledger.records import Archived, Attempt, Delivery
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase import unspared
from dq_assets.pipeline.intake import Intake
from dq_assets.readers import read_files
from dq_assets.readers.pgp import Keyring
from dq_assets.rows.erased import Erased, Mark, as_text
from dq_assets.rows.spared import Tie, spared
from dq_assets.steps.read import read
from dq_assets.steps.references import keys_on
from dq_assets.steps.submission import FeedRows, File


def rewrite_due(store: Store, feed: str, newest: Erased | None = None) -> list[str]:
    """Rewrite the feed's files that need it, and give a sentence for each place that still has a value.

    The caller holds the feed's lock and that of bundles. A bundle is rewritten for every feed that reads it.
    The files that an erasure has just found have lost all earlier values, so the `newest` are enough for them.
    """
    due, remains = store.erasures.due(), dict[str, list[str]]()
    if not (own := {file.sha256 for file in due if file.feed == feed}):
        return []
    erased, contracts = store.erasures.values(), store.contracts()
    with store.engine() as engine:
        for file in due:
            if file.feed not in contracts:
                # The feed's first run was killed, and its contract is gone.
                store.files.delete(store.archive(file.feed).key(file.sha256))
                store.erasures.note([replace(file, due="")])
            elif file.sha256 in own and (file.feed == feed or contracts[file.feed].delivery.member):
                with engine.scope():
                    remains[file.sha256] = [
                        f"{feed} {file.day}: {text}"
                        for text in _rewrite(
                            store, engine, file, newest if newest and file.due == "rewrite" else erased
                        )
                    ]
                store.erasures.note([replace(file, due="")])
    return [text for texts in remains.values() for text in texts]


def _rewrite(store: Store, engine: DuckEngine, due: ErasedLines, erased: Erased) -> list[str]:
    """The file is read as its last attempt read it, but by no rule that needs another table."""
    today, file = store.contracts()[due.feed], Archived(due.name, due.sha256)
    intake, attempts = Intake(store, today, store.archive(due.feed), engine), store.ledger.attempts(due.feed, due.day)
    if not intake.archive.find(file):
        intake.archive.delete(file)
        return []
    then = next((a.contract for a in reversed(attempts) if file in a.delivery.files and a.counts.delivered), today)
    contract, delivery = then.model_copy(update={"referential_integrity": [], "reconcile": []}), Delivery((file,))
    if due.due == "search":
        submission = intake.submission(store.rows(due.feed, contract).lineage, due.day, delivery, {}, [])
        found = read(engine, submission).erased
        lines = {table_of(file.name, name, contract.delivery.sheet): found[name] for name in found}
        store.erasures.note([replace(due, lines=lines, due="rewrite")])
    known, remains = store.erasures.lines(due.feed, due.sha256), list[str]()
    # A bundle is encrypted again for every feed that could open it.
    readers = [*(a.contract for a in attempts), *(store.contracts().values() if today.delivery.member else [])]
    keys = [reader.delivery.decrypt for reader in readers if reader.delivery.decrypt]
    tables = [(*json.loads(table), lines) for table, lines in (known.lines if known else {}).items()]
    for sheet in dict.fromkeys([*(sheet for _, sheet, _ in tables), contract.delivery.sheet]):
        reading = contract.model_copy(update={"delivery": contract.delivery.model_copy(update={"sheet": sheet})})
        lines = {file.name + member: numbers for member, of_sheet, numbers in tables if of_sheet == sheet}
        source = intake.verified(file, due.day).fetch(engine)
        with Keyring.of(store.project.root, today.delivery.decrypt, keys) as keyring:
            result = blank(engine, reading, due.day, source, keyring, lines, erased.of_feed(due.feed).find)
        if result.path:
            intake.archive.rewrite(file, result.path)
        remains = result.remains
    return remains


def rewrite_tables(store: Store, engine: DuckEngine, feed: str, erased: Erased) -> Iterator[str]:
    """Take the rows that have a value out of old versions of reference tables. Today's version is the user's own."""
    intake = Intake(store, store.contracts()[feed], store.archive(feed), engine)
    uses = {table: (a, name) for a in store.ledger.attempts(feed) for name, table in _tables(a).items()}
    for table, (attempt, name) in uses.items():
        if not intake.archive.find(table):
            continue
        with engine.scope():
            source, text = intake.verified(table, attempt.day).fetch(engine), engine.name()
            shape = Contract(
                name="reference", columns={column: Column() for column in _referenced(attempt.contract, name)}
            )
            read_files(engine.connection, shape, attempt.day, [source], engine.scratch, text)
            cells = ", ".join(["_text", "_extra", *(f"c{at}" for at in range(len(shape.columns)))])
            rows = engine.rows(f"SELECT _line, concat_ws(' , ', {cells}) FROM {text}")
            if not erased.is_in("\n".join(record for _, record in rows)):
                continue
            path = store.project.references / table.name
            if locations.is_file(path) and intake.archive.sha256_of(path) == table.sha256:
                yield f"The reference table {table.name} has a value. Remove it there, and run the erasure again."
                continue
            lines = [line for line, record in rows if erased.is_in(record)]
            _spare(store, engine, attempt, name, intake.table(table, attempt.day), lines)
            where = {table_of(table.name, table.name, None): lines}
            store.erasures.note([ErasedLines(feed, table.sha256, attempt.day, table.name, where)])
            result = blank(engine, shape, attempt.day, source, Keyring(), {table.name: lines}, erased.find)
            if result.path:
                intake.archive.rewrite(table, result.path)


def _spare(
    store: Store, engine: DuckEngine, attempt: Attempt, name: str, table: File | FeedRows, lines: list[int]
) -> None:
    """Rows that refer to these lines of a reference table still pass."""
    assert isinstance(table, File)
    contract, erased, marks = attempt.contract, Erased(store.erasures.key()), list[Mark]()
    for rule in (rule for rule in unspared.sparing_rules(contract) if rule.table == name):
        names = rule.reference.column
        tie = Tie(attempt.feed, names, as_text(list(map(sql.name, names)), [contract.columns[n] for n in names]))
        marks += spared(engine, erased, [tie], keys_on(engine, rule, table, attempt.day, lines))
    unspared.note(store, engine, replace(erased, marks=marks))
    store.erasures.remember(marks)


def _tables(attempt: Attempt) -> dict[str, Archived]:
    return {name: table for name, table in attempt.tables.items() if isinstance(table, Archived)}


def _referenced(contract: Contract, table: str) -> list[str]:
    targets = (reference.references for reference in contract.referential_integrity)
    names = [name for target in targets if target.table == table for name in target.column]
    return names + [name for rule in contract.reconcile if rule.equals.table == table for name in rule.by]
