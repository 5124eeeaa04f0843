"""A changed contract judges no day again by itself, unless its key changed. These say when a replay is due."""

from datetime import date
from typing import Any

from dq_assets.contract import Contract
from dq_assets.findings import plural
from dq_assets.ledger.store import Store


def replay_hints(store: Store, contract: Contract) -> list[str]:
    feed, hints, contracts = contract.name, [], store.ledger.contracts(contract.name)
    changed = {id(old) for old in contracts if _judges_otherwise(old, contract)}
    latest = store.ledger.shown(feed).latest if changed else []
    older = [attempt for attempt in latest if id(attempt.contract) in changed and not attempt.expired]
    if waiting := sum(attempt.verdict == "held" or attempt.counts.quarantined > 0 for attempt in older):
        hints.append(
            f"{feed}: {plural(waiting, 'day')} with held or quarantined rows may pass under the changed contract: "
            f"dq replay {feed}"
        )
    otherwise = {id(old) for old in contracts if _reads_otherwise(old, contract)}
    if misread := [attempt.day for attempt in older if id(attempt.contract) in otherwise]:
        hints.append(
            f"{feed}: {plural(len(misread), 'day')} had values read under other settings: "
            f"dq replay {feed} --from {misread[0]}"
        )
    return hints + type_hints(store, contract)


def type_hints(store: Store, contract: Contract) -> list[str]:
    days, shown = retyped_days(store, contract)
    if not days:
        return []
    columns = ", ".join(f"{name} as {kind}, not {contract.columns[name].type}" for name, kind in shown.items())
    span = f"{days[0]} to {days[-1]}" if days[1:] else days[0]
    return [
        f"{contract.name}: the views show {columns}, because of {plural(len(days), 'day')} "
        f"stored under another type ({span}): dq replay {contract.name}"
    ]


def retyped_days(store: Store, contract: Contract) -> tuple[list[date], dict[str, str]]:
    """Give the days whose stored type keeps a column of the views from the contract's type.

    The second result has the type that the views show for each such column.
    """
    stored = store.rows(contract.name, contract)
    types = [
        [(name, column.type) for name, column in old.columns.items()] for old in store.ledger.contracts(contract.name)
    ]
    if all(old == [(name, column.type) for name, column in contract.columns.items()] for old in types) or store.damage(
        contract.name
    ):
        return [], {}
    live = [attempt for attempt in store.ledger.shown(contract.name).live if not attempt.expired]
    with store.engine() as engine:
        shown = stored.shown_types(engine.connection, live)
        wrong = {
            name: column.type for name, column in shown.columns.items() if column.type != contract.columns[name].type
        }
        days = set()
        for old in {id(attempt.contract): attempt.contract for attempt in live if wrong}.values():
            theirs = [attempt for attempt in live if attempt.contract is old]
            alone = stored.shown_types(engine.connection, theirs)
            if any(alone.columns[name].type != contract.columns[name].type for name in wrong):
                days |= {attempt.day for attempt in theirs}
    return sorted(days), wrong


def _judges_otherwise(old: Contract, new: Contract) -> bool:
    """Words for people do not count. Nor does quarantining copies that were only warned of, which can free no row."""
    lenient = old.on_failure.get("duplicate_conflict") == "warn"
    ignored: Any = dict.fromkeys(["name", "version", "description", "owner", "source", "retention_days"], True)
    ignored |= {"on_failure": {"duplicate_conflict"}} if lenient else {}
    return old.model_dump(exclude=ignored) != new.model_dump(exclude=ignored)


def _reads_otherwise(old: Contract, new: Contract) -> bool:
    settings = {
        "timezone",
        "decimal",
        "encoding",
        "null_values",
        "sheet",
        "member",
        "format",
        "delimiter",
        "header",
        "preamble",
        "footer",
        "trim",
        "repeated_hour",
        "later_files",
        "quote",
        "escape",
    }
    spellings = any(
        (c.format, c.years_from, c.currency, c.null_values)
        != (now.format, now.years_from, now.currency, now.null_values)
        for name, c in old.columns.items()
        if (now := new.columns.get(name))
    )
    return spellings or old.delivery.model_dump(include=settings) != new.delivery.model_dump(include=settings)
