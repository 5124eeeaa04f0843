"""Taking erased values out of the ledger's own texts, and out of its free pages.

Findings of format 0001 quote rows, and people's reasons and conditions may.
"""

import json
from collections.abc import Callable, Collection, Iterator
from datetime import date
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from dq_assets.checks.baseline.profile import Profile
from dq_assets.contract import Contract
from dq_assets.contract.naming import fold
from dq_assets.errors import DqError
from dq_assets.ledger import codec, postgres_purge, schema
from dq_assets.ledger.database import Database
from dq_assets.ledger.ledger import revise
from dq_assets.rows.erased import GONE, Erased

if TYPE_CHECKING:
    from dq_assets.ledger.store import Store

# The keys of JSON whose texts are our own words. A person who is called Warning must not cost an alert its event.
_OURS = {"id", "feed", "day", "through", "event", "verdict", "check", "checks", "outcome", "action", "kind", "standing"}
_OURS |= {"waived", "sheet", "name", "sha256", "manifest", "published", "archived", "_file"}
# The keys of a contract in which a person's value may stand. The others say how a file is found and read.
_MAY_QUOTE = {"allowed", "null_values", "pattern", "sql", "deleted", "description", "owner", "url"}


def forget_days(db: sa.Connection, feed: str, days: Collection[date]) -> None:
    """A finding or alert that quotes rows may have any value of an erased one, so it goes back to its safe form."""
    findings, alerts = schema.findings.c, schema.alerts.c
    for day in days:
        # Only those of format 0001 have a list of samples. Later ones point at rows.
        old = schema.findings.select().where(findings.feed == feed, findings.day == day, findings.samples.like("[%"))
        for row in db.execute(old).mappings().all():
            which = (column == row[column.name] for column in schema.findings.primary_key)
            safe = codec.finding_row(codec.finding_of(row).without_pointers())
            db.execute(schema.findings.update().where(*which).values(safe))
        db.execute(schema.alerts.update().where(alerts.feed == feed, alerts.day == day).values(body=alerts.safe_body))


def forget_expired(db: sa.Connection, feed: str, days: Collection[date]) -> bool:
    """Overwrite the values that the ledger has of these days' rows. Gives whether it had any."""
    findings, alerts, decisions = schema.findings.c, schema.alerts.c, schema.decisions.c
    had_values = False
    for day in days:
        quoting = sa.exists().where(findings.feed == feed, findings.day == day, findings.samples.startswith("["))
        told = sa.exists().where(alerts.feed == feed, alerts.day == day, alerts.body != alerts.safe_body)
        if db.scalar(sa.select(quoting | told)):
            had_values = True
            _forget_format_0001(db, feed, day)
        for row in db.execute(schema.decisions.select().where(decisions.feed == feed, decisions.day == day)).all():
            if (details := json.loads(row.details)).get("where") or details.get("values"):
                had_values = True
                # Should the day be run again, a promotion must not let a row through without its correction.
                rows = "[]" if details.get("values") else row.rows
                bare = json.dumps(details | {"where": "", "values": {}})
                db.execute(schema.decisions.update().where(decisions.id == row.id).values(details=bare, rows=rows))
    if had_values:
        revise(db)
    return had_values


def _forget_format_0001(db: sa.Connection, feed: str, day: date) -> None:
    """That format also had values in the alerts that it took for safe, in recorded checks and in profiles."""
    alerts, attempts = schema.alerts.c, schema.attempts.c
    for row in db.execute(schema.alerts.select().where(alerts.feed == feed, alerts.day == day)).all():
        bare = json.dumps(expired_alert(json.loads(row.safe_body)))
        db.execute(schema.alerts.update().where(alerts.number == row.number).values(safe_body=bare))
    forget_days(db, feed, [day])
    for row in db.execute(schema.checks.select().where(schema.checks.c.feed == feed)).all():
        if (check := codec.check_of(row)).report.day <= day:
            db.execute(schema.checks.update().where(schema.checks.c.id == row.id).values(codec.check_row(check)))
    which = attempts.feed == feed, attempts.day == day
    for row in db.execute(schema.attempts.select().where(*which, attempts.profile.is_not(None))).all():
        profile = json.dumps(Profile.from_json(json.loads(row.profile)).to_json())
        db.execute(schema.attempts.update().where(*which, attempts.number == row.number).values(profile=profile))


def expired_alert(alert: dict[str, Any]) -> dict[str, Any]:
    """It keeps its counts and the names of its checks."""
    said = {"message": "The day has expired."}
    findings = [{key: v for key, v in found.items() if key in _OURS} | said for found in alert["findings"]]
    return alert | {"findings": findings} | (said if "message" in alert else {})


