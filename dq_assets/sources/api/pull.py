"""Pulling a day page by page, with a checkpoint after each, and landing it manifest last."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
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
from dq_assets.sources.api.pager import USUAL_PAGE_SIZES, NotWhole, Pager, Pulled
from dq_assets.sources.listing import patterns_of

# Less usual names for a page's number, and for the records to skip. Names such as `start` and `from` may be filters.
OTHER_PAGE_PARAMS = ["pageNumber", "page_number"]
OTHER_OFFSET_PARAMS = ["skip", "startIndex"]


def pull_day(
    root: Path, contract: Contract, day: date, folder: Path, progress: Callable[[str], None], most: int = 0
) -> Pulled:
    """`most` is the largest count of records that another day's pull had.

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
            try:
                _fetch_rest(source, client, state, folder, progress)
            except Refused as error:
                # A cursor does not last for ever. If the one that was saved has gone, the pull starts over.
                if state is fresh or state.pages > state.resumed_after or error.status in (401, 403):
                    raise
                _fetch_rest(source, client, state := fresh, folder, progress)
            _refuse_page_zero(source, client, first, state, folder)
            if not source.single_page:
                _refuse_hidden_pages(client, first, state, folder, most, grows=not contract.of_snapshots)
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


def _fetch_rest(source: Source, client: Client, state: Pulled, folder: Path, progress: Callable[[str], None]) -> None:
    pager = Pager(source, client, state)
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


def _refuse_page_zero(source: Source, client: Client, first: httpx.URL, state: Pulled, folder: Path) -> None:
    """An API that counts from 0 would lose its first page in silence. Others refuse page 0, or give another again."""
    if not source.page or source.page.start is not None or state.total is not None:
        return
    if _unfetched(client.records_if_any(first.copy_set_param(source.page.param, 0)), folder):
        raise NotWhole(
            f"The API's page 0 has records that its other pages lack, so it counts from 0. Nothing landed. "
            f"In `source`, write `page: {{param: {source.page.param}, start: 0}}`."
        )


def _refuse_hidden_pages(client: Client, first: httpx.URL, state: Pulled, folder: Path, most: int, grows: bool) -> None:
    """An API may page without a hint. It shows that by answering the usual parameters, or by its count of records.

    `most` is the largest count of another day. Unless the feed `grows`, that count again is no sign.
    """
    count = state.fetched
    if not state.unproven or count < min(USUAL_PAGE_SIZES):
        return
    probes = [("page", "page", 2), ("offset", "offset", count)]
    # A page that is smaller than another day's was not cut off at a size of the API's own.
    if count >= most:
        probes += [("page", param, 2) for param in OTHER_PAGE_PARAMS]
        probes += [("offset", param, count) for param in OTHER_OFFSET_PARAMS]
    for key, param, value in (probe for probe in probes if probe[1] not in first.params or probe[0] == probe[1]):
        records = client.records_if_any(first.copy_set_param(param, value))
        # An API that ignores the parameter gives the first page again, perhaps with a few records that are new.
        if 2 * len(_unfetched(records, folder)) > len(records):
            raise NotWhole(
                f"The API gave {count:,} records and no sign of more, but it has others at `{param}={value}`."
                f" Nothing landed. In `source`, write `{key}: {{param: {param}}}`. If those are not wanted, set"
                " `single_page: true`."
            )
    advice = "Nothing landed. Set `next`, `cursor`, `page` or `offset` in `source`"
    otherwise = "If the API always gives a whole day in one page, set `single_page: true`."
    if count == most and grows:
        raise NotWhole(
            f"The API gave {count:,} records in one page, as it did for another day, and has never given more. That"
            f" looks like its page size, so that day may be short too. {advice}, and pull both again. {otherwise}"
        )
    if count >= most and _is_round(count):
        raise NotWhole(
            f"The API gave exactly {count:,} records in one page, with no word on whether more follow, and has never"
            f" given more. That looks like its page size. {advice}, or `total`. {otherwise}"
        )


def _is_round(count: int) -> bool:
    """Whether a person might have chosen it as a limit, as with 30, 150, 256, 999 and 3,000."""
    if count < 100:
        # A small feed would soon meet a 40, a 64 or a 75 by chance.
        return count in USUAL_PAGE_SIZES or count == 30
    digits = str(count).rstrip("0")
    plain = len(digits) == 1 or digits in ("15", "25", "75") or (len(digits) == 2 and count % 100 == 0)
    return plain or count.bit_count() == 1 or set(str(count)) == {"9"}


def _unfetched(records: list[bytes], folder: Path) -> set[bytes]:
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
    rows = state.fetched if state.total is None else state.total
    _save(folder / "manifest.json", {"files": [{"name": name, "rows": rows, "bytes": state.size, "sha256": digest}]})
    # An earlier pull's manifest must not vouch for the new file.
    manifest.unlink(missing_ok=True)
    locations.put_whole(folder / "records.jsonl", locations.locate(root, parent + slash + name))
    locations.put_whole(folder / "manifest.json", manifest)
