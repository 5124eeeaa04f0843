"""`retention_days`: removing the rows and the archived files of days that are too old.

What must outlive them is written first. Then one commit expires the days, and any command can delete their files.
"""
