"""Reading: a day's files in any format become one table of text, with every record accounted for."""

from dq_assets.delivery.read.files import read_files
from dq_assets.delivery.read.model import Reading, Source

__all__ = ["Reading", "Source", "read_files"]
