"""The ledger's tables. A change here needs a migration, and `REVISION` raised to it.

The tables down to `decisions` are the record: rows are only ever added to them, except by an erasure or by
expiry. The others are housekeeping.
"""

from sqlalchemy import BigInteger, Boolean, Column, Date, Dialect, Index, Integer, MetaData, Table, types

from dq_assets.errors import storable

REVISION = "0004"


class Text(types.TypeDecorator[str]):
    """A message may quote a NUL, or a file's name that is no UTF-8. Drivers refuse those, so they are escaped."""

    impl = types.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


metadata = MetaData()

# Times are ISO 8601 text in UTC, and structures are JSON text: both read the same on every database.
contracts = Table(
    "contracts",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

commits = Table(
    "commits",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    *(Column(name, Text, nullable=False) for name in ["feed", "at", "kind", "contract"]),
    Index("commits_feed", "feed", "number"),
    Index("commits_at", "at"),
    Index("commits_contract", "feed", "contract", "number", "at"),
)

# The partitions that each commit replaces, with the numbers of their attempts. A day's last row says where it stands.
partitions = Table(
    "partitions",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("commit", BigInteger, primary_key=True),
    Column("latest", Integer, nullable=False),
    Column("published", Integer),
    Index("partitions_commit", "feed", "commit"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("number", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["kind", "verdict", "standing", "contract", "delivery"]),
    *(Column(name, Text, nullable=False) for name in ["run_id", "at", "tables"]),
    *(Column(name, BigInteger, nullable=False) for name in ["delivered", "accepted", "duplicates", "quarantined"]),
    *(Column(name, BigInteger, nullable=False) for name in ["held", "commit"]),
    Column("tested", Boolean, nullable=False),
    Column("profile", Text),
    Column("trimmed_from", Integer),
    Column("erased", BigInteger, nullable=False),
    Column("expired", Boolean, nullable=False),
    Index("attempts_expired", "feed", "expired", "day"),
    Index("attempts_contract", "feed", "contract", "commit", "at"),
    # It has all that a question about every day needs, which then reads none of the large rows.
    Index(
        "attempts_standing",
        *["feed", "day", "number", "commit", "verdict", "expired", "contract"],
        *["delivered", "accepted", "duplicates", "quarantined", "held", "erased"],
    ),
)

findings = Table(
    "findings",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["check", "outcome", "action", "message", "evidence", "samples"]),
    # Only release 0.1.0 filled it. Its `message` and `samples` had values; now `samples` points at rows.
    Column("redacted", Text),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("feed", Text, nullable=False),
    Column("day", Date, nullable=False),
    *(Column(name, Text, nullable=False) for name in ["delivery", "kind", "who", "at", "reason", "details"]),
    *(Column(name, Text, nullable=False) for name in ["contract", "rows"]),
    Column("commit", BigInteger, nullable=False),
    Index("decisions_day", "feed", "day"),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["feed", "who", "at", "reason", "columns", "remains"]),
    *(Column(name, BigInteger, nullable=False) for name in ["values", "rows"]),
    Column("finished", Boolean, nullable=False),
)

# Keyed hashes of the erased values. The key is one of the marks.
erased_values = Table(
    "erased_values",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ["kind", "feed", "columns", "digest"]),
    *(Column(name, Integer, nullable=False) for name in ["length", "hint"]),
)

# The lines of archived files whose records are erased, and whether the archive's copy still has them.
erased_lines = Table(
    "erased_lines",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ["feed", "sha256"]),
    Column("day", Date, nullable=False),
    *(Column(name, Text, nullable=False) for name in ["name", "lines", "due"]),
)

# An archived file keeps the hash of the delivered bytes as its name. These are its hashes after an erasure.
rewrites = Table("rewrites", metadata, *(Column(name, Text, primary_key=True) for name in ["original", "sha256"]))

# The files that outlive expired days, as `remnants.Remnant` describes them.
remnants = Table(
    "remnants",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ["feed", "key"]),
    *(Column(name, Text, nullable=False) for name in ["kind", "contract", "columns", "others", "sha256"]),
    *(Column(name, BigInteger, nullable=False) for name in ["size", "rows"]),
    *(Column(name, Date, nullable=False) for name in ["first", "last"]),
)

# The days that were already too old for `retention_days` when they were first seen.
passed_over = Table(
    "passed_over", metadata, Column("feed", Text, primary_key=True), Column("day", Date, primary_key=True)
)

# The files that have each attempt's rows. The sweep removes an old attempt's entry, and a rebuild replaces one.
row_files = Table(
    "row_files",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("number", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ["files", "digests"]),
)

# The last commit of each feed that a follower has dealt with: a destination, or a feed that references this one.
cursors = Table(
    "cursors",
    metadata,
    Column("follower", Text, primary_key=True),
    Column("feed", Text, primary_key=True),
    Column("commit", BigInteger, nullable=False),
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

# What the listing of a day's landed files said when they were last found to be those of an attempt.
unchanged_days = Table(
    "unchanged_days",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("attempt", Integer, nullable=False),
    *(Column(name, Text, nullable=False) for name in ["signature", "others"]),
)

# Single facts, such as dbt's models, a destination's last error, and the name that the ledger shares with its files.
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
    Index("alerts_through", "feed", "scope", "through", "event"),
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
