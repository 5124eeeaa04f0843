"""A project of twelve feeds, each with another kind of trouble, as it stands on one fixed morning."""

import json
import re
from datetime import UTC, datetime
from html import unescape
from unittest import mock

from typer.testing import CliRunner

from dq_assets.cli import app
from dq_assets.pipeline import repair
from dq_assets.pipeline.erase.command import erase
from dq_assets.pipeline.quarantine import decide_rows
from tests.lab import ORDERS, day, kept_from, orders

# The last day that is due is the tenth.
NOW = datetime(2026, 3, 12, 8, tzinfo=UTC)
MARKUP = "<script>document.title='run'</script><img src=x>{{ 7*7 }}"
LONG_AGO = -400

WIDE = "name: wide\npolicy: quarantine\nvolume: none\ncolumns:\n" + "".join(
    f"  measurement_of_the_sensor_{number}: {{type: integer, min: 0}}\n" for number in range(20)
)
SALES = """
name: sales
columns: {id: integer, region: string, amount: number, sold_at: datetime}
event_time: sold_at
metrics: [{name: revenue, sql: sum(amount), by: region, min: 1}]
on_failure: {clock: ignore}
"""
CUSTOMERS = """
name: customers
columns: {id: {type: integer, nullable: false}, email: {type: string, sensitive: true, max_length: 20}}
snapshots: {key: [id]}
volume: none
"""


def build(lab):
    def feed(name, more="", text=ORDERS):
        lab.contract(text.replace("name: orders", f"name: {name}") + more, name)

    def deliver(name, numbers, rows=2, **how):
        for number in numbers:
            lab.deliver(number, orders(*range(number * 100, number * 100 + rows)), name, **how)

    deliver("orders", [10], rows=60)
    lab.deliver(9, [*orders(*range(30)), f"31,{MARKUP},1", "32,new,-5"])
    feed("stopped")
    deliver("stopped", [5])
    feed("late", f"delivery: {{start: {day(7)}}}")
    deliver("late", [10])
    feed("ancient")
    deliver("ancient", [LONG_AGO], claim=3)
    deliver("ancient", [10])
    feed("never", f"delivery: {{start: {day(8)}}}")
    feed("silent")
    feed("drop", text=ORDERS.replace("volume: none", ""))
    deliver("drop", [7, 8, 9], rows=100)
    deliver("drop", [10], rows=8)
    feed("wide", text=WIDE)
    header = ",".join(f"measurement_of_the_sensor_{number}" for number in range(20))
    lab.deliver(10, [",".join(["1"] * 20), ",".join(["1"] * 5 + ["-1"] * 15)], "wide", header)
    feed("settled")
    lab.deliver(9, [*orders(*range(30)), "31,lost,1"], "settled")
    deliver("settled", [10], claim=3)
    feed("customers", text=CUSTOMERS)
    for number in (9, 10):
        people = [f"{n},ann{n}@day{number}.example" for n in range(30)]
        lab.deliver(number, [*people, "30,Qzx.is.a.secret@much.too.long.example"], "customers", "id,email")
    feed("old", f"delivery: {{end: {day(3)}}}\n")
    deliver("old", [2, 3])
    feed("sales", text=SALES)
    for number in range(6, 11):
        dates = [number] * (90 if number == 9 else 96) + [9] * 6 * (number == 10)
        lines = [f"{number}{n:03},region {n % 8},{n % 8 + 1},{day(sold)} 12:00" for n, sold in enumerate(dates)]
        lab.deliver(number, lines, "sales", "id,region,amount,sold_at")
    for name in lab.project.feeds:
        lab.run(feed=name)

    deliver("orders", [10], rows=20, claim=60)
    lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = '32'", "A <b>refund</b>", {"amount": "7.25"}, who="ann")
    with lab.gate("settled") as gate:
        decide_rows(gate, "discard", "id = '31'", "Test order", who="bo")
        repair.release(gate, day(10), "Recounted", new_normal=True, who="bo")
    with lab.gate("customers") as gate:
        repair.withdraw(gate, day(9), "Sent by mistake", who="cy")
    with lab.store() as store:
        erase(store, {"email": ["ann7@day9.example"]}, "Asked for it", "customers", force=True, who="dpo")
    feed("old", f"delivery: {{end: {day(3)}}}\n{kept_from(3)}")
    lab.run(feed="old")
    lab.contract("name: mistyped\ncolumns: {id: intger}", "mistyped")
    return lab


def dq(lab, *words, now=NOW):
    """A command in this process, at that time."""
    with mock.patch("dq_assets.cli.looking.datetime") as clock:
        clock.now.return_value = now
        return CliRunner().invoke(app, list(map(str, words)), env={"DQ_PROJECT": str(lab.root)})


def page_of(lab, *words):
    path = lab.root / f"report{''.join(words)}.html"
    assert dq(lab, "report", *words, "--out", path).exception is None
    return path


def needs_of(lab, *words, now=NOW):
    return json.loads(dq(lab, "status", *words, "--needs", "--json", now=now).stdout)


def text_of(html):
    inline = re.sub(r"</?(span|code|a|b|mark|wbr)\b[^>]*>", "", html)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", inline)).split())


def part(html, anchor):
    """A feed's article, or a day's entry."""
    return re.search(rf'(?s)<article id="{anchor}">.*?</article>|<div id="{anchor}".*?</details>', html)[0]


def assert_page_agrees_with_json(lab, html):
    days = json.loads(dq(lab, "status", "--json").stdout)
    lines = re.findall(r'(?s)<li class="need">(.*?)</li>', html)
    for line, need in zip(lines, needs_of(lab), strict=True):
        when = f"{need['days']} days, {need['first']} to {need['last']}" if need["days"] > 1 else need["last"] or ""
        said = f"{need['kind']} {need['feed'] or 'Project'} {when} {need['cause']} {need['step']}: {need['command']}"
        assert text_of(line).replace("`", "") == " ".join(said.replace("`", "").split())
    for feed in lab.project.feeds:
        article, own = part(html, feed), [each for each in days if each["feed"] == feed]
        kept = [each for each in own if not each["expired"]]
        expected = {f"Days {v}": sum(each["verdict"] == v for each in kept) for v in ("accepted", "held", "missing")}
        keys = {"Rows published": "published", "Rows held": "held", "Open in quarantine": "open_quarantine"}
        keys |= {"Duplicates": "duplicates", "Rows erased": "erased"}
        expected |= {label: sum(each[key] for each in kept) for label, key in keys.items()}
        expected["Days expired"] = len(own) - len(kept)
        shown = {label: int(n.replace(",", "")) for label, n in re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", article)}
        assert {label: shown.get(label, 0) for label in expected} == expected
        cells = {when: state for state, when in re.findall(r'<a class="(\w+)"[^>]* title="(\S+) ', article)}
        verdicts = {"held": "held", "withdrawn": "held", "missing": "missing", "expired": "expired"}
        assert {when: verdicts.get(state, "accepted") for when, state in cells.items()} == {
            each["day"]: "expired" if each["expired"] else each["verdict"] for each in own
        }
        for each in (each for each in own if each["attempt"]):
            entry = part(html, f"{feed}-{each['day']}")
            counts = re.search(r"(\d+) delivered = (\d+) \w+ \+ (\d+) \w+ \+ (\d+) \w+ \+ (\d+) held", entry)
            keys = ["delivered", "accepted", "duplicates", "quarantined", "held"]
            assert list(map(int, counts.groups())) == [each[key] for key in keys]
