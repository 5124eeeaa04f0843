"""Working out what an erasure would take, and what must be remembered of it. This changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from dq_assets.contract import Column
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.errors import DqError, did_you_mean, storable
from dq_assets.findings import plural
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL, RowFiles
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase.kept_rows import found_by_day
from dq_assets.pipeline.erase.search import Search, with_rows
from dq_assets.rows import lineage
from dq_assets.rows.erased import Erased, Mark, as_text, normal_form
from dq_assets.rows.spared import spared, ties_to
from dq_assets.rows.versions import key_text

# More than this share of a feed, and more than this many rows, is seldom one person.
LARGE_SHARE, LARGE_ROWS = 0.05, 10
SHOWN_RECORDS = 10


@dataclass(frozen=True)
class Taken:
    """What one feed loses."""

    feed: str
    # The rows of each day's latest attempt by outcome, but the accepted ones of its published attempt.
    days: dict[date, Counter[str]]
    # All that the views show, and those of earlier attempts.
    of: int
    earlier: int

    @property
    def rows(self) -> int:
        return sum(counts.total() for counts in self.days.values())

    @property
    def is_large(self) -> bool:
        return self.rows > max(LARGE_ROWS, LARGE_SHARE * self.of)


@dataclass(frozen=True)
class Plan:
    # Its values are those of this erasure alone.
    search: Search
    taken: list[Taken]
    remains: list[str] = field(default_factory=list)


def plan(store: Store, engine: DuckEngine, feed: str | None, matches: Mapping[str, Sequence[str]]) -> Plan:
    """`matches` has the values by column. A row that has any of them goes."""
    contracts = store.contracts()
    if feed and feed not in contracts:
        raise DqError(f"There is no feed `{feed}`.{did_you_mean(feed, contracts)}")
    stored = {name: store.rows(name, contract) for name, contract in contracts.items() if feed in (None, name)}
    for message in filter(None, map(store.damage, stored)):
        raise DqError(message)
    attempts = {
        name: [*with_rows(rows, store.ledger.attempts(name)), *rows.remnants.kept] for name, rows in stored.items()
    }
    erased = _marked(engine, Erased(store.erasures.key()), feed or "", matches, list(stored.values()))

    def searched(values: Erased) -> Search:
        search = Search(values)
        for name, rows in stored.items():
            search.run(engine, rows, attempts[name])
        return search

    search = searched(erased)
    if keys := {mark: text for rows in stored.values() for mark, text in _current_keys(store, engine, rows, search)}:
        plain = {**erased.plain, **{mark.digest: text for mark, text in keys.items()}}
        search = searched(replace(erased, marks=[*erased.marks, *keys], plain=plain))
    tied = [mark for rows in stored.values() for mark in _spared(store, engine, rows, search)]
    search.erased = replace(search.erased, marks=[*search.erased.marks, *tied])

    short = [m for values in matches.values() for v in values for m in erased.text_marks("", v, 1)]
    certain = set(erased.marks)
    doubtful = Search(replace(erased, marks=[m for m in short if replace(m, feed=feed or "") not in certain]))
    remains = []
    for name, rows in stored.items() if doubtful.erased else []:
        doubtful.run(engine, rows, live := store.ledger.snapshot(name).live(), cells=False)
        remains += _doubts(name, live, doubtful, search)
    return Plan(search, [_taken(store, engine, rows, attempts[name], search) for name, rows in stored.items()], remains)


def plan_keys(store: Store, engine: DuckEngine, feed: str, keys: Erased) -> Plan:
    """The same for some keys of a feed of updates. Those that are not `plain` are in no stored row."""
    stored = store.rows(feed, store.contracts()[feed])
    attempts = [*with_rows(stored, store.ledger.attempts(feed)), *stored.remnants.kept]
    search = Search(replace(keys, marks=[mark for mark in keys.marks if mark.digest in keys.plain]))
    search.run(engine, stored, attempts)
    search.erased = replace(search.erased, marks=[*search.erased.marks, *_spared(store, engine, stored, search)])
    return Plan(search, [_taken(store, engine, stored, attempts, search)])


def _marked(
    engine: DuckEngine, erased: Erased, feed: str, matches: Mapping[str, Sequence[str]], feeds: list[RowFiles]
) -> Erased:
    """Each value as it was typed, and for each feed as the types that its column has had there would spell it."""
    marks, plain = list[Mark](), {}
    for name, values in matches.items():
        types = defaultdict[tuple[str, str], set[str]](set)
        for stored in feeds:
            for old in stored.lineage.contracts:
                for found in stored.lineage.called(name, old):
                    types[old.columns[found].type, old.delivery.timezone].add(stored.contract.name)
        if not types:
            known = {column for stored in feeds for column in stored.contract.columns}
            raise DqError(f"--match: {feed or 'this project'} has no column `{name}`.{did_you_mean(name, known)}")
        if not all(value.strip() and storable(value) == value for value in values):
            raise DqError(f"--match: a value for {name} is empty, or is not UTF-8 text.")
        typed = set[str]()
        for kind, zone in [("string", "UTC"), *(each for each in types if each[0] != "string")]:
            engine.connection.execute(f"SET TimeZone = {sql.text(zone)}")
            text = as_text([lineage.exactly("given", Column(), Column(type=kind))], [Column(type=kind)])
            given = f"SELECT unnest([{sql.texts(values)}]) AS given"
            for (normal,) in engine.rows(f"SELECT DISTINCT {normal_form(text)} FROM ({given}) WHERE {text} NOT NULL"):
                # Where an id is text, 7 is somebody else than 007.
                owners = [feed] if kind == "string" or normal in typed else sorted(types[kind, zone])
                marks += [erased.mark("cell", owner, [name], normal) for owner in owners]
                plain[marks[-1].digest] = normal
                typed |= {normal} if kind == "string" else set()
        engine.connection.execute("SET TimeZone = 'UTC'")
        # A date or an amount is in too many texts to say whose they are.
        if any(kind in ("string", "integer") for kind, _ in types):
            texts = {mark: text for value in values for mark, text in erased.text_marks(feed, value).items()}
            marks += texts
            plain |= {mark.digest: text for mark, text in texts.items()}
    return replace(erased, marks=list(dict.fromkeys(marks)), plain=plain)


def passing(stored: RowFiles, attempts: list[Attempt], search: Search, kept: bool = True) -> Relation | None:
    """The rows that were found and that pass, in today's names and types. Expired days give those that are `kept`."""
    places = {
        attempt.day.isoformat() + f" {attempt.number} {hit.row}": attempt
        for attempt in attempts
        for hit in search.in_attempt(attempt)
        if hit.outcome in ("accepted", "held")
    }
    rows = stored.comparable({id(attempt): attempt for attempt in places.values()}.values(), ALL)
    found = [f"FROM {rows} WHERE concat_ws(' ', _day, _attempt, _row) IN ({sql.texts(places)})"] if places else []
    for remnant in stored.remnants.kept if kept else []:
        if numbers := [hit.row for hit in search.in_attempt(remnant)]:
            found.append(f"FROM {stored.comparable([remnant])} WHERE _row IN (SELECT unnest({numbers}))")
    return f"({' UNION ALL '.join(found)})" if found else None


