"""Wrong values on three real feeds: `python -m benchmarks.detection.values FOLDER WORK`.

FOLDER has `retail/` and `covid/daily/`. WORK keeps the projects that `dq init` writes, and their rows, for reuse.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from random import Random

from benchmarks.detection.further_defects import further_defects
from benchmarks.detection.walk import Step, print_table, rate
from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.drill.wrong_values import old_rows, wrong_values
from dq_assets.authoring.rehearsal import rehearse
from dq_assets.authoring.start import start_project
from dq_assets.authoring.table import Table
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.findings import Finding
from dq_assets.pipeline.assess import sort_rows
from dq_assets.project import Project
from dq_assets.steps.profile import profile as measure
from dq_assets.steps.profile_changes import Earlier
from examples.flights.write import write_flights

# Each kind of defect is planted on this many days of each half, or on all that the half has.
PLANTED_DAYS = 10
LEAST_BASELINE = 3


@dataclass(frozen=True)
class Planted:
    day: date
    designed_for: bool
    defect: Defect
    profile: Profile


class Feed:
    """A feed's rows as the gate reads them under the contract of `dq init`, measured as they are or with a defect."""

    def __init__(self, name: str, source: Path, work: Path) -> None:
        root, self.name = work / name, name
        if not root.exists():
            start_project(root, source, name, {})
        project = Project.load(root)
        self.contract = project.contract(name)
        if not (root / "rows.parquet").exists():
            _read(project, name, root / "rows.parquet")
        self._engine = DuckEngine(duck.connect(), root, "2GB", self.contract.delivery.timezone)
        self._rows = self._engine.table(f"FROM {sql.parquet([root / 'rows.parquet'])} ORDER BY _day, _row")
        self.days = [day for (day,) in self._engine.rows(f"SELECT DISTINCT _day FROM {self._rows} ORDER BY 1")]

    def half(self, tuning: bool) -> list[date]:
        middle = len(self.days) // 2
        return self.days[LEAST_BASELINE:middle] if tuning else self.days[middle:]

    def profile(self, day: date, defect: Defect | None = None, earlier: date | None = None) -> Profile:
        """The rules are not run again on planted rows, so only the checks against the baseline can stop them."""
        changes = [
            f"if(coalesce({defect.rows}, false), TRY_CAST({value} AS {self.contract.columns[name].sql_type}), "
            f"{sql.name(name)}) AS {sql.name(name)}"
            for name, value in (defect.values if defect else {}).items()
        ]
        columns = f"* REPLACE ({', '.join(changes)})" if changes else "*"
        with self._engine.scope():
            source = (defect and defect.source) or day
            rows = self._engine.table(f"SELECT {columns} FROM {self._rows} WHERE _day = DATE '{source}'")
            before = earlier and Earlier(earlier, f"(FROM {self._rows} WHERE _day = DATE '{earlier}' AND _passes)")
            return measure(self._engine, self.contract, day, 0, rows, before if self.contract.of_snapshots else None)

    def steps(self, last: date = date.max) -> list[Step]:
        """Each untouched day in turn. Nobody attends, so a held day stays out of the baseline for good."""
        steps, history = [], list[PastDay]()
        for day in (day for day in self.days if day <= last):
            steps.append(Step.of(self.contract, day, self.profile(day, earlier=_last_accepted(history)), history))
            history = steps[-1].history_after
        return steps

    def planted(self, steps: list[Step]) -> Iterator[Planted]:
        """The days, and the column for each defect, are drawn with a fixed seed."""
        random, table = Random(self.name), Table(self._engine.connection, self._rows, self.contract.columns)
        designed, further = list(wrong_values(self.contract, table)), list(further_defects(self.contract, table))
        sound = [step for step in steps if not step.held_by]
        for step in random.sample(sound, min(PLANTED_DAYS, len(sound))):
            earlier = _last_accepted(step.history)
            for designed_for, kinds in [(True, [*designed, old_rows(table, step.day, earlier)[:1]]), (False, further)]:
                for defect in map(random.choice, kinds):
                    if not defect.inapplicable:
                        yield Planted(step.day, designed_for, defect, self.profile(step.day, defect, earlier))


