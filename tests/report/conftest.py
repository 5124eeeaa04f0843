import pytest

from tests.report.fleet import build


@pytest.fixture(scope="session")
def fleet(new_lab):
    return build(new_lab())
