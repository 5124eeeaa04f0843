"""The texts of an attempt's quotes, in one small file beside its rows. Such a file may be deleted at any time."""

import glob
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

from dq_assets.engines import sql
from dq_assets.engines.engine import Relation
from dq_assets.errors import storable
from dq_assets.findings import Finding
from dq_assets.ledger.files import Files
from dq_assets.ledger.records import Attempt
from dq_assets.rows.erased import Erased

_ENDING = ".quotes.json"
# How a long name ends, in a message or in JSON.
_CUT = r"(?:…|\\u2026)[0-9a-f]{8}"


def file_name(day: date, number: int) -> str:
    return f"{day}-{number}{_ENDING}"


def texts_of(findings: Iterable[Finding]) -> dict[str, str]:
    return {key: storable(q.text) for f in findings for key, q in f.quotes_by_key.items() if q.text is not None}


def may_quote(erased: Erased, texts: Mapping[str, str]) -> bool:
    """Whether these may have an erased value. A text that was cut, or that may be a whole row, cannot be searched."""
    return any(key.startswith("schema:") or re.search(_CUT, text) or erased.is_in(text) for key, text in texts.items())


class QuoteFiles:
    def __init__(self, files: Files, folder: str) -> None:
        self._files, self._folder = files, folder

    def key(self, day: date, number: int) -> str:
        return f"{self._folder}/{file_name(day, number)}"

    def write(self, attempt: Attempt, findings: Iterable[Finding], scratch: Path) -> None:
        if texts := texts_of(findings):
            (path := scratch / file_name(attempt.day, attempt.number)).write_text(json.dumps(texts))
            self._files.put(path, self.key(attempt.day, attempt.number))

    @property
    def relation(self) -> Relation:
        """The `day`, `name` and `content` of those that are there when it is read."""
        pattern = sql.text(f"{glob.escape(self._files.url(self._folder))}/*{_ENDING}")
        day = "TRY_CAST(left(parse_filename(filename), 10) AS DATE)"
        return f"(SELECT {day} AS day, parse_filename(filename) AS name, content FROM read_text({pattern}))"

    def read(self, attempts: Iterable[Attempt]) -> dict[tuple[date, int], dict[str, str]]:
        """Each attempt's texts, by its day and number. A file that is gone or damaged has none."""
        found = {}
        for attempt in attempts:
            with suppress(OSError, ValueError):
                found[attempt.day, attempt.number] = json.loads(self._files.read(self.key(attempt.day, attempt.number)))
        return found
