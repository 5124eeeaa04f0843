"""`dq init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.app import app, say


@app.command()
def init(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    name: Annotated[str | None, typer.Option(metavar="FEED", help="The feed's name.")] = None,
) -> None:
    """Start a project. Nothing that exists is overwritten."""
    from dq_assets.authoring import scaffold

    root = folder or Path(os.environ.get("DQ_PROJECT") or ".")
    feed = name or scaffold.STARTER_FEED
    if scaffold.contract_files(root):
        say([f"{root.resolve()} is a project already.", *(f"Added {made}" for made in scaffold.surround(root))])
        return
    say([f"Started a project in {root.resolve()}:", *(f"  {made}" for made in scaffold.start_empty(root, feed))])
    enter = [] if root.samefile(".") else [f"cd {shlex.quote(str(root))}"]
    steps = [*enter, f"Put a day's files in landing/{feed}/YYYY-MM-DD/", f"Edit contracts/{feed}.yml", "dq run"]
    say(["\nNext steps", *(f"  {step}" for step in steps)])
