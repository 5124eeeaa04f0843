"""Sample files, opened with the gate's own reader: their encoding, dialect and column names."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dq_assets.authoring.infer.code_pages import guess_encoding, telling_cells
from dq_assets.authoring.infer.envelopes import Envelope, agreed_path, find_envelope
from dq_assets.authoring.infer.first_row import starts_with_values
from dq_assets.authoring.infer.records import find_records
from dq_assets.authoring.infer.sheets import OtherSheet, survey
from dq_assets.contract import Contract
from dq_assets.contract.delivery import Delivery
from dq_assets.contract.naming import fold
from dq_assets.engines import duck
from dq_assets.readers import Source
from dq_assets.readers.backslashes import MOST_VALUES, is_text, outside_quotes
from dq_assets.readers.control_records import blanked, edges_of, outside_table, usual_label
from dq_assets.readers.encodings import true_encoding
from dq_assets.readers.formats import open_file
from dq_assets.readers.header import DELIMITERS, SAMPLE_LINES, find_layout
from dq_assets.readers.model import Controls, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.sniff import SNIFFED_LINES, sniff
from dq_assets.readers.table import EMPTY, Part, create_table
from dq_assets.readers.text import decode
from dq_assets.readers.text_formulas import as_shown
from dq_assets.readers.unpack import first_bytes, unpack

# No file has this column, so the reader reports all of a file's own as extra.
_NO_COLUMN = "\x01"


@dataclass(frozen=True)
class Sample:
    source: Source
    # Empty for a file with nothing in it.
    header: list[str]
    encoding: str = "utf-8"
    # None unless the file is delimited text.
    delimiter: str | None = None
    # JSON, whose records name only the keys that they have.
    sparse: bool = False
    # The keys of `delivery` that it takes to split the records, beyond those that the user gave.
    settings: dict[str, Any] = field(default_factory=dict)
    # Whether the first row is like the rows below it.
    starts_with_values: bool = False
    # The number of records that do not split. Infinite if the file cannot be read.
    faults: float = 0
    # Whether it has a backslash that is plainly text, as in a path.
    has_paths: bool = False
    # Of a file of escapes, the fields that have a backslash and no quotes.
    unquoted: list[str] = field(default_factory=list)
    # Of a workbook, the sheets beside the table.
    other_sheets: list[OtherSheet] = field(default_factory=list)
    # Of JSON whose records are inside an object.
    envelope: Envelope | None = None
    # Of a file that is not UTF-8, the cells that show its encoding.
    foreign: list[bytes] = field(default_factory=list)
    # Why the file cannot be read at all.
    problem: str = ""
    # The ends of a CSV file or sheet.
    controls: Controls | None = None


# Samples by their header's line and settings. Another file that starts alike need not be loaded to learn its columns.
_Known = dict[str, Sample]


def columns_of(sample: Sample) -> frozenset[str]:
    """What files of one table have in common. A first row of values differs from file to file."""
    return frozenset([str(len(sample.header))] if sample.starts_with_values else sample.header)


def open_samples(
    connection: duck.Connection, sources: list[Source], scratch: Path, stated: dict[str, Any]
) -> tuple[list[Sample], dict[str, Any]]:
    """The files, opened with the one set of settings that suits them best, and those settings."""
    samples, settings = _open_alike(connection, sources, scratch, stated)
    if guessed := [sample for sample in samples if sample.foreign]:
        # One file has few words to go by.
        encoding = guess_encoding((cell for sample in guessed for cell in sample.foreign), surely=True)
        if any(sample.encoding != encoding for sample in samples if sample.encoding != "utf-8"):
            return open_samples(connection, sources, scratch, stated | {"encoding": encoding})
    envelopes = [sample.envelope for sample in samples if sample.envelope]
    if any(agreed_path([envelope]) for envelope in envelopes):
        path = agreed_path(envelopes)
        samples, settings = _open_alike(connection, sources, scratch, stated | {"records": path})
        return samples, settings | ({"records": path} if path else {})
    if not (records := find_records([sample.controls for sample in samples if sample.controls])):
        return samples, settings
    framed, framed_settings = _open_alike(connection, sources, scratch, records | stated)
    # A label that recurs among the rows of most files is a value.
    whole = sum(sample.controls is not None and not sample.controls.inner for sample in framed)
    if 2 * whole < sum(sample.controls is not None for sample in samples):
        return samples, settings
    return framed, framed_settings | records


def _open_alike(
    connection: duck.Connection, sources: list[Source], scratch: Path, stated: dict[str, Any]
) -> tuple[list[Sample], dict[str, Any]]:
    known: _Known = {}
    own = [open_sample(connection, source, scratch, stated, known=known) for source in sources]
    wishes = Counter(setting for sample in own for setting in sample.settings.items())

    def wanted_by(least: float) -> tuple[list[Sample], dict[str, Any]]:
        settings = dict(setting for setting, count in reversed(wishes.most_common()) if count > least)
        return [open_sample(connection, source, scratch, stated, settings) for source in sources], settings

    if all(sample.settings == own[0].settings for sample in own):
        return own, dict(wishes.keys())
    most = wanted_by(sum(bool(sample.header) for sample in own) / 2)
    escaped = [index for index, sample in enumerate(own) if "escape" in sample.settings]
    # One file's `\n` may be an escape. Beside another file's `C:\Users` it is text, if the file splits as well so.
    if escaped and any(sample.has_paths and "escape" not in sample.settings for sample in own):
        settings = {key: value for key, value in most[1].items() if key == "delimiter"} | {"escape": "none"}
        plain = [open_sample(connection, source, scratch, stated, settings) for source in sources]
        if all(new.faults <= old.faults for old, new in zip(own, plain, strict=True)):
            return plain, settings
    if all(most[1].get(key) == value for key, value in wishes):
        return most
    # Few files may have a quote to escape. Their settings are the feed's if they do no harm to the others.
    some = wanted_by(0)
    pairs = list(zip(most[0], some[0], strict=True))
    mended = [new for index, (old, new) in enumerate(pairs) if new.faults < old.faults or index in escaped]
    harmed = any(new.faults > old.faults or (old.header and new.header != old.header) for old, new in pairs)
    # One CSV file with a quote that is never closed is a broken file, and no habit of its producer.
    broken = some[1].get("quote") == "none" and len(mended) == 1 and mended[0].delimiter in (",", ";") and not escaped
    return most if harmed or broken or not mended else some


def open_sample(
    connection: duck.Connection,
    source: Source,
    scratch: Path,
    stated: dict[str, Any],
    settings: dict[str, Any] | None = None,
    known: _Known | None = None,
) -> Sample:
    """`stated` has the keys of `delivery` that the user gave. Without `settings`, the file's own lines decide them."""
    try:
        with TemporaryDirectory(dir=scratch) as folder:
            return _open(connection, source, Path(folder), stated, settings, {} if known is None else known)
    except Unreadable as reason:
        words = str(reason).replace("`delivery.sheet`", "--sheet").replace("`delivery.encoding`", "--encoding")
        return Sample(source, [], faults=float("inf"), problem=f"{source.name} {words}")


