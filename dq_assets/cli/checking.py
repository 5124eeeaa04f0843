"""`dq check`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.app import DATA_FAILED, AsJson, app, load_project, print_json
from dq_assets.errors import DqError

if TYPE_CHECKING:
    from dq_assets.contract import Contract
    from dq_assets.findings import DayReport
    from dq_assets.project import Project


@app.command(short_help="Judge files against a contract, with no project.")
def check(
    contract: Annotated[Path, typer.Argument(metavar="CONTRACT", help="The contract's file.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="One delivery's files.")],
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
    record: Annotated[
        bool, typer.Option("--record", help="Add the result to the project's history and alerts. It publishes nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Judge files against a contract, with no project, baseline or Dagster.

    Exit 1 if anything is held or quarantined.
    """
    from dq_assets.cli.progress import working
    from dq_assets.cli.render import print_report
    from dq_assets.pipeline.standalone import checking

    if contract.suffix not in (".yml", ".yaml") and files[-1].suffix in (".yml", ".yaml"):
        raise DqError(f"The contract comes first: dq check {files[-1]} {contract}")
    project = load_project() if record else None
    with working("Checking"), checking(contract, files, references, manifest, as_of) as checked:
        report = checked.report
        if out:
            checked.write(out)
    if project:
        _record(project, checked.contract, files, report)
    if as_json:
        print_json(report.to_json())
    else:
        print_report(report)
    if report.verdict == "held" or report.counts.quarantined:
        raise typer.Exit(DATA_FAILED)


def _record(project: "Project", contract: "Contract", files: list[Path], report: "DayReport") -> None:
    from dq_assets.destinations import alerts
    from dq_assets.destinations.destination import catch_up
    from dq_assets.destinations.views import Views
    from dq_assets.file_names import shown_name
    from dq_assets.ledger.records import RecordedCheck
    from dq_assets.ledger.store import Store

    with Store.open(project) as store:
        store.ledger.record_check(
            RecordedCheck(datetime.now(UTC), contract.version, list(map(shown_name, files)), report)
        )
        catch_up(Views(store))
        alerts.announce_check(store, contract, report)
