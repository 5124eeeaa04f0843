"""Loading the plain lines of CSV and JSON Lines files, many files in one statement."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path

from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.readers import limits
from dq_assets.readers.fields import AROUND_NAMES
from dq_assets.readers.plain.lines import Grammar, Lines
from dq_assets.readers.plain.rows import Load, PlainFile, Shape, has_whole_ids
from dq_assets.readers.plain.values import typing_of
from dq_assets.readers.table import extra_object
from dq_assets.readers.typed import SPELLED

SAMPLE_ROWS = 200
# Beyond these, planning an expression for each column costs more than the careful path does.
MOST_FIELDS, MOST_EXTRA = 500, 50
# Smaller files are copied into one. A statement costs as much as copying this much.
ALONE = 16 * limits.MIB


@dataclass(frozen=True)
class Fields:
    """How a plain line's fields, `f0`, `f1`…, give a row. Files for which this is equal are loaded together."""

    grammar: Grammar
    # SQL for each of the contract's columns, and for the others by their names. An empty cell is NULL.
    cells: tuple[str | None, ...]
    extra: tuple[tuple[str, str], ...]
    # A condition for a line that is a record, and is read rightly. It may use the cells, as `c0`… and `x0`…
    sound: str
    # A letter of `readers.typed` for each column, in a format that has types.
    kinds: str | None = None
    # A condition for a line that may be a header, and the names that it would have.
    heading: str = "false"
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlainText(PlainFile):
    form: Fields
    lines: Lines
    odd: list[int]
    # The cells of its first rows.
    sample: Callable[[], Iterator[Sequence[str | None]]]

    @classmethod
    def of(cls, form: Fields, lines: Lines, sample: Callable[[], Iterator[Sequence[str | None]]]) -> "PlainText | None":
        if not 1 < form.grammar.width <= MOST_FIELDS or len(form.extra) > MOST_EXTRA or lines.count < 1:
            return None
        odd = lines.odd()
        return None if odd is None else cls(lines.skip + 1, lines.count, lines.blank, form, lines, odd, sample)

    def shape(self, contract: Contract, alike: Sequence["PlainText"]) -> Shape:
        form, rows = self.form, list(islice(chain.from_iterable(file.sample() for file in alike), SAMPLE_ROWS))
        typings = {
            at: typing
            for at, cell in enumerate(form.cells)
            if cell and (typing := typing_of(contract, at, (form.kinds or SPELLED * (at + 1))[at], _filled(rows, at)))
        }
        # A column's name is no value of a typed column, so there a header is odd anyway.
        nulls = {text.strip(AROUND_NAMES).lower() for text in contract.delivery.null_values}
        valued = any(re.fullmatch(r"[-\d].*|true|false|", name) or name in nulls for name in form.names)
        sure = [form.sound, *(typing.sure for typing in typings.values()), has_whole_ids(contract, "c{}".format)]
        sure += [f"({form.heading}) IS NOT true"] if valued or not typings else []
        again = {at: typing.text for at, typing in typings.items() if typing.text}
        texts = [again.get(at, f"c{at}").format(f"v{at}") if c else "NULL::VARCHAR" for at, c in enumerate(form.cells)]
        extra = {f"x{at}": pair for at, pair in enumerate(form.extra)}
        return Shape(
            layers=[
                [f"{cell or 'NULL::VARCHAR'} AS c{at}" for at, cell in enumerate(form.cells)]
                + [f"{cell} AS {column}" for column, (_, cell) in extra.items()],
                [f"{typing.value} AS v{at}" for at, typing in typings.items()],
            ],
            stored=[f"c{at}" for at, cell in enumerate(form.cells) if cell and at not in again]
            + [*(f"v{at}" for at in typings), *extra],
            sure=" AND ".join(sure),
            texts=texts,
            values={at: f"v{at}" for at in typings},
            rewritten=again,
            extra=extra_object({name: column for column, (name, _) in extra.items()}),
            typed=sql.text(form.kinds) if form.kinds else "NULL",
            kinds=form.kinds,
        )

    def loads(self, placed: Sequence[tuple["PlainText", int]], scratch: Path, buffer: int) -> Iterator[Load]:
        for alone, run in groupby(placed, lambda pair: len(placed) == 1 or pair[0].lines.text.size >= ALONE):
            for files in [[pair] for pair in run] if alone else [list(run)]:
                yield self._load(files, scratch / "lines", buffer)

    def _load(self, files: list[tuple["PlainText", int]], copy: Path, buffer: int) -> Load:
        (first, shift), grammar, count = files[0], self.form.grammar, sum(file.count for file, _ in files)
        # Where DuckDB can skip a header, it reads the file itself. It leaves out the empty lines at the end.
        if len(files) == 1 and not first.odd and first.lines.skip <= 1:
            text = first.lines.text
            return Load(
                _read_csv(text.path, buffer, grammar, text.line_end, first.lines.skip, text.has_quotes),
                str(shift),
                count,
            )
        with copy.open("wb") as target:
            # DuckDB would take a byte-order mark from the start of the first line.
            target.write(grammar.outline(b"\n"))
            for file, own in files:
                file.lines.copy(file.odd, target, f"{grammar.delimiter}{own}".encode() if len(files) > 1 else b"")
        source = _read_csv(
            copy, buffer, grammar, b"\n", 1, any(file.lines.text.has_quotes for file, _ in files), len(files) > 1
        )
        return Load(source, "shift" if len(files) > 1 else str(shift), count)


def _filled(rows: list[Sequence[str | None]], position: int) -> list[str]:
    return [cell for row in rows if (cell := row[position])]


def _read_csv(
    path: Path, buffer: int, grammar: Grammar, line_end: bytes, skip: int, has_quotes: bool, shifts: bool = False
) -> str:
    columns = ", ".join([*(f"f{at}: 'VARCHAR'" for at in range(grammar.width)), *["shift: 'BIGINT'"] * shifts])
    quote, end = sql.text(grammar.quote if has_quotes or grammar.quote != '"' else ""), repr(line_end)[1:]
    return (
        f"read_csv({sql.file(path)}, columns = {{{columns}}}, auto_detect = false, header = false, skip = {skip},"
        f" delim = {sql.text(grammar.delimiter)}, quote = {quote}, escape = {quote}, new_line = {end},"
        f" strict_mode = true, buffer_size = {buffer}, compression = 'none', hive_partitioning = false)"
    )
