"""Destinations as their readers see them, and a project that publishes to them."""

import json
import os
import socket
import threading
import uuid
from collections import Counter
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from urllib.parse import urlsplit

from dq_assets.destinations.publish import publish, publishers
from dq_assets.destinations.views import query
from dq_assets.pipeline.verify import verify
from tests.lab import Lab
from tests.scale.servers import BUCKET

DAYS = ["feed", "day", "verdict", "delivered", "accepted", "duplicates", "quarantined", "held", "erased", "expired"]
DAYS += ["attempt", "judged_at"]


class Postgres:
    def __init__(self, servers):
        self.database = f"dq_{uuid.uuid4().hex}"
        servers.execute(f"CREATE DATABASE {self.database}")
        self.url = servers.url(self.database)
        self.entry = f"{{postgres: '{self.url}', schema: bronze}}"

    def connect(self):
        import psycopg2

        connection = psycopg2.connect(self.url, options="-c search_path=bronze,public")
        connection.autocommit = True
        return closing(connection)

    def sql(self, statement):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def tables(self):
        return sorted(name for (name,) in self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'bronze'"))

    def rows(self, table):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f'SELECT * FROM "{table}"')
            return [dict(zip((column.name for column in cursor.description), row, strict=True)) for row in cursor]

    def writes(self, table):
        """For each day, something that changes whenever its rows are written."""
        return dict(self.sql(f"SELECT _day, max(xmin::text) FROM {table} GROUP BY 1"))

    def delete(self, table, condition):
        self.sql(f"DELETE FROM {table} WHERE {condition}")

    def drop(self, table):
        self.sql(f"DROP TABLE {table}")

    def make_foreign(self, table):
        self.sql(f"CREATE SCHEMA IF NOT EXISTS bronze; CREATE TABLE bronze.{table} AS SELECT 7 AS theirs")


class Delta:
    def __init__(self, folder=None):
        """Without a folder, it is on S3."""
        from fsspec.implementations.local import LocalFileSystem

        from dq_assets.locations import s3

        self.url = str(folder or f"s3://{BUCKET}/{uuid.uuid4().hex}")
        self.entry, self.files = f"{{delta: '{self.url}'}}", LocalFileSystem() if folder else s3()
        self.options = {} if folder else {"allow_http": "true", "aws_endpoint_url": os.environ["AWS_ENDPOINT_URL"]}

    def table(self, name):
        from deltalake import DeltaTable

        return DeltaTable(f"{self.url}/{name}", storage_options=self.options)

    def tables(self):
        paths = self.files.ls(self.url, detail=False)
        return sorted(path.rpartition("/")[2] for path in paths if self.files.find(f"{path}/_delta_log"))

    def rows(self, table):
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(self.table(table).scan()).read_all().to_pylist()

    def writes(self, table):
        import pyarrow as pa

        return {
            add["partition._day"]: add["path"] for add in pa.table(self.table(table).get_add_actions(True)).to_pylist()
        }

    def delete(self, table, condition):
        self.table(table).delete(condition)

    def drop(self, table):
        for path in self.files.find(f"{self.url}/{table}"):
            self.files.rm_file(path)

    def make_foreign(self, table):
        import pyarrow as pa
        from deltalake import write_deltalake

        write_deltalake(f"{self.url}/{table}", pa.table({"theirs": [7]}), storage_options=self.options)


class Site(Lab):
    """A lab that publishes to some places."""

    def __init__(self, root, *places, settings=""):
        super().__init__(root, settings)
        self.places = places
        self.settings("publish:\n" + "".join(f"  - {place.entry}\n" for place in places))

    def publish(self, full=False):
        """The messages of those that failed."""
        with self.store() as store:
            return publish(publishers(store, full))

    def send(self, number, lines, **options):
        self.deliver(number, lines, **options)
        self.run(feed=options.get("feed", "orders"))

    def verify(self, repair=False):
        with self.store() as store:
            return verify(store, repair)

    def views(self):
        """What each place must have, by table."""
        with self.store() as store, query(store) as connection:
            names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
            queries = {name: f'FROM "{name}"' for name in names if name.startswith(("acc", "quar", "current_"))}
            queries["dq_days"] = f"""
                SELECT {", ".join(f"l.{name}" for name in DAYS)}, p.attempt AS published_attempt,
                    if(p.expired, 0, coalesce(p.accepted, 0)) AS published
                FROM days l LEFT JOIN days p ON (p.feed, p.day) = (l.feed, l.day) AND p.is_published WHERE l.is_latest
            """
            return {name: connection.sql(text).to_arrow_table().to_pylist() for name, text in queries.items()}

    def level(self):
        """Publish, and require that every table then equals its view."""
        assert self.publish() == []
        self.assert_level()

    def assert_level(self):
        views = self.views()
        for place in self.places:
            assert place.tables() == sorted(views)
            for name, expected in views.items():
                rows = [{c: v for c, v in row.items() if c not in ("commit", "inexact")} for row in place.rows(name)]
                assert Counter(map(comparable, rows)) == Counter(map(comparable, expected)), (name, place.entry)


def comparable(row):
    def plain(name, value):
        if name in ("_payload", "doc") and isinstance(value, str) and value.startswith(("{", "[")):
            value = json.loads(value)
        if isinstance(value, datetime):
            return value.timestamp(), value.microsecond
        return (
            f"{value:f}".rstrip("0") if isinstance(value, Decimal) else json.dumps(value, sort_keys=True, default=str)
        )

    return tuple(sorted((name, plain(name, value)) for name, value in row.items()))


@contextmanager
def stalling(url, after):
    """A way to the server that goes silent once it has passed on some bytes."""
    port, passed, opened = urlsplit(url).port, [0], []

    def pump(source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and passed[0] < after:
                passed[0] += len(data)
                sink.sendall(data)

    def serve():
        with suppress(OSError):
            while True:
                opened.extend(pair := (listener.accept()[0], socket.create_connection(("127.0.0.1", port))))
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield url.replace(f":{port}/", f":{listener.getsockname()[1]}/")
        listener.shutdown(socket.SHUT_RDWR)
    for each in opened:
        with suppress(OSError), each:
            each.shutdown(socket.SHUT_RDWR)
