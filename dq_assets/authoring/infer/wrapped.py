"""Samples that are encrypted or are bundles, opened so that inference sees the tables inside."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from dq_assets.authoring.folder import is_data
from dq_assets.contract.day_pattern import fill_day
from dq_assets.contract.delivery import Decrypt
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.readers import Source
from dq_assets.readers.bundles import TAR_MAGIC
from dq_assets.readers.model import Unreadable
from dq_assets.readers.pgp import NO_KEY, Keyring, is_encrypted
from dq_assets.readers.unpack import first_bytes, packing
from dq_assets.scratch import temporary_folder
from dq_assets.sources.contents import Contents, extract, is_wanted

PASSPHRASE = "PGP_PASSPHRASE"
_TAR = re.compile(r"(?i)\.(tar|tgz|tbz2?|txz)\b")
_NOTES = re.compile(r"(?i)(read_?me|licen[sc]e|changelog|notice)\b.*")
_OPTIONS = {
    NO_KEY: f"is encrypted with PGP. Pass your private key's file with --key, and its passphrase in ${PASSPHRASE}.",
    "add its file to the list there and replay the day": "pass its file too",
    "`delivery.decrypt.key`": "--key",
    "`delivery.decrypt.passphrase`": f"${PASSPHRASE}",
    "`delivery.member`": "--member",
}


def decrypt_setting(root: Path, keys: list[Path]) -> dict[str, Any] | None:
    """`delivery.decrypt` for the keys on the command line, and for the passphrase in the usual variable."""
    names = [
        os.path.relpath(key, root) if key.resolve().is_relative_to(root.resolve()) else key.resolve() for key in keys
    ]
    setting: dict[str, Any] = {"key": list(map(str, names)) if names[1:] else str(names[0])} if names else {}
    return setting | ({"passphrase": f"${{{PASSPHRASE}}}"} if os.environ.get(PASSPHRASE) else {}) or None


class Opener:
    """It opens each sample once. `stated` has the keys of `delivery` that the user gave."""

    def __init__(self, stated: dict[str, Any], keyring: Keyring, scratch: Path, connection: duck.Connection) -> None:
        self.member: str | None = stated.get("member")
        self._decrypt, self._keyring = stated.get("decrypt"), keyring
        # Those that are for the readers.
        self.stated = {key: value for key, value in stated.items() if key not in ("member", "decrypt")}
        self.scratch, self.connection = scratch, connection
        self._opened: dict[Source, Contents | None] = {}
        # Why a sample could not be opened.
        self.problems: dict[Source, str] = {}

    def contents(self, source: Source) -> Contents | None:
        """None for a file that the readers take as it is, or that has a problem."""
        if source not in self._opened:
            self._opened[source], start = None, first_bytes(source.path, 512)
            if re.match(rb"\s*-----BEGIN PGP (SIGNATURE|PUBLIC|PRIVATE)", start):
                self.problems[source] = f"{source.name} is a PGP signature or key."
            if (
                is_encrypted(source.path)
                or packing(start) == "zip"
                or TAR_MAGIC.match(start)
                or _TAR.search(source.name)
            ):
                try:
                    found = extract(source, self._may_be_a_table, self._keyring, self.scratch)
                    if len(found.members) == 1 and not (found.tables or self.member):
                        found = extract(source, None, self._keyring, self.scratch)
                    self._opened[source] = found
                except Unreadable as error:
                    reason = NO_KEY if "`delivery.decrypt.key`" in str(error) and not self._keyring.keys else error
                    self.problems[source] = _for_the_command_line(f"{source.name} {reason}")
                except DqError as error:
                    raise DqError(_for_the_command_line(str(error))) from None
        return self._opened[source]

    def is_bundle(self, source: Source) -> bool:
        """An archive of one file needs no `member`, unless that file is packed or encrypted by itself."""
        if not ((found := self.contents(source)) and found.members):
            return False
        return bool(self.member or found.members[1:]) or any(t.original != t.plain for t in found.tables)

    def members(self, source: Source) -> dict[str, Source]:
        """A bundle's tables, by their paths within it."""
        found = self.contents(source)
        return {t.member: _like(source, t.member, t.plain) for t in (found.tables if found else []) if t.member}

    def tables(self, source: Source, member: str | None, day: date | None) -> list[Source]:
        """What a feed with that `member` would read."""
        if not (found := self.contents(source)):
            wanted = not member or is_wanted(source.name, fill_day(member, day))
            return [source] if wanted and source not in self.problems else []
        if member and found.members:
            return [table for name, table in self.members(source).items() if is_wanted(name, fill_day(member, day))]
        return [_like(source, None, table.plain) for table in found.tables] if len(found.tables) == 1 else []

    def settings(self, member: str | None, days: Mapping[Source, date | None]) -> tuple[dict[str, Any], list[str]]:
        """The keys of `delivery` that open these samples, and what the user should hear of them."""
        settings: dict[str, Any] = {"member": member} if member else {}
        said = [f"Left out, since {self.problems[source]}" for source in days if source in self.problems][:3]
        secret = {s for s in days if (found := self.contents(s)) and any(table.encrypted for table in found.tables)}
        if secret and self._decrypt:
            settings["decrypt"] = dict(self._decrypt)
            said.append("The files are encrypted with PGP, so the contract has `decrypt`. Keep the key out of git.")
            plain = [day for source, day in days.items() if day and source not in {*secret, *self.problems}]
            if plain and (later := [day for source in secret if (day := days[source]) and day > max(plain)]):
                settings["decrypt"]["since"] = str(min(later))
                said.append(f"Files up to {max(plain)} are not encrypted, so `decrypt.since` lets those days be plain.")
        return settings, said

    def _may_be_a_table(self, name: str) -> bool:
        if self.member:
            return is_wanted(name, fill_day(self.member, None))
        return is_data(name) and not _NOTES.fullmatch(name.rpartition("/")[2])


@contextmanager
def opening(root: Path, stated: dict[str, Any]) -> Iterator[Opener]:
    """The plaintext of the samples is removed at the end of the block."""
    decrypt = Decrypt.model_validate(stated["decrypt"]) if "decrypt" in stated else None
    with temporary_folder() as scratch, Keyring.of(root, decrypt) as keyring, duck.connect() as connection:
        yield Opener(stated, keyring, scratch, connection)


def _like(source: Source, member: str | None, plain: Path) -> Source:
    """It gets its sample's time, which helps to tell a correction from what it corrects."""
    if plain != source.path:
        os.utime(plain, (source.path.stat().st_mtime,) * 2)
    return Source(f"{source.name}/{member}" if member else source.name, plain)


def _for_the_command_line(text: str) -> str:
    for setting, option in _OPTIONS.items():
        text = text.replace(setting, option)
    return text
