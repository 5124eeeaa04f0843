"""The folder that `dq init` starts from, on this machine or at a URL."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

from dq_assets import locations
from dq_assets.authoring.folder import files_under, is_searched
from dq_assets.authoring.infer.contract import relative
from dq_assets.errors import DqError
from dq_assets.file_names import shown_name
from dq_assets.locations import Entry
from dq_assets.readers import Source


class LocalDrop:
    """Its files are named by their paths from the project."""

    # What makes a contract's pattern of a pattern over the names.
    prefix = ""

    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self.title = root, folder.resolve().name
        # Only the part of a path below the folder says what kind of file it is.
        inside = len(relative(folder, root)) if folder != root else 0
        self.below = {(name := relative(path, root)): name[inside:] for path in files_under(folder)}

    def size(self, name: str) -> int:
        return self.source(name).path.stat().st_size

    def source(self, name: str) -> Source:
        """`..` is resolved by name, because the project's folder may not exist yet."""
        return Source(name, Path(os.path.normpath(self._root / name)))


class RemoteDrop:
    """Its files are named by their paths within it, and only those that are read are fetched."""

    def __init__(self, url: str, scratch: Path) -> None:
        folder, self._scratch = locations.locate(Path(), locations.normal(url)), scratch
        self.prefix, self.title = url.rstrip("/") + "/", folder.name
        self._entries = {shown_name(entry.path.relative_to(folder)): entry for entry in _files_under(folder)}
        if not self._entries:
            raise DqError(f"{folder} has no files, or is no folder. A path in the home folder starts with `/~/`.")
        self.below = {name: name for name in sorted(self._entries)}
        self._fetched: dict[str, Source] = {}

    def size(self, name: str) -> int:
        return self._entries[name].size

    def source(self, name: str) -> Source:
        if name not in self._fetched:
            entry = self._entries[name]
            copy = locations.local_copy(entry.path, Path(mkdtemp(dir=self._scratch)))
            os.utime(copy, (entry.modified or 0,) * 2)
            self._fetched[name] = Source(name, copy)
        return self._fetched[name]


Drop = LocalDrop | RemoteDrop


def _files_under(folder: Path) -> Iterator[Entry]:
    for entry in locations.entries_in(folder, lambda name: not name.startswith((".", "~$"))):
        if entry.kind == "folder":
            yield from _files_under(entry.path) if is_searched(entry.path.name) else ()
        elif (found := locations.entry_at(entry.path) if entry.kind == "link" else entry) and found.kind == "file":
            yield found
