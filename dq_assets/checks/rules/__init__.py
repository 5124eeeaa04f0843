"""Rules, which judge a row. Each file declares one, and is found by being here."""
