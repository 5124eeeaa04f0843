"""One of Dagster's stored records, as JSON, without what it says of erased rows.

Only free text is changed. Keys, statuses and times stay, even if an erased value happens to spell one of them.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from dq_assets.defs.naming import FeedsOfKeys
from dq_assets.destinations.erasing import Traces
from dq_assets.rows.erased import GONE

# The fields of Dagster's classes that hold what a person, a producer or an exception wrote.
_FREE = {"message", "user_message", "description", "stack", "skip_reason", "failure_reason", "error", "title"}
_FREE |= {"metadata", "metadata_entries", "label", "text", "md_str", "data", "path", "url"}
_FREE |= {"environment_dict", "run_config", "tags"}
# Tags by which Dagster and our sensors find runs.
OWN_TAGS = ("dagster/", ".dagster/", "dq/")
# How a run's failure names a day, and the labels under which a day's findings are quoted.
WHY = re.compile(r"(\w+) (\d{4}-\d\d-\d\d) (held|missing): .*")
_QUOTING = re.compile(r"(hold|overruled|quarantine|warn|ignore): .*|message", re.DOTALL)
_OUR_WORDS = {"check", "outcome", "action"}
_NUMBERS = ("Int", "Float", "Bool")


def cleaned(traces: Traces, text: str, feed_of: FeedsOfKeys) -> tuple[str, bool]:
    """Give the record, and whether it tells of erased rows. If there is nothing to take out, it is the same text."""
    record = json.loads(text)
    nodes, has_value = list(_nodes(record)), traces.has_value(text)
    times = [node["timestamp"] for node in nodes if "user_message" in node and "timestamp" in node]
    at, about, quoted = times[0] if times else 0, False, list[str]()

    def is_about(feed: str, day: str) -> bool:
        return feed in traces.feeds and (has_value or traces.lost_rows(feed, day, at))

    for node in nodes:
        if isinstance(key := node.get("asset_key"), dict) and node.get("partition"):
            if is_about(feed_of(key["path"]), str(node["partition"])):
                about, quoted = True, [*quoted, *_reduce(node)]
        elif any(is_about(*why.group(1, 2)) for why in WHY.finditer(str(node.get("description")))):
            about, quoted = True, [*quoted, *_reduce(node)]

    def scrub(words: str) -> str:
        for quote in quoted:
            words = words.replace(quote, GONE)
        words = WHY.sub(
            lambda why: f"{why[1]} {why[2]} {why[3]}: {GONE}" if is_about(why[1], why[2]) else why[0], words
        )
        return traces.scrub(words) if has_value else words

    def walk(value: Any, free: bool, keys: bool) -> Any:
        if isinstance(value, list):
            return [walk(item, free, keys) for item in value]
        if not isinstance(value, dict):
            return scrub(value) if free and isinstance(value, str) else value
        if "__class__" in value or "__enum__" in value:
            return {name: walk(item, name in _FREE, name in ("data", "metadata")) for name, item in value.items()}
        return {
            scrub(name) if keys else name: item if name.startswith(OWN_TAGS) else walk(item, free, keys)
            for name, item in value.items()
        }

    new = walk(record, False, False)
    return text if new == json.loads(text) else json.dumps(new), about or has_value


def _reduce(node: dict[str, Any]) -> list[str]:
    """Take the samples and the failures' messages out of an event about a day. It gives the texts that went."""
    is_check, quoted = "check_name" in node, []
    if is_check and node.get("passed", node.get("success")):
        return []
    if is_check and node.get("description"):
        quoted, node["description"] = [node["description"]], GONE

    def without(label: str, entry: dict[str, Any]) -> dict[str, Any]:
        is_plain = label in _OUR_WORDS or entry.get("__class__", "").startswith(_NUMBERS)
        if _QUOTING.fullmatch(label) or (is_check and not is_plain):
            quoted.extend([entry["text"]] if _QUOTING.fullmatch(label) and entry.get("text") else [])
            return {"__class__": "TextMetadataEntryData", "text": GONE}
        return entry

    for field in ("metadata", "metadata_entries"):
        if isinstance(entries := node.get(field), dict):
            node[field] = {label: without(label, entry) for label, entry in entries.items()}
        elif entries:
            node[field] = [entry | {"entry_data": without(entry["label"], entry["entry_data"])} for entry in entries]
    return quoted


def _nodes(value: Any) -> Iterator[dict[str, Any]]:
    """Each instance of one of Dagster's classes, the outermost first."""
    if isinstance(value, dict) and "__class__" in value:
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from _nodes(item)