def _open(
    connection: duck.Connection,
    source: Source,
    scratch: Path,
    stated: dict[str, Any],
    settings: dict[str, Any] | None,
    known: _Known,
) -> Sample:
    plain = unpack(source.path, scratch)
    binary = first_bytes(plain).startswith((b"PK\x03\x04", b"PAR1"))
    foreign = None if binary or "encoding" in stated else _foreign_cells(plain, scratch)
    encoding = stated.get("encoding") or ("utf-8" if foreign is None else guess_encoding(foreign))
    lines = [] if binary else _first_lines(plain, encoding, scratch)
    if lines and stated.keys() & {"preamble", "footer"}:
        lines = _without_records(lines, stated)
    envelope = None if binary or lines else _envelope(plain, encoding, scratch)
    if settings is None:
        settings = {key: value for key, value in sniff(lines).items() if value not in DELIMITERS}
    delivery = {"records": envelope and agreed_path([envelope])} | settings | stated | {"encoding": encoding}
    ending = re.match(r"\W*(\w*)", "".join(lines[-3:]).strip().rpartition("\n")[2])
    start = repr((lines[:1], delivery, ending and usual_label("footer", ending[1])))
    has_paths = any(is_text(line, ",;|\t") for line in lines if "\\" in line)
    unquoted = _unquoted(lines, delivery)
    if start in known:
        return replace(known[start], source=source, has_paths=has_paths, unquoted=unquoted, foreign=foreign or [])
    # All the samples together settle these two, so neither must hold a single one.
    workbook = first_bytes(plain).startswith(b"PK\x03\x04")
    sheet, others = survey(plain) if workbook and "sheet" not in stated else (None, [])
    delivery = {"sheet": sheet, "unquoted_escapes": True if unquoted else None} | delivery
    blank = Contract.model_validate({"name": "sample", "columns": {_NO_COLUMN: {}}, "delivery": delivery})
    create_table(connection, "opened", blank)
    part = Part(connection, blank, "opened", source.name, 0, scratch)
    loaded = open_file(part, Source(source.name, plain), Names(blank, date.max)).load()
    sample = Sample(source, [], encoding, settings=settings, has_paths=has_paths, unquoted=unquoted)
    sample = replace(
        sample,
        foreign=foreign or [],
        envelope=envelope,
        other_sheets=others,
        controls=loaded.controls if loaded else None,
    )
    if loaded is None or (loaded.pages and not loaded.extra):
        return sample
    if loaded.hold:
        raise Unreadable(loaded.hold)
    if loaded.header_rows and (layout := find_layout(lines[:SAMPLE_LINES], None, blank.delivery)):
        header = [(as_shown(name) if layout.dialect.quote else name).strip() for name in layout.header]
        valued = starts_with_values(header, list(layout.dialect.read(lines[layout.skip : SAMPLE_LINES], False)))
        faults = part.count(f"_malformed <> '{EMPTY}'")
        sample = replace(sample, header=header, delimiter=layout.delimiter, starts_with_values=valued, faults=faults)
        if layout.skip == 1 and not _may_have_records(loaded.controls):
            known[start] = sample
        return sample
    # The reader calls a sheet's unnamed column `column 3`.
    named = [name for name in loaded.extra if not (loaded.header_rows and re.fullmatch(r"column \d+", name))]
    if envelope and envelope.records == delivery.get("records"):
        outer = tuple(path for path in envelope.shared if fold(path) not in map(fold, named))
        named, sample = [*named, *outer], replace(sample, envelope=envelope._replace(shared=outer))
    return replace(sample, header=named, sparse=not binary)


