"""Writing what must outlive some days' rows, while those are still there."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.checks.rules.references import References
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.errors import DqError
from dq_assets.ledger.current import current_rows
from dq_assets.ledger.remnants import Form, Kind, Remnant, by_form
from dq_assets.ledger.row_files import ACCEPTED, RowFiles
from dq_assets.ledger.snapshot import Snapshot
from dq_assets.rows import columns, current, digests
from dq_assets.rows.current import FOR_EVER
from dq_assets.rows.digests import CONTENT, DIGEST, SINCE, SPELLING, TOTAL, UNTIL, VERSION
from dq_assets.steps.references import exact, feed_values, total_column

# So many files of digests with fewer rows than this become one. That bounds the cost of an expiry, and of a look-up.
MERGED_FILES, SMALL_ROWS = 32, 1_000_000
_PLACE = "_day, _attempt, _file, _line"


class Outliving:
    def __init__(self, engine: DuckEngine, stored: RowFiles, snapshot: Snapshot, days: list[date]) -> None:
        self._engine, self._stored, self._contract, self._old = engine, stored, stored.contract, stored.remnants
        partitions = snapshot.among(days)
        self._expiring = [p.published for p in partitions if p.published and not p.published.expired]
        # A day that was run again after it expired may still have the digests of its earlier rows.
        self._renewed = [p.latest.day for p in partitions if not (p.published and p.published.expired)]
        self._published = snapshot.published() if self._contract.current else []
        # The published attempts that will have expired, with those that already have.
        leaving = {attempt.day for attempt in self._expiring}
        self._past = [attempt for attempt in self._published if attempt.expired or attempt.day in leaving]

    def remnants(self, contracts: Iterable[Contract]) -> list[Remnant]:
        """All that the feed has afterwards. `contracts` are those of the feeds that may refer to it."""
        contract, made = self._contract, [*self._still_needed(), *self._keys(), *self._values(contracts)]
        kept = []
        if contract.updates:
            newest = self._engine.table(current.winners(contract, self._stored.versions(self._past, ACCEPTED)))
            made += self._deletions(newest)
            kept = self._kept(f"(FROM {newest} WHERE NOT {current.DELETED})")
        elif self._past:
            # A later snapshot can need only those rows that the first one after the expired days needs.
            upto = self._published[: self._published.index(self._past[-1]) + 2]
            rows = current_rows(self._engine.connection, self._stored, upto, None)
            kept = self._kept(self._engine.table(f"SELECT {_PLACE} FROM ({rows})"))
        return [*self._merged(made), *kept]

    def _still_needed(self) -> Iterator[Remnant]:
        contract = self._contract
        for old in self._old.all:
            if old.form.kind == "keys" and old.last < contract.looks_back_to(contract.kept_from()):
                continue
            if old.form.kind == "kept":
                continue
            if renewed := [day for day in self._renewed if old.first <= day <= old.last]:
                rest = f"FROM {self._old.read([old])} WHERE NOT list_contains({sql.days(renewed)}, {SINCE})"
                yield from self._old.write(self._engine, old.form, old.contract, rest)
            else:
                yield old

    def _keys(self) -> list[Remnant]:
        contract, salt = self._contract, self._old.salt("keys")
        reached = [a for a in self._expiring if a.day >= contract.looks_back_to(contract.kept_from())]
        if not (contract.key and reached):
            return []
        # The key is part of the content, so that two rows with the same other values do not show it.
        compared = list(dict.fromkeys([*contract.key, *columns.compared(contract)]))
        content, spelling = digests.contents(salt, contract, compared)
        query = f"""
            SELECT _day AS {SINCE}, {FOR_EVER} AS {UNTIL}, {content} AS {CONTENT}, {spelling} AS {SPELLING},
                {digests.digest(salt, digests.texts_of(contract, contract.key))} AS {DIGEST}
            FROM {self._stored.comparable(reached)} WHERE _key IS NOT NULL"""
        return self._write("keys", contract.key, compared, query)

    def _values(self, contracts: Iterable[Contract]) -> Iterator[Remnant]:
        """The values by which other feeds refer to the rows, in the types that those feeds compare them in."""
        salt, wanted = self._old.salt("values"), {}
        for other in contracts:
            rules: list[References | Reconcile] = [*active(other, References), *active(other, Reconcile)]
            for rule in (rule for rule in rules if rule.table == self._contract.name):
                # That feed's own run says what is wrong with its rule.
                with suppress(DqError):
                    total = (total_column(rule, self._contract),) if isinstance(rule, Reconcile) else ()
                    wanted[self._referenced(rule), total] = rule.reference.references.column
        for rows in self._once_referable() if wanted else []:
            for (texts, total), names in wanted.items():
                amount = "".join(f", {digests.sealed(salt, texts, exact(sql.name(n)))} AS {TOTAL}" for n in total)
                query = f"""
                    SELECT DISTINCT _day AS {SINCE}, {current.UNTIL} AS {UNTIL},
                        {digests.digest(salt, texts)} AS {DIGEST}{amount}
                    FROM {rows} WHERE {" AND ".join(f"{text} IS NOT NULL" for text in texts)}"""
                yield from self._write("values", names, total, query)

    def _referenced(self, rule: References | Reconcile) -> tuple[str, ...]:
        ours = (self._contract.columns[name] for name in rule.reference.references.column)
        theirs = (rule.contract.columns[name] for name in rule.reference.column)
        return tuple(
            digests.spelled(value, had if had.numeric and wanted.numeric else wanted)
            for value, had, wanted in zip(feed_values(rule, self._contract), ours, theirs, strict=True)
        )

    def _once_referable(self) -> Iterator[Relation]:
        """The rows that go, each with the days on which another feed saw it: from `_day`, and before `UNTIL`."""
        contract, stored, for_ever = self._contract, self._stored, f"{FOR_EVER} AS {current.UNTIL}"
        if contract.updates:
            spans = current.spans(contract, stored.versions(self._past, ACCEPTED))
            yield f"(FROM ({spans}) WHERE {current.UNTIL} < {FOR_EVER})"
        elif contract.snapshots:
            for attempt in self._expiring:
                upto = [each for each in self._published if each.day <= attempt.day]
                rows = current_rows(self._engine.connection, stored, upto, None)
                yield f"(SELECT * REPLACE (DATE '{attempt.day}' AS _day), {for_ever} FROM ({rows}))"
        else:
            yield f"(SELECT *, {for_ever} FROM {stored.comparable(self._expiring)})"

    def _deletions(self, newest: Relation) -> list[Remnant]:
        assert self._contract.updates
        digest, version = current.deletion(self._contract, self._old.salt("deletions"))
        query = f"""
            SELECT _day AS {SINCE}, {digest} AS {DIGEST}, {version} AS {VERSION}
            FROM {newest} WHERE {current.DELETED} AND _line IS NOT NULL"""
        return self._write("deletions", self._contract.updates.key, self._contract.updates.version, query)

    def _kept(self, places: Relation) -> list[Remnant]:
        """One file for each contract that stored some of the rows. They lose the columns that it does not have."""
        sources, made = [*self._old.kept, *(attempt for attempt in self._expiring if attempt.counts.accepted)], []
        for digest, contract in {attempt.contract_digest: attempt.contract for attempt in sources}.items():
            rows = " UNION ALL BY NAME ".join(
                f"FROM {self._stored.as_stored(a, ACCEPTED)}" for a in sources if a.contract_digest == digest
            )
            query = f"""
                SELECT * REPLACE (row_number() OVER () AS _row, NULL::VARCHAR AS _extra, NULL::BIGINT AS _key)
                FROM ({rows}) SEMI JOIN (SELECT {_PLACE} FROM {places}) USING ({_PLACE})"""
            made += self._old.write(self._engine, Form("kept", digest), contract, query)
        return made

    def _merged(self, made: list[Remnant]) -> Iterator[Remnant]:
        for form, alike in by_form(made).items():
            if len(small := [remnant for remnant in alike if remnant.rows < SMALL_ROWS]) >= MERGED_FILES:
                yield from (remnant for remnant in alike if remnant.rows >= SMALL_ROWS)
                yield from self._old.write(self._engine, form, alike[0].contract, f"FROM {self._old.read(small)}")
            else:
                yield from alike

    def _write(self, kind: Kind, names: Iterable[str], others: Iterable[str], query: str) -> list[Remnant]:
        """An earlier contract with the same names for these columns lends its form, so that the files can be merged."""
        form = Form(kind, self._contract.digest, tuple(names), tuple(others))
        for old in self._old.of(kind):
            if replace(old.form, contract=form.contract) == form:
                now = self._stored.lineage.renamed(old.contract)
                if all(now.get(name) == name for name in [*form.columns, *form.others]):
                    return self._old.write(self._engine, old.form, old.contract, query)
        return self._old.write(self._engine, form, self._contract, query)
