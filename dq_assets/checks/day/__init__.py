"""Checks, which judge a delivery or a day. Each file declares one, and is found by being here."""
