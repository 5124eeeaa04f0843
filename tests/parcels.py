"""Zips, tars and PGP messages, made as a producer would."""

import io
import subprocess
import tarfile
import tempfile
import warnings
import zipfile
from contextlib import contextmanager
from pathlib import Path

PASSPHRASE = "s3cret pä$$ 'word\\"


def _pairs(members):
    pairs = members.items() if isinstance(members, dict) else members
    return [(name, content.encode() if isinstance(content, str) else content) for name, content in pairs]


def zipped(members):
    """A name may be a `ZipInfo`."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in _pairs(members):
            info = zipfile.ZipInfo(name) if isinstance(name, str) else name
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members):
    """A name may be a `TarInfo`."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in _pairs(members):
            info = tarfile.TarInfo(name) if isinstance(name, str) else name
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


class Producer:
    """A keyring with the keys `ours` (locked), `next` (not locked) and `stranger`."""

    def __init__(self, home):
        self.home = home
        (home / "gpg-agent.conf").write_text("s2k-count 65536\ndisable-scdaemon\n")
        self.private = {}
        for name, passphrase in {"ours": PASSPHRASE, "next": "", "stranger": ""}.items():
            self.gpg("--quick-gen-key", f"{name}@example.com", "future-default", passphrase=passphrase)
            self.private[name] = self.gpg(
                "--armor", "--export-secret-keys", f"{name}@example.com", passphrase=passphrase
            )

    def gpg(self, *arguments, given=b"", passphrase=""):
        (self.home / "passphrase").write_text(passphrase + "\n")
        options = [
            "--batch",
            "--disable-dirmngr",
            "--no-auto-key-locate",
            "--pinentry-mode",
            "loopback",
            "--trust-model",
            "always",
        ]
        command = ["gpg", "--homedir", self.home, *options, "--passphrase-file", self.home / "passphrase", *arguments]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    def encrypt(self, content, *options, to="ours"):
        content = content.encode() if isinstance(content, str) else content
        return self.gpg("--recipient", f"{to}@example.com", *options, "--encrypt", given=content)


@contextmanager
def producing():
    # The agent's socket needs a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        try:
            yield Producer(Path(home))
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)
