"""`warehouse.duckdb`: built under another name and swapped in whole, so that an open connection blocks nothing."""

import fcntl
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dq_assets.engines import duck

# Clients such as BI tools bring their own DuckDB, which is often older than ours.
STORAGE_VERSION = "v1.3.0"
# A view of dbt's may call `if()`. DuckDB 2 stores that as a function, which DuckDB 1 does not have.
_IF = 'CREATE MACRO IF NOT EXISTS "if"(test, yes, no) AS CASE WHEN test THEN yes ELSE no END'


class Warehouse:
    """The DuckDB file that holds the views, and its earlier versions.

    Each version keeps a second name, `<time>-<stamp>-<size and time>`, until nobody has it open.
    """

    def __init__(self, state: Path) -> None:
        self.path = state / "warehouse.duckdb"
        self._generations = state / "warehouses"

    def stamp(self) -> str:
        """The one that the file was built for. It has none if something has written to it or cut it since."""
        named = self._generations.glob(f"*-*-{_untouched(self.path)}") if self.path.exists() else []
        return next((path.name.split("-")[1] for path in named if path.samefile(self.path)), "")

    def rebuild(
        self, stamp: str, fill: Callable[[duck.Connection], bool], scratch: Path, from_last: bool = False
    ) -> None:
        """If `fill` says that something is lacking, the file serves but does not count as showing the stamp.

        It is given an empty database or, with `from_last`, a copy of the present one.
        """
        began = datetime.now(UTC)
        draft = scratch / self.path.name
        if from_last:
            shutil.copyfile(self.path, draft)
        with duck.connect(draft, storage_compatibility_version=STORAGE_VERSION) as connection:
            stamp = stamp if fill(connection) else "partial"
            connection.execute(_IF)
            # Closing would do this too, but says nothing if the disk is full.
            connection.execute("CHECKPOINT")
        self._generations.mkdir(exist_ok=True)
        # Without hard links, the file is rebuilt by every command and old rows go by their age alone.
        with suppress(OSError):
            (self._generations / f"{began.timestamp():.6f}-{stamp}-{_untouched(draft)}").hardlink_to(draft)
        # A client's unsaved writes belong to the old file.
        self.path.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        draft.replace(self.path)

    def oldest_in_use(self) -> datetime | None:
        """When the oldest warehouse that is current, or still open somewhere, was built. Forgets the others."""
        built = []
        for path in self._generations.glob("*"):
            if (self.path.exists() and path.samefile(self.path)) or _is_open(path):
                built.append(datetime.fromtimestamp(float(path.name.partition("-")[0]), UTC))
            else:
                path.unlink()
        return min(built, default=None)


def _untouched(path: Path) -> str:
    return f"{path.stat().st_size}.{path.stat().st_mtime_ns}"


def _is_open(path: Path) -> bool:
    """DuckDB locks a database file for as long as a process has it open."""
    with path.open("r+b") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False
