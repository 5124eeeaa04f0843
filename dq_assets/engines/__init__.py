"""The SQL engine: its connection, and quoting for the SQL that the gate writes."""
