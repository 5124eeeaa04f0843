"""A day's measured numbers. The ledger keeps them for good, so every part is bounded and optional.

It holds no value from a row: each group, and each value of a mix, is known by a `Label`.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from functools import cached_property
from typing import Any, Literal

from dq_assets.checks.baseline.labels import Label
from dq_assets.checks.baseline.looks import Looks
from dq_assets.findings import Finding

Standing = Literal["accepted", "released", "new_normal", "new_weekday_normal", "held"]

# A share column keeps its largest groups. One that is cut off had no more rows than the smallest one kept.
MAX_GROUPS = 250
# The group of rows whose share column is null. An empty cell is read as null, so no value collides with it.
NULL_GROUP = ""
# A value is part of a column's mix from this share of the filled rows.
MIX_FLOOR = 0.02

# A metric's value and number of rows, for each of its groups.
MetricValues = dict[str, tuple[float | None, int]]


@dataclass(frozen=True)
class Numbers:
    """Where a numeric column's values lie."""

    count: int
    low: float  # the first quartile
    median: float
    high: float  # the third quartile
    size: float  # the median absolute value, zeros left out: it follows the unit even if most values are zero


@dataclass(frozen=True)
class Echo:
    """Digests of a day's rows without their dates."""

    # Their sum, which is the same for the same rows in any order, and the smallest of them, in order.
    total: int
    smallest: list[int]


@dataclass(frozen=True)
class Changes:
    """How a sample of a snapshot's rows differs from the rows of the same keys, some days before."""

    days: int
    rows: int
    # The share of those rows, by column and kind of change.
    shares: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Churn:
    """What became of the keys of the snapshot that was current, some days before."""

    days: int
    had: int
    lost: int
    new: int


@dataclass(frozen=True)
class Profile:
    # Deduplicated rows, quarantined ones included.
    rows: int
    duplicates: int = 0
    # With the versions that delete, which have no values to describe either.
    malformed: int = 0
    # They are not among `rows`.
    erased: int = 0
    # It describes many rows that have since been erased, so it is no part of a baseline.
    outdated: bool = False
    # Rows by share column and value.
    groups: dict[str, dict[str, int]] = field(default_factory=dict)
    # Rows by the local hour of `event_time`.
    hours: list[int] = field(default_factory=list)
    # Rows, and their median seconds from event to arrival, by offset: the event's date minus the day, in days.
    offsets: dict[int, int] = field(default_factory=dict)
    lags: dict[int, float] = field(default_factory=dict)
    # By column: rows that have a value; where numbers lie; the shares of the commonest values.
    filled: dict[str, int] = field(default_factory=dict)
    numbers: dict[str, Numbers] = field(default_factory=dict)
    mixes: dict[str, dict[str, float]] = field(default_factory=dict)
    # Rows that later days published and this day did not deliver: by how many days later, then by offset.
    late: dict[int, dict[int, int]] = field(default_factory=dict)
    # The same for two days with the same rows, in any order. Only a feed that has the check `repeated` keeps it.
    fingerprint: str = ""
    echoes: dict[str, Echo] = field(default_factory=dict)
    # Of a sample of the passing rows: how many independent rows it is worth, and what each column looks like.
    sampled: int = 0
    looks: dict[str, Looks] = field(default_factory=dict)
    changes: Changes | None = None
    churn: Churn | None = None
    # The size of the clump, such as an invoice, that a typical row is in. Above 1, `hours` are the weighted sample's.
    clump: float = 1
    # The checks that the day failed. They do not learn from it.
    doubted: list[str] = field(default_factory=list)
    # The contract's `metrics`, each under the digest of its definition.
    metrics: dict[str, MetricValues] = field(default_factory=dict)

    @property
    def readable(self) -> int:
        return self.rows - self.malformed

    @cached_property
    def labels(self) -> set[str]:
        parts: list[Iterable[str]] = [*self.groups.values(), *self.mixes.values(), *self.metrics.values()]
        return {label for part in parts for label in part}

    def after(self, findings: Iterable[Finding]) -> "Profile":
        """The profile as it is stored, once the day has been compared with its baseline."""
        return replace(self, doubted=[finding.check for finding in findings if finding.outcome == "failed"])

    def to_json(self) -> dict[str, Any]:
        data = {part.name: getattr(self, part.name) for part in fields(self)} | {
            "digests": any(self.labels),
            "echoes": {way: [echo.total, echo.smallest] for way, echo in self.echoes.items()},
            "changes": self.changes and vars(self.changes),
            "churn": self.churn and vars(self.churn),
            "looks": {name: list(vars(looks).values()) for name, looks in self.looks.items()},
            "offsets": _text_keys(self.offsets),
            "lags": _text_keys(self.lags),
            "numbers": {name: list(asdict(numbers).values()) for name, numbers in self.numbers.items()},
            "late": {str(after): _text_keys(rows) for after, rows in self.late.items()},
        }
        return {key: value for key, value in data.items() if value or key in ("rows", "duplicates")}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Profile":
        def labelled(part: str) -> dict[str, dict[str, Any]]:
            """Release 0.1.0 kept the values themselves."""
            found: dict[str, dict[str, Any]] = data.get(part, {})
            if data.get("digests"):
                return found
            return {key: {Label.of(name): value for name, value in named.items()} for key, named in found.items()}

        return cls(
            rows=data["rows"],
            duplicates=data.get("duplicates", 0),
            malformed=data.get("malformed", 0),
            erased=data.get("erased", 0),
            outdated=data.get("outdated", False),
            groups=labelled("groups"),
            hours=data.get("hours", []),
            offsets=_number_keys(data.get("offsets", {})),
            lags=_number_keys(data.get("lags", {})),
            filled=data.get("filled", {}),
            numbers={name: Numbers(*values) for name, values in data.get("numbers", {}).items()},
            mixes=labelled("mixes"),
            fingerprint=data.get("fingerprint", ""),
            echoes={way: Echo(*values) for way, values in data.get("echoes", {}).items()},
            sampled=data.get("sampled", 0),
            looks={name: Looks(*values) for name, values in data.get("looks", {}).items()},
            changes=Changes(**data["changes"]) if "changes" in data else None,
            churn=Churn(**data["churn"]) if "churn" in data else None,
            clump=data.get("clump", 1),
            doubted=data.get("doubted", []),
            metrics={key: {g: (v, n) for g, (v, n) in found.items()} for key, found in labelled("metrics").items()},
            late={int(after): _number_keys(rows) for after, rows in data.get("late", {}).items()},
        )


@dataclass(frozen=True)
class PastDay:
    """An earlier day: its published attempt's profile, or its latest held attempt's if nothing is published."""

    day: date
    profile: Profile
    standing: Standing = "accepted"


def _text_keys(mapping: dict[int, Any]) -> dict[str, Any]:
    return {str(key): value for key, value in mapping.items()}


def _number_keys(mapping: dict[str, Any]) -> dict[int, Any]:
    return {int(key): value for key, value in mapping.items()}
