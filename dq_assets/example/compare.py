"""The example month under each policy, through the real gate, with nobody attending."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.checks import checks_of
from dq_assets.contract import parse_contract
from dq_assets.example.files import CONTRACT, FEED, contract_text, write_month
from dq_assets.example.month import Month, build_month
from dq_assets.example.score import Score, score
from dq_assets.example.traffic import DEFAULT_SEED, Traffic
from dq_assets.locations import write_if_changed
from dq_assets.pipeline.gate import open_gate
from dq_assets.project import Project

POLICIES = ("block", "quarantine", "auto")

OnDay = Callable[[str, date], object]


@dataclass(frozen=True)
class Comparison:
    traffic: Traffic
    scores: dict[str, Score]


def compare(folder: Path, seed: int = DEFAULT_SEED, rhythm: bool = False, on_day: OnDay | None = None) -> Comparison:
    """Gate the month once for each policy, in throwaway projects under `folder`. `on_day` gets the policy and day."""
    traffic = Traffic(seed, rhythm)
    month = build_month(traffic)
    return Comparison(traffic, {policy: run_policy(folder, month, policy, on_day) for policy in POLICIES})


def run_policy(folder: Path, month: Month, policy: str, on_day: OnDay | None = None) -> Score:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{policy}-", dir=folder) as root:
        write_if_changed(Path(root) / CONTRACT, contract_for(policy).encode())
        write_month(Path(root), month)
        project = Project.load(root)
        with open_gate(project, FEED) as gate:
            for day in gate.pending():
                gate.run(day)
                if on_day:
                    on_day(policy, day)
        return score(project, month)


def contract_for(policy: str) -> str:
    """`block` and `quarantine` stand for the plain method: the fixed band, and no clock, drift or values checks."""
    text = contract_text()
    if policy == "auto":
        return text
    ignored = [
        check for check in checks_of(parse_contract(text)) if check.rpartition(".")[2] in ("clock", "drift", "values")
    ]
    on_failure = ", ".join(f"{check}: ignore" for check in ignored)
    return f"{text}policy: {policy}\nvolume: {{band: 0.3, window: 7}}\non_failure: {{{on_failure}}}\n"
