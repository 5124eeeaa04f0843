"""Blanking CSV, in any dialect."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path

from dq_assets.blanking.job import Job, Piece, numbered
from dq_assets.blanking.proof import Proof
from dq_assets.blanking.stand_ins import MALFORMED, WORD, Style, stand_in
from dq_assets.blanking.text_file import TextFile, in_place_of, parts_of
from dq_assets.readers.control_records import blanked, edges_of, outside_table
from dq_assets.readers.dialect import Dialect
from dq_assets.readers.header import DELIMITERS, SAMPLE_LINES, Layout, find_layout
from dq_assets.readers.text import Text


def blank_delimited(job: Job, piece: Piece, file: TextFile, text: Text, found: set[int], proof: Proof) -> Path | None:
    delivery, erased, head = job.contract.delivery, job.erased(piece), text.head(SAMPLE_LINES)
    head = blanked(head, outside_table(edges_of(head, text.tail(), delivery), delivery, job.names))
    layout = find_layout(head, job.names, delivery) or Layout(Dialect.of(delivery), job.names.columns, 0, 0, {})
    starts, controls = proof.starts(found | erased), proof.controls
    header = range(layout.line or 1, layout.skip + 1 if layout.line else 0)
    records = {line for line in erased if starts.get(line) == line}
    others = (found | erased) - records
    notes = {line for line in others if line not in header and (line in controls or line not in starts)}
    named = {layout.line} if found.intersection(header) else set()
    job.left(piece, {starts[line] for line in found - notes if line not in header} - records)
    if lost := erased - records - notes:
        job.say(piece.name, f"has no record that starts on {numbered('line', lost)}, so nothing was erased there.")
    writer = _Writer(layout.dialect)

    def edit(note: str, style: Style, number: int, lines: Iterator[str]) -> str:
        if number in notes:
            line = next(lines)
            return line if writer.is_empty(line) else in_place_of(line, controls.get(number, note))
        # A line above the header is a record by itself, whatever its quotes.
        fields, taken = writer.take(islice(lines, 1) if number in layout.strays else lines)
        if all(map(writer.is_empty, taken)):
            return "".join(taken)
        if number in named:
            fields = renamed(job, piece, fields or [])
        elif style is Style.EMPTY:
            fields = [""] * (len(layout.header) if len(layout.delimiter) == 1 else 1)
        elif style is Style.MALFORMED or fields is None:
            fields = [MALFORMED]
        else:
            fields = [stand_in(field, style) for field in fields]
        return parts_of(taken[0])[0] + (writer.record(fields, len(taken)) or " ") + parts_of(taken[-1])[2]

    return proof.best(
        file.copy(job.new_path(), records | notes | named, partial(edit, note, style))
        for note, style in product(("", WORD), Style)
    )


def renamed(job: Job, piece: Piece, header: list[str]) -> list[str]:
    """A header without the values. One that names none of the contract's columns may be a row, and goes whole."""
    known = {at for at, name in enumerate(header) if job.names.look_up(name)}
    found = job.search.among(header) if known else set(range(len(header)))
    if found & known:
        job.say(piece.name, "still has a value as the name of one of the contract's columns.")
    return [f"{WORD} {at + 1}" if name and at in found - known else name for at, name in enumerate(header)]


@dataclass(frozen=True)
class _Writer:
    dialect: Dialect

    def is_empty(self, line: str) -> bool:
        """Under any delimiter, since a file whose every record was erased no longer shows its own."""
        signs = [" ", *DELIMITERS, self.dialect.delimiter, self.dialect.quote or "", self.dialect.escape or ""]
        return not parts_of(line)[1].strip("".join(signs))

    def take(self, lines: Iterator[str]) -> tuple[list[str] | None, list[str]]:
        """The next record's fields, unless it is malformed, and its lines."""
        taken, fields = [], None

        def noted() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line.removeprefix("\ufeff").removesuffix("\x1a")

        with suppress(csv.Error):
            fields = next(self.dialect.read(noted()), [])
        return fields, taken

    def record(self, fields: list[str], height: int) -> str:
        """Its first field takes the line ends that keep the records below it on their lines."""
        first, *others = fields or [""]
        written = map(
            self._field, [first.replace("\n", " ") + "\n" * (height - 1), *(f.replace("\n", " ") for f in others)]
        )
        return (self.dialect.delimiter + " " * self.dialect.spaced).join(written)

    def _field(self, value: str) -> str:
        quote, escape, value = self.dialect.quote, self.dialect.escape, value.replace("\r", " ")
        signs = [sign for sign in (escape, quote, self.dialect.delimiter, "\n") if sign and sign in value]
        if signs and quote:
            value = value.replace(escape, escape * 2) if escape else value
            return quote + value.replace(quote, (escape or quote) + quote) + quote
        for sign in signs:
            value = value.replace(sign, escape + sign if escape else "")
        return value
