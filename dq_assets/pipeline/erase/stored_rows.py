"""Taking erased rows out of every attempt of one feed. No other row changes, and no day is judged again."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date

import sqlalchemy as sa

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.findings import Counts
from dq_assets.ledger import codec, key_index, schema
from dq_assets.ledger.database import put
from dq_assets.ledger.erasures import ErasedLines, Erasure, table_of
from dq_assets.ledger.quote_files import may_quote
from dq_assets.ledger.records import Attempt, Decision, RowFile
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.scrub import forget_days
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase import clashes, outdated
from dq_assets.pipeline.erase.baseline import measured_again
from dq_assets.pipeline.erase.plan import passing
from dq_assets.pipeline.erase.profiles import without_erased_groups
from dq_assets.pipeline.erase.search import Search, with_rows
from dq_assets.rows.sieve import without_header
from dq_assets.rows.versions import versions_of
from dq_assets.steps.submission import files_in_force, files_read


def erase_rows(store: Store, engine: DuckEngine, feed: str, search: Search, erasure: Erasure) -> None:
    """The caller holds the feed's lock. New files are written, one commit names them, and then the old ones go."""
    ledger, stored = store.ledger, store.rows(feed, store.contracts()[feed])
    every = ledger.attempts(feed)
    attempts = with_rows(stored, every)
    search.run(engine, stored, attempts)
    found = [attempt for attempt in attempts if any(map(search.touches, attempt.files))]
    store.erasures.note(list(_archived(store, every, attempts, search)))
    clashes.note(engine, ledger, stored, attempts, search)
    for attempt in found if stored.contract.updates else []:
        if rows := passing(stored, [attempt], search, kept=False):
            outdated.note(store, attempt, versions_of(engine, search.erased.of_feed(feed), stored.contract, rows))
    profiled = list(without_erased_groups(engine, stored, every, search))
    with ledger.database.writing() as db:
        for attempt in profiled:
            db.execute(_update(attempt).values(profile=attempt.profile_json))
    rewritten = [_without_hits(engine, stored, attempt, search) for attempt in found]
    if rewritten:
        # The index has the digests of the erased keys. It is made again when it is next needed.
        for key in store.files.sizes(key_index.folder_of(stored)):
            store.files.delete(key)
        _commit(store, stored, found, rewritten, search, erasure)
    needed = {file.key for attempt in with_rows(stored, ledger.attempts(feed)) for file in attempt.files}
    needed |= _innocent_quotes(stored, ledger.attempts(feed), search)
    for key in store.files.sizes(stored.folder).keys() - needed:
        store.files.delete(key)


def _innocent_quotes(stored: RowFiles, attempts: list[Attempt], search: Search) -> set[str]:
    """The files of quotes that may stay."""
    found = stored.quotes.read(attempt for attempt in attempts if not attempt.counts.erased)
    return {stored.quotes.key(*which) for which, texts in found.items() if not may_quote(search.erased, texts)}


def _without_hits(engine: DuckEngine, stored: RowFiles, attempt: Attempt, search: Search) -> Attempt:
    def rewritten(file: RowFile) -> RowFile | None:
        rows = sql.parquet([stored.files.url(file.key)])
        gone = f"SELECT unnest({[hit.row for hit in search.in_file(file.key)]}::BIGINT[])"
        rows = without_header(rows) if file.key in search.bad_headers else rows
        return stored.rewrite(engine, file, f"FROM {rows} WHERE _row NOT IN ({gone})")

    files = [rewritten(file) if search.touches(file) else file for file in attempt.files]
    gone, had = Counter(hit.outcome for hit in search.in_attempt(attempt)), attempt.counts
    counts = Counts(
        had.delivered,
        had.accepted - gone["accepted"],
        had.duplicates - gone["duplicate"],
        had.quarantined - gone["quarantined"],
        had.held - gone["held"],
        had.erased + gone.total(),
    )
    return replace(attempt, counts=counts, files=tuple(filter(None, files)))


def _archived(store: Store, every: list[Attempt], attempts: list[Attempt], search: Search) -> Iterator[ErasedLines]:
    """What each archived file needs. One that no stored rows speak for in full must be searched itself."""
    findings = schema.findings.c
    with store.ledger.database.reading() as db:
        failed = sa.select(findings.day, findings.number).where(
            findings.feed.in_({a.feed for a in every}), findings.check == "readable", findings.outcome == "failed"
        )
        unread = set(map(tuple, db.execute(failed)))
    lines, covered = defaultdict[str, dict[str, list[int]]](dict), set()
    for attempt in attempts:
        read, settings = files_in_force(attempt.contract, attempt.delivery.files), attempt.contract.delivery
        if attempt.tested and (attempt.day, attempt.number) not in unread and not (settings.member or settings.sheet):
            covered |= {file.sha256 for file in read}
        for hit in search.in_attempt(attempt):
            file = next(file for file in read if f"{hit.file}/".startswith(f"{file.name}/"))
            lines[file.sha256].setdefault(table_of(file.name, hit.file, settings.sheet), []).append(hit.line)
    searching = {file.sha256 for file in store.erasures.due() if file.due == "search"}
    for sha256, (attempt, file) in {f.sha256: (a, f) for a in every for f in a.delivery.files}.items():
        if sha256 not in covered - searching:
            yield ErasedLines(attempt.feed, sha256, attempt.day, file.name, lines[sha256], "search")
        elif lines[sha256]:
            yield ErasedLines(attempt.feed, sha256, attempt.day, file.name, lines[sha256], "rewrite")


def _update(attempt: Attempt) -> sa.Update:
    its = schema.attempts.c
    return schema.attempts.update().where(
        its.feed == attempt.feed, its.day == attempt.day, its.number == attempt.number
    )


def _commit(
    store: Store, stored: RowFiles, old: list[Attempt], new: list[Attempt], search: Search, erasure: Erasure
) -> None:
    """The commit keeps the feed's last contract, so that a change to it is still followed up."""
    feed = old[0].feed
    ledger, draft = store.ledger, store.ledger.draft(feed)
    contract, places = ledger.last_contracts()[feed], defaultdict[date, set[tuple[str, int]]](set)
    for attempt in old:
        hashes = {file.name: file.sha256 for file in files_read(attempt)}
        places[attempt.day] |= {(hashes[hit.file], hit.line) for hit in search.in_attempt(attempt)}
    for now in draft.among(places):
        day, details = now.latest.day, {"sheet": None, "erasure": erasure.id, "rows": len(places[now.latest.day])}
        draft.partitions[day] = now
        made = Decision(
            feed, day, now.latest.delivery.digest, "erase", erasure.who, erasure.at, erasure.reason, details, contract
        )
        draft.decided.append(made)
    decisions, measured = schema.decisions.c, list(measured_again(store, stored, new))
    with ledger.database.writing() as db:
        for attempt in measured:
            db.execute(_update(attempt).values(profile=attempt.profile_json))
        for attempt in new:
            db.execute(_update(attempt).values(asdict(attempt.counts)))
            put(db, schema.row_files, codec.files_row(attempt))
        for row in db.execute(schema.decisions.select().where(decisions.feed == feed, decisions.rows != "[]")).all():
            chosen = {(lines["sha256"], line) for lines in json.loads(row.rows) for line in lines["lines"]}
            if chosen <= places.get(row.day, set()):
                # Its condition and its corrections are about erased rows alone.
                details = json.loads(row.details) | {"where": "", "values": {}}
                db.execute(schema.decisions.update().where(decisions.id == row.id).values(details=json.dumps(details)))
        forget_days(db, feed, places)
        ledger.commit_in(db, draft, "erase", contract)
