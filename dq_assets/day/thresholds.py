"""The day checks that need no baseline: `not_empty`, `quarantine_rate` and `freshness`."""

from dataclasses import replace
from datetime import datetime

from dq_assets.contract import Contract
from dq_assets.findings import Finding, failed, passed, plural, portion, skipped

# Fewer failing rows than this say nothing about the rest of a small day.
MIN_FAILING = 5


def not_empty(contract: Contract, delivered: int, duplicates: int) -> Finding:
    new = delivered - duplicates
    if new:
        return passed("not_empty", f"{plural(delivered, 'row')} came, {new:,} of them new.", rows=new)
    seen = f"All {plural(delivered, 'row')} were delivered before" if delivered else "No rows were delivered"
    if contract.delivery.allow_empty:
        return passed("not_empty", f"{seen}, which the contract allows.", rows=0)
    advice = "Ask for the day's rows, or set `delivery.allow_empty: true` if quiet days are normal."
    return failed("not_empty", f"{seen}; at least one new row was expected. {advice}", rows=0)


def quarantine_rate(contract: Contract, failing: int, rows: int) -> Finding:
    limit = contract.max_quarantine_rate
    seen = f"{portion(failing, rows)} failed a rule; the limit is {limit * 100:g}%"
    evidence = {"observed": failing / rows, "upper": limit}
    if failing == rows or (failing / rows > limit and failing >= MIN_FAILING):
        advice = (
            "The cause may have touched the other rows too. Ask for the day again, or release it if they are sound."
        )
        if failing == rows:
            seen, advice = f"All {plural(rows, 'row')} failed a rule", "Ask for the day again, or mend the contract."
        return failed("quarantine_rate", f"{seen}. {advice}", **evidence)
    few = f", from {MIN_FAILING} rows up" if failing / rows > limit else ""
    return passed("quarantine_rate", f"{seen}{few}.", **evidence)


def freshness(contract: Contract, newest: datetime | None, any_pass: bool, as_of: datetime) -> Finding:
    assert contract.freshness
    name, limit = contract.freshness.column, contract.freshness.max_age_hours
    if not any_pass:
        return skipped("freshness", "No row passes its rules, so there is no newest value.")
    if newest is None:
        return failed("freshness", f"No passing row has a {name}, so the day's age is unknown. Ask the producer why.")
    # By timestamps, because subtracting within one zone ignores a change of the clocks.
    age = (as_of.timestamp() - newest.timestamp()) / 3600
    when, then = (f"{moment.astimezone(contract.zone):%Y-%m-%d %H:%M %Z}" for moment in (newest, as_of))
    seen = f"The newest {name} is {when}, {max(age, 0):,.1f} hours old at {then}; the limit is {limit:g}."
    if age > limit:
        advice = "This may be an earlier day's data sent again. Ask for the current file."
        finding = failed("freshness", f"{seen} {advice}", observed=round(age, 2), upper=limit)
    else:
        finding = passed("freshness", seen, observed=round(age, 2), upper=limit)
    return replace(finding, redacted=finding.message.replace(f"{when}, ", "", 1))
