"""`duplicate_rate`: whether far more rows came twice than usually do."""

from math import sqrt

from dq_assets.day.baseline import FIRST_DAYS, Baseline, enough, too_young
from dq_assets.day.profile import Profile
from dq_assets.day.usual import Usual
from dq_assets.findings import Finding, passed, portion, warned

# Duplicates per deduplicated row. Retries come in bursts, and a small one is not worth anyone's time.
LEAST_RISE = 0.03


def judge_duplicates(baseline: Baseline, profile: Profile) -> Finding:
    days = baseline.peers(baseline.current)
    if not enough(days, FIRST_DAYS):
        return too_young("duplicate_rate", days, FIRST_DAYS)
    usual = Usual.of([past.profile.duplicates / past.profile.rows for past in days])
    high = usual.high * profile.rows
    # Twice the usual, but never so much that a whole second copy of the day would pass.
    most = high + max(min(high, profile.rows / 2), LEAST_RISE * profile.rows, 4 * sqrt(high + 1))
    delivered, expected = profile.rows + profile.duplicates, usual.median / (1 + usual.median)
    seen = f"{portion(profile.duplicates, delivered)} are duplicates; about {expected:.1%} is usual."
    evidence = {
        "observed": round(profile.duplicates / delivered, 4),
        "expected": round(expected, 4),
        "upper": round(most / (most + profile.rows), 4),
    }
    if profile.duplicates <= most:
        return passed("duplicate_rate", seen, **evidence)
    advice = "The copies are set aside. Ask the producer whether a file was sent twice."
    return warned("duplicate_rate", f"{seen} {advice}", **evidence)
