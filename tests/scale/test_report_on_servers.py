"""The report of a project whose ledger is on PostgreSQL and whose rows are on S3."""

import pytest

from tests.browsers import firefox
from tests.report import seen
from tests.report.fleet import assert_page_agrees_with_json, build, needs_of, page_of, part, text_of

pytestmark = pytest.mark.scale


@pytest.fixture(scope="module")
def fleet(new_lab):
    return build(new_lab())


@pytest.fixture(scope="module")
def path(fleet):
    return page_of(fleet)


def test_the_page_has_the_list_the_values_and_the_current_rows(fleet, path):
    page = path.read_text()
    assert "s3://" in fleet.project.settings.state and not list(fleet.root.glob(".dq/ledger.sqlite"))
    assert [need["kind"] for need in needs_of(fleet)][1:6] == ["erasure", "held", "held", "held", "overdue"]
    assert_page_agrees_with_json(fleet, page)
    assert "document.title" in part(page, "orders-2026-03-09") and "Qzx" not in page
    assert "Current rows 30" in text_of(part(page, "customers"))
    assert "<figcaption>region 7</figcaption>" in page


def test_in_firefox_each_link_opens_its_day_and_everything_fits(path):
    with firefox() as browser:
        browser.open(path, 390)
        assert browser.value(seen.FOLLOW_LINKS) == [28, []]
        browser.value(f"({seen.OPEN_ALL}, true)")
        assert {fault: count for fault, count in browser.value(seen.LAYOUT).items() if count} == {}
