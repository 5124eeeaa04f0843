"""A real PostgreSQL and a real S3 server (SeaweedFS), on loopback, for as long as the tests run."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

BUCKET = "lake"
PASSWORD = "not-a-real-password"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def eventually(attempt, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.3)


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    assert found, f"`{name}` is not on the PATH. See docs/how-to/scaling.md."
    return found


class Servers:
    def __init__(self, postgres_port, control):
        self._port, self._control = postgres_port, control

    @classmethod
    @contextmanager
    def started(cls):
        with postgres() as (port, control), _seaweed():
            yield cls(port, control)

    @contextmanager
    def postgres_stopped(self):
        """As in a crash: whatever it was doing is cut off."""
        self._control("-m", "immediate", "stop")
        try:
            yield
        finally:
            self._control("start")

    def url(self, database):
        return f"postgresql://gatekeeper:{PASSWORD}@127.0.0.1:{self._port}/{database}"

    def execute(self, statement):
        import psycopg2

        with closing(psycopg2.connect(self.url("postgres"))) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def fresh_settings(self):
        """dq.yaml for an empty database and an empty prefix."""
        name = f"dq_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return f"ledger: {self.url(name)}\nstate: s3://{BUCKET}/{name}\n"


@contextmanager
def postgres():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [program(name, *folders), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "gatekeeper", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        control = partial(run, "pg_ctl", "-w", "-l", "log", "-o", options)
        control("start")
        try:
            yield port, control
        finally:
            control("-m", "immediate", "stop")


@contextmanager
def _seaweed():
    ports = dict(
        zip(
            [f"{p}.port{k}" for p in ("master", "volume", "filer", "s3") for k in ("", ".grpc")],
            free_ports(8),
            strict=True,
        )
    )
    keys = {"accessKey": "dummy", "secretKey": "dummy"}
    environment = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, environment):
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            program("weed"),
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]
        command += [
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=30",
        ]
        command += [f"-{name}={port}" for name, port in ports.items()]
        server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            from dq_assets.locations import s3

            eventually(lambda: socket.create_connection(("127.0.0.1", ports["s3.port"])).close())
            eventually(lambda: s3().mkdir(BUCKET))
            eventually(lambda: s3().pipe(f"{BUCKET}/ready", b"yes"))
            yield
        finally:
            server.kill()
            server.wait()
