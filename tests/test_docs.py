"""The manual's links lead somewhere, its commands exist, and its reference leaves nothing out."""

import json
import re
from pathlib import Path

import pytest
from typer.main import get_command

import dq_assets
from dq_assets.authoring.json_schema import contract_schema
from dq_assets.checks import checks_of
from dq_assets.cli import app
from dq_assets.contract import load_contract
from dq_assets.rows.stages import STAGES
from dq_assets.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page for glob in ("*.md", "docs/**/*.md", "examples/**/*.md", "manifests/*.md") for page in ROOT.glob(glob)
)
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
SPAN = re.compile(r"`([^`]+)`")
DQ = get_command(app)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(command):
    return {name for p in command.params for name in [*p.opts, *p.secondary_opts] if name.startswith("--")}


def calls(page):
    """The words after each `dq` that starts a span of code or a line in a shell, without their quoted texts."""
    lines = SPAN.findall(prose(page))
    for language, block in BLOCK.findall(page.read_text()):
        typed = block.replace("\\\n", " ").splitlines()
        lines += typed if language == "sh" else [line[2:] for line in typed if line.startswith("$ ")]
    for line in lines:
        for call in re.split(r"&&|[|;]", re.sub(r"\"[^\"]*\"|'[^']*'|#.*", "TEXT", line)):
            if found := re.match(r"\s*(?:\w+=\S+ )*(?:\S*/)?dq\s(.*)", call, re.DOTALL):
                yield re.sub(r"[\[\]]", "", found[1]).split()


def unknown(words):
    while words and words[0] in options(DQ) | {"--help"}:
        words = words[2:]
    if not words or words[0].isupper():
        return []
    if words[0] not in DQ.commands:
        return words[:1]
    known = options(DQ.commands[words[0]]) | {"--help"}
    return [f"{words[0]} {word}" for word in words if word.startswith("--") and word.partition("=")[0] not in known]


def keys_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {})
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else []:
        yield from keys_in(part)


def code_words(*names):
    texts = [(ROOT / "docs/reference" / f"{name}.md").read_text() for name in names]
    code = [
        part for text in texts for part in [*SPAN.findall(BLOCK.sub("", text)), *(b for _, b in BLOCK.findall(text))]
    ]
    return set(re.findall(r"[\w-]+", " ".join(code)))


@every_page
def test_links_lead_to_a_file_and_its_heading(page):
    def is_broken(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", SPAN.sub("code", prose(page)))
    assert list(filter(is_broken, links)) == []


@every_page
def test_commands_and_their_options_exist(page):
    assert [mistake for words in calls(page) for mistake in unknown(words)] == []


def test_the_reference_has_every_command_and_option():
    page = ROOT / "docs/reference/commands.md"
    assert DQ.commands.keys() - {words[0] for words in calls(page)} == set()
    assert set().union(*map(options, [DQ, *DQ.commands.values()])) - code_words("commands") == {"--values"}


def test_the_reference_has_every_key():
    contract = set(keys_in(json.loads(contract_schema())))
    assert contract - code_words("contract", "input", "metrics", "api-source") == set()
    assert set(keys_in(Settings.model_json_schema())) - code_words("settings") == set()


def test_the_reference_has_every_view_check_and_public_name():
    assert {f"{stage}_" for stage in [*STAGES, "current"]} - code_words("tables") == set()
    checks = {check.key for check in checks_of(load_contract(ROOT / "contracts/events.yml")).values()}
    assert checks - code_words("checks") == set()
    assert set(dq_assets.__all__) - code_words("python") == set()
