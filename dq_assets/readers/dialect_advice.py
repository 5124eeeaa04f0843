"""What to say about a delimited file that is not written in the contract's dialect. Each message names the setting."""

import csv
from dataclasses import replace
from itertools import islice

from dq_assets.contract.delivery import Delivery
from dq_assets.engines import sql
from dq_assets.readers.backslashes import MOST_VALUES, escapes_in, has_two_readings, outside_quotes
from dq_assets.readers.dialect import Dialect
from dq_assets.readers.header import Layout, find_layout, unnamed_record_type
from dq_assets.readers.names import Names
from dq_assets.readers.sniff import SNIFFED_LINES, as_yaml, sniff
from dq_assets.readers.table import Part
from dq_assets.readers.text import Text

_ESCAPE, _NO_QUOTE = as_yaml("escape", "\\"), as_yaml("quote", "none")
_QUOTE = as_yaml("quote", '"')
_IF_TEXT = f"If the backslashes are text, set {as_yaml('escape', 'none')}."
_IF_ESCAPED = f" If the producer writes a backslash before a quote or delimiter in a value, set {_ESCAPE}."
_IF_UNQUOTED = f" If the producer puts no quotes around fields, set {_NO_QUOTE}."


def misquoted(record: str, layout: Layout) -> str:
    """Why a record of one line, whose quotes are out of place, is malformed."""
    reason = "A quoted field has a quote that is not doubled, or text after its closing quote."
    if _reads_with_escape(record, layout):
        return reason + _IF_ESCAPED
    return reason + (_IF_UNQUOTED if record.count(layout.delimiter) == len(layout.header) - 1 else "")


def unclosed(line: int, how: str, lines: list[str], dialect: Dialect) -> str:
    if dialect.quote is None:
        return f"has a record on line {line:,} whose last line end is escaped. Ask for the file again."
    escaped = dialect.escape is None and any("\\" + dialect.quote in text for text in lines)
    return (
        f"has a quote in the record on line {line:,} that is not closed{how}, so the records after it cannot be told"
        f" apart.{_IF_ESCAPED if escaped else _IF_UNQUOTED} Otherwise ask for the file again, with quotes inside"
        " values doubled."
    )


def swallowed(line: int, count: int) -> str:
    return (
        f"has a quote on line {line:,} that is closed on line {line + count - 1:,}, which would make one record of"
        f" {count:,} lines that look like rows.{_IF_UNQUOTED} If its values do span lines like that, set {_QUOTE}."
    )


def advice_for_ragged(head: list[str], layout: Layout) -> str:
    """SQL over `text` for the setting that may explain a record with the wrong number of fields."""
    dialect, width = layout.dialect, len(layout.header)
    # With `||` between them, a header split at each bar has names in every other place only.
    if width > 2 and not any(layout.header[1::2]) and all(layout.header[::2]):
        longer = as_yaml("delimiter", 2 * dialect.delimiter)
        return sql.text(f" If the delimiter is written twice, set {longer}.")
    if kind := unnamed_record_type(head, layout):
        remedy = "set `delivery.preamble` and `delivery.footer`" if layout.line else "add a first column for it"
        return sql.text(f" If {kind} is a record type, {remedy}.")
    rows = [line for line in head[layout.skip :] if line.strip()]
    if rows and all(line.count(dialect.delimiter) != width - 1 for line in rows) and layout.skip == 0:
        found = sniff(head).get("delimiter", dialect.delimiter)
        if found != dialect.delimiter:
            return sql.text(f" The fields seem to need {as_yaml('delimiter', found)}.")
    cases = {}
    if dialect.escape is None:
        cases = dict.fromkeys(["\\" + dialect.delimiter, "\\" + (dialect.quote or '"'), "\\\n"], _IF_ESCAPED)
    if dialect.quote != "'":
        single = as_yaml("quote", "'")
        cases[dialect.delimiter + "'"] = f" If the producer puts single quotes around fields, set {single}."
    whens = (f"WHEN contains(text || chr(10), {sql.text(sign)}) THEN {sql.text(say)}" for sign, say in cases.items())
    return f"CASE {' '.join(whens)} ELSE '' END" if cases else "''"


