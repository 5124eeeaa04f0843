"""Each column's cast.

One pass finds the columns whose every value is spelled canonically. DuckDB's own cast is right for those, and
far cheaper to plan and run. Only the others get the SQL that reads people's spellings.
"""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.contract.model import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import Connection
from dq_assets.readers import currencies, numerals
from dq_assets.readers.casts import numbers, strings, times
from dq_assets.readers.casts.calendar import FIRST, SECOND, Calendar, with_offset_of
from dq_assets.readers.casts.canonical import Canonical
from dq_assets.readers.spelling import SHEET_ERRORS, bind, cell_text, matches
from dq_assets.readers.table import Split, with_erased
from dq_assets.readers.typed import NOTHING, ROUNDED, SPELLED, TIME, Cells, cells_of

NULL_WORDS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil", r"\n", "-", "--", "?"}
# Advice needs only some of the values that fail, so a large table is not read to its end for it.
SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Cast:
    # SQL for the text, or NULL where the cell means null.
    text: str
    # SQL for the typed value, or NULL where the text is null or cannot be read. It never raises.
    value: str
    # What to add to a finding about values that could not be read.
    advice: str = ""
    # Whether `value` costs so little that computing it again is better than storing it.
    cheap: bool = False
    # Whether the plain rows of the table's `Split` were loaded with this value.
    loaded: bool = False


def casts_for(
    connection: Connection,
    contract: Contract,
    table: str = "delivered",
    day: date | None = None,
    split: Split | None = None,
) -> dict[str, Cast]:
    """Casts by column name. They suit the rows that `table` has now: ask again after changing it.

    `day` is the day that the rows were delivered for, where there is one. With the table's `split`, the plain rows
    are not searched for what they cannot have.
    """
    caster = _Caster(connection, contract, table, day, split)
    return {name: caster.cast(i) for i, name in enumerate(contract.columns)}


