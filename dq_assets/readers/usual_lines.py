"""Lines that are no rows, and that a producer may put in every file. `delivery.ignore_lines` names their kinds."""

from collections.abc import Iterable

from dq_assets.engines import sql
from dq_assets.readers.averages import AVERAGE, GROUP_AVERAGE, MAY_BE_AVERAGE
from dq_assets.readers.balance_sums import ADDS_UP
from dq_assets.readers.balances import BALANCE
from dq_assets.readers.decoration import RULER
from dq_assets.readers.first_total import FIRST_TOTAL, FIRST_UNLABELLED
from dq_assets.readers.headings import HEADING
from dq_assets.readers.rollups import HEAD, MARGIN, ROLLUP
from dq_assets.readers.second_header import SECOND_HEADER
from dq_assets.readers.totals import SUBTOTAL
from dq_assets.readers.units_row import UNITS

REASONS = {
    "headers": [SECOND_HEADER, UNITS, RULER],
    "first_total": [FIRST_TOTAL, FIRST_UNLABELLED],
    "subtotals": [ROLLUP, MARGIN, HEAD, SUBTOTAL],
    "balances": [BALANCE, ADDS_UP],
    "averages": [AVERAGE, GROUP_AVERAGE, MAY_BE_AVERAGE],
    "headings": [HEADING],
}
# Such a line may be a row, or say what no row does. Only a person declares its kind.
IN_DOUBT = [ADDS_UP, HEAD, GROUP_AVERAGE, MAY_BE_AVERAGE, HEADING]


def are_of(kinds: Iterable[str]) -> str:
    """A SQL condition for them."""
    return f"_malformed IN ({sql.texts(reason for kind in kinds for reason in REASONS[kind])})"
