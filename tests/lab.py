"""A scratch project, driven as a producer and a user would."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stdout
from datetime import UTC, date, datetime
from textwrap import dedent

from dq_assets.cli.results import print_objects
from dq_assets.destinations import alerts
from dq_assets.destinations.views import query
from dq_assets.engines import duck
from dq_assets.ledger.store import Store
from dq_assets.ledger.values import with_values
from dq_assets.pipeline.gate import open_gate
from dq_assets.project import Project
from dq_assets.sources.landing import QUIET_SECONDS
from dq_assets.status.days import feed_status

ORDERS = """
name: orders
owner: sales team
columns:
  id: {type: integer, nullable: false}
  status: {type: string, allowed: [new, paid]}
  amount: {type: number, min: 0}
deduplicate: {key: [id]}
volume: none
"""
HEADER = "id,status,amount"


def day(number):
    return date.fromordinal(date(2026, 3, 1).toordinal() + number - 1)


def kept_from(number):
    """The line of a contract under which the days before this one expire."""
    return f"retention_days: {(datetime.now(UTC).date() - day(number)).days}"


def orders(*ids, status="new"):
    return [f"{number},{status},1" for number in ids]


class Lab:
    def __init__(self, root, settings=""):
        self.root, self._settings = root, settings
        self.contract(ORDERS)
        self.settings("")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        # A run would wait for a file that has only just been written.
        os.utime(path, (time.time() - QUIET_SECONDS,) * 2)
        return path

    def contract(self, text, feed="orders"):
        return self.write(f"contracts/{feed}.yml", dedent(text))

    def settings(self, text):
        self.write("dq.yaml", self._settings + dedent(text))

    def deliver(self, number, lines, feed="orders", header=HEADER, claim=None, manifest=True):
        """One file, in place of whatever the day had. `claim` is the manifest's count, where that is to be wrong."""
        self.remove(number, feed)
        self.write(f"landing/{feed}/{day(number)}/part-0.csv", "".join(f"{line}\n" for line in [header, *lines]))
        if manifest:
            self.manifest(number, {"part-0.csv": len(lines) if claim is None else claim}, feed)

    def manifest(self, number, rows, feed="orders"):
        files = [{"name": name, "rows": count} for name, count in rows.items()]
        self.write(f"manifests/{feed}/{day(number)}.json", json.dumps({"files": files}))

    def remove(self, number, feed="orders"):
        shutil.rmtree(self.root / f"landing/{feed}/{day(number)}", ignore_errors=True)

    @property
    def project(self):
        return Project.load(self.root)

    def gate(self, feed="orders"):
        return open_gate(self.project, feed)

    def store(self, adopt=False):
        return Store.open(self.project, adopt)

    def run(self, *numbers, feed="orders"):
        """The days named, or the pending ones."""
        with self.gate(feed) as gate:
            if numbers:
                return with_values(gate.store, [gate.run(day(number)) for number in numbers])
            return with_values(gate.store, [gate.run(pending, only_if_pending=True) for pending in gate.pending()])

    def pending(self, feed="orders"):
        with self.gate(feed) as gate:
            return gate.pending()

    def status(self, feed="orders"):
        with self.store() as store:
            return with_values(store, feed_status(store, store.project.feeds[feed]))

    def announce(self, now=None):
        with self.store() as store:
            alerts.announce(store, list(store.project.feeds), now)

    def sql(self, *queries):
        """Through warehouse.duckdb, as an analyst would."""
        with self.store() as store, duck.connect() as connection:
            if store.files.remote:
                duck.attach_s3(connection)
            connection.execute(f"ATTACH '{store.folder / 'warehouse.duckdb'}' AS warehouse (READ_ONLY); USE warehouse")
            results = [connection.execute(query).fetchall() for query in queries]
        return results[0] if len(queries) == 1 else results

    def accepted(self, feed="orders"):
        """Pairs of the day's number and the id."""
        return self.sql(f"SELECT _day - DATE '{day(0)}', id FROM accepted_{feed} ORDER BY ALL")

    def dq(self, *arguments, **environment):
        command = [sys.executable, "-m", "dq_assets", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, env=os.environ | environment, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done


def failed(report):
    return {finding.check: finding.action for finding in report.failures}


def finding(report, check):
    return next(found for found in report.findings if found.check == check)


def json_views(lab):
    """Every view and table, as `dq sql --json` prints it."""
    printed = {}
    with lab.store() as store, query(store) as connection:
        for (name,) in connection.execute("SHOW TABLES").fetchall():
            with redirect_stdout(io.StringIO()) as text:
                print_objects(connection.execute(f"FROM {name} ORDER BY ALL"))
            printed[name] = json.loads(text.getvalue())
    return printed
