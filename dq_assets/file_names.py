"""What a name says about a file: that it holds no rows, is still being uploaded, or is another one sent again."""

import calendar
import os
import re
from collections.abc import Iterator
from pathlib import Path

# Markers, and the litter of Spark, Hadoop, file managers and spreadsheets.
_LITTER = re.compile(
    r"(\.|~\$).*|_SUCCESS(\.crc)?|_(committed|started)_(vacuum)?[0-9]+|_(common_)?metadata|.*_\$folder\$"
    r"|(?i:Thumbs\.db|desktop\.ini)|__MACOSX|@eaDir|lost\+found|.*:Zone\.Identifier",
    re.DOTALL,
)
_ENDINGS = (
    "filepart|part|partial|tmp|temp|crdownload|opdownload|download|crswap|_COPYING_"
    "|in[-_]?progress|incomplete|uploading|upload|writing"
)
# As in `3of8`.
PART_OF = re.compile(r"(?i)(?<![0-9])([0-9]{1,5})[-_ ]?of[-_ ]?([0-9]{1,5})(?![0-9])(?<!20[0-9]{2})")
# A UUID, or a run of hexadecimal digits.
RANDOM_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*[0-9])[0-9a-f]{8,}")
# A date, or a stamp of six digits or more.
DATED = re.compile(r"[0-9]{1,4}([-_./])[0-9]{1,2}\1[0-9]{1,4}|[0-9]{6,}")
_PACKINGS = "gz|zst|bz2|xz|zip|pgp|gpg"
# In each, the group is the name that the file will have, and is empty where the tool does not tell.
_UPLOADS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(?:_temporary|__magic.*|\.(?:spark|hive)-staging.*)()",  # Spark, Hadoop and Hive
        r"(?:\.~tmp~|\.rsync-partial|\.pureftpd-upload\..*|\.goutputstream-.*)()",
        r"(?:\.syncthing\.|~syncthing~)(.+)\.tmp",
        r"\.azDownload-[0-9a-f-]{36}-(.+)",  # AzCopy
        r"\.in\.(.+?)\.?",  # ProFTPD and lftp
        r"\.(.+)\.inprogress\..+",  # Flink
        r"(.+)_\.gstmp",  # gsutil
        r"(.+\.\w+)\.\w{8}\.partial",  # rclone
        rf"(?i)(?!\._|~\$)\.?(.+)\.(?:{_ENDINGS})",  # WinSCP, browsers, Hadoop and most scripts
        r"\.(?!_)(.+)\.[A-Za-z0-9]{6}",  # rsync
        rf"(?i)\.(?![_~#.])(.+\.(?:[ct]sv|jsonl?|ndjson|parquet|xlsx|zip|tar|tgz)(?:\.(?:{_PACKINGS}))*)",  # NiFi
        r"([^.].*\.\w+)\.(?=.*[a-fA-F])[0-9a-fA-F]{8}",  # The AWS command line
    )
]

_STEM = re.compile(r"(?s)(.+?)(?:\.(?![vV][0-9])[A-Za-z][A-Za-z0-9]*)*")
# These words say that a file takes another's place.
CORRECTION = (
    "corr|corrected|corrections?|fix|fixed|final|revised|amended|re-?sen[dt]|re-?run|re-?export|redo|reissued?"
    "|replacement|korrektur|korrigiert"
)
# These may also name a part, as in `_new` and `_updated`.
_AGAIN = f"{CORRECTION}|v|ver|version|r|rev|revision|new|update|updated|latest|retry|copy|neu|kopie|corrige|copie"
_CLAIM = re.compile(rf"(?i)(?<![a-z])(?:{CORRECTION})(?![a-z])")
# At the end of a stem: a browser's ` (1)`, a counter or a time, or a word such as `_v2`.
_MARK = re.compile(rf"(?i)[-_. ]*(?:\((?:[0-9]+|{_AGAIN})\)|(?<=[-_. ])[0-9]+|(?<![a-z])(?:{_AGAIN})[0-9]*)$")
_DATA = re.compile(
    r"(?i).*\.([ctp]sv|txt|dat|jsonl?|ndjson|parquet|xlsx?|gz|zst|bz2|xz|zip|tar|tgz|tbz2?|txz|pgp|gpg)(\.[0-9]+)?"
)
CALENDAR_WORDS = frozenset(
    name.lower()
    for names in (calendar.day_name, calendar.day_abbr, calendar.month_name[1:], calendar.month_abbr[1:])
    for name in names
)


def stem_of(name: str) -> str:
    """The name without endings such as `.csv.gz`."""
    return match[1] if (match := _STEM.fullmatch(name)) else name


def uncounted(name: str) -> str:
    """The same for names that differ only in their numbers."""
    return re.sub("[0-9]+", "0", name)


def shown_name(path: Path) -> str:
    """A name that can be stored and printed, even where its bytes are not UTF-8."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def in_order(files: dict[str, Path]) -> dict[str, Path]:
    """`part-2` comes before `part-10`, and `orders.csv` before `orders (1).csv`."""

    def natural(name: str) -> tuple[list[str], str]:
        steps = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name).split("/")
        return [part for step in steps for part in (stem_of(step), step)], name

    return {name: files[name] for name in sorted(files, key=natural)}


def first_names(name: str) -> Iterator[str]:
    """What a file or folder may have been called when it was first sent: without a mark, or with `.csv` for `.CSV`."""
    stem = stem_of(name)
    ending = name[len(stem) :]
    if ending != ending.lower():
        yield from (stem + ending.lower(), *first_names(stem + ending.lower()))
    while (mark := _MARK.search(stem)) and (stem := stem[: mark.start()]):
        yield stem + ending


def corrects(name: str) -> Iterator[str]:
    """Those of its first names beside which it has a mark such as `_v2` or ` (1)`, and not a mere number."""
    stem = stem_of(name)
    return (first for first in first_names(name) if re.search("[A-Za-z(]", stem[len(stem_of(first)) :]))


def claims_to_correct(name: str, other: str) -> bool:
    """Whether a path has a word such as `corrected` anywhere in it, and the other has none."""
    return _CLAIM.search(name) is not None and _CLAIM.search(other) is None


def without_claim(name: str) -> str:
    """`orders.csv` for `corrected_orders.csv` and for `resend/orders.csv`."""
    return re.sub(rf"{_CLAIM.pattern}[0-9]*[-_ /]+", "", name)


def differ_at_random(name: str, other: str) -> bool:
    """Whether the first difference between two names is in a random id, so that their order means nothing."""
    first = next((found for found in RANDOM_ID.finditer(name) if not other.startswith(name[: found.end()])), None)
    return bool(first and other.startswith(name[: first.start()]) and not first[0].isdigit())


def is_mark(word: str) -> bool:
    """Whether a word of a path says that its file was sent again, or late."""
    return word != "latest" and re.fullmatch(rf"(?:{_AGAIN}|late|redelivery|redelivered)(?:e?s)?", word) is not None


def is_data_name(name: str) -> bool:
    """Whether its ending is that of a table. Those of checksums, signatures and markers are not."""
    return _DATA.fullmatch(name) is not None


def is_litter(name: str) -> bool:
    return _LITTER.fullmatch(name) is not None


def finished_name(name: str) -> str | None:
    """The name that an unfinished upload will have, or "" if that is unknown. None for any other file."""
    return next((match[1] for pattern in _UPLOADS if (match := pattern.fullmatch(name))), None)
