"""The `readable` and `schema` findings, in words."""

from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher

from dq_assets.contract.naming import fold
from dq_assets.findings import Finding, failed, passed, plural, skipped, warned
from dq_assets.quotes import Piece, Quote
from dq_assets.readers import limits
from dq_assets.readers.model import Loaded

SHOWN_FILES, SHOWN_NAMES = 3, 12
# It stands for a name that may be a value.
UNNAMED = "…"
_WANTED_OR_NOT = " Add to `columns` what should be published, and to `delivery.ignore_columns` what should not."
WRAPPERS = {"data", "items", "records", "results", "rows"}


def readable(count: int, unreadable: dict[str, str], loaded: dict[str, Loaded]) -> Finding:
    if held := unreadable | {name: file.hold for name, file in loaded.items() if file.hold}:
        finding, files = failed("readable", _some([f"{name} {why}" for name, why in held.items()])), {"files": [*held]}
        return finding.with_evidence(files, safe=files)
    if doubts := [f"{name} {file.doubt}" for name, file in loaded.items() if file.doubt]:
        return warned("readable", _some(doubts))
    if not count:
        return skipped("readable", "There is no file to read.")
    return passed("readable", f"{plural(count, 'file')} could be read.")


def schema(loaded: dict[str, Loaded], columns: int) -> Finding:
    if not loaded:
        return skipped("schema", "No file has columns to compare with the contract's.")
    if broken := {name: file for name, file in loaded.items() if file.missing or file.repeated}:
        return failed("schema", _said(broken, _broken)).with_evidence(*_evidence(loaded))
    if wider := {name: file for name, file in loaded.items() if file.extra}:
        return warned("schema", _said(wider, _wider)).with_evidence(*_evidence(loaded))
    return passed("schema", f"The columns match the contract's {columns:,}.")


def _evidence(loaded: dict[str, Loaded]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The whole of it, and the part that has no value."""
    missing = list(dict.fromkeys(name for file in loaded.values() for name in file.missing))
    extra = list(dict.fromkeys(name for file in loaded.values() if not file.unrecognised for name in file.extra))[:100]
    named = [name for name in extra if any(name in file.named for file in loaded.values())]
    return {"missing": missing, "extra": extra}, {"missing": missing, "extra": named}


def _said(files: dict[str, Loaded], problem: Callable[[Loaded], str]) -> Piece:
    whole = _by_file({name: problem(file) for name, file in files.items()})
    safe = _by_file({name: problem(_without_values(file)) for name, file in files.items()})
    return whole if whole == safe else Quote(whole, safe)


def _without_values(file: Loaded) -> Loaded:
    """The file with none of its own texts, apart from those that surely are names."""

    def shown(name: str) -> str:
        return name if name in file.named or name not in file.extra else UNNAMED

    return replace(
        file,
        extra=[] if file.unrecognised and file.missing else list(map(shown, file.extra)),
        repeated=[] if file.unrecognised and file.missing else list(map(shown, file.repeated)),
        renamed={name: shown(key) for name, key in file.renamed.items()},
        envelope=file.envelope and (file.envelope if file.envelope in file.named else UNNAMED),
    )


def _broken(file: Loaded) -> str:
    if file.settings:
        return f"has the contract's columns, but separates or quotes them in another way. Set {file.settings}."
    if file.envelope is not None:
        return f"has its records inside {_quoted(file.envelope)}. Set `delivery.records` to that path."
    if file.renamed:
        pairs = [f"{_quoted(key)} in place of `{name}`" for name, key in file.renamed.items()][:SHOWN_NAMES]
        return (
            f"has {', and '.join(pairs)}, which would be published as null. If the key was renamed, add the new name to"
            " that column's `aliases`. If it is another field, add it to `columns`, or to `delivery.ignore_columns`."
        )
    if file.unrecognised and len(file.missing) > 1:
        seen = f" Its first row has {_names(file.extra)}." if file.extra else ""
        return (
            f"has none of the contract's columns ({_names(file.missing)}).{seen} If it has no header, set"
            " `delivery.header: false`; if its fields ran together, set `delivery.delimiter`; if its columns were"
            " renamed, add the new names to their `aliases`. A header is looked for in the first"
            f" {limits.HEADER_LINES} lines."
        )
    repeats = f"has {_columns(file.repeated)} more than once. Ask the producer to send each column once."
    if not file.missing:
        return repeats
    advice = _renames(file.missing, file.extra)
    if not advice and file.extra:
        advice = f" It has {_names(file.extra)} instead; if one is a new name, add it to that column's `aliases`."
    if len(file.missing) > 1 and WRAPPERS & set(file.extra):
        advice += " If the records are inside one of those, name it in `delivery.records`."
    advice = advice or " Ask for the file again, or set `since` on a column that older files lack."
    return f"lacks {_columns(file.missing)}.{advice}" + (f" It also {repeats}" if file.repeated else "")


def _wider(file: Loaded) -> str:
    advice = _renames(file.absent, file.extra, by_elimination=False) or _WANTED_OR_NOT
    return f"has {_columns(file.extra)}, which the contract lacks and so leaves out.{advice}"


def _renames(lacking: list[str], extra: list[str], by_elimination: bool = True) -> str:
    scored = [(_likeness(old, new), old, new) for old in lacking[:50] for new in extra[:200]]
    only_pair = by_elimination and len(lacking) == len(extra) == 1
    renames: dict[str, str] = {}
    for score, old, new in sorted(scored, reverse=True):
        if (score >= 0.6 or only_pair) and old not in renames and new not in renames.values():
            renames[old] = new
    if not renames:
        return ""
    pairs = [f"`{old}` was renamed to {_quoted(renames[old])}" for old in lacking if old in renames][:SHOWN_NAMES]
    return f" It looks as if {', and '.join(pairs)}. If so, add the new name to that column's `aliases`."


def _likeness(old: str, new: str) -> float:
    short, long = sorted((fold(old[:200]), fold(new[:200])), key=len)
    ratio = SequenceMatcher(None, short, long).ratio()
    return max(ratio, 0.7) if len(short) >= 3 and short in long else ratio


def _by_file(problems: dict[str, str]) -> str:
    """Files with the same problem share a sentence."""
    files: dict[str, list[str]] = {}
    for name, problem in problems.items():
        files.setdefault(problem, []).append(name)
    sentences = []
    for problem, (first, *others) in files.items():
        alike = f" (like {plural(len(others), 'other file')})" if others else ""
        sentences.append(f"{first}{alike} {problem}")
    return _some(sentences)


def _some(sentences: list[str]) -> str:
    rest = len(sentences) - SHOWN_FILES
    return " ".join(sentences[:SHOWN_FILES]) + (f" There are problems in {rest:,} more." if rest > 0 else "")


def _columns(names: list[str]) -> str:
    return f"the column{'s' if len(names) > 1 else ''} {_names(names)}"


def _names(names: list[str]) -> str:
    rest = len(names) - SHOWN_NAMES
    return ", ".join(map(_quoted, names[:SHOWN_NAMES])) + (f" and {rest:,} more" if rest > 0 else "")


def _quoted(name: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in name[:80])
    return f"`{printable}{'…' if len(name) > 80 else ''}`"
