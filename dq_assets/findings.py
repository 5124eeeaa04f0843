"""What the gate says about a day: findings, counts and the verdict."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from dq_assets.quotes import Cell, Cells, Piece, Quote, with_quotes, without_values

Outcome = Literal["passed", "failed", "skipped"]
Action = Literal["hold", "quarantine", "warn", "ignore"]
Verdict = Literal["accepted", "held", "missing"]

# A row as it was delivered, by column.
Sample = dict[str, Any]

# It stands in place of a value that is, or may be, one of a sensitive column.
HIDDEN = "(hidden)"
# What a message says for the `allowed` values of a sensitive column.
UNLISTED = "its allowed values"


class Place(NamedTuple):
    """Points at one of the day's rows."""

    row: int
    file: str
    line: int
    # The cells that must not be shown.
    hidden: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """One check's outcome, with its evidence.

    Its `message`, `evidence` and `samples` hold no value from a row, unless it came from `with_values`.

    A check leaves `action` at "hold" to mean "whatever the contract says", or sets "warn" for a failure
    too mild to hold a day. `apply_policy` then fills in the real action.
    """

    check: str
    outcome: Outcome
    # The message in pieces. The first says what was seen.
    words: tuple[Piece, ...]
    action: Action = "hold"
    # JSON values that plot or explain, such as `observed`, `expected`, `lower` and `upper`.
    evidence: dict[str, Any] = field(default_factory=dict)
    # Some of the rows that fail.
    places: tuple[Place, ...] = ()
    # The evidence as JSON, where the whole of it has values.
    full_evidence: Quote | None = None
    # The samples as JSON, in a finding that release 0.1.0 stored.
    stored_samples: Quote | None = None
    # Only `with_values` sets these: the failing rows, each with `_file` and `_line`, and the finding as it was.
    samples: list[Sample] = field(default_factory=list)
    _safe: "Finding | None" = field(default=None, repr=False, compare=False)

    @property
    def message(self) -> str:
        return without_values(self.words)

    @property
    def sets_rows_aside(self) -> bool:
        """For a failure: whether it is that of a rule whose failing rows are quarantined."""
        return self.action != "warn" and "failed" in self.evidence

    @property
    def holds(self) -> bool:
        return self.outcome == "failed" and self.action == "hold"

    @property
    def quotes_by_key(self) -> dict[str, Quote]:
        """No other finding of the attempt has the same keys."""
        pieces = [*enumerate(self.words), ("evidence", self.full_evidence), ("samples", self.stored_samples)]
        return {self.key_of(place): piece for place, piece in pieces if isinstance(piece, Quote)}

    def key_of(self, place: object) -> str:
        return f"{self.check}:{place}"

    @property
    def quotes(self) -> list[Quote]:
        return list(self.quotes_by_key.values())

    @property
    def rows_needed(self) -> set[int]:
        cells = (cell.row for piece in self.words if isinstance(piece, Cells) for cell in piece.cells)
        return {*cells, *(place.row for place in self.places)}

    def adding(self, *pieces: Piece) -> "Finding":
        """The finding with more words after those that say what was seen."""
        return replace(self, words=(self.words[0], *(piece for piece in pieces if piece), *self.words[1:]))

    def with_evidence(
        self, full: dict[str, Any], safe: dict[str, Any] | None = None, about: tuple[str, ...] | None = None
    ) -> "Finding":
        """Unless the `safe` part is given, anything but a number counts as a value of the columns it is `about`."""
        if safe is None:
            safe = {key: value for key, value in full.items() if isinstance(value, int | float)}
        return replace(self, evidence=safe, full_evidence=None if safe == full else Quote(json.dumps(full), "", about))

    def hiding(self, unfit: Callable[[Quote], bool], cells: Mapping[int, Collection[str]] | None = None) -> "Finding":
        """The finding without some quotes, and without some cells of each row that it points at."""
        hidden = cells or {}

        def is_kept(piece: Piece | None) -> bool:
            if isinstance(piece, Cells):
                return not any(cell.column in hidden.get(cell.row, ()) for cell in piece.cells)
            return not (isinstance(piece, Quote) and unfit(piece))

        return replace(
            self,
            words=tuple(piece if is_kept(piece) else str(piece) for piece in self.words),
            places=tuple(p._replace(hidden=tuple(sorted({*p.hidden, *hidden.get(p.row, ())}))) for p in self.places),
            full_evidence=self.full_evidence if is_kept(self.full_evidence) else None,
            stored_samples=self.stored_samples if is_kept(self.stored_samples) else None,
        )

    def quoting(self, texts: Mapping[str, str]) -> "Finding":
        """The finding with the texts of its quotes at hand again. `texts` has the keys of `quotes_by_key`."""

        def filled(place: object, piece: Any) -> Any:
            found = isinstance(piece, Quote) and (text := texts.get(self.key_of(place))) is not None
            return replace(piece, text=text) if found else piece

        return replace(
            self,
            words=tuple(filled(*each) for each in enumerate(self.words)),
            full_evidence=filled("evidence", self.full_evidence),
            stored_samples=filled("samples", self.stored_samples),
        )

    def with_values(self, rows: Mapping[int, Sample] | None = None) -> "Finding":
        """For a reader who may see values. `rows` are those of `rows_needed` that could be found."""
        if not (self.quotes or self.rows_needed):
            return self
        found = rows or {}

        def said(piece: Piece) -> object:
            if not isinstance(piece, Cells) or any(found.get(c.row, {}).get(c.column) is None for c in piece.cells):
                return piece
            return "".join(p.shown(found[p.row][p.column]) if isinstance(p, Cell) else p for p in piece.parts)

        def parsed(quote: Quote | None, otherwise: Any) -> Any:
            return json.loads(quote.text) if quote and quote.text else otherwise

        samples = [
            {"_file": place.file, "_line": place.line}
            | {name: HIDDEN if name in place.hidden else cell for name, cell in found[place.row].items()}
            for place in self.places
            if place.row in found
        ]
        words, evidence = (with_quotes(map(said, self.words)),), parsed(self.full_evidence, self.evidence)
        shown = Finding(self.check, self.outcome, words, self.action, evidence)
        return replace(shown, samples=parsed(self.stored_samples, samples), _safe=self)

    def without_values(self) -> "Finding":
        return self._safe or self

    def without_pointers(self) -> "Finding":
        """A finding to which no value can be added."""
        safe = self.without_values()
        return Finding(safe.check, safe.outcome, (safe.message,), safe.action, safe.evidence)

    def without_list(self, sensitive: Collection[str]) -> "Finding":
        """The finding without the `allowed` values of a column that has become sensitive since the day was judged."""
        column, _, rule = self.check.rpartition(".")
        if "groups" in self.evidence and (rule != "share" or column in sensitive):
            return replace(self, evidence={key: value for key, value in self.evidence.items() if key != "groups"})
        if rule != "allowed" or column not in sensitive:
            return self
        listed = r"(?s)(?<= must be one of ).*(?=: (?:none|[\d,]+) of [\d,]+ )"
        return replace(self, words=(re.sub(listed, UNLISTED, str(self.words[0])), *self.words[1:]))

    def to_json(self) -> dict[str, Any]:
        core = {"check": self.check, "outcome": self.outcome, "action": self.action, "message": self.message}
        return core | {key: value for key, value in [("evidence", self.evidence), ("samples", self.samples)] if value}


