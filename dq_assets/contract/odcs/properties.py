"""An ODCS property as a column."""

import re

from dq_assets.checks import column_rules
from dq_assets.contract.expressions import pattern_problem
from dq_assets.contract.odcs.draft import Draft
from dq_assets.contract.odcs.node import Node
from dq_assets.contract.odcs.spellings import LOGICAL_TYPES, column_type, strptime_format, whole_value
from dq_assets.engines import duck, sql
from dq_assets.errors import did_you_mean

_NUMBER = r"-?[0-9]+(\.[0-9]+)?"
_OPTIONS = ["minLength", "maxLength", "pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
_OPTIONS += ["multipleOf", "timezone", "defaultTimezone", "minItems", "maxItems", "uniqueItems", "required"]
_OPTIONS += ["minProperties", "maxProperties", "dimensions", "elementType", "distanceMetric", "embeddingModel"]
_OPTIONS += ["embeddingModelVersion", "normalized"]
# Special groups, unusual escapes, possessive repeats and very long ones. Any other fault in a pattern is a mistake.
_MAY_BE_FOREIGN = re.compile(r"\(\?[^:]|\\[^dDwWsS\W]|[*+?}]\+|[0-9]{4},?\}|\[\^\]")
# The standard leaves the levels of `classification` to each organisation. Any but these counts as sensitive.
_NOT_SENSITIVE = ("public", "open", "internal", "general", "unclassified", "unrestricted", "none", "null", "~")
_NULLS = ("", "null", "~")


def read_property(node: Node, name: str, draft: Draft) -> None:
    def put(key: str, value: object, source: str) -> None:
        draft.put(("columns", name, key), value, node.line(source))

    draft.put(("columns", name), {}, node.line())
    logical, physical = node.text("logicalType"), node.text("physicalType")
    if logical is not None and logical not in LOGICAL_TYPES:
        node.refuse("logicalType", f"`{logical}` is not a logical type.{did_you_mean(logical, LOGICAL_TYPES)}")
        logical = None
    put("type", column_type(logical, physical), "logicalType")
    put("description", node.text("description"), "description")
    if node.flag("required") | node.flag("primaryKey"):
        put("nullable", False, "required")
    if (node.text("classification") or "public").strip().lower() not in _NOT_SENSITIVE:
        put("sensitive", True, "classification")
    if node.flag("unique"):
        put("unique", True, "unique")
    if (stored := node.text("physicalName")) and stored.lower() != name.lower():
        put("aliases", [stored], "physicalName")
    if values := [item.text("value") for item in node.children("enum")]:
        put("allowed", [value for value in values if value is not None], "enum")
    if logical == "time":
        node.skip(f"{name}: logicalType time", "A time of day is kept as text.", "logicalType")
    options = node.child("logicalTypeOptions")
    _read_options(options, name, draft, logical == "time")
    if re.search(r"(?i)char.*\(\d+\)", physical or "") and "max_length" not in draft.columns[name]:
        node.skip(f"{name}: physicalType {physical}", "Give `maxLength` to limit its length.", "physicalType")
    for key in ("properties", "items", "map"):
        if node.take(key):
            node.skip(f"{name}: nested {key}", "The column must be JSON, but its inside is not checked.", key)


def listed_values(node: Node, key: str) -> list[str]:
    """A null is judged by `required` alone."""
    return [value for value in node.texts(key) if value not in _NULLS]


def usable_pattern(node: Node, column: str) -> str | None:
    """The standard's patterns are JavaScript's. One that needs more than RE2 has is listed, not refused."""
    pattern = node.text("pattern")
    if pattern and _MAY_BE_FOREIGN.search(pattern):
        with duck.connect() as connection:
            if problem := pattern_problem(connection, pattern):
                node.skip(f"{column}: pattern", problem, "pattern")
                return None
    return pattern


def _read_options(options: Node, name: str, draft: Draft, time_of_day: bool) -> None:
    kind = draft.columns[name]["type"].partition("(")[0]
    if kind == "string" and not time_of_day and (pattern := usable_pattern(options, name)):
        draft.put(("columns", name, "pattern"), whole_value(pattern), options.line("pattern"))
    if kind in ("integer", "number", "decimal", "date", "datetime"):
        _read_bounds(options, name, kind, draft)
    for rule in column_rules():
        for ours, theirs in rule.odcs_options.items():
            if theirs not in options.read and not time_of_day and (rule.types is None or kind in rule.types[0]):
                draft.put(("columns", name, ours), options.text(theirs), options.line(theirs))
    multiple = None if "multipleOf" in options.read else options.data.get("multipleOf")
    if kind in ("integer", "decimal") and re.fullmatch(_NUMBER, str(multiple)):
        condition = f"{sql.name(name)} % {options.text('multipleOf')} = 0"
        draft.add_rule(f"{name}_multiple_of", condition, options.line("multipleOf"))
    if kind in ("date", "datetime"):
        _read_time_options(options, name, draft)
    for key in options.data:
        if key not in _OPTIONS:
            options.refuse(key, f"ODCS has no such option.{did_you_mean(key, _OPTIONS)}")
        elif key not in options.read:
            options.skip(f"{name}: {key}", f"The gate has no such rule for a column of type {kind}.", key)


def _read_bounds(options: Node, name: str, kind: str, draft: Draft) -> None:
    for inclusive, ours, sign in [("minimum", "min", ">"), ("maximum", "max", "<")]:
        exclusive = f"exclusive{inclusive.title()}"
        bound, beyond = options.text(inclusive), options.text(exclusive)
        # Before 3.1 the exclusive key was a flag on the inclusive one.
        if beyond in ("true", "false"):
            bound, beyond = (None, bound) if beyond == "true" else (bound, None)
        draft.put(("columns", name, ours), bound, options.line(inclusive))
        if beyond is not None:
            cast = {"date": "DATE", "datetime": "TIMESTAMPTZ"}.get(kind, "DOUBLE")
            literal = beyond if re.fullmatch(_NUMBER, beyond) else f"{sql.text(beyond)}::{cast}"
            draft.add_rule(f"{name}_exclusive_{ours}", f"{sql.name(name)} {sign} {literal}", options.line(exclusive))


def _read_time_options(options: Node, name: str, draft: Draft) -> None:
    java = options.data.get("format")
    if isinstance(java, str) and (spelling := strptime_format(java)):
        draft.put(("columns", name, "format"), [spelling], options.line("format"))
        options.take("format")
        if re.search("%[HI]", spelling):
            draft.columns[name]["type"] = "datetime"
    zone = options.data.get("defaultTimezone")
    # A feed has one time zone, so a second one is left to be listed.
    if zone and draft.data.get("delivery", {}).get("timezone", zone) == zone:
        draft.put(("delivery", "timezone"), options.text("defaultTimezone"), options.line("defaultTimezone"))
