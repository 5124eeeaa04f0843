"""Why a day that has begun to land is not ready. Each function gives a sentence, or None if that is no reason."""

from fnmatch import fnmatchcase
from pathlib import Path

from dq_assets.contract import Contract
from dq_assets.file_names import PART_OF, in_order, shown_name, uncounted
from dq_assets.findings import plural
from dq_assets.locations import Entry
from dq_assets.sources.listing import Listing
from dq_assets.sources.sidecars import Sidecars


def for_manifest(manifest: str, files: int) -> str | None:
    if not files:
        return None
    return (
        f"{plural(files, 'file')} landed, but the manifest {manifest} has not. "
        "If this producer sends none, set `manifest: none` under `delivery`."
    )


def for_sidecars(contract: Contract, sidecars: Sidecars, names: list[str]) -> str | None:
    counted = names[-1:] if contract.delivery.later_files == "replace" else names
    if not (lacking := [name for name in counted if name in sidecars.lacking]):
        return None
    others = f" (and {len(lacking) - 1:,} more)" if lacking[1:] else ""
    return (
        f"Each file comes with its own marker, and the day waits for {sidecars.lacking[lacking[0]]}{others}. "
        f"If {lacking[0]} is whole, ask for its marker or write it. If it was given up, remove it."
    )


def announced(contract: Contract, sidecars: Sidecars, listing: Listing, glob: str) -> list[str]:
    """The names of the feed's files of which only the marker has come."""
    there = {entry.path.name for entry in listing.matches}
    absent = (name for name in sidecars.announced if fnmatchcase(name, glob) and name not in there)
    return [name for name in absent if not contract.delivery.ignores(name)]


def for_files(contract: Contract, names: list[str], files: dict[str, Path]) -> str | None:
    """Under `later_files: replace`, a marker may outlast the file that a later one has replaced."""
    if contract.delivery.later_files == "replace":
        last = list(in_order({name: Path(name) for name in [*names, *(path.name for path in files.values())]}))[-1:]
        names = [name for name in last if name in names]
    if not names:
        return None
    return f"The marker of {names[0]} has come, but that file has not. Ask for it, or remove its marker."


def for_parts(entries: dict[str, Entry]) -> str | None:
    """Names such as `part3of8.csv` say how many files the day has. An empty CSV file has not been written yet."""
    found: dict[tuple[str, int], set[int]] = {}
    for name, entry in entries.items():
        if part := PART_OF.search(name):
            # Whatever else is numbered in a name, such as a time, may differ from part to part.
            series = found.setdefault((uncounted(name[: part.start()]), int(part[2])), set())
            series |= {int(part[1])} if entry.size or ".csv" not in name.lower() else set()
    for (_, total), numbers in found.items():
        first = 0 if 0 in numbers else 1
        if lacking := next((f"{n:,}" for n in range(first, first + total) if n not in numbers), None):
            return (
                f"The files' names count {plural(total, 'part')}, and part {lacking} is missing or empty."
                " If it will not come, take the count out of the other names."
            )
    return None


def for_uploads(uploads: list[Entry], folder: Path) -> str | None:
    if not uploads:
        return None
    first = min(shown_name(upload.path.relative_to(folder)) for upload in uploads)
    others = f" (and {len(uploads) - 1:,} more)" if len(uploads) > 1 else ""
    return (
        f"The day waits for an unfinished upload, {first}{others}. "
        "If it was given up, ask for the file again or remove what is left of it. "
        "If it is whole, rename it, or spell its leading dot or its ending in `delivery.files`."
    )
