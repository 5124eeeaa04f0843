"""What the promises say the views must hold, worked out from the delivered rows in plain Python.

It knows nothing of commits, digests or which days the gate chooses to judge again. It is told only which version of
the contract each attempt names, and from that and today's key, stock and decisions it says
what every row's fate must be.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class Row(NamedTuple):
    id: str
    ver: str
    status: str
    seat: str
    sku: str


@dataclass(frozen=True)
class Terms:
    """One version of the contract."""

    key: tuple[str, ...] = ("id",)
    lookback: int | str = "all"
    allowed: frozenset[str] = frozenset({"new"})
    ver_type: str = "integer"
    block: bool = False
    # With `updates` or `snapshots`, the key is `parts`, of which one may be empty, and a seat of b deletes.
    kind: str = "deduplicate"
    parts: tuple[str, ...] = ("id",)
    retention: str = ""

    def text(self, version):
        parts = ", ".join(self.parts)
        keys = {
            "deduplicate": self.key and f"{{key: [{', '.join(self.key)}], lookback_days: {self.lookback}}}",
            "updates": f"{{key: [{parts}], version: ver, deleted: \"seat = 'b'\"}}",
            "snapshots": f"{{key: [{parts}], max_lost: 1}}",
        }[self.kind]
        return f"""
            name: orders
            version: "{version}"
            columns:
              id: integer
              ver: "{"integer" if (self.kind, self.ver_type) == ("updates", "string") else self.ver_type}"
              status: {{allowed: [{", ".join(sorted(self.allowed))}]}}
              seat: {{unique: true}}
              sku: string
            {f"{self.kind}: {keys}" if keys else ""}
            referential_integrity: [{{column: sku, references: {{table: stock, column: sku}}}}]
            volume: none
            {self.retention}
            max_quarantine_rate: 1
            policy: {"block" if self.block else "auto"}
            on_failure: {{{", ".join(f"{name}.all_null: ignore" for name in Row._fields)}}}
        """

    def subject(self, row):
        """What all the versions of a row share."""
        parts = tuple(getattr(row, name) for name in self.parts)
        return parts if any(parts) else None

    def deletes(self, row):
        return (self.kind, row.seat) == ("updates", "b")

    def key_of(self, row):
        if self.kind != "deduplicate":
            return self.subject(row) and (*self.subject(row), *[row.ver] * (self.kind == "updates"))
        key = tuple(getattr(row, name) for name in self.key)
        return key if key and all(key) else None

    def reaches(self, earlier, later):
        lookback = {"updates": "all", "snapshots": 0}.get(self.kind, self.lookback)
        return earlier < later and (lookback == "all" or later - earlier <= lookback)


@dataclass(frozen=True)
class Ruling:
    discarded: bool = False
    waived: frozenset[str] = frozenset()
    values: tuple[tuple[str, str], ...] = ()


@dataclass
class Fate:
    # With corrections.
    row: Row
    broken: set[str]
    outcome: str = ""
    ruling: Ruling | None = None
    # Whether a person's decision stands for it.
    decided: bool = field(default=False)


def fates(rows, rulings, rules, today, taken, skus, erased):
    """Each line's fate. `taken` has the published row of each key in the lookback, as corrected and as delivered."""
    delivered, lines = {line: row for line, row in enumerate(rows, start=2) if row.id not in erased}, {}
    for line, row in delivered.items():
        twins = [other for other in sorted(rulings) if delivered.get(other) == row and today.key_of(row)]
        ruling = rulings.get(line) or (rulings[twins[0]] if twins else None)
        now = row._replace(**dict(ruling.values)) if ruling else row
        broken = {"status.allowed"} if now.status not in rules.allowed else set()
        broken |= {"sku.references"} if now.sku and now.sku not in skus else set()
        broken = set() if rules.deletes(now) else broken
        broken |= {"row_key"} if rules.kind != "deduplicate" and not rules.key_of(now) else set()
        decided = bool(ruling) and (ruling.discarded or broken <= ruling.waived)
        passes = not ruling.discarded if decided else not broken
        lines[line] = Fate(now, broken, "passes" if passes else "quarantined", ruling, decided)

    def same(line, other, other_delivered):
        pairs = zip(lines[line].row, other, delivered[line], other_delivered, strict=True)
        return all(mine == theirs or as_sent == theirs_as_sent for mine, theirs, as_sent, theirs_as_sent in pairs)

    first, copies = {key: (*pair, True) for key, pair in taken.items()}, set()
    for line in sorted(lines, key=lambda n: (lines[n].outcome != "passes", not lines[n].decided, n)):
        fate = lines[line]
        if (key := today.key_of(fate.row)) in first:
            *other, other_passes = first[key]
            fate.outcome = "duplicate" if same(line, *other) else "quarantined"
            fate.broken |= {"duplicate_conflict"} if fate.outcome == "quarantined" and other_passes else set()
            copies.add(line)
        elif key:
            first[key] = fate.row, delivered[line], fate.outcome == "passes"

    sitting = {
        (fate.row.seat, rules.subject(fate.row) if rules.kind == "updates" else line)
        for line, fate in lines.items()
        if line not in copies and fate.row.seat and not rules.deletes(fate.row)
    }
    seats = [seat for seat, _ in sitting]
    for line, fate in lines.items():
        waived = fate.decided and "seat.unique" in fate.ruling.waived
        if line not in copies and seats.count(fate.row.seat) > 1 and not waived:
            fate.outcome = "quarantined"
            fate.broken.add("seat.unique")
    return lines


def current(terms, published, aside):
    """The day and line of each current row. By day, `published` has rows by line, and `aside` the quarantined rows."""
    shown = {}
    for number, rows in sorted(published.items()):
        keyed = [(terms.subject(row), (number, line, row)) for line, row in rows.items() if terms.subject(row)]
        if terms.kind == "updates":
            shown |= {
                key: found
                for key, found in sorted(keyed, key=lambda pair: int(pair[1][2].ver))
                if key not in shown or int(shown[key][2].ver) < int(found[2].ver)
            }
            continue
        seen = {row._replace(**dict.fromkeys(terms.parts, "")) for row in aside[number] if not terms.subject(row)}
        seen |= set(map(terms.subject, aside[number]))
        shown = {
            key: found
            for key, found in shown.items()
            if key in seen or found[2]._replace(**dict.fromkeys(terms.parts, "")) in seen
        } | dict(keyed)
    return sorted((n, line) for n, line, row in shown.values() if not terms.deletes(row))
