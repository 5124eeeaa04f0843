"""Each column's cast.

One pass finds the columns whose every value is spelled canonically. DuckDB's own cast is right for those, and
far cheaper to plan and run. Only the others get the SQL that reads people's spellings.
"""

from dataclasses import dataclass, replace
from datetime import date

from dq_assets.contract.model import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import Connection
from dq_assets.readers import currencies, numerals
from dq_assets.readers.casts import numbers, strings, times
from dq_assets.readers.casts.calendar import FIRST, SECOND, Calendar, with_offset_of
from dq_assets.readers.spelling import SHEET_ERRORS, TIGHT, bind, cell_text, matches
from dq_assets.readers.table import with_erased
from dq_assets.readers.typed import NUMBERS, ROUNDED, SPELLED, TIME, cells_of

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


def casts_for(
    connection: Connection, contract: Contract, table: str = "delivered", day: date | None = None
) -> dict[str, Cast]:
    """Casts by column name. They suit the rows that `table` has now: ask again after changing it.

    `day` is the day that the rows were delivered for, where there is one.
    """
    caster = _Caster(connection, contract, table, day)
    return {name: caster.cast(i) for i, name in enumerate(contract.columns)}


class _Caster:
    """What a table shows of how its columns are written, and the casts that follow. `i` is a column's position."""

    def __init__(self, connection: Connection, contract: Contract, table: str, day: date | None) -> None:
        # Advice is about the rows alone. How they are written is also shown by those that were erased.
        self.rows, table = table, with_erased(connection, table)
        self.connection, self.contract, self.table, self.day = connection, contract, table, day
        self.names, self.columns = list(contract.columns), list(contract.columns.values())
        self.nulls, self.identifiers = contract.delivery.null_values, contract.identifiers
        self.cells = cells_of(connection, table, list(range(len(self.columns))))
        self.irregular = self._irregular()

        numeric = [i for i, column in enumerate(self.columns) if column.numeric]
        fractional = [i for i in numeric if self.columns[i].kind != "integer"]
        if not self.irregular & set(numeric) and not numerals.grouping_files(connection, table, fractional):
            numeric = []
        self.marks = numerals.settle(
            connection, table, numeric, self.nulls, contract.delivery.decimal, contract.currencies
        )
        unformatted = [i for i in sorted(self.irregular) if self.columns[i].temporal and not self.columns[i].format]
        spelled = {i: self.cells[i].pick(TIME, "NULL::VARCHAR", self._text(i)) for i in unformatted}
        self.habits = times.settle(connection, table, spelled, day)

    def cast(self, i: int) -> Cast:
        column, text = self.columns[i], self._text(i)
        if column.kind == "string":
            return self._string(i)
        if column.kind == "json":
            return Cast(text, strings.json(text), _common_advice(self._unread(text, strings.json(text))))
        if column.temporal:
            return self._time(i)
        if column.numeric:
            return self._number(i)
        if i not in self.irregular:
            return self._plain(i)
        value = strings.boolean(text)
        return Cast(text, value, _common_advice(self._unread(text, value)) or strings.BOOLEAN_ADVICE)

    def _cell(self, i: int) -> str:
        """The cell as delivered, but for a typed number, which is compared and shown as the number that it is."""
        cells, column = self.cells[i], self.columns[i]
        number = numerals.unless_null(cells.text, self.nulls)
        if column.kind == "string":
            # NaN is how pandas says that a value is missing, and why it holds whole ids as floats.
            number = rf"nullif(nullif(regexp_replace({number}, '\.0$', ''), 'NaN'), 'nan')"
        elif column.temporal or column.kind == "boolean":
            number = rf"regexp_replace({number}, '\.0+$', '')"
        return cells.pick(NUMBERS, number, cells.text)

    def _known(self, i: int) -> str:
        cell = self._cell(i)
        return f"CASE WHEN {cell} NOT IN ({sql.texts(self.nulls)}) THEN {cell} END" if self.nulls else cell

    def _text(self, i: int) -> str:
        text = cell_text(self.cells[i].text, self.nulls, as_written=self.columns[i].kind in ("string", "json"))
        return self.cells[i].pick(SPELLED, text, self._known(i))

    def _canonical(self, i: int) -> str | None:
        """A condition for a cell that needs no care. None for a column whose cast is the same either way."""
        cells, column, cell = self.cells[i], self.columns[i], self._cell(i)
        if column.kind == "string":
            return matches(cell, TIGHT) if self.contract.delivery.trim else strings.starts_visibly(cell)
        if column.kind == "json":
            return None
        if column.numeric:
            return numbers.canonical(cells, column, self.contract.delivery.decimal)
        if column.format:
            return cells.pick(TIME, matches(cell, times.CANONICAL[column.kind]), f"{cell} IS NULL")
        return matches(cell, times.CANONICAL[column.kind] if column.temporal else "true|false")

    def _irregular(self) -> set[int]:
        """The columns that have a value which is neither canonical nor null."""
        tests = {}
        for i, cells in self.cells.items():
            if canonical := self._canonical(i):
                means_null = f" OR {cells.text} IN ({sql.texts(self.nulls)})" if self.nulls else ""
                tests[i] = f"bool_and({canonical}{means_null})"
        if not tests:
            return set()
        regular = duck.row(self.connection, f"SELECT {', '.join(tests.values())} FROM {self.table}")
        return {i for i, answer in zip(tests, regular, strict=True) if answer is False}

    def _plain(self, i: int) -> Cast:
        return Cast(self._known(i), f"TRY_CAST({self._known(i)} AS {self.columns[i].sql_type})", cheap=True)

    def _unread(self, text: str, value: str, rows: int | None = SAMPLE_ROWS) -> list[str]:
        """Some texts that have no `value`."""
        source = f"(FROM {self.rows} LIMIT {rows})" if rows else self.rows
        query = f"SELECT {text} FROM {source} WHERE ({text}) IS NOT NULL AND ({value}) IS NULL LIMIT 100"
        return [found for (found,) in self.connection.execute(query).fetchall()]

    def _string(self, i: int) -> Cast:
        cells, text = self.cells[i], self._known(i)
        padded = self.contract.delivery.trim and i in self.irregular
        if i in self.irregular:
            text = self._text(i) if padded else strings.unless_blank(text)
        shortened = f"SELECT bool_or({strings.shortened(cells.text)}) FROM {self.table}"
        if self.names[i] in self.identifiers and (cells.has(ROUNDED) or duck.scalar(self.connection, shortened)):
            return Cast(text, strings.identifier(cells, text), strings.LOST_DIGITS, cheap=not padded)
        return Cast(text, text, cheap=not padded)

    def _number(self, i: int) -> Cast:
        cells, column, text, plain = self.cells[i], self.columns[i], self._text(i), self._plain(i)
        # A canonical 1.234 is a thousand in a file of decimal commas.
        doubtful = cells.has(SPELLED) and {",", "either"} & set(self.marks.of(i).values())
        trusted = self.contract.delivery.decimal or not doubtful
        if i not in self.irregular and trusted:
            return plain
        value = numbers.value(self.marks, cells, text, column)
        if trusted:
            value = f"CASE WHEN {self._canonical(i)} THEN {plain.value} ELSE {value} END"
        # Beyond the sample, only amounts of money are looked for.
        unread = self._unread(text, value) or self._unread_money(i)
        return Cast(text, value, _common_advice(unread) or numbers.advice(self.marks, cells, column, unread))

    def _unread_money(self, i: int) -> list[str]:
        """Some cells that have a sign or code which the column does not allow."""
        currency = self.columns[i].currency
        own = f" AND NOT regexp_matches(c{i}, {sql.text(currencies.pattern(currency))})" if currency else ""
        query = f"SELECT c{i} FROM {self.rows} WHERE {matches(f'c{i}', currencies.MONEY)}{own} LIMIT 1"
        return [found for (found,) in self.connection.execute(query).fetchall()]

    def _time(self, i: int) -> Cast:
        column, text, calendar = self.columns[i], self._text(i), self._calendar(i)
        if i not in self.irregular and not calendar.changes:
            return self._plain(i)
        calendar = replace(calendar, repeated=self._repeated(i, calendar))
        value = self._read_time(i, calendar)
        # A canonical column gets here only on the days when the clocks change, so all of it is searched.
        rows = SAMPLE_ROWS if i in self.irregular else None
        unread = self._unread(text, value, rows)

        def mended_by(lenient: Calendar) -> bool:
            if not unread or lenient == calendar:
                return False
            return bool(self._unread(f"CASE WHEN ({self._read_time(i, lenient)}) IS NOT NULL THEN '' END", value, rows))

        causes = [times.CENTURY_ADVICE] if mended_by(replace(calendar, day=None)) else []
        if calendar.changes and mended_by(replace(calendar, changes=False)):
            twice = mended_by(replace(calendar, repeated=FIRST))
            causes.append(times.REPEATED_ADVICE if twice else times.SKIPPED_ADVICE)
        spelling = times.format_advice(column) if column.format else times.advice(self.habits.get(i, {}), column)
        if not unread and i in self.irregular:
            # Whatever fails lies beyond the sample, so each setting that could be the cause is named.
            spelling += times.OTHER_CAUSES
        if not causes or self._unread(text, self._read_time(i, Calendar(column.years_from)), rows):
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
            spelled = f"CASE WHEN {self._canonical(i)} THEN {iso} ELSE {written} END"
        return self.cells[i].pick(TIME, times.typed(known, column, calendar), spelled)

    def _calendar(self, i: int) -> Calendar:
        column, delivery = self.columns[i], self.contract.delivery
        changes = column.kind == "datetime" and self.contract.zone.utcoffset(None) is None
        if changes and i not in self.irregular:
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
        if not self._unread(self._text(i), self._read_time(i, calendar), rows=None):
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