def _unquoted(lines: list[str], delivery: dict[str, Any]) -> list[str]:
    if delivery.get("escape") != "\\" or delivery.get("quote") == "none":
        return []
    layout = find_layout(lines[:SAMPLE_LINES], None, Delivery.model_validate(delivery))
    found = outside_quotes(lines, layout.dialect.quote or '"', layout.delimiter) if layout else ()
    return [text for _, text in islice(found, MOST_VALUES)]


def _may_have_records(controls: Controls | None) -> bool:
    """Then another file that starts alike may end in another way."""
    return controls is not None and bool(controls.preamble or controls.trailer or find_records([controls] * 2))


def _without_records(lines: list[str], stated: dict[str, Any]) -> list[str]:
    """Blank lines stand in their place, since they would mislead about the dialect and the header."""
    delivery = Delivery.model_validate(stated)
    edges = edges_of(lines[:SAMPLE_LINES], list(enumerate(lines, 1))[::-1], delivery)
    return blanked(lines, outside_table(edges, delivery))


def _first_lines(path: Path, encoding: str, scratch: Path) -> list[str]:
    """Of delimited text. Of JSON, and of what is no text at all, the reader has more to say."""
    try:
        lines = decode(path, encoding, scratch).head(SNIFFED_LINES)
    except Unreadable:
        return []
    return [] if re.match(r'\s*(\{\s*"|\[\s*[{\]])', "".join(lines[:3])) else lines


def _envelope(path: Path, encoding: str, scratch: Path) -> Envelope | None:
    try:
        return find_envelope(decode(path, encoding, scratch))
    except Unreadable:
        return None


def _foreign_cells(path: Path, scratch: Path) -> list[bytes] | None:
    """None if the file is UTF-8, even with a damaged line, or has a byte-order mark that tells what it is."""
    try:
        decode(path, "utf-8", scratch)
    except Unreadable:
        return None if true_encoding(path, "cp1252") == "utf-8" else telling_cells(path)
    return None
