"""The steps that `gate.py` puts in order. Each joins the layers below: delivery, rows, day and store."""
