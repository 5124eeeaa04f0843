"""Naming the file, hour or column value that accounts for a day's odd rows, where one does.

A sample of the odd rows proposes values, one scan of the day counts them, and the best must be beyond chance.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import log
from typing import Any

from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.quotes import Cell, Cells, Piece
from dq_assets.steps.sample import scattered

SAMPLE_ROWS = 500
MAX_COLUMNS = 60
MAX_CHARACTERS = 60
LEAST_ODD_ROWS = 3
# A value accounts for the odd rows if this share of them have it, and no more than that share of the day does.
LEAST_COVER, MOST_SHARE = 0.9, 0.7
# How often, at most, rows that are odd at random get an explanation.
CHANCE = 0.001
# A column can mark clumps, such as invoices, if it has as many values as this many equal ones.
LEAST_CLUMPS = 10
# Neighbouring odd rows that are this much of a file or an hour are no clump, but a stretch that went wrong.
LONG_RUN = 0.45

Row = tuple[Any, ...]


@dataclass(frozen=True)
class _Trait:
    """Something that rows can have in common: their file, their hour or a column."""

    kind: str
    name: str
    # SQL for it, as text.
    text: str
    # The column's type, if each of its values has a text of its own.
    type: str | None = None

    def has(self, value: str | None) -> str:
        """A condition for the rows whose text is that. Writing every value as text would take ten times as long."""
        if value is None:
            return f"{sql.name(self.name) if self.kind == 'column' else self.text} IS NULL"
        if self.type and len(value) < MAX_CHARACTERS:
            return f"{sql.name(self.name)} = CAST({sql.text(value)} AS {self.type})"
        return f"{self.text} = {sql.text(value)}"


@dataclass(frozen=True)
class _Suspect:
    """One value of one trait, with how many of the odd rows and of all rows have it, and how many there are of each."""

    position: int
    value: str | None
    odd: int
    rows: int
    all_odd: int
    all_rows: int

    @property
    def cover(self) -> float:
        return self.odd / self.all_odd

    @property
    def share(self) -> float:
        return self.rows / self.all_rows

    @property
    def surprise(self) -> float:
        """For each independent odd row, the logarithm of how unlikely so much cover is by chance (Chernoff's bound)."""
        pairs = [(self.cover, self.share), (1 - self.cover, 1 - self.share)]
        return sum(seen * log(seen / usual) for seen, usual in pairs if seen)


def explain(
    engine: Engine, contract: Contract, rows: Relation, odd: Relation, besides: Collection[str] = (), sampled: int = 0
) -> Piece | None:
    """Say what the `odd` ones among a day's `rows` have in common, or give None if they are spread like the others.

    Both have `_row`, `_file` and the typed columns. The columns in `besides` make them odd, so explain nothing.
    If the rows are a sample, `sampled` is its size. The sentence starts with a space.
    """
    count = engine.scalar(f"SELECT count(*) FROM {odd}")
    if count < LEAST_ODD_ROWS:
        return None
    traits = _traits(contract, besides)
    sample = _sample(engine, traits, odd, count)
    suspects = [
        suspect
        for suspect in _suspects(engine, traits, rows, odd, sample)
        if suspect.cover >= LEAST_COVER and 0 < suspect.share <= MOST_SHARE
    ]
    # Of equals the first is named, so a file comes before its hour, and that before a column.
    best = max(suspects, key=lambda suspect: suspect.surprise, default=None)
    if best is None:
        return None
    # This many independent rows put it beyond chance, given that any value of any trait might have been the one.
    needed = log(len(traits) / best.share / CHANCE) / best.surprise
    if count < needed:
        return None
    # Clumps that are odd by chance do not fill a whole file or value between them.
    if best.odd < LEAST_COVER * best.rows:
        # What nearly all odd rows share cannot tell clumps apart, and nor can a wrong value that is no identifier.
        shared = {traits[s.position].name for s in suspects if traits[s.position].kind == "column"}
        shared |= set(besides) - contract.identifiers
        marks = [trait for trait in _traits(contract, shared) if trait.kind == "column"]
        if _few_runs(engine, odd, best, needed) or _few_clumps(engine, marks, rows, odd, best, needed):
            return None
    trait = traits[best.position]
    having = f"SELECT min(_row) FROM {odd} WHERE {trait.text} = {sql.text(best.value or '')}"
    return _worded(trait, best, engine.scalar(having) if trait.kind == "column" else None, sampled)


def _traits(contract: Contract, besides: Collection[str]) -> list[_Trait]:
    traits, when = [_Trait("file", "", "_file")], contract.event_time
    if when and when not in {*besides, *contract.sensitive} and contract.columns[when].kind == "datetime":
        traits.append(_Trait("hour", when, f"CAST(hour({sql.name(when)}) AS VARCHAR)"))
    names = [name for name, column in contract.columns.items() if column.kind != "json"][:MAX_COLUMNS]
    texts = {name: f"left(CAST({sql.name(name)} AS VARCHAR), {MAX_CHARACTERS})" for name in names}
    types = {name: column.sql_type for name, column in contract.columns.items() if column.kind != "datetime"}
    return traits + [
        _Trait("column", name, text, types.get(name)) for name, text in texts.items() if name not in besides
    ]


def _sample(engine: Engine, traits: Sequence[_Trait], rows: Relation, count: int) -> list[Row]:
    """The same rows on every engine, scattered by the golden ratio. The limit is for rows that fall in step with it."""
    chosen = scattered(count, SAMPLE_ROWS)
    texts = ", ".join(trait.text for trait in traits)
    return engine.rows(f"SELECT {texts} FROM {rows} WHERE {chosen} ORDER BY _row LIMIT {2 * SAMPLE_ROWS}")


def _suspects(engine: Engine, traits: list[_Trait], rows: Relation, odd: Relation, sample: list[Row]) -> list[_Suspect]:
    """The values that most of the sample has, counted exactly. If there are none, the day's rows are not read."""
    common = {at: Counter(values).most_common(1)[0] for at, values in enumerate(zip(*sample, strict=True))}
    values = {at: value for at, (value, times) in common.items() if times >= (LEAST_COVER - 0.05) * len(sample)}
    # A row with no time has no hour, which its column says better.
    values = {at: value for at, value in values.items() if value is not None or traits[at].kind == "column"}
    # The day's only file explains nothing. That is known without a scan.
    if 0 in values and not engine.rows(f"SELECT 1 FROM {rows} WHERE _file <> {sql.text(values[0])} LIMIT 1"):
        del values[0]
    if not values:
        return []
    tests = [traits[at].has(value) for at, value in values.items()]
    counts = ", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)
    (all_odd, *in_odd), (all_rows, *in_rows) = (engine.row(f"SELECT count(*), {counts} FROM {r}") for r in (odd, rows))
    found = zip(values.items(), in_odd, in_rows, strict=True)
    return [_Suspect(at, value, ours, theirs, all_odd, all_rows) for (at, value), ours, theirs in found]


def _few_runs(engine: Engine, odd: Relation, best: _Suspect, needed: float) -> bool:
    """Whether the odd rows are fewer events than are needed, if a run of neighbours is only one."""
    if best.odd >= LONG_RUN * best.rows:
        return False
    runs: int = engine.scalar(f"""
        SELECT count(*) FROM (SELECT _row FROM {odd}) AS odd
        ANTI JOIN (SELECT _row + 1 AS _row FROM {odd}) AS following USING (_row)
    """)
    # Runs differ in length, and the long ones decide the cover.
    return (runs / 2 if runs < best.all_odd / 2 else runs) < needed


def _few_clumps(
    engine: Engine, marks: list[_Trait], rows: Relation, odd: Relation, best: _Suspect, needed: float
) -> bool:
    """The same, if the rows that share a value of a varied column, such as the lines of an invoice, are only one."""
    ours = _sample(engine, marks, odd, best.all_odd) if marks else []
    varieties = zip(marks, map(_variety, zip(*ours, strict=True)), strict=False)
    few = {mark: seen for mark, seen in varieties if seen < needed}
    theirs = _sample(engine, list(few), rows, best.all_rows) if few else []
    return any(
        # The divisor gives the variety that as many rows would have if they were drawn at random.
        usual >= LEAST_CLUMPS and seen < 0.5 / (1 / usual + (1 - 1 / usual) / len(ours))
        for seen, usual in zip(few.values(), map(_variety, zip(*theirs, strict=True)), strict=False)
    )


def _variety(values: Sequence[str | None]) -> float:
    """The number of equally common values that would be as varied. A null is like no other."""
    counts = Counter(value for value in values if value is not None)
    return len(values) ** 2 / (sum(times**2 for times in counts.values()) + len(values) - counts.total())


def _worded(trait: _Trait, best: _Suspect, row: int | None, sampled: int) -> Piece:
    """`row` is one that has the column's value."""
    who = f"All {best.odd:,}" if best.odd == best.all_odd else f"{best.odd:,} of the {best.all_odd:,}"
    start = f" In a sample of {sampled:,} rows, {who.lower()} " if sampled else f" {who} "
    share = f"{best.share:.0%}" if best.share >= 0.01 else f"{best.rows:,} of the {best.all_rows:,} rows"
    end = f", which is {share} of the day."
    if trait.kind == "file":
        return f"{start}are in {best.value}{end}"
    if trait.kind == "hour":
        hour = int(best.value or 0)
        return f"{start}have {trait.name} between {hour:02}:00 and {hour + 1:02}:00{end}"
    if best.value is None or row is None:
        return f"{start}have no {trait.name}{end}"
    parts = f"{start}have {trait.name} = ", Cell(row, trait.name, bare=True), end
    return Cells(parts, f"{start}have the same {trait.name}{end}")
