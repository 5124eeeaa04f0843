"""Opening a delivery whose files are encrypted or are bundles. What is inside them is then judged as its files."""

import shutil
from dataclasses import replace

from dq_assets.contract.day_pattern import fill_day
from dq_assets.engines.duck import DuckEngine
from dq_assets.readers.model import Unreadable
from dq_assets.readers.pgp import Keyring, is_encrypted
from dq_assets.sources.contents import Content, Contents, open_file
from dq_assets.sources.manifest import hash_of
from dq_assets.steps.submission import File, Opened, Submission, Within


def opened(engine: DuckEngine, submission: Submission, keyring: Keyring) -> Submission:
    """The plaintext is in the engine's scratch folder until the current scope ends. This closes the keyring."""
    delivery = submission.contract.delivery
    if not (delivery.member or keyring):
        return submission
    pattern = delivery.member and fill_day(delivery.member, submission.day if submission.dated else None)
    must_be_encrypted = delivery.decrypt and (delivery.decrypt.since or submission.day) <= submission.day
    found, refused = [], list(submission.refused)
    with keyring:
        for file in submission.in_force:
            source, folder = file.fetch(engine), engine.folder()
            try:
                if pattern or is_encrypted(source.path):
                    contents = open_file(source, pattern, keyring, folder)
                    tables = [_table(file, content, keyring) for content in contents.tables]
                else:
                    contents, tables = Contents([Content(None, source.path, source.path, False)], source.path), [file]
            except Unreadable as reason:
                shutil.rmtree(folder)
                found.append(Opened(file, source.path, None, []))
                refused.append(f"{file.name} {reason}")
                continue
            found.append(Opened(file, source.path, contents, tables))
            if must_be_encrypted and not all(content.encrypted for content in contents.tables):
                refused.append(
                    f"{file.name} is not encrypted with PGP, although the contract has `delivery.decrypt`. "
                    "Tell the producer, and ask for it again. If its rows are right, release the day. "
                    "If the feed was not always encrypted, set `delivery.decrypt.since`."
                )
    return replace(submission, opened=found, refused=refused)


def _table(file: File, content: Content, keyring: Keyring) -> File:
    name = file.name if content.member is None else f"{file.name}/{content.member}"
    return File(
        name, str(content.plain), hash_of(content.plain, "sha256"), Within(file, content.member, keyring.sessions)
    )
