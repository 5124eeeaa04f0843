"""Holding a day whose folder has lost a file that its published rows came from, or has a shorter one in its place."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dq_assets.checks.verdict import holding
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.file_names import in_order
from dq_assets.findings import Finding, failed, portion
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.pipeline.corrections import (
    CORRECTED_ROWS,
    CORRECTED_SHARE,
    is_cut,
    is_no_correction,
    only_cancels_the_last,
    shorter,
)
from dq_assets.pipeline.held_parts import lost_part
from dq_assets.pipeline.history import History
from dq_assets.steps.losses import lost_rows
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import File, Submission, files_read


def lost_files(engine: Engine, submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """A failed `manifest`, unless that has failed already. A manifest that describes the files vouches for them."""
    own = history.snapshot.on(submission.day)
    if not own or "manifest" in holding(tested.findings):
        return []
    found = _of_published(engine, submission, tested, history, own.published) if own.published else []
    if not found and own.latest.verdict == "held" and not holding(tested.findings):
        return list(filter(None, [lost_part(engine, submission, tested, history)]))
    return found


def _of_published(
    engine: Engine, submission: Submission, tested: Tested, history: History, published: Attempt
) -> list[Finding]:
    def rows_of(names: list[str]) -> Relation:
        return f"(SELECT * FROM {history.accepted_rows(engine, [published])} WHERE _file IN ({sql.texts(names)}))"

    if (gone := _gone(submission, published)) and (lost := lost_rows(engine, rows_of(gone), tested.rows)):
        message = (
            f"{gone[0]} is no longer among the day's files, and they lack {portion(lost, published.counts.accepted)} "
            "that are published. If the new files add to the day, put the old ones back beside them. "
            "If they replace it, release the day with `--replace`."
        )
        return [failed("manifest", message)]
    # Of a file that cannot be read, `readable` has more to say.
    successors = [] if "readable" in holding(tested.findings) else list(_successors(submission, published))
    contract, uncounted = submission.contract, []

    def is_whole(old: Archived, new: File) -> bool:
        # What follows may be nothing but erased records.
        if published.counts.erased and not lost_rows(engine, rows_of([old.name]), tested.rows):
            return True
        return old.name != new.name and only_cancels_the_last(engine, contract, rows_of([old.name]), tested.rows)

    for old, new in successors:
        entry, copy = submission.entry_for(new), submission.superseded.get(old.sha256)
        if copy and is_cut(entry, new.location, copy, tested.endings.get(new.name), partial(is_whole, old, new)):
            return [shorter(f"{new.name} is only the start of the published {old.name}, as when an upload breaks off.")]
        # `later_files: replace` allows a shorter file.
        uncounted += [new.name] if entry.rows is None and old.name == new.name else []
    for name, had, has in _shrunk(engine, rows_of(uncounted), tested.rows) if uncounted else []:
        allowed = min(max(CORRECTED_SHARE * had, CORRECTED_ROWS), had / 2)
        # Rows that moved to another file are not lost.
        if had - has > allowed and (lost := min(had - has, lost_rows(engine, rows_of([name]), tested.rows))) > allowed:
            message = f"{name} was overwritten, and now lacks {portion(lost, had)} that are published from it."
            return [shorter(message)]
    for old, new in successors:
        if submission.entry_for(new).rows is None and (
            found := is_no_correction(engine, contract, old.name, rows_of([old.name]), new.name, tested.rows)
        ):
            return [found]
    if contract.delivery.later_files == "replace" and not successors and len(submission.in_force) > 1:
        return _of_bundle(engine, submission, tested, history.accepted_rows(engine, [published]), published)
    return []


def _of_bundle(
    engine: Engine, submission: Submission, tested: Tested, rows: Relation, published: Attempt
) -> list[Finding]:
    """A later zip takes the place of the published one with all of its members."""
    new = submission.files[-1]
    entry, old = submission.entry_for(new), published.delivery.files[-1:]
    if (
        not old
        or old[0].sha256 == new.sha256
        or holding(tested.findings)
        or submission.is_vouched_for(new)
        or entry.rows is not None
    ):
        return []
    return list(filter(None, [is_no_correction(engine, submission.contract, old[0].name, rows, new.name, tested.rows)]))


def _shrunk(engine: Engine, published: Relation, new: Relation) -> list[tuple[Any, ...]]:
    """The files that have fewer rows than are published from them, each with both counts."""
    was, now = (f"(SELECT _file, count(*) AS n FROM {rows} GROUP BY 1)" for rows in (published, new))
    return engine.rows(f"""
        SELECT was._file, was.n, coalesce(now.n, 0) FROM {was} AS was LEFT JOIN {now} AS now ON was._file = now._file
        WHERE coalesce(now.n, 0) < was.n ORDER BY 1
    """)


def _gone(submission: Submission, published: Attempt) -> list[str]:
    """With no list of files, a late part that follows a clean-up looks like a replacement."""
    if submission.manifest and submission.manifest.lists_files:
        return []
    names = [file.name for file in [*submission.files, *submission.in_force]]
    # A bundle that cannot be opened has not lost its members, and `readable` says what is wrong with it.
    unopened = tuple(f"{each.file.name}/" for each in submission.opened if not each.contents)
    gone = [f.name for f in files_read(published) if f.name not in names and not f.name.startswith(unopened)]
    replaced = gone and submission.contract.delivery.later_files == "replace"
    return [] if replaced and list(in_order({name: Path(name) for name in [*gone, *names]}))[-1] in names else gone


def _successors(submission: Submission, published: Attempt) -> Iterator[tuple[Archived, File]]:
    """Each published file with the other one that took its place, unless a manifest vouches for that one's bytes."""
    files = {file.name: file for file in submission.in_force}
    replacing = submission.contract.delivery.later_files == "replace" and len(files) == 1
    for old in files_read(published):
        new = submission.in_force[0] if replacing else files.get(old.name)
        if not new or new.sha256 == old.sha256 or submission.is_vouched_for(new):
            continue
        if new.name != old.name or not submission.entry_for(new).proves_bytes:
            yield old, new
