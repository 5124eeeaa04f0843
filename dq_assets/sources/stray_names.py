"""What the words of a path say about a file that lies beside a feed's."""

import re
from dataclasses import dataclass
from typing import Self

from dq_assets.contract import Contract
from dq_assets.contract.naming import words
from dq_assets.file_names import CALENDAR_WORDS, RANDOM_ID, claims_to_correct, is_mark, stem_of
from dq_assets.sources.listing import WILDCARD, fixed_part, pattern_of, patterns_of

# A correction may lack a few of the feed's columns. A file under a name of its own that does is a related table.
MOST_COLUMNS, ALL_COLUMNS = 2 / 3, 0.9
# These mark what was put aside on purpose, or is about the data.
_ASIDE = {"old", "bak", "backup", "backups", "orig", "original", "prev", "previous", "draft", "wrong", "bad", "test"}
_ASIDE |= {"archive", "archives", "archived", "processed", "done", "tmp", "temp", "trash", "manifest", "manifests"}
# These mark what was made from a day's file, unless the name also says that it corrects it.
_DERIVED = {"sample", "rejected", "rejects", "error", "errors", "summary", "output"}
_DERIVED |= {"failed", "invalid", "quarantine", "quarantined", "duplicates", "exceptions"}
_GENERIC = {"dt", "ds", "date", "year", "month", "day", "hour", "part", "data"}
# These say that a file adds to its day.
_FURTHER = {
    "part",
    "teil",
    "supplement",
    "supplemental",
    "addendum",
    "additional",
    "extra",
    "rest",
    "nachtrag",
    "missing",
}
# What a downloader or a `*` puts after the ending, as in `orders.csv.1`.
_COUNTED = re.compile(r"(?<=\.[A-Za-z]{3})\.?[0-9]+$")
_VERSION = re.compile(r"(?i)(?:(?<![a-z])v[0-9]+|\([0-9]+\))$")


@dataclass(frozen=True)
class Name:
    """What the words of a path say about a file."""

    # Whether it has the feed's name.
    is_feeds: bool
    # Words that the feed's files lack, apart from marks.
    own: frozenset[str]
    # The words for a correction or a further part.
    marks: frozenset[str]
    has_usual_ending: bool

    @classmethod
    def of(cls, has: frozenset[str], usual: frozenset[str], needed: frozenset[str], usual_ending: bool) -> Self:
        own = frozenset(word for word in has - usual if not is_mark(word))
        marks = frozenset(word for word in has - usual if is_mark(word) or word in _FURTHER)
        has_name = all(any(word.removesuffix("s") in mine for mine in has) for word in needed)
        return cls(has_name and bool(needed or not own), own, marks, usual_ending)

    @property
    def is_ours(self) -> bool:
        return self.is_feeds and not self.own and self.has_usual_ending

    @property
    def corrects(self) -> bool:
        return claims_to_correct(" ".join(self.marks), "")

    @property
    def adds_or_corrects(self) -> bool:
        return bool(self.marks & _FURTHER) or self.corrects

    @property
    def is_aside(self) -> bool:
        return bool(self.own & _ASIDE)

    @property
    def is_derived(self) -> bool:
        return bool(self.own & _DERIVED) and not self.adds_or_corrects

    def may_correct(self, path: str) -> bool:
        """Whether a path with these words says so."""
        is_marked = bool(self.marks or _VERSION.search(stem_of(path.rpartition("/")[2])))
        return self.adds_or_corrects or (self.is_feeds and not self.own and is_marked)

    def is_sure(self, columns: float | None, is_twin: bool) -> bool:
        """Whether its day is not whole without the file, which has that share of the feed's `columns`, if known.

        A twin is new to the folder, has rows, and has no more columns than the feed's own files have.
        """
        if self.is_derived:
            return False
        if columns is None:
            return self.is_feeds and (self.has_usual_ending or (bool(self.marks) and self.own <= _FURTHER))
        if self.is_feeds or (self.adds_or_corrects and self.own <= _FURTHER):
            return columns >= (ALL_COLUMNS if self.own and not self.marks else MOST_COLUMNS)
        return is_twin and columns >= ALL_COLUMNS


def words_of(path: str) -> frozenset[str]:
    """Those of a path or a pattern, without endings, ids, single letters and the names of days and months."""
    plain = _COUNTED.sub("", WILDCARD.sub("0", re.sub(r"\{[^}]*\}", "0", path)))
    found = words(RANDOM_ID.sub(" ", plain[: len(plain) - len(ending_of(plain))]))
    return frozenset(word for word in found if word[1:]) - CALENDAR_WORDS


def codes_of(name: str) -> set[str]:
    """The numbers and single letters of a name, which may say whose file it is."""
    return {code for code in re.findall(r"[0-9]+|[^\W\d_]+", stem_of(name).lower()) if code.isdigit() or not code[1:]}


def name_of(contract: Contract) -> frozenset[str]:
    """The words that tell a feed's files from others in the same place."""
    steps = [step.glob for step in fixed_part(pattern_of(patterns_of(contract)[0]).steps())[1]]
    return words_of(steps[-1]) - _GENERIC or words_of("/".join(steps)) - _GENERIC


def ending_of(path: str) -> str:
    """As in `.csv.gz`."""
    name = _COUNTED.sub("", path.rpartition("/")[2])
    return name[len(stem_of(name)) :].lower()
