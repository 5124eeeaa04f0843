"""`dq check`."""

from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.app import DATA_FAILED, AsJson, app, print_json


@app.command(short_help="Judge files against a contract, with no project.")
def check(
    contract: Annotated[Path, typer.Argument(metavar="CONTRACT", help="The contract's file.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One delivery's files.")],
    references: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Reference tables. Default: references/ near the contract.")
    ] = None,
    manifest: Annotated[Path | None, typer.Option(metavar="FILE", help="A manifest to compare with.")] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge freshness at this time or day's end. Default: now.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write accepted, quarantined, duplicates and held .parquet.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Judge files against a contract, with no project, baseline or Dagster.

    Exit 1 if anything is held or quarantined.
    """
    from dq_assets.cli.progress import working
    from dq_assets.cli.render import print_report
    from dq_assets.standalone import checking

    with working("Checking"), checking(contract, files, references, manifest, as_of) as checked:
        report = checked.report
        if out:
            checked.write(out)
    if as_json:
        print_json(report.to_json())
    else:
        print_report(report)
    if report.verdict == "held" or report.counts.quarantined:
        raise typer.Exit(DATA_FAILED)
