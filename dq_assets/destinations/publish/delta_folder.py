"""The folder of the Delta tables, on a disk or on S3, and errors that do not give away where it is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from deltalake.exceptions import DeltaError
from pyarrow import fs

from dq_assets import locations
from dq_assets.destinations.publish.writer import Unreachable
from dq_assets.errors import DqError

TIMEOUT_SECONDS = 5
# For one request to the log, which may carry a checkpoint.
REQUEST_SECONDS = 20
_NO_ANSWER = "network_connection|curlcode|error sending request|timed out|timeout"
_CAUSES = {
    "no_such_bucket|nosuchbucket": "There is no such bucket.",
    "access_denied|accessdenied|forbidden|signature|access_key": "S3 refused access. Check the AWS credentials.",
    "redirect": "The bucket is in another region. Set AWS_DEFAULT_REGION.",
}


class Folder:
    def __init__(self, project: Path, location: str) -> None:
        # What deltalake needs to reach it.
        self.options: dict[str, str] = {}
        self._scheme, self._private = "", []
        if locations.is_remote(location):
            self._scheme, self._root = locations.SCHEME, location.removeprefix(locations.SCHEME).rstrip("/")
            self._private = [self._root.partition("/")[0]]
            self._files = self._s3()
        elif "://" in location:
            raise Unreachable("`delta` must be a folder or an s3:// URL.")
        else:
            self._root, self._files = str(locations.locate(project, location).resolve()), fs.LocalFileSystem()
        if unquote(self._root) != self._root:
            raise Unreachable("Delta takes a `%` before two digits for an escape, so its folder cannot have one.")

    def url(self, table: str) -> str:
        return f"{self._scheme}{self._root}/{table}"

    def folders(self) -> list[str]:
        return [entry.base_name for entry in self._list(self._root, False) if entry.type == fs.FileType.Directory]

    def has_log(self, table: str) -> bool:
        """A first commit that was cut short may have left the log's folder, and no version in it."""
        return any(
            entry.extension in ("json", "parquet") for entry in self._list(f"{self._root}/{table}/_delta_log", False)
        )

    def files(self, table: str, partition: str = "") -> list[str]:
        prefix = f"{self._root}/{table}/"
        entries = self._list(f"{prefix}{partition}".rstrip("/"), True)
        return [entry.path.removeprefix(prefix) for entry in entries if entry.is_file]

    def read(self, path: str) -> bytes:
        with self._files.open_input_file(f"{self._root}/{path}") as file:
            return bytes(file.read())

    def replace(self, path: str, content: Any) -> None:
        """A reader sees the old file or the new one, whole."""
        with self.create(draft := f"{path.rpartition('/')[0]}/.dq-draft") as file:
            file.write(content)
        self._files.move(f"{self._root}/{draft}", f"{self._root}/{path}")

    def make(self, folder: str) -> None:
        if not self._scheme:
            self._files.create_dir(f"{self._root}/{folder}")

    def create(self, path: str) -> Any:
        self.make(path.rpartition("/")[0])
        return self._files.open_output_stream(f"{self._root}/{path}", compression=None)

    def delete(self, path: str) -> None:
        self._files.delete_file(f"{self._root}/{path}")

    def remove(self, table: str) -> None:
        """The log goes last, since it is what says that the table is ours."""
        for path in self.files(table):
            if not path.startswith("_delta_log/"):
                self.delete(f"{table}/{path}")
        self._files.delete_dir(f"{self._root}/{table}")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # A panic in deltalake's Rust has no class that can be imported.
            if not isinstance(error, OSError | DeltaError | pa.ArrowException) and "Panic" not in type(error).__name__:
                raise
            text = re.sub(r"\x1b\[[\d;]*m", "", str(error)).replace(self._root, "…")
            if self._scheme and re.search(_NO_ANSWER, text, re.IGNORECASE):
                raise Unreachable("S3 does not answer.") from None
            for words, cause in _CAUSES.items():
                if self._scheme and re.search(words, text, re.IGNORECASE):
                    raise DqError(cause) from None
            text = re.sub(r"\S*/\S*", "…", getattr(error, "strerror", None) or text)
            for part in self._private:
                text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "…", text)
            raise DqError(f"Its folder cannot be used: {' '.join(text.split())[:300].rstrip('.')}.") from None

    def _list(self, path: str, recursive: bool) -> list[Any]:
        return list(self._files.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive)))

    def _s3(self) -> Any:
        """Arrow and deltalake each read the AWS settings in their own way. So both are told what botocore finds."""
        locations.s3()
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session

        try:
            session = Session()
            client, found = session.create_client("s3").meta, session.get_credentials()
            keys = found.get_frozen_credentials() if found else None
        except (BotoCoreError, ClientError, ValueError) as error:
            raise Unreachable(f"The AWS settings cannot be used ({type(error).__name__}).") from None
        if keys is None:
            raise Unreachable("No AWS credentials were found.")
        region = "us-east-1" if client.region_name in (None, "aws-global") else client.region_name
        host = urlsplit(client.endpoint_url).hostname or ""
        endpoint = None if re.fullmatch(r"s3(\.[\w-]+)?\.amazonaws\.com", host) else client.endpoint_url
        self._private += [host, keys.access_key]
        options = {
            "aws_access_key_id": keys.access_key,
            "aws_secret_access_key": keys.secret_key,
            "aws_session_token": keys.token,
            "aws_region": region,
            "aws_endpoint_url": endpoint,
            "aws_allow_http": str(client.endpoint_url.startswith("http:")).lower(),
            # A version of the log is written only if it is not there yet, so of two writers one loses.
            "aws_conditional_put": "etag",
            "connect_timeout": f"{TIMEOUT_SECONDS}s",
            "timeout": f"{REQUEST_SECONDS}s",
            "retry_timeout": f"{TIMEOUT_SECONDS}s",
        }
        self.options = {name: value for name, value in options.items() if value}
        return fs.S3FileSystem(
            access_key=keys.access_key,
            secret_key=keys.secret_key,
            session_token=keys.token,
            region=region,
            endpoint_override=endpoint,
            connect_timeout=TIMEOUT_SECONDS,
            request_timeout=TIMEOUT_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=2),
            background_writes=False,
        )
