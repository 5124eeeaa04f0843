"""The manifests that producers write, each read into the same entries."""

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from itertools import takewhile
from typing import Any

ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
OUR_KEYS = {"name", "rows", "bytes", "sha256", "md5", "sums"}
GNU_LINE = re.compile(r"(?P<escaped>\\)?(?P<hex>[0-9a-fA-F]{32,128})(?:(?: [ *]?|\t)(?P<name>.+))?")
BSD_LINE = re.compile(r"(?P<escaped>\\)?(?:MD5|SHA2?-?[0-9]+) ?\((?P<name>.+)\) ?= ?(?P<hex>[0-9a-fA-F]+)")
ESCAPES = {r"\n": "\n", r"\r": "\r", r"\\": "\\"}


@dataclass(frozen=True)
class Entry:
    name: str
    rows: int | None = None
    size: int | None = None
    # Hex digests by hashlib's name for the algorithm.
    hashes: dict[str, str] = field(default_factory=dict)
    # A total that is not a plain number stays text, until its column shows how to read it.
    sums: dict[str, Decimal | str] = field(default_factory=dict)
    # `rows` may include the header line.
    counts_header: bool = False

    @property
    def proves_bytes(self) -> bool:
        return self.size is not None or bool(self.hashes)


class NotAManifest(Exception):
    """The text follows the manifest's name."""

    def __init__(self, problem: str, unfinished: bool = False) -> None:
        super().__init__(problem)
        self.unfinished = unfinished


def read_entries(text: str, name: str) -> list[Entry]:
    if text.lstrip()[0] not in "{[":
        return _checksums(text, name)
    try:
        document = json.loads(text, parse_float=Decimal, parse_constant=str, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        if _cut_off(error):
            raise NotAManifest("ends before its JSON does", unfinished=True) from None
        raise NotAManifest(f"is not valid JSON at line {error.lineno:,}, column {error.colno:,}") from None
    except (RecursionError, ValueError, ArithmeticError):
        raise NotAManifest("is nested too deeply, or has a number with thousands of digits") from None
    for key, read in (("files", _ours), ("entries", _redshift), ("resources", _frictionless)):
        if isinstance(document, dict) and isinstance(document.get(key), list):
            return read(document[key])
    raise NotAManifest('has no list of files, such as {"files": [{"name": "part-0.csv", "rows": 2854}]}')


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise NotAManifest("has the same key twice in one object")
    return members


def _cut_off(error: json.JSONDecodeError) -> bool:
    """Whether the text stops inside its last token."""
    rest = error.doc[error.pos :].rstrip()
    if error.msg.startswith("Extra data"):
        return False
    return error.msg.startswith("Unterminated string") or re.fullmatch(r"[\w.+\\-]*", rest) is not None


def _ours(items: list[Any]) -> list[Entry]:
    entries = []
    for item in items:
        item = {"name": item} if isinstance(item, str) else item
        name = _name(item, "name")
        # Other keys are the producer's business, but a misspelt one would switch a check off.
        for key in sorted(item.keys() - OUR_KEYS):
            if meant := get_close_matches(key[:80].lower(), OUR_KEYS - item.keys(), n=1, cutoff=0.85):
                raise NotAManifest(f"has the unknown key `{key[:80]}` for {name}, which may mean `{meant[0]}`")
        hashes = {kind: _hash(item[kind], kind, name) for kind in ("sha256", "md5") if item.get(kind) is not None}
        entries.append(Entry(name, _count(item, "rows", name), _count(item, "bytes", name), hashes, _sums(item, name)))
    return entries


def _redshift(items: list[Any]) -> list[Entry]:
    """Its URLs say where the files were unloaded. They are named here by what follows the folder they share."""
    urls = [_name(item, "url") for item in items]
    levels = zip(*(url.split("/")[:-1] for url in urls), strict=False)
    folder = "/".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))
    entries = []
    for url, item in zip(urls, items, strict=True):
        # Anything but a URL stays whole, so that an absolute path or `..` is refused.
        name = url[len(folder) :].lstrip("/") if "://" in folder and ".." not in url.split("/") else url
        meta = item["meta"] if isinstance(item.get("meta"), dict) else {}
        rows, size = _count(meta, "record_count", name), _count(meta, "content_length", name)
        entries.append(Entry(name, rows, size, counts_header=True))
    return entries


