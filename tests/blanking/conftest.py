import pytest

from dq_assets.readers.pgp import Keyring
from tests.blanking.erasing import Desk
from tests.parcels import PASSPHRASE


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(scope="package")
def keyring(producer, tmp_path_factory):
    (key := tmp_path_factory.mktemp("keys") / "ours.asc").write_bytes(
        producer.private["ours"] + producer.private["next"]
    )
    with Keyring([key], [PASSPHRASE]) as keyring:
        yield keyring
