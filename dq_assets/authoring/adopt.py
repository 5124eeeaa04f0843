"""A project set up around daily files that exist already. The files stay where they are."""

import os
import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dq_assets.authoring.folder import Series, files_under, find_series, is_data, is_manifest
from dq_assets.authoring.infer.contract import Inferred, infer_from, landing_of, relative, rivalry
from dq_assets.authoring.infer.samples import open_sample
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.readers import Source

SAMPLE_DAYS = 28
SAMPLE_BYTES = 200 << 20


@dataclass(frozen=True)
class Adopted:
    feed: str
    series: Series
    inferred: Inferred


def adopt(root: Path, folder: Path, name: str | None, stated: dict[str, Any]) -> tuple[list[Adopted], list[str]]:
    """A feed for each series of daily files in `folder`, and words on those that are left out. Writes nothing."""
    paths = [relative(path, root) for path in files_under(folder)]
    # Only the part of a path below the folder says what kind of file it is.
    inside = len(relative(folder, root)) if folder != root else 0
    manifests = find_series([path for path in paths if is_manifest(path[inside:])])
    feeds, left_out = _feeds(root, find_series([path for path in paths if is_data(path[inside:])]), stated)
    adopted: list[Adopted] = []
    for series in feeds:
        wanted = (not adopted and name) or series.name or _identifier(folder.resolve().name)
        feed = wanted if wanted not in [other.feed for other in adopted] else f"{wanted}_{len(adopted) + 1}"
        landing = landing_of(feed, series, root)
        if landing.get("manifest") and (pattern := _manifest_of(series, manifests, alone=len(feeds) == 1)):
            landing["manifest"] = pattern
        inferred = infer_from(feed, _samples(root, series), landing, stated)
        doubts = [rivalry(series)] * bool(series.rival) + inferred.doubts
        adopted.append(Adopted(feed, series, Inferred(inferred.text, doubts)))
    return adopted, left_out


def _feeds(root: Path, found: list[Series], stated: dict[str, Any]) -> tuple[list[Series], list[str]]:
    """Series with the same columns are one feed if they share the day's folder, and copies if they share days."""
    feeds: list[tuple[Series, frozenset[str]]] = []
    left_out = []
    with TemporaryDirectory(prefix="dq-") as scratch, duck.connect() as connection:
        for series in found:
            size = plural(len(series.days), "file")
            if feeds and len(set(series.days.values())) == 1 < len(set(feeds[0][0].days.values())):
                left_out.append(f"Left out {series.pattern} ({size}): one day is no series.")
                continue
            try:
                header = _newest_header(connection, root, series, Path(scratch), stated)
            except DqError as error:
                if series is found[-1] and not feeds:
                    raise
                left_out.append(f"Left out {series.pattern} ({size}): {error}")
                continue
            twin = next((index for index, (_, columns) in enumerate(feeds) if columns == header), None)
            if twin is not None and (both := _joined(feeds[twin][0], series)):
                feeds[twin] = (both, header)
            elif twin is not None and _is_a_remnant(series, feeds[twin][0]):
                left_out.append(f"Left out {series.pattern} ({size}): they look like {feeds[twin][0].pattern} again.")
            else:
                feeds.append((series, header))
    return [series for series, _ in feeds], left_out


def _newest_header(
    connection: duck.Connection, root: Path, series: Series, scratch: Path, stated: dict[str, Any]
) -> frozenset[str]:
    """The newest file may be empty, or still being written."""
    problem = DqError(f"The files at {series.pattern} are empty, so there is nothing to infer from.")
    for path in sorted(series.days, key=lambda path: (series.days[path], path), reverse=True)[:SAMPLE_DAYS]:
        try:
            if header := open_sample(connection, _source(root, path), scratch, stated).header:
                return frozenset(header)
        except DqError as error:
            problem = error
    raise problem


def _joined(first: Series, second: Series) -> Series | None:
    """One series for `{day}/web.csv` and `{day}/ios.csv`, or for `{day}.csv` and `{day}.csv.gz`."""
    folder, _, file = first.pattern.rpartition("/")
    ending = Path(file).suffix if Path(file).suffix == Path(second.pattern).suffix else ""
    if "{day" in folder and folder == second.pattern.rpartition("/")[0]:
        return Series(f"{folder}/*{ending}", first.days | second.days, first.rival)
    shorter, longer = sorted([first.pattern, second.pattern], key=len)
    if longer.startswith(shorter.removesuffix("*")) and not set(first.days.values()) & set(second.days.values()):
        return Series(shorter.removesuffix("*") + "*", first.days | second.days, first.rival)
    return None


def _is_a_remnant(series: Series, main: Series) -> bool:
    """A few of its days over again, as in a folder of redeliveries."""
    return set(series.days.values()) <= set(main.days.values()) and 2 * len(series.days) < len(main.days)


def _manifest_of(series: Series, manifests: list[Series], alone: bool) -> str | None:
    days = set(series.days.values())
    for manifest in manifests:
        beside = manifest.pattern.partition("{")[0] == series.pattern.partition("{")[0]
        related = alone or (beside and series.pattern.endswith("/*")) or series.name in manifest.pattern
        unambiguous = all(DayPattern(manifest.pattern).day_of(path) is None for path in series.days)
        if related and unambiguous and len(days & set(manifest.days.values())) >= 0.9 * len(days):
            return manifest.pattern
    return None


def _samples(root: Path, series: Series) -> dict[Source, date | None]:
    """The newest days. Two are always taken, since one cannot tell events from snapshots."""
    chosen: dict[Source, date | None] = {}
    for count, day in enumerate(sorted(set(series.days.values()), reverse=True)[:SAMPLE_DAYS]):
        if count >= 2 and sum(source.path.stat().st_size for source in chosen) > SAMPLE_BYTES:
            break
        chosen |= {_source(root, path): day for path, own in series.days.items() if own == day}
    return chosen


def _source(root: Path, name: str) -> Source:
    """`..` is resolved by name, because the project's folder may not exist yet."""
    return Source(name, Path(os.path.normpath(root / name)))


def _identifier(text: str) -> str:
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.sub(r"[^a-z0-9]+", "_", text).lstrip("_0123456789").rstrip("_")[:100] or "feed"
