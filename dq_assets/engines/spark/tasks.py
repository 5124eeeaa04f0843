"""What runs on an executor: a DuckDB of its own, with rows crossing to and from Spark as Arrow."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from dq_assets import locations
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.engines.spark.failures import task_failures
from dq_assets.errors import DqError
from dq_assets.scratch import temporary_folder

BATCH_ROWS = 10_000
RESULTS = pa.schema([("result", pa.binary())])

Batches = Iterator[pa.RecordBatch]


def release() -> str:
    """DuckDB's version counts too, since the driver records how the executors' digests of keys were made."""
    return f"dq-assets {version('dq-assets')} with DuckDB {version('duckdb')}"


@dataclass(frozen=True)
class Executor:
    """What every task must know. Locations are paths that all machines share, or s3:// URLs."""

    state: str
    # The driver's scratch folder, which is on the state's disk unless that is S3.
    scratch: str
    memory_limit: str
    timezone: str
    release: str

    @contextmanager
    def open(self) -> Iterator[DuckEngine]:
        remote = locations.is_remote(self.state)
        if (own := release()) != self.release:
            raise DqError(f"An executor has {own}, and the driver {self.release}. Install the same on both.")
        if not (remote or Path(self.scratch).is_dir()):
            raise DqError(f"An executor cannot see {self.state}. Mount it at that path there, or keep `state` on S3.")
        with temporary_folder() as folder, duck.connect() as connection:
            # Spark gives a task one core, and runs others beside it.
            connection.execute("SET threads = 1")
            yield DuckEngine(connection, folder, self.memory_limit, self.timezone, remote)


def produce(
    executor: Executor,
    work: Callable[[DuckEngine, Any], tuple[Relation, Any]],
    shares: Sequence[Any],
    schema: pa.Schema,
    numbers: Iterable[pa.RecordBatch],
) -> Batches:
    """Each share's rows, and then one more that has only its result, in the last column.

    Being a row, the result is counted exactly when the rows are, however often Spark runs the task.
    """
    with task_failures():
        for number in [number for batch in numbers for number in batch.column(0).to_pylist()]:
            with executor.open() as engine:
                rows, result = work(engine, shares[number])
                for batch in engine.connection.sql(f"SELECT *, NULL::BLOB FROM {rows}").to_arrow_reader(BATCH_ROWS):
                    yield batch.rename_columns(schema.names).cast(schema)
            nulls = [pa.nulls(1, kind) for kind in schema.types[:-1]]
            yield pa.record_batch([*nulls, pa.array([pickle.dumps((number, result))])], schema=schema)


def consume(
    executor: Executor, work: Callable[[DuckEngine, Relation], Any], names: list[str], batches: Iterable[pa.RecordBatch]
) -> Batches:
    with task_failures(), _part(executor, names, batches) as part:
        results = [pickle.dumps(work(*part))] if part else []
    if results:
        yield pa.record_batch([results], schema=RESULTS)


def transform(
    executor: Executor,
    work: Callable[[DuckEngine, Relation], Relation],
    names: list[str],
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
) -> Batches:
    with task_failures(), _part(executor, names, batches) as part:
        for batch in part[0].connection.sql(f"FROM {work(*part)}").to_arrow_reader(BATCH_ROWS) if part else ():
            yield batch.rename_columns(schema.names).cast(schema)


@contextmanager
def _part(
    executor: Executor, names: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[DuckEngine, Relation] | None]:
    """A DuckDB with a task's rows in a table, or None if the task has no rows."""
    named = (batch.rename_columns(names) for batch in batches)
    if (first := next(named, None)) is None:
        yield None
        return
    with executor.open() as engine:
        engine.connection.register("given", pa.RecordBatchReader.from_batches(first.schema, chain([first], named)))
        yield engine, engine.table("FROM given")


def in_duckdb(expression: str, timezone: str) -> Callable[[pa.Array], pa.Array]:
    """A function for Spark that gives what DuckDB gives for an expression over `value`."""

    def compute(values: pa.Array) -> pa.Array:
        with duck.connect() as connection:
            connection.execute("SET TimeZone = ?", [timezone]).register("given", pa.table({"value": values}))
            return connection.sql(f"SELECT {expression} FROM given").to_arrow_table().column(0).combine_chunks()

    return compute