def _frictionless(items: list[Any]) -> list[Entry]:
    entries = []
    for item in items:
        if isinstance(item, dict) and isinstance(parts := item.get("path"), list):
            if len(parts) != 1:
                # Its counts are those of the parts joined, which no one file can be held to.
                entries += [Entry(_name({"path": part}, "path")) for part in parts]
                continue
            item = item | {"path": parts[0]}
        name = _name(item, "path")
        stats = item | (item["stats"] if isinstance(item.get("stats"), dict) else {})
        hashes = {kind: _hash(stats[kind], kind, name) for kind in ("sha256", "md5") if stats.get(kind)}
        if stats.get("hash"):
            kind, _, digest = str(stats["hash"]).lower().rpartition(":")
            kind = kind or ALGORITHMS.get(len(digest), "md5")
            hashes[kind] = _hash(digest, kind, name)
        entries.append(Entry(name, _count(stats, "rows", name), _count(stats, "bytes", name), hashes))
    return entries


def _checksums(text: str, manifest: str) -> list[Entry]:
    entries, lines = [], text.split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        found = GNU_LINE.fullmatch(line.rstrip("\r")) or BSD_LINE.fullmatch(line.rstrip("\r"))
        # A digest alone is that of the file it is named after, as in `orders.csv.md5`.
        alone = re.fullmatch(r"(.+\..+)\.(?:md5|sha[0-9]+)(?:sum)?", manifest)
        name = (found and found["name"]) or (alone[1] if alone else "")
        if not found or not name or len(found["hex"]) not in ALGORITHMS:
            begun = number == len(lines) and re.fullmatch(r"[0-9a-fA-F]+[ *]*|(MD5|SHA).*", line) is not None
            raise NotAManifest(f"is neither JSON nor a list of checksums (line {number:,})", unfinished=begun)
        if found["escaped"]:
            name = re.sub(r"\\[nr\\]", lambda escape: ESCAPES[str(escape[0])], name)
        entries.append(Entry(name, hashes={ALGORITHMS[len(found["hex"])]: found["hex"].lower()}))
    return entries


def _name(item: Any, key: str) -> str:
    name = item.get(key) if isinstance(item, dict) else None
    if not isinstance(name, str) or not name:
        raise NotAManifest(f"lists a file without a `{key}`")
    return name.encode(errors="backslashreplace").decode()


def _count(item: dict[str, Any], key: str, name: str) -> int | None:
    if item.get(key) is None:
        return None
    if not (digits := re.fullmatch(r"([0-9]{1,19})(?:\.0*)?", str(item[key]))):
        raise NotAManifest(f"gives `{key}` for {name} as something other than a count")
    return int(digits[1])


def _hash(value: Any, kind: str, name: str) -> str:
    digest = str(value).lower().removeprefix(f"{kind}:")
    if not re.fullmatch("[0-9a-f]+", digest) or ALGORITHMS.get(len(digest)) != kind:
        raise NotAManifest(f"gives a hash for {name} that is not {kind[:20]} in hex")
    return digest


def _sums(item: dict[str, Any], name: str) -> dict[str, Decimal | str]:
    sums = item.get("sums") or {}
    plain = re.compile(r"[+-]?(?:[0-9]{1,60}\.?[0-9]{0,60}|\.[0-9]{1,60})(?:[eE][+-]?[0-9]{1,2})?")
    spelled = re.compile(r"[^0-9]{0,12}[0-9][0-9.,'’\s]{0,60}[^0-9]{0,12}")
    if not isinstance(sums, dict) or not all(
        plain.fullmatch(str(total)) or (isinstance(total, str) and spelled.fullmatch(total)) for total in sums.values()
    ):
        raise NotAManifest(f'gives `sums` for {name} in another form than {{"value": "18234.50"}}')
    return {
        column.encode(errors="backslashreplace").decode(): Decimal(total) if plain.fullmatch(str(total)) else total
        for column, total in sums.items()
    }
