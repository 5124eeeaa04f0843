"""Judging rows in SQL: casts, rules, deduplication, and the measurements of a day."""
