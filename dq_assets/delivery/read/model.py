"""What goes into the reader, and what comes out of it."""

from dataclasses import dataclass
from pathlib import Path

from dq_assets.findings import Finding


@dataclass(frozen=True)
class Source:
    """One delivered file. `name` is the producer's; `path` holds its bytes, and may have no ending."""

    name: str
    path: Path


@dataclass(frozen=True)
class Reading:
    # One `readable` and one `schema`.
    findings: list[Finding]
    # Records in each readable file, malformed ones included.
    rows: dict[str, int]
