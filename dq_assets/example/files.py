"""Writing the example as its producer would: the day's files first, and their manifest last."""

import json
from datetime import date
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from time import gmtime, strftime

from dq_assets.example.defects import NEW_TYPE, SENT_AGAIN
from dq_assets.example.month import Delivery, Month, build_month
from dq_assets.example.traffic import ACCOUNTS, DEFAULT_SEED, Event, Traffic
from dq_assets.locations import write_if_changed

FEED = "events"
CONTRACT = Path("contracts", f"{FEED}.yml")


def contract_text() -> str:
    return files(__package__).joinpath(CONTRACT.name).read_text(encoding="utf-8")


def write_example(root: Path, seed: int = DEFAULT_SEED, rhythm: bool = False) -> Month:
    """Land August and September in a project folder. A contract that is already there is left alone."""
    return write_month(root, build_month(Traffic(seed, rhythm)))


def write_month(root: Path, month: Month) -> Month:
    if not (root / CONTRACT).exists():
        write_if_changed(root / CONTRACT, contract_text().encode())
    write_if_changed(root / "references" / "accounts.csv", "\n".join(["account_id", *ACCOUNTS, ""]).encode())
    for day, delivery in month.deliveries.items():
        _land(root, day, delivery)
    return month


def send_again(root: Path, month: Month) -> Month:
    """The producer sends the truncated, shifted and silent days again, correctly. Returns the month as it now is."""
    mended = month.sent_again()
    for day in SENT_AGAIN:
        _land(root, day, mended.deliveries[day])
    return mended


def amend_contract(root: Path) -> None:
    """The contract's owner allows the new event type, and accepts `type` as another name for its column."""
    text = (root / CONTRACT).read_text(encoding="utf-8")
    text = text.replace("page_view, purchase]}", f"page_view, purchase, {NEW_TYPE}], aliases: [type]}}")
    write_if_changed(root / CONTRACT, text.replace('version: "1.0"', 'version: "1.1"').encode())


def _land(root: Path, day: date, delivery: Delivery) -> None:
    content = _csv(delivery.header, delivery.rows)
    promised = delivery.promised or delivery.rows
    described = _describe(_csv(delivery.header, promised) if delivery.promised else content, promised)
    names = [f"part-{number}.csv" for number in range(delivery.copies)]
    for name in names:
        write_if_changed(root / "landing" / FEED / str(day) / name, content)
    manifest = {"files": [{"name": name, **described} for name in names]}
    write_if_changed(root / "manifests" / FEED / f"{day}.json", f"{json.dumps(manifest, indent=2)}\n".encode())


def _describe(content: bytes, rows: list[Event]) -> dict[str, object]:
    cents = sum(round(row.value * 100) for row in rows if row.value is not None)
    sums = {"value": f"{cents // 100}.{cents % 100:02}"}
    return {"rows": len(rows), "bytes": len(content), "sha256": sha256(content).hexdigest(), "sums": sums}


def _csv(header: tuple[str, ...], rows: list[Event]) -> bytes:
    return "\n".join([",".join(header), *map(_line, rows), ""]).encode()


def _line(row: Event) -> str:
    value = "" if row.value is None else f"{row.value:.2f}"
    times = f"{_timestamp(row.occurred_at)},{_timestamp(row.received_at)}"
    return f"{row.event_id},{row.account_id or ''},{row.event_type},{row.platform},{value},{times}"


def _timestamp(seconds: int) -> str:
    return strftime("%Y-%m-%dT%H:%M:%SZ", gmtime(seconds))
