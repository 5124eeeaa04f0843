"""Where each day stands, and what a person should do next. Nothing here changes anything."""
