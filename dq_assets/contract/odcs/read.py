"""An ODCS document as a contract's own keys, which are then validated as any contract is."""

import math
import re
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from dq_assets.contract.document import Document
from dq_assets.contract.expressions import expression_mistakes
from dq_assets.contract.model import Contract
from dq_assets.contract.odcs.draft import Draft
from dq_assets.contract.odcs.node import PREFIX, Node, Unenforced, keys_of
from dq_assets.contract.odcs.properties import read_property
from dq_assets.contract.odcs.quality import read_quality

_HOURS = {"s|sec|seconds?": 1 / 3600, "m|mins?|minutes?": 1 / 60, "h|hrs?|hours?": 1, "d|days?": 24}
_HOURS |= {"w|weeks?": 7 * 24, "y|yr|years?": 365 * 24}
_DAYS = {"d|days?": 1, "w|weeks?": 7, "mo|months?": 31, "y|yr|years?": 365.25}


def translate(document: Document) -> tuple[Document, list[Unenforced]]:
    """The new document's lines are those of the ODCS file, so that mistakes point into it."""
    root, draft = Node(document, (), document.data, []), Draft()
    _check_kind(root)
    ours = root.ours()
    table = _choose_table(root, str(ours.pop("table")[0]) if "table" in ours else None)
    document.raise_mistakes()
    assert table
    _read_heading(root, table, draft)
    _read_table(root, table, draft)
    _read_service_levels(root, table, draft)
    for key, why in [
        ("servers", f"Give `{PREFIX}delivery` to say where files land."),
        ("roles", "Access is not managed."),
    ]:
        if root.take(key):
            root.skip(key, why, key)
    root.finish(keys_of(""))
    document.raise_mistakes()
    _drop_foreign_queries(draft)
    if ours.keys() & {"updates", "snapshots"}:
        # They take the place of what the primary key gave.
        draft.data.pop("deduplicate", None)
    for key, (value, node) in ours.items():
        merges = key in ("delivery", "on_failure") and isinstance(value, dict)
        draft.data[key] = draft.data.get(key, {}) | value if merges else value
        draft.lines[(key,)] = node.line()
    return Document(document.source, draft.data, draft.lines), sorted(root.unenforced, key=lambda item: item.line)


def _check_kind(root: Node) -> None:
    if root.text("kind") != "DataContract":
        root.refuse("kind", "An ODCS contract has `kind: DataContract`.")
    if not (root.text("apiVersion") or "").startswith("v3."):
        root.refuse("apiVersion", "Only version 3 of ODCS is read. Write it like v3.1.0.")
    root.document.raise_mistakes()


def _names(node: Node) -> set[str]:
    return {name.lower() for key in ("name", "physicalName", "id") if (name := node.text(key))}


def _choose_table(root: Node, wanted: str | None) -> Node | None:
    """A feed is one table: the one asked for, the file's namesake, or the only one that no other references."""
    tables = [table for table in root.children("schema") if table.data.get("properties")]
    if not tables:
        root.refuse("schema", "The document describes no columns, so there is nothing to check. Add `properties`.")
        return None
    hints = [wanted] if wanted else [PurePath(root.document.source).name.partition(".")[0], root.text("name") or ""]
    choices = [[table for table in tables if hint.lower() in _names(table)] for hint in hints]
    if not wanted:
        owners = [owner for table in tables for owner in [table, *table.children("properties")]]
        links = [link for owner in owners for link in owner.children("relationships")]
        targets = {_place(root, text)[0].lower() for link in links for text in link.texts("to")}
        choices += [tables, [table for table in tables if not _names(table) & targets]]
    chosen = next((choice[0] for choice in choices if len(choice) == 1), None)
    if chosen is None:
        names = [table.text("name") or "" for table in tables]
        shown = ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
        advice = f"Name the file after one, as in {names[0]}.odcs.yaml, or give the custom property `{PREFIX}table`."
        root.refuse("schema", f"A feed is one table, and the document has {len(names)} ({shown}). {advice}")
    for other in root.children("schema"):
        if chosen and other.where != chosen.where:
            other.skip(f"table {other.text('name')}", "A feed is one table.")
    return chosen


def _read_heading(root: Node, table: Node, draft: Draft) -> None:
    name = table.text("name") or ""
    draft.put(("name",), _slug(name), table.line("name"))
    draft.put(("version",), root.text("version"), root.line("version"))
    about = root.take("description")
    purpose = about.get("purpose") if isinstance(about, dict) else about
    draft.put(("description",), table.text("description") or purpose, root.line("description"))
    team = root.child("team") if isinstance(root.data.get("team"), dict) else None
    members = team.children("members") if team else root.children("team")
    owners = [member.text("username") for member in members if "owner" in (member.text("role") or "").lower()]
    draft.put(("owner",), (team and team.text("name")) or next(iter(owners), None), root.line("team"))
    root.read |= {"id", "name", "status"}
    table.read |= {"logicalType", "physicalType"}


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", name)


