"""Pulling a day page by page, with a checkpoint after each, and landing it manifest last."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path, PurePosixPath

import httpx

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.errors import DqError
from dq_assets.sources.api import paging
from dq_assets.sources.api.client import Client, Refused
from dq_assets.sources.api.page import BrokenPage
from dq_assets.sources.api.pager import Pager
from dq_assets.sources.api.probes import Probes
from dq_assets.sources.api.state import NotWhole, Pulled
from dq_assets.sources.listing import patterns_of


def pull_day(
    root: Path,
    contract: Contract,
    day: date,
    folder: Path,
    progress: Callable[[str], None],
    most: int = 0,
    statuses: dict[str, str] | None = None,
) -> Pulled:
    """Of other days' pulls, `most` is the largest count of records, and `statuses` are the `lasting` ones.

    `folder` keeps an unfinished pull. The caller sees to it that no other pull uses it meanwhile.
    """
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
            pager = partial(Pager, source, client, first, statuses or {}, bool(contract.key))
            try:
                _fetch_rest(pager(state), state, folder, progress)
            except Refused as error:
                # A cursor does not last for ever. If the one that was saved has gone, the pull starts over.
                if state is fresh or state.pages > state.resumed_after or error.status in (401, 403):
                    raise
                state = fresh
                _fetch_rest(pager(state), state, folder, progress)
            probes, unfetched = Probes(source, client, first, state), partial(_unfetched, folder)
            probes.refuse_page_zero(unfetched)
            probes.refuse_offset_of_pages(unfetched)
            probes.refuse_hidden_pages(unfetched, most, grows=not contract.of_snapshots)
    except BrokenPage:
        raise DqError("The API's page has broken JSON at its records, its total or its next page.") from None
    except httpx.InvalidURL:
        raise DqError("`source.url`, or the API's link to its next page, is not a valid URL.") from None
    except NotWhole:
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


def _fetch_rest(pager: Pager, state: Pulled, folder: Path, progress: Callable[[str], None]) -> None:
    with (folder / "records.jsonl").open("ab") as file:
        # Whatever a killed pull wrote after its last checkpoint is fetched again.
        file.truncate(state.size)
        while state.next:
            file.write(pager.fetch(state.next))
            file.flush()
            os.fsync(file.fileno())
            _save(folder / "checkpoint.json", asdict(state))
            of_total = f" of {state.total:,}" if state.total else ""
            progress(f"Page {state.pages:,}: {state.fetched:,}{of_total} records")


def _unfetched(folder: Path, records: Iterable[bytes]) -> set[bytes]:
    with (folder / "records.jsonl").open("rb") as fetched:
        return set(records).difference(line.rstrip(b"\n") for line in fetched)


def _save(path: Path, content: object) -> None:
    draft = path.with_suffix(".part")
    with draft.open("w") as file:
        json.dump(content, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _land(root: Path, contract: Contract, day: date, state: Pulled, folder: Path) -> None:
    files, manifests = patterns_of(contract)
    assert manifests
    manifest = locations.locate(root, DayPattern(manifests).on(day))
    parent, slash, pattern = DayPattern(files).on(day).rpartition("/")
    name = pattern.replace("*", "records" if PurePosixPath(pattern).suffix else "records.jsonl")
    with (folder / "records.jsonl").open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    rows = max(state.fetched, state.at_least) if state.total is None else state.total
    _save(folder / "manifest.json", {"files": [{"name": name, "rows": rows, "bytes": state.size, "sha256": digest}]})
    # An earlier pull's manifest must not vouch for the new file.
    manifest.unlink(missing_ok=True)
    locations.put_whole(folder / "records.jsonl", locations.locate(root, parent + slash + name))
    locations.put_whole(folder / "manifest.json", manifest)
