"""Split records to the contract's columns. Both CSV readers and the workbook reader end here, so they agree."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dq_assets.engines import sql
from dq_assets.engines.duck import scalar
from dq_assets.readers.model import Loaded, Unreadable
from dq_assets.readers.names import Match, Names
from dq_assets.readers.table import EMPTY, Part, Select, extra_object

ABOVE_HEADER = "The line looks like a row, but stands above the header."
REPEATS_HEADER = "The line repeats the header, as when files are joined."
UNDECLARED_HEADER = "The line names the columns, but `delivery.header` is false."
OTHER_HEADER = "The line is a header with the columns in another order."
# A joined file's byte-order mark stands before its header, and hides the first name's quotes.
AROUND_NAMES = ' "\ufeff'

# The line; why it is malformed, if only the splitter can know; its text, if it may be malformed; then the fields.
Record = Sequence[str | int | None]


def select_fields(source: str, header: list[str], match: Match, has_header: bool, advice: str = "''") -> Select:
    """`source` has the list `fields`, the record's `text`, and `fault`, which is NULL if it could be split.

    `advice` is SQL for what to add to the reason of a record with the wrong number of fields.
    """
    width = len(header)
    reasons = [
        "WHEN fault IS NOT NULL THEN fault",
        # The first test spares nearly every row the second. DOS programs end a file with \x1a.
        "WHEN CASE WHEN fields[1] >= '!' OR fields[-1] >= '!' THEN false"
        rf" ELSE regexp_full_match(coalesce(array_to_string(fields, ''), ''), '[\s\x1a]*') END THEN '{EMPTY}'",
        f"WHEN len(fields) <> {width} THEN 'The line has ' || len(fields)"
        f" || CASE len(fields) WHEN 1 THEN ' field' ELSE ' fields' END || '; {width} were expected.' || {advice}",
    ]
    named = [i for i, name in enumerate(header) if name.strip()]
    if len(named) > 1:
        reasons.append(_another_header(header, named, REPEATS_HEADER if has_header else UNDECLARED_HEADER))

    def cell(position: int | None) -> str:
        if position is None:
            return "NULL"
        return f"nullif(CASE WHEN reason IS NULL THEN fields[{position + 1}] END, '')"

    extra = extra_positions(match)
    return Select(
        f"(SELECT *, CASE {' '.join(reasons)} END AS reason FROM {source})",
        cells=[cell(position) for position in match.positions],
        malformed="reason",
        text="CASE WHEN reason IS NOT NULL THEN text END",
        extra=_many_extra(extra) if len(extra) > 50 else extra_object({name: cell(at) for name, at in extra.items()}),
    )


def _another_header(header: list[str], named: list[int], reason: str) -> str:
    """SQL's `WHEN … THEN …` for a line with the header's names, in any order and case."""
    own = _in_lower_case(name.strip(AROUND_NAMES) for name in header)
    theirs = f"list_transform(fields, lambda name: lower(trim(name, {sql.text(AROUND_NAMES)})))"
    # The first test spares nearly every row the second.
    return (
        f"WHEN CASE WHEN {may_be_header(header, f'fields[{named[1] + 1}]')}"
        f" THEN list_sort({theirs}) = list_sort({own}) END"
        f" THEN CASE WHEN {theirs} = {own} THEN '{reason}' ELSE '{OTHER_HEADER}' END"
    )


def may_be_header(header: list[str], field: str) -> str:
    """A condition for a line whose `field`, which stands below the header's second name, is one of its names."""
    return f"list_contains({_in_lower_case(name for name in header if name.strip())}, lower({field}))"


def _in_lower_case(names: Iterable[str]) -> str:
    """A SQL list. Python has other rules for some letters, so DuckDB lowers both sides of a comparison."""
    return f"string_split(lower({sql.text(chr(31).join(names))}), chr(31))"


def _many_extra(extra: dict[str, int]) -> str:
    """Slower for each row than an expression a column, but thousands of those take seconds to plan."""
    values = f"list_select(fields, {[position + 1 for position in extra.values()]})"
    pairs = f"map([{sql.texts(extra)}], list_transform({values}, lambda value: nullif(value, '')))"
    return f"CASE WHEN reason IS NULL AND array_to_string({values}, '') <> '' THEN to_json({pairs}) END"


def extra_positions(match: Match) -> dict[str, int]:
    """A distinct key in `_extra` for each position outside the contract."""
    keys: dict[str, int] = {}
    for position, name in sorted((match.extra | dict.fromkeys(match.unnamed, "")).items()):
        keys[name if name and name not in keys else f"{name or 'column'} {position + 1}"] = position
    return keys


def load_records(
    part: Part, records: Iterable[Record], header: list[str], match: Match, delimiter: str, advice: str = "''"
) -> None:
    staged, count = part.stage(records)
    source = (
        f"(SELECT r[1]::BIGINT AS line, r[2] AS fault, r[4:] AS fields,"
        f" coalesce(r[3], array_to_string(r[4:], {sql.text(delimiter)})) AS text FROM {staged})"
    )
    part.append(select_fields(source, header, match, part.contract.delivery.header, advice), "line", count)


def describe(part: Part, names: Names, match: Match) -> Loaded:
    """What is known of a file once its rows are loaded. An unnamed column is extra only if something stands in it."""
    other = f"SELECT min(_line) FROM {part.table} WHERE {part.rows} AND _malformed = '{OTHER_HEADER}'"
    if not part.spotless and (line := scalar(part.connection, other)):
        raise Unreadable(
            f"has a second header on line {line:,}, with the columns in another order, as when files are joined."
            " Ask for each file by itself."
            if part.contract.delivery.header
            else f"has a header on line {line:,}, in another order than the contract's. Set `delivery.header: true`."
        )
    loaded = replace(names.loaded(match), header_rows=int(part.contract.delivery.header))
    unnamed = [f"column {position + 1}" for position in match.unnamed]
    if not unnamed:
        return loaded
    used = part.connection.execute(
        f"SELECT DISTINCT key FROM (SELECT _extra, unnest([{sql.texts(unnamed)}]) AS key FROM {part.table}"
        f" WHERE {part.rows} AND _extra IS NOT NULL) WHERE trim(_extra ->> key) <> ''"
    ).fetchall()
    return replace(loaded, extra=loaded.extra + names.unexpected(name for name in unnamed if (name,) in used))
