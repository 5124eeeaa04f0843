"""`dq erase`: taking rows out of all that is stored, and keeping them out.

The erasure is recorded first, as keyed hashes. Every later step needs only those, so any command can finish it.
"""
