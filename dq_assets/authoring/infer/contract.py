"""`infer_contract`: the samples' contents, and what their paths say about where the feed lands."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets.authoring.folder import Series, find_series, is_manifest
from dq_assets.authoring.infer.learned import Study
from dq_assets.authoring.infer.members import find_members
from dq_assets.authoring.infer.study import study_samples
from dq_assets.authoring.infer.wrapped import Opener, opening
from dq_assets.authoring.infer.write import contract_text
from dq_assets.authoring.table import RECENT_DAYS
from dq_assets.authoring.yaml_text import flow
from dq_assets.contract import parse_contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.file_names import shown_name
from dq_assets.readers import Source
from dq_assets.readers.bundles import some_names
from dq_assets.scratch import temporary_folder
from dq_assets.strict import WEEKDAYS


@dataclass(frozen=True)
class Inferred:
    feed: str
    study: Study
    # The keys of `delivery` that say where and when the files arrive.
    landing: dict[str, Any]

    @property
    def text(self) -> str:
        return contract_text(self.feed, self.study, self.landing)

    @property
    def doubts(self) -> list[str]:
        return self.study.doubts


def infer_contract(feed: str, files: list[Path], root: Path, stated: dict[str, Any] | None = None) -> Inferred:
    """Samples that lie in the project at `root`, and are named by day, are taken to lie where the feed lands."""
    for path in files:
        if not path.is_file():
            advice = " Name the files in it, or give the folder to `dq init`." if path.is_dir() else ""
            raise DqError(f"{path} is not a file.{advice}")
    named = {relative(path, root): path for path in files}
    named = {name: path for name, path in named.items() if not is_manifest(path.name)} or named
    found = find_series(list(named))
    days = {name: day for series in found for name, day in series.days.items()}
    landing: dict[str, Any] = {"manifest": "none"}
    if len(found) == 1 and len(days) == len(named) and not found[0].pattern.startswith("../"):
        landing = landing_of(feed, found[0], root)
    sources = {Source(name, path): days.get(name) for name, path in named.items()}
    check_settings(feed, stated or {})
    with opening(root, stated or {}) as opener:
        member = _member_for(feed, opener, sources) if any(map(opener.is_bundle, sources)) else None
        inferred = infer_opened(feed, opener, sources, member, landing)
    inferred.doubts[:0] = [rivalry(series) for series in found if series.rival and "files" in landing]
    return inferred


def _member_for(feed: str, opener: Opener, bundles: dict[Source, date | None]) -> str:
    """The bundles' one table, or the one that has the feed's name."""
    patterns, _ = find_members(opener, bundles)
    named = [pattern for pattern in patterns if Series(pattern, {}).name == feed.lower()] or patterns
    if len(named) != 1:
        found = f"several tables: {some_names(patterns)}" if patterns else "no table that can be read"
        raise DqError(f"The samples are bundles of {found}. Name this feed's with --member.")
    return named[0]


def infer_opened(
    feed: str, opener: Opener, days: dict[Source, date | None], member: str | None, landing: dict[str, Any]
) -> Inferred:
    """From what a feed with that `member` would read in the samples."""
    tables = {table: day for source, day in days.items() for table in opener.tables(source, member, day)}
    if not tables:
        problems = (opener.problems[source] for source in days if source in opener.problems)
        raise DqError(next(problems, f"No sample has a member that matches `{member}`."))
    settings, said = opener.settings(member, days)
    inferred = infer_from(feed, tables, landing | settings, opener.stated)
    if member and not opener.member:
        said.insert(0, f"The files are bundles, and `member: {flow(member)}` is a guess at this table's files in them.")
    inferred.doubts[:0] = said
    return inferred


def infer_from(feed: str, days: dict[Source, date | None], landing: dict[str, Any], stated: dict[str, Any]) -> Inferred:
    check_settings(feed, stated)
    with duck.machine_limits(), temporary_folder() as scratch, duck.connect() as connection:
        duck.configure(connection, scratch, os.environ.get("DQ_MEMORY_LIMIT") or duck.DEFAULT_MEMORY_LIMIT, "UTC")
        study = study_samples(connection, days, scratch, stated)
    recent = sorted({day for day in days.values() if day})[-RECENT_DAYS:]
    inferred = Inferred(feed, study, landing | _weekdays(recent))
    parse_contract(inferred.text, "the inferred contract")
    return inferred


def check_settings(feed: str, stated: dict[str, Any]) -> None:
    """The name and the options, judged as a contract's would be, before any file is read."""
    try:
        parse_contract(flow({"name": feed, "delivery": stated, "columns": {"a": "string"}}), "")
    except DqError as error:
        raise DqError(str(error).replace(":1: delivery.", "--").replace(":1: ", "--")) from None


def relative(path: Path, root: Path) -> str:
    return shown_name(Path(os.path.relpath(path, root)))


def landing_of(feed: str, series: Series, root: Path, prefix: str = "") -> dict[str, Any]:
    """`files` and `manifest`, each left out where it is the default. `prefix` is the URL of a remote folder."""
    if prefix:
        return {"files": prefix + series.pattern, "manifest": "none"}
    usual = DayPattern(f"landing/{feed}/{{day}}/*")
    keys = {} if all(usual.day_of(path) for path in series.days) else {"files": series.pattern}
    has_manifests = any((root / f"manifests/{feed}/{day}.json").is_file() for day in series.days.values())
    return keys if has_manifests else keys | {"manifest": "none"}


def rivalry(series: Series) -> str:
    return f"The names fit both {series.pattern} and {series.rival}. The first is a guess: check `delivery.files`."


def _weekdays(days: Collection[date]) -> dict[str, Any]:
    """Only if the samples have every one of their weekdays for two weeks or more, so that no gap is chance."""
    seen = {day.weekday() for day in days}
    span = (max(days) - min(days)).days + 1 if days else 0
    if span < 12 or len(seen) == len(WEEKDAYS) or len(days) < max(2 * len(seen), 0.85 * span * len(seen) / 7):
        return {}
    return {"weekdays": [WEEKDAYS[index][:3] for index in sorted(seen)]}
