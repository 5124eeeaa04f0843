"""What a check declares: its name, its contract keys, its default action, its words and how it judges."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar, cast

from dq_assets.findings import Action, Counts, Finding
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.checks.baseline.comparison import Comparison
    from dq_assets.checks.baseline.profile import Churn
    from dq_assets.contract import Contract
    from dq_assets.engines.engine import Engine, Relation

Stage = Literal["delivery", "row", "day"]
KeysT = TypeVar("KeysT", bound=Strict)

Parties = tuple[str, ...]
SAFE: Parties = ()
PRODUCER: Parties = ("producer",)
CONSUMERS: Parties = ("consumers",)


@dataclass(frozen=True)
class Effect:
    """Whom a change to a key breaks, for `dq diff`. `what` and `values` replace its usual `old -> new`."""

    breaks: Parties = SAFE
    note: str = ""
    what: str = ""
    values: Sequence[str] = ()


STRICTER = Effect(PRODUCER, "A day that passed before may now be held.")


class Check(ABC, Generic[KeysT]):
    """A class declares a kind of check. An instance is one check of one contract."""

    # The check's name. One that is about a column is called `<column>.<key>`.
    key: ClassVar[str]
    # What it judges: the delivered files, each row, or the deduplicated day.
    stage: ClassVar[Stage]
    default_action: ClassVar[Action] = "hold"
    # Its place in a report, among the checks of its stage.
    rank: ClassVar[int] = 100
    # The keys that it adds to the contract.
    Keys: ClassVar[type[Strict]] = Strict
    # Whether `dq release --new-normal` teaches it.
    learns: ClassVar[bool] = False

    def __init__(self, contract: "Contract", description: str, column: str = "") -> None:
        self.contract, self.description, self.column = contract, description, column
        self.name = f"{column}.{self.key}" if column else self.key

    @classmethod
    @abstractmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        """Make the checks of this kind that a contract asks for, each with a sentence that says what it demands."""

    @classmethod
    def effects(cls, key: str, old: Any, new: Any) -> Iterator[Effect]:
        """Say what a change to one of `Keys` breaks. `old` and `new` are the two contracts, or a rule's two columns."""
        yield STRICTER

    @property
    def keys(self) -> KeysT:
        """What the contract says for `Keys`."""
        return cast(KeysT, self.contract)

    @property
    def action(self) -> Action:
        """What a failure does, after `on_failure` and `policy`."""
        usual = (
            "hold" if (self.contract.policy, self.default_action) == ("block", "quarantine") else self.default_action
        )
        return self.contract.on_failure.get(self.name, usual)

    @property
    def position(self) -> tuple[int, ...]:
        return ["delivery", "row", "day"].index(self.stage), self.rank


@dataclass(frozen=True)
class Neighbour:
    """An attempt of another day, as far as `repeated` needs to know it."""

    day: date
    # The same for two days with the same rows, or with the same bytes.
    fingerprints: frozenset[str]
    published: bool
    new_normal: bool
    # The hash of each of its files.
    files: frozenset[str]


@dataclass(frozen=True)
class Day:
    """A day's rows once they are tested and deduplicated. Queries must suit both engines."""

    day: date
    # The moment at which the day is judged: its own end, except in `dq check`.
    as_of: datetime
    # The passing rows count as held, since there is no verdict yet.
    counts: Counts
    engine: "Engine"
    # The rows of every file that is no exact copy of another, with their values, `_key` and `sql.CONTENT`.
    delivered: "Relation"
    # The rows that are not duplicates, with `_file` and `_passes`.
    deduplicated: "Relation"
    # The hash of each of those files, by name. In `dq check` it may be empty.
    files: Mapping[str, str]
    fingerprints: frozenset[str]
    # Oldest first. It is None outside a project.
    neighbours: list[Neighbour] | None
    # The day beside its baseline. It is None where the day has no profile.
    comparison: "Comparison | None" = None
    # In a feed of `snapshots` that has an earlier one.
    churn: "Churn | None" = None
    # The hashes of the files that the day's published rows came from.
    published: frozenset[str] = frozenset()
    # How many of the quarantined rows fail no rule, and are there because they were discarded.
    taken_back: int = 0


class DayCheck(Check[KeysT]):
    """A check that looks at the day's own rows."""

    stage: ClassVar[Stage] = "day"
    # Whether it still runs when a file could not be read, and when the day has no new rows.
    runs_on_part: ClassVar[bool] = False
    runs_on_empty: ClassVar[bool] = False

    @abstractmethod
    def judge(self, day: Day) -> Finding: ...


class BaselineCheck(Check[KeysT]):
    """A check that compares the day's profile with earlier days. It sees numbers alone."""

    stage: ClassVar[Stage] = "day"

    @classmethod
    def effects(cls, key: str, old: Any, new: Any) -> Iterator[Effect]:
        """These keys tune how days are watched. No row that passed before fails by them."""
        yield Effect()

    @abstractmethod
    def judge(self, day: "Comparison") -> Finding: ...
