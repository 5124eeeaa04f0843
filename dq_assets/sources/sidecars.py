"""Markers and checksums that each speak for one data file, as `part-1.csv.done` and `part-1.csv.md5` do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from dq_assets import locations
from dq_assets.file_names import stem_of
from dq_assets.locations import Entry
from dq_assets.sources.manifest import GATHERED, parse_manifest


@dataclass(frozen=True)
class Sidecars:
    # By the data file's name: its marker, or the name of the marker that it lacks.
    found: dict[str, Entry]
    lacking: dict[str, str]
    # The names of data files of which only the marker has come.
    announced: list[str] = field(default_factory=list)


def sidecars_of(files: dict[str, Entry], markers: list[Entry], glob: str) -> Sidecars | None:
    """None unless a marker is named after a file. `glob` is the name in the manifest's pattern, for this day."""
    by_name = {marker.path.name: marker for marker in markers}
    by_path = {marker.path: marker for marker in markers}
    for base in (str, stem_of):
        bases = {name: base(file.path.name) for name, file in files.items()}
        named = set(bases.values())
        first = next((marker for marker in markers if marker.path.name.rpartition(".")[0] in named), None)
        if first is None:
            continue
        beside = any(file.path.parent == first.path.parent for file in files.values())
        sidecars = Sidecars({}, {})
        for name, file in files.items():
            wanted = bases[name] + first.path.suffix
            marker = by_path.get(file.path.with_name(wanted)) if beside else by_name.get(wanted)
            if not fnmatchcase(wanted, glob):
                # `orders.done` may speak for the whole day. `orders.csv.done` speaks for one file, whatever the glob.
                if base is stem_of or "." not in bases[name]:
                    continue
                marker = locations.entry_at((file if beside else first).path.with_name(wanted), follow_links=False)
            if marker and marker.kind == "file":
                sidecars.found[name] = marker
            elif file.path.name.removesuffix(first.path.suffix) not in named - {file.path.name}:
                sidecars.lacking[name] = wanted
        if base is str:
            owners = (each.path.with_suffix("") for each in markers if each.path.suffix == first.path.suffix)
            sidecars.announced.extend(sorted(path.name for path in owners if path.name not in named))
        return sidecars
    return None


def gathered(sidecars: Sidecars, read: Callable[[Path], bytes]) -> tuple[str, bytes] | None:
    """The name and content of one manifest for all the checksums, or else of the first file that cannot be read.

    None if they are anything but a checksum of one file each.
    """
    lines = []
    for name, marker in sorted(sidecars.found.items()):
        manifest = parse_manifest(content := read(marker.path), marker.path.name)
        if manifest.problem:
            return marker.path.name, content
        if [PurePosixPath(listed).name for listed in manifest.names] != [PurePosixPath(name).name]:
            return None
        if content.lstrip()[:1] in b"{[" or "\n" in name:
            return None
        lines += [f"{digest}  {name}\n" for entry in manifest.entries for digest in entry.hashes.values()]
    return (f"*{marker.path.suffix}", GATHERED + "".join(lines).encode()) if lines else None
