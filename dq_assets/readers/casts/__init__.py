"""Casts: SQL that turns delivered text into the contract's types, and gives NULL where it cannot."""

from dq_assets.readers.casts.columns import Cast, casts_for

__all__ = ["Cast", "casts_for"]
