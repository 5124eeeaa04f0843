"""Finding what a producer has landed. Nothing here changes or opens a data file."""

import errno
import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.sources import manifest as manifests

# Markers and the litter of file managers and spreadsheets, which hold no rows.
_NOT_DATA = re.compile(r"(\.|~\$).*|_SUCCESS|Thumbs\.db|desktop\.ini|__MACOSX")


@dataclass(frozen=True)
class Landed:
    # By name relative to the day's folder, in order.
    files: dict[str, Path]
    manifest_name: str | None
    manifest_bytes: bytes | None
    # Whether the producer has said that the day is complete.
    ready: bool

    @property
    def manifest(self) -> manifests.Manifest | None:
        if self.manifest_bytes is None:
            return None
        return manifests.parse_manifest(self.manifest_bytes, self.manifest_name or "")


def days_found(root: Path, contract: Contract) -> list[date]:
    """The days, within the contract's `start` and `end`, that have a file or a manifest."""
    days: set[date | None] = set()
    for text in filter(None, [contract.files_pattern, contract.manifest_pattern]):
        pattern = DayPattern(locations.normal(text))
        days |= set(map(pattern.day_of, locations.matching(root, pattern.any_day)))
    return sorted(day for day in days if day and contract.covers(day))


def find(root: Path, contract: Contract, day: date) -> Landed:
    # The manifest is read first: it lands last, so the files listed after it are at least as new.
    manifest_paths = _matches(root, contract.manifest_pattern, day) if contract.manifest_pattern else []
    manifest_path = next((path for path in reversed(manifest_paths) if path.is_file()), None)
    content = read_manifest(manifest_path) if manifest_path else None

    folder = locations.locate(root, _folder(DayPattern(locations.normal(contract.files_pattern)).on(day)))
    paths = {file for match in _matches(root, contract.files_pattern, day) for file in _data_files(match)}
    if manifest_path and content is not None:
        listed = (folder / name for name in manifests.parse_manifest(content, manifest_path.name).names)
        paths |= {path for path in listed if path not in paths and _is_file(path)}
    files = {shown_name(path.relative_to(folder)): path for path in paths - set(manifest_paths)}
    ready = content is not None if contract.manifest_pattern else bool(files)
    return Landed(in_order(files), manifest_path.name if manifest_path else None, content, ready)


def read_manifest(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(manifests.MAX_BYTES + 1)


def shown_name(path: Path) -> str:
    """A name that can be stored and printed, even where its bytes are not UTF-8."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def in_order(files: dict[str, Path]) -> dict[str, Path]:
    """`part-2` comes before `part-10`."""

    def natural(name: str) -> tuple[str, str]:
        return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name

    return {name: files[name] for name in sorted(files, key=natural)}


def _matches(root: Path, text: str, day: date) -> list[Path]:
    pattern = DayPattern(locations.normal(text))
    found = locations.matching(root, pattern.on(day))
    # With `{day:%-d}*`, the first of the month also matches the tenth.
    return [locations.locate(root, path) for path in found if pattern.day_of(path) == day]


def _folder(pattern: str) -> str:
    """The deepest folder of a glob that has no wildcard."""
    return "".join(re.split(r"[*?[]", pattern)[0].rpartition("/")[:2])


def _is_file(path: Path) -> bool:
    """A manifest may list a name that is too long for the file system."""
    try:
        return path.is_file()
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return False


def is_data(path: Path) -> bool:
    return not _NOT_DATA.fullmatch(path.name)


def _data_files(path: Path) -> list[Path]:
    if not is_data(path):
        return []
    if path.is_dir():
        return [file for child in path.iterdir() for file in _data_files(child)]
    return [path] if path.is_file() else []
