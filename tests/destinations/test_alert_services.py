"""Each chat service's size limit and markup, against stand-ins on loopback that refuse what the service would."""

import email
import email.policy
import html
import json
import re
import socketserver
import threading
from urllib.parse import urlsplit

import pytest
import requests

from dq_assets.destinations.alerts.channels import recipients
from dq_assets.settings import Settings
from tests.destinations.test_alerts import EARLY
from tests.lab import day, orders

MARKUP = "<!channel> <@U123> <@&456> @everyone x@here <at>boss</at> [click](http://127.0.0.1/) <script> & \U0001f600"


def slack(sent):
    return "\n".join([sent["attachments"][0]["title"], sent["attachments"][0]["text"]])


def teams(sent):
    card = sent["attachments"][0]["content"]
    assert "entities" not in card["msteams"]
    return "\n".join(block["text"] for block in card["body"])


def telegram(sent):
    assert sent["parse_mode"] == "HTML"
    text = re.sub(r"</?b>", "", sent["text"])
    assert not re.search(r"<|&(?!(lt|gt|amp|quot|#x?\w+);)", text)
    return text


# The address, the most characters that the service takes, and the text of a request.
SERVICES = {
    "slack": ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", 40_000, slack),
    "discord": (f"discord://{'1' * 18}/{'t' * 64}", 2_000, lambda sent: sent["content"]),
    "teams": ("workflows://127.0.0.1:443/abcd/signature?image=no", 28_000, teams),
    "mattermost": ("mmost://127.0.0.1/3ccdd113474722377935511fc85d3dd4", 4_000, lambda sent: sent["text"]),
    "telegram": ("tgram://123456789:abcdefg_hijklmnop/100", 4_096, telegram),
}


@pytest.fixture(params=SERVICES)
def service(request, web, monkeypatch):
    """The service's address, and the texts that it has taken. Every request goes to the stand-in, whatever its host."""
    (address, limit, text_of), taken, send = SERVICES[request.param], [], requests.adapters.HTTPAdapter.send

    def on_loopback(adapter, prepared, **options):
        prepared.url = web.url + urlsplit(prepared.url).path
        return send(adapter, prepared, **options | {"proxies": {}})

    def answer(request):
        text = text_of(json.loads(request.body))
        if len(text.encode("utf-16-le")) // 2 > limit:
            return 400, b"too long", {}
        taken.append(text)
        return b"ok"

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", on_loopback)
    web.answer = answer
    return address, taken


def held(number, message, feed="orders"):
    counts = {"delivered": 2, "accepted": 0, "duplicates": 0, "quarantined": 0, "held": 2}
    finding = {"check": "manifest", "outcome": "failed", "action": "hold", "message": message}
    about = {"event": "day_held", "feed": feed, "day": str(day(number)), "verdict": "held", "owner": None}
    return about | counts | {"findings": [finding] * 3, "next": f"dq show {feed} {day(number)}"}


def send(address, alerts, tmp_path):
    return recipients(Settings(alerts=[{"notify": address}]), tmp_path)[-1].send(alerts)


def plain(text):
    return html.unescape(text).replace("\\", "").replace("\xa0", " ")


def test_a_long_digest_is_one_message_that_names_every_day(service, tmp_path):
    address, taken = service
    assert send(address, [held(number, "<&>\U0001f600 " * 100) for number in (1, 3, 5, 7, 9)], tmp_path) is None
    assert send(address, [held(number, "Too few rows.") for number in range(1, 601)], tmp_path) is None
    five, many = map(plain, taken)
    assert all(f"dq show orders {day(number)}" in five for number in (1, 3, 5, 7, 9))
    assert f"orders, held: 2026-03-01 to {day(600)}" in many
    assert many.endswith("The rest: dq status")


def test_one_huge_finding_and_many_feeds_still_fit(service, tmp_path):
    address, taken = service
    assert send(address, [held(1, "&" * 50_000)], tmp_path) is None
    assert send(address, [held(1, "Short.", f"feed_{number}") for number in range(60)], tmp_path) is None
    assert ["dq show orders 2026-03-01" in plain(taken[0]), "feed_0, held" in plain(taken[1])] == [True, True]


def test_a_producers_markup_does_nothing(service, tmp_path):
    address, taken = service
    assert send(address, [held(1, MARKUP)], tmp_path) is None
    (text,) = taken
    assert re.findall(r"(?<!\\)<|@(?:everyone|here|U123)|\]\(", text) == []
    assert all(word in plain(text) for word in ("!channel", "everyone", "boss", "click", "\U0001f600"))


def test_mail_has_the_whole_digest_as_text(tmp_path):
    mails = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 stand-in\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"mailto://127.0.0.1:{server.server_address[1]}?from=dq@example.com&to=on-call@example.com"
        alerts = [held(number, MARKUP) | {"owner": "sales@example.com\r\nBcc: x"} for number in range(1, 6)]
        assert send(address, alerts, tmp_path) is None
    (mail,) = (email.message_from_bytes(content, policy=email.policy.default) for content in mails)
    assert (mail["Subject"], mail["Bcc"], mail.get_content_type()) == ("orders: 5 days held", None, "text/plain")
    assert [mail.get_content().count(text) for text in ("manifest: ", "sales@example.com")] == [15, 5]


def days_in(request):
    return [int(alert["day"][-2:]) for alert in json.loads(request.body)["alerts"]]


@pytest.mark.parametrize("status", [400, 500])
def test_an_alert_that_is_always_refused_blocks_no_other(lab, web, status):
    lab.settings(f"alerts: [{{webhook: '{web.url}'}}]")
    web.answer = lambda request: (status, b"", {}) if 2 in days_in(request) else b"ok"
    for numbers in [(1, 2, 3), (4,), (5,)]:
        for number in numbers:
            lab.deliver(number, orders(number), claim=9)
        lab.run()
        lab.announce(EARLY)
    taken = [number for days in map(days_in, web.requests) if 2 not in days for number in days]
    assert sorted(taken) == [1, 3, 4, 5]
    web.answer = lambda request: b"ok"
    lab.announce(EARLY)
    assert days_in(web.requests[-1]) == [2]


def test_a_webhook_that_limits_its_size_gets_the_batch_in_parts(lab, web):
    lab.settings(f"alerts: [{{webhook: '{web.url}'}}]")
    web.answer = lambda request: (413, b"", {}) if len(days_in(request)) > 2 else b"ok"
    for number in range(1, 5):
        lab.deliver(number, orders(number), claim=9)
    lab.run()
    lab.announce(EARLY)
    assert sorted(map(days_in, web.requests)) == [[1, 2], [1, 2, 3, 4], [3, 4]]
