"""Deleting what a Delta table keeps of rows that it no longer has. Its present version is never touched."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dq_assets.destinations.publish.delta_folder import Folder

LOG = "_delta_log/"


def delete_old_files(folder: Folder, name: str, listed: Iterable[str], table: Any) -> None:
    """Delete the files of rows that only earlier versions name, or none. `table` was loaded after they were listed."""
    live = {form for path in pa.table(table.get_add_actions())["path"].to_pylist() for form in (path, unquote(path))}
    for path in listed:
        # A write that was cut short may have left `x.parquet#1`.
        if ".parquet" in path.rpartition("/")[2] and not path.startswith(LOG) and path not in live:
            folder.delete(f"{name}/{path}")


def cut_log(folder: Folder, name: str, listed: Iterable[str], table: Any) -> None:
    """Begin the log at the present version. Other writers' entries have each file's extreme values, and predicates."""
    table.create_checkpoint()
    version = table.version()
    _drop_tombstones(folder, f"{name}/{LOG}", version)
    # The oldest go first, so that what is left can be read at any moment.
    for path in sorted(path for path in listed if path.startswith(LOG) and not path.endswith("/_last_checkpoint")):
        number = re.match(r"\d{20}", path.removeprefix(LOG))
        if not number or int(number[0]) < version:
            folder.delete(f"{name}/{path}")


def _drop_tombstones(folder: Folder, log: str, version: int) -> None:
    """A checkpoint goes on listing removed files, and some writers give those their statistics."""
    path = f"{log}{version:020}.checkpoint.parquet"
    actions = pq.read_table(pa.BufferReader(folder.read(path)))
    if "stats" not in actions["remove"].type.names:
        return
    kept = actions.filter(pc.is_null(pc.struct_field(actions["remove"], "stats")))
    if len(kept) < len(actions):
        pq.write_table(kept, written := pa.BufferOutputStream())
        folder.replace(f"{log}_last_checkpoint", json.dumps({"version": version, "size": len(kept)}).encode())
        folder.replace(path, written.getvalue())
