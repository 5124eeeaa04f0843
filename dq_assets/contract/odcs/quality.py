"""ODCS quality rules. One that no row may break becomes a row rule; the others are listed."""

import re

from dq_assets.contract.odcs.draft import Draft
from dq_assets.contract.odcs.node import Node, keys_of
from dq_assets.contract.odcs.properties import listed_values, usable_pattern
from dq_assets.contract.odcs.spellings import whole_value
from dq_assets.engines import sql
from dq_assets.errors import did_you_mean

METRICS = ["nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount"]
# Version 3.0 had `rule` where later ones have `metric`, and other names for these.
_FORMER = {"nullCheck": "nullValues", "validValues": "invalidValues", "duplicateCount": "duplicateValues"}
_COUNTING = re.compile(
    r"\s*select\s+count\(\s*[*1]\s*\)(?:\s+as\s+\w+)?\s+from\s+(\S+)\s+where\s+(.+?)[\s;]*", re.I | re.S
)
_NEGATED = re.compile(r"NOT \(\n(.*)\n\)", re.S)


def counting_query(condition: str) -> str:
    """A row rule as the standard writes one. The line ends keep a trailing comment from swallowing the bracket."""
    return f"SELECT count(*) FROM {{object}} WHERE NOT (\n{condition}\n)"


def read_quality(owner: Node, tables: set[str], column: str | None, draft: Draft) -> None:
    """`owner` is the table, known by the names in `tables`, or its property `column`."""
    for node in owner.children("quality"):
        kind, metric = node.text("type") or "library", node.text("metric")
        if metric is not None and metric not in METRICS:
            node.refuse("metric", f"`{metric}` is not a metric.{did_you_mean(metric, METRICS)}")
        former = node.text("rule")
        metric = metric or _FORMER.get(former or "", former)
        label = f"{column + ': ' if column else ''}quality {node.text('name') or metric or kind}"
        listed = len(node.unenforced)
        for key in keys_of("DataQualityOperators") & set(node.data):
            node.refuse_blank(key)
        if kind not in ("library", "sql") or (kind == "library" and not metric):
            node.skip(label, f"It is written for {node.text('engine') or 'people'}, not for this gate.")
        elif metric == "rowCount":
            if _threshold(node) not in (("mustBeGreaterThan", 0), ("mustBeGreaterOrEqualTo", 1), ("mustNotBe", 0)):
                node.skip(label, "`volume` compares each day with earlier ones instead.")
        elif not _tolerates_nothing(node):
            node.skip(label, "It tolerates some failures, and a row rule tolerates none.")
        elif checks := _query(node, tables, column, draft) if kind == "sql" else _metric(node, metric, column, draft):
            for check in checks if (node.text("severity") or "").lower() in ("info", "warn", "warning") else []:
                draft.put(("on_failure", check), "warn", node.line("severity"))
        elif len(node.unenforced) == listed:
            node.skip(label, "It cannot be put as a condition on one row.")
        node.read |= {key for key in node.data if key in keys_of("DataQualityOperators")}
        node.read |= {"arguments", "validValues", "query", "implementation", "unit", "severity", "description"}
        node.finish(keys_of("DataQuality"))


def _threshold(node: Node) -> tuple[str, float] | None:
    for key in keys_of("DataQualityOperators") & set(node.data):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(node.data[key])):
            return key, float(node.data[key])
    return None


def _tolerates_nothing(node: Node) -> bool:
    if not keys_of("DataQualityOperators") & set(node.data):
        return True
    under_one_row = _threshold(node) == ("mustBeLessThan", 1) and node.text("unit") != "percent"
    return under_one_row or _threshold(node) in (("mustBe", 0), ("mustBeLessOrEqualTo", 0))


def _metric(node: Node, metric: str | None, column: str | None, draft: Draft) -> list[str]:
    """The checks that now enforce it."""
    arguments, line = node.child("arguments"), node.line()
    if column is None:
        names = arguments.texts("properties")
        if metric == "duplicateValues" and len(names) == 1 and names[0] in draft.columns:
            return _metric(node, metric, names[0], draft)
        if metric == "duplicateValues" and names and "deduplicate" not in draft.data:
            draft.put(("deduplicate",), {"key": names, "lookback_days": 0}, line)
        same_key = set(names) == set(draft.data.get("deduplicate", {}).get("key", [None]))
        return ["duplicate_conflict"] if metric == "duplicateValues" and same_key else []
    own, checks = draft.columns[column], []
    if metric in ("nullValues", "missingValues"):
        own["nullable"] = False
        checks.append(f"{column}.not_null")
        if missing := listed_values(arguments, "missingValues"):
            condition = f"{sql.name(column)}::VARCHAR NOT IN ({sql.texts(missing)})"
            checks.append(draft.add_rule(f"{column}_not_missing", condition, line))
    if metric == "duplicateValues":
        own["unique"] = True
        checks.append(f"{column}.unique")
    if metric == "invalidValues":
        if values := listed_values(arguments, "validValues") or listed_values(node, "validValues"):
            draft.put(("columns", column, "allowed"), [v for v in values if v in own.get("allowed", values)], line)
            checks.append(f"{column}.allowed")
        if (pattern := usable_pattern(arguments, column)) and own["type"] == "string" and "pattern" not in own:
            draft.put(("columns", column, "pattern"), whole_value(pattern), line)
            checks.append(f"{column}.pattern")
        elif pattern:
            condition = f"regexp_matches({sql.name(column)}::VARCHAR, {sql.text(pattern)})"
            checks.append(draft.add_rule(f"{column}_matches", condition, line))
    return checks


def _query(node: Node, tables: set[str], column: str | None, draft: Draft) -> list[str]:
    match = _COUNTING.fullmatch(node.text("query") or "")
    if not match or match[1].rpartition(".")[2].strip('"`${}').lower() not in {"object", "table", "model", *tables}:
        return []
    failing = re.sub(r"\$?\{(property|column|field)\}", lambda _: sql.name(column or ""), match[2])
    condition = negated[1] if (negated := _NEGATED.fullmatch(failing)) else f"NOT ({failing})"
    wanted = node.text("name") or node.text("id") or f"{column or 'table'}_query"
    name = draft.add_rule(wanted, condition, node.line(), node.text("description"))
    draft.queries[name] = node
    return [name]
