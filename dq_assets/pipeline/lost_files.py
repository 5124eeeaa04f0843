"""Holding a day whose folder has lost a file that its published rows came from."""

from pathlib import Path

from dq_assets.engines import sql
from dq_assets.engines.engine import Engine
from dq_assets.findings import Finding, failed, portion
from dq_assets.pipeline.history import History
from dq_assets.sources.landing import in_order
from dq_assets.steps.losses import lost_rows
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import Submission, files_read


def lost_files(engine: Engine, submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """With no list of files, a late part that follows a clean-up looks like a replacement. The rows tell them apart."""
    own = history.snapshot.on(submission.day)
    if not (own and own.published) or (submission.manifest and submission.manifest.lists_files):
        return []
    published, names = own.published, [file.name for file in [*submission.files, *submission.in_force]]
    # A bundle that cannot be opened has not lost its members, and `readable` says what is wrong with it.
    unopened = tuple(f"{each.file.name}/" for each in submission.opened if not each.contents)
    gone = [f.name for f in files_read(published) if f.name not in names and not f.name.startswith(unopened)]
    if not gone or (
        submission.contract.delivery.later_files == "replace"
        and list(in_order({name: Path(name) for name in [*gone, *names]}))[-1] in names
    ):
        return []
    theirs = f"(SELECT * FROM {history.accepted_rows(engine, [published])} WHERE _file IN ({sql.texts(gone)}))"
    if not (lost := lost_rows(engine, theirs, tested.rows)):
        return []
    message = (
        f"{gone[0]} is no longer among the day's files, and they lack {portion(lost, published.counts.accepted)} "
        "that are published. If the new files add to the day, put the old ones back beside them. "
        "If they replace it, release the day with `--replace`."
    )
    return [failed("manifest", message)]
