"""The steps of assessing a day. Each takes relations and returns them, and none writes anything that lasts."""