def scrub(database: Database, erased: Erased, contracts_in_use: Collection[str]) -> list[str]:
    """`contracts_in_use` are the digests of those that a file in contracts/ would only bring back.

    It gives a sentence for each earlier contract that has to keep a value.
    """

    def in_json(clean: Callable[[Erased, Any], Any]) -> Callable[[str], str]:
        return lambda text: json.dumps(clean(erased, json.loads(text)))

    text, leaves = erased.scrub, in_json(without_values)
    places: dict[sa.Table, dict[str, Callable[[str], str]]] = {
        schema.findings: {"message": text, "redacted": text, "evidence": leaves, "samples": leaves},
        schema.attempts: {"profile": in_json(_profile), "delivery": leaves},
        schema.decisions: {"reason": text, "details": in_json(_decision)},
        schema.checks: {"report": leaves},
        schema.alerts: {"body": leaves, "safe_body": leaves},
        schema.sendings: {"error": text},
        schema.erasures: {"reason": text},
        schema.contracts: {"body": in_json(_contract)},
        schema.marks: {"value": text},
    }
    only = {
        schema.contracts: schema.contracts.c.digest.not_in(contracts_in_use),
        schema.marks: schema.marks.c.name.startswith("error:"),
    }
    with database.writing() as db:
        revise(db)
        # This cache has names from manifests.
        db.execute(schema.unchanged_days.delete())
        for table, cleaners in places.items():
            query = sa.select(*table.primary_key, *(table.c[name] for name in cleaners)).where(
                only.get(table, sa.true())
            )
            changes = []
            for rows in db.execute(query).mappings().partitions(2_000):
                if erased.is_in("\n".join(row[name] or "" for row in rows for name in cleaners)):
                    changes += [(row, name) for row in rows for name in cleaners if erased.is_in(row[name] or "")]
            for row, name in changes:
                which = (column == row[column.name] for column in table.primary_key)
                db.execute(table.update().where(*which).values({name: cleaners[name](row[name])}))
        bodies: list[str] = list(db.scalars(sa.select(schema.contracts.c.body).where(only[schema.contracts])))
    return [
        f"The ledger has an earlier contract of {body['name']}, with a value in `{key}`. It was left there, since the "
        "days that it judged could not be read without it."
        for body in map(json.loads, filter(erased.is_in, bodies))
        for key, part in sorted(body.items())
        if erased.is_in(json.dumps(part))
    ]


def without_values(erased: Erased, value: Any) -> Any:
    """Parsed JSON with no erased value in its texts. A sample row that has one goes whole."""
    if isinstance(value, str):
        return erased.scrub(value)
    if isinstance(value, list):
        kept = (v for v in value if not (isinstance(v, dict) and "_line" in v and erased.is_in(json.dumps(v))))
        return [without_values(erased, item) for item in kept]
    if isinstance(value, dict):
        return {key: v if key in _OURS and _is_plain(v) else without_values(erased, v) for key, v in value.items()}
    return value


def _decision(erased: Erased, details: dict[str, Any]) -> dict[str, Any]:
    """A correction of another column is part of somebody else's row, which a rebuild must make as it is."""
    matched = {fold(name) for names in erased.columns("cell") for name in names}
    values = {n: without_values(erased, v) if fold(n) in matched else v for n, v in details.get("values", {}).items()}
    return dict(without_values(erased, details)) | ({"values": values} if values else {})


def _contract(erased: Erased, body: dict[str, Any]) -> dict[str, Any]:
    """Old attempts are read by it, so it must still load. A person called London leaves the time zone alone."""

    def places(value: Any, key: str) -> Iterator[tuple[Any, Any, str]]:
        """Each container, with the index of an item that may quote a value, and the key that it stands under."""
        for index, item in value.items() if isinstance(value, dict) else enumerate(value):
            name = str(index) if isinstance(value, dict) else key
            if isinstance(item, dict) or (isinstance(item, list) and name != "allowed"):
                yield from places(item, name)
            elif name in _MAY_QUOTE and erased.is_in(json.dumps(item)):
                yield value, index, name

    def cleaned(value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [item for item in value if not erased.find(item)] or [GONE]
        for start, end in reversed(erased.find(value) if isinstance(value, str) else []):
            if key not in ("sql", "deleted") or value.count("'", 0, start) % 2:
                value = value[:start] + GONE + value[end:]
            elif value[start:end].isdigit():
                # In SQL, whatever else has no quotes around it is a word of SQL or the name of a column.
                value = value[:start] + "0" + value[end:]
        return value

    for container, index, key in list(places(body, "")):
        container[index] = cleaned(was := container[index], key)
        try:
            Contract.model_validate_json(json.dumps(body))
        except ValueError:
            container[index] = was
    return body


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def _profile(erased: Erased, profile: dict[str, Any]) -> dict[str, Any]:
    """A profile has values only as the names of groups, and as the quartiles of a column of numbers."""
    for part in ("groups", "mixes", "metrics"):
        for name, groups in profile.get(part, {}).items():
            profile[part][name] = {GONE if erased.find(group) else group: found for group, found in groups.items()}
    numbers = profile.get("numbers", {})
    for name in [name for name, found in numbers.items() if erased.find(" ".join(f"{n:.0f}" for n in found[1:]))]:
        del numbers[name]
    return profile


def purge(store: "Store", occasion: str) -> list[str]:
    """Write the database anew, since it keeps what was overwritten in its free pages and its log.

    It gives a sentence for each thing that this user has no right to do.
    """
    database = store.ledger.database
    if database.shared:
        tables = ", ".join(f"'{table.name}'::regclass::oid" for table in schema.metadata.sorted_tables)
        database.execute(f"SET lock_timeout = '{postgres_purge.WAIT_SECONDS}s'")
        try:
            return postgres_purge.purge(
                database.execute, database.execute(f"SELECT {tables}")[0], store, "ledger", occasion
            )
        finally:
            database.execute("RESET lock_timeout")
    database.execute("VACUUM")
    ((busy, *_),) = database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    if busy:
        raise DqError("Another program keeps reading the ledger, so its log still has erased values. Close it.")
    return []
