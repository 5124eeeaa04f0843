"""What goes into the reader, and what comes out of it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from dq_assets.contract.control_records import Included
from dq_assets.findings import Finding
from dq_assets.readers.table import Split


@dataclass(frozen=True)
class Source:
    """One delivered file. `name` is the producer's; `path` holds its bytes, and may have no ending."""

    name: str
    path: Path
    # The lines of the records that were erased. They give no rows, whether the file still has them or not.
    erased: Collection[int] = ()


@dataclass(frozen=True)
class Reading:
    # One `readable` and one `schema`.
    findings: list[Finding]
    # Records in each readable file, malformed ones included.
    rows: dict[str, int]
    # Lines of each file that are no records, but that its producer may have counted.
    header_rows: dict[str, int] = field(default_factory=dict)
    empty_rows: dict[str, int] = field(default_factory=dict)
    # What the findings were made from: each file's columns, or why it cannot be read.
    loaded: "dict[str, Loaded]" = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    # Where some of the table's rows took the short path.
    split: Split | None = None


@dataclass(frozen=True)
class Line:
    """A line at one end of a file, split by itself."""

    number: int
    text: str
    fields: list[str]
    # The positions of the fields that a sheet holds as numbers.
    numbers: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Edges:
    """The lines at both ends of a CSV file or sheet, without the blank ones."""

    top: list[Line]
    last: Line | None


@dataclass(frozen=True)
class Controls:
    """The header and trailer records of a CSV file or sheet."""

    edges: Edges
    # Each is None unless the contract declares it, and the file has it.
    preamble: Line | None = None
    trailer: Line | None = None
    # The first line on which such a record stands among the rows.
    inner: int | None = None
    # `preamble` and `footer`, where the file plainly has that record and the contract does not declare it.
    undeclared: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Ending:
    """How a text file that has rows, and no declared footer, ends."""

    # csv or jsonl. One producer may end its files in another way in each.
    format: str
    line_end: bool
    # It has no final line end, and nothing in it shows that its last record is whole.
    may_be_cut: bool = False


@dataclass(frozen=True)
class Page:
    """A JSON object that has records at `delivery.records`."""

    records: int
    # Its other values as JSON text, by path. A list is cut down to one item, unless it has links or is an outer column.
    beside: dict[str, str]
    # The paths of its other lists of objects, each with the keys of its first one.
    lists: dict[str, list[str]]


@dataclass(frozen=True)
class Loaded:
    """What a format's reader learnt about one file, beside its rows."""

    # The contract's columns that the file must have and lacks.
    missing: list[str] = field(default_factory=list)
    # Those that it may lack, and does.
    absent: list[str] = field(default_factory=list)
    # Of the missing columns, those that seem to have another JSON key now, and that key.
    renamed: dict[str, str] = field(default_factory=dict)
    # For those of them that no key is named like: each key that could be the new name.
    stand_ins: dict[str, list[str]] = field(default_factory=dict)
    # Keys in too few records to tell, each with a sparse column that those records leave out and that it would suit.
    suspects: dict[str, str] = field(default_factory=dict)
    # The JSON path whose list has the records with the missing columns.
    envelope: str | None = None
    repeated: list[str] = field(default_factory=list)
    extra: list[str] = field(default_factory=list)
    # Those of `extra` that surely are names. Any other may be a row's value, as a file without a header shows.
    named: frozenset[str] = frozenset()
    # No name matched.
    unrecognised: bool = False
    header_rows: int = 0
    delimiter: str | None = None
    # A doubt too slight to hold the day, worded to follow the file's name.
    doubt: str | None = None
    # Why the day is held although the file's records could be told apart and counted, worded in the same way.
    hold: str | None = None
    # The `delivery` settings under which the missing columns are there, as a message gives them.
    settings: str | None = None
    ending: Ending | None = None
    # None in a format that has no such records.
    controls: Controls | None = None
    pages: list[Page] = field(default_factory=list)
    # By column, the zone of times whose cells are in UTC all the same, as in Parquet.
    zones: dict[str, str] = field(default_factory=dict)

    @property
    def other_lines(self) -> list[Included]:
        """The lines beside its rows that a file with a trailer has, and that its producer may count."""
        preamble = self.controls and self.controls.preamble
        has: dict[Included, object] = {"preamble": preamble, "header": self.header_rows, "footer": True}
        return [line for line, there in has.items() if there]


class Unreadable(Exception):
    """A file cannot be decoded, or its records cannot be told apart. The text follows the file's name."""
