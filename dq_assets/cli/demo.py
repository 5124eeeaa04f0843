"""`dq demo`."""

import io
from contextlib import redirect_stderr
from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.app import app, complain, say
from dq_assets.cli.progress import working
from dq_assets.errors import DqError


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: this project if it is the example, or ./demo.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Score the three policies against the truth instead. It keeps no files.")
    ] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Go on to mend the month, and score the result.")] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Another month of the same kind.")] = None,
    rhythm: Annotated[bool, typer.Option("--rhythm", help="Traffic with a weekly and daily rhythm.")] = False,
) -> None:
    """Write two months of example deliveries, gate them and build dbt."""
    from dq_assets.cli import tour
    from dq_assets.example import DEFAULT_SEED, Traffic
    from dq_assets.example.files import FEED
    from dq_assets.project import Project

    traffic = Traffic(DEFAULT_SEED if seed is None else seed, rhythm)
    if compare and repair:
        raise DqError("Give --compare or --repair, not both.")
    if compare:
        _compare(traffic.seed, rhythm)
        return
    root = folder or tour.default_folder()
    with working("Writing the example") as on_progress:
        month = tour.set_up(root, traffic)
        from dq_assets.defs import local

        project = Project.load(root)
        with redirect_stderr(io.StringIO()) as console:
            outcome = local.run(project, [project.contract(FEED).name], None, on_progress)
    # The result says all that the alerts do, and comes first.
    for line in console.getvalue().splitlines():
        if not line.startswith("alert: "):
            complain(line)
    outcome.raise_mistakes()
    tour.print_result(project)
    if repair:
        tour.play_repair(project.root, month)
    say(tour.what_to_try(project))


def _compare(seed: int, rhythm: bool) -> None:
    from tempfile import TemporaryDirectory

    from rich.console import Console

    from dq_assets.example.compare import compare
    from dq_assets.example.scoreboard import scoreboard

    with working("Writing the example") as on_progress, TemporaryDirectory(prefix="dq-") as folder:
        result = compare(Path(folder), seed, rhythm, lambda policy, day: on_progress(f"Policy {policy}: {day}"))
    Console().print(scoreboard(result))
