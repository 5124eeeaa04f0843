"""Feeds that are a paged HTTP API: landing a day of one as JSON Lines with a manifest."""

from dq_assets.sources.api.pager import Pulled
from dq_assets.sources.api.pull import pull_day

__all__ = ["Pulled", "pull_day"]
