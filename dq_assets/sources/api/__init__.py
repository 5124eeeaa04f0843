"""Feeds that are a paged HTTP API: landing a day of one as JSON Lines with a manifest."""

from dq_assets.sources.api.pull import pull_day
from dq_assets.sources.api.state import Pulled
from dq_assets.sources.api.status import lasting

__all__ = ["Pulled", "lasting", "pull_day"]
