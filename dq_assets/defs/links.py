"""Links from a day's page in Dagster to its checks, and to the launchpad of each job that can repair it."""

import json
from collections.abc import Iterator, Mapping
from urllib.parse import quote, urlencode

import dagster as dg

from dq_assets.findings import DayReport
from dq_assets.status.advice import next_steps

RELEASE_JOB, RELEASE_OP = "dq_release", "dq_release_day"
REPLAY_JOB, REPLAY_OP = "dq_replay", "dq_replay_days"


def to_repairs(report: DayReport) -> Iterator[tuple[str, str]]:
    """The label and address of each of the day's next steps that is a job. Its launchpad lacks only who and why."""
    day: dict[str, object] = {"feed": report.feed, "day": str(report.day), "who": ""}
    for step in next_steps(report):
        _, verb, *words = step.command.split()
        if verb == "replay":
            yield "Replay", _launchpad(REPLAY_JOB, REPLAY_OP, day)
        elif verb == "release":
            flags = {flag: True for flag in ("new_normal", "replace") if f"--{flag.replace('_', '-')}" in words}
            label = "Release as the new normal" if "new_normal" in flags else "Release"
            yield label, _launchpad(RELEASE_JOB, RELEASE_OP, day | {"reason": ""} | flags)


def to_check(key: dg.AssetCheckKey) -> str:
    path = "/".join(quote(part, safe="") for part in key.asset_key.path)
    return f"/assets/{path}?{urlencode({'view': 'checks', 'checkDetail': key.name})}"


def _launchpad(job: str, op: str, config: Mapping[str, object]) -> str:
    """Under /guess, Dagster finds the job's code location, which the command line cannot know."""
    fields = "".join(f"      {name}: {json.dumps(value)}\n" for name, value in config.items())
    text = f"ops:\n  {op}:\n    config:\n{fields}"
    return f"/guess/{job}/playground/setup?{urlencode({'config': text})}"
