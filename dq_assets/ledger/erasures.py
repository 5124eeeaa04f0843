"""Erasures in the ledger: who asked for what, the hashes that keep it out, and the work that is left in the archive."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

import sqlalchemy as sa

from dq_assets.ledger import codec, schema
from dq_assets.ledger.database import Database, put
from dq_assets.rows.erased import Erased, Mark

_E, _L, _KEY = schema.erasures.c, schema.erased_lines.c, "erasure_key"
_REACHED = "reached:"


@dataclass(frozen=True)
class Erasure:
    # Empty for every feed.
    feed: str
    who: str
    at: datetime
    reason: str
    columns: list[str]
    values: int
    # Of the attempts that the views show.
    rows: int
    # A sentence for each place that still has a value.
    remains: list[str] = field(default_factory=list)
    finished: bool = False
    id: int = 0


@dataclass(frozen=True)
class ErasedLines:
    """The erased records of one archived file, as one feed reads it."""

    feed: str
    sha256: str
    day: date
    name: str
    # By `table_of`.
    lines: Mapping[str, list[int]] = field(default_factory=dict)
    # What the archive's copy still needs. A search for more such records is followed by a rewrite.
    due: Literal["search", "rewrite", ""] = ""


def table_of(delivered: str, read: str, sheet: str | None) -> str:
    """Names the table whose lines are meant: a member of a bundle or the file itself, and a sheet if one was chosen."""
    return json.dumps([read.removeprefix(delivered), sheet])


class Erasures:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._values: tuple[object, Erased] = None, Erased()

    def all(self) -> list[Erasure]:
        parsed: dict[str, Any] = {"at": datetime.fromisoformat, "columns": json.loads, "remains": json.loads}
        return [
            Erasure(**{name: parsed[name](value) if name in parsed else value for name, value in row.items()})
            for row in self._read(schema.erasures.select().order_by(_E.id))
        ]

    def last(self) -> int:
        """The number of the last erasure that the state has finished, or 0. It tells a copy that it has more to do."""
        with self._database.reading() as db:
            return db.scalar(sa.select(sa.func.max(_E.id)).where(_E.finished)) or 0

    def reached(self) -> dict[str, tuple[int, list[str]]]:
        """For each copy, the last erasure that it was cleared of, and a sentence for each place that is left."""
        marks = self._read(schema.marks.select().where(schema.marks.c.name.startswith(_REACHED)))
        return {mark["name"].removeprefix(_REACHED): tuple(json.loads(mark["value"])) for mark in marks}

    def is_owed(self, copy: str) -> bool:
        return bool(last := self.last()) and self.reached().get(copy, (0,))[0] < last

    def note_reached(self, copy: str, number: int, remains: list[str]) -> None:
        with self._database.writing() as db:
            put(db, schema.marks, {"name": _REACHED + copy, "value": json.dumps([number, remains])})

    @contextmanager
    def reaching(self, copy: str) -> Iterator[list[str]]:
        """Clear a copy within this, and add to the list what remains. An erasure that ends meanwhile is still owed."""
        number, remains = self.last(), list[str]()
        yield remains
        self.note_reached(copy, number, remains)

    def is_unfinished(self) -> bool:
        if not self._key():
            return False
        left = sa.exists().where(_E.finished == sa.false()) | sa.exists().where(_L.due != "")
        with self._database.reading() as db:
            found = db.scalar(sa.select(left))
        return bool(found or self.keys_due())

    def keys_due(self) -> list[str]:
        """The feeds of updates in which an erased version may have left an earlier one current."""
        marks = self._read(schema.marks.select().where(schema.marks.c.name.like(_keys_due("%"))))
        return [mark["name"].split(":")[1] for mark in marks]

    def note_keys_due(self, feed: str, due: bool) -> None:
        with self._database.writing() as db:
            if due:
                put(db, schema.marks, {"name": _keys_due(feed), "value": ""})
            else:
                db.execute(schema.marks.delete().where(schema.marks.c.name == _keys_due(feed)))

    def values(self) -> Erased:
        """All that is remembered. It is read again only when it has grown, or a feed has been renamed."""
        if not (key := self._key()):
            return Erased()
        feed = schema.erased_values.c.feed
        with self._database.reading() as db:
            stamp = sorted(map(tuple, db.execute(sa.select(feed, sa.func.count()).group_by(feed))))
            if stamp != self._values[0]:
                rows = db.execute(schema.erased_values.select())
                marks = [Mark(r.kind, r.feed, tuple(json.loads(r.columns)), r.digest, r.length, r.hint) for r in rows]
                self._values = stamp, Erased(key, marks)
        return self._values[1]

    def key(self) -> str:
        """The project's key, or a new one that `record` will keep. The caller holds the lock of erasures."""
        return self._key() or secrets.token_hex(16)

    def record(self, erasure: Erasure, erased: Erased) -> None:
        """From this moment the values are kept out, and any command finishes the erasure."""
        with self._database.writing() as db:
            put(db, schema.marks, {"name": _KEY, "value": erased.key})
            db.execute(schema.erasures.insert().values({k: v for k, v in _row(erasure).items() if k != "id"}))
            _put_marks(db, erased.marks)

    def remember(self, marks: Sequence[Mark]) -> None:
        if marks:
            with self._database.writing() as db:
                _put_marks(db, marks)

    def update(self, erasure: Erasure) -> None:
        with self._database.writing() as db:
            put(db, schema.erasures, _row(erasure))

    def lines(self, feed: str, sha256: str) -> ErasedLines | None:
        return next(iter(self._lines(_L.feed == feed, _L.sha256 == sha256)), None)

    def due(self) -> list[ErasedLines]:
        return self._lines(_L.due != "")

    def note(self, files: Sequence[ErasedLines]) -> None:
        """Add to the files' erased lines, and say what each now needs."""
        with self._database.writing() as db:
            for file in files:
                which = _L.feed == file.feed, _L.sha256 == file.sha256
                known = json.loads(db.scalar(sa.select(_L.lines).where(*which)) or "{}")
                lines = known | {table: sorted({*new, *known.get(table, [])}) for table, new in file.lines.items()}
                if any(lines.values()) or file.due:
                    put(db, schema.erased_lines, vars(file) | {"lines": json.dumps(lines)})
                else:
                    db.execute(schema.erased_lines.delete().where(*which))

    def note_arrival(self, file: ErasedLines) -> None:
        """The file is about to be archived as it was delivered, so every feed's erased lines are back in it."""
        self.note([file])
        with self._database.writing() as db:
            db.execute(schema.erased_lines.update().where(_L.sha256 == file.sha256, _L.due == "").values(due="rewrite"))

    def rewrites(self, original: str) -> set[str]:
        """The hashes that an archived file may have in place of its own."""
        return {
            row["sha256"] for row in self._read(schema.rewrites.select().where(schema.rewrites.c.original == original))
        }

    def note_rewrite(self, original: str, sha256: str) -> None:
        with self._database.writing() as db:
            put(db, schema.rewrites, {"original": original, "sha256": sha256})

    def _key(self) -> str | None:
        """It is there from the first erasure on."""
        with self._database.reading() as db:
            return db.scalar(sa.select(schema.marks.c.value).where(schema.marks.c.name == _KEY))

    def _lines(self, *conditions: sa.ColumnElement[bool]) -> list[ErasedLines]:
        rows = self._read(schema.erased_lines.select().where(*conditions).order_by(_L.day, _L.sha256, _L.feed))
        return [ErasedLines(**row | {"lines": json.loads(row["lines"])}) for row in rows]

    def _read(self, query: sa.Executable) -> list[dict[str, Any]]:
        with self._database.reading() as db:
            return list(map(dict, db.execute(query).mappings()))


def _keys_due(feed: str) -> str:
    return f"outdated:{feed}:due"


def _put_marks(db: sa.Connection, marks: Sequence[Mark]) -> None:
    for mark in marks:
        put(db, schema.erased_values, vars(mark) | {"columns": json.dumps(mark.columns)})


def _row(erasure: Erasure) -> dict[str, Any]:
    structures = {"columns": json.dumps(erasure.columns), "remains": json.dumps(erasure.remains)}
    return vars(erasure) | structures | {"at": codec.time_text(erasure.at)}
