"""Decrypting PGP files with `gpg`, in a keyring of its own that lasts for one delivery."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Self

from dq_assets.contract.delivery import Decrypt
from dq_assets.errors import DqError
from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.unpack import Allowance, first_bytes
from dq_assets.scratch import temporary_folder
from dq_assets.variables import HIDDEN, expand, expand_location

# The armour, or a first packet that has a session key: for a public key, for a passphrase, or after a marker.
MAGIC = (
    rb"(\xef\xbb\xbf)?\s*-----BEGIN PGP MESSAGE"
    rb"|(\x84.|\x85..|\x86....|\xc1([\0-\xbf]|[\xc0-\xdf].|\xff....))[\x03\x06]"
    rb"|[\x8c\xc3].[\x04-\x06][\x01-\x0d]|[\xa8\xca]\x03PGP"
)
NO_KEY = "is encrypted with PGP. Name your private key in `delivery.decrypt`."
# Nothing is read from the user's own settings, asked of a person or fetched from a key server.
_OPTIONS = (
    "--no-options --batch --no-tty --disable-dirmngr --no-auto-key-retrieve --no-auto-check-trustdb"
    " --trust-model always --skip-verify --pinentry-mode loopback --no-symkey-cache --no-random-seed-file"
)
# The agent would spend a quarter of a second protecting a copy of the key that is about to be deleted.
_AGENT_OPTIONS = "disable-scdaemon\ns2k-count 65536\n"
# The agent's socket is in the keyring's folder, and a socket's path has at most about a hundred bytes.
_LONGEST_FOLDER = 60
# gpg's codes for a passphrase that is wrong, or that was not given.
_LOCKED = {11, 177}
_DAMAGED = "is a cut or altered PGP file, so none of it was read. Ask for the file again."


def is_encrypted(path: Path) -> bool:
    return re.match(MAGIC, first_bytes(path, 512), re.DOTALL) is not None


@dataclass
class Keyring:
    """Use it in a `with` block, whose end stops gpg's agent and deletes the copy of the keys."""

    keys: list[Path] = field(default_factory=list)
    passphrases: list[str] = field(default_factory=list, repr=False)
    # The key of each file that has been decrypted, by a digest of the file's start. It opens that file and no other.
    sessions: dict[str, str] = field(default_factory=dict, repr=False)
    # By the same digest, what gpg said as it decrypted each file, and the passphrase that it was given.
    _opened: dict[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    _stack: ExitStack = field(default_factory=ExitStack, repr=False)

    @classmethod
    def of(cls, root: Path, setting: Decrypt | None, former: Sequence[Decrypt] = ()) -> Self:
        """All that `setting` names must be there. Of the `former` settings, whatever is still there is used too."""
        keys = [key_path(root, key) for key in setting.key] if setting else []
        if absent := next((key for key in keys if not key.is_file()), None):
            raise DqError(f"There is no file {absent}, which `delivery.decrypt` names as a key. Put the key there.")
        passphrases = list(map(expand, setting.passphrase)) if setting else []
        for old in former:
            with suppress(DqError):
                keys += [path for key in old.key if (path := key_path(root, key)).is_file()]
                passphrases += map(expand, old.passphrase)
        return cls(list(dict.fromkeys(keys)), [text for text in dict.fromkeys(passphrases) if text != HIDDEN])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __bool__(self) -> bool:
        return bool(self.keys or self.passphrases or self.sessions)

    def verify(self) -> None:
        """Raise if gpg is not installed, or a key's file has no private key."""
        assert self._home

    def decrypt(self, path: Path, target: Path, allowance: Allowance) -> Path:
        """gpg writes plaintext before it knows that the file is whole, so `target` is kept only if it was."""
        if not self:
            raise Unreadable(NO_KEY)
        if _has_loose_end(path):
            raise Unreadable(_DAMAGED)
        identity = _identity(path)
        tries = [("--passphrase-fd", text) for text in self.passphrases or [""]]
        if identity in self.sessions:
            tries = [("--override-session-key-fd", self.sessions[identity])]
        try:
            for option, secret in tries:
                with self._gpg(path, ["--show-session-key", "--decrypt"], option, secret) as (process, report):
                    assert process.stdout
                    allowance.write(iter(partial(process.stdout.read, limits.MIB), b""), target)
                    status = _ended(process, report)
                session = re.search(r"^SESSION_KEY (\S+)", status, re.MULTILINE)
                if session and _is_whole(status, process.returncode):
                    self.sessions[identity] = session[1]
                    self._opened.setdefault(identity, (status, secret))
                    return target
                if "\nPLAINTEXT " in status:
                    break
            raise self._failure(status)
        except BaseException:
            target.unlink(missing_ok=True)
            raise

    def encrypt_like(self, original: Path, plain: Path, target: Path) -> Path:
        """Encrypt for those of our keys that `original` was for, or else with its passphrase. It was decrypted here."""
        status, passphrase = self._opened[_identity(original)]
        command = ["--armor"] if b"-----BEGIN PGP" in first_bytes(original, 512) else []
        if "\nDECRYPTION_KEY " in status:
            with self._gpg(original, ["--with-colons", "--list-keys"]) as (process, _):
                listed = process.communicate()[0].decode(errors="replace")
            made = dict(re.findall(r"^[ps]ub:(?:[^:]*:){3}(\w+):(\d+):", listed, re.MULTILINE))
            ours = {key[-16:] for key in re.findall(r"\n(?:ENC_TO|DECRYPTION_KEY) (\w+)", status)} & made.keys()
            # gpg encrypts for no key that has expired, so it is told that today is the day when the key was made.
            then = max((made[key] for key in ours), key=int, default="1")
            command += ["--faked-system-time", f"{then}!", "--ignore-time-conflict", "--ignore-valid-from", "--encrypt"]
            command += [f"--recipient={key}!" for key in sorted(ours)]
        else:
            command += ["--cipher-algo", "AES256", "--symmetric"]
        with self._gpg(plain, command, "--passphrase-fd", passphrase) as (process, report), target.open("wb") as out:
            assert process.stdout
            shutil.copyfileobj(process.stdout, out)
            _ended(process, report)
        if process.returncode:
            raise Unreadable("is encrypted for a PGP key that gpg no longer encrypts for, as when it is revoked.")
        return target

    def _failure(self, status: str) -> Exception:
        def has(word: str) -> bool:
            return f"\n{word}" in status

        if has("PLAINTEXT ") and not has("BEGIN_DECRYPTION"):
            return Unreadable("is a PGP message that is not encrypted. Ask for it encrypted.")
        if re.search(r"\nDECRYPTION_INFO 0 \d+( 0)?\n", status):
            return Unreadable(
                "is encrypted without integrity protection, so a change to it would not show. "
                "Ask the producer to turn on MDC, which PGP has had since 2001."
            )
        if not has("SESSION_KEY"):
            codes = {int(code) & 0xFFFF for code in re.findall(r"\nERROR pkdecrypt_failed (\d+)", status)}
            if codes & _LOCKED:
                return DqError(
                    f"The private key in {' or '.join(map(str, self.keys))} is locked, and "
                    + ("the passphrase does not unlock it." if self.passphrases else "no passphrase is given.")
                    + " See `delivery.decrypt.passphrase`."
                )
            if not codes and (wanted := re.findall(r"\nNO_SECKEY (\w+)", status)):
                keys = f"the PGP key {' or '.join(wanted[:5])}" if wanted[0].strip("0") else "an unnamed PGP key"
                return Unreadable(
                    f"is encrypted for {keys}, which is not in `delivery.decrypt.key`. "
                    "If that key is yours, add its file to the list there and replay the day. "
                    "If not, send the producer your public key and ask for the file again."
                )
        if has("NEED_PASSPHRASE_SYM") and not has("PLAINTEXT "):
            return Unreadable(
                "is encrypted with a passphrase, and `delivery.decrypt.passphrase` does not open it. "
                "Correct that and replay the day, or ask for the file again."
            )
        return Unreadable(_DAMAGED)

    @cached_property
    def _home(self) -> Path:
        if not (shutil.which("gpg") and shutil.which("gpgconf")):
            raise DqError("`delivery.decrypt` needs the program gpg. Install GnuPG 2.2 or later.")
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
        # The agent ends by itself when this folder is removed, so a kill leaves none behind either.
        home = self._stack.enter_context(temporary_folder(None if short else "/tmp"))
        (home / "gpg-agent.conf").write_text(_AGENT_OPTIONS)
        self._stack.callback(_stop_agent, home)
        for key in self.keys:
            with self._gpg(key, ["--import"], home=home) as (process, report):
                status = _ended(process, report)
            if not re.search(r"\nIMPORT_OK (1[6-9]|[23]\d) ", status):
                raise DqError(
                    f"{key} has no private PGP key that gpg can load. "
                    "Write one with `gpg --armor --export-secret-keys KEY_ID`."
                )
        return home

    @contextmanager
    def _gpg(
        self, given: Path, command: list[str], option: str = "", secret: str = "", home: Path | None = None
    ) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
        """A running gpg, and the file that it reports to. The secret reaches it through a pipe."""
        home = home or self._home
        with ExitStack() as stack:
            report = stack.enter_context(tempfile.TemporaryFile(dir=home))
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(os.fsencode(secret)[:4000] + b"\n")
            arguments = ["gpg", "--homedir", str(home), *_OPTIONS.split(), "--status-fd", str(report.fileno())]
            process = subprocess.Popen(
                [*arguments, *([option, str(reading)] if option else []), *command],
                stdin=stack.enter_context(given.open("rb")),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=(reading, report.fileno()),
                env={"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "LC_ALL": "C"},
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            yield process, report


def key_path(root: Path, key: str) -> Path:
    return root / Path(expand_location(key)).expanduser()


def _identity(path: Path) -> str:
    return hashlib.sha256(first_bytes(path, 1 << 16)).hexdigest()


def _has_loose_end(path: Path) -> bool:
    """gpg passes over whatever follows the armour's last line, and does not miss that line."""
    with path.open("rb") as file:
        armoured = file.read(512).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"-----")
        file.seek(max(0, path.stat().st_size - 4096))
        return armoured and not file.read().rstrip(b"\0\x1a \t\r\n").endswith(b"-----END PGP MESSAGE-----")


def _stop_agent(home: Path) -> None:
    for order in (["--kill", "gpg-agent"], ["--remove-socketdir"]):
        subprocess.run(["gpgconf", "--homedir", home, *order], capture_output=True)


def _ended(process: subprocess.Popen[bytes], report: IO[bytes]) -> str:
    """gpg's lines for programs, each after a line end."""
    if process.wait() < 0:
        raise DqError(f"gpg was stopped by signal {-process.returncode}. Run again.")
    report.seek(0)
    return "\n" + report.read(limits.MIB).decode(errors="replace").replace("[GNUPG:] ", "")


def _is_whole(status: str, code: int) -> bool:
    return code == 0 and status.count("\nDECRYPTION_OKAY") == 1 == status.count("\nPLAINTEXT ")
