"""`dq rename`: giving a feed another name, in its contract and in its history."""

import json
import secrets
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from ruamel.yaml import YAML

from dq_assets import locations
from dq_assets.contract import Contract, parse_contract
from dq_assets.contract.delivery import WITH_SECRETS
from dq_assets.contract.model import identifier
from dq_assets.errors import DqError, did_you_mean
from dq_assets.ledger import schema
from dq_assets.ledger.database import put
from dq_assets.ledger.snapshot import Draft
from dq_assets.ledger.store import Store
from dq_assets.pipeline.invalidation import follower
from dq_assets.project import Project
from dq_assets.sources import landing

# From and to which character of a text, and what to put there.
Edit = tuple[int, int, str]
# The keys of a contract whose entries name another feed, each with the part that has the `table`.
_TARGETS = {"referential_integrity": "references", "reconcile": "equals"}


def rename(store: Store, old: str, new: str) -> list[str]:
    """Rename a feed, and give a sentence for each file that was changed.

    The contracts are changed first, so running it again finishes a run that was cut short.
    """
    store.require_writable()
    project, ledger = store.project, store.ledger
    try:
        identifier(new)
    except ValueError as error:
        raise DqError(str(error)) from None
    if old == new:
        raise DqError(f"The feed is called `{new}` already.")
    if project.broken:
        raise DqError(
            "\n".join(["Mend these contracts first, since they may name the feed:", *project.broken.values()])
        )
    first, second = sorted([old, new])
    with store.lock(first), nullcontext() if first.lower() == second.lower() else store.lock(second):
        heads = ledger.heads()
        if old not in heads and old not in project.feeds:
            raise DqError(f"There is no feed `{old}`.{did_you_mean(old, {*heads, *project.feeds})}")
        if any(name.lower() == new.lower() for name in heads.keys() - {old}):
            raise DqError(f"`{new}` has a history of its own. Choose another name.")
        if old in project.feeds and any(name.lower() == new.lower() for name in project.feeds.keys() - {old}):
            raise DqError(
                f"There is a contract for `{new}` already. "
                f"Choose another name, or remove the contract of `{old}` first."
            )
        changed = [*_rename_in_contracts(project, old, new), *_rename_in_settings(project, old, new)]
        if old in heads:
            _rename_in_ledger(store, old, new)
    return changed


def _rename_in_ledger(store: Store, old: str, new: str) -> None:
    """One transaction. No file moves: the feed keeps its folders, and a later feed of the old name gets others."""
    ledger, folder = store.ledger, store.folder_of(old)
    # The contract in force keeps its key, so that a change of key which came with the rename is still followed up.
    contract, head = ledger.last_contracts()[old].model_copy(update={"name": new}), ledger.snapshot(old).commit
    marks, cursors = schema.marks.c, schema.cursors.c
    with ledger.database.writing() as db:
        db.execute(schema.cursors.delete().where(cursors.follower == follower(new)))
        for table in (table for table in schema.metadata.sorted_tables if "feed" in table.c):
            if table in (schema.stamps, schema.unchanged_days, schema.cursors):
                db.execute(table.delete().where(table.c.feed == new))
            db.execute(table.update().where(table.c.feed == old).values(feed=new))
        db.execute(schema.cursors.update().where(cursors.follower == follower(old)).values(follower=follower(new)))
        for name, value in db.execute(
            sa.select(schema.marks).where(marks.name.contains(f":{old}:", autoescape=True))
        ).all():
            put(db, schema.marks, {"name": str(name).replace(f":{old}:", f":{new}:"), "value": value})
        db.execute(schema.marks.delete().where(marks.name.startswith(f"expiry:{old}:", autoescape=True)))
        put(db, schema.marks, {"name": f"folder:{new}", "value": folder})
        put(db, schema.marks, {"name": f"folder:{old}", "value": f"{old}-{secrets.token_hex(3)}"})
        ledger.commit_in(db, Draft(ledger, new, head), "rename", contract)


