"""The example month through the real gate, over many seeds: `python -m benchmarks.detection.month [--seeds N]`."""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.example import Traffic, build_month
from dq_assets.example.compare import run_policy
from dq_assets.example.defects import LATE
from dq_assets.example.month import Fate
from dq_assets.example.score import Score

FEEDS = {
    "Flat": Traffic(),
    "Rhythmic": Traffic(rhythm=True),
    "Flat, a day behind": Traffic(days_behind=1),
    "Rhythmic, a day behind": Traffic(rhythm=True, days_behind=1),
    "Weekends at 15%": Traffic(weekend=0.15),
}
# The feed, what becomes of the late third, and the policy.
CASES: list[tuple[str, Fate, str]] = [
    ("Flat", "arrives", "quarantine"),
    ("Flat", "arrives", "auto"),
    ("Rhythmic", "arrives", "auto"),
    ("Flat, a day behind", "arrives", "auto"),
    ("Rhythmic, a day behind", "arrives", "auto"),
    ("Weekends at 15%", "arrives", "auto"),
    ("Flat", "lost", "auto"),
    ("Rhythmic, a day behind", "repeated", "auto"),
]
HEADER = ["Feed", "Late third", "Policy", "Bad published", "Good missing", "Days held", "Short day held"]
HEADER += ["Clean days held", "Clean days alarmed"]


def summed(scores: list[Score]) -> list[str]:
    held = sorted({len(score.days_held) for score in scores})
    return [
        f"{sum(score.bad_published for score in scores):,}",
        f"{sum(score.good_missing for score in scores):,}",
        f"{held[0]} to {held[-1]}" if len(held) > 1 else str(held[0]),
        str(sum(score.days[LATE.day].held for score in scores)),
        str(sum(len(score.clean_days_held) for score in scores)),
        str(sum(len(score.false_alarms) for score in scores)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(1, parser.parse_args().seeds + 1)
    print(f"| {' | '.join(HEADER)} |\n|{' --- |' * len(HEADER)}")
    with TemporaryDirectory() as folder:
        for feed, fate, policy in CASES:
            months = (build_month(replace(FEEDS[feed], seed=seed), fate) for seed in seeds)
            scores = [run_policy(Path(folder), month, policy) for month in months]
            # A row takes minutes, so each is printed as soon as it is known.
            print(f"| {' | '.join([feed, fate, f'`{policy}`', *summed(scores)])} |", flush=True)


if __name__ == "__main__":
    main()
