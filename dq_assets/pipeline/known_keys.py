"""Telling a JSON key that the feed has had all along from the new name of a column that records lack today.

Each attempt's `schema` finding records its unknown keys. No row changes, so a rebuild needs none of this.
"""

from binascii import crc_hqx
from dataclasses import replace

from dq_assets.findings import Finding
from dq_assets.pipeline.history import History
from dq_assets.readers import report
from dq_assets.readers.model import Loaded
from dq_assets.readers.renamed_keys import MOST_KEYS, with_new_suspects, without_stand_ins
from dq_assets.steps.submission import Submission

HABIT = "key_checksums"
REMEMBERED_DAYS = 14


def with_known_keys(schema: Finding, submission: Submission, loaded: dict[str, Loaded], history: History) -> Finding:
    if any(file.stand_ins or file.suspects for file in loaded.values()):
        recent = history.published_lately(submission.day, REMEMBERED_DAYS)
        findings = [found for attempt in recent for found in history.snapshot.findings(attempt)]
        known = {checksum for found in findings for checksum in found.evidence.get(HABIT, [])}
        loaded = {name: without_stand_ins(file, lambda key: _checksum(key) in known) for name, file in loaded.items()}
        if findings:
            loaded = {name: with_new_suspects(f, lambda key: _checksum(key) not in known) for name, f in loaded.items()}
        schema = report.schema(loaded, len(submission.contract.columns))
    # Only a format with no header can leave a column out.
    keys = {
        key for file in loaded.values() if not (file.controls or file.header_rows) for key in file.extra[:MOST_KEYS]
    }
    return replace(schema, evidence=schema.evidence | {HABIT: sorted({*map(_checksum, keys)})}) if keys else schema


def _checksum(key: str) -> int:
    """A key may be a value, such as a person's name. Sixteen bits do not give it away."""
    return crc_hqx(key.encode(), 0)
