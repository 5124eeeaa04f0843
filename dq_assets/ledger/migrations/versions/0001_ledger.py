"""The first ledger."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def upgrade() -> None:
    op.create_table("contracts", *_required(sa.Text, "digest body"), sa.PrimaryKeyConstraint("digest"))
    op.create_table(
        "attempts",
        *_required(sa.Text, "feed kind verdict standing contract delivery run_id at rows files digests upstream"),
        *_required(sa.Date, "day"),
        *_required(sa.Integer, "number"),
        *_required(sa.BigInteger, "delivered accepted duplicates quarantined held changed"),
        *_required(sa.Boolean, "tested"),
        sa.Column("profile", sa.Text),
        sa.Column("recheck", sa.Text),
        sa.PrimaryKeyConstraint("feed", "day", "number"),
    )
    op.create_index("attempts_changed", "attempts", ["feed", "changed"])
    op.create_table(
        "findings",
        *_required(sa.Text, "feed check outcome action message evidence samples"),
        *_required(sa.Date, "day"),
        *_required(sa.Integer, "number position"),
        sa.Column("redacted", sa.Text),
        sa.PrimaryKeyConstraint("feed", "day", "number", "position"),
    )
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "feed delivery kind who at reason details"),
        *_required(sa.Date, "day"),
    )
    op.create_index("decisions_day", "decisions", ["feed", "day"])
    op.create_table("retired", *_required(sa.Text, "rows feed at"), sa.PrimaryKeyConstraint("rows"))
    op.create_table("stamps", *_required(sa.Text, "feed path stamp sha256"), sa.PrimaryKeyConstraint("feed", "path"))
    op.create_table("marks", *_required(sa.Text, "name value"), sa.PrimaryKeyConstraint("name"))
    op.create_table(
        "checks",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "feed at contract_version files report"),
    )
    op.create_table(
        "alerts",
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(sa.Text, "id feed scope event checks body safe_body"),
        *_required(sa.Date, "day through"),
    )
    op.create_index("alerts_feed", "alerts", ["feed", "scope"])
    op.create_table(
        "sendings",
        *_required(sa.Integer, "alert"),
        *_required(sa.Text, "channel label"),
        *_required(sa.Boolean, "sent"),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("alert", "channel"),
    )
