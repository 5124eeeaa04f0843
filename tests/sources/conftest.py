import pytest

from dq_assets import locations
from dq_assets.sources.first_lines import Opener


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a pull would have slept between tries."""
    slept = []
    monkeypatch.setattr("tenacity.nap.time.sleep", slept.append)
    return slept


@pytest.fixture
def opened(monkeypatch):
    names, start_of = [], Opener.start_of
    monkeypatch.setattr(locations, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(
        Opener, "start_of", lambda self, path, *rest: names.append(path.name) or start_of(self, path, *rest)
    )
    return names
