"""Finding the commit that `--as-of` means."""

from datetime import UTC, date, datetime, time, timedelta

from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.ledger.store import Store


def history_start(store: Store) -> datetime:
    """The earliest moment whose rows are kept."""
    return datetime.now(UTC) - timedelta(days=store.project.settings.history_days)


def state_at(store: Store, text: str) -> tuple[int, datetime]:
    """Give the last commit at a point in the past, and the moment that is meant.

    The text is a time, a day (which means its end) or a commit's number. Times are in UTC.
    """
    ledger = store.ledger
    if text.isascii() and text.isdigit() and len(text) < len("20260912"):
        if not (commit := ledger.numbered(int(text))):
            raise DqError(f"There is no commit {text}. `dq history` gives each attempt's commit.")
        number, moment = commit.number, commit.at
    else:
        moment = _moment(text)
        number = ledger.last_commit_at(moment)
    if (upgraded := ledger.upgraded_at()) and moment < upgraded:
        raise DqError(f"History begins at {upgraded:%Y-%m-%d %H:%M:%S} UTC, when this project's ledger was upgraded.")
    if number < ledger.last_commit_at(start := history_start(store)):
        kept = plural(store.project.settings.history_days, "day")
        raise DqError(
            f"History is kept for {kept}, since {start:%Y-%m-%d %H:%M} UTC. "
            "To keep more, raise `history_days` in dq.yaml."
        )
    return number, moment


def _moment(text: str) -> datetime:
    try:
        if len(text) <= len("2026-09-12"):
            return datetime.combine(date.fromisoformat(text), time.max, UTC)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise DqError(
            f"--as-of: `{text}` is not a time. Write it like 2026-09-12T06:00, or give a day or a commit's number."
        ) from None
