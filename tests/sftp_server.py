"""A real SFTP server on loopback, which counts its requests and fails when told to."""

import asyncio
import os
import threading
import time
from collections import Counter
from contextlib import contextmanager

import asyncssh

USER, PASSWORD = "shop@corp", "p@ss:w/ord #?%41 {day} [*] ${X} é"


class SftpServer:
    def __init__(self, root, home):
        self.root, self.known_hosts = root, home / ".ssh/known_hosts"
        self.requests, self.port, self._links = Counter(), 0, set()
        # Each is the end of a path. `fault` is (end, offset, what), where what is "cut", "stall" or "end".
        self.refused, self.fault = None, None
        self._loop = asyncio.new_event_loop()
        self.host_key, self._user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
        root.mkdir()
        self.known_hosts.parent.mkdir(parents=True)
        self._user_key.write_private_key(home / ".ssh/id_ed25519")

    @classmethod
    @contextmanager
    def started(cls, root, home):
        server = cls(root, home)
        (thread := threading.Thread(target=server._loop.run_forever)).start()
        try:
            server.start()
            server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {server.host_key.export_public_key().decode()}")
            yield server
        finally:
            server.stop()
            server._loop.call_soon_threadsafe(server._loop.stop)
            thread.join()

    def url(self, path="", login="${SFTP_USER}"):
        return f"sftp://{login}@127.0.0.1:{self.port}/{path}"

    def put(self, name, content, age=3 * 86400):
        """The file and its folder get a time that many seconds ago."""
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        for each in (path, path.parent):
            os.utime(each, (time.time() - age,) * 2)
        return path

    def start(self):
        async def listen():
            return await asyncssh.listen(
                "127.0.0.1",
                self.port,
                server_factory=lambda: _Logins(self),
                sftp_factory=lambda channel: _Files(self, channel),
                server_host_keys=[self.host_key],
                config=None,
            )

        self._listener = asyncio.run_coroutine_threadsafe(listen(), self._loop).result()
        self.port = self._listener.get_port()

    def stop(self):
        async def close():
            self._listener.close()
            for link in list(self._links):
                link.abort()
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            await asyncio.sleep(0.05)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()


class _Logins(asyncssh.SSHServer):
    def __init__(self, server):
        self._server = server

    def connection_made(self, link):
        self._server.requests["connect"] += 1
        self._server._links.add(link)

    def password_auth_supported(self):
        return True

    def public_key_auth_supported(self):
        return True

    def validate_password(self, user, password):
        self._server.requests["password"] += 1
        return (user, password) == (USER, PASSWORD)

    def validate_public_key(self, user, key):
        return user == USER and key.public_data == self._server._user_key.public_data


class _Files(asyncssh.SFTPServer):
    def __init__(self, server, channel):
        super().__init__(channel, chroot=os.fsencode(server.root))
        self._server = server

    def _asked(self, kind, path):
        self._server.requests[kind] += 1
        if kind in ("list", "open") and self._server.refused and os.fsdecode(path).endswith(self._server.refused):
            raise asyncssh.SFTPPermissionDenied("Permission denied")
        return path

    def scandir(self, path):
        return super().scandir(self._asked("list", path))

    def open(self, path, *how):
        return super().open(self._asked("open", path), *how)

    def stat(self, path):
        return super().stat(self._asked("stat", path))

    def realpath(self, path):
        return super().realpath(self._asked("real", path))

    def lstat(self, path):
        # Each listing asks about `.` and `..` from within.
        return super().lstat(path if path.endswith(b".") else self._asked("stat", path))

    async def read(self, file, offset, size):
        name, start, what = self._server.fault or ("", 0, None)
        if what and os.fsdecode(file.name).endswith(name) and offset + size > start:
            if offset < start:
                return super().read(file, offset, start - offset)
            if what == "cut":
                self.connection.abort()
            if what == "stall":
                await asyncio.sleep(600)
            return b""
        return super().read(file, offset, size)
