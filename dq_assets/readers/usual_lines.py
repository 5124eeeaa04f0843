"""Lines that are no rows, and that a producer may put in every file. `delivery.ignore_lines` names their kinds."""

from collections.abc import Iterable

from dq_assets.engines import sql
from dq_assets.readers.balance_sums import ADDS_UP
from dq_assets.readers.balances import BALANCE
from dq_assets.readers.decoration import RULER
from dq_assets.readers.first_total import FIRST_TOTAL, FIRST_UNLABELLED
from dq_assets.readers.rollups import MARGIN, ROLLUP
from dq_assets.readers.second_header import SECOND_HEADER
from dq_assets.readers.totals import SUBTOTAL
from dq_assets.readers.units_row import UNITS

REASONS = {
    "headers": [SECOND_HEADER, UNITS, RULER],
    "first_total": [FIRST_TOTAL, FIRST_UNLABELLED],
    "subtotals": [ROLLUP, MARGIN, SUBTOTAL],
    "balances": [BALANCE, ADDS_UP],
}


def are_of(kinds: Iterable[str]) -> str:
    """A SQL condition for them."""
    return f"_malformed IN ({sql.texts(reason for kind in kinds for reason in REASONS[kind])})"
