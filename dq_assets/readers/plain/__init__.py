"""The short path, for plain lines with plain values.

A line is plain if a count of its delimiters and quotes, made apart from DuckDB, shows that it is one whole record.
DuckDB's own parser splits those lines, and types their values as it loads them. Every other line, and every row with
a value that needs care, goes the careful way. The two kinds of row meet again in one view, so all that follows sees
the same rows whichever way they came.
"""
