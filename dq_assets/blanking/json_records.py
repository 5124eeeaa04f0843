"""Blanking JSON Lines, and JSON documents whose records are in an array or span lines."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from dq_assets.blanking.job import Job, Piece
from dq_assets.blanking.proof import Proof
from dq_assets.blanking.stand_ins import MALFORMED, Style, stand_in
from dq_assets.blanking.text_file import TextFile, in_place_of, parts_of
from dq_assets.readers import limits
from dq_assets.readers.adding import WAS_ADDED
from dq_assets.readers.envelope import records_inside
from dq_assets.readers.json_array import Cursor, records
from dq_assets.readers.json_lines import BLANK
from dq_assets.readers.json_record import Malformed, Number, parse

_STYLES = (Style.EMPTY, Style.SPELLED, Style.ADDED)


def blank_json_lines(job: Job, piece: Piece, file: TextFile, found: set[int], proof: Proof) -> Path | None:
    erased = job.erased(piece)
    job.left(piece, found - erased)

    def edit(style: Style, _: int, lines: Iterator[str]) -> str:
        line = next(lines, "")
        record = parts_of(line)[1].strip(BLANK)
        # An array whose records were all erased may be taken for a line.
        if not record.replace("null", "").strip("[], "):
            return line
        if style is Style.EMPTY:
            return in_place_of(line, "")
        made_up = _made_up(job, proof, record, style)
        return in_place_of(line, MALFORMED if made_up is None else json.dumps(made_up))

    return proof.best(file.copy(job.new_path(), erased, partial(edit, style)) for style in _STYLES)


def blank_json(job: Job, piece: Piece, file: TextFile, proof: Proof) -> Path | None:
    erased, found = job.erased(piece), set()
    # Where each erased record starts, and its length.
    spans: list[tuple[int, int]] = []

    def search_beside(text: str) -> None:
        if job.search.has(text):
            job.say(piece.name, "still has a value beside its records, which is no row.")

    with file.open() as stream:
        if not (marked := stream.read(1) == "\ufeff"):
            stream.seek(0)
        cursor, path = Cursor(stream), job.contract.delivery.records
        texts = records_inside(cursor, path, [], hear=search_beside) if path else records(cursor)
        placed = ((number, text, cursor.position) for number, text in enumerate(texts, 1))
        while batch := list(islice(placed, 1000)):
            found |= {batch[at][0] for at in job.search.among([text for _, text, _ in batch])}
            spans += [(marked + end - len(text), len(text)) for number, text, end in batch if number in erased]
    job.left(piece, found - erased, "record")

    def version(style: Style) -> Path:
        with file.open() as stream, file.create(target := job.new_path()) as out:
            done = 0
            for start, length in spans:
                _copy(stream, out, start - done)
                record, done = stream.read(length), start + length
                # The first record's opening shows the readers that records span lines.
                made_up = None if style is Style.EMPTY else _made_up(job, proof, record, style)
                out.write(json.dumps(made_up, indent=1))
            out.writelines(iter(partial(stream.read, limits.MIB), ""))
        return target

    return proof.best(map(version, _STYLES))


def _copy(stream: TextIO, out: TextIO, count: int) -> None:
    while count and (text := stream.read(min(count, limits.MIB))):
        count -= out.write(text)


def _made_up(job: Job, proof: Proof, record: str, style: Style) -> dict[str, object] | None:
    """It has those of the record's keys that are the contract's, or another record's. None if it is no object."""
    try:
        pairs = parse(record)
    except Malformed:
        return None
    kept = [(key, value) for key, value in pairs if job.names.look_up(key) or key in proof.other_keys]
    return {key: _value(value, style) for key, value in kept if not job.search.has(key)}


def _value(value: object, style: Style) -> object:
    if style is Style.ADDED:
        return WAS_ADDED
    if isinstance(value, Number):
        return 0
    return stand_in(value, Style.SPELLED) if isinstance(value, str) else None
