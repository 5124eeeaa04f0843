"""The destinations that `publish` in dq.yaml names: tables in PostgreSQL and Delta that follow the commits.

`edition.py` says what the tables must hold, `publisher.py` brings them level, and a `Writer` does the writing.
"""

from dq_assets.destinations.publish.publisher import Publisher, publish, publishers

__all__ = ["Publisher", "publish", "publishers"]
