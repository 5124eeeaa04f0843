"""Lines that can stand anywhere among the rows, in any format."""

from dq_assets.readers.averages import set_averages_aside
from dq_assets.readers.headings import set_headings_aside
from dq_assets.readers.rollups import set_rollup_aside
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Top
from dq_assets.readers.totals import TextsAt


def set_aside_among_rows(part: Part, texts_at: TextsAt, top: Top) -> Top:
    """Headings and averages go first, since they would spoil the sums. Gives the first rows without them."""
    top = set_headings_aside(part, texts_at, top)
    top = set_averages_aside(part, texts_at, top)
    set_rollup_aside(part, texts_at, top)
    return top
