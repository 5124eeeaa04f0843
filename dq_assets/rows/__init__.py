"""The shape of a stored row, and the SQL that shows it in the views under a later contract."""
