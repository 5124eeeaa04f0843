"""One self-contained HTML page: verdicts, volume, shares, quarantine and each day's findings."""

from dq_assets.report.page import render_report

__all__ = ["render_report"]
