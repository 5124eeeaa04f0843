"""A task's own DuckDB, and the tasks that read and write stored rows with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.store.files import Files
from dq_assets.store.partitions import ALL, Partitions

BATCH_ROWS = 10_000
WRITTEN = pa.schema([("ending", pa.string()), ("rows", pa.int64())])


@dataclass(frozen=True)
class Site:
    """What every task must know of the project. Locations are paths that all machines share, or s3:// URLs."""

    state: str
    # The driver's scratch folder, which is on the state's disk unless that is S3.
    scratch: str
    memory_limit: str
    timezone: str
    release: str

    @property
    def files(self) -> Files:
        return Files(locations.locate(Path(), self.state))

    @contextmanager
    def open(self) -> Iterator[tuple[duck.Connection, Path]]:
        """A connection, and a scratch folder on the executor's own disk."""
        if (own := release()) != self.release:
            raise DqError(f"An executor has {own}, and the driver {self.release}. Install the same on both.")
        if not (self.files.remote or Path(self.scratch).is_dir()):
            raise DqError(f"An executor cannot see {self.state}. Mount it at that path there, or keep `state` on S3.")
        with TemporaryDirectory(prefix="dq-") as folder, duck.connect() as connection:
            duck.configure(connection, Path(folder), self.memory_limit, self.timezone)
            # Spark gives a task one core, and runs others beside it.
            connection.execute("SET threads = 1")
            self.files.attach(connection)
            yield connection, Path(folder)


def release() -> str:
    """DuckDB's counts too: the driver records how the executors' digests of keys were made."""
    return f"dq-assets {version('dq-assets')} with DuckDB {version('duckdb')}"


def batches(connection: duck.Connection, query: str) -> Iterator[pa.RecordBatch]:
    yield from connection.sql(query).to_arrow_reader(BATCH_ROWS)


def scan(site: Site, relation: str) -> Iterator[pa.RecordBatch]:
    with site.open() as (connection, _):
        yield from batches(connection, f"FROM {relation}")


def write(
    site: Site, contract: Contract, name: str, rows: str, settled: pa.RecordBatchReader
) -> Iterator[pa.RecordBatch]:
    """Store one partition. A task that is run twice writes other names, and Spark reports only one run's."""
    typed = ", ".join(f"{sql.name(n)}::{column.sql_type} AS {sql.name(n)}" for n, column in contract.columns.items())
    with site.open() as (connection, scratch):
        connection.register("given", settled)
        connection.execute(f"CREATE TABLE settled AS SELECT * REPLACE ({typed}) FROM given ORDER BY _row")
        # A finished file is moved into a state folder, which works only within one disk.
        with TemporaryDirectory(dir=scratch if site.files.remote else site.scratch) as folder:
            written = Partitions(site.files).write(connection, name, rows, ALL, Path(folder))
    yield pa.record_batch([list(written), list(written.values())], schema=WRITTEN)