def _current_keys(store: Store, engine: DuckEngine, stored: RowFiles, search: Search) -> Iterator[tuple[Mark, str]]:
    """In a feed of updates, an earlier version would take the place of a newest one that is erased. So its key goes."""
    contract, snapshot = stored.contract, store.ledger.snapshot(stored.contract.name)
    if not (contract.updates and (found := passing(stored, snapshot.published(), search))):
        return
    names, key = contract.updates.key, normal_form(key_text(contract))
    version = f"({', '.join(map(sql.name, contract.updates.version))})"
    newest = f"SELECT {key} AS text, max({version}) AS version FROM {{}} GROUP BY 1"
    theirs = engine.table(newest.replace("FROM {}", f"FROM {found}"))
    versions = stored.comparable([*snapshot.published(), *stored.remnants.kept])
    others = f"(FROM {versions} WHERE {key} IN (SELECT text FROM {theirs}))"
    for (text,) in engine.rows(
        f"SELECT text FROM (FROM {theirs} INTERSECT {newest.replace('FROM {}', f'FROM {others}')})"
    ):
        yield search.erased.mark("cell", contract.name, names, text), text


def _spared(store: Store, engine: DuckEngine, stored: RowFiles, search: Search) -> Iterator[Mark]:
    ties = list(ties_to(stored.contract, store.contracts().values()))
    if ties and (found := passing(stored, store.ledger.snapshot(stored.contract.name).live(), search)):
        yield from spared(engine, search.erased, ties, found)


def _doubts(feed: str, attempts: list[Attempt], doubtful: Search, search: Search) -> list[str]:
    places = sorted({(hit.file, hit.line) for a in attempts for hit in doubtful.in_attempt(a) - search.in_attempt(a)})
    if not places:
        return []
    named = ", ".join(f"{file} line {line:,}" for file, line in places[:SHOWN_RECORDS])
    return [
        f"{feed}: a value also stands in {plural(len(places), 'garbled record')}, perhaps by chance: "
        f"{named}{', and others' * (len(places) > SHOWN_RECORDS)}. To erase one, match a longer value that it has."
    ]


def _taken(store: Store, engine: DuckEngine, stored: RowFiles, attempts: list[Attempt], search: Search) -> Taken:
    feed, shown = stored.contract.name, sum(kept.rows for kept in stored.remnants.of("kept"))
    days = {day: Counter(accepted=rows) for day, rows in found_by_day(engine, stored, search).items()}
    partitions = {day: now for day, now in store.ledger.snapshot(feed).between().items() if not now.latest.expired}
    for day, now in partitions.items():
        hits = [hit for hit in search.in_attempt(now.latest) if hit.outcome != "accepted"]
        hits += [hit for hit in search.in_attempt(now.published) if hit.outcome == "accepted"] if now.published else []
        days |= {day: Counter(hit.outcome for hit in hits)} if hits else {}
        shown += (
            now.latest.counts.stored
            - now.latest.counts.accepted
            + (now.published.counts.accepted if now.published else 0)
        )
    everywhere = sum(len(search.in_attempt(attempt)) for attempt in attempts)
    return Taken(feed, days, shown, everywhere - sum(counts.total() for counts in days.values()))
