"""The two ways in which a run fails on purpose, and telling them apart afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from dq_assets.defs import links, metadata
from dq_assets.defs.feed import Feed
from dq_assets.errors import DqError
from dq_assets.findings import DayReport
from dq_assets.status.advice import next_steps

DAYS_NAMED = 20
# On a run that a server failed, and that is worth trying again.
UNAVAILABLE_TAG = "dq/unavailable"
_CAUSE = "could not run"


def data_failed(feed: Feed, reports: list[DayReport]) -> dg.Failure:
    """A red day's *View logs* shows a dozen lines of this, and no Markdown. So causes and plain links come first."""
    named = reports[:DAYS_NAMED]
    lines = [line for report in named for line in metadata.why(report)]
    if len(reports) > DAYS_NAMED:
        lines.append(f"And {len(reports) - DAYS_NAMED:,} more: see `dq status {feed.name}`.")
    details: metadata.Metadata = {}
    for report in named:
        day, steps = f"{report.day}: " if reports[1:] else "", next_steps(report)
        details |= {day + step.why: dg.MetadataValue.text(step.command) for step in steps[:1]}
        details |= {day + label: dg.MetadataValue.url(address) for label, address in links.to_repairs(report)}
    if not reports[1:]:
        details |= {label: value for label, value in metadata.of_day(reports[0], feed).items() if label != "repair"}
    return dg.Failure("\n".join(lines), metadata=details, allow_retries=False)


@contextmanager
def clear_failures() -> Iterator[None]:
    """Show a mistake in the set-up as its message, with no chain of exceptions."""
    try:
        yield
    except DqError as error:
        raise dg.Failure(str(error), metadata={_CAUSE: str(error)}) from None


def raise_unless_made(result: dg.ExecuteInProcessResult) -> None:
    """A run that failed only because of its data was made."""
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data is None:
            if failure.error and "Interrupt" in (failure.error.cls_name or ""):
                raise KeyboardInterrupt
            raise RuntimeError(failure.error_display_string)
        if _CAUSE in failure.user_failure_data.metadata:
            raise DqError(failure.user_failure_data.description)
    if not result.success and not result.get_step_failure_events():
        raise DqError(f"Dagster stopped the run {result.run_id} before its end. Run the command again.")
