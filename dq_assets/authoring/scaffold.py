"""A project's files and folders. Nothing that exists is overwritten."""

from importlib.resources import files
from pathlib import Path
from string import Template

from dq_assets.authoring import json_schema

STARTER_FEED = "orders"
STATE = ".dq/"


def start_empty(root: Path, feed: str) -> list[str]:
    """A commented contract, and the folders that its producer fills. Returns what was made."""
    text = Template(files(__package__).joinpath("starter.yml").read_text(encoding="utf-8")).substitute(name=feed)
    return [*add_contract(root, feed, text), *_folders(root, f"landing/{feed}", f"manifests/{feed}"), *surround(root)]


def add_contract(root: Path, feed: str, text: str) -> list[str]:
    name = f"contracts/{feed}.yml"
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    with (root / name).open("x", encoding="utf-8") as file:
        file.write(json_schema.MODELINE + text)
    return [name]


def surround(root: Path) -> list[str]:
    """What every project has beside its contracts."""
    made = _folders(root, "references")
    if not (schema := root / json_schema.FILE).exists():
        schema.write_text(json_schema.contract_schema(), encoding="utf-8")
        made.append(json_schema.FILE)
    return made + ignore(root, STATE)


def ignore(root: Path, name: str) -> list[str]:
    """Keep a file or folder out of git."""
    path = root / ".gitignore"
    listed = path.read_bytes() if path.exists() else b""
    if any(line.strip(b"/ ") == name.strip("/").encode() for line in listed.splitlines()):
        return []
    with path.open("ab") as file:
        file.write(b"\n" * (listed[-1:] not in b"\n") + f"{name}\n".encode())
    return [f"{name} in .gitignore"]


def _folders(root: Path, *names: str) -> list[str]:
    lacking = [name for name in names if not (root / name).is_dir()]
    for name in lacking:
        (root / name).mkdir(parents=True)
    return [f"{name}/" for name in lacking]
