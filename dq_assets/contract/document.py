"""A YAML file as plain texts, lists and mappings, with the line of each, validated against a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dq_assets.errors import DqError, did_you_mean

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 30
BLANK = "Nothing follows this key. Give it a value, or remove it."
_UNKNOWN = "Unknown key."
# Lists that may hold any text, so that nothing else would notice a slip in them.
_FREE_LISTS = ("allowed", "null_values", "aliases", "validValues", "missingValues")

Where = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


def content_of(path: Path, source: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DqError(f"{source}: {error.strerror}.") from None


@dataclass(frozen=True)
class Mistake:
    where: Where
    message: str


@dataclass
class Document:
    """Every scalar stays text, so `NO`, `007` and `1.10` mean what was typed. The model converts them."""

    source: str
    data: Any = None
    lines: dict[Where, int] = field(default_factory=dict)
    mistakes: list[tuple[int, Mistake]] = field(default_factory=list)
    # The line of each key that has nothing after it. One that says `null` is not among them.
    blanks: dict[Where, int] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, shown_as: str | None = None) -> "Document":
        source = shown_as or str(path)
        return cls.parse(content_of(path, source), source)

    @classmethod
    def parse(cls, content: str | bytes, source: str) -> "Document":
        if len(content) > MAX_BYTES:
            raise DqError(f"{source} is over the limit of {MAX_BYTES >> 20} MiB. Put long lists in a reference table.")
        document = cls(source)
        try:
            root = YAML(typ="safe", pure=True).compose(content)
            document.data = {} if root is None else document._plain(root, ())
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            hint = _hint(content, str(error.problem))
            began = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
            raise DqError(f"{source}:{mark.line + 1}: not valid YAML: {error.problem}{began}. {hint}") from None
        except YAMLError as error:
            raise DqError(f"{source} is not UTF-8 text ({str(error).splitlines()[0]}). Save it as UTF-8.") from None
        except RecursionError:
            raise DqError(f"{source} nests deeper than the limit of {MAX_DEPTH} levels.") from None
        return document

    def _plain(self, node: Node, where: Where) -> Any:
        self.lines.setdefault(where, node.start_mark.line + 1)
        if len(where) > MAX_DEPTH:
            raise RecursionError
        if len(self.lines) > MAX_VALUES:
            raise DqError(f"{self.source} expands to more than the limit of {MAX_VALUES:,} values. Use fewer aliases.")
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*where, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, where)
        # In a list, such as `null_values: [null]`, the word is the text.
        in_list = bool(where) and isinstance(where[-1], int)
        if slip := _slip(node, where, in_list):
            self.mistakes.append((node.start_mark.line + 1, Mistake(where, slip)))
        return None if str(node.tag).endswith(":null") and not in_list else node.value

    def _mapping(self, node: MappingNode, where: Where) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        blanks: dict[str, int] = {}
        for key_node, value_node in node.value:
            line, key = key_node.start_mark.line + 1, key_node.value
            if not isinstance(key, str):
                raise DqError(f"{self.source}:{line}: a key must be text. Put quotes around a value that has braces.")
            if key in own:
                message = f"Line {self.lines[(*where, key)]} has this key too. Keep one."
                self.mistakes.append((line, Mistake((*where, key), message)))
                continue
            self.lines[(*where, key)] = line
            value = self._plain(value_node, (*where, key))
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(base, dict) for base in bases):
                for base in reversed(bases):
                    merged |= base
            else:
                own[key] = value
            if value is None and not value_node.value and "<<" not in where:
                blanks[key] = line
        mapping = _rejoin_decimal(merged | own)
        self.blanks |= {(*where, key): line for key, line in blanks.items() if key in mapping}
        return mapping

    def refuse_blanks(self, places: Iterable[Where]) -> None:
        """A key left blank looks like a setting and sets nothing. This replaces other mistakes in its value."""
        unknown = {mistake.where for _, mistake in self.mistakes if mistake.message.startswith(_UNKNOWN)}
        blanks = [where for where in places if not any(where[:n] in unknown for n in range(len(where) + 1))]
        replaced = set(blanks)
        self.mistakes = [(line, mistake) for line, mistake in self.mistakes if mistake.where not in replaced]
        self.mistakes += [(self.blanks[where], Mistake(where, BLANK)) for where in blanks]

    def note(self, mistakes: Iterable[Mistake]) -> None:
        for mistake in mistakes:
            places = (mistake.where[:n] for n in range(len(mistake.where), 0, -1))
            self.mistakes.append((next((self.lines[place] for place in places if place in self.lines), 1), mistake))

    def validate(self, model: type[Model], **stand_ins: Any) -> Model | None:
        """Note every mistake, and return the model of what is left without them, so that checking can go on.

        `stand_ins` take the place of required keys that are wrong or absent.
        """
        if not isinstance(self.data, dict):
            self.note([Mistake((), f"Expected keys such as `{next(iter(model.model_fields))}:`.")])
            return None
        for attempt in range(MAX_DEPTH):
            try:
                return model.model_validate(stand_ins | self.data if attempt else self.data)
            except ValidationError as error:
                problems = error.errors()
            if attempt == 0:
                self.note(Mistake(problem["loc"], _explain(model, problem)) for problem in problems)
            for where in dict.fromkeys(self._existing(problem["loc"]) for problem in reversed(problems)):
                self._drop(where)
        return None

    def raise_mistakes(self) -> None:
        if self.mistakes:
            located = sorted(self.mistakes, key=lambda pair: pair[0])
            raise DqError("\n".join(f"{self.source}:{line}: {_path(m.where)}{m.message}" for line, m in located))

    def _existing(self, where: Where) -> Where:
        """The longest start of `where` that is in the data."""
        data = self.data
        for depth, part in enumerate(where):
            if not isinstance(data, dict | list) or part not in (data if isinstance(data, dict) else range(len(data))):
                return where[:depth]
            data = data[part]  # type: ignore[index]
        return where

    def _drop(self, where: Where) -> None:
        if not where or self._existing(where) != where:
            return
        *parents, last = where
        del reduce(getitem, parents, self.data)[last]
        if isinstance(last, int):
            # The list's later items move up, and keep their lines.
            depth = len(parents)
            for place, line in list(self.lines.items()):
                if place[:depth] == where[:depth] and len(place) > depth and int(place[depth]) > last:
                    self.lines[(*parents, int(place[depth]) - 1, *place[depth + 1 :])] = line


def _hint(content: str | bytes, problem: str) -> str:
    if "\\t" in problem:
        return "Indent with spaces, not tabs."
    if "'`'" in problem:
        return "Remove any ``` lines, and put quotes around a value that starts with `."
    if "\xa0".encode() in (content if isinstance(content, bytes) else content.encode(errors="replace")):
        return "The file has no-break spaces, as text copied from a web page does. Type plain spaces for them."
    return "Check indents and quotes."


def _slip(node: Node, where: Where, in_list: bool) -> str | None:
    """Why a value without quotes is valid YAML, but hardly what its writer meant."""
    text: str = node.value
    if str(node.tag).startswith("!"):
        start = "the start of this value" if "passphrase" in where else f"`{node.tag}`"
        return f"YAML takes {start} for a tag, and drops it. Put quotes around the value."
    key = next((part for part in reversed(where) if isinstance(part, str)), "")
    if key not in _FREE_LISTS or getattr(node, "style", None):
        return None
    if in_list and not text:
        return "An item of the list is blank. Give it a value, or remove it."
    if node.end_mark.line > node.start_mark.line and " -" in text:
        return f"These lines are read as the one value `{text}`. Start each item with `- `, at the same indent."
    if re.fullmatch("[“”„‘’].*[“”‘’]", text):
        return f"The curly quotes of {text} would be part of the value. Type straight ones."
    if not in_list and ", " in text:
        return f"This is read as one value. Write `[{text}]` for several, or put quotes around it."
    return None


def _rejoin_decimal(mapping: dict[str, Any]) -> dict[str, Any]:
    """YAML splits `{type: decimal(12,2)}` at the comma, and that is how people type it."""
    head = mapping.get("type")
    if isinstance(head, str) and head.startswith("decimal(") and not head.endswith(")"):
        tail = next((key for key in mapping if key.endswith(")") and mapping[key] is None), None)
        if tail:
            del mapping[tail]
            mapping["type"] = f"{head},{tail}"
    return mapping


def _path(where: Where) -> str:
    return ".".join(part for part in where if isinstance(part, str)) + ": " if where else ""


def _keys_at(annotation: Any, where: Where) -> list[str]:
    """The keys that the model allows at a place."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not where:
            return list(fields)
        return _keys_at(fields[str(where[0])].annotation, where[1:]) if where[0] in fields else []
    inner = where[1:] if getattr(annotation, "__origin__", None) in (list, dict) else where
    return [key for argument in get_args(annotation) for key in _keys_at(argument, inner)]


def _explain(model: type[BaseModel], problem: Any) -> str:
    kind, where, given = problem["type"], problem["loc"], problem["input"]
    if kind == "extra_forbidden":
        return _UNKNOWN + did_you_mean(str(where[-1]), _keys_at(model, where[:-1]))
    if kind == "missing":
        return "This key is required."
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").strip("'").split("', '")
        return f"`{given}` is not a choice.{did_you_mean(str(given), choices)}"
    if kind in ("model_type", "dict_type"):
        keys = _keys_at(model, where)
        return f"Expected keys such as `{keys[0]}:`." if keys else "Expected `name: value` pairs."
    found = "nothing" if given is None else f"`{given}`" if isinstance(given, str) else None
    expected = problem["msg"].replace("Input should be", "Expected").partition(", unable")[0].partition(" after ")[0]
    return f"{expected}, but found {found}." if found else f"{expected}."
