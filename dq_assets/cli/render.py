"""Days, findings and rows as text for a terminal."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import typer

from dq_assets.cli.app import say
from dq_assets.errors import printable
from dq_assets.findings import Counts, DayReport, Finding, Verdict
from dq_assets.status.advice import as_it_stands

_COLOURS = (
    {"accepted": "green"}
    | dict.fromkeys(["held", "hold", "broken", "damaged", "unreachable", "erasure", "overdue", "failed"], "red")
    | dict.fromkeys(["missing", "quarantine", "unread", "waiting", "warning", "behind"], "yellow")
)
CELL_CHARACTERS = 40


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], indent: str = "") -> None:
    """Plain columns: a line for each row however narrow the terminal, so that it can be piped to grep."""
    values = [list(row) for row in rows]
    right = [any(_is_number(row[i]) for row in values) for i in range(len(header))]
    cells = [[_cell(value) for value in row] for row in [header, *values]]
    widths = [max(len(row[i]) for row in cells) for i in range(len(header))]
    lines = []
    for number, row in enumerate(cells):
        padded = [c.rjust(w) if r else c.ljust(w) for c, w, r in zip(row, widths, right, strict=True)]
        padded[-1] = padded[-1].rstrip()
        if sys.stdout.isatty():
            padded = [typer.style(c, fg=_COLOURS.get(c.strip()) if number else None, bold=not number) for c in padded]
        lines.append((indent + "  ".join(padded)).rstrip())
    print("\n".join(lines))


def coloured(word: str) -> str:
    return typer.style(word, fg=_COLOURS.get(word.strip()), bold=True) if sys.stdout.isatty() else word


def wrapped(text: str, indent: str) -> str:
    """On a terminal, long lines are broken between words. In a pipe they stay whole, for grep."""
    if not sys.stdout.isatty():
        return text
    width = min(shutil.get_terminal_size().columns, 110)
    wrapper = textwrap.TextWrapper(width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.splitlines()))


class Count(int):
    """A number of rows, which a table prints with thousands separators. An id or a year is not one."""

    def __str__(self) -> str:
        return f"{self:,}"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _cell(value: Any) -> str:
    return "" if value is None else printable(str(value)).replace("\n", "\\n").replace("\t", "\\t")


def print_days(reports: Sequence[DayReport]) -> None:
    names = count_names(vars(report.counts) for report in reports)
    header = ["day", "verdict", *names, "published", "failed"]
    print_table(header, ([r.day, r.label, *_numbers(r, names), _failed(r)] for r in reports))


def count_names(counts: Iterable[Mapping[str, Any]]) -> list[str]:
    """A table shows `erased` only where some rows are."""
    erased = any(each["erased"] for each in counts)
    return [name for name in vars(Counts()) if erased or name != "erased"]


def _numbers(report: DayReport, names: list[str]) -> list[Count | None]:
    counts = [*(getattr(report.counts, name) for name in names), report.published]
    return [None if report.verdict == "missing" else Count(count) for count in counts]


def _failed(report: DayReport) -> str:
    if report.verdict == "missing":
        return report.findings[0].message
    names = [f.check + (" (warning)" if f.action == "warn" else "") for f in report.failures]
    released = ["released"] if report.released else []
    return ", ".join([*released, *names[:4], *([f"{len(names) - 4} more"] if len(names) > 4 else [])])


def tally(reports: Iterable[DayReport]) -> str:
    """`57 accepted, 4 held`."""
    counts = Counter(report.state for report in reports)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in [*get_args(Verdict), "expired"] if counts[verdict])


def headline(report: DayReport) -> str:
    """`events 2026-09-12 held: part-0.csv has 1,153 rows; its manifest says 2,882. Ask for the file again.`"""
    start = f"{report.feed} {report.day} {report.label}"
    if report.expired:
        return f"{start}: {sum_of(report) if report.attempt else report.findings[0].message}"
    return f"{start}: {sum_of(report) if report.verdict == 'accepted' else report.failures[0].message}"


def sum_of(report: DayReport) -> str:
    c = report.counts
    parts = f"{c.accepted:,} accepted + {c.duplicates:,} duplicates + {c.quarantined:,} quarantined + {c.held:,} held"
    return f"{c.delivered:,} delivered = {parts}" + f" + {c.erased:,} erased" * bool(c.erased)


def print_report(report: DayReport, every_check: bool = False) -> None:
    if report.verdict == "missing":
        say(headline(report))
        return
    verdict = typer.style(report.label, fg=_COLOURS.get(report.state), bold=True)
    typer.echo(f"{report.feed} {report.day} {verdict}: {sum_of(report)}")
    if report.verdict == "held" and report.published_attempt:
        say(f"Attempt {report.published_attempt} stays published, with {report.published:,} rows.")
    others = [finding for finding in report.findings if finding.outcome != "failed"]
    for finding in [*report.failures, *(others if every_check else [])]:
        _print_finding(report, finding)
    ran = sum(finding.outcome == "passed" for finding in others)
    say(f"\nChecks: {len(report.failures)} failed, {ran} passed, {len(others) - ran} skipped.")


def _print_finding(report: DayReport, finding: Finding) -> None:
    label = finding.action if finding.outcome == "failed" else finding.outcome
    typer.echo(f"\n  {printable(finding.check)} ({typer.style(label, fg=_COLOURS.get(label))})")
    say(wrapped(f"    {as_it_stands(report, finding)}", "    "))
    if finding.samples:
        names = list(dict.fromkeys(name for sample in finding.samples for name in sample))
        # The place and the column at fault come first, and a wide row is cut. The views have it whole.
        names.sort(key=lambda name: (name not in ("_file", "_line"), not finding.check.startswith(f"{name}.")))
        rows = ([_short(name, sample.get(name)) for name in names[:10]] for sample in finding.samples)
        print_table(names[:10], rows, indent="    ")


def _short(name: str, value: Any) -> Any:
    cut = isinstance(value, str) and len(value) > CELL_CHARACTERS and not name.startswith("_")
    return value[: CELL_CHARACTERS - 1] + "…" if cut else value
