"""Everything that can be known to be wrong before a day is run: contracts, their SQL and their references."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.checks.rules.references import References
from dq_assets.contract import Contract
from dq_assets.contract.document import Document
from dq_assets.contract.load import interpret
from dq_assets.contract.odcs.node import Unenforced
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.pipeline.standalone import contract_home, default_references, reference_file
from dq_assets.project import Project, contract_files
from dq_assets.readers.pgp import Keyring
from dq_assets.rows import stages
from dq_assets.status.hints import type_hints
from dq_assets.steps.references import load_references, load_totals
from dq_assets.steps.submission import FeedRows, File


@dataclass
class Linted:
    file: str
    feed: str | None = None
    mistakes: list[str] = field(default_factory=list)
    # What an ODCS document says and the gate does not check.
    not_enforced: list[str] = field(default_factory=list)
    # The days that need a replay before the views have the contract's types.
    replays: list[str] = field(default_factory=list)


def lint_project(root: Path) -> list[Linted]:
    files = contract_files(root)
    try:
        project = Project.load(root)
    except DqError as error:
        if not files:
            raise
        return [Linted("dq.yaml", mistakes=str(error).splitlines()), *(lint_file(path) for path in files)]
    return [_lint(path, f"contracts/{path.name}", project.references, project) for path in files]


def lint_file(path: Path) -> Linted:
    """The feeds and tables that it may reference are those of the project that it lies in, if any."""
    if not path.is_file():
        raise DqError(f"{path} is not a file.")
    try:
        project = Project.load(path.resolve().parent.parent) if path.resolve().parent.name == "contracts" else None
        folder = project.references if project else default_references(path)
    except DqError:
        project, folder = None, default_references(path)
    return _lint(path, str(path), folder, project)


def _lint(path: Path, shown: str, folder: Path, project: Project | None) -> Linted:
    try:
        loaded = interpret(Document.read(path, shown))
    except DqError as error:
        return Linted(shown, mistakes=str(error).splitlines())
    contract = loaded.contract
    # A contract that loads alone can still share its name with another, or be part of a circle.
    broken = {name.lower(): why for name, why in project.broken.items()} if project else {}
    among = broken.get(contract.name.lower())
    problems = [among] if among else [*_reference_problems(contract, folder, project), *_key_problems(contract, path)]
    return Linted(
        shown,
        contract.name,
        [f"{shown}: {text}" for text in problems],
        _listed(shown, loaded.unenforced),
        _replays(project, contract),
    )


def _reference_problems(contract: Contract, folder: Path, project: Project | None) -> Iterator[str]:
    """Each table is loaded as the gate would load it."""
    rules: list[References | Reconcile] = [*active(contract, References), *active(contract, Reconcile)]
    for rule in rules:
        with TemporaryDirectory(prefix="dq-") as scratch, duck.connect() as connection:
            engine = DuckEngine(connection, Path(scratch), duck.DEFAULT_MEMORY_LIMIT, contract.delivery.timezone)
            try:
                table = _table(rule.table, folder, project)
                if isinstance(rule, Reconcile):
                    load_totals(engine, rule, table, date.today())
                else:
                    alone = contract.model_copy(update={"referential_integrity": [rule.reference]})
                    load_references(engine, alone, {rule.table: table}, date.today())
            except DqError as error:
                yield f"{rule.name}: {error}".replace(", so nothing was judged", "")


def _key_problems(contract: Contract, path: Path) -> Iterator[str]:
    """The passphrase is not asked for, so that a contract can be linted where its secrets are not set."""
    if decrypt := contract.delivery.decrypt:
        try:
            with Keyring.of(contract_home(path), decrypt.model_copy(update={"passphrase": []})) as keyring:
                keyring.verify()
        except DqError as error:
            yield f"delivery.decrypt: {error}"


def _table(name: str, folder: Path, project: Project | None) -> File | FeedRows:
    if project and name in project.broken:
        raise DqError(f"The contract of `{name}` does not load.")
    if project and name in project.feeds:
        return FeedRows(project.feeds[name], stages.no_rows(project.feeds[name]))
    return reference_file(folder, name)


def _replays(project: Project | None, contract: Contract) -> list[str]:
    """Linting makes no state, and needs none: where the ledger cannot be reached, there is nothing to add."""
    with suppress(DqError):
        if project and project.feeds.get(contract.name) == contract and (project.ledger_url or project.state.exists()):
            with Store.open(project) as store:
                if not store.read_only:
                    catch_up(Views(store))
                return type_hints(store, contract)
    return []


def _listed(shown: str, unenforced: list[Unenforced]) -> list[str]:
    lines = [f"{shown}:{item.line}: not enforced: {item.what}. {item.why}" for item in unenforced if item.why]
    if describing := sorted({item.what for item in unenforced if not item.why}):
        lines.append(f"{shown}: not used, since they only describe the data: {', '.join(describing)}.")
    return lines
