"""Comparing a file with what its own header and trailer records say: its day, its count and its totals."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import combinations
from zoneinfo import ZoneInfo

from dq_assets.contract.control_records import ControlRecord, Footer, Included, Preamble
from dq_assets.contract.model import Contract
from dq_assets.findings import Finding, passed, plural, skipped
from dq_assets.readers import Reading, numerals
from dq_assets.readers.model import Line, Loaded
from dq_assets.sources.manifest import failure
from dq_assets.sources.manifest_sums import Problem, Stated, Totals, sum_problems

_NUMERIC = [gap.join(order) for gap in ("-", "/", ".", "") for order in ("Ymd", "dmY", "mdY", "ymd", "dmy", "mdy")]
_NAMED = [gap.join(order) for gap in ("-", " ", "") for order in ("dbY", "dby", "dBY")] + ["b d, Y", "B d, Y"]
# The usual ways to write a day. Where several fit the samples, `dq infer` takes the first.
DAY_FORMATS = [re.sub("[A-Za-z]", r"%\g<0>", letters) for letters in [*_NUMERIC, *_NAMED, "Yj"]]
_TIME = r"(?i)(?:[-T_ ,]+\d\d?[:.]\d\d(?:[:.]\d\d.*| ?[A-Z+].*)?|[-T_ ]\d{6}\D*|(?<=\d{8})[-T_ ]?\d{4}(?:\d{2,5})?Z?)$"
_IF_A_ROW = "That line could be a row with a sensitive value, so it is not quoted. Ask for the file again."
_AGAIN = "Ask for the file again."
_IF_A_HABIT = f"{_AGAIN} If the producer always"
_LINES = {"preamble": "the header record", "header": "the column names", "footer": "the trailer"}


def with_records(
    found: Finding, contract: Contract, day: date | None, reading: Reading, totals_at: Callable[[int], Totals]
) -> Finding:
    """The `manifest` finding, from what was `found` about the manifest itself and from each file's records."""
    files = sum(file.controls is not None and not file.hold for file in reading.loaded.values())
    if problems := _problems(contract, day, reading, totals_at):
        own = failure(problems)
        if found.outcome != "failed":
            return own
        return replace(own, words=(*own.words, " ", *found.words))
    preamble, footer = contract.delivery.preamble, contract.delivery.footer
    figures = {"day": day and preamble and preamble.day, "count": footer and footer.rows}
    compared = [name for name, asked in (figures | {"totals": footer and footer.sums}).items() if asked]
    words = [found.message] if found.outcome == "passed" else []
    if compared:
        words.append(f"The records of {plural(files, 'file')} give the right {_listed(compared)}.")
    if preamble and preamble.day and not day:
        words.append("The header record's date was not compared: give the day with --as-of.")
    if found.outcome == "failed" or not files or not words:
        return found
    return (passed if compared or found.outcome == "passed" else skipped)("manifest", " ".join(words))


def _problems(
    contract: Contract, day: date | None, reading: Reading, totals_at: Callable[[int], Totals]
) -> list[Problem]:
    """Where each file differs from its records. Without a `day`, the header's date only has to be a date."""
    preamble, footer = contract.delivery.preamble, contract.delivery.footer
    problems: list[Problem] = []
    if contract.delivery.records:
        # Imported here, so that other feeds do not pay for the HTTP client.
        from dq_assets.sources.saved_pages import page_problems

        problems += page_problems(contract.delivery, reading)
    stated: dict[str, dict[str, Stated]] = {}
    for name, file in reading.loaded.items():
        if (controls := file.controls) is None:
            continue
        if controls.inner and not file.hold:
            joined = f"{name} has a header or trailer record among its rows, on line {controls.inner:,}"
            problems.append(Problem(f"{joined}, as when files are joined.", advice="Ask for each file by itself."))
            continue
        if preamble and preamble.day and controls.preamble:
            wrong = list(_wrong_day(contract, preamble, day, name, controls.preamble))
            if wrong and _may_be_private(contract, controls.preamble, [preamble.day]):
                wrong = [Problem(f"{name} does not have its day in its header record.", _IF_A_ROW)]
            problems += wrong
        if not footer or not footer.states_figures:
            continue
        if controls.trailer is None:
            problems.append(Problem(f"{name} has {plural(reading.rows[name], 'row')}, and no trailer to compare with."))
            continue
        wrong = list(_wrong_count(footer, name, file, controls.trailer, reading.rows[name]))
        sums = {name: {column: total_in(controls.trailer, footer, at) for column, at in footer.sums.items()}}
        if not _may_be_private(contract, controls.trailer, list(filter(None, [footer.rows, *footer.sums.values()]))):
            if wrong and wrong[0].advice.startswith(_IF_A_HABIT):
                # No way of counting lines explains a total that differs too.
                unequal = [problem for problem in sum_problems(contract, sums, totals_at, footer) if not problem.advice]
                wrong = [p._replace(advice=_AGAIN) for p in [*wrong, *unequal]] if unequal else wrong
            problems += wrong
            stated |= {} if wrong else sums
        elif wrong or sum_problems(contract, sums, totals_at, footer):
            rows = plural(reading.rows[name], "row")
            problems.append(Problem(f"{name} has {rows}, and does not agree with its trailer.", _IF_A_ROW))
    return problems + sum_problems(contract, stated, totals_at, footer)


