"""A Spark session that answers like a DuckDB connection. A table is a cached view, computed when first read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import DecimalType, DoubleType, TimestampType
from sqlglot import exp

from dq_assets.engines import duck
from dq_assets.engines.spark import dialect
from dq_assets.engines.spark.failures import spark_failures, task_failures
from dq_assets.engines.spark.session import Cluster, new_session

Job = TypeVar("Job")
Batches = Iterator[pa.RecordBatch]


@dataclass(frozen=True)
class Fetched:
    rows: list[tuple[Any, ...]]

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.rows


class SparkConnection:
    def __init__(self, cluster: Cluster, timezone: str) -> None:
        self._cluster, self._timezone = cluster, timezone
        self._cached: list[DataFrame] = []
        self._views: set[str] = set()
        self._spelled_otherwise: set[str] = set()

    @cached_property
    def session(self) -> SparkSession:
        """Spark starts here, when there is work for it."""
        session = new_session(self._cluster, self._timezone)
        session.udf.register(dialect.AS_TEXT, arrow_udf(_text_in(self._timezone), "string"))
        return session

    def execute(self, query: str, /) -> Fetched:
        rows = []
        with spark_failures(self._cluster.secrets):
            for statement in dialect.parse(query):
                if isinstance(statement, exp.Create):
                    self._create(statement)
                elif isinstance(statement, exp.Insert):
                    table = statement.this.name
                    self.name(table, self.session.table(table).union(self.cache(self._frame(statement.expression))))
                else:
                    rows = self.collect(self._frame(statement))
        return Fetched(rows)

    def collect(self, frame: DataFrame) -> list[tuple[Any, ...]]:
        """The one way by which anything reaches the driver."""
        with spark_failures(self._cluster.secrets):
            return list(map(tuple, frame.collect()))

    def spread(self, jobs: Sequence[Job], work: Callable[[Job], Batches], schema: pa.Schema) -> DataFrame:
        """The rows that `work` gives for each job, in a task each. Its batches have `schema`'s columns, in order."""
        numbered = _numbered(schema)
        with spark_failures(self._cluster.secrets):
            numbers = self.session.range(len(jobs), numPartitions=max(len(jobs), 1))
            frame = numbers.mapInArrow(partial(_for_each, jobs, work, numbered), from_arrow_schema(numbered))
            return frame.toDF(*schema.names)

    def consume(self, view: str, work: Callable[[pa.RecordBatchReader], Batches], schema: pa.Schema) -> DataFrame:
        """What `work` gives for each partition of a view."""
        with spark_failures(self._cluster.secrets):
            rows = self.session.table(view)
            numbered = rows.toDF(*(f"c{position}" for position in range(len(rows.columns))))
            return numbered.mapInArrow(partial(_for_all, rows.columns, work), from_arrow_schema(schema))

    def cache(self, frame: DataFrame) -> DataFrame:
        """Keep rows on the executors. `persist` would also keep their plan, for every later query to plan again."""
        with spark_failures(self._cluster.secrets):
            self._cached.append(frame.localCheckpoint(eager=False))
        return self._cached[-1]

    def name(self, view: str, frame: DataFrame) -> None:
        frame.createOrReplaceTempView(view)
        self._views.add(view)

    def note_types(self, frame: DataFrame) -> None:
        """Learn which of these columns need DuckDB to write them as text."""
        unlike = DoubleType | DecimalType | TimestampType
        self._spelled_otherwise = {field.name for field in frame.schema if isinstance(field.dataType, unlike)}

    def clear(self) -> None:
        with spark_failures(self._cluster.secrets):
            while self._cached:
                # A checkpoint has no public way to be freed before the JVM next collects its garbage.
                self._cached.pop()._jdf.queryExecution().analyzed().rdd().unpersist(False)
            while self._views:
                self.session.catalog.dropTempView(self._views.pop())

    def _frame(self, query: exp.Expr) -> DataFrame:
        return self.session.sql(dialect.to_spark(query, self._spelled_otherwise))

    def _create(self, statement: exp.Create) -> None:
        if query := statement.expression:
            # A view's join would be shuffled again by every query that reads it.
            worth_keeping = statement.kind == "TABLE" or query.find(exp.Join)
            self.name(statement.this.name, self.cache(self._frame(query)) if worth_keeping else self._frame(query))
        else:
            nulls = [exp.cast(exp.null(), column.kind).as_(column.name) for column in statement.this.expressions]
            self.name(statement.this.this.name, self._frame(exp.select(*nulls).where("false")))


def _numbered(schema: pa.Schema) -> pa.Schema:
    """Between Python and the JVM columns go by position: a dot or a backtick in a name would be read as syntax."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", "UTC")
        return pa.list_(pa.field("element", kind.value_type)) if pa.types.is_list(kind) else kind

    return pa.schema([(f"c{position}", plain(field.type)) for position, field in enumerate(schema)])


def _for_each(
    jobs: Sequence[Job], work: Callable[[Job], Batches], schema: pa.Schema, numbers: Iterable[pa.RecordBatch]
) -> Batches:
    with task_failures():
        for number in [number for batch in numbers for number in batch.column(0).to_pylist()]:
            for batch in work(jobs[number]):
                yield batch.rename_columns(schema.names).cast(schema)


def _for_all(
    names: list[str], work: Callable[[pa.RecordBatchReader], Batches], batches: Iterable[pa.RecordBatch]
) -> Batches:
    named = (batch.rename_columns(names) for batch in batches)
    with task_failures():
        if (first := next(named, None)) is not None:
            yield from work(pa.RecordBatchReader.from_batches(first.schema, chain([first], named)))


def _text_in(timezone: str) -> Callable[[pa.Array], pa.Array]:
    def as_text(values: pa.Array) -> pa.Array:
        with duck.connect() as connection:
            connection.execute("SET TimeZone = ?", [timezone]).register("given", pa.table({"value": values}))
            return connection.sql("SELECT value::VARCHAR FROM given").to_arrow_table().column(0).combine_chunks()

    return as_text
