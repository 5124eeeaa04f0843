"""One self-contained HTML page: what needs a person, and then each feed's days, charts and decisions."""

from dq_assets.report.page import render_report

__all__ = ["render_report"]
