"""Judging a day against its baseline. These checks take numbers, and need no database."""