def _rename_in_contracts(project: Project, old: str, new: str) -> list[str]:
    """Only the words that change are touched, so comments and layout stay."""
    texts: dict[Path, str] = {}
    for name, contract in project.feeds.items():
        if name == old or old in contract.tables:
            path = project.paths[name]
            wanted = _renamed(project, contract, old, new)
            texts[path] = _edited(path, contract, wanted, old, new)
    sentences = []
    for path, text in texts.items():
        locations.write_if_changed(path, text.encode())
        target = path.with_name(new + path.name.removeprefix(old)) if path.name.partition(".")[0] == old else path
        if path == project.paths.get(old) and not target.exists():
            path = path.rename(target)
        sentences.append(f"Changed contracts/{path.name}.")
    return sentences


def _rename_in_settings(project: Project, old: str, new: str) -> list[str]:
    """An entry of `publish` that names the feed goes on taking it."""
    if not any(old in (target.feeds or []) for target in project.settings.publish):
        return []

    def under(node: Any, key: str) -> list[Any]:
        """One value may stand in place of a list."""
        found = [value for name, value in node.value if name.value == key]
        return [item for value in found for item in (value.value if value.id == "sequence" else [value])]

    path = project.root / "dq.yaml"
    text = path.read_bytes().decode(errors="surrogateescape").lstrip("\ufeff")
    entries = under(YAML(typ="safe", pure=True).compose(text), "publish")
    named = {(n.start_mark.index, n.end_mark.index) for e in entries for n in under(e, "feeds") if n.value == old}
    for start, end in sorted(named, reverse=True):
        text = text[:start] + new + text[end:]
    # In place, since the file may hold a password and have rights to match.
    path.write_bytes(text.encode(errors="surrogateescape"))
    return ["Changed dq.yaml."]


def _renamed(project: Project, contract: Contract, old: str, new: str) -> Contract:
    data = contract.model_dump(exclude_defaults=True, context=WITH_SECRETS)
    for target in (entry[part] for key, part in _TARGETS.items() for entry in data.get(key, [])):
        target["table"] = new if target["table"] == old else target["table"]
    if contract.name == old:
        data["name"] = new
        # The default folders have the feed's name.
        # The producer keeps landing in the old ones, unless it has moved already.
        moved = contract.delivery.files is None and landing.days_found(project.root, Contract.model_validate(data))
        if not moved:
            pinned = {"files": contract.files_pattern, "manifest": contract.manifest_pattern or "none"}
            data["delivery"] = pinned | data.get("delivery", {})
    return Contract.model_validate(data)


def _edited(path: Path, contract: Contract, wanted: Contract, old: str, new: str) -> str:
    try:
        text = path.read_bytes().decode().lstrip("\ufeff")
        for start, end, words in sorted(_edits(text, contract, wanted, old, new), reverse=True):
            text = text[:start] + words + text[end:]
        if parse_contract(text) == wanted:
            return text
    except (DqError, LookupError, UnicodeError):
        pass
    raise DqError(
        f"contracts/{path.name} is not in a form that `dq rename` can edit. "
        f"Change `{old}` to `{new}` in it, and run this again."
    )


def _edits(text: str, contract: Contract, wanted: Contract, old: str, new: str) -> Iterator[Edit]:
    def entries(node: Any) -> dict[str, Any]:
        return {key.value: value for key, value in node.value}

    root = YAML(typ="safe", pure=True).compose(text)
    top = entries(root)
    tables = [
        entries(entries(item)[part])["table"]
        for key, part in _TARGETS.items()
        for item in getattr(top.get(key), "value", [])
    ]
    for node in (node for node in [top["name"], *tables] if node.value == old):
        yield node.start_mark.index, node.end_mark.index, new
    pins = [
        f"{key}: {json.dumps(value)}"
        for key in ("files", "manifest")
        if (value := getattr(wanted.delivery, key)) != getattr(contract.delivery, key)
    ]
    if pins:
        where = top.get("delivery", root)
        pins = pins if "delivery" in top else [f"delivery: {{{', '.join(pins)}}}"]
        at = where.value[-1 if where is root else 0][0].start_mark
        newline = "\r\n" if "\r\n" in text else "\n"
        yield (
            at.index,
            at.index,
            "".join(pin + (", " if where.flow_style else newline + " " * at.column) for pin in pins),
        )
