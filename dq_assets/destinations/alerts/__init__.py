"""Telling people: which incidents are new, the words for them, and the channels."""

from dq_assets.destinations.alerts.dispatch import announce, announce_check

__all__ = ["announce", "announce_check"]
