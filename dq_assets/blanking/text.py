"""Which way a text file is blanked, and the way for one that the readers cannot read."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from dq_assets.blanking.delimited import blank_delimited
from dq_assets.blanking.job import Job, Piece
from dq_assets.blanking.json_records import blank_json, blank_json_lines
from dq_assets.blanking.plain_csv import blank_plain_csv
from dq_assets.blanking.proof import Proof
from dq_assets.blanking.text_file import TextFile, in_place_of, parts_of
from dq_assets.readers.bundles import is_in_litter
from dq_assets.readers.formats import stated_format, text_format
from dq_assets.readers.text import decode


def blank_text(job: Job, piece: Piece) -> Path | None:
    delivery = job.contract.delivery
    file = TextFile.of(piece.path, delivery.encoding if piece.own else "utf-8")
    found = file.lines_with_values(job.search)
    if file.is_binary and not is_in_litter(piece.name):
        job.say(piece.name, "is no text or table, so it may have a value that could not be found.")
    if not piece.own:
        job.left(piece, found)
        return None
    if not (found or job.erased(piece)):
        return None
    if plain := blank_plain_csv(job, piece, file, found):
        return plain
    proof = Proof(job, piece)
    if proof.unreadable:
        return _overwrite(job, piece, file, found, proof)
    text = decode(piece.path, delivery.encoding, job.engine.folder())
    form = text_format(text, stated_format(delivery, piece.name))
    if form == "csv":
        return blank_delimited(job, piece, file, text, found, proof)
    if form == "json" or delivery.records:
        return blank_json(job, piece, file, proof)
    return blank_json_lines(job, piece, file, found, proof)


def _overwrite(job: Job, piece: Piece, file: TextFile, found: set[int], proof: Proof) -> Path | None:
    """Empty the lines, so that they give no rows once the file can be read. If they were its fault, they keep that."""
    delivery = job.contract.delivery
    quote = delivery.quote if delivery.quote not in (None, "none") else '"'
    signs = re.escape(f"{quote}{delivery.delimiter or ''}{delivery.escape or ''}" + '"\\,;|\t[]{}:<> \0')
    with file.open() as stream:
        start = parts_of(stream.read(4096))[1]
    # Lines that were read under an earlier contract. In a JSON document their numbers were those of records.
    if not (delivery.records or re.match(r"\s*(\[\s*[{[n]|\{\s*\n)", start)):
        found = found | job.erased(piece)

    def emptied(text: str) -> str:
        return str(quote) * (text.count(str(quote)) % 2)

    def undecodable(text: str) -> str:
        return emptied(text) + _bad_byte(text, file.failed)

    def masked(text: str) -> str:
        return re.sub(f"[^0{signs}]", "x", re.sub("[0-9]", "0", text)) + _bad_byte(text, file.failed)

    return proof.best(_edited(file, job.new_path(), found, edit) for edit in (emptied, undecodable, masked))


def _edited(file: TextFile, target: Path, numbers: Collection[int], edit: Callable[[str], str]) -> Path:
    with file.create(target) as out:
        for first, lines in file.batches():
            for number, line in enumerate(lines, first):
                out.write(in_place_of(line, edit(parts_of(line)[1])) if number in numbers else line)
    if file.codec.startswith(("utf-16", "utf-32")):
        _keep_cut(file, target)
    return target


def _keep_cut(file: TextFile, target: Path) -> None:
    """A file that was cut within a character ends within one again."""
    unit = len("x".encode(file.codec))
    if rest := file.path.stat().st_size % unit:
        with target.open("r+b") as out:
            out.truncate(target.stat().st_size - unit + rest)


def _bad_byte(text: str, encoding: str | None) -> str:
    """A byte that is not in `encoding`, if the line has one."""

    def fails(line: str) -> bool:
        return encoding is not None and "\ufffd" in line.encode("latin-1").decode(encoding, "replace")

    return next((sign for sign in map(chr, range(255, 127, -1)) if fails(sign + "\n")), "") if fails(text) else ""