def _read_table(root: Node, table: Node, draft: Draft) -> None:
    properties: dict[str, Node] = {}
    for node in table.children("properties"):
        name = node.text("name")
        if not name or name in properties:
            node.refuse("name", "Each property needs a name of its own.")
        else:
            properties[name] = node
            read_property(node, name, draft)
    places = {name: node.text("primaryKeyPosition") or "" for name, node in properties.items()}
    if key := [name for name, node in properties.items() if node.data.get("primaryKey") and node.flag("primaryKey")]:
        key.sort(key=lambda name: int(places[name]) if places[name].isdecimal() else len(places))
        draft.put(("deduplicate",), {"key": key}, properties[key[0]].line("primaryKey"))
    for name, node in properties.items():
        read_quality(node, _names(table), name, draft)
        _read_relationships(root, node, name, draft)
        for own, (value, _) in node.ours().items():
            draft.columns[name][own] = value
        node.finish(keys_of("SchemaProperty"))
    read_quality(table, _names(table), None, draft)
    _read_relationships(root, table, None, draft)
    for own, (_, node) in table.ours().items():
        node.refuse("property", f"Put `{PREFIX}{own}` in the `customProperties` at the top of the document.")
    table.finish(keys_of("SchemaObject"))


def _place(root: Node, text: str) -> tuple[str, str]:
    """The table and column of `orders.id`, or of `schema/orders/properties/id`, which may give ids for names."""
    if not (path := re.search(r"schema/([^/]+)/properties/([^/]+)$", text)):
        table, _, column = text.partition(".")
        return table, column
    for node in root.children("schema"):
        if path[1].lower() in _names(node):
            names = (item.text("name") for item in node.children("properties") if path[2].lower() in _names(item))
            return node.text("name") or path[1], next(names, None) or path[2]
    return path[1], path[2]


def _read_relationships(root: Node, owner: Node, column: str | None, draft: Draft) -> None:
    for link in owner.children("relationships"):
        ours = [column] if column else [_place(root, text)[1] for text in link.texts("from")]
        theirs = [_place(root, text) for text in link.texts("to")]
        tables = {table for table, _ in theirs}
        if len(tables) != 1 or len(ours) != len(theirs) or not all(name for _, name in theirs):
            link.skip("relationship", "It must lead from columns of this table to as many columns of one other.")
        elif _slug(table := tables.pop()) == draft.data.get("name"):
            link.skip("relationship", "A feed cannot reference itself.")
        else:
            reference = {"column": ours, "references": {"table": table, "column": [name for _, name in theirs]}}
            known = [entry["column"] for entry in draft.data.get("referential_integrity", [])]
            if ours in known:
                link.skip("relationship", "These columns already reference a table.")
            else:
                draft.append("referential_integrity", reference, link.line())
        link.take("type")
        link.finish(keys_of("RelationshipBase"))


def _read_service_levels(root: Node, table: Node, draft: Draft) -> None:
    default = root.text("slaDefaultElement")
    times = [name for name, column in draft.columns.items() if column["type"] in ("date", "datetime")]
    for node in root.children("slaProperties"):
        name, hours = node.text("property") or "", _hours(node.text("value") or "", node.text("unit") or "")
        owner, _, element = (node.text("element") or default or "").rpartition(".")
        named = [time for time in times if element in (time, *draft.columns[time].get("aliases", []), "")]
        if name.lower() in ("retention", "re"):
            days = _retention_days(node.text("value") or "", node.text("unit") or "")
            whole = {"", *_names(table)} & {owner.lower() or element.lower()} or (
                not owner and element in draft.columns
            )
            if days and whole and "retention_days" not in draft.data:
                draft.put(("retention_days",), days, node.line())
            else:
                node.skip(f"SLA {name}", "One is kept to, if it is of this table and in days, weeks, months or years.")
        elif name.lower() not in ("latency", "ly", "freshness"):
            node.skip(f"SLA {name}", "Of the service levels, only `latency` and `retention` are used.")
        elif not hours or len(named) != 1 or owner.lower() not in {"", *_names(table)} or "freshness" in draft.data:
            node.skip(f"SLA {name}", "One is checked, if it has a unit and its `element` is a date or timestamp here.")
        else:
            draft.put(("freshness",), {"column": named[0], "max_age_hours": hours}, node.line())
        node.finish(keys_of("ServiceLevelAgreementProperty"))


def _hours(value: str, unit: str) -> float | None:
    amount = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *([a-z]*)", f"{value} {unit}".strip().lower())
    return amount and next((float(amount[1]) * h for name, h in _HOURS.items() if re.fullmatch(name, amount[2])), None)


def _retention_days(value: str, unit: str) -> int | None:
    """It is rounded up, so that no day goes early. An `m` may be a minute or a month, so it is not read."""
    amount = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) *([a-z]*)", f"{value} {unit}".strip().lower())
    return amount and next(
        (math.ceil(float(amount[1]) * d) for n, d in _DAYS.items() if re.fullmatch(n, amount[2])), None
    )


def _drop_foreign_queries(draft: Draft) -> None:
    """SQL for another engine, or over several rows, is the document's right. It is listed, not refused."""
    rules: list[dict[str, Any]] = draft.data.get("rules", [])
    try:
        types = {name: column["type"] for name, column in draft.columns.items()}
        contract = Contract.model_validate({"name": "draft", "columns": types, "rules": rules})
    except ValidationError:
        return
    for mistake in reversed(list(expression_mistakes(contract, set()))) if draft.queries else []:
        index = int(mistake.where[1])
        if node := draft.queries.get(name := rules[index]["name"]):
            node.skip(f"quality {name}", mistake.message)
            draft.data.get("on_failure", {}).pop(name, None)
            del rules[index]