class _Caster:
    """What a table shows of how its columns are written, and the casts that follow. `i` is a column's position."""

    def __init__(
        self, connection: Connection, contract: Contract, table: str, day: date | None, split: Split | None
    ) -> None:
        # Advice is about the rows alone. How they are written is also shown by those that were erased.
        self.rows, table = table, table if split else with_erased(connection, table)
        self.connection, self.contract, self.table, self.day, self.split = connection, contract, table, day, split
        self.names, self.columns = list(contract.columns), list(contract.columns.values())
        self.nulls, self.identifiers = contract.delivery.null_values, contract.identifiers
        # The columns that the plain rows have typed, and the other rows, if there are any.
        self.loaded, self.rest = (set(split.plain.values), split.rest) if split else (set[int](), table)
        self.cells = self._cells()
        self.canonical = [Canonical(contract, cells) for cells in self.cells.values()]
        self.irregular = self._irregular()

        numeric = [i for i, column in enumerate(self.columns) if column.numeric]
        fractional = [i for i in numeric if self.columns[i].kind != "integer"]
        fractional = fractional if any(self.cells[i].has(SPELLED) for i in fractional) else []
        if not self.irregular & set(numeric) and not numerals.grouping_files(connection, table, fractional):
            numeric = []
        self.marks = numerals.settle(
            connection, table, numeric, self.nulls, contract.delivery.decimal, contract.currencies
        )
        unformatted = [i for i in sorted(self.irregular) if self.columns[i].temporal and not self.columns[i].format]
        self.habits = times.settle({i: self._tally(i) for i in unformatted})

    def cast(self, i: int) -> Cast:
        cast = self._cast(i)
        return replace(cast, loaded=i in self.loaded and self._trusted(i))

    def _cast(self, i: int) -> Cast:
        column, text = self.columns[i], self._text(i)
        if column.kind == "string":
            return self._string(i)
        if column.kind == "json":
            return Cast(text, strings.json(text), _common_advice(self._unread(i, text, strings.json(text))))
        if column.temporal:
            return self._time(i)
        if column.numeric:
            return self._number(i)
        if i not in self.irregular:
            return self._plain(i)
        value = strings.boolean(text)
        return Cast(text, value, _common_advice(self._unread(i, text, value)) or strings.BOOLEAN_ADVICE)

    def _cells(self) -> dict[int, Cells]:
        positions = range(len(self.columns))
        found = cells_of(self.connection, self.rest, list(positions)) if self.rest else {}
        if not self.split:
            return {i: found[i] for i in positions}
        kinds = self.split.plain.kinds or SPELLED * len(positions)
        return {i: Cells(i, frozenset({kinds[i], *(found[i].kinds if found else [])} - {NOTHING})) for i in positions}

    def _known(self, i: int) -> str:
        return self.canonical[i].known

    def _text(self, i: int) -> str:
        column = self.columns[i]
        text = cell_text(self.cells[i].text, self.contract.nulls_of(column), column.kind in ("string", "json"))
        return self.cells[i].pick(SPELLED, text, self._known(i))

    def _irregular(self) -> set[int]:
        """The columns that have a value which is neither canonical nor null."""
        tests: dict[str | None, dict[int, str]] = {}
        untrimmed = [i for i, c in enumerate(self.columns) if c.kind == "string" and not self.contract.delivery.trim]
        # DuckDB knows each column's least and greatest text, so as a rule it reads no row for this.
        strange = " OR ".join(f"c{i} < '!' OR c{i} >= chr(127)" for i in untrimmed)
        for i, cells in self.cells.items():
            if canonical := self.canonical[i].test:
                nulls = self.contract.nulls_of(self.columns[i])
                means_null = f" OR {cells.text} IN ({sql.texts(nulls)})" if nulls else ""
                rows = (
                    f"{self.table} WHERE {strange}" if i in untrimmed else self.rest if i in self.loaded else self.table
                )
                tests.setdefault(rows, {})[i] = f"bool_and({canonical}{means_null}) AS regular{i}"
        tests.pop(None, None)
        if not tests:
            return set()
        asked = ", ".join(f"(SELECT {', '.join(own.values())} FROM {rows})" for rows, own in tests.items())
        answers = zip(
            (i for own in tests.values() for i in own), duck.row(self.connection, f"FROM {asked}"), strict=True
        )
        return {i for i, regular in answers if regular is False}

    def _tally(self, i: int) -> dict[str, Counter[str]]:
        text, table, canonical = self.cells[i].pick(TIME, "NULL::VARCHAR", self._text(i)), self.table, {}
        if self.split and self.rest and i in self.loaded:
            table, spelled = self.rest, (self.split.plain.kinds or SPELLED * (i + 1))[i] == SPELLED
            counted = f"SELECT _file, count(v{i}) FROM {self.split.typed} GROUP BY 1"
            canonical = dict(self.connection.execute(counted).fetchall()) if spelled else {}
        return times.tally(self.connection, table, text, self.day, canonical)

    def _plain(self, i: int) -> Cast:
        return Cast(self._known(i), self.canonical[i].value, cheap=True)

    def _trusted(self, i: int) -> bool:
        """Whether a canonical cell is what it seems. In a file of decimal commas, 1.234 is a thousand."""
        if not self.columns[i].numeric or self.contract.delivery.decimal or not self.cells[i].has(SPELLED):
            return True
        return not {",", "either"} & set(self.marks.of(i).values())

    def _doubtful(self, i: int) -> str:
        """The rows whose cell in that column may have no value."""
        column, own = self.columns[i], self.canonical[i]
        sure = (
            f"{own.test} AND {own.value} IS NOT NULL"
            if own.test and not column.format and self._trusted(i)
            else "false"
        )
        if column.kind == "datetime" and self.contract.zone.utcoffset(None) is None:
            local = f"TRY_CAST({own.known} AS TIMESTAMP)"
            steady = f"{with_offset_of(local, -1)} = {with_offset_of(local, 1)}"
            sure = f"CASE WHEN {sure} THEN regexp_matches({own.known}, '{times.ZONED}') OR {steady} END"
        rows = self.rest if i in self.loaded and self._trusted(i) else self.rows
        wanted = f"{own.known} IS NOT NULL AND ({sure}) IS NOT true" if rows else "false"
        return f"FROM {rows or self.rows} WHERE {wanted}" + " ORDER BY _row" * bool(self.split)

    def _unread(self, i: int, text: str, value: str, rows: int | None = SAMPLE_ROWS) -> list[str]:
        """Some texts that have no `value`."""
        source = self._doubtful(i) + (f" LIMIT {rows}" if rows else "")
        query = f"SELECT {text} FROM ({source}) WHERE ({text}) IS NOT NULL AND ({value}) IS NULL LIMIT 100"
        return [found for (found,) in self.connection.execute(query).fetchall()]

    def _string(self, i: int) -> Cast:
        cells, text = self.cells[i], self._known(i)
        if i in self.irregular:
            text = self._text(i) if self.contract.delivery.trim else strings.unless_blank(text)
        if self.names[i] in self.identifiers and self.rest:
            shortened = f"SELECT bool_or({strings.shortened(cells.text)}) FROM {self.rest}"
            if cells.has(ROUNDED) or duck.scalar(self.connection, shortened):
                return Cast(text, strings.identifier(cells, text), strings.LOST_DIGITS, cheap=True)
        return Cast(text, text, cheap=True)

    def _number(self, i: int) -> Cast:
        cells, column, text, plain = self.cells[i], self.columns[i], self._text(i), self._plain(i)
        if i not in self.irregular and self._trusted(i):
            return plain
        value = numbers.value(self.marks, cells, text, column)
        if self._trusted(i):
            value = f"CASE WHEN {self.canonical[i].test} THEN {plain.value} ELSE {value} END"
        # Beyond the sample, only amounts of money are looked for.
        unread = self._unread(i, text, value) or self._unread_money(i)
        return Cast(text, value, _common_advice(unread) or numbers.advice(self.marks, cells, column, unread))

    def _unread_money(self, i: int) -> list[str]:
        """Some cells that have a sign or code which the column does not allow."""
        currency, rows = self.columns[i].currency, self._doubtful(i)
        own = f" AND NOT regexp_matches(c{i}, {sql.text(currencies.pattern(currency))})" if currency else ""
        query = f"SELECT c{i} FROM ({rows}) WHERE {matches(f'c{i}', currencies.MONEY)}{own} LIMIT 1"
        return [found for (found,) in self.connection.execute(query).fetchall()]

    def _time(self, i: int) -> Cast:
        column, text, calendar = self.columns[i], self._text(i), self._calendar(i)
        if i not in self.irregular and not calendar.changes:
            return self._plain(i)
        calendar = replace(calendar, repeated=self._repeated(i, calendar))
        value = self._read_time(i, calendar)
        # A canonical column gets here only on the days when the clocks change, so all of it is searched.
        rows = SAMPLE_ROWS if i in self.irregular else None
        unread = self._unread(i, text, value, rows)

        def mended_by(lenient: Calendar) -> bool:
            if not unread or lenient == calendar:
                return False
            return bool(
                self._unread(i, f"CASE WHEN ({self._read_time(i, lenient)}) IS NOT NULL THEN '' END", value, rows)
            )

        causes = [times.CENTURY_ADVICE] if mended_by(replace(calendar, day=None)) else []
        if calendar.changes and mended_by(replace(calendar, changes=False)):
            twice = mended_by(replace(calendar, repeated=FIRST))
            causes.append(times.REPEATED_ADVICE if twice else times.SKIPPED_ADVICE)
        spelling = (
            times.format_advice(column, unread) if column.format else times.advice(self.habits.get(i, {}), column)
        )
        if not unread and i in self.irregular:
            # Whatever fails lies beyond the sample, so each setting that could be the cause is named.
            spelling += times.OTHER_CAUSES
        if not causes or self._unread(i, text, self._read_time(i, Calendar(column.years_from)), rows):
            causes.append(spelling)
        return Cast(text, value, _common_advice(unread) or " ".join(causes))

    def _read_time(self, i: int, calendar: Calendar) -> str:
        column, text, known = self.columns[i], self._text(i), self._known(i)
        iso = times.iso(known, column, calendar)
        if i not in self.irregular:
            return iso
        if column.format:
            spelled = times.formatted(text, column, calendar)
        else:
            written = times.value(self.habits[i], text, column, calendar)
            spelled = f"CASE WHEN {self.canonical[i].test} THEN {iso} ELSE {written} END"
        return self.cells[i].pick(TIME, times.typed(known, column, calendar), spelled)

    def _calendar(self, i: int) -> Calendar:
        column, delivery = self.columns[i], self.contract.delivery
        changes = column.kind == "datetime" and self.contract.zone.utcoffset(None) is None
        if i in self.loaded and not self.rest:
            changes = False
        elif changes and i not in self.irregular:
            days = f"SELECT DISTINCT TRY_CAST(left(c{i}, 10) AS DATE)::TIMESTAMP AS midnight FROM {self.table}"
            differ = f"{with_offset_of('midnight', -1)} <> {with_offset_of('midnight', 2)}"
            changes = bool(duck.scalar(self.connection, f"SELECT bool_or({differ}) FROM ({days})"))
        repeated = {"first": FIRST, "second": SECOND, None: "NULL"}[delivery.repeated_hour]
        return Calendar(column.years_from, self.day, changes, repeated)

    def _repeated(self, i: int, calendar: Calendar) -> str:
        """SQL for a local time that came twice. An event is before its arrival, so each can settle the other."""
        pair = [self.names.index(name) for name in (self.contract.event_time, self.contract.arrival_time) if name]
        if not calendar.changes or i not in pair or [self.columns[j].kind for j in pair] != ["datetime"] * 2:
            return calendar.repeated
        event, arrival = (self._read_time(j, self._calendar(j)) for j in pair)
        if i == pair[0]:
            other, proved, near = arrival, FIRST, SECOND
            prompt = f"other >= {SECOND} AND other < {SECOND} + ({SECOND} - {FIRST})"
            between = f"other >= {FIRST} AND other < {SECOND}"
        else:
            other, proved, near = event, SECOND, FIRST
            prompt = f"other <= {FIRST} AND other > {FIRST} - ({SECOND} - {FIRST})"
            between = f"other > {FIRST} AND other <= {SECOND}"
        otherwise = calendar.repeated
        if not self.contract.delivery.repeated_hour and (files := self._prompt_files(event, arrival, i, calendar)):
            otherwise = f"CASE WHEN _file IN ({sql.texts(files)}) AND {prompt} THEN {near} END"
        return bind("other", other, f"CASE WHEN {between} THEN {proved} ELSE {otherwise} END")

    def _prompt_files(self, event: str, arrival: str, i: int, calendar: Calendar) -> list[str]:
        """The files in which every row whose times are sure arrived within an hour of its event."""
        if not self._unread(i, self._text(i), self._read_time(i, calendar), rows=None):
            return []
        lag = f"epoch({arrival}) - epoch({event})"
        query = f"SELECT _file FROM {self.table} GROUP BY 1 HAVING max({lag}) < 3600"
        return [file for (file,) in self.connection.execute(query).fetchall()]


def _common_advice(unread: list[str]) -> str:
    """The causes that have nothing to do with a column's type."""
    if unread and all(text.strip().lower() in NULL_WORDS for text in unread):
        return "If that means null, list it in `delivery.null_values`."
    if unread and set(unread) <= set(SHEET_ERRORS):
        return "That is a spreadsheet's error, from a formula that failed. Ask for the formula to be mended."
    if unread and all(text.startswith("=") for text in unread):
        return (
            "That is a formula which no spreadsheet has calculated. Ask for the values, or for the workbook after it"
            " was calculated and saved."
        )
    return ""
