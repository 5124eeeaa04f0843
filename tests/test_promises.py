"""Deliveries, holds, re-runs and repairs in any order, against a model simple enough to check by eye."""

from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dq_assets import repair
from dq_assets.errors import DqError
from tests.lab import day

CONTRACT = """
name: orders
columns:
  id: integer
  status: {{allowed: [{allowed}]}}
  seat: {{unique: true}}
deduplicate: {{key: [id], lookback_days: {lookback}}}
volume: none
max_quarantine_rate: 1
"""
DAYS = st.integers(1, 4)
ROW = st.tuples(
    st.sampled_from([1, 2, 3, 4, 5, 6, None]),
    st.sampled_from(["new", "new", "new", "odd", "bad"]),
    st.sampled_from([None, None, "a", "b"]),
)
PICK = st.integers(0, 100)


@dataclass
class Judged:
    rows: tuple
    allowed: frozenset
    # Line numbers, each with "discarded", or with the rules that a promotion waived.
    decided: dict
    holding: set
    accepted: bool = False


class Model:
    def __init__(self, lookback):
        self.lookback, self.allowed = lookback, frozenset({"new"})
        self.latest, self.published, self.short = {}, {}, {}
        # By day and rows, since a decision is about particular bytes.
        self.decided, self.released = {}, {}

    def reaches(self, earlier, later):
        return earlier < later and (self.lookback == "all" or later - earlier <= self.lookback)

    def keys(self, number):
        return {
            row[0] for row, outcome in self.outcomes(number, self.published[number]).values() if outcome == "passes"
        }

    def outcomes(self, number, judged):
        """Each line with its row, and whether it passes, is quarantined or is a duplicate."""
        lines = dict(enumerate(judged.rows, start=2))
        fails = {line: {"status.allowed"} if row[1] not in judged.allowed else set() for line, row in lines.items()}
        promoted = {line for line, waived in judged.decided.items() if waived != "discarded" and fails[line] <= waived}
        discarded = {line for line, decision in judged.decided.items() if decision == "discarded"}
        passes = {line for line in lines if not fails[line]} - discarded | promoted
        taken = {key for other in self.published if self.reaches(other, number) for key in self.keys(other)}
        kept = []
        for line in sorted(lines, key=lambda line: (line not in passes, line not in promoted | discarded, line)):
            if lines[line][0] is None or lines[line][0] not in taken:
                kept.append(line)
                taken.add(lines[line][0])
        seats = [lines[line][2] for line in kept if lines[line][2]]
        passes -= {line for line in kept if seats.count(lines[line][2]) > 1} - promoted
        return {
            line: (row, "duplicate" if line not in kept else "passes" if line in passes else "quarantined")
            for line, row in lines.items()
        }

    def judge(self, number, rows):
        judged = Judged(rows, self.allowed, dict(self.decided.get((number, rows), {})), set())
        outcomes = {outcome for _, outcome in self.outcomes(number, judged).values()} - {"duplicate"}
        causes = {
            "manifest": self.short[number],
            "not_empty": not outcomes,
            "quarantine_rate": outcomes == {"quarantined"},
        }
        judged.holding = {check for check, holds in causes.items() if holds}
        self.latest[number] = judged
        if judged.holding <= self.released.get((number, rows), set()):
            self.publish(number)

    def publish(self, number):
        self.latest[number].accepted = True
        self.published[number] = self.latest[number]


