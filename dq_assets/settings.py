"""`dq.yaml`. A `${NAME}` stays as written until it is used, so its value is never printed or stored."""

import os
import re
from pathlib import Path
from typing import Literal

from dq_assets.contract.document import Document
from dq_assets.contract.model import Strict
from dq_assets.engines.duck import DEFAULT_MEMORY_LIMIT
from dq_assets.errors import DqError


class Settings(Strict):
    state: str = ".dq"
    ledger: str | None = None
    engine: Literal["duckdb"] = "duckdb"
    memory_limit: str = DEFAULT_MEMORY_LIMIT


def load_settings(root: Path) -> Settings:
    if not (root / "dq.yaml").exists():
        return Settings()
    document = Document.read(root / "dq.yaml", "dq.yaml")
    settings = document.validate(Settings)
    document.raise_mistakes()
    assert settings
    return settings


def expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise DqError(f"The environment variable {match[1]} is not set, and `{match[0]}` needs it.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)
