"""What outlives a feed's expired days: digests of their keys and referenced values, and the rows that are current.

These files are in the archive, since nothing could make them again.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.findings import Counts
from dq_assets.ledger.files import Files, sha256_of
from dq_assets.ledger.records import Attempt, Delivery, RowFile
from dq_assets.rows.digests import SINCE, Digests
from dq_assets.rows.lineage import Lineage

# No feed can have this name.
FOLDER = "archive/_expired"
# Digests of keys with their content, of referenced values with their totals, and of deleted keys with their version.
# Rows that are `kept` are as they were stored.
Kind = Literal["keys", "values", "deletions", "kept"]


@dataclass(frozen=True)
class Form:
    """How a file was made. Files of one form can be read together."""

    kind: Kind
    # The digest of the contract whose names and types it has.
    contract: str
    # As in `Digests`.
    columns: tuple[str, ...] = ()
    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class Remnant:
    form: Form
    contract: Contract
    file: RowFile
    rows: int
    # The days that its rows came from.
    first: date
    last: date

    @property
    def as_attempt(self) -> Attempt:
        """Kept rows in the shape that `RowFiles` reads. Each has its own `_day`, and a `_row` within this file."""
        return Attempt(
            feed=self.contract.name,
            day=date.min,
            number=0,
            kind="expire",
            verdict="accepted",
            standing="released",
            counts=Counts(self.rows, self.rows),
            contract=self.contract,
            contract_digest=self.form.contract,
            delivery=Delivery(()),
            run_id="",
            at=datetime.now(UTC),
            tested=True,
            files=(self.file,),
        )


class Remnants:
    def __init__(self, files: Files, folder: str, listed: Sequence[Remnant], secret: str, lineage: Lineage) -> None:
        """`lineage` has all of the feed's contracts, even where an earlier state is read."""
        self.files, self.folder, self.all, self.secret = files, f"{FOLDER}/{folder}", listed, secret
        self._lineage = lineage

    def of(self, kind: Kind) -> list[Remnant]:
        return [remnant for remnant in self.all if remnant.form.kind == kind]

    @property
    def kept(self) -> list[Attempt]:
        return [remnant.as_attempt for remnant in self.of("kept")]

    def salt(self, kind: Kind) -> str:
        return hashlib.sha256(f"{self.secret} {kind}".encode()).hexdigest()[:32]

    def digests(self, kind: Kind, days: Collection[date]) -> list[Digests]:
        """Those of some expired days, where today's contract still has the columns that they are known by."""
        if not days:
            return []
        first, last, found = min(days), max(days), []
        wanted = f"{SINCE} IN (SELECT unnest({sql.days(days)}))"
        for form, alike in by_form(r for r in self.of(kind) if r.first <= last and first <= r.last).items():
            now, rows = self._lineage.renamed(alike[0].contract), f"(FROM {self.read(alike)} WHERE {wanted})"
            if set(form.columns) <= now.keys():
                names, others = ([now.get(name) for name in some] for some in (form.columns, form.others))
                found.append(Digests(self.salt(kind), rows, names, others))
        return found

    def read(self, some: Iterable[Remnant]) -> str:
        return sql.parquet(self.files.url(remnant.file.key) for remnant in some)

    def write(self, engine: DuckEngine, form: Form, contract: Contract, query: str) -> list[Remnant]:
        """Store a query's rows, if it has any. Nothing reads them until the ledger lists the file."""
        path, is_rows = engine.folder() / "remnant", form.kind == "kept"
        if not (rows := duck.write_parquet(engine.connection, query, path)):
            return []
        day, part = ("_day", "kept.accepted") if is_rows else (SINCE, form.kind)
        first, last = engine.row(f"SELECT min({day}), max({day}) FROM {sql.parquet([path])}")
        file = RowFile(f"{self.folder}/{part}-{secrets.token_hex(6)}.parquet", path.stat().st_size, sha256_of(path))
        self.files.put(path, file.key)
        return [Remnant(form, contract, file, rows, first, last)]

    def delete_unlisted(self) -> None:
        """The caller holds the feed's lock."""
        for key in self.files.sizes(self.folder).keys() - {remnant.file.key for remnant in self.all}:
            self.files.delete(key)

    def damage(self) -> str | None:
        """A message if a file is gone or has another size. This reads none of them."""
        sizes = self.files.sizes(self.folder) if self.all else {}
        lost = next((r.file.key for r in self.all if sizes.get(r.file.key) != r.file.size), None)
        return lost and (
            f"{lost} stands for expired days of {self._lineage.today.name}, and is missing or damaged. "
            "Restore it from a backup. If there is none, `dq verify --repair` goes on without it."
        )

    def altered(self) -> list[Remnant]:
        return [remnant for remnant in self.all if self.files.sha256(remnant.file.key) != remnant.file.sha256]


def by_form(some: Iterable[Remnant]) -> dict[Form, list[Remnant]]:
    found = defaultdict(list)
    for remnant in some:
        found[remnant.form].append(remnant)
    return found