class Promises(RuleBasedStateMachine):
    def __init__(self, lab):
        super().__init__()
        self.lab = lab

    @initialize(lookback=st.sampled_from(["all", "all", 1, 2, 0]))
    def start(self, lookback):
        self.model = Model(lookback)
        self.write_contract()
        self.lab.run()

    def write_contract(self):
        self.lab.contract(CONTRACT.format(allowed=", ".join(sorted(self.model.allowed)), lookback=self.model.lookback))

    def a_day(self, pick):
        return sorted(self.model.latest)[pick % len(self.model.latest)]

    def quarantined(self):
        return [
            (number, line)
            for number, judged in sorted(self.model.latest.items())
            for line, (_, outcome) in self.model.outcomes(number, judged).items()
            if outcome == "quarantined" and judged.decided.get(line) != "discarded"
        ]

    @rule(number=DAYS, rows=st.lists(ROW, max_size=5).map(tuple), short=st.sampled_from([False, False, False, True]))
    def deliver(self, number, rows, short):
        lines = [",".join(str(value or "") for value in row) for row in rows]
        self.lab.deliver(number, lines, header="id,status,seat", claim=len(rows) + short)
        self.lab.run(number)
        self.model.short[number] = short
        self.model.judge(number, rows)

    @precondition(lambda self: self.model.latest)
    @rule(pick=PICK, how=st.sampled_from(["run", "remove and run", "replay", "replay under another contract"]))
    def judge_again(self, pick, how):
        number = self.a_day(pick)
        if how == "remove and run":
            self.lab.remove(number)
        if how == "replay under another contract":
            self.model.allowed ^= {"odd"}
            self.write_contract()
        with self.lab.gate() as gate:
            assert gate.pending() == []
            repair.replay(gate, day(number)) if "replay" in how else gate.run(day(number))
        self.model.judge(number, self.model.latest[number].rows)

    @precondition(lambda self: any(not judged.accepted for judged in self.model.latest.values()))
    @rule(pick=PICK)
    def release(self, pick):
        held = sorted(number for number, judged in self.model.latest.items() if not judged.accepted)
        number = held[pick % len(held)]
        seen = self.model.latest[number]
        if seen.allowed != self.model.allowed:
            self.model.judge(number, seen.rows)
        judged = self.model.latest[number]
        with self.lab.gate() as gate:
            if judged.holding - seen.holding:
                with pytest.raises(DqError, match="was judged again"):
                    repair.release(gate, day(number), "checked")
            elif judged.accepted:
                repair.release(gate, day(number), "checked")
            elif any(outcome == "passes" for _, outcome in self.model.outcomes(number, judged).values()):
                repair.release(gate, day(number), "checked")
                self.model.released.setdefault((number, judged.rows), set()).update(judged.holding)
                self.model.publish(number)
            else:
                with pytest.raises(DqError, match="cannot be released"):
                    repair.release(gate, day(number), "checked")

    @precondition(lambda self: self.quarantined())
    @rule(pick=PICK, kind=st.sampled_from(["promote", "promote", "discard"]))
    def settle(self, pick, kind):
        model, (number, line) = self.model, self.quarantined()[pick % len(self.quarantined())]
        judged, where = model.latest[number], f"_day = '{day(number)}' AND _line = {line}"
        key, status, seat = judged.rows[line - 2]
        seats = {row[2] for row, outcome in model.outcomes(number, judged).values() if outcome == "passes"}
        later = {key for other in model.published if model.reaches(number, other) for key in model.keys(other)}
        with self.lab.gate() as gate:
            if kind == "promote" and ((seat and seat in seats) or (key and key in later)):
                with pytest.raises(DqError, match="Nothing was promoted"):
                    repair.settle_rows(gate, kind, where, "checked")
                return
            repair.settle_rows(gate, kind, where, "checked")
        waived = set() if status in judged.allowed else {"status.allowed"}
        twins = [n for n, row in enumerate(judged.rows, start=2) if key and row == judged.rows[line - 2]]
        decided = {line: waived} if kind == "promote" else dict.fromkeys([line, *twins], "discarded")
        judged.decided |= decided
        model.decided.setdefault((number, judged.rows), {}).update(decided)
        judged.holding.discard("quarantine_rate")
        if not any(outcome == "passes" for _, outcome in model.outcomes(number, judged).values()):
            judged.holding.add("quarantine_rate")
        if not judged.accepted and not judged.holding:
            model.judge(number, judged.rows)

    @invariant()
    def the_views_are_the_model(self):
        model, number = self.model, f"_day - DATE '{day(0)}'"
        stages = ["accepted", "quarantined", "duplicates", "held", "raw"]
        *views, days, keys = self.lab.sql(
            *(f"SELECT {number}, _line, id::INTEGER FROM {stage}_orders ORDER BY ALL" for stage in stages),
            "SELECT verdict, delivered, accepted, quarantined, duplicates, held FROM days WHERE is_latest ORDER BY day",
            f"SELECT id, list({number} ORDER BY _day) FROM accepted_orders WHERE id IS NOT NULL GROUP BY id",
        )

        def rows(attempts, *wanted):
            outcomes = {n: model.outcomes(n, judged) for n, judged in sorted(attempts.items())}
            return [(n, line, row[0]) for n in outcomes for line, (row, o) in outcomes[n].items() if o in wanted]

        held = {n: judged for n, judged in model.latest.items() if not judged.accepted}
        # Promises 2 and 4: exactly the passing rows of each day's last accepted attempt are published.
        assert views == [
            rows(model.published, "passes"),
            rows(model.latest, "quarantined"),
            rows(model.latest, "duplicate"),
            rows(held, "passes"),
            rows(model.latest, "passes", "quarantined", "duplicate"),
        ]
        # Promise 1: every row is counted once.
        for (n, judged), counted in zip(sorted(model.latest.items()), days, strict=True):
            passes, quarantined, duplicates = (
                len(rows({n: judged}, o)) for o in ("passes", "quarantined", "duplicate")
            )
            verdict, accepted, kept = ("accepted", passes, 0) if judged.accepted else ("held", 0, passes)
            assert counted == (verdict, len(judged.rows), accepted, quarantined, duplicates, kept)
        # Promise 3: no key twice within the lookback.
        for _, on in keys:
            assert not any(a == b or model.reaches(a, b) for i, a in enumerate(on) for b in on[i + 1 :])


@pytest.mark.storage
def test_promises_hold_after_every_step(new_lab):
    quick = settings(
        max_examples=8,
        stateful_step_count=20,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Promises(new_lab()), settings=quick)
