"""Indexes and a cache, so that a command costs the same however long the history is. The record does not change."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    counts = ["delivered", "accepted", "duplicates", "quarantined", "held", "erased"]
    op.create_index(
        "attempts_standing", "attempts", ["feed", "day", "number", "commit", "verdict", "expired", "contract", *counts]
    )
    op.create_index("commits_contract", "commits", ["feed", "contract", "number", "at"])
    op.create_index("alerts_through", "alerts", ["feed", "scope", "through", "event"])
    op.create_table(
        "unchanged_days",
        sa.Column("feed", sa.Text, primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("signature", sa.Text, nullable=False),
        sa.Column("others", sa.Text, nullable=False),
    )
