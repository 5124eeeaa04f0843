"""The drill in order: judge the recent days, choose a sound one, plant each defect, and try remedies."""

from dataclasses import replace
from datetime import date

from dq_assets.authoring.drill.copies import Copier
from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.drill.defects import defects_for
from dq_assets.authoring.drill.remedies import remedies
from dq_assets.authoring.drill.report import Drilled, Report, Sensitivity, Suggestion
from dq_assets.authoring.drill.trial import Bench, Outcome, days_before
from dq_assets.authoring.rehearsal import Progress, Rehearsal, rehearse
from dq_assets.authoring.table import Table
from dq_assets.checks.baseline.days import WINDOW, Baseline
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.ledger.records import Attempt
from dq_assets.locations import entries_in
from dq_assets.pipeline.history import DAY, past_days
from dq_assets.project import Project
from dq_assets.rows import columns

# A remedy that would have held more of the accepted days than this is worse than the defect.
MOST_EARLIER_HOLDS = 0.1
RECENT_DAYS = 7


def drill(
    project: Project,
    contract: Contract,
    day: date | None = None,
    history: int = WINDOW,
    progress: Progress = lambda _: None,
) -> Report:
    """Only the `history` deliveries before the day are judged, so a long feed takes no longer than a short one."""
    with rehearse(project, contract) as played:
        days = [found for found in played.days() if found <= (day or date.max)]
        if day and day not in days:
            raise DqError(f"{contract.name} has no delivery for {day}.")
        played.play(days[-history - 1 :], progress)
        session = _Session(played, day or _soundest_day(played))
        drilled = []
        for defect in defects_for(contract, session.table, session.tables, session.day, session.earlier):
            progress(f"Planting: {defect.description}")
            drilled.append(session.drill(defect))
        baseline = Baseline(contract, session.day, past_days(played.judge.history.before(session.day)))
        rows = session.bench.clean.delivered
        return Report(contract.name, session.day, rows, len(baseline.days), drilled, _smallest_loss(session.bench))


def _soundest_day(played: Rehearsal) -> date:
    """A recent day that raised no doubt, and on which the checks are at their usual strength."""
    contract, draft = played.judge.contract, played.judge.draft

    def soundness(attempt: Attempt) -> tuple[bool, ...]:
        baseline = Baseline(contract, attempt.day, past_days(played.judge.history.before(attempt.day)))
        usual = bool(baseline.days) and baseline.ordinary
        calm = not any(f.outcome == "failed" and f.action != "quarantine" for f in draft.findings(attempt))
        moved = any({"carried", "received"} & set(f.evidence) for f in draft.findings(attempt) if f.check == "volume")
        known = usual and bool(baseline.same_weekday(baseline.days))
        return usual, known, calm and not moved, usual and not baseline.follows_gap

    accepted = [
        a
        for now in draft.between().values()
        if (a := now.latest).standing == "accepted" and a.files and a.counts.accepted
    ]
    if not accepted:
        raise DqError(f"No recent day of {contract.name} is accepted. `dq backtest {contract.name}` shows why.")
    return max(accepted[-RECENT_DAYS:], key=lambda attempt: (soundness(attempt), attempt.day)).day


class _Session:
    def __init__(self, played: Rehearsal, day: date) -> None:
        judge, project = played.judge, played.store.project
        contract, partition = judge.contract, judge.draft.on(day)
        assert partition
        self.played, self.day, self.contract = played, day, contract
        previous = next((a for a in reversed(judge.draft.published(last=day - DAY)) if not a.expired), None)
        delivered, earlier = (
            judge.intake.submission(judge.stored.lineage, attempt.day, attempt.delivery, {}, []) if attempt else None
            for attempt in (partition.latest, previous)
        )
        assert delivered
        self.copier, self.earlier = Copier(judge.engine.local, delivered, earlier), earlier.day if earlier else None
        self.copier.load()
        self._histories = {_measures(contract): days_before(played, day)}
        self._benches: dict[str, Bench] = {}
        self.bench = self._bench(contract)
        if not self.bench.clean.accepted:
            raise DqError(f"{contract.name} {day} has no accepted rows to plant defects in. Choose another with --day.")
        published = judge.stored.comparable(judge.draft.published(last=day))
        accepted = f"(SELECT {columns.typed(contract)}, _day, _row FROM {published})"
        self.table = Table(
            judge.engine.local.connection, accepted, {n: c for n, c in contract.columns.items() if c.due(day)}
        )
        files = sorted(entry.path.name.partition(".")[0] for entry in entries_in(project.references, bool))
        self.tables = [*filter(None, files), *(feed for feed in project.feeds if feed != contract.name)]

    def drill(self, defect: Defect) -> Drilled:
        if defect.inapplicable:
            return Drilled(defect)
        if not self.copier.touches(defect):
            return Drilled(replace(defect, inapplicable=f"No row of {self.day} is one that it could touch."))
        outcome = self.bench.attempt(defect)
        return Drilled(defect, outcome, None if outcome.result == "stopped" else self._suggest(defect, outcome))

    def _suggest(self, defect: Defect, outcome: Outcome) -> Suggestion | None:
        for remedy in remedies(defect, outcome, self.contract, self.table, self.tables):
            try:
                bench = self._bench(remedy.applied_to(self.contract))
            except DqError:
                # The table lacks the column that was guessed, or the line does not suit this contract.
                continue
            if bench.clean.accepted < self.bench.clean.accepted:
                continue
            if (after := bench.attempt(defect)).result == "stopped":
                held, days = bench.earlier_holds()
                # One such day may well have had this very defect.
                if len(held) <= max(1, MOST_EARLIER_HOLDS * days):
                    return Suggestion(remedy, after, held, days)
        return None

    def _bench(self, contract: Contract) -> Bench:
        if contract.digest not in self._benches:
            if (measures := _measures(contract)) not in self._histories:
                self._histories[measures] = days_before(self.played, self.day, contract)
            history = self._histories[measures]
            self._benches[contract.digest] = Bench(self.played, self.copier, contract, history)
        return self._benches[contract.digest]


def _measures(contract: Contract) -> tuple[str | None, ...]:
    """The keys that decide what a profile holds."""
    return contract.event_time, contract.arrival_time, *contract.shares


def _smallest_loss(bench: Bench) -> Sensitivity:
    volume = next((finding for finding in bench.clean_findings if finding.check == "volume"), None)
    if volume is None or volume.outcome == "skipped":
        why = volume.message if volume else "The contract says `volume: none`."
        return Sensitivity(None, None, f"`volume` would notice no loss. {why}")
    rows, lower = volume.evidence["observed"], volume.evidence["lower"]
    if lower <= 1:
        return Sensitivity(None, None, "`volume` would notice no loss: days of this feed may be nearly empty.")
    loss = max(rows - lower + 1, 1)
    message = f"The smallest loss that `volume` would notice is {plural(loss, 'row')} of {rows:,} ({loss / rows:.0%})."
    footer = bench.contract.delivery.footer
    finer = "The trailer's count shows any loss." if footer and footer.rows else "Only a manifest sees less."
    return Sensitivity(loss, round(loss / rows, 4), f"{message} {finer}")
