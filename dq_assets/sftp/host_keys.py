"""Checking a server's key against `known_hosts`, and saying what to do about one that is not there."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import asyncssh
from asyncssh.known_hosts import SSHKnownHosts

OWN_FILE, SYSTEM_FILE = "~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"


class HostKeys(asyncssh.SSHClient):
    """For one attempt to connect. The SSH settings can name other files, but cannot turn the check off."""

    def __init__(self, options: asyncssh.SSHClientConnectionOptions) -> None:
        self._options, self._known, self._offered = options, False, ""
        named: Any = options.config.get("UserKnownHostsFile") or []
        system: Any = options.config.get("GlobalKnownHostsFile") or [SYSTEM_FILE]
        self._files = [
            Path(name).expanduser() for name in [*([n for n in named if n != "/dev/null"] or [OWN_FILE]), *system]
        ]
        self._stamps = self._stamps_now()

    @property
    def changed(self) -> bool:
        """Whether the files have been edited, so that a connection must earn its trust again."""
        return self._stamps != self._stamps_now()

    def _stamps_now(self) -> list[tuple[int, int]]:
        return [(path.stat().st_ino, path.stat().st_ctime_ns) for path in self._files if path.is_file()]

    def trusted(self, host: str, address: str, port: int | None) -> Any:
        hosts = SSHKnownHosts()
        for path in filter(Path.is_file, self._files):
            for line in path.read_text(errors="replace").splitlines():
                # OpenSSH also passes over a line that it cannot read.
                with suppress(ValueError):
                    hosts.load(line)
        found = hosts.match(host, address, port)
        self._known = any(found[:3])
        return found

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        """It is asked only about a key that the files do not have."""
        self._offered = f" It offers {key.get_algorithm()} {key.get_fingerprint()}."
        return False

    def explains(self, error: BaseException) -> bool:
        """Only the known kinds of key are asked for, so a server with a key of another kind has none in common."""
        other_kind = isinstance(error, asyncssh.KeyExchangeFailed) and "host key" in error.reason and self._known
        return other_kind or isinstance(error, asyncssh.HostKeyNotVerifiable)

    def refusal(self) -> str:
        host, port, path = self._options.host, self._options.port, self._files[0]
        name, file = host if port == 22 else f"[{host}]:{port}", shlex.quote(str(path))
        add = f"ssh-keyscan -p {port} {shlex.quote(host)} >> {file}"
        if self._known:
            return (
                f"its host key has changed, and is not the one in {path}.{self._offered} Someone may be posing as the "
                "server, so nothing was sent. Only if its owner confirms the new key, run: "
                f"ssh-keygen -R {shlex.quote(name)} -f {file} && {add}"
            )
        folder = "" if path.parent.is_dir() else f"mkdir -p {shlex.quote(str(path.parent))} && "
        return (
            f"its host key is unknown: {path} does not have it.{self._offered} "
            f"Check that with the server's owner, and then add it: {folder}{add}"
        )
