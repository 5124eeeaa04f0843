"""A day's files, read one after another into one table."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.contract.model import Contract
from dq_assets.engines.duck import Connection, scalar
from dq_assets.readers import report
from dq_assets.readers.formats import open_file
from dq_assets.readers.model import Loaded, Reading, Source, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.opened import Opened
from dq_assets.readers.plain.rows import PlainFile, load_plain
from dq_assets.readers.table import EMPTY, Part, create_table, create_view, set_erased_apart
from dq_assets.readers.usual_lines import are_of


def read_files(
    connection: Connection,
    contract: Contract,
    day: date,
    sources: list[Source],
    scratch: Path,
    table: str = "delivered",
    first: int = 0,
    short_path: bool = False,
    expect_rows_of: Callable[[int], None] = lambda size: None,
) -> Reading:
    """Replace `table` with one row for each record, as text. Bad data is a finding; only the machine's faults raise.

    Its columns are `_row` (which orders the rows), `_file`, `_line`, `c0`… in the contract's order, `_malformed`
    and `_text` (why a record could not be split, and all of it), and `_extra` (other columns' values, as JSON).
    `first` is how many of the day's files come before these. The `short_path` gives the same rows sooner, but in no
    order, and they cannot be deleted. `expect_rows_of` hears the size of the largest rows as soon as it is known.
    """
    # Line numbers come from the order in which DuckDB hands over a file's lines.
    ordered = scalar(connection, "SELECT current_setting('preserve_insertion_order')")
    connection.execute("SET preserve_insertion_order = true")
    create_table(connection, table, contract)
    scratch.mkdir(parents=True, exist_ok=True)
    names = Names(contract, day)
    rows, empty_rows, unreadable = {}, {}, {}
    loaded: dict[str, Loaded] = {}
    erased, size = list[str](), 0
    with TemporaryDirectory(dir=scratch) as folder:
        new_part = partial(Part, connection, contract, table, day=day, without_totals=set())
        parts = [
            new_part(source.name, number, Path(folder, str(number)), source.erased)
            for number, source in enumerate(sources, first)
        ]
        opened: Iterable[Opened] = map(partial(_open, names), parts, sources)
        plain: dict[int, PlainFile] = {}
        if short_path and not any(source.erased for source in sources):
            opened = list(opened)
            plain = _load_plain(parts, opened, Path(folder))
        for part, (load, _) in zip(parts, opened, strict=True):
            expect_rows_of(size := max(size, part.row_size))
            try:
                if file := load():
                    loaded[part.file] = file
            except Unreadable as reason:
                unreadable[part.file] = str(reason)
                part.drop_all()
            else:
                blank = plain[part.number].blank if part.plain else 0
                blank += part.drop(are_of(kinds)) if (kinds := contract.delivery.ignore_lines) else 0
                empty_rows[part.file] = part.drop(f"_malformed = '{EMPTY}'") + blank
                rows[part.file] = plain[part.number].count if part.spotless else part.count(f"NOT {part.is_erased}")
                erased += [f"{part.rows} AND {part.is_erased}"] if part.erased else []
            shutil.rmtree(part.scratch)
            expect_rows_of(size := max(size, part.row_size))
    connection.execute(f"SET preserve_insertion_order = {ordered}")
    semicolons = [name for name, file in loaded.items() if file.delimiter == ";"]
    table_of_plain = next((part.plain for part in parts if part.plain), None)
    split = create_view(connection, table, contract, semicolons, table_of_plain, not all(p.spotless for p in parts))
    if erased:
        set_erased_apart(connection, table, erased)
    return replace(merged(contract, [Reading([], rows, {}, empty_rows, loaded, unreadable)]), split=split)


def _open(names: Names, part: Part, source: Source) -> Opened:
    part.scratch.mkdir()
    return open_file(part, source, names)


def _load_plain(parts: list[Part], opened: list[Opened], scratch: Path) -> dict[int, PlainFile]:
    """Load what the short path can, and tell the parts. Gives the files that suit it, by their numbers."""
    files = {
        part.number: (part.file, plain) for part, file in zip(parts, opened, strict=True) if (plain := file.plain())
    }
    if not files:
        return {}
    connection, contract, table = parts[0].connection, parts[0].contract, parts[0].table
    if not (taken := load_plain(connection, f"{table}_plain", contract, files, scratch)):
        connection.execute(f"DROP TABLE IF EXISTS {table}_plain")
        return {}
    for part in parts:
        if part.number in taken.odd:
            part.plain, part.spotless = taken.rows, not taken.odd[part.number]
    create_view(connection, table, contract, [], taken.rows)
    return {number: file for number, (_, file) in files.items()}


def merged(contract: Contract, readings: list[Reading]) -> Reading:
    """Readings of a day's files, in their order, as one."""
    rows = {name: count for reading in readings for name, count in reading.rows.items()}
    empty_rows = {name: count for reading in readings for name, count in reading.empty_rows.items()}
    loaded = {name: file for reading in readings for name, file in reading.loaded.items()}
    unreadable = {name: why for reading in readings for name, why in reading.unreadable.items()}
    readable = report.readable(len(rows) + len(unreadable), unreadable, loaded)
    header_rows = {name: file.header_rows for name, file in loaded.items()}
    findings = [readable, report.schema(loaded, len(contract.columns))]
    return Reading(findings, rows, header_rows, empty_rows, loaded, unreadable)
