"""A producer corrects, resends, cleans up and uploads slowly. Each day is its last word, or is held."""

import os
import time
from datetime import timedelta
from itertools import count
from random import Random

import pytest

from dq_assets.authoring.start import start_project
from tests.authoring.feeds import FIRST, as_csv, orders

HISTORY = 3


class Producer:
    def __init__(self, lab, seed, keyed):
        self.lab, self.random, self.keyed = lab, Random(seed), keyed
        # Each day's whole files, oldest first, and the rows that the producer last meant it to have.
        self.files, self.last_word = {}, {}
        self.finish_upload = None
        self._minutes, self._start = count(1), time.time() - 86_400

    def _write(self, path, text):
        """In the past, so that no run waits for the file to stop growing."""
        self.lab.write(path.name, text)
        os.utime(path, (moment := self._start + 60 * next(self._minutes), moment))

    def _send(self, number, rows, slowly=False):
        hour, minute = divmod(360 + next(self._minutes), 60)
        path = self.lab.root / f"ORDERS_{FIRST + timedelta(number):%Y%m%d}_{hour:02}{minute:02}00.csv"
        text = as_csv(rows if self.keyed else [{k: v for k, v in row.items() if k != "order_id"} for row in rows])
        partial = path.with_name(path.name + self.random.choice([".filepart", ".part", ".tmp"]))

        def finish():
            partial.unlink(missing_ok=True)
            self._write(path, text)
            self.files.setdefault(number, []).append(path)
            self.last_word[number], self.finish_upload = rows, None

        if slowly:
            self._write(partial, text[: self.random.randrange(len(text) // 2, len(text))])
            self.finish_upload = finish
        else:
            finish()

    def _a_day(self):
        return self.random.choice([number for number, rows in self.last_word.items() if rows])

    def deliver(self, slowly=False):
        self._send(len(self.last_word), orders(len(self.last_word)), slowly)

    def deliver_slowly(self):
        self.deliver(slowly=True)

    def deliver_yesterday_again(self):
        number = len(self.last_word)
        self._send(number, self.last_word[number - 1])
        self.last_word[number] = []

    def correct(self, slowly=False):
        rows = list(self.last_word[number := self._a_day()])
        rows.pop(self.random.randrange(len(rows)))
        at = self.random.randrange(len(rows))
        rows[at] = rows[at] | {"price": f"{self.random.uniform(1, 90):.2f}"}
        self._send(number, rows, slowly)

    def correct_slowly(self):
        self.correct(slowly=True)

    def resend(self):
        number = self._a_day()
        self._send(number, self.last_word[number])

    def clean_up(self):
        """Removes some files of the day that has the most, which may be all of them, or the newest alone."""
        files = max(self.files.values(), key=len)
        for path in self.random.sample(files, self.random.randint(1, len(files))):
            path.unlink()
            files.remove(path)


def values(rows):
    return sorted((row["customer"], float(row["price"])) for row in rows)


@pytest.mark.parametrize("seed", [0, 27])
def test_each_day_is_the_last_word_or_is_held(lab, seed):
    """The seed also decides whether the rows have an id, and whether `dq init` gets to see a correction."""
    keyed, has_corrected = seed % 2 == 0, seed % 4 < 2
    (lab.root / "contracts/orders.yml").unlink()
    producer = Producer(lab, seed, keyed)
    for _ in range(HISTORY):
        producer.deliver()
    if has_corrected:
        producer.correct()
    start_project(lab.root, None, None, {})
    contract = lab.project.contract("orders")
    assert (contract.delivery.later_files, contract.key) == (
        "replace" if has_corrected else "add",
        ["order_id"] * keyed,
    )

    def run(step):
        lab.run()
        verdicts = {(day.day - FIRST).days: day.verdict for day in lab.status()}
        published = lab.sql(f"SELECT _day - DATE '{FIRST}', customer, price FROM accepted_orders ORDER BY ALL")
        for number in {*producer.last_word, *(row[0] for row in published)}:
            rows = [row[1:] for row in published if row[0] == number]
            assert verdicts[number] == "held" or rows == values(producer.last_word.get(number, [])), (step, number)
        return verdicts

    assert run("init") == dict.fromkeys(range(HISTORY), "accepted")
    steps = [producer.deliver_slowly, producer.correct, producer.correct_slowly, producer.resend, producer.clean_up]
    cleaned = False
    for step in [*producer.random.sample(steps, len(steps)), producer.deliver_yesterday_again]:
        step()
        if producer.finish_upload:
            run(f"during {step.__name__}")
            producer.finish_upload()
        verdicts, cleaned = run(step.__name__), cleaned or step == producer.clean_up
        # Holding everything would be safe too, but once corrections are known, they need no person.
        if has_corrected and not cleaned and step != producer.deliver_yesterday_again:
            assert set(verdicts.values()) == {"accepted"}, step.__name__
    assert verdicts[len(producer.last_word) - 1] == "held"
