"""A day's numbers, the earlier days that it is compared with, and the statistics that checks share."""
