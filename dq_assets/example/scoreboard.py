"""A comparison of the policies, as tables for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from dq_assets.example.compare import Comparison
from dq_assets.example.defects import CATCH_UP_DAY, DEFECTS
from dq_assets.example.score import CLEAN_DAYS, DayScore
from dq_assets.findings import plural

PLAIN_METHOD = (
    "block and quarantine are the plain method: that policy, a 30% volume band, no clock, drift or values checks."
)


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
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, leading=1, pad_edge=False)
    table.add_column("Defect, and the checks that saw it", overflow="fold")
    for policy in comparison.scores:
        table.add_column(policy, no_wrap=True)
    described = {defect.day: defect.description for defect in DEFECTS} | {CATCH_UP_DAY: "The late third arrives"}
    for day, description in described.items():
        scores = {policy: score.days[day] for policy, score in comparison.scores.items()}
        defect = Text.assemble(f"{day:%m-%d} {description}\n", (_seen_by(scores), "dim"))
        table.add_row(defect, *map(_outcome, scores.values()))
    return table


def _seen_by(scores: dict[str, DayScore]) -> str:
    """The checks that failed, each with its policies unless it failed under all."""
    words = []
    for check in sorted({check for day in scores.values() for check in day.failed_checks}):
        policies = [policy for policy, day in scores.items() if check in day.failed_checks]
        words.append(check if len(policies) == len(scores) else f"{check} ({', '.join(policies)})")
    return ", ".join(words)


def _outcome(day: DayScore) -> Text:
    if day.held:
        outcome = Text("held", "yellow")
    elif day.bad_published:
        outcome = Text(f"{plural(day.bad_published, 'bad row')}\npublished", "bold red")
    elif day.recovered:
        outcome = Text("held, then\nreleased", "green")
    else:
        outcome = Text("rows set aside" if day.bad_delivered or day.good_missing else "accepted", "green")
    return Text.assemble(outcome, f"\n{day.good_missing:,} good out" if day.good_missing else "")


def _totals(comparison: Comparison) -> Table:
    table = Table(title="The score", title_justify="left", box=box.SIMPLE_HEAD)
    table.add_column("")
    for policy in comparison.scores:
        table.add_column(policy, justify="right")
    for row in totals(comparison):
        table.add_row(*map(Text, row))
    return table