def passed(check: str, *words: Piece, **evidence: Any) -> Finding:
    return Finding(check, "passed", words).with_evidence(evidence)


def failed(check: str, *words: Piece, **evidence: Any) -> Finding:
    return Finding(check, "failed", words).with_evidence(evidence)


def warned(check: str, *words: Piece, **evidence: Any) -> Finding:
    """A failure that only warns, even where the check can hold."""
    return Finding(check, "failed", words, "warn").with_evidence(evidence)


def skipped(check: str, reason: str) -> Finding:
    return Finding(check, "skipped", (reason,))


@dataclass(frozen=True)
class Counts:
    delivered: int = 0
    accepted: int = 0
    duplicates: int = 0
    quarantined: int = 0
    held: int = 0
    # Taken out by `dq erase`, or kept out since.
    erased: int = 0

    @property
    def stored(self) -> int:
        return self.delivered - self.erased

    @property
    def deduplicated(self) -> int:
        return self.stored - self.duplicates

    def under(self, verdict: Verdict) -> "Counts":
        """The passing rows count as held until the verdict accepts them."""
        return replace(self, accepted=self.held, held=0) if verdict == "accepted" else self

    @property
    def balanced(self) -> bool:
        return self.stored == self.accepted + self.duplicates + self.quarantined + self.held


