"""Counting the published rows that a new attempt of their day would take away."""

from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation


def lost_rows(engine: Engine, published: Relation, new: Relation) -> int:
    """Both have `_key` and `sql.CONTENT`. A row stays if its key does or, without a key, if an equal row does."""

    def counted(rows: Relation) -> str:
        return f"(SELECT coalesce(_key, {sql.CONTENT}) AS identity, count(*) AS n FROM {rows} GROUP BY 1)"

    return int(
        engine.scalar(f"""
            SELECT coalesce(sum(greatest(was.n - coalesce(now.n, 0), 0)), 0)
            FROM {counted(published)} AS was LEFT JOIN {counted(new)} AS now ON was.identity = now.identity
        """)
    )
