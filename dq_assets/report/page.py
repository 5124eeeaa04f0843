"""From the ledger to the page."""

from collections import Counter
from datetime import datetime

import jinja2

from dq_assets.findings import plural
from dq_assets.ledger.store import Store
from dq_assets.report.charts import amount
from dq_assets.report.feed import FeedPage, Room
from dq_assets.report.text import command, name, prose
from dq_assets.status.advice import next_steps
from dq_assets.status.behind import behind, followers
from dq_assets.status.needs import survey


def render_report(store: Store, feeds: list[str], now: datetime, with_values: bool = True, whole: bool = True) -> str:
    """Unless the page is of the `whole` project, it leaves out the troubles of other feeds."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dq_assets.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"n": "{:,}".format, "plural": plural, "amount": amount}
    environment.filters |= {"prose": prose, "command": command, "name": name}
    environment.globals["next_steps"] = next_steps
    found, room = survey(store, feeds, now, whole), Room.among(len(feeds))
    pages = [FeedPage(store, summary, found.needs, room, with_values) for summary in found.feeds]
    pages.sort(key=lambda page: (found.needs.index(page.needs[0]) if page.needs else len(found.needs), page.name))
    lags = {lag.label: lag for lag in behind(store, feeds) if whole or lag.commits}
    return environment.get_template("page.html").render(
        project=store.project.root.name,
        now=now,
        survey=found,
        kinds=Counter(need.kind for need in found.needs),
        feeds={page.name: page for page in pages},
        destinations={
            each.label: lags.get(each.label)
            for each in followers(store)
            if not each.target or any(map(each.target.takes, feeds))
        },
        with_values=with_values,
    )
