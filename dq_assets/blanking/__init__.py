"""Blanking: an archived file is written again without some of its records, as the same kind of file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dq_assets.blanking.job import Job
from dq_assets.blanking.layers import blank_file
from dq_assets.blanking.search import Search
from dq_assets.contract import Contract
from dq_assets.engines.duck import DuckEngine
from dq_assets.readers import Source
from dq_assets.readers.pgp import Keyring

__all__ = ["Blanked", "blank"]


@dataclass(frozen=True)
class Blanked:
    # The rewritten file, in the engine's scratch folder. None if nothing needed changing.
    path: Path | None
    # A sentence for each place that still has a value, or may have one. None quotes it.
    remains: list[str]


def blank(
    engine: DuckEngine,
    contract: Contract,
    day: date,
    source: Source,
    keyring: Keyring,
    lines: Mapping[str, Collection[int]],
    find: Callable[[str], list[tuple[int, int]]],
) -> Blanked:
    """Rewrite `source`, a file as it was delivered, without the records on `lines`, which are listed by `_file`.

    `lines` includes those that were blanked before, and the result is read with all of them as `Source.erased`.
    Text that is no record is overwritten where `find` gives a span in it. The result lasts until the engine's current
    scope ends, and the keyring stays open.
    """
    folder = engine.folder()
    with engine.scope():
        job = Job(engine, contract, day, source, keyring, lines, Search(find))
        rewritten = blank_file(job)
        return Blanked(rewritten and rewritten.rename(folder / "blanked"), list(dict.fromkeys(job.remains)))
