"""The drill in order: judge the recent days, choose a sound one, plant each defect, and try remedies."""

from dataclasses import replace
from datetime import date

from dq_assets.authoring.drill.copies import Copier
from dq_assets.authoring.drill.defects import Defect, defects_for
from dq_assets.authoring.drill.remedies import remedies
from dq_assets.authoring.drill.report import Drilled, Report, Sensitivity, Suggestion
from dq_assets.authoring.drill.trial import Bench, Outcome, measured_again
from dq_assets.authoring.rehearsal import Progress, Rehearsal, rehearse
from dq_assets.authoring.table import Table
from dq_assets.contract import Contract
from dq_assets.day.baseline import WINDOW, Baseline
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.project import Project
from dq_assets.store.records import Attempt, FeedState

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
        for defect in defects_for(contract, session.table, session.tables):
            progress(f"Planting: {defect.description}")
            drilled.append(session.drill(defect))
        baseline = Baseline(contract, session.day, session.state.history(session.day))
        rows = session.bench.clean.counts.delivered
        return Report(contract.name, session.day, rows, len(baseline.days), drilled, _smallest_loss(session.bench))


def _soundest_day(played: Rehearsal) -> date:
    """A recent day that raised no doubt, and on which the checks are at their usual strength."""
    ledger = played.store.ledger
    state, failures = ledger.state(played.feed), ledger.failures(played.feed)

    def soundness(attempt: Attempt) -> tuple[bool, ...]:
        baseline = Baseline(played.contract, attempt.day, state.history(attempt.day))
        usual = bool(baseline.days) and baseline.ordinary
        calm = not any(finding.action != "quarantine" for finding in failures.get(attempt.day, []))
        moved = any({"carried", "received"} & set(f.evidence) for f in ledger.findings(attempt) if f.check == "volume")
        known = usual and bool(baseline.same_weekday(baseline.days))
        return usual, known, calm and not moved, usual and not baseline.follows_gap

    accepted = [a for a in state.latest.values() if a.standing == "accepted" and a.counts.accepted]
    if not accepted:
        raise DqError(f"No recent day of {played.feed} is accepted. `dq backtest {played.feed}` shows why.")
    return max(accepted[-RECENT_DAYS:], key=lambda attempt: (soundness(attempt), attempt.day)).day


class _Session:
    def __init__(self, played: Rehearsal, day: date) -> None:
        contract, project, connection = played.contract, played.store.project, played.connection
        state = played.store.ledger.state(played.feed)
        self.played, self.day = played, day
        self.state = FeedState(
            *({d: a for d, a in days.items() if d < day} for days in (state.latest, state.published))
        )
        self.copier = Copier(connection, contract, played.parcel(day, state.latest[day].delivery), played.scratch)
        self.copier.load(day)
        self._histories = {_measures(contract): self.state}
        self._benches: dict[str, Bench] = {}
        self.bench = self._bench(contract)
        if not self.bench.clean.counts.accepted:
            raise DqError(f"{played.feed} {day} has no accepted rows to plant defects in. Choose another with --day.")
        accepted = played.store.partitions.comparable(state.published_between(date.min, day), contract)
        self.table = Table(connection, accepted, {n: c for n, c in contract.columns.items() if c.due(day)})
        files = sorted(path.name.partition(".")[0] for path in project.references.glob("[!.]*"))
        self.tables = [*files, *(feed for feed in project.feeds if feed != played.feed)]

    def drill(self, defect: Defect) -> Drilled:
        if defect.inapplicable:
            return Drilled(defect)
        if not self.copier.touches(defect):
            return Drilled(replace(defect, inapplicable=f"No row of {self.day} is one that it could touch."))
        outcome = self.bench.attempt(defect)
        return Drilled(defect, outcome, None if outcome.result == "stopped" else self._suggest(defect, outcome))

    def _suggest(self, defect: Defect, outcome: Outcome) -> Suggestion | None:
        for remedy in remedies(defect, outcome, self.played.contract, self.table, self.tables):
            try:
                bench = self._bench(remedy.applied_to(self.played.contract))
            except DqError:
                # The table lacks the column that was guessed, or the line does not suit this contract.
                continue
            if bench.clean.counts.accepted < self.bench.clean.counts.accepted:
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
                self._histories[measures] = measured_again(self.played, self.state, contract)
            history = self._histories[measures]
            self._benches[contract.digest] = Bench(self.played, self.copier, self.day, contract, history)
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
    return Sensitivity(loss, round(loss / rows, 4), f"{message} Only a manifest sees less.")
