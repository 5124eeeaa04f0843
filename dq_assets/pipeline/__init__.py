"""The flows, in order. Start with `gate.py` for a delivery, and with `repair.py` for a release."""
