"""Changes to columns. A tighter rule breaks the producer; a promise that is withdrawn breaks consumers."""

from collections.abc import Iterator
from datetime import date

from dq_assets.authoring.change import BOTH, Change, from_effect, shift, shown
from dq_assets.checks import column_rules
from dq_assets.checks.check import CONSUMERS, PRODUCER, SAFE, Effect, Parties
from dq_assets.contract import Column, Contract
from dq_assets.rows.lineage import DOUBLE_DIGITS, Lineage


def column_changes(old: Contract, new: Contract) -> Iterator[Change]:
    formers = Lineage([old, new]).formers(old)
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
    if column.filled_with:
        return Change(name, "column added", SAFE, "The gate fills it. Earlier days show null until they are replayed.")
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
    before, after = was.model_dump(mode="json"), now.model_dump(mode="json")
    for rule in column_rules():
        for key in (key for key in rule.Keys.model_fields if before[key] != after[key]):
            effects = (
                [Effect(SAFE, "It is the key anyway.")]
                if key == "unique" and contract.key == [name]
                else rule.effects(key, was, now)
            )
            yield from (from_effect(f"{name}.{key}", before[key], after[key], effect) for effect in effects)
    if was.years_from != now.years_from:
        yield change("years_from", BOTH, "Two-digit years may now mean another century.")
    if was.currency != now.currency:
        note = "Amounts with the old sign or code may fail, and the column may now be in another currency."
        yield change("currency", *((BOTH if now.currency else PRODUCER, note) if was.currency else (SAFE, "")))
    if was.null_values != now.null_values:
        yield change("null_values", BOTH, "Other texts now become null.")
    if was.format != now.format:
        keeps = bool(was.format) and now.format[: len(was.format)] == was.format
        yield change("format", *((SAFE, "") if keeps else (PRODUCER, "Dates as sent before may fail, or be misread.")))
    if set(was.aliases) != set(now.aliases):
        lost = set(was.aliases) - {name, *now.aliases}
        yield change("aliases", *((PRODUCER, "A file with the dropped name is held.") if lost else (SAFE, "")))
    if was.since != now.since:
        earlier = (now.since or date.min) < (was.since or date.min)
        yield change("since", *((PRODUCER, "More days must have the column.") if earlier else (SAFE, "")))
    if was.filled_with != now.filled_with:
        yield change(
            "filled_with", BOTH, "Its values now come from the gate." if now.filled_with else "Files must have it."
        )
    if was.sensitive != now.sensitive:
        hidden = "Its values leave messages, samples and alerts, for earlier days too. The views keep them."
        yield change("sensitive", SAFE, hidden if now.sensitive else "Its values may now be shown, and sent in alerts.")
    if was.description != now.description:
        yield Change(f"{name}.description", "changed")


def _retyped(was: Column, now: Column) -> tuple[Parties, str]:
    if _widens(was, now) and now.kind == "number" and sum(was.digits) > DOUBLE_DIGITS:
        return (
            SAFE,
            "Consumers: the views show every day as DOUBLE, or as a wide decimal if that would change a stored value.",
        )
    if _widens(was, now):
        return SAFE, f"Consumers: the views show every day as {now.sql_type}."
    if now.kind == "string":
        return CONSUMERS, "The views show text, for earlier days too."
    if (was.numeric and now.numeric) or (was.temporal and now.temporal):
        return (
            PRODUCER,
            "Values that do not fit the narrower type fail. The views keep the wider type until `dq replay`.",
        )
    return BOTH, "Values that do not fit fail, and the column's type changes."


def _widens(was: Column, now: Column) -> bool:
    if now.kind == "decimal" and was.kind in ("integer", "decimal"):
        return all(new >= old for old, new in zip(was.digits, now.digits, strict=True))
    return (was.numeric and now.kind == "number") or (was.kind, now.kind) == ("date", "datetime")
