import os
import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from dq_assets.pipeline import repair
from dq_assets.report import render_report
from tests.lab import ORDERS, day, orders

MARKUP = "<script>document.title='run'</script><img src=x>{{ 7*7 }}"


@pytest.fixture(scope="module")
def pages(new_lab):
    lab = new_lab()
    lab.contract("name: stock\ncolumns: {id: integer}", feed="stock")
    lab.contract(ORDERS.replace("volume: none", "shares: [status]"))
    for number in (1, 2, 3, 4, 6):
        lab.deliver(
            number, [*orders(*range(number * 100, number * 100 + 30)), f"{number},{MARKUP},1"], claim=31 + (number > 3)
        )
    lab.run()
    with lab.gate() as gate:
        repair.release(gate, day(4), "<b>recounted</b>", who="on-call")
        now = datetime(2026, 3, 9, tzinfo=UTC)
        return {values: render_report(gate.store, ["orders", "stock"], now, values) for values in (True, False)}


def test_the_page_has_each_day_and_needs_nothing_else(pages):
    page = pages[True]
    states = re.findall(r'<a class="(\w+)" href="#orders-2026-03-0\d"', page)
    assert states == ["quarantine"] * 3 + ["released", "missing", "held"]
    assert "on-call: “&lt;b&gt;recounted&lt;/b&gt;”" in page
    assert "5 open" in page
    assert "1 day overdue, from 2026-03-07" in page
    assert "Nothing has landed at <code>landing/stock/" in page
    assert not re.search(r"<script|<img|<link|https?://", page)
    assert "document.title" in page
    assert "document.title" not in pages[False]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_a_browser_shows_a_producers_markup_as_text(pages, tmp_path):
    (tmp_path / "report.html").write_text(pages[True], encoding="utf-8")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-sync"]
    flags += [
        "disable-component-update",
        f"user-data-dir={tmp_path / 'profile'}",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]
    command = ["chromium", *(f"--{flag}" for flag in flags), "--dump-dom", (tmp_path / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>id=my [1] project: data quality</title>" in dom
    assert "<td>&lt;script&gt;document.title='run'&lt;/script&gt;&lt;img src=x&gt;{{ 7*7 }}</td>" in dom
    assert dom.count("<svg") == 2
