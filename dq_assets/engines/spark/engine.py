"""The driver's side of `engine: spark`. Rows stay on the executors, and a table is computed when it is first read."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import count
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import DecimalType, DoubleType, TimestampType

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Item, Relation, Result
from dq_assets.engines.spark import dialect, tasks
from dq_assets.engines.spark.failures import spark_failures
from dq_assets.engines.spark.session import Cluster, new_session

# Small stored files are read together, up to about this many rows in a task.
TASK_ROWS = 1_000_000


class SparkEngine(Engine):
    def __init__(self, cluster: Cluster, executor: tasks.Executor, local: DuckEngine) -> None:
        self._cluster, self._executor, self.local = cluster, executor, local
        self._numbers = count()
        self._cached: list[DataFrame] = []
        self._views: list[str] = []
        # The columns whose values Spark would not write as DuckDB does.
        self._spelled_otherwise: set[str] = set()

    @cached_property
    def session(self) -> SparkSession:
        """Spark starts here, when there is work for it."""
        zone = self._executor.timezone
        session = new_session(self._cluster, zone)
        for name, expression in {dialect.AS_TEXT: "value::VARCHAR", dialect.COMPOSED: "nfc_normalize(value)"}.items():
            session.udf.register(name, arrow_udf(tasks.in_duckdb(expression, zone), "string"))
        return session

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with spark_failures(self._cluster.secrets):
            return list(map(tuple, self._frame(query).collect()))

    def table(self, query: str) -> Relation:
        with spark_failures(self._cluster.secrets):
            return self._named(self._cache(self._frame(query)))

    def view(self, query: str) -> Relation:
        """It is kept like a table, or each query that reads it would shuffle its joins again."""
        return self.table(query)

    @contextmanager
    def scope(self) -> Iterator[None]:
        cached, views = len(self._cached), len(self._views)
        with self.local.scope():
            yield
        with spark_failures(self._cluster.secrets):
            while self._cached[cached:]:
                # A checkpoint has no public way to be freed before the JVM next collects its garbage.
                self._cached.pop()._jdf.queryExecution().analyzed().rdd().unpersist(False)
            while self._views[views:]:
                self.session.catalog.dropTempView(self._views.pop())

    def shares(self, items: Sequence[Item], rows: Callable[[Item], float]) -> list[list[Item]]:
        shares: list[list[Item]] = [[]]
        taken = 0.0
        for item in items:
            if taken >= TASK_ROWS:
                shares, taken = [*shares, []], 0.0
            shares[-1].append(item)
            taken += rows(item)
        return shares

    def map(
        self, work: Callable[[DuckEngine, Item], tuple[Relation, Result]], shares: Sequence[Item], like: Relation
    ) -> tuple[Relation, list[Result]]:
        columns = self.local.connection.sql(f"FROM {like}").to_arrow_table().schema
        schema = _numbered([*columns.types, pa.binary()])
        with spark_failures(self._cluster.secrets):
            numbers = self.session.range(len(shares), numPartitions=len(shares))
            task = partial(tasks.produce, self._executor, work, shares, schema)
            made, last = self._cache(numbers.mapInArrow(task, from_arrow_schema(schema))), schema.names[-1]
            # Collecting the results fills the cache, so each share is worked on once.
            results = dict(
                pickle.loads(result) for (result,) in made.select(last).where(made[last].isNotNull()).collect()
            )
            rows = made.where(made[last].isNull()).drop(last).toDF(*columns.names)
            unlike = DoubleType | DecimalType | TimestampType
            self._spelled_otherwise |= {field.name for field in rows.schema if isinstance(field.dataType, unlike)}
            return self._named(rows), [results[number] for number in range(len(shares))]

    def together(self, rows: Relation, columns: Sequence[str], keys: Sequence[str]) -> Relation:
        with spark_failures(self._cluster.secrets):
            named = [f"{key} AS {sql.name(f'_raw::part:{at}')}" for at, key in enumerate(keys)]
            numbered, names = self._by_position(f"(SELECT {', '.join([*columns, *named])} FROM {rows})")
            parts = numbered.repartition(*numbered.columns[len(columns) :])
            return self._named(parts.select(*numbered.columns[: len(columns)]).toDF(*names[: len(columns)]))

    def map_parts(self, work: Callable[[DuckEngine, Relation], Relation], rows: Relation, like: Relation) -> Relation:
        columns = self.local.connection.sql(f"FROM {like}").to_arrow_table().schema
        schema = _numbered(columns.types)
        with spark_failures(self._cluster.secrets):
            numbered, names = self._by_position(rows)
            task = partial(tasks.transform, self._executor, work, names, schema)
            return self._named(self._cache(numbered.mapInArrow(task, from_arrow_schema(schema))).toDF(*columns.names))

    def for_parts(self, work: Callable[[DuckEngine, Relation], Result], rows: Relation) -> list[Result]:
        with spark_failures(self._cluster.secrets):
            numbered, names = self._by_position(rows)
            task = partial(tasks.consume, self._executor, work, names)
            return [
                pickle.loads(result)
                for (result,) in numbered.mapInArrow(task, from_arrow_schema(tasks.RESULTS)).collect()
            ]

    def _by_position(self, rows: Relation) -> tuple[DataFrame, list[str]]:
        """The rows with the column names of `_numbered`, and their own names."""
        frame = self._frame(f"SELECT * FROM {rows}")
        return frame.toDF(*(f"c{position}" for position in range(len(frame.columns)))), frame.columns

    def _frame(self, query: str) -> DataFrame:
        return self.session.sql(dialect.to_spark(dialect.parse(query), self._spelled_otherwise))

    def _cache(self, frame: DataFrame) -> DataFrame:
        """Keep rows on the executors. `persist` would also keep their plan, for every later query to plan again."""
        self._cached.append(frame.localCheckpoint(eager=False))
        return self._cached[-1]

    def _named(self, frame: DataFrame) -> Relation:
        self._views.append(f"dq_{next(self._numbers)}")
        frame.createOrReplaceTempView(self._views[-1])
        return self._views[-1]


def _numbered(kinds: list[pa.DataType]) -> pa.Schema:
    """Between Python and the JVM columns go by position: a dot or a backtick in a name would be read as syntax."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", "UTC")
        return pa.list_(pa.field("element", kind.value_type)) if pa.types.is_list(kind) else kind

    return pa.schema([(f"c{position}", plain(kind)) for position, kind in enumerate(kinds)])
