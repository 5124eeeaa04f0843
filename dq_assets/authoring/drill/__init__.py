"""Mutation testing for a contract: defects are planted in a copy of an accepted day, and the real gate judges each."""
