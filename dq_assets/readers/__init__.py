"""Reading: a day's files in any format become one table of text, with every record accounted for."""

from dq_assets.readers.files import read_files
from dq_assets.readers.model import Reading, Source

__all__ = ["Reading", "Source", "read_files"]
