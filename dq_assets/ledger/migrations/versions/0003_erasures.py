"""Erasures and expiry. Every attempt starts with no erased row, and has not expired."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _required(kind: Any, names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, primary_key=key) for name in names.split()]


def upgrade() -> None:
    op.add_column("attempts", sa.Column("erased", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "erasures",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "feed who at reason columns remains"),
        *_required(sa.BigInteger, "values rows"),
        *_required(sa.Boolean, "finished"),
    )
    op.create_table(
        "erased_values",
        *_required(sa.Text, "kind feed columns digest", key=True),
        *_required(sa.Integer, "length hint"),
    )
    op.create_table(
        "erased_lines",
        *_required(sa.Text, "feed sha256", key=True),
        *_required(sa.Date, "day"),
        *_required(sa.Text, "name lines due"),
    )
    op.create_table("rewrites", *_required(sa.Text, "original sha256", key=True))
    op.add_column("attempts", sa.Column("expired", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("attempts_expired", "attempts", ["feed", "expired", "day"])
    op.create_table(
        "remnants",
        *_required(sa.Text, "feed key", key=True),
        *_required(sa.Text, "kind contract columns others sha256"),
        *_required(sa.BigInteger, "size rows"),
        *_required(sa.Date, "first last"),
    )
    op.create_table("passed_over", *_required(sa.Text, "feed", key=True), *_required(sa.Date, "day", key=True))
