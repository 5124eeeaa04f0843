"""The record: commits in a database, the archive of delivered bytes, and the rows of each attempt."""