def _last_accepted(history: list[PastDay]) -> date | None:
    return max((past.day for past in history if past.standing != "held"), default=None)


def _read(project: Project, name: str, path: Path) -> None:
    with rehearse(project, project.contract(name)) as played:
        engine, intake, days = played.judge.engine.local, played.judge.intake, []
        for day in played.days():
            delivery = intake.take_in(day, intake.landed(day))
            tested, rows = sort_rows(
                engine, intake.submission(played.judge.stored.lineage, day, delivery, {}, []), None
            )
            if tested.ran_rules:
                draw = "percent_rank() OVER (ORDER BY md5(_row::VARCHAR)) AS _draw"
                days.append(engine.table(f"SELECT *, DATE '{day}' AS _day, {draw} FROM {rows.deduplicated}"))
        duck.write_parquet(engine.connection, " UNION ALL ".join(f"FROM {rows}" for rows in days), path)


def new_failures(findings: list[Finding]) -> list[Finding]:
    return [f for f in findings if f.outcome == "failed" and (f.check == "repeated" or f.check.endswith(".values"))]


def outcome(step: Step, planted: Planted) -> str:
    """A warning counts only if the untouched day does not have it."""
    failures = [finding for finding in step.instead(planted.profile) if finding.outcome == "failed"]
    usual = {finding.check for finding in step.findings if finding.outcome == "failed"}
    if any(finding.holds for finding in failures):
        return "held"
    return "warned" if any(finding.check not in usual for finding in failures) else "missed"


def report(results: dict[str, tuple[list[Step], list[Planted]]]) -> None:
    untouched, holds = [], []
    outcomes: dict[bool, dict[str, dict[str, list[str]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for name, (steps, planted) in results.items():
        found = [new_failures(step.findings) for step in steps]
        held = [any(finding.holds for finding in failures) for failures in found]
        warned = [bool(failures) and not holding for failures, holding in zip(found, held, strict=True)]
        others = [bool(step.held_by) and not holding for step, holding in zip(steps, held, strict=True)]
        untouched.append([name, str(len(steps)), *(f"{sum(days)} ({rate(days)})" for days in (held, warned, others))])
        for step in (step for step in steps if step.held_by):
            first = next(f for f in [*new_failures(step.findings), *step.findings] if f.holds)
            holds.append([name, str(step.day), ", ".join(step.held_by), first.message.partition(". ")[0]])
        by_day = {step.day: step for step in steps}
        for one in planted:
            result = outcome(by_day[one.day], one)
            for kind in (one.defect.kind, "All"):
                for feed in (name, "all"):
                    outcomes[one.designed_for][kind][feed].append(result)
    print_table(
        ["Feed", "Untouched days", "Held by `values` or `repeated`", "Warned by them", "Held by others"], untouched
    )
    print_table(["Feed", "Day", "Held by", "Finding"], holds)
    for kinds in outcomes.values():
        kinds["All"] = kinds.pop("All")
        rows = [
            [kind, *(_held(feeds[name]) for name in [*results, "all"]), str(feeds["all"].count("missed"))]
            for kind, feeds in kinds.items()
        ]
        print_table(["Defect", *(f"Held: {name}" for name in [*results, "all"]), "No finding"], rows)


def _held(outcomes: list[str]) -> str:
    return f"{outcomes.count('held')} of {len(outcomes)}" if outcomes else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tuning", action="store_true", help="score the first half of each feed, not the second")
    arguments = parser.parse_args()
    write_flights(arguments.work / "files")
    sources = {
        "flights": arguments.work / "files/landing/flights",
        "retail": arguments.folder / "retail",
        "covid": arguments.folder / "covid/daily",
    }
    results = {}
    for name, source in sources.items():
        feed = Feed(name, source, arguments.work)
        scored = feed.half(arguments.tuning)
        steps = [step for step in feed.steps(scored[-1]) if step.day in scored]
        results[name] = steps, list(feed.planted(steps))
    report(results)


if __name__ == "__main__":
    main()
