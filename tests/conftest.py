import os

import pytest

from tests.lab import Lab
from tests.parcels import producing
from tests.scale.servers import Servers
from tests.sftp_server import USER, SftpServer
from tests.web import serving

# No test may reach a real service, or the project of whoever runs the tests.
os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "AWS_EC2_METADATA_DISABLED": "true"}
for name in ("DQ_PROJECT", "DQ_MEMORY_LIMIT", "DQ_USER", "DAGSTER_HOME"):
    os.environ.pop(name, None)

LONGEST = ("test_the_demo_gates", "test_the_mart_has", "test_every_command_runs", "test_promises_hold")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the tests that are marked `slow`, and no others")
    parser.addoption("--scale", action="store_true", help="Start PostgreSQL and SeaweedFS, and keep state there")


def pytest_ignore_collect(collection_path, config):
    """The tests on servers import extras that only `make test-scale` installs."""
    return True if collection_path.name == "scale" and not config.getoption("--scale") else None


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        marks = {mark.name for mark in item.iter_markers()}
        if config.getoption("--scale"):
            return bool(marks & {"storage", "scale"})
        return "scale" not in marks and ("slow" in marks) == config.getoption("--slow")

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    # The longest go first, so that neither worker ends alone with one.
    items[:] = sorted(filter(wanted, items), key=lambda item: not item.name.startswith(LONGEST))


@pytest.fixture(scope="session")
def servers():
    with Servers.started() as running:
        yield running


@pytest.fixture(scope="session")
def new_lab(request, tmp_path_factory):
    """The folder's name has a space and glob characters, and looks like a Hive partition."""

    def make():
        settings = request.getfixturevalue("servers").fresh_settings() if request.config.getoption("--scale") else ""
        return Lab(tmp_path_factory.mktemp("lab") / "id=my [1] project", settings)

    return make


@pytest.fixture
def lab(new_lab):
    return new_lab()


@pytest.fixture(scope="session")
def producer():
    with producing() as keys:
        yield keys


@pytest.fixture
def sftp(tmp_path, monkeypatch):
    """A server that is known to a user whose home folder is new, and has a key that the server takes."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setenv("SFTP_USER", USER)
    with SftpServer.started(tmp_path / "served", tmp_path / "home") as server:
        yield server


@pytest.fixture
def web():
    with serving() as server:
        yield server
