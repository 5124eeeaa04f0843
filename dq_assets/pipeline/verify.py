"""`dq verify`: checking the archive, the rows and their copies against the ledger, and rebuilding what is lost."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

from dq_assets.destinations import models
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.publish import Publisher, publishers
from dq_assets.destinations.views import Views
from dq_assets.errors import DqError
from dq_assets.ledger.key_index import altered_segments
from dq_assets.ledger.ledger import REVISED
from dq_assets.ledger.past import history_start
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.ledger.store import Store
from dq_assets.pipeline import unfinished
from dq_assets.pipeline.gate import Gate
from dq_assets.pipeline.invalidation import KeysChanged
from dq_assets.pipeline.judge import Judge
from dq_assets.pipeline.rebuild import Rebuilder


@dataclass(frozen=True)
class Problem:
    what: str
    # What a repair did about it. It is empty if none was asked for.
    outcome: str = ""
    mended: bool = False


def verify(store: Store, repair: bool, progress: Callable[[str], None] = lambda text: None) -> list[Problem]:
    if repair:
        store.require_writable()
    unfinished.finish(store)
    contracts, problems, rebuilder = store.contracts(), list[Problem](), Rebuilder(store)
    # A project's own feeds come after those that they reference.
    for feed in [*sorted(contracts.keys() - store.project.feeds.keys()), *store.project.feeds]:
        progress(f"Verifying {feed}")
        problems += _remnants(store, feed, repair)
        with store.engine(contracts[feed].delivery.timezone) as engine:
            gate = Gate(store, contracts[feed], engine)
            with gate.drafting() as judge:
                problems += _archive(gate, repair)
                problems += _rows(gate, judge, rebuilder if repair else None, progress)
                for key in altered_segments(judge.stored):
                    problems.append(
                        Problem(
                            f"{feed}: a part of the index of keys is damaged.", "It is made again." * repair, repair
                        )
                    )
                    if repair:
                        store.files.delete(key)
    # A file that was copied again from its original has its erased records back.
    problems += map(Problem, unfinished.finish(store))
    problems += [*_models(store, repair), *_views(store, repair, bool(problems))]
    for publisher in publishers(store):
        progress(f"Verifying {publisher.label}")
        problems += _published(publisher, repair)
    return problems


def _archive(gate: Gate, repair: bool) -> Iterator[Problem]:
    files: dict[str, tuple[Archived, date]] = {}
    for attempt in (attempt for attempt in gate.store.ledger.attempts(gate.feed) if not attempt.expired):
        tables = (table for table in attempt.tables.values() if isinstance(table, Archived))
        files |= {
            file.sha256: (file, attempt.day)
            for file in [*attempt.delivery.files, *filter(None, [attempt.delivery.manifest]), *tables]
        }
    for file, day in files.values():
        if not gate.intake.archive.find(file):
            what = f"{gate.feed} {day}: the archive's copy of {file.name} is missing or damaged."
            if repair and gate.intake.mend(file, day):
                yield Problem(what, "It was copied again from the original.", mended=True)
            else:
                yield Problem(
                    what,
                    f"The original is gone too. Restore {gate.intake.key(file)} from a backup." * repair,
                )


def _remnants(store: Store, feed: str, repair: bool) -> list[Problem]:
    with store.lock(feed):
        lost = store.rows(feed, store.contracts()[feed]).remnants.altered()
        if lost and repair:
            with store.ledger.database.writing() as db:
                store.expiries.replace(db, feed, lost, [])
            store.ledger.set_mark(REVISED, secrets.token_hex(8))
    losses = {
        "keys": "their keys no longer deduplicate",
        "values": "other feeds can no longer refer to their rows",
        "deletions": "a late version may bring back a row that they deleted",
        "kept": f"current_{feed} has lost their rows",
    }
    return [
        Problem(
            f"{feed}: {each.file.key}, which stands for expired days from {each.first} to {each.last}, "
            "is missing or damaged.",
            f"Nothing can make it again, so {losses[each.form.kind]}." if repair else "Restore it from a backup first.",
        )
        for each in lost
    ]


def _rows(gate: Gate, judge: Judge, rebuilder: Rebuilder | None, progress: Callable[[str], None]) -> Iterator[Problem]:
    """The attempts that the views show, and those that `--as-of` can still ask for."""
    ledger = gate.store.ledger
    shown = ledger.shown_since(gate.feed, ledger.last_commit_at(history_start(gate.store)))
    attempts = sorted(
        (a for a in ledger.attempts(gate.feed) if (a.day, a.number) in shown), key=lambda a: (a.commit, a.day, a.number)
    )
    altered, lost = judge.stored.altered(gate.engine.local.connection, attempts), list[Attempt]()
    for attempt in altered:
        if rebuilder:
            rebuilder.distrust(attempt)
    live = {(attempt.day, attempt.number) for attempt in judge.draft.live()}
    for attempt in altered:
        what = f"{gate.feed} {attempt.day}: the rows of attempt {attempt.number} are missing or damaged."
        progress(f"Rebuilding {gate.feed} {attempt.day}")
        if not rebuilder:
            yield Problem(what)
        elif rebuilder.restore(attempt):
            yield Problem(what, "They were made again from the archive.", mended=True)
        elif (attempt.day, attempt.number) in live:
            lost.append(attempt)
            yield Problem(
                what,
                "They cannot be made as they were, so the day was judged again. "
                f"See `dq show {gate.feed} {attempt.day}`.",
            )
        else:
            yield Problem(what, "They cannot be made as they were. Only `--as-of` needs them.")
    if lost:
        _judge_again(judge, lost)
        gate.commit(judge)


def _judge_again(judge: Judge, lost: list[Attempt]) -> None:
    """A day whose rows are gone for good must not go on counting as published. It gets what its files give today."""
    for day in sorted({attempt.day for attempt in lost}):
        partition = judge.draft.on(day)
        assert partition
        deliveries = [partition.latest.delivery]
        if partition.published and any((a.day, a.number) == (day, partition.published.number) for a in lost):
            judge.unpublish(day)
            deliveries.insert(0, partition.published.delivery)
        for delivery in dict.fromkeys(deliveries):
            with judge.engine.scope():
                judge.add(judge.assess_archived(day, delivery), "replay")
    judge.changes.append(KeysChanged(min(attempt.day for attempt in lost)))


def _models(store: Store, repair: bool) -> Iterator[Problem]:
    lost = models.damaged(store)
    if lost and repair:
        models.forget(store.ledger, lost)
    for model in lost:
        if model.has_history:
            outcome = "dbt goes on from this machine's last build, or starts it anew if there is none."
            yield Problem(f"The history of dbt's {model.name} is missing or damaged.", outcome * repair, repair)
    if not all(model.has_history for model in lost):
        yield Problem("A table that dbt built is missing or damaged.", "dbt builds it again." * repair, repair)


def _views(store: Store, repair: bool, rows_changed: bool) -> Iterator[Problem]:
    views = Views(store, afresh=True)
    wrong = not views.agree_with_ledger()
    if repair and (wrong or rows_changed) and (error := catch_up(views, force=True)):
        raise DqError(error)
    if wrong:
        yield Problem(f"{views.warehouse.path.name} does not show the ledger.", "It was built again." * repair, repair)


def _published(publisher: Publisher, repair: bool) -> list[Problem]:
    try:
        found = publisher.differences()
    except DqError as error:
        return [Problem(f"{publisher.label} cannot be compared with the ledger. {error}")]
    mending = Publisher(publisher.store, publisher.target, full=found)
    failure = catch_up(mending, force=True) if repair and found else None
    return [
        Problem(f"{publisher.label}: {sentence}", "It was written again.", mended=True)
        if feed in mending.written
        else Problem(f"{publisher.label}: {sentence}", "" if sentence in (failure or "") else failure or "")
        for feed, sentences in found.items()
        for sentence in sentences
    ]
