"""Holding opened files to a manifest, which may describe the delivered files, what is inside them, or both."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from dq_assets.contract import Contract
from dq_assets.findings import Finding
from dq_assets.readers import Reading
from dq_assets.sources.contents import member_names, plaintext_name
from dq_assets.sources.manifest import Manifest, compare, hash_of
from dq_assets.sources.manifest_sums import Total, Totals
from dq_assets.steps.submission import Opened


def compare_opened(
    contract: Contract,
    manifest: Manifest,
    reading: Reading,
    opened: Sequence[Opened],
    totals_at: Callable[[int], Totals],
) -> Finding:
    """An entry's `bytes` and hashes are those of the thing that it names. Its `rows` and `sums` are this feed's."""
    listed = {unicodedata.normalize("NFC", name): name for name in manifest.names}
    # For each thing that is compared: its bytes, and the files whose rows are its own.
    paths: dict[str, Path] = {}
    tables: dict[str, list[str]] = {}
    others: set[str] = set()
    for each in opened:
        name, own = each.file.name, [table.name for table in each.tables]
        things = {name: (each.path, own)}
        if each.contents:
            things.setdefault(plaintext_name(name), (each.contents.decrypted, own))
        found = {listed[key]: thing for text, thing in things.items() if (key := _composed(text)) in listed}
        members = each.contents.members if each.contents else []
        named = {member: spellings for member in members if (spellings := _spellings(name, member, listed))}
        others.update(*named.values())
        whole = bool(found)
        for table, content in zip(own, each.contents.tables if each.contents else [], strict=True):
            # A manifest of members that leaves one out has not vouched for it.
            for spelling in named.get(content.member or "", [] if whole or not named else [table]):
                found[spelling] = content.original, [table]
        # A file that could not be opened may have any of the listed members, so it is no stranger.
        for text, (path, files) in (found or ({name: things[name]} if each.contents else {})).items():
            paths[text], tables[text] = path, [*tables.get(text, []), *files]
    known = all(each.contents for each in opened)
    entries = [e for e in manifest.entries if e.name in paths or (known and e.name not in others)]

    def summed(counts: Mapping[str, int]) -> dict[str, int]:
        whole = {name: files for name, files in tables.items() if files and reading.rows.keys() >= set(files)}
        return dict(counts) | {name: sum(counts.get(file, 0) for file in files) for name, files in whole.items()}

    def summed_totals(position: int) -> Totals:
        if (totals := totals_at(position)) is None:
            return None
        parts = {name: [totals[file] for file in files if file in totals] for name, files in tables.items()}
        return totals | {name: _added(part) for name, part in parts.items() if part}

    counted = replace(
        reading,
        rows=summed(reading.rows),
        header_rows=summed(reading.header_rows),
        empty_rows=summed(reading.empty_rows),
        loaded={n: reading.loaded[own[0]] for n, own in tables.items() if len(own) == 1 and own[0] in reading.loaded},
    )
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    return compare(
        contract,
        replace(manifest, entries=entries),
        counted,
        sizes,
        lambda name, algorithm: hash_of(paths[name], algorithm),
        summed_totals,
    )


def _added(totals: list[Total]) -> Total:
    return totals[0]._replace(value=sum((t.value for t in totals), Decimal(0)), unread=sum(t.unread for t in totals))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _spellings(bundle: str, member: str, listed: Mapping[str, str]) -> list[str]:
    """The manifest's name for a member, if it has one."""
    return [listed[way] for way in map(_composed, member_names(bundle, member)) if way in listed][:1]
