import shutil

import pytest

from tests.browsers import chromium
from tests.report import seen
from tests.report.fleet import MARKUP, page_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("report"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH"),
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module", params=[(), ("orders",)], ids=["twelve feeds", "one feed"])
def path(request, fleet):
    return page_of(fleet, *request.param)


@pytest.mark.parametrize(("width", "scheme"), [(390, "light"), (390, "dark"), (900, "light"), (1400, "dark")])
def test_everything_fits_and_can_be_read(browser, path, width, scheme):
    browser.open(path, width, scheme)
    browser.value(seen.OPEN_ALL)
    assert browser.value(seen.LEAST_CONTRAST) >= 4.5
    assert {fault: count for fault, count in browser.value(seen.LAYOUT).items() if count} == {}


def test_each_link_opens_its_day_and_a_producers_markup_is_text(browser, path):
    browser.open(path, 390)
    assert browser.value("document.title") == "id=my [1] project: data quality"
    assert browser.value("document.querySelector('#orders-2026-03-09 td').textContent") == MARKUP
    links, lost = browser.value(seen.FOLLOW_LINKS)
    assert (links, lost) == (3 if "orders" in path.name else 28, [])
