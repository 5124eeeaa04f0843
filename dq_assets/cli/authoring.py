"""`dq init`, `infer`, `diff`, `lint`, `export`, `schema`, `backtest` and `drill`."""

import os
import shlex
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from dq_assets.cli.app import DATA_FAILED, AsJson, Feed, app, complain, day_option, load_project, print_json, say
from dq_assets.errors import DqError

Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The files' encoding. Default: detected.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, in workbooks that have several.")]
Member = Annotated[str | None, typer.Option(metavar="PATTERN", help="The feed's files within a zip or tar.")]
Keys = Annotated[
    list[Path] | None,
    typer.Option("--key", metavar="FILE", help="Your private PGP key. Its passphrase is taken from $PGP_PASSPHRASE."),
]
Proposed = Annotated[
    Path | None, typer.Option("--contract", metavar="FILE", help="Try this in place of the feed's own.")
]


def _root() -> Path:
    return Path(os.environ.get("DQ_PROJECT") or ".")


def _stated(root: Path, keys: list[Path] | None, **options: str | None) -> dict[str, Any]:
    from dq_assets.authoring.infer.wrapped import decrypt_setting

    return {key: value for key, value in {**options, "decrypt": decrypt_setting(root, keys or [])}.items() if value}


@app.command(short_help="Start a project, around your daily files if there are some.")
def init(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Default: the current folder.")] = None,
    name: Annotated[str | None, typer.Option(metavar="FEED", help="Default: from the files' names.")] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="FOLDER", help="Daily files outside DIR or at sftp://, or of one more feed."),
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    member: Member = None,
    keys: Keys = None,
) -> None:
    """Start a project in DIR. Files there that are named by day become feeds, with inferred contracts.

    The files stay where they are, and nothing is overwritten.
    """
    from dq_assets.authoring.start import start_project
    from dq_assets.cli.progress import working

    root = folder or _root()
    stated = _stated(root, keys, encoding=encoding, sheet=sheet, member=member)
    with working("Reading the files") as progress:
        started = start_project(root, source, name, stated, progress)
    say([f"{started.headline} {root.resolve()}", *(f"  {line}" for line in started.made)])
    if started.doubts:
        say(["\nWorth a look", *(f"  {doubt}" for doubt in started.doubts)])
    enter = [] if root.samefile(".") else [f"cd {shlex.quote(str(root))}"]
    say(["\nNext steps", *(f"  {step}" for step in [*enter, *started.steps])])


@app.command()
def infer(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Samples: several days show the most.")],
    name: Annotated[str, typer.Option(metavar="FEED", help="The feed's name.")],
    encoding: Encoding = None,
    sheet: Sheet = None,
    member: Member = None,
    keys: Keys = None,
) -> None:
    """Print a contract for sample files."""
    from dq_assets.authoring.infer.contract import infer_contract
    from dq_assets.cli.progress import working

    with working("Reading the samples"):
        inferred = infer_contract(
            name, files, _root(), _stated(_root(), keys, encoding=encoding, sheet=sheet, member=member)
        )
    # A contract is UTF-8, whatever the terminal is.
    typer.echo(inferred.text.encode(), nl=False)
    for doubt in inferred.doubts:
        complain(doubt)


@app.command(short_help="List the changes between two contracts, and whom each breaks.")
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The contract as it is.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The contract as proposed.")],
    as_json: AsJson = False,
) -> None:
    """List each change as safe, breaking for the producer, or breaking for consumers.

    Exit 1 on a breaking one, unless the major version rose.
    """
    from dq_assets.authoring.diff import diff as compare
    from dq_assets.contract import load_contract

    found = compare(load_contract(old), load_contract(new))
    if as_json:
        print_json(found.to_json())
    else:
        for change in found.changes:
            say([f"{change.label}: {change.where}: {change.what}", *[f"  {change.note}"] * bool(change.note)])
        say("\n" * bool(found.changes) + found.conclusion)
    if not found.allowed:
        raise typer.Exit(DATA_FAILED)


@app.command(short_help="Validate every contract, its SQL rules and its references.")
def lint(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE", help="Default: the project's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Validate every contract, its SQL rules and its references. Exit 1 if there is a mistake."""
    from dq_assets.authoring.lint import lint_file, lint_project
    from dq_assets.contract.load import log
    from dq_assets.findings import plural

    # What is not enforced is listed in full below.
    log.disabled = True
    linted = [lint_file(path) for path in files] if files else lint_project(_root())
    mistakes = sum(len(result.mistakes) for result in linted)
    if as_json:
        print_json([vars(result) for result in linted])
    else:
        lines = [line for r in linted for line in [*(r.mistakes or [f"{r.file}: fine"]), *r.not_enforced, *r.replays]]
        say([*lines, *([f"\n{plural(mistakes, 'mistake')}."] if mistakes else [])])
    if mistakes:
        raise typer.Exit(DATA_FAILED)


@app.command()
def export(
    feed: Feed, odcs: Annotated[bool, typer.Option("--odcs", help="As the Open Data Contract Standard, v3.")] = False
) -> None:
    """Print a feed's contract in another format."""
    from dq_assets.contract.odcs.write import to_odcs

    if not odcs:
        raise DqError(f"Name the format: dq export {feed} --odcs")
    typer.echo(to_odcs(load_project().contract(feed)).encode(), nl=False)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a contract, for editors."""
    from dq_assets.authoring.json_schema import contract_schema

    print(contract_schema(), end="")


@app.command(short_help="Judge past deliveries under a contract, and publish nothing.")
def backtest(feed: Feed, contract: Proposed = None, as_json: AsJson = False) -> None:
    """Judge past deliveries, landed or archived, and show which verdicts and counts would change.

    Nothing is published. Exit 1 if a day would be newly held, or have more rows quarantined.
    """
    from dq_assets.authoring.backtest import backtest as replay
    from dq_assets.cli.progress import working
    from dq_assets.cli.trials import print_backtest
    from dq_assets.contract import load_contract

    proposed = load_contract(contract) if contract else None
    with working("Backtesting") as progress:
        days = replay(load_project(), feed, proposed, progress)
    if as_json:
        print_json([day.to_json() for day in days])
    else:
        print_backtest(feed, days)
    if any(day.worse for day in days):
        raise typer.Exit(DATA_FAILED)


@app.command(short_help="Plant defects in a copy of an accepted day, and see which are stopped.")
def drill(
    feed: Feed,
    contract: Proposed = None,
    day: Annotated[date | None, day_option("--day", help="The day to copy. Default: a recent, sound one.")] = None,
    history: Annotated[int, typer.Option(metavar="N", min=0, help="How many earlier days make the baseline.")] = 56,
    as_json: AsJson = False,
) -> None:
    """Plant each kind of defect in a copy of an accepted day, and see what the contract does with it.

    Nothing is published. Exit 1 if a defect is missed.
    """
    from dq_assets.authoring.drill.run import drill as plant
    from dq_assets.cli.progress import working
    from dq_assets.cli.trials import print_drill
    from dq_assets.contract import load_contract

    project = load_project()
    tried = project.contract(feed)
    if contract:
        tried = load_contract(contract).model_copy(update={"name": feed})
    with working("Drilling") as progress:
        report = plant(project, tried, day, history, progress)
    if as_json:
        print_json(report.to_json())
    else:
        print_drill(report)
    if report.count("missed"):
        raise typer.Exit(DATA_FAILED)
