"""Lines that give the average, the least or the like of other rows, as below a sheet or in a pivot table of means.

The lines that are labelled alike are judged together, each against the rows that have its other cells.
"""

import re
from itertools import chain, pairwise

from dq_assets.readers.average_labels import GRADES, MEAN, OF_ALL, has_label, meaning, names_a_mean
from dq_assets.readers.average_lines import Family, Layout, Line, Summaries
from dq_assets.readers.first_total import is_label_of_all
from dq_assets.readers.rollups import is_worth_a_search
from dq_assets.readers.spelling import matches
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Top, tidied
from dq_assets.readers.total_labels import NULLS
from dq_assets.readers.totals import MENTION, TextsAt

_ADVICE = (
    "To leave such lines out, set `delivery.ignore_lines: [averages]`. If they are data, give the column of the label a"
    " `pattern`, even `.*`."
)
AVERAGE = f"The line is an average or another statistic of the file's rows. {_ADVICE}"
GROUP_AVERAGE = f"The line seems to be an average of the other rows of its group. {_ADVICE}"
MAY_BE_AVERAGE = f"The line's label and numbers suggest an average of the file's rows, perhaps weighted. {_ADVICE}"
# So many lines at the file's end may be statistics, totals and notes.
CLOSING_LINES = 12
# One number lies among others by chance. So many do not, under the same label.
LEAST_AMONG = 4


def set_averages_aside(part: Part, texts_at: TextsAt, top: Top) -> Top:
    """Mark such lines as malformed, and give the first rows without them."""
    nulls = [*part.contract.delivery.null_values, *NULLS]
    if len(top.rows) < 3 or not (last := part.last_record()):
        return top
    first, closing = [*top.in_contracts_order(nulls).values()], tidied(last[1], nulls)
    if all(first[0]) and all(closing) and not has_label({*chain(*first, closing)}):
        return top
    layout, ends = Layout(part, first, closing), [first[0], closing]
    if not (layout.figures and layout.labels):
        return top
    if sum(map(bool, closing)) == 1 or (has_label(closing) and not layout.has_an_id(closing)):
        ends += [tidied(cells, nulls) for _, cells in part.records_between(last[0] - CLOSING_LINES, last[0])]
    ends = [cells for cells in ends if not layout.has_an_id(cells)]
    # Among rows with ids of their own, only an average at one end of the file suggests that there are more.
    is_searched = any(map(names_a_mean, chain(*ends)))
    is_searched = is_searched or is_worth_a_search(part, layout.names, first, closing)
    if not (layout.unlabelled or any(map(has_label, [*ends, *first] if is_searched else ends))):
        return top
    searched = "true" if is_searched else f"_line = {min(top.rows)} OR _line > {last[0] - CLOSING_LINES}"
    if found := _averages(part, Summaries(layout, searched), min(top.rows)):
        part.set_malformed(found, texts_at(found))
    return top.without(found)


def _averages(part: Part, summaries: Summaries, first_line: int) -> dict[int, str]:
    """By line, why each is one."""
    judged = [(family.lines, _reason(part, family, summaries.has_erased)) for family in summaries.families()]
    statistics = {lines[0].kind.statistic for lines, reason in judged if reason or _has_a_sum(lines)}
    has_groups, found = any(reason == GROUP_AVERAGE for _, reason in judged), dict[int, str]()
    for lines, reason in judged:
        if has_groups and lines[0].kind.statistic == OF_ALL and _are_among(lines):
            reason = GROUP_AVERAGE
        if reason and (len(statistics) > 1 or not lines[0].is_minor):
            found |= dict.fromkeys((line.number for line in lines), reason)
    # A formula below one that is right may cover too few rows. Below the file's first line, `Max` may be its first row.
    later = (run for run in summaries.runs if run and run[0].number != first_line)
    for above, line in chain.from_iterable(map(pairwise, later)):
        if above.number in found and line.is_minor and not line.group:
            found.setdefault(line.number, MAY_BE_AVERAGE)
    return found


def _reason(part: Part, family: Family, has_erased: bool) -> str | None:
    lines, (statistic, label, _) = family.lines, family.lines[0].kind
    columns, is_generic = [column for line in lines for column in line.columns], statistic == OF_ALL
    if is_generic and _has_a_sum(lines):
        return None
    if label is not None and (lines[1:] or statistic == MEAN) and part.count(matches(f"c{label}", GRADES)):
        return None
    if _are_exact(lines) or (has_erased and (not is_generic or all(column.is_among for column in columns))):
        return GROUP_AVERAGE if is_generic and lines[1:] else AVERAGE
    if not (family.is_for_every_group and _are_among(lines) and all(_is_plain(part, line) for line in lines)):
        return None
    if lines[1:]:
        return GROUP_AVERAGE if sum(column.is_among for column in columns) >= LEAST_AMONG else None
    # A lone `Total` that does not add up has a message of its own.
    is_named = label is not None and not re.search(MENTION, lines[0].label)
    is_extreme = any(column.equals("min") != column.equals("max") for column in columns)
    has_decimals = any(column.is_among and column.number % 1 for column in columns)
    return MAY_BE_AVERAGE if is_named and has_decimals and _size(lines) >= 3 and not is_extreme else None


def _are_exact(lines: list[Line]) -> bool:
    """The less a label says, the more rows it takes."""
    columns, (statistic, label, _) = [column for line in lines for column in line.columns], lines[0].kind
    least = 4 if label is None else 3 if statistic == OF_ALL and not lines[1:] else 2
    is_telling = _size(lines) >= least and (lines[0].is_minor or any(column.is_telling for column in columns))
    return is_telling and all(column.equals(statistic) for column in columns)


def _are_among(lines: list[Line]) -> bool:
    """Whether they could be means with weights that the file does not have."""
    return all(
        all(column.is_possible and not column.is_a_sum for column in line.columns)
        and any(column.is_among or column.equals(MEAN) for column in line.columns)
        for line in lines
    )


def _is_plain(part: Part, line: Line) -> bool:
    """`All Saints` is a name, and `Media` is not only Italian."""
    if (at := line.kind.label) is None or at in line.kind.keys:
        return True
    is_a_mean = meaning(line.label) == (MEAN, "") and line.label.lower() != "media"
    return is_a_mean or is_label_of_all(line.label, [*part.contract.columns][at])


def _has_a_sum(lines: list[Line]) -> bool:
    return any(column.is_a_sum for line in lines for column in line.columns)


def _size(lines: list[Line]) -> float:
    return max(column.statistics["count"] for line in lines for column in line.columns)
