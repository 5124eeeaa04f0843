"""Taking a file's layers off, down to its tables, and putting them back around those that changed."""

import filecmp
from dataclasses import replace
from pathlib import Path

from dq_assets.blanking.bundles import blank_tar, blank_zip
from dq_assets.blanking.compression import compress, decompress
from dq_assets.blanking.job import Job, Piece
from dq_assets.blanking.text import blank_text
from dq_assets.errors import DqError
from dq_assets.readers.bundles import TAR_MAGIC
from dq_assets.readers.formats import is_parquet, refuse_other_formats, stated_format
from dq_assets.readers.model import Unreadable
from dq_assets.readers.pgp import is_encrypted
from dq_assets.readers.unpack import first_bytes, is_workbook, packing

# The readers open six at most: a member that is packed and encrypted, in a bundle that is so too.
MOST_LAYERS = 8


def blank_file(job: Job) -> Path | None:
    source = job.source
    if job.search.has(source.name):
        job.say(source.name, "has a value in its name.")
    rewritten = _blank(job, Piece(source.name, source.path))
    for name, lines in job.lines.items():
        if lines and name not in job.tables and f"{name}/".startswith(f"{source.name}/"):
            job.say(name, "was not opened, so its records were not erased.")
    if rewritten and rewritten not in job.tables.values():
        _verify(job, rewritten)
    return rewritten


def _verify(job: Job, rewritten: Path) -> None:
    """The gate must find in the new file exactly the tables that were proved, since the old one is about to go."""
    if (contents := job.opened(rewritten)) is None:
        sound = job.refused
    else:
        names = ["/".join(filter(None, [job.source.name, table.member])) for table in contents.tables]
        sound = all(
            name not in job.tables or filecmp.cmp(table.plain, job.tables[name], shallow=False)
            for name, table in zip(names, contents.tables, strict=True)
        )
    if not sound:
        raise DqError(f"{job.search.masked(job.source.name)} would not open as it did after a rewrite, so it was left.")


def _blank(job: Job, piece: Piece) -> Path | None:
    """The piece's new bytes, or None if it stays as it is."""
    try:
        if piece.depth > MOST_LAYERS:
            raise Unreadable(f"is packed more than {MOST_LAYERS} times.")
        return _by_kind(job, piece)
    except Unreadable as reason:
        job.cannot_search(piece, reason)
        return None


def _by_kind(job: Job, piece: Piece) -> Path | None:
    start, inner = first_bytes(piece.path, 512), replace(piece, depth=piece.depth + 1)
    kind = packing(start)
    if is_encrypted(piece.path):
        plain = job.keyring.decrypt(piece.path, job.new_path(), job.allowance(piece))
        changed = _blank(job, replace(inner, path=plain))
        return changed and job.keyring.encrypt_like(piece.path, changed, job.new_path())
    if kind and kind != "zip":
        return _blank_compressed(job, piece, kind)
    if kind and not is_workbook(piece.path):
        return blank_zip(job, piece, _blank)
    if not kind and TAR_MAGIC.match(start):
        return blank_tar(job, piece, _blank)
    refuse_other_formats(start)
    # These are imported here, so that other formats do not pay for calamine and pyarrow.
    if kind:
        from dq_assets.blanking.workbook import blank_workbook

        changed = blank_workbook(job, piece)
    elif is_parquet(piece.path, stated_format(job.contract.delivery, piece.name)):
        from dq_assets.blanking.parquet import blank_parquet

        changed = blank_parquet(job, piece)
    else:
        changed = blank_text(job, piece)
    if piece.own:
        job.tables[piece.name] = changed or piece.path
    return changed


def _blank_compressed(job: Job, piece: Piece, kind: str) -> Path | None:
    unpacked = decompress(piece.path, kind, job.new_path(), job.allowance(piece))
    changed = _blank(job, replace(piece, path=unpacked.path, depth=piece.depth + 1))
    labelled = job.search.has(unpacked.label)
    if changed or (labelled and piece.own):
        return compress(changed or unpacked.path, kind, job.new_path(), cut=not unpacked.whole)
    if labelled:
        job.say(piece.name, "still has a value in the name that gzip stored.")
    if unpacked.unread:
        job.say(piece.name, f"is a cut or corrupt {kind} file, so its end could not be searched and may have a value.")
    return None
