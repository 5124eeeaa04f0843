"""The ledger's tables. A change here needs a migration, and `REVISION` raised to it."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Index, Integer, MetaData, Table, Text

REVISION = "0001"

metadata = MetaData()

# Times are ISO 8601 text in UTC, and structures are JSON text: both read the same on every database.
contracts = Table(
    "contracts",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

attempts = Table(
    "attempts",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("number", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["kind", "verdict", "standing", "contract", "delivery"]),
    *(Column(name, Text, nullable=False) for name in ["run_id", "at", "rows", "files", "upstream"]),
    *(Column(name, BigInteger, nullable=False) for name in ["delivered", "accepted", "duplicates", "quarantined"]),
    *(Column(name, BigInteger, nullable=False) for name in ["held", "changed"]),
    Column("digests", Text, nullable=False),
    Column("tested", Boolean, nullable=False),
    Column("profile", Text),
    Column("recheck", Text),
    Index("attempts_changed", "feed", "changed"),
)

findings = Table(
    "findings",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["check", "outcome", "action", "message", "evidence", "samples"]),
    Column("redacted", Text),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("feed", Text, nullable=False),
    Column("day", Date, nullable=False),
    *(Column(name, Text, nullable=False) for name in ["delivery", "kind", "who", "at", "reason", "details"]),
    Index("decisions_day", "feed", "day"),
)

# Row files that no view shows any longer, and since when. An open connection may still read them.
retired = Table(
    "retired",
    metadata,
    Column("rows", Text, primary_key=True),
    Column("feed", Text, nullable=False),
    Column("at", Text, nullable=False),
)

# The hash of each landed file as last seen, so that looking for changes does not read every file again.
stamps = Table(
    "stamps",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("sha256", Text, nullable=False),
)

# How far dbt's build and the alerts have got, the name shared with the files, and whether the ledger has moved.
marks = Table(
    "marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# Results of `dq check --record`. They publish nothing, and are no day's standing.
checks = Table(
    "checks",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["feed", "at", "contract_version", "files", "report"]),
)

alerts = Table(
    "alerts",
    metadata,
    Column("number", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["id", "feed", "scope", "event", "checks", "body", "safe_body"]),
    Column("day", Date, nullable=False),
    # The last day of a run of missing days. For other alerts, `day` again.
    Column("through", Date, nullable=False),
    Index("alerts_feed", "feed", "scope"),
)

# An alert's way to one channel. A channel is known by its place in dq.yaml and a hash, never by its address.
sendings = Table(
    "sendings",
    metadata,
    Column("alert", Integer, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("label", Text, nullable=False),
    Column("sent", Boolean, nullable=False),
    Column("error", Text),
)
