import pytest


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a pull would have slept between tries."""
    slept = []
    monkeypatch.setattr("tenacity.nap.time.sleep", slept.append)
    return slept
