"""The floors for publishing: rows that are ready to go, and no record of what was written."""

import sys


def postgres(url: str, layout: str, path: str | None = None) -> None:
    """One COPY of a finished file, into a table with no index."""
    import psycopg2

    with psycopg2.connect(url) as connection, connection.cursor() as cursor:
        if path:
            with open(path, "rb") as file:  # noqa: PTH123
                cursor.copy_expert(f"COPY bare FROM STDIN (FORMAT {layout})", file, 1 << 20)


def delta(folder: str, path: str | None = None) -> None:
    import pyarrow.parquet as pq
    from deltalake import write_deltalake

    if path:
        write_deltalake(folder, pq.ParquetFile(path).read(), partition_by=["_day"])


globals()[sys.argv[1]](*sys.argv[2:])
