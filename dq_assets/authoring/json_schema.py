"""The contract's JSON Schema, for editors. It is generated from the model, so the two cannot disagree on a key."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from dq_assets.contract import Contract

FILE = "contract.schema.json"
# The comment by which editors find it, from a file in contracts/.
MODELINE = f"# yaml-language-server: $schema=../{FILE}\n"


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """The loader keeps every scalar as text, where an editor sees `min: 0` as a number."""
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def contract_schema() -> str:
    schema = Contract.model_json_schema(schema_generator=_AsWritten)
    column = schema["$defs"]["Column"]
    # `amount: number` and a bare `amount:` are short for the mapping.
    schema["$defs"]["Column"] = {"anyOf": [column, column["properties"]["type"], {"type": "null"}]}
    for record in ("Preamble", "Footer"):
        # `footer: Total` is short for `footer: {starts: Total}`.
        mapping = schema["$defs"][record]
        schema["$defs"][record] = {"anyOf": [mapping, mapping["properties"]["starts"]]}
    heading = {"$schema": _AsWritten.schema_dialect, "title": "dq-assets contract"}
    return json.dumps(heading | schema | heading, indent=2) + "\n"
