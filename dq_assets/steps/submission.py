"""All that is known about a delivery before it is assessed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial
from operator import eq
from pathlib import Path
from typing import TypeVar

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.readers import Source
from dq_assets.readers.pgp import Keyring
from dq_assets.rows.digests import Digests
from dq_assets.rows.erased import Erased
from dq_assets.rows.sieve import Sieve
from dq_assets.sources.contents import Contents, extract, member_names, plaintext_name
from dq_assets.sources.manifest import Manifest
from dq_assets.sources.manifest_formats import Entry


@dataclass(frozen=True)
class Within:
    """Where a file was taken from, for a Spark executor that cannot see the driver's copy of it."""

    delivered: "File"
    member: str | None
    # With these, an executor needs neither the private key nor its passphrase.
    session_keys: dict[str, str] = field(repr=False)

    def fetch(self, engine: DuckEngine) -> Path:
        wanted = None if self.member is None else partial(eq, self.member)
        with Keyring(sessions=self.session_keys) as keyring:
            return extract(self.delivered.fetch(engine), wanted, keyring, engine.folder()).tables[0].plain


@dataclass(frozen=True)
class File:
    name: str
    # A path or a URL that every machine can read.
    location: str
    # Empty where it is not known, and no other file of the day could be its copy.
    sha256: str = ""
    within: Within | None = None
    # The lines whose records are erased, and whether these bytes already lack them.
    erased: Sequence[int] = ()
    rewritten: bool = False

    def fetch(self, engine: DuckEngine) -> Source:
        if self.within and not os.access(self.location, os.R_OK):
            path = self.within.fetch(engine)
        elif locations.is_remote(path := locations.locate(Path(), self.location)):
            path = locations.local_copy(path, engine.folder())
        return Source(self.name, path, self.erased if self.rewritten else ())


@dataclass(frozen=True)
class Opened:
    """A delivered file that was decrypted, or that is a bundle."""

    file: File
    # Its bytes on this machine.
    path: Path
    # None if it could not be opened.
    contents: Contents | None
    # One for each of the tables in `contents`.
    tables: Sequence[File]


@dataclass(frozen=True)
class FeedRows:
    """Another feed's rows, in the names and types of its contract. Each counts from its `_day`, and before `UNTIL`."""

    contract: Contract
    rows: Relation
    # What stands for those that have expired: digests of the values that feeds referred to, and of the keys.
    expired_values: Sequence[Digests] = ()
    expired_keys: Sequence[Digests] = ()


@dataclass(frozen=True)
class RowDecision:
    """A person's promotion or discard of some lines of one file, in the names of the contract that judges them now."""

    kind: str
    file: str
    lines: Sequence[int]
    waived: Sequence[str] = ()
    # Each correction as a text that a plain cast reads, with the type that it was made for.
    values: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Submission:
    contract: Contract
    day: date
    as_of: datetime
    # In the order of their names.
    files: Sequence[File]
    manifest: Manifest | None = None
    # What each reference points at, by the name of its table.
    tables: Mapping[str, File | FeedRows] = field(default_factory=dict)
    # In the order in which they were made.
    decisions: Sequence[RowDecision] = ()
    # A sentence for each file that is part of the day and was not opened.
    refused: Sequence[str] = ()
    # False where nobody has said which day the files are for, so that `day` is only today.
    dated: bool = True
    # By hash, where the archive has the day's published files that are no longer in force, and those just replaced.
    superseded: Mapping[str, str] = field(default_factory=dict)
    # By hash, each unpublished file that the last one replaces, as if it were the day's only one.
    replaced: Mapping[str, "Submission"] = field(default_factory=dict)
    # Each of the files in force, where the contract has `member` or `decrypt`.
    opened: Sequence[Opened] = ()
    # None unless something of this feed has been erased.
    sieve: Sieve | None = None

    @property
    def erased(self) -> Erased:
        return self.sieve.erased if self.sieve else Erased()

    @property
    def contents(self) -> tuple[Archived, ...]:
        """What was found in the opened files, for the ledger. One that could not be opened stands for itself."""
        return tuple(Archived(file.name, file.sha256) for each in self.opened for file in each.tables or [each.file])

    def entry_for(self, file: File) -> Entry:
        """What the manifest says of a file, or of the bundle that it came in. It is empty if nothing is said."""
        entries = self.manifest.by_name if self.manifest else {}
        names = [file.name]
        if file.within:
            whole, member = file.within.delivered.name, file.within.member
            names += [*(member_names(whole, member) if member else []), whole, plaintext_name(whole)]
        return next((entries[name] for name in names if name in entries), Entry(file.name))

    def is_vouched_for(self, file: File) -> bool:
        """Whether a manifest of the day has its bytes. A file's own checksum says that it is whole, and no more."""
        return self.entry_for(file).proves_bytes and not (self.manifest and self.manifest.gathered)

    @property
    def in_force(self) -> Sequence[File]:
        """The files whose rows are read."""
        if self.opened:
            return [table for each in self.opened for table in each.tables]
        return files_in_force(self.contract, self.files)

    @property
    def copies(self) -> list[str]:
        return copied_files(self.in_force)


Named = TypeVar("Named", File, Archived)


def files_in_force(contract: Contract, files: Sequence[Named]) -> Sequence[Named]:
    """The files whose rows are the day. A later file may replace the earlier ones."""
    return files[-1:] if contract.delivery.later_files == "replace" else files


def files_read(attempt: Attempt) -> Sequence[Archived]:
    """The files that an attempt's rows name in `_file`."""
    return attempt.delivery.contents or files_in_force(attempt.contract, attempt.delivery.files)


def copied_files(files: Sequence[Named]) -> list[str]:
    """The names of the files that are an earlier one again, byte for byte."""
    first = {file.sha256: file.name for file in reversed(files)}
    return [file.name for file in files if file.sha256 and first[file.sha256] != file.name]


def bytes_fingerprint(files: Sequence[Named]) -> str:
    """The same for two days with the same files, whatever those are called."""
    return " ".join(sorted({file.sha256 for file in files}))
