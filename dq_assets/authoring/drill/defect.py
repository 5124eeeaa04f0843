"""One thing that can go wrong with a delivery, as SQL over its rows."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

Kind = Literal[
    "none",
    "delivered_twice",
    "null_values",
    "renamed_column",
    "truncated",
    "clock_ahead",
    "new_value",
    "silent_group",
    "unknown_reference",
    "late_rows",
    "clock_behind",
    "column_null",
    "changed_units",
    "mixed_units",
    "scaled",
    "sign_flipped",
    "zeros",
    "stuck",
    "shuffled",
    "swapped",
    "cut_short",
    "lower_case",
    "padded",
    "placeholder",
    "half_null",
    "new_id_format",
    "midnight",
    "redated",
    "stale_file",
    "correction",
]


@dataclass(frozen=True)
class Defect:
    """Its SQL is over one row: the typed columns, and `_place` and `_draw`, from 0 to 1 in file and shuffled order."""

    kind: Kind
    description: str
    column: str | None = None
    # The rows that it touches, and what they then hold in `column`. With no `text` or `values`, they are lost.
    rows: str = "false"
    text: str | None = None
    new_name: str | None = None
    # What they hold in some columns, as typed values, where `text` is how one cell is written.
    values: dict[str, str] = field(default_factory=dict)
    # The day whose rows it is planted in, if that is another.
    source: date | None = None
    # Why this feed cannot have it.
    inapplicable: str = ""

    @property
    def loses_rows(self) -> bool:
        return not (self.text or self.values or self.source)