def settings_for_header(head: list[str], names: Names, delivery: Delivery) -> str | None:
    """The settings under which the header has the contract's columns, if there are any."""
    found = sniff(head)
    layout = find_layout(head, names, Delivery.model_validate(found))
    if layout is None or (loaded := names.loaded(names.match(layout.header))).missing or loaded.repeated:
        return None
    now = find_layout(head, names, delivery)
    current = {"delimiter": now and now.delimiter, "quote": delivery.quote or '"', "escape": delivery.escape}
    changed = [as_yaml(key, value) for key, value in ({"quote": '"'} | found).items() if value != current[key]]
    return " and ".join(changed) or None


def hold_for_escapes(part: Part, layout: Layout, text: Text) -> str | None:
    """Why a file is held whose values would be published with backslashes that seem to be escapes."""
    delivery, values = part.contract.delivery, _with_backslashes(part)
    if not values or delivery.escape == "none":
        return None
    escaped, line = escapes_in(values, layout.delimiter), min(values.values())
    if delivery.escape:
        return _unquoted_escapes(layout.dialect, text)
    broken = part.connection.execute(
        f"SELECT _line, _text FROM {part.table} WHERE {part.rows} AND ends_with(_malformed, {sql.text(_IF_ESCAPED)})"
        " ORDER BY _line LIMIT 20"
    ).fetchall()
    # Where one record needs `escape`, the backslashes of the others are escapes too.
    if needs := next((at for at, record in broken if _reads_with_escape(record, layout)), None):
        return (
            f"has a backslash before a quote or delimiter on line {needs:,}, so the backslashes in its other rows may"
            f" be no part of their values. Set {_ESCAPE}, or ask for the file with quotes inside values doubled."
            f" {_IF_TEXT}"
        )
    if not escaped:
        return None
    unquoted = f" and {_NO_QUOTE}" if sniff(text.head(SNIFFED_LINES)).get("quote") == "none" else ""
    null = ", or list `\\N` in `delivery.null_values`" if escaped == {"N"} else ""
    return (
        f"has backslashes, first on line {line:,}, and each is an escape such as `\\N`, `\\t` or `\\\\`, which a"
        f" database's export writes. To read them so, set {_ESCAPE}{unquoted}{null}. {_IF_TEXT}"
    )


def _unquoted_escapes(dialect: Dialect, text: Text) -> str | None:
    """A doubled backslash has been read by now, so only the file's own lines show what is in doubt."""
    if dialect.escape != "\\" or dialect.quote is None or dialect.unquoted_escapes is not None:
        return None
    fields = list(islice(outside_quotes(text.lines(), dialect.quote, dialect.delimiter), MOST_VALUES))
    if not has_two_readings([field for _, field in fields], dialect.delimiter):
        return None
    line = next(number for number, field in fields if has_two_readings([field], dialect.delimiter))
    return (
        f"has the likes of `\\n`, `\\t` or `\\\\` outside quotes, first on line {line:,}. If they are escapes,"
        " set `delivery.unquoted_escapes: true`. If they are text, as Spark writes them, set it to `false`."
    )


def _with_backslashes(part: Part) -> dict[str, int]:
    """The first values of text that have a backslash, each with its first line. In another type they would fail."""
    columns = enumerate(part.contract.columns.values())
    if not (cells := [f"c{at}" for at, column in columns if column.kind in ("string", "json") and not column.allowed]):
        return {}
    nulls = sql.texts(["", *part.contract.delivery.null_values])
    found = part.connection.execute(f"""
        SELECT value, min(_line) FROM (
            SELECT _line, unnest([{", ".join(cells)}]) AS value FROM {part.table}
            WHERE {part.rows} AND contains(concat({", ".join(cells)}), '\\')
        ) WHERE contains(value, '\\') AND value NOT IN ({nulls}) GROUP BY 1 ORDER BY 2, 1 LIMIT {MOST_VALUES}
    """)
    return dict(found.fetchall())


def _reads_with_escape(record: str, layout: Layout) -> bool:
    if layout.dialect.escape or "\\" not in record or "\\" in layout.delimiter or layout.dialect.quote == "\\":
        return False
    try:
        return [len(row) for row in replace(layout.dialect, escape="\\").read([record])] == [len(layout.header)]
    except csv.Error:
        return False
