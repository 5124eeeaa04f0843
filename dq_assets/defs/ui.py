"""`dagster dev` on a project: on loopback, reloaded when the project changes, and stopped with all that it started."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout

from dq_assets.defs.activity import take_stock
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.feed import Feed
from dq_assets.defs.instance import dagster_home, open_instance, plain_path
from dq_assets.errors import DqError, concealed
from dq_assets.ledger.store import Store
from dq_assets.locations import write_if_changed
from dq_assets.project import Project

HOST = "127.0.0.1"
LOCATION = "dq_assets"
WATCH_SECONDS = 3
STOP_SECONDS = 15
_RELOAD = f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{LOCATION}") {{ __typename }} }}'


def serve(project: Project, port: int, tell: Callable[[str], None]) -> None:
    """Returns after SIGINT, SIGTERM or SIGHUP."""
    _require_free(port)
    url, stop = f"http://{HOST}:{port}", threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with Store.open(project) as store, _only_daemon(store), open_instance(store) as instance:
        log, loaded = store.folder / "ui.log", _shape(project.root)
        tell(concealed(f"Starting Dagster. Its log is {log}."))
        with plain_path(dagster_home(store)) as home, _dagster_dev(store, home, port, log) as process:
            ready = False
            while not stop.wait(WATCH_SECONDS if ready else 0.5):
                if process.poll() is not None:
                    last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
                    raise DqError(f"Dagster stopped by itself. {log} ends:\n{last_lines}")
                if not ready:
                    if ready := _ask(url, "{ version }"):
                        tell(f"The UI is at {url}, with sensors running. Ctrl-C stops it.")
                elif (shape := _shape(project.root)) != loaded:
                    tell("The project has changed. Loading it again.")
                    # Dagster answers when it has loaded, and a signal must not wait for that.
                    threading.Thread(target=_ask, args=(url, _RELOAD, None), daemon=True).start()
                    loaded = shape
        take_stock(instance, store)


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise DqError(f"Port {port} cannot be used: {cause}. Choose another with `dq ui --port`.") from None


@contextmanager
def _only_daemon(store: Store) -> Iterator[None]:
    try:
        lock = FileLock(store.folder / "locks" / ".ui").acquire(timeout=0)
    except Timeout:
        raise DqError("`dq ui` is already running on this project. A second would launch every run twice.") from None
    with lock:
        yield


@contextmanager
def _dagster_dev(store: Store, home: Path, port: int, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    workspace = store.folder / "ui" / "workspace.yaml"
    module = {"module_name": "dq_assets.definitions", "location_name": LOCATION}
    write_if_changed(workspace, json.dumps({"load_from": [{"python_module": module}]}).encode())
    settings = {"DQ_PROJECT": str(store.project.root), "DAGSTER_HOME": str(home)}
    settings |= {"DAGSTER_DISABLE_TELEMETRY": "1"}
    command = ["dagster", "dev", "-w", workspace.name, "-h", HOST, "-p", str(port)]
    log.write_bytes(b"")
    # Dagster appends, so that an erasure can empty the log meanwhile.
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *command],
            cwd=workspace.parent,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    # If this process is killed outright, the guard's input closes and it stops Dagster.
    script = ["sh", "-c", 'read _; kill -s INT "$0"', str(process.pid)]
    guard = subprocess.Popen(script, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        yield process
    finally:
        guard.kill()
        guard.communicate()
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        # Runs outlive Dagster's own shutdown. Killing one is safe, and the next start finishes its work.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _ask(url: str, query: str, seconds: float | None = 2) -> bool:
    try:
        return httpx.post(f"{url}/graphql", json={"query": query}, timeout=seconds, trust_env=False).is_success
    except httpx.HTTPError:
        return False


def _shape(root: Path) -> Any:
    """All that the definitions are built from."""
    try:
        project = Project.load(root)
        with Store.open(project) as store:
            dbt = DbtProject(store)
            feeds = [Feed.load(store, contract) for contract in project.feeds.values()]
            return feeds, project.broken, dbt.exists and dbt.digest()
    except (DqError, OSError) as error:
        return str(error)
