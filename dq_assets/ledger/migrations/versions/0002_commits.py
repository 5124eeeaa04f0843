"""Commits. Each feed's history becomes one commit, which lists every day as it stands. Nothing is judged again."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Format 0001 left a contract's defaults out. These are the ones that release 0.1.0 had.
_WEEK = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_CONTRACT = {"version": "1.0", "volume": "auto", "policy": "auto", "max_quarantine_rate": None}
_DELIVERY = {"timezone": "UTC", "due_hours": 24, "weekdays": _WEEK, "allow_empty": False, "header": True}
_DELIVERY |= {"encoding": "utf-8", "null_values": [], "later_files": "add", "trim": False}
_COLUMN = {"type": "string", "nullable": True, "unique": False}
_BAND = {"band": 0.3, "window": 7}


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def upgrade() -> None:
    db = op.get_bind()
    old = {
        name: sa.Table(name, sa.MetaData(), autoload_with=db)
        for name in ("contracts", "attempts", "decisions", "retired", "marks")
    }
    contracts, attempts, decisions, retired = (
        [dict(row) for row in db.execute(table.select().order_by(*table.primary_key)).mappings()]
        for table in list(old.values())[:4]
    )
    for name in ("attempts", "decisions", "retired"):
        op.drop_table(name)
    new = _create_tables()

    for row in contracts:
        body = json.dumps(_with_defaults(json.loads(row["body"])))
        db.execute(old["contracts"].update().where(old["contracts"].c.digest == row["digest"]).values(body=body))
    # Alerts go through the whole commit again, and raise only what they have not raised.
    db.execute(old["marks"].delete().where(old["marks"].c.name.like("alerts:%")))

    last = {row["feed"]: row for row in sorted(attempts, key=lambda row: row["at"])}
    numbers, now = (
        {feed: number for number, feed in enumerate(sorted(last), 1)},
        datetime.now(UTC).isoformat(timespec="microseconds"),
    )
    latest = {(row["feed"], row["day"]): row for row in attempts}
    published = {(row["feed"], row["day"]): row for row in attempts if row["verdict"] == "accepted"}
    on_disk = {row["rows"] for row in [*latest.values(), *published.values(), *retired]}
    by_time = {(row["feed"], row["day"], row["at"]): row for row in attempts}
    rows: dict[str, list[dict[str, Any]]] = {
        "commits": [
            {"number": numbers[feed], "feed": feed, "at": now, "kind": "upgrade", "contract": row["contract"]}
            for feed, row in last.items()
        ],
        "partitions": [
            {
                "feed": feed,
                "day": day,
                "commit": numbers[feed],
                "latest": row["number"],
                "published": published.get((feed, day), {}).get("number"),
            }
            for (feed, day), row in latest.items()
        ],
        "attempts": [row | {"commit": numbers[row["feed"]], "tables": "{}", "trimmed_from": None} for row in attempts],
        "row_files": [
            row | {"files": json.dumps([[f"{row['rows']}.{ending}"] for ending in json.loads(row["files"])])}
            for row in attempts
            if row["rows"] in on_disk
        ],
        # A decision and the attempt that it made have the same time.
        "decisions": [
            _decision(row, by_time[row["feed"], row["day"], row["at"]]) | {"commit": numbers[row["feed"]]}
            for row in decisions
        ],
        # A feed that ran after the one that it references has seen all of it.
        "cursors": [
            {"follower": f"feed:{feed}", "feed": theirs, "commit": numbers[theirs]}
            for feed, row in last.items()
            for theirs in json.loads(row["upstream"])
            if theirs in last and last[theirs]["at"] < row["at"]
        ],
    }
    for name, table in new.items():
        if rows[name]:
            db.execute(table.insert(), [{c.name: row[c.name] for c in table.c if c.name != "id"} for row in rows[name]])


def _with_defaults(body: dict[str, Any]) -> dict[str, Any]:
    body = _CONTRACT | body | {"delivery": _DELIVERY | body.get("delivery", {})}
    body["columns"] = {name: _COLUMN | column for name, column in body["columns"].items()}
    if isinstance(body["volume"], dict):
        body["volume"] = _BAND | body["volume"]
    if body.get("deduplicate"):
        body["deduplicate"] = {"lookback_days": None} | body["deduplicate"]
        # A copy that differed was a duplicate, and at most warned of.
        actions = body.get("on_failure", {})
        body["on_failure"] = actions | {
            "duplicate_conflict": "ignore" if actions.get("duplicate_conflict") == "ignore" else "warn"
        }
    return body


def _decision(row: dict[str, Any], attempt: dict[str, Any]) -> dict[str, Any]:
    """Rows were known by their file's name within one delivery. Now they are known by that file's hash."""
    details, lines = json.loads(row["details"]), defaultdict(list)
    hashes = {file["name"]: file["sha256"] for file in json.loads(attempt["delivery"])["files"]}
    for name, line in details.get("places", []):
        lines[hashes[name]].append(line)
    rows = [{"sha256": sha256, "lines": found, "waived": details.get("waived", [])} for sha256, found in lines.items()]
    return row | {"contract": attempt["contract"], "rows": json.dumps(rows)}


def _create_tables() -> dict[str, sa.Table]:
    day, number = sa.Date, sa.Integer
    tables = [
        op.create_table(
            "commits",
            sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
            *_required(sa.Text, "feed at kind contract"),
        ),
        op.create_table(
            "partitions",
            *_required(sa.Text, "feed"),
            *_required(day, "day"),
            *_required(sa.BigInteger, "commit"),
            *_required(number, "latest"),
            sa.Column("published", number),
            sa.PrimaryKeyConstraint("feed", "day", "commit"),
        ),
        op.create_table(
            "attempts",
            *_required(sa.Text, "feed kind verdict standing contract delivery run_id at tables"),
            *_required(day, "day"),
            *_required(number, "number"),
            *_required(sa.BigInteger, "delivered accepted duplicates quarantined held commit"),
            *_required(sa.Boolean, "tested"),
            sa.Column("profile", sa.Text),
            sa.Column("trimmed_from", number),
            sa.PrimaryKeyConstraint("feed", "day", "number"),
        ),
        op.create_table(
            "decisions",
            sa.Column("id", number, primary_key=True),
            *_required(sa.Text, "feed delivery kind who at reason details contract rows"),
            *_required(day, "day"),
            *_required(sa.BigInteger, "commit"),
        ),
        op.create_table(
            "row_files",
            *_required(sa.Text, "feed files digests"),
            *_required(day, "day"),
            *_required(number, "number"),
            sa.PrimaryKeyConstraint("feed", "day", "number"),
        ),
        op.create_table(
            "cursors",
            *_required(sa.Text, "follower feed"),
            *_required(sa.BigInteger, "commit"),
            sa.PrimaryKeyConstraint("follower", "feed"),
        ),
    ]
    op.create_index("commits_feed", "commits", ["feed", "number"])
    op.create_index("commits_at", "commits", ["at"])
    op.create_index("partitions_commit", "partitions", ["feed", "commit"])
    op.create_index("attempts_contract", "attempts", ["feed", "contract", "commit", "at"])
    op.create_index("decisions_day", "decisions", ["feed", "day"])
    return {table.name: table for table in tables}
