"""Pulling a day page by page, with a checkpoint after each, and landing it manifest last."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path, PurePosixPath

import httpx

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.contract.source import Source
from dq_assets.errors import DqError
from dq_assets.sources.api import paging
from dq_assets.sources.api.client import Client, Refused
from dq_assets.sources.api.page import BrokenPage

MAX_PAGES = 100_000
MAX_EMPTY_PAGES = 200


@dataclass
class Pulled:
    """How far a pull has got. This is the checkpoint, and at the end the result."""

    # The next page's URL with its secrets hidden, or None when there is no next page.
    next: str | None
    source: str
    pages: int = 0
    fetched: int = 0
    size: int = 0
    total: int | None = None
    # How many pages an earlier, interrupted pull had fetched.
    resumed_after: int = 0


class _Endless(DqError):
    pass


def pull_day(root: Path, contract: Contract, day: date, folder: Path, progress: Callable[[str], None]) -> Pulled:
    """`folder` keeps an unfinished pull. The caller sees to it that no other pull uses it meanwhile."""
    source = contract.source
    if source is None:
        raise DqError(f"{contract.name} has no `source` in its contract, so there is nothing to pull.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        first = paging.first_url(source, day)
        with httpx.Client() as http:
            client = Client(source, first, http, progress)
            start = client.secrets.hide(str(first))
            fresh = Pulled(
                start, hashlib.sha256((start + source.model_dump_json(exclude={"headers"})).encode()).hexdigest()
            )
            state = _resumed(folder, fresh.source) or fresh
            try:
                _fetch_rest(source, client, state, folder, progress)
            except Refused as error:
                # A cursor does not last for ever. If the one that was saved has gone, the pull starts over.
                if state is fresh or state.pages > state.resumed_after or error.status in (401, 403):
                    raise
                _fetch_rest(source, client, state := fresh, folder, progress)
    except BrokenPage:
        raise DqError("The API's page has broken JSON at its records, its total or its next page.") from None
    except httpx.InvalidURL:
        raise DqError("`source.url`, or the API's link to its next page, is not a valid URL.") from None
    except _Endless:
        shutil.rmtree(folder)
        raise
    _land(root, contract, day, state, folder)
    shutil.rmtree(folder)
    return state


def _resumed(folder: Path, source: str) -> Pulled | None:
    checkpoint, records = folder / "checkpoint.json", folder / "records.jsonl"
    if not (checkpoint.exists() and records.exists()):
        return None
    state = Pulled(**json.loads(checkpoint.read_text()))
    state.resumed_after = state.pages
    return state if state.source == source and records.stat().st_size >= state.size else None


def _fetch_rest(source: Source, client: Client, state: Pulled, folder: Path, progress: Callable[[str], None]) -> None:
    seen: set[str] = set()
    empty = 0
    with (folder / "records.jsonl").open("ab") as file:
        # Whatever a killed pull wrote after its last checkpoint is fetched again.
        file.truncate(state.size)
        while state.next:
            url = httpx.URL(client.secrets.reveal(state.next))
            # Past their last page, APIs that count pages give an empty one, a 404, or the last one again.
            may_end = source.page is not None and state.total is not None and state.fetched >= state.total
            try:
                page, response = client.get(url)
            except Refused as error:
                if may_end and error.status in (400, 404):
                    return
                raise
            records = paging.records_of(source, page)
            content = b"".join(record + b"\n" for record in records)
            marks = {state.next, hashlib.sha256(content).hexdigest() if records else state.next}
            if may_end and marks & seen:
                return
            empty = 0 if records else empty + 1
            _refuse_endless(client.shown(url), state, bool(marks & seen), empty)
            seen |= marks
            total = paging.total_of(source, page, required=not state.pages)
            following = paging.next_url(source, url, page, response, len(records))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            # The largest total counts: rows that vanish during a pull shift others past it.
            state.total = state.total if total is None else max(total, state.total or 0)
            state.next = client.secrets.hide(str(following)) if following else None
            state.pages, state.fetched, state.size = (
                state.pages + 1,
                state.fetched + len(records),
                state.size + len(content),
            )
            _save(folder / "checkpoint.json", asdict(state))
            progress(f"Page {state.pages:,}: {state.fetched:,}" + (f" of {total:,}" if total else "") + " records")


def _refuse_endless(where: str, state: Pulled, repeated: bool, empty: int) -> None:
    causes = {
        f"page {state.pages + 1:,} repeats an earlier one": repeated,
        f"{MAX_EMPTY_PAGES} pages in a row were empty": empty >= MAX_EMPTY_PAGES,
        f"it passed the limit of {MAX_PAGES:,} pages": state.pages >= MAX_PAGES,
        "it gave more than twice its own total": state.total is not None and state.fetched > 2 * state.total + 1_000,
    }
    if cause := next((cause for cause, happened in causes.items() if happened), None):
        advice = "Nothing landed. Check `next`, `cursor` or `page` in `source`."
        raise _Endless(f"Paging through {where} is in a loop: {cause}. {advice}")


def _save(path: Path, content: object) -> None:
    draft = path.with_suffix(".part")
    with draft.open("w") as file:
        json.dump(content, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _land(root: Path, contract: Contract, day: date, state: Pulled, folder: Path) -> None:
    assert contract.manifest_pattern
    manifest = locations.locate(root, DayPattern(contract.manifest_pattern).on(day))
    parent, slash, pattern = DayPattern(contract.files_pattern).on(day).rpartition("/")
    name = pattern.replace("*", "records" if PurePosixPath(pattern).suffix else "records.jsonl")
    with (folder / "records.jsonl").open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    rows = state.fetched if state.total is None else state.total
    _save(folder / "manifest.json", {"files": [{"name": name, "rows": rows, "bytes": state.size, "sha256": digest}]})
    # An earlier pull's manifest must not vouch for the new file.
    manifest.unlink(missing_ok=True)
    locations.put_whole(folder / "records.jsonl", locations.locate(root, parent + slash + name))
    locations.put_whole(folder / "manifest.json", manifest)
