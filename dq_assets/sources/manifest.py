"""A producer's manifest: reading it, and holding the day's files to it."""

import codecs
import hashlib
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from dq_assets.contract.model import Contract
from dq_assets.findings import Finding, failed, passed, plural, skipped
from dq_assets.quotes import Piece
from dq_assets.readers import Reading, limits
from dq_assets.readers.text import marked_encoding
from dq_assets.sources.manifest_formats import Entry, NotAManifest, read_entries
from dq_assets.sources.manifest_sums import Problem, Stated, Totals, sum_problems

MAX_BYTES = 16 * limits.MIB
SHOWN_PROBLEMS = 5
# The first line of the manifest that is made of the data files' own checksum files.
GATHERED = b"# Gathered from one checksum file for each data file\n"


@dataclass(frozen=True)
class Manifest:
    # Those whose names stay inside the day's folder.
    entries: list[Entry] = field(default_factory=list)
    # False for a marker such as `_SUCCESS`, which only says that the day is ready.
    lists_files: bool = True
    problem: str | None = None
    # It is empty or cut off, so it is probably still being written.
    unfinished: bool = False
    # Each entry came with its own file, so together they do not say which files the day has.
    gathered: bool = False

    @cached_property
    def by_name(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in self.entries}

    @property
    def names(self) -> list[str]:
        return list(self.by_name)


def parse_manifest(content: bytes, name: str) -> Manifest:
    """Never raises: whatever is wrong becomes `problem`."""
    if PurePosixPath(name).name == "_SUCCESS":
        return Manifest(lists_files=False)
    try:
        entries = read_entries(_text(content), name)
    except NotAManifest as problem:
        if re.search(r"(?i)(^|[._-])(success|done|ready|ok)$", name) and content.lstrip()[:1] != b"{":
            return Manifest(lists_files=False)
        words = f"The manifest {name} {problem}. Ask for it again.".encode(errors="backslashreplace").decode()
        return Manifest(problem=words, unfinished=problem.unfinished)
    safe = [replace(entry, name=inside) for entry in entries if (inside := _inside(entry.name))]
    if unsafe := [entry.name for entry in entries if not _inside(entry.name)]:
        return Manifest(
            safe,
            problem=f"The manifest names {unsafe[0][:200]!r}, which is outside the day's folder and was not opened."
            " Ask for a manifest with names relative to that folder.",
        )
    gathered = content.startswith(GATHERED)
    return Manifest(safe, lists_files=not gathered, gathered=gathered)


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise NotAManifest(f"is larger than {limits.size(MAX_BYTES)}, which is the limit")
    try:
        text = codecs.getincrementaldecoder(marked_encoding(content) or "utf-8")().decode(content).lstrip("\ufeff")
    except UnicodeError:
        raise NotAManifest("is not UTF-8 text") from None
    if not text.strip():
        raise NotAManifest("is empty", unfinished=True)
    return text


def _inside(name: str) -> str | None:
    """The name without `./`, unless it could lead out of the day's folder, on Windows too."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or re.search(r"\0|^[A-Za-z]:|://", name):
        return None
    return path.as_posix()


def hash_of(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def compare(
    contract: Contract,
    manifest: Manifest,
    reading: Reading,
    sizes: dict[str, int],
    digest: Callable[[str, str], str],
    totals_at: Callable[[int], Totals],
) -> Finding:
    """The finding, wherever the files were measured. `digest` takes a file's name and an algorithm."""
    if manifest.problem:
        return failed("manifest", manifest.problem)
    if not (manifest.lists_files or manifest.gathered):
        return skipped("manifest", "The marker only says that the day is ready; it lists no files to compare.")
    # macOS stores `ö` as two characters, whatever the manifest has.
    composed = {unicodedata.normalize("NFC", name): name for name in sizes}
    entries = [
        e if e.name in sizes else replace(e, name=composed.get(unicodedata.normalize("NFC", e.name), e.name))
        for e in manifest.entries
    ]
    listed = dict.fromkeys(entry.name for entry in entries)
    problems = [Problem(f"{name} is in the manifest, but was not delivered.") for name in listed if name not in sizes]
    stated: dict[str, dict[str, Stated]] = {}
    for entry in (entry for entry in entries if entry.name in sizes):
        wrong = _wrong_rows(contract, entry, reading) or _wrong_size(entry, sizes[entry.name])
        if wrong := wrong or _wrong_hash(entry, digest):
            problems.append(Problem(wrong))
        elif entry.sums and entry.name in reading.rows:
            stated.setdefault(entry.name, {}).update(entry.sums)
    problems += sum_problems(contract, stated, totals_at)
    unlisted = [name for name in sizes if name not in listed]
    originals = {digest(name, "sha256") for name in listed if name in sizes and unlisted}
    strangers = [name for name in unlisted if not originals or digest(name, "sha256") not in originals]
    if problems or strangers:
        return failure(problems, strangers)
    copies = f" Unlisted copies, whose rows are duplicates: {', '.join(unlisted[:SHOWN_PROBLEMS])}." if unlisted else ""
    return passed("manifest", f"The delivery matches its manifest of {plural(len(listed), 'file')}.{copies}")


def _wrong_rows(contract: Contract, entry: Entry, reading: Reading) -> str | None:
    if entry.rows is None or (rows := reading.rows.get(entry.name)) is None:
        return None
    header = reading.header_rows.get(entry.name, 0) if entry.counts_header else 0
    # A producer may or may not have counted its blank lines and rows of empty cells.
    counts = [rows, rows + reading.empty_rows.get(entry.name, 0)]
    if (footer := contract.delivery.footer) and (file := reading.loaded.get(entry.name)) and file.controls:
        if footer.rows:
            # The trailer's own count is exact, so no lost row can hide behind the lines that are allowed for here.
            counts += range(rows, rows + len(file.other_lines) + 1)
        elif footer.rows_include:
            counts = [rows + len({*footer.rows_include} & {*file.other_lines}) - header]
    if entry.rows - header in counts:
        return None
    included = ", the header included" if header else ""
    return f"{entry.name} has {plural(rows + header, 'row')}{included}; its manifest says {entry.rows:,}."


def _wrong_size(entry: Entry, size: int) -> str | None:
    if entry.size in (None, size):
        return None
    return f"{entry.name} has {plural(size, 'byte')}; its manifest says {entry.size:,}."


def _wrong_hash(entry: Entry, digest: Callable[[str, str], str]) -> str | None:
    for algorithm, stated in entry.hashes.items():
        if (actual := digest(entry.name, algorithm)) != stated:
            shown = 12 if actual[:12] != stated[:12] else None
            return f"{entry.name} has the {algorithm} hash {actual[:shown]}; its manifest says {stated[:shown]}."
    return None


def failure(problems: list[Problem], strangers: Sequence[str] = ()) -> Finding:
    """The finding for those problems, and for files that were delivered and not listed."""
    again = "Ask for the file again." if len(problems) == 1 else "Ask for the files again."
    advice = list(dict.fromkeys(problem.advice or again for problem in problems[:SHOWN_PROBLEMS]))
    if strangers:
        advice.append("Remove what is not listed, or ask for a manifest that lists it.")
    sentences = [problem.sentence for problem in problems]
    sentences += [f"{name} was delivered, but is not in the manifest." for name in strangers]
    rest = len(sentences) - SHOWN_PROBLEMS
    more = [f"There are {rest:,} more differences."] if rest > 0 else []
    said: list[Piece] = [*sentences[:SHOWN_PROBLEMS], *more, *advice]
    return failed("manifest", *[piece for sentence in said for piece in (" ", sentence)][1:])
