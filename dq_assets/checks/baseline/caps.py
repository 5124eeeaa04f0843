"""Noticing an export that stops at a limit of rows."""

import re
from statistics import median

from dq_assets.checks.baseline.days import FIRST_DAYS, NEW_NORMALS, Baseline
from dq_assets.checks.baseline.profile import Profile
from dq_assets.findings import Finding, failed, warned

# Limits that a person might choose, from 500 up, and a sheet's rows in old and new Excel, with or without a header.
_CHOSEN = re.compile(r"500|[125]0{3,}|250{2,}|9{3,}")
_SHEETS = {65_535, 65_536, 1_048_575, 1_048_576}
FULL = 0.97


def at_a_cap(baseline: Baseline, profile: Profile) -> Finding | None:
    """Where one such day may be chance, it warns, and the second holds."""
    rows = _delivered(profile)
    if not (rows in _SHEETS or _CHOSEN.fullmatch(str(rows))):
        return None
    sizes = [(_delivered(past.profile), past) for past in baseline.days]
    lower, same = {size for size, _ in sizes if size < rows}, [past for size, past in sizes if size == rows]
    if len(lower) < FIRST_DAYS or max(size for size, _ in sizes) > rows or 2 * len(same) > len(sizes):
        return None
    # Where nearly all of 500 meters report each day, 500 is the whole.
    if median(size for size, _ in sizes if size < rows) >= FULL * rows:
        return None
    if any(past.standing in NEW_NORMALS for past in same):
        return None
    again = f", as {same[-1].day} had" if same else ""
    seen = f"The day has exactly {rows:,} rows{again}, and no recent day has had more."
    advice = "Ask the producer whether the export stops at that number."
    # A producer whose sizes are all round may have chosen this one too. A table may rightly stay at its size.
    grew_into_it = median(size for size, _ in sizes[-FIRST_DAYS:]) >= FULL * rows
    no_chance = rows >= 1_000 and not grew_into_it and 2 * sum(size % 5 == 0 for size in lower) < len(lower)
    if rows in _SHEETS or ((same or no_chance) and not baseline.contract.of_snapshots):
        return failed("volume", f"{seen} {advice} {baseline.if_real}", observed=rows)
    return warned("volume", f"{seen} {advice}", observed=rows)


def _delivered(profile: Profile) -> int:
    return profile.rows + profile.duplicates + profile.erased
