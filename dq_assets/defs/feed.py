"""A feed as Dagster knows it: the names of its assets and checks, and its partitions."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

import dagster as dg

from dq_assets.checks import checks_of
from dq_assets.checks.check import Check
from dq_assets.contract import Contract
from dq_assets.defs.naming import Naming
from dq_assets.errors import DqError
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.store import Store
from dq_assets.project import Project
from dq_assets.sources import landing

# A folder with a mistyped year must not give the UI a million partitions.
EARLIEST = date(1970, 1, 2)


def stages_of(contract: Contract) -> list[str]:
    """The views that are assets."""
    return ["raw", "deduplicated", "quarantined", "accepted", *(["current"] if contract.current else [])]


def gated_keys(project: Project, naming: Naming) -> dict[dg.AssetKey, str]:
    """The keys of all the assets that the gate makes, each with its feed."""
    return {naming.key(f"{stage}_{name}"): name for name, feed in project.feeds.items() for stage in stages_of(feed)}


def slug(text: str) -> str:
    """A name that Dagster takes. Texts that differ only in what it refuses stay apart."""
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text).strip('_')[:80]}_{digest}".lstrip("_")


@dataclass(frozen=True)
class Feed:
    contract: Contract
    first_day: date
    naming: Naming = field(default_factory=Naming)

    @classmethod
    def load(cls, store: Store, contract: Contract, naming: Naming | None = None) -> "Feed":
        today = datetime.now(contract.zone).date()
        try:
            days = [] if contract.delivery.start else known_days(store, contract)
        except DqError:
            # A server that is down must not take the definitions with it. The feed's sensor and runs say why.
            days = list(filter(contract.covers, store.ledger.verdicts(contract.name)))
        first = contract.delivery.start or min([*days, today, contract.delivery.end or today])
        return cls(contract, max(first, EARLIEST), naming or Naming.last_loaded(store))

    @property
    def name(self) -> str:
        return self.contract.name

    def key(self, stage: str) -> dg.AssetKey:
        return self.naming.key(f"{stage}_{self.name}")

    def spec(self, stage: str, **attributes: Any) -> dg.AssetSpec:
        plain = dg.AssetSpec(f"{stage}_{self.name}", group_name=self.name, partitions_def=self.partitions, **attributes)
        return self.naming.spec(stage, self.name, plain)

    @property
    def verdict_check(self) -> dg.AssetCheckKey:
        """The one check that is not the contract's. It fails on a red day, and says why."""
        return dg.AssetCheckKey(self.key("accepted"), "verdict")

    @cached_property
    def partitions(self) -> dg.DailyPartitionsDefinition:
        end = self.contract.delivery.end
        ended = end is not None and self.first_day <= end < datetime.now(self.contract.zone).date()
        return dg.DailyPartitionsDefinition(
            start_date=str(self.first_day),
            end_date=str(end + timedelta(days=1)) if end and ended else None,
            timezone=self.contract.delivery.timezone,
            end_offset=0 if ended else 1,
        )

    def shows(self, day: date) -> bool:
        """Whether the day is a partition. The gate also judges days that are not, such as tomorrow."""
        return self.first_day <= day <= datetime.now(self.contract.zone).date() and self.contract.covers(day)

    @cached_property
    def checks(self) -> dict[dg.AssetCheckKey, Check[Any]]:
        """Those that can run. Each keeps its name, unless Dagster would refuse it or confuse it with another."""
        compared = self.contract.manifest_pattern or self.contract.delivery.has_control_records
        checks = [
            check
            for check in checks_of(self.contract).values()
            if check.action != "ignore" and (check.name != "manifest" or compared)
        ]
        alike = Counter(check.name.replace(".", "_") for check in checks)

        def key(check: Check[Any]) -> dg.AssetCheckKey:
            plain = re.fullmatch(r"[A-Za-z0-9_.]{1,100}", check.name) and alike[check.name.replace(".", "_")] == 1
            stage = "raw" if check.stage == "delivery" else "deduplicated"
            return dg.AssetCheckKey(self.key(stage), check.name if plain else slug(check.name))

        return {key(check): check for check in checks}


def known_days(store: Store, contract: Contract) -> list[date]:
    """The days that have landed or been judged."""
    judged = set(filter(contract.covers, Overview(store.ledger, contract.name).days()))
    return sorted({*landing.days_found(store.project.root, contract, judged), *judged})
