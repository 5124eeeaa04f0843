"""A comparison of the policies, as tables for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from dq_assets.example.compare import Comparison
from dq_assets.example.defects import CATCH_UP_DAY, DEFECTS
from dq_assets.example.score import CLEAN_DAYS, DayScore
from dq_assets.findings import plural

PLAIN_METHOD = "block and quarantine are the plain method: that policy, a 30% volume band, no clock or drift checks."


def scoreboard(comparison: Comparison) -> Group:
    """Cells are `Text`, so nothing in them is read as markup."""
    return Group(_defects(comparison), _totals(comparison), Text(PLAIN_METHOD, "dim"))


def totals(comparison: Comparison) -> list[list[str]]:
    """Rows of a label and a figure for each policy."""
    scores = list(comparison.scores.values())
    figures = {
        f"Bad rows published, of {scores[0].bad_delivered:,}": [score.bad_published for score in scores],
        "Good rows delivered but not published": [score.good_missing for score in scores],
        "Days held": [len(score.days_held) for score in scores],
        f"Alarms on {len(CLEAN_DAYS)} clean days": [len(score.false_alarms) for score in scores],
    }
    return [[label, *(f"{figure:,}" for figure in row)] for label, row in figures.items()]


def _defects(comparison: Comparison) -> Table:
    traffic = comparison.traffic
    title = f"September's defects (seed {traffic.seed}, {'rhythmic' if traffic.rhythm else 'flat'} traffic)"
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, leading=1)
    for heading in ["Defect", *comparison.scores]:
        table.add_column(heading, overflow="fold")
    described = {defect.day: defect.description for defect in DEFECTS} | {CATCH_UP_DAY: "The late third arrives"}
    for day, description in described.items():
        outcomes = (_outcome(score.days[day]) for score in comparison.scores.values())
        table.add_row(Text.assemble((f"{day:%m-%d} ", "dim"), description), *outcomes)
    return table


def _outcome(day: DayScore) -> Text:
    if day.held:
        lines = [Text("held", "yellow")]
    elif day.bad_published:
        lines = [Text(f"{plural(day.bad_published, 'bad row')} published", "bold red")]
    elif day.recovered:
        lines = [Text("held, then released", "green")]
    else:
        lines = [Text("rows set aside" if day.bad_delivered or day.good_missing else "accepted", "green")]
    if day.good_missing:
        lines.append(Text(f"{plural(day.good_missing, 'good row')} out"))
    return Text("\n").join([*lines, *(Text(check, "dim") for check in day.failed_checks)])


def _totals(comparison: Comparison) -> Table:
    table = Table(title="The score", title_justify="left", box=box.SIMPLE_HEAD)
    table.add_column("")
    for policy in comparison.scores:
        table.add_column(policy, justify="right")
    for row in totals(comparison):
        table.add_row(*map(Text, row))
    return table
