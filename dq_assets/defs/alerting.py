"""The sensor that raises overdue days, which no run would, and tries unsent alerts again."""

from pathlib import Path

import dagster as dg

from dq_assets.destinations import alerts
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.project import Project


def alert_sensor(root: Path) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
    def dq_alert_sensor() -> dg.SkipReason:
        """Alerts on overdue days, and sends what a channel has not yet taken. It launches no runs."""
        try:
            with Store.open(Project.load(root)) as store:
                unsent = alerts.announce(store)
        except DqError as error:
            return dg.SkipReason(str(error))
        return dg.SkipReason(" ".join(unsent) or "Every alert is sent.")

    return dq_alert_sensor
