"""A producer's list of a day's files."""

import json
from dataclasses import dataclass, field

from dq_assets.contract.model import Contract
from dq_assets.delivery.read import Reading, Source
from dq_assets.engines.duck import Connection
from dq_assets.findings import Finding, failed, passed

MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Manifest:
    names: list[str] = field(default_factory=list)
    lists_files: bool = True
    problem: str | None = None
    unfinished: bool = False
    rows: dict[str, int | None] = field(default_factory=dict)


def parse_manifest(content: bytes, name: str) -> Manifest:
    try:
        rows = {entry["name"]: entry.get("rows") for entry in json.loads(content)["files"]}
    except (ValueError, KeyError, TypeError):
        return Manifest(problem=f"{name} is not a manifest.", unfinished=True)
    return Manifest(list(rows), rows=rows)


def check_manifest(
    connection: Connection,
    contract: Contract,
    manifest: Manifest,
    sources: list[Source],
    reading: Reading,
    digests: dict[str, str],
    table: str = "delivered",
) -> Finding:
    for name, rows in manifest.rows.items():
        if rows is not None and reading.rows.get(name) != rows:
            return failed("manifest", f"{name} has {reading.rows.get(name, 0):,} rows; its manifest says {rows:,}.")
    return failed("manifest", manifest.problem) if manifest.problem else passed("manifest", "The files match.")
