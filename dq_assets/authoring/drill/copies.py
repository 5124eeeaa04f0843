"""Copies of one day's delivery with a defect planted, as files that the gate reads like any other."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from dq_assets.authoring.drill.defect import Defect
from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.readers import Reading, read_files
from dq_assets.readers.casts import casts_for
from dq_assets.readers.footer import ABSENT
from dq_assets.sources.manifest import hash_of
from dq_assets.sources.manifest_formats import Entry
from dq_assets.steps.submission import File, Submission

NO_DEFECT = Defect("none", "Nothing is wrong")


@dataclass(frozen=True)
class Copier:
    """The table `original` has the day's records, as text and typed. `planted` has those of the latest copy."""

    engine: DuckEngine
    delivered: Submission
    # The last published day before it, which the table `earlier` has.
    earlier: Submission | None
    # The names of the day's files that end with a declared footer.
    with_footer: list[str] = field(default_factory=list)

    @property
    def connection(self) -> duck.Connection:
        return self.engine.connection

    @property
    def contract(self) -> Contract:
        return self.delivered.contract

    def load(self) -> None:
        loaded = self._load("original", self.delivered).loaded
        self.with_footer[:] = [name for name, file in loaded.items() if file.controls and file.controls.trailer]
        if self.earlier:
            self._load("earlier", self.earlier)

    def _load(self, target: str, delivered: Submission) -> Reading:
        sources, table = [file.fetch(self.engine) for file in delivered.in_force], self.engine.name()
        reading = read_files(self.connection, self.contract, delivered.day, sources, self.engine.scratch, table)
        casts = casts_for(self.connection, self.contract, table, delivered.day)
        cells = (f"c{i} AS {_cell(i)}, {c.value} AS {sql.name(name)}" for i, (name, c) in enumerate(casts.items()))
        # The shuffle is by digest, so that a day always gets the same defects, and copies of a key share theirs.
        key = " || ".join(f"c{list(casts).index(name)}" for name in self.contract.key) or "NULL"
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE {target} AS
            SELECT _row, _file, {", ".join(cells)},
                percent_rank() OVER (ORDER BY _row) AS _place,
                percent_rank() OVER (ORDER BY md5(coalesce({key}, _row::VARCHAR))) AS _draw
            FROM {table} WHERE _malformed IS NULL
        """)
        return reading

    def touches(self, defect: Defect) -> bool:
        whole_day = defect.kind in ("delivered_twice", "renamed_column")
        return whole_day or bool(duck.scalar(self.connection, f"SELECT bool_or({defect.rows}) FROM original"))

    def plant(self, defect: Defect) -> Submission:
        """Manifests and trailers describe what the producer wrote, so only a cut upload differs from its own."""
        whole = self._write(NO_DEFECT) if defect.kind == "truncated" else None
        files = self._write(defect)
        manifest = self.delivered.manifest
        if manifest and (manifest.lists_files or manifest.gathered):
            manifest = replace(manifest, entries=[entry for _, entry in whole or files])
        # A copy is Parquet, which has no footer to lose, so it is refused as the cut file would be.
        cut = [f"{name} {ABSENT}" for name in self.with_footer[-1:] if whole]
        # No decision of a person covers these files.
        planted = [file for file, _ in files]
        return replace(self.delivered, files=planted, manifest=manifest, decisions=(), opened=(), refused=cut)

    def _write(self, defect: Defect) -> list[tuple[File, Entry]]:
        picked, corrects = f"coalesce({defect.rows}, false)", defect.kind == "correction"
        copies, names = (
            2 if corrects or defect.kind == "delivered_twice" else 1,
            [f.name for f in self.delivered.in_force],
        )
        changed, bad = picked, "true" if defect.new_name else f"_again > 0 OR {picked}"
        if corrects:
            # The first file is the wrong one. Without a key, even its sound rows would be there twice.
            changed, bad = f"_again > 0 AND {picked}", f"_again = 0 AND ({picked} OR {not self.contract.key})"
        rows = "original"
        if defect.source:
            names = names[:1]
            rows = f"(SELECT * REPLACE (-1 - _row AS _row, {sql.text(names[0])} AS _file) FROM earlier)"
        cells = [
            f"{self._text(defect, name, _cell(i), changed)} AS {_cell(i)}"
            for i, name in enumerate(self.contract.columns)
        ]
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE planted AS
            SELECT _row AS _original, if(_again = 0, _file, 'again/' || _file) AS _file, {", ".join(cells)},
                row_number() OVER (PARTITION BY _again, _file ORDER BY abs(_row)) AS _line, {bad} AS _touched
            FROM {rows}, range({copies}) AS copies(_again) WHERE {f"NOT {picked}" if defect.loses_rows else "true"}
        """)
        files = [(f"{'again/' * again}{name}", name) for again in range(copies) for name in names]
        return [self._file(defect, number, *pair) for number, pair in enumerate(files)]

    def _text(self, defect: Defect, name: str, cell: str, changed: str) -> str:
        """A column with new values is written anew in every row, so that it has one spelling."""
        if name not in defect.values:
            return f"if({changed}, {defect.text}, {cell})" if name == defect.column and defect.text else cell
        column = self.contract.columns[name]
        value = f"if({changed}, TRY_CAST({defect.values[name]} AS {column.sql_type}), {sql.name(name)})"
        text = f"({value})::VARCHAR"
        if column.kind == "datetime":
            text = f"strftime(timezone('UTC', {value}), '%Y-%m-%dT%H:%M:%S.%fZ')"
        elif column.numeric:
            text = f"replace({text}, '.', {sql.text(self.contract.delivery.decimal or '.')})"
        return f"if({changed} OR {sql.name(name)} IS NOT NULL, {text}, {cell})"

    def _file(self, defect: Defect, number: int, name: str, like: str) -> tuple[File, Entry]:
        """Text in Parquet meets the same casts as text in any table. JSON stays JSON, whose columns may be absent."""
        delivery, path = self.contract.delivery, self.engine.scratch / f"copy-{number}"
        is_json = "json" in (delivery.format or "".join(Path(like).suffixes).lower())
        as_json = is_json and delivery.encoding == "utf-8" and not delivery.records
        header = [(own == defect.column and defect.new_name) or own for own in self.contract.columns]
        cells = ", ".join(f"{_cell(i)} AS {sql.name(own)}" for i, own in enumerate(header))
        selection = f"SELECT {cells} FROM planted WHERE _file = {sql.text(name)} ORDER BY _line"
        layout = "json" if as_json else "parquet"
        rows = duck.scalar(self.connection, f"COPY ({selection}) TO {sql.text(str(path))} (FORMAT {layout})")
        entries = self.delivered.manifest.entries if self.delivered.manifest else []
        # A member is described by its own entry, or else by its bundle's.
        related = [e for e in entries if like.endswith(f"/{e.name}") or like.startswith((f"{e.name}/", f"{e.name}."))]
        stated = next((entry for entry in entries if entry.name == like), next(iter(related), Entry(like)))
        # It states the same kinds of fact as the producer's own, and no more.
        entry = Entry(
            name,
            rows=None if stated.rows is None else rows,
            size=None if stated.size is None else path.stat().st_size,
            hashes={algorithm: hash_of(path, algorithm) for algorithm in stated.hashes},
            sums=stated.sums if defect is NO_DEFECT and stated.name == like else {},
        )
        return File(name, str(path), hash_of(path, "sha256")), entry


def _cell(position: int) -> str:
    return sql.name(f"_raw:{position}")
