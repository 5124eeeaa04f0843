import re
from dataclasses import replace
from unittest import mock

import pytest

from dq_assets.findings import failed, passed, warned
from dq_assets.report.feed import Room
from dq_assets.report.text import prose
from dq_assets.status.readings import Reading, readings
from tests.lab import day
from tests.report.fleet import LONG_AGO, assert_page_agrees_with_json, dq, page_of, part, text_of

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def page(fleet):
    return page_of(fleet).read_text()


def entry(page, feed, number):
    return text_of(part(page, f"{feed}-{day(number)}"))


def test_the_list_the_figures_and_the_calendar_agree_with_the_json(fleet, page):
    assert_page_agrees_with_json(fleet, page)


def test_the_page_needs_nothing_else_and_each_link_leads_somewhere(page):
    assert not re.search(r"<script|<img|<link|https?://|<b>refund", page)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(ids)
    assert f'<a href="#ancient-{day(LONG_AGO)}"><b>ancient</b>' in page
    assert not re.search(r"`|\b1 (days|rows|checks|commits|duplicates)\b", text_of(page.partition("<body>")[2]))


def test_feeds_come_worst_first_and_months_newest_first(page):
    feeds = "orders customers ancient silent never stopped late drop wide old sales settled"
    assert re.findall(r'<article id="(\w+)">', page) == feeds.split()
    months = re.findall(r"<h4>(\w+ \d{4})</h4>", part(page, "ancient"))
    assert (months[0], months[-1], len(months)) == ("March 2026", "January 2025", 15)


def test_a_failure_leads_with_its_value_and_has_its_history(page):
    assert "volume warns 8 where 100 is expected; the band is 25 to 400 The day has 8 rows" in entry(page, "drop", 10)
    assert "In the four weeks before, it ran on 1 day and failed on none." in entry(page, "orders", 10)
    wide = part(page, f"wide-{day(10)}")
    assert "<tr><th>measurement_of_the_sensor_19</th><th>measurement_of_the_sensor_0</th>" in wide
    assert wide.count("<tr><td><mark>-1</mark></td>") == wide.count("12 more columns") == 15


def test_what_is_cut_is_counted(page):
    assert re.search(r"sensor_6.range 1 open, on 1 day 3 more measurement", text_of(part(page, "wide")))
    assert "2 more: region 1, region 0." in text_of(part(page, "sales"))


def test_decisions_are_listed_and_settle_their_days(fleet, page):
    assert re.search(
        r"Decisions newest first ann promoted 1 row of 2026-03-09: “A <b>refund</b>” .{16} UTC. "
        r"Where id = '32'. Set amount to 7.25.",
        text_of(part(page, "orders")),
    )
    settled = part(page, "settled")
    assert "bo released 2026-03-10 as the new normal: “Recounted”" in text_of(settled)
    assert re.findall(r'<a class="(\w+)" href="#settled[^>]* title', settled) == ["accepted", "released"]
    assert "A person has discarded all of the quarantined rows. bo discarded 1 row: “Test order”" in text_of(settled)
    assert "manifest waived by a release" in text_of(settled)
    assert not re.search("dq |Ask for the file", text_of(settled))
    assert "Ask for the file" not in dq(fleet, "show", "settled", day(10)).stdout


def test_show_offers_nothing_for_rows_that_are_discarded(fleet):
    assert "Next steps" not in dq(fleet, "show", "settled", day(9)).stdout


def test_numbers_that_seem_to_disagree_are_explained(page):
    assert "These counts are of attempt 2, which is held. Attempt 1 stays published, with 60 rows." in entry(
        page, "orders", 10
    )
    assert "102 delivered" in entry(page, "sales", 10)
    assert "chart has 96 for this day, because of late rows: 6 in this day's files belong to" in entry(
        page, "sales", 10
    )


def test_withdrawn_erased_and_expired_days_and_current_rows(page):
    customers = text_of(part(page, "customers"))
    for said in ["Current rows 30", "Rows erased 1", "cy withdrew 2026-03-09: “Sent by", "dpo erased 1 row of 2026"]:
        assert said in customers
    assert f'title="{day(9)} withdrawn"' in part(page, "customers")
    assert "The day has expired" in entry(page, "old", 2)
    assert "up to date warehouse.duckdb behind Dagster lacks 29 commits" in text_of(page)


def test_sensitive_values_are_never_shown_and_others_only_if_asked(fleet, page):
    private = page_of(fleet, "--no-values").read_text()
    values = ["document.title", "region 7", "7.25", "id = &#39;32", "<mark>-1<"]
    assert [(value in page, value in private) for value in values] == [(True, False)] * len(values)
    assert not re.search(r"Qzx|\.example", page + private)
    assert "Set amount." in text_of(private)


def test_with_little_room_it_keeps_the_days_that_need_a_person_and_says_what_is_left_out(fleet):
    with mock.patch.object(Room, "among", return_value=Room(days=1, months=1, examined=1)):
        small = page_of(fleet).read_text()
    assert "The page leaves out 4 earlier days. dq status sales --all lists them" in text_of(part(small, "sales"))
    assert "part-0.csv has 2 rows; its manifest says 3" in entry(small, "ancient", LONG_AGO)
    assert "document.title" in entry(small, "orders", 9)
    assert set(re.findall(r'href="#([^"]+)"', small)) <= set(re.findall(r' id="([^"]+)"', small))


@pytest.mark.parametrize(
    ("finding", "reading"),
    [
        (failed("clock", "", lag_seconds=-17_966, shift_hours=5.0), {"": Reading(5.0)}),
        (passed("clock", "", lag_seconds=33), {"": Reading(0)}),
        (warned("clock", "", lag_seconds=90_000), {}),
        (replace(failed("shop.drift", ""), evidence={"mix": {"observed": 0.2, "expected": 0}}), {"": Reading(0.2, 0)}),
    ],
)
def test_a_shift_of_the_clock_and_a_drift_in_a_mix_have_a_number_to_lead_with(finding, reading):
    assert readings(finding) == reading


def test_a_backtick_in_a_value_is_no_code():
    assert prose("Found 'a`<b>'. Set `trim`.") == "Found &#39;a`&lt;b&gt;&#39;. Set <code>trim</code>."
