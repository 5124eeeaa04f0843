"""A contract as an ODCS document. What the standard's own fields would lose goes into `customProperties`."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

from dq_assets.checks import checks_of, column_rules
from dq_assets.checks.rules.references import Reference
from dq_assets.contract.document import Document
from dq_assets.contract.model import Column, Contract
from dq_assets.contract.odcs.node import PREFIX
from dq_assets.contract.odcs.quality import counting_query
from dq_assets.contract.odcs.read import translate
from dq_assets.contract.odcs.spellings import anchored

API_VERSION = "v3.1.0"
_LOGICAL = {"datetime": "timestamp", "decimal": "number", "json": "object"}
_SHORTHAND = r"[A-Za-z_][A-Za-z0-9_]*"


class Numeral(str):
    """A number that keeps its digits, where a float would turn 1.10 into 1.1."""


def to_odcs(contract: Contract) -> str:
    document = _document(contract)
    # Reading the standard's fields back shows exactly what they cannot say.
    read_back = Contract.model_validate(translate(Document.parse(_yaml(document), contract.name))[0].data)
    for item, name in zip(document["schema"][0]["properties"], contract.columns, strict=True):
        item |= _custom(contract.columns[name], read_back.columns[name])
    return _yaml(document | _custom(contract, read_back))


def _custom(wanted: Contract | Column, got: Contract | Column) -> dict[str, Any]:
    whole, brief = wanted.model_dump(mode="json"), wanted.model_dump(mode="json", exclude_defaults=True)
    lost = [key for key, value in got.model_dump(mode="json").items() if key != "columns" and value != whole[key]]
    if isinstance(wanted, Contract) and wanted.current:
        lost.remove("deduplicate")
    carried = [{"property": PREFIX + key, "value": brief.get(key, whole[key])} for key in lost]
    return _filled(customProperties=carried)


def _filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, [], {}) and value is not False}


def _document(contract: Contract) -> dict[str, Any]:
    checks, fresh = checks_of(contract), contract.freshness
    queries = [
        _filled(type="sql", name=rule.name, description=rule.description, query=counting_query(rule.sql), mustBe=0)
        | _severity(checks[rule.name].action)
        for rule in contract.rules
    ]
    links = [_relationship(contract, reference) for reference in contract.referential_integrity]
    table = _filled(
        name=contract.name,
        logicalType="object",
        physicalType="table",
        properties=[_property(contract, name, column) for name, column in contract.columns.items()],
        relationships=[link for link in links if link],
        quality=queries,
    )
    latency = fresh and {"property": "latency", "value": _number(f"{fresh.max_age_hours:.10g}"), "unit": "h"}
    levels: list[dict[str, Any]] = (
        [latency | {"element": f"{contract.name}.{fresh.column}"}] if fresh and latency else []
    )
    levels += (
        [{"property": "retention", "value": contract.retention_days, "unit": "d"}] if contract.retention_days else []
    )
    return _filled(
        apiVersion=API_VERSION,
        kind="DataContract",
        id=contract.name,
        name=contract.name,
        version=contract.version,
        status="active",
        description=_filled(purpose=contract.description),
        team=_filled(name=contract.owner),
        schema=[table],
        slaProperties=levels,
    )


def _property(contract: Contract, name: str, column: Column) -> dict[str, Any]:
    given = {option: getattr(column, key) for rule in column_rules() for key, option in rule.odcs_options.items()}
    options = {option: _number(v) if column.numeric and isinstance(v, str) else v for option, v in given.items()}
    pattern = None if column.pattern is None else anchored(column.pattern)
    quality = []
    if column.allowed:
        values = [_number(value) if column.numeric else value for value in column.allowed]
        rule = {"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}
        quality.append(rule | _severity(checks_of(contract)[f"{name}.allowed"].action))
    return _filled(
        name=name,
        description=column.description,
        logicalType=_LOGICAL.get(column.kind, column.kind),
        physicalType=column.type if column.kind == "decimal" else None,
        classification="restricted" if column.sensitive else None,
        required=not column.nullable,
        unique=column.unique,
        primaryKey=name in contract.key,
        primaryKeyPosition=contract.key.index(name) + 1 if name in contract.key else None,
        logicalTypeOptions=_filled(**options, pattern=pattern),
        quality=quality,
    )


def _severity(action: str) -> dict[str, str]:
    return {"severity": "warning"} if action in ("warn", "ignore") else {}


def _relationship(contract: Contract, reference: Reference) -> dict[str, Any] | None:
    """None where a name has characters that the standard's references cannot hold."""
    target = reference.references
    if not all(re.fullmatch(_SHORTHAND, name) for name in [*reference.column, target.table, *target.column]):
        return None
    ours = [f"{contract.name}.{name}" for name in reference.column]
    theirs = [f"{target.table}.{name}" for name in target.column]
    return {"type": "foreignKey", "from": ours if ours[1:] else ours[0], "to": theirs if theirs[1:] else theirs[0]}


def _number(text: str) -> Numeral | float:
    return Numeral(text) if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", text) else float(text)


class _Representer(RoundTripRepresenter):
    def text(self, value: str) -> Any:
        """Quoted unless it is a plain word, since readers of YAML 1.1 take `NO` for false and `10:30` for 630."""
        word = re.fullmatch(r"(?i)(?!(y|n|yes|no|on|off)$)[a-z][a-z0-9_. ]*", value)
        return self.represent_scalar("tag:yaml.org,2002:str", value, style=None if word else '"')

    def numeral(self, value: Numeral) -> Any:
        return self.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in value else 'int'}", str(value))


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(Numeral, _Representer.numeral)


def _yaml(document: dict[str, Any]) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 1 << 20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(document, stream)
    return stream.getvalue()
