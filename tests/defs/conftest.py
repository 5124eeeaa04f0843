import pytest

from tests.defs.shop import Shop


def pytest_itemcollected(item):
    """pytest resets the filters that `dq_assets.defs` sets."""
    for kind in ("dagster.PreviewWarning", "dagster.BetaWarning", "DeprecationWarning:dagster_dbt.asset_utils"):
        item.add_marker(pytest.mark.filterwarnings(f"ignore::{kind}"))


@pytest.fixture(scope="module", autouse=True)
def own_dagster():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DAGSTER_HOME", raising=False)
        patch.delenv("DQ_PROJECT", raising=False)
        patch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
        patch.setenv("DBT_SEND_ANONYMOUS_USAGE_STATS", "false")
        yield


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "a shop")
