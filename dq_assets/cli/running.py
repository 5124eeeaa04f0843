"""`dq run`, `ui` and `demo`."""
