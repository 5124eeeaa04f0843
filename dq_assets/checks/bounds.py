"""What rules with a lower and an upper bound share."""

from typing import Any

from dq_assets.checks.check import CONSUMERS, PRODUCER, SAFE, Effect


def between(low: object, high: object) -> str | None:
    if low is None:
        return None if high is None else f"at most {high}"
    return f"at least {low}" if high is None else f"from {low} to {high}"


def outside(value: str, low: object, high: object) -> str:
    return " OR ".join(f"{value} {sign} {bound}" for sign, bound in [("<", low), (">", high)] if bound is not None)


def moved(before: Any, after: Any, lower: bool) -> Effect:
    if after is None:
        return Effect(CONSUMERS, "Values are no longer bounded on this side.")
    if type(before) is type(after) and (after < before) == lower:
        return Effect(SAFE, "Consumers: values beyond the old bound may appear.")
    return Effect(PRODUCER, "Values beyond the new bound fail.")