@dataclass(frozen=True)
class DayReport:
    """Where a day stands: its latest attempt, and how many of its rows are published."""

    feed: str
    day: date
    verdict: Verdict
    counts: Counts = Counts()
    published: int = 0
    findings: list[Finding] = field(default_factory=list)
    # The latest attempt's number, and the published one's. None where there is none.
    attempt: int | None = None
    published_attempt: int | None = None
    # What made the latest attempt, such as run or replay.
    kind: str = ""
    # Its rows are gone, or it was never judged and is too old to be. It needs nobody, whatever its verdict.
    expired: bool = False

    @property
    def state(self) -> str:
        return "expired" if self.expired else self.verdict

    @property
    def label(self) -> str:
        """`accepted`, `expired (accepted)`, or for a day that was never judged, `expired`."""
        return f"expired ({self.verdict})" if self.expired and self.attempt else self.state

    @property
    def failures(self) -> list[Finding]:
        """Failed findings, those that hold first and warnings last."""
        order = ["hold", "quarantine", "warn", "ignore"]
        return sorted((f for f in self.findings if f.outcome == "failed"), key=lambda f: order.index(f.action))

    @property
    def released(self) -> bool:
        """Whether a person has overruled a check that would hold the day."""
        return self.verdict == "accepted" and any(finding.holds for finding in self.findings)

    def without_values(self) -> "DayReport":
        return replace(self, findings=[finding.without_values() for finding in self.findings])

    def to_json(self) -> dict[str, Any]:
        return {
            "feed": self.feed,
            "day": self.day.isoformat(),
            "verdict": self.state if self.verdict == "missing" else self.verdict,
            "expired": self.expired,
            **asdict(self.counts),
            "published": self.published,
            "attempt": self.attempt,
            "findings": [finding.to_json() for finding in self.findings],
        }


def finding_of(check: str, findings: list[Finding]) -> Finding | None:
    return next((finding for finding in findings if finding.check == check), None)


def revised(findings: list[Finding], new: Finding) -> list[Finding]:
    """The findings with `new` in the place of its check's, or after them all if there is none."""
    if not (old := finding_of(new.check, findings)):
        return [*findings, new]
    return [new if finding is old else finding for finding in findings]


def plural(count: int, noun: str) -> str:
    """`1 row`, `2,854 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def portion(part: int, whole: int) -> str:
    """`87 of 2,900 rows (3.0%)`. A share that would round to 0.0% or 100.0% is left to the counts."""
    share = part / whole if whole else 0
    return f"{part:,} of {plural(whole, 'row')}" + (f" ({share:.1%})" if 0.001 <= share <= 0.999 else "")


def figure(value: float, digits: int = 10) -> str:
    """`12,480.5`, `0.0312`. A number is rounded to its first `digits`, and has an exponent only if it is extreme."""
    rounded = Decimal(f"{value + 0.0:.{digits}g}")
    return f"{rounded:,f}" if abs(rounded.adjusted()) < 16 else f"{value:.4g}"
