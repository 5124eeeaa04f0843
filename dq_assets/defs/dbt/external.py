"""The files of `external` models. dbt overwrites them before it tests them, so a failed build puts them back."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dq_assets.locations import write_if_changed


def location(node: dict[str, Any], root: str) -> str:
    """Where dbt-duckdb writes an external model. `root` is the profile's `external_root`."""
    config = node["config"]
    options = {name.lower(): value for name, value in (config.get("options") or {}).items()}
    ending = "" if "partition_by" in options else f".{config.get('format') or options.get('format') or 'parquet'}"
    return str(config.get("location") or f"{root}/{node['alias']}{ending}")


@contextmanager
def restored_on_failure(places: list[Path], folder: Path) -> Iterator[None]:
    """`folder` keeps the copies. If a killed build left some there, they are put back first."""
    _restore(folder)
    kept = [[str(place), list(map(str, _files(place)))] for place in places]
    folder.mkdir(parents=True)
    for position, file in enumerate(file for _, files in kept for file in files):
        shutil.copy2(file, folder / str(position))
    write_if_changed(folder / "places.json", json.dumps(kept).encode())
    try:
        yield
        (folder / "places.json").unlink()
    finally:
        _restore(folder)


def delete(place: Path) -> None:
    """Delete a model's files, and the folders of its partitions, whose names have values."""
    for file in _files(place):
        file.unlink()
    for folder in place.glob("*=*/"):
        shutil.rmtree(folder)


def _restore(folder: Path) -> None:
    if (listing := folder / "places.json").exists():
        kept = json.loads(listing.read_bytes())
        before = [Path(file) for _, files in kept for file in files]
        for position, file in enumerate(before):
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / str(position), file)
        for file in {file for place, _ in kept for file in _files(Path(place))} - set(before):
            file.unlink()
        listing.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def _files(place: Path) -> list[Path]:
    """In a folder, only what DuckDB writes counts: partitions such as `day=1/`, and numbered parts."""
    return [path for path in [place, *place.glob("*=*/**/*"), *place.glob("data_[0-9]*")] if path.is_file()]
