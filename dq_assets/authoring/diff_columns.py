"""Changes to columns. A tighter rule breaks the producer; a promise that is withdrawn breaks consumers."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from dq_assets.authoring.change import BOTH, CONSUMERS, PRODUCER, SAFE, Change, Parties, shift, shown
from dq_assets.contract import Column, Contract
from dq_assets.contract.consistency import typed_value
from dq_assets.rows.lineage import counterparts, names_of


def column_changes(old: Contract, new: Contract) -> Iterator[Change]:
    formers = counterparts(names_of(old), new)
    for name in old.columns:
        if name not in formers.values():
            yield Change(name, "column removed", CONSUMERS, "It leaves the views, for earlier days too.")
    for name, former in formers.items():
        if former is None:
            yield _added(name, new)
            continue
        if former != name:
            yield Change(name, f"renamed from {shown(former)}", CONSUMERS, "The views show the new name.")
        # The old name, as an alias, is the rename itself.
        was = old.columns[former]
        was = was.model_copy(update={"aliases": [*was.aliases, former]}) if former in new.columns[name].aliases else was
        yield from _changed(name, was, new.columns[name], new)
    kept = [former for former in formers.values() if former]
    if kept != [name for name in old.columns if name in kept]:
        by_position = not new.delivery.header
        yield Change("columns", "reordered", PRODUCER if by_position else SAFE, "`select *` follows the new order.")


def _added(name: str, contract: Contract) -> Change:
    column = contract.columns[name]
    if column.nullable and column.since:
        return Change(name, "column added", SAFE, f"Files must have it from {column.since}; earlier days show null.")
    if column.nullable and contract.delivery.format in ("json", "jsonl"):
        return Change(name, "column added", SAFE, "Records without it show null.")
    if column.since:
        return Change(name, "required column added", PRODUCER, f"Every row must fill it from {column.since}.")
    note = "A file without it is held, earlier days' too when replayed. Give `since`, the day agreed with the producer."
    return Change(name, "column added", PRODUCER, note)


def _changed(name: str, was: Column, now: Column, contract: Contract) -> Iterator[Change]:
    def change(key: str, breaks: Parties = SAFE, note: str = "") -> Change:
        before, after = (column.model_dump(mode="json")[key] for column in (was, now))
        return Change(f"{name}.{key}", shift(before, after), breaks, note)

    if was.type != now.type:
        yield change("type", *_retyped(was, now))
    if was.nullable != now.nullable:
        yield change("nullable", *((CONSUMERS, "Nulls may appear.") if now.nullable else (PRODUCER, "Nulls now fail.")))
    if was.unique != now.unique:
        repeats = (PRODUCER, "Repeats now fail.") if now.unique else (CONSUMERS, "Values may repeat.")
        yield change("unique", *((SAFE, "It is the key anyway.") if contract.key == [name] else repeats))
    yield from _allowed(name, was, now)
    for key in ("min", "max", "min_length", "max_length"):
        before, after = _bound(was, key), _bound(now, key)
        if before == after:
            continue
        if after is None:
            yield change(key, CONSUMERS, "Values are no longer bounded on this side.")
        elif type(before) is type(after) and (after < before) == key.startswith("min"):
            yield change(key, SAFE, "Consumers: values beyond the old bound may appear.")
        else:
            yield change(key, PRODUCER, "Values beyond the new bound fail.")
    if was.pattern != now.pattern:
        breaks = PRODUCER * (now.pattern is not None) + CONSUMERS * (was.pattern is not None)
        yield change("pattern", breaks, "Two patterns cannot be compared; `dq backtest` can." * (breaks == BOTH))
    if was.format != now.format:
        keeps = bool(was.format) and now.format[: len(was.format)] == was.format
        yield change("format", *((SAFE, "") if keeps else (PRODUCER, "Dates as sent before may fail, or be misread.")))
    if set(was.aliases) != set(now.aliases):
        lost = set(was.aliases) - {name, *now.aliases}
        yield change("aliases", *((PRODUCER, "A file with the dropped name is held.") if lost else (SAFE, "")))
    if was.since != now.since:
        earlier = (now.since or date.min) < (was.since or date.min)
        yield change("since", *((PRODUCER, "More days must have the column.") if earlier else (SAFE, "")))
    if was.description != now.description:
        yield Change(f"{name}.description", "changed")


def _retyped(was: Column, now: Column) -> tuple[Parties, str]:
    if _widens(was, now):
        return SAFE, f"Consumers: the views show every day as {now.sql_type}."
    if now.kind == "string":
        return CONSUMERS, "The views show text, for earlier days too."
    if (was.numeric and now.numeric) or (was.temporal and now.temporal):
        return PRODUCER, "Values that do not fit the narrower type fail."
    return BOTH, "Values that do not fit fail, and the column's type changes."


def _widens(was: Column, now: Column) -> bool:
    if now.kind == "decimal" and was.kind in ("integer", "decimal"):
        return all(new >= old for old, new in zip(was.digits, now.digits, strict=True))
    return (was.numeric and now.kind == "number") or (was.kind, now.kind) == ("date", "datetime")


def _bound(column: Column, key: str) -> Any:
    value = getattr(column, key)
    value = typed_value(column, value) if isinstance(value, str) else value
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.fromisoformat(value.isoformat())
    return value.timestamp() if isinstance(value, datetime) and value.tzinfo else value


def _allowed(name: str, was: Column, now: Column) -> Iterator[Change]:
    where = f"{name}.allowed"
    if was.allowed and now.allowed:
        before, after = ({typed_value(c, text): text for text in c.allowed or []} for c in (was, now))
        if added := [text for value, text in after.items() if value not in before]:
            yield Change(where, f"now allows {shown(added)}", SAFE, "Consumers: handle it wherever values are listed.")
        if removed := [text for value, text in before.items() if value not in after]:
            yield Change(where, f"no longer allows {shown(removed)}", PRODUCER, "Rows that have it fail.")
    elif now.allowed:
        yield Change(where, f"now only {shown(now.allowed)}", PRODUCER, "Rows with any other value fail.")
    elif was.allowed:
        yield Change(where, "removed", CONSUMERS, "Any value may appear.")