def _may_be_private(contract: Contract, line: Line, fields: list[int]) -> bool:
    """Whether a record could be a row that starts with its label, and has a sensitive value in one of those fields."""
    columns = dict(enumerate(contract.columns.values(), 1))
    is_like_a_row = len(line.fields) >= len(columns) and sum(map(bool, line.fields)) > len({1, *fields})
    return is_like_a_row and any(at in columns and columns[at].sensitive for at in fields)


def field_of(line: Line, record: ControlRecord, number: int) -> str:
    """It is empty if the line is shorter. The first field may go on after its label, as in `TRL000280`."""
    text = line.fields[number - 1] if number <= len(line.fields) else ""
    return text.removeprefix(record.starts).lstrip(" :=") if number == 1 else text


def total_in(line: Line, footer: ControlRecord, number: int) -> Stated:
    text = field_of(line, footer, number)
    return Decimal(text) if number - 1 in line.numbers else text


def count_in(text: str) -> int | None:
    """A count may be padded, grouped or named, as in `000280`, `1,280` and `ROWS=280`."""
    bare = re.sub(r"(?i)^[a-z][a-z _]*[:=] *| +(?:rows?|records?|lines?)$", "", text[:200])
    number = numerals.read(re.sub(r"[.,](?=[0-9]{3}(?![0-9]))", "", bare), "either")
    return int(number) if number is not None and 0 <= number < 10**18 and number == int(number) else None


def likeliest(lines: list[Included], count: int) -> list[Included]:
    """Which `count` of those lines a producer has counted. The records go before the column names."""
    return list(min(combinations(lines, count), key=lambda some: ("header" in some, "footer" not in some)))


def _wrong_count(footer: Footer, name: str, file: Loaded, trailer: Line, rows: int) -> Iterator[Problem]:
    if footer.rows is None:
        return
    if (says := count_in(field_of(trailer, footer, footer.rows))) is None:
        yield Problem(
            f"{name} has no count in field {footer.rows} of its trailer.",
            advice="Check `delivery.footer.rows`, which counts fields from 1, or ask for the file again.",
        )
        return
    lines = file.other_lines
    included = [line for line in lines if line in footer.rows_include]
    if says == rows + len(included):
        return
    more = f", or {rows + len(included):,} with {_listed(map(_LINES.__getitem__, included))}" if included else ""
    problem = Problem(f"{name} has {plural(rows, 'row')}{more}; its trailer says {says:,}.")
    # A file without column names has lost its first row to them, which `schema` explains.
    if 0 <= says - rows <= len(lines) and not file.unrecognised:
        counted = likeliest(lines, says - rows)
        habit = f"also counts {_listed(map(_LINES.__getitem__, counted))}" if counted else "counts the rows alone"
        setting = f"`delivery.footer.rows_include: [{', '.join(counted)}]`"
        problem = problem._replace(advice=f"{_IF_A_HABIT} {habit}, set {setting}.")
    yield problem


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def days_in(text: str, formats: list[str], zone: ZoneInfo) -> dict[str, date]:
    """The day that `text` means under each format that fits. A time may follow; one in UTC is moved to `zone`."""
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(text)).utcoffset() == timedelta(0):
            return {"%Y-%m-%d": moment.astimezone(zone).date()}
    days = {}
    for written in dict.fromkeys([text[:100], re.sub(_TIME, "", text[:100])]):
        for form in formats:
            with suppress(ValueError):
                moment = datetime.strptime(written, form)
                # Without signs between them, the parts of a date can be told apart only by their full width.
                if moment.year > 1900 and (not written.isdigit() or moment.strftime(form) == written):
                    days[form] = moment.date()
    return days


def _wrong_day(contract: Contract, preamble: Preamble, day: date | None, name: str, line: Line) -> Iterator[Problem]:
    text = field_of(line, preamble, preamble.day or 1)
    days = days_in(text, [preamble.format, "%Y-%m-%d"] if preamble.format else DAY_FORMATS, contract.zone)
    # The columns' formats settle whether 04/03/2026 has its day or its month first.
    orders = {_order(form) for column in contract.columns.values() for form in column.format} & {"dm", "md"}
    if len(orders) == 1 and {"dm", "md"} <= set(map(_order, days)):
        days = {form: meant for form, meant in days.items() if _order(form) not in {"dm", "md"} - orders}
    if not days:
        yield Problem(
            f"{name} has no date in field {preamble.day} of its header record.",
            advice="Check `delivery.preamble.day`, which counts fields from 1, and `delivery.preamble.format`.",
        )
    elif day and day not in days.values():
        problem = Problem(f"{name} was delivered for {day}; its header record says {text[:40]}.")
        if day in days_in(text, DAY_FORMATS, contract.zone).values():
            problem = problem._replace(advice="If that is the same day, give its format in `delivery.preamble.format`.")
        yield problem


def _order(form: str) -> str:
    """The first two of a format's day, month and year, such as `dm`."""
    return "".join(re.findall(r"%-?([dmyY])", form)[:2])
