"""Contracts and histories for the day checks, made of numbers alone."""

from collections.abc import Callable
from datetime import date, timedelta

from dq_assets.checks import compare
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.verdict import apply_policy
from dq_assets.contract import Contract

# A Wednesday, with no holiday in the eight weeks before it in the calendars that the tests name.
DAY = date(2026, 4, 22)
COLUMNS = {"id": "string", "shop": "string", "amount": "number", "at": "datetime", "loaded": "datetime"}


def contract(**keys):
    return Contract.model_validate({"name": "orders", "columns": COLUMNS, "deduplicate": {"key": "id"}} | keys)


def history(profile: Profile | Callable[[date], Profile], days=28, before=DAY):
    dates = [before - timedelta(back) for back in range(days, 0, -1)]
    return [PastDay(day, profile(day) if callable(profile) else profile) for day in dates]


def findings(feed, profile, past, day=DAY):
    return apply_policy(feed, compare(feed, day, profile, past), "Not a day check.")


def finding(check, feed, profile, past, day=DAY):
    return next(found for found in findings(feed, profile, past, day) if found.check == check).with_values()


def result(check, feed, profile, past, day=DAY):
    """passed, skipped, warn or hold."""
    found = finding(check, feed, profile, past, day)
    return found.action if found.outcome == "failed" else found.outcome


def unattended(feed, profiles, past=()):
    """The days that are held when these come in order."""
    past = list(past)
    for day, profile in profiles.items():
        held = any(found.holds for found in findings(feed, profile, past, day))
        past.append(PastDay(day, profile, "held" if held else "accepted"))
    return [each.day for each in past if each.standing == "held"]


def days_from(first, count):
    return [first + timedelta(index) for index in range(count)]
