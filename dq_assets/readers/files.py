"""A day's files, read one after another into one table."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.contract.model import Contract
from dq_assets.engines.duck import Connection, scalar
from dq_assets.readers import report
from dq_assets.readers.formats import load_file
from dq_assets.readers.model import Loaded, Reading, Source, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.table import EMPTY, Part, create_table, create_view, set_erased_apart


def read_files(
    connection: Connection,
    contract: Contract,
    day: date,
    sources: list[Source],
    scratch: Path,
    table: str = "delivered",
    first: int = 0,
) -> Reading:
    """Replace `table` with one row for each record, as text. Bad data is a finding; only the machine's faults raise.

    Its columns are `_row` (which orders the rows), `_file`, `_line`, `c0`… in the contract's order, `_malformed`
    and `_text` (why a record could not be split, and all of it), and `_extra` (other columns' values, as JSON).
    `first` is how many of the day's files come before these.
    """
    # Line numbers come from the order in which DuckDB hands over a file's lines.
    ordered = scalar(connection, "SELECT current_setting('preserve_insertion_order')")
    connection.execute("SET preserve_insertion_order = true")
    create_table(connection, table, contract)
    scratch.mkdir(parents=True, exist_ok=True)
    names = Names(contract, day)
    rows, empty_rows, unreadable = {}, {}, {}
    loaded: dict[str, Loaded] = {}
    erased: list[str] = []
    for number, source in enumerate(sources, first):
        with TemporaryDirectory(dir=scratch) as folder:
            part = Part(connection, contract, table, source.name, number, Path(folder), source.erased)
            try:
                if file := load_file(part, source, names):
                    loaded[source.name] = file
            except Unreadable as reason:
                unreadable[source.name] = str(reason)
                part.drop()
            else:
                empty_rows[source.name] = part.drop(f"_malformed = '{EMPTY}'")
                rows[source.name] = part.count(f"NOT {part.is_erased}")
                erased += [f"{part.rows} AND {part.is_erased}"] if source.erased else []
    connection.execute(f"SET preserve_insertion_order = {ordered}")
    create_view(connection, table, contract, [name for name, file in loaded.items() if file.delimiter == ";"])
    if erased:
        set_erased_apart(connection, table, erased)
    return merged(contract, [Reading([], rows, {}, empty_rows, loaded, unreadable)])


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
