"""Files that are local or at an `s3://` URL. A remote one is a `UPath`, which has the parts of `Path` that we use."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, cast

from dq_assets.errors import DqError

SCHEME = "s3://"
# A cached listing would hide new files, and read-ahead multiplies the traffic of a Parquet scan by eight.
S3_OPTIONS: dict[str, Any] = {"default_cache_type": "none", "use_listings_cache": False}


def is_remote(location: object) -> bool:
    return str(location).startswith(SCHEME)


@cache
def s3() -> Any:
    """Credentials and the endpoint come from the usual AWS variables and files."""
    try:
        import s3fs
    except ImportError:
        raise DqError("`s3://` locations need an extra. Install dq-assets[s3].") from None
    return s3fs.S3FileSystem(**S3_OPTIONS)


def locate(root: Path, location: str) -> Path:
    """A URL, an absolute path, or a path relative to the project."""
    if not is_remote(location):
        return root / Path(location).expanduser()
    s3()
    from upath import UPath

    return cast(Path, UPath(location, **S3_OPTIONS))


def normal(location: str) -> str:
    return location if is_remote(location) else os.path.normpath(Path(location).expanduser())


def matching(root: Path, pattern: str) -> list[str]:
    """What a glob finds, spelled as the pattern is."""
    if is_remote(pattern):
        return sorted(SCHEME + path for path in s3().glob(pattern))
    return sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207


def stamp_of(path: Path) -> str:
    """Changes whenever the bytes may have. `cp -p` restores the modification time, but not the change time."""
    if is_remote(path):
        info = s3().info(str(path))
        return f"{info['size']}:{info['ETag']}"
    status = path.stat()
    return f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def local_copy(path: Path, scratch: Path) -> Path:
    if not is_remote(path):
        return path
    copy = scratch / f"fetched-{path.name}"
    s3().get_file(str(path), str(copy))
    return copy


def put_whole(finished: Path, target: Path) -> None:
    """Copy a file so that a reader finds all of it or none. An upload is like that by itself."""
    if is_remote(target):
        s3().put_file(str(finished), str(target))
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.part")
    shutil.copyfile(finished, draft)
    draft.replace(target)


def write_if_changed(path: Path, content: bytes) -> None:
    """For a local file. An unchanged one keeps its time, and another process never reads half of a new one."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    draft.write_bytes(content)
    draft.replace(path)


@contextmanager
def remote_failures() -> Iterator[None]:
    """s3fs raises `OSError` for what the server refuses, but lets botocore's own errors through."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
            raise
        raise DqError(f"S3 cannot be used: {error}. Check the AWS credentials and endpoint.") from error
