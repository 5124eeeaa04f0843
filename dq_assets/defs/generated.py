"""Writing the files that Dagster and dbt are configured by."""

import secrets
from pathlib import Path


def write_generated(path: Path, text: str) -> None:
    """An unchanged file is left alone, and another process never reads half of a new one."""
    content = text.encode()
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    draft.write_bytes(content)
    draft.replace(path)
