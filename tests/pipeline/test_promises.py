"""Deliveries, contract changes, repairs, erasure and expiry in any order, against the model in model.py.

Set DQ_TEST_MINUTES to run it on fresh random steps for that long.
"""

import hashlib
import os
import shutil
import time
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dq_assets.destinations.views import query
from dq_assets.errors import DqError
from dq_assets.ledger.past import state_at
from dq_assets.pipeline import repair
from dq_assets.pipeline.erase.command import erase
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.verify import verify
from tests.lab import day, kept_from
from tests.pipeline.model import Row, Ruling, Terms, current, fates

DAYS = st.integers(1, 4)
ROW = st.builds(
    Row,
    st.sampled_from(["1", "2", "3", "4", "5", ""]),
    st.sampled_from(["1", "1", "1", "2"]),
    st.sampled_from(["new", "new", "new", "new", "odd", "bad"]),
    st.sampled_from(["", "", "", "", "a", "b"]),
    st.sampled_from(["", "", "x", "x", "y"]),
)
# Most rows are their id's usual one, so that true copies are as common as conflicts.
ROWS = st.lists(ROW | st.sampled_from([Row(str(n), "1", "new", "", "x" * (n % 2)) for n in range(1, 7)]), max_size=5)
KINDS = ["deduplicate", "updates", "snapshots"]
CHANGES = [
    *({"key": key} for key in [("id",), ("id", "ver"), ("id", "ver"), ()]),
    *({"lookback": days} for days in ["all", 0, 1, 2]),
    *({"allowed": frozenset(values)} for values in [{"new"}, {"new", "odd"}]),
    *({"ver_type": kind} for kind in ["integer", "string", "decimal(5,0)"]),
    *({"kind": kind} for kind in KINDS),
    *({"parts": parts} for parts in [("id",), ("id", "sku")]),
    *({"block": block} for block in [True, False]),
]
CORRECTIONS = [{}, {}, {}, {"status": "new"}, {"status": "bad"}, {"sku": "x"}, {"sku": "z"}, {"id": "6"}, {"seat": "a"}]
READS = {"status.allowed": "status", "sku.references": "sku", "seat.unique": "seat"}
STOCK = """
name: stock
columns: {sku: string, ver: integer, gone: boolean}
volume: none
on_failure: {repeated: ignore}
"""
# Day 3 brings a version that is late.
STOCK_VERSIONS = {1: 1, 2: 3, 3: 2}
STOCK_KEYS = {
    "deduplicate": "",
    "updates": "updates: {key: sku, version: ver, deleted: gone}",
    "snapshots": "snapshots: {key: sku, max_lost: 1}",
}
# The id that may be erased.
PERSON = "5"
PICK = st.integers(0, 100)
NUMBER = f"_day - DATE '{day(0)}'"
VALUES = ", ".join(f"coalesce({name}::VARCHAR, '')" for name in Row._fields)
STAGES = {"accepted": None, "quarantined": "quarantined", "duplicates": "duplicate", "held": "passes"}
EVERYTHING = [
    *(f"SELECT * FROM {stage}_orders ORDER BY _day, _line" for stage in STAGES),
    *(f"FROM {name} ORDER BY ALL" for name in ("accepted_stock", "days", "decisions")),
    # A finding's values are looked up, and warehouse.duckdb does that only for the attempts that it shows.
    "SELECT * EXCLUDE (message, evidence, samples) FROM findings ORDER BY ALL",
]


class Promises(RuleBasedStateMachine):
    def __init__(self, lab, kind="deduplicate"):
        """Both feeds start as that kind. The stock stays so."""
        super().__init__()
        self.lab, self.kind, self.versions = lab, kind, []
        # A delivery's rows by the hash of its file, and each day's last delivery, manifest error and stock.
        self.files, self.sent, self.short, self.stock = {}, {}, {}, {}
        # By day and hash.
        self.rulings, self.released, self.withdrawn = {}, set(), set()
        # What the views showed after each commit, and each line's fate after the last step.
        self.past, self.fates, self.published, self.verdicts = {}, {}, {}, {}
        self.rulings_then, self.may_unpublish = {}, None
        # The first day that each feed keeps, and what the expired days had published, delivered and set aside.
        self.kept_from, self.expired, self.erased = {"orders": 1, "stock": 1}, {}, set()
        self.as_sent, self.aside = {}, {}

    @property
    def today(self):
        return self.versions[-1]

    def amend(self, terms):
        self.versions.append(terms)
        self.lab.contract(terms.text(len(self.versions) - 1))

    def a_day(self, pick):
        return sorted(self.sent)[pick % len(self.sent)]

    def in_stock(self, number):
        days = [n for n in self.stock if n <= number]
        if self.kind == "deduplicate":
            return {sku for n in days for sku in self.stock[n]}
        return self.stock[max(days, key=STOCK_VERSIONS.get if self.kind == "updates" else None)]

    def digest(self, number, feed="orders"):
        return hashlib.sha256((self.lab.root / f"landing/{feed}/{day(number)}/part-0.csv").read_bytes()).hexdigest()

    @initialize(changes=st.lists(st.sampled_from(CHANGES), max_size=2))
    def start(self, changes):
        self.lab.contract(STOCK + STOCK_KEYS[self.kind], "stock")
        self.amend(Terms(**{key: value for change in changes for key, value in change.items()} | {"kind": self.kind}))
        self.restock(1, {"x", "y"})

    @rule(number=DAYS, rows=ROWS, short=st.sampled_from([False] * 4 + [True]))
    def deliver(self, number, rows, short):
        self.lab.deliver(number, list(map(",".join, rows)), header=",".join(Row._fields), claim=len(rows) + short)
        if number >= self.kept_from["orders"]:
            self.sent[number], self.short[number] = self.digest(number), short
            self.files[self.sent[number]] = rows
        self.lab.run()

    @rule(number=DAYS, rows=ROWS.filter(len))
    def deliver_a_sound_day(self, number, rows):
        self.deliver(number, [row._replace(status="new", seat="") for row in rows], short=False)

    @rule(number=st.integers(1, 3), skus=st.sets(st.sampled_from("xy")))
    def restock(self, number, skus):
        listed = ["filler", *("xy" if self.kind == "updates" else sorted(skus))]
        lines = [f"{sku},{STOCK_VERSIONS[number]},{sku not in skus}" for sku in listed]
        self.lab.deliver(number, lines, feed="stock", header="sku,ver,gone")
        self.lab.run(number, feed="stock")
        if number >= self.kept_from["stock"]:
            self.stock[number] = skus
        self.lab.run()

    @rule(change=st.sampled_from(CHANGES))
    def change_the_contract(self, change):
        # Of an expired day, only what its own key and kind of feed needed is left.
        if not (self.expired and change.keys() & {"key", "lookback", "kind", "parts"}):
            self.amend(replace(self.today, **change))
            self.lab.run()

    @precondition(lambda self: self.sent and self.kept_from["orders"] < 4)
    @rule()
    def expire_a_day(self):
        number, self.kept_from["orders"] = self.kept_from["orders"], self.kept_from["orders"] + 1
        if self.sent.pop(number, None):
            self.expired[number] = self.published.get(number), self.as_sent.get(number), self.aside.get(number)
        shown = self.lab.sql("FROM current_orders ORDER BY ALL") if self.today.kind != "deduplicate" else None
        self.amend(replace(self.today, retention=kept_from(number + 1)))
        self.lab.run()
        assert shown is None or shown == self.lab.sql("FROM current_orders ORDER BY ALL")
        self.forget(lambda row: row[len(Row._fields)] == day(number))

    @precondition(lambda self: self.sent and self.kept_from["stock"] < 4)
    @rule()
    def expire_a_day_of_stock(self):
        self.kept_from["stock"] += 1
        self.lab.contract(f"{STOCK}{STOCK_KEYS[self.kind]}\n{kept_from(self.kept_from['stock'])}", "stock")
        self.lab.run(feed="stock")
        assert self.lab.run() == []
        self.forget(lambda row: False)

    @precondition(lambda self: self.sent and not self.erased)
    @rule()
    def erase_a_person(self):
        with self.lab.store() as store:
            erase(store, {"id": [PERSON]}, "asked", "orders", force=True)
        self.erased = {PERSON}
        for rows, *_ in self.expired.values():
            for line in [line for line, row in (rows or {}).items() if row.id == PERSON]:
                del rows[line]
        self.forget(lambda row: str(row[0]) == PERSON)

    def forget(self, is_gone):
        """Every earlier state loses these rows, and no others."""
        self.past = {
            commit: {text: [row for row in shown[text] if not is_gone(row)] for text in EVERYTHING[: len(STAGES)]}
            for commit, shown in self.past.items()
        }

    @precondition(lambda self: self.sent)
    @rule(pick=PICK, how=st.sampled_from(["run", "remove and run", "replay"]))
    def judge_again(self, pick, how):
        number = self.a_day(pick)
        if how == "remove and run":
            self.lab.remove(number)
        with self.lab.gate() as gate:
            assert gate.pending() == []
            repair.replay(gate, day(number)) if how == "replay" else gate.run(day(number))

    @precondition(lambda self: "held" in self.verdicts.values())
    @rule(pick=PICK, force=st.booleans())
    def release(self, pick, force):
        held = sorted(number for number, verdict in self.verdicts.items() if verdict == "held")
        number = held[pick % len(held)]
        with self.lab.gate() as gate:
            try:
                report = repair.release(gate, day(number), "checked", replace=force)
            except DqError as error:
                assert any(words in str(error) for words in ("cannot be released", "judged again", "--replace"))
                return
        assert report.verdict == "accepted"
        if report.kind == "release":
            self.released.add((number, self.sent[number]))
            self.withdrawn.discard((number, self.sent[number]))
            # Without --replace, a release takes no published row away.
            before = [self.today.key_of(row) or row for row in self.published.get(number, {}).values()]
            now = self.lab.sql(f"SELECT {VALUES} FROM accepted_orders WHERE _day = '{day(number)}'")
            assert force or set(before) <= {self.today.key_of(Row(*row)) or Row(*row) for row in now}

    @precondition(lambda self: self.published.keys() & self.sent.keys())
    @rule(pick=PICK, back=st.booleans())
    def withdraw(self, pick, back):
        days = sorted(self.published.keys() & self.sent.keys())
        number = days[pick % len(days)]
        with self.lab.gate() as gate:
            shown = gate.store.ledger.snapshot("orders").on(day(number)).published
            others = [a.number for a in gate.store.ledger.attempts("orders", day(number)) if a.verdict == "accepted"][
                :-1
            ]
            to_attempt = others[pick % len(others)] if back and others else None
            report = repair.withdraw(gate, day(number), "wrong", to_attempt)
        assert (report.verdict, report.published_attempt is None) == ("held", to_attempt is None)
        for digest in (shown.delivery.files[0].sha256, self.sent[number]):
            self.withdrawn.add((number, digest))
            self.released.discard((number, digest))
        self.may_unpublish = number

    def quarantined(self):
        return [
            (n, line)
            for n, lines in sorted(self.fates.items())
            for line, f in lines.items()
            if f.outcome == "quarantined"
        ]

    @precondition(lambda self: self.quarantined())
    @rule(pick=PICK, kind=st.sampled_from(["promote", "promote", "discard"]), values=st.sampled_from(CORRECTIONS))
    def decide(self, pick, kind, values):
        number, line = self.quarantined()[pick % len(self.quarantined())]
        fate, where = self.fates[number][line], f"_day = '{day(number)}' AND _line = {line}"
        discarded, values = bool(fate.ruling and fate.ruling.discarded), values if kind == "promote" else {}
        values = {} if "id" in values and fate.row.id == PERSON else values
        try:
            with self.lab.gate() as gate:
                chosen = decide_rows(gate, kind, where, "checked", values, discarded=discarded and kind == "promote")
        except DqError as error:
            assert "Nothing was" in str(error)
            return
        assert bool(chosen) == (kind == "promote" or not discarded)
        rulings = self.rulings.setdefault((number, self.sent[number]), {})
        before = rulings.get(line, Ruling())
        if kind == "promote":
            waived = frozenset(rule for rule in before.waived | fate.broken if READS.get(rule, "") not in ["", *values])
            rulings[line] = Ruling(False, waived, tuple((dict(before.values) | values).items()))
            self.observe()
            assert self.fates[number][line].outcome == "passes"
        elif chosen:
            rulings[line] = Ruling(True, frozenset(), before.values)

    @precondition(lambda self: self.sent and not self.lab.project.ledger_url)
    @rule()
    def lose_all_but_the_ledger_and_the_archive(self):
        for path in (self.lab.root / ".dq").iterdir():
            if not path.name.startswith(("ledger.sqlite", "archive")):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        with self.lab.store(adopt=True) as store:
            left = [problem for problem in verify(store, repair=True) if not problem.mended]
        if max(self.kept_from.values()) > 1:
            # A superseded attempt may have been judged against rows that an expired day had only for a while.
            left, self.past = [problem for problem in left if "Only `--as-of`" not in problem.outcome], {}
        assert left == []

    @invariant()
    def observe(self):
        with self.lab.store() as store:
            standing = {d.day: partition for d, partition in store.ledger.snapshot("orders").between().items()}
            head = max(store.ledger.heads().values())
        *views, accepted = self.lab.sql(
            *(f"SELECT {NUMBER}, _line FROM {stage}_orders ORDER BY ALL" for stage in list(STAGES)[1:]),
            f"SELECT {NUMBER}, _line, {VALUES} FROM accepted_orders ORDER BY 1, 2",
        )
        assert {n for n, now in standing.items() if now.latest.expired} == self.expired.keys()
        standing = {n: now for n, now in standing.items() if n not in self.expired}
        assert {n: now.latest.delivery.files[0].sha256 for n, now in standing.items()} == self.sent
        was_published, self.fates, self.verdicts = self.published, {}, {}
        self.published, self.as_sent, self.aside = (
            {n: had[part] for n, had in self.expired.items() if had[part] is not None} for part in range(3)
        )
        as_sent, aside = self.as_sent, self.aside
        for number, now in standing.items():
            skus = self.in_stock(number)
            reached = [
                (n, line, row)
                for n, rows in self.published.items()
                if self.today.reaches(n, number)
                for line, row in rows.items()
            ]
            taken = {key: (row, as_sent[n][line - 2]) for n, line, row in reached if (key := self.today.key_of(row))}

            def fates_of(attempt, number=number, taken=taken, skus=skus):
                digest, rules = attempt.delivery.files[0].sha256, self.versions[int(attempt.contract.version)]
                # An attempt goes by the decisions that had been made when it was.
                rulings = self.rulings_then.setdefault(
                    (number, attempt.number), dict(self.rulings.get((number, digest), {}))
                )
                return fates(self.files[digest], rulings, rules, self.today, taken, skus, self.erased)

            self.fates[number], self.verdicts[number] = fates_of(now.latest), now.latest.verdict
            self.check_verdict(number, now.latest)
            if now.published:
                shown = {line: Row(*row) for n, line, *row in accepted if n == number}
                self.check_published(number, now.published, shown, fates_of(now.published), taken, skus)
                self.published[number], as_sent[number] = shown, self.files[now.published.delivery.files[0].sha256]
                aside[number] = [
                    fate.row
                    for fate in fates_of(now.published).values()
                    if fate.outcome == "quarantined" and "duplicate_conflict" not in fate.broken
                ]

        if self.today.kind != "deduplicate":
            self.check_current(aside, any(now.published and now.published.trimmed_from for now in standing.values()))
        # Nothing else is published, and a day that was published stays so unless it is withdrawn.
        assert {n for n, *_ in accepted} <= set(standing) & set(self.published)
        assert set(self.published) >= set(was_published) - {self.may_unpublish}
        self.may_unpublish = None
        # Every delivered row is in exactly one view, and is counted there.
        for view, outcome in zip(views, list(STAGES.values())[1:], strict=True):
            lines = [
                (n, line) for n, found in self.fates.items() for line, fate in found.items() if fate.outcome == outcome
            ]
            assert view == [(n, line) for n, line in lines if outcome != "passes" or self.verdicts[n] == "held"]
        for number, now in standing.items():
            found, counts = [fate.outcome for fate in self.fates[number].values()], now.latest.counts
            assert (counts.stored, counts.duplicates, counts.quarantined) == (
                len(found),
                found.count("duplicate"),
                found.count("quarantined"),
            )
        self.check_past(head)

    def check_current(self, aside, trimmed):
        rows = self.lab.sql(f"SELECT {NUMBER}, _line, {VALUES} FROM current_orders ORDER BY 1, 2")
        assert all(self.published[n][line] == Row(*values) for n, line, *values in rows)
        shown, expected = [row[:2] for row in rows], current(self.today, self.published, aside)
        if self.expired and self.today.kind == "snapshots":
            # An expired snapshot keeps only the rows that were needed then.
            expected = [row for row in expected if row[0] not in self.expired or row in shown]
        if trimmed and self.today.kind == "snapshots":
            # The model does not know which rows a trimmed day set aside, so only the last day's are compared.
            shown, expected = ([row for row in some if row[0] == max(self.published)] for some in (shown, expected))
        assert shown == expected

    def check_verdict(self, number, latest):
        which, found = (number, self.sent[number]), self.fates[number].values()
        outcomes = {fate.outcome for fate in found} - {"duplicate"}
        blocked = self.versions[int(latest.contract.version)].block and any(
            f.outcome == "quarantined" and not f.decided for f in found
        )
        if which in self.withdrawn:
            assert latest.verdict == "held"
        elif which not in self.released and not latest.counts.erased:
            if self.short[number] or blocked or "passes" not in outcomes:
                assert latest.verdict == "held"
            elif latest.verdict == "held":
                with self.lab.store() as store:
                    holding = {finding.check for finding in store.ledger.findings(latest) if finding.holds}
                # A rule that blocks may also be broken by a row that is decided on, or the day may be another again.
                assert holding <= {"repeated"} or any(fate.decided for fate in found), holding

    def check_published(self, number, attempt, shown, expected, taken, skus):
        keys = [key for row in shown.values() if (key := self.today.key_of(row))]
        assert len(keys) == len(set(keys)) and not set(keys) & set(taken)
        if not attempt.trimmed_from:
            assert shown == {line: fate.row for line, fate in expected.items() if fate.outcome == "passes"}
            return
        # What is left of a day that is now held: it keeps every row that it had,
        # unless its key or its sku forbids that.
        assert self.verdicts[number] == "held"
        with self.lab.store() as store:
            source = store.ledger.attempts("orders", day(number))[attempt.trimmed_from - 1]
            if not (attempt.kind == "restate" and source.commit < attempt.commit == max(store.ledger.heads().values())):
                return
            with query(store, source.commit) as then:
                had = then.execute(
                    f"SELECT _line, {VALUES} FROM accepted_orders WHERE _day = '{day(number)}'"
                ).fetchall()
        for line, *values in had:
            row = Row(*values)
            dangles = row.sku and row.sku not in skus and not self.today.deletes(row)
            if line not in shown:
                assert dangles or self.today.key_of(row) in {*taken, *keys}
            elif dangles:
                assert "sku.references" in expected[line].ruling.waived
        assert set(shown.items()) <= {(line, Row(*values)) for line, *values in had}

    def teardown(self):
        if self.past:
            self.check_past(max(self.past), every=True)

    def check_past(self, head, every=False):
        """`--as-of` gives every earlier state, so nothing on record has changed."""
        asked = EVERYTHING + ["FROM current_orders ORDER BY _day, _line"] * (self.today.kind != "deduplicate")
        self.past.setdefault(head, dict(zip(asked, self.lab.sql(*asked), strict=True)))
        with self.lab.store() as store:
            # On S3 each state costs many requests, so one of them is looked at after each step, and all at the end.
            states = list(self.past.items())
            for commit, shown in [states[len(states) // 2]] if store.files.remote and not every else states:
                with query(store, *state_at(store, str(commit))) as then:
                    assert {text: then.execute(text).fetchall() for text in shown} == shown


def explore(machine, examples, steps=16):
    minutes = float(os.environ.get("DQ_TEST_MINUTES", 0))
    chosen = settings(
        max_examples=10 if minutes else examples,
        stateful_step_count=25 if minutes else steps,
        derandomize=not minutes,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    end = time.monotonic() + 60 * minutes / len(KINDS)
    while True:
        run_state_machine_as_test(machine, settings=chosen)
        if time.monotonic() > end:
            break


@pytest.mark.storage
@pytest.mark.parametrize("kind", [KINDS[0], *(pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS[1:])])
@pytest.mark.slow
def test_promises_hold_after_every_step(new_lab, request, kind):
    # Hypothesis's first example is its simplest, and delivers nothing.
    explore(lambda: Promises(new_lab(), kind), examples=2, steps=6 if request.config.getoption("--scale") else 16)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_promises_hold_through_expiry_and_erasure(lab, kind):
    """A few random walks seldom have both, with a rebuild after them."""
    machine, rows = Promises(lab, kind), [Row(str(n), "1", "new", "", "xy"[n % 2]) for n in range(1, 7)]
    machine.start([])
    machine.deliver(1, rows[1:5], short=False)
    for step in [
        lambda: machine.deliver(
            2, [rows[0], rows[1], rows[2]._replace(ver="2"), rows[4]._replace(status="bad")], False
        ),
        lambda: (machine.expire_a_day_of_stock(), machine.expire_a_day()),
        machine.erase_a_person,
        lambda: machine.deliver(3, rows[2:], short=False),
        machine.lose_all_but_the_ledger_and_the_archive,
    ]:
        step()
        machine.observe()
