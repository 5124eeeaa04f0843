"""Write two weeks of a made-up retailer's files, and a dbt mart: `python examples/retailer/write.py FOLDER`."""

import argparse
import csv
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

DAYS = [date(2026, 3, 2) + timedelta(days=n) for n in range(14)]
CORRECTED_DAY, LOST_LINE_DAY, BAD_CUSTOMER_DAY, CUT_DAY = DAYS[7], DAYS[9], DAYS[-1], DAYS[11]
COUNTRIES = ["DE", "FR", "NL", "US"]
CENT = Decimal("0.01")


@dataclass(frozen=True)
class Version:
    order_id: int
    customer_id: str
    status: str
    total: Decimal
    refunded: Decimal
    placed_on: date
    updated_at: datetime


class Retailer:
    def __init__(self, seed: int) -> None:
        self.chance = Random(seed)
        self.prices = {f"SKU-{n:03}": self.chance.randrange(199, 8999) * CENT for n in range(60)}
        self.countries = {f"C{n:05}": self.chance.choice(COUNTRIES) for n in range(400)}
        # What each day's files have.
        self.orders: dict[date, list[Version]] = defaultdict(list)
        self.lines: dict[date, list[tuple[object, ...]]] = defaultdict(list)
        self.payments: dict[date, list[tuple[int, Decimal]]] = defaultdict(list)
        self.customers: dict[date, dict[str, str]] = {}
        # Each order as the shop last told of it.
        self.truth: dict[int, Version] = {}
        for day in DAYS:
            self.countries |= {f"C{len(self.countries) + n:05}": self.chance.choice(COUNTRIES) for n in range(4)}
            self.countries[self.chance.choice(list(self.countries))] = self.chance.choice(COUNTRIES)
            self.customers[day] = dict(self.countries)
            for _ in range(self.chance.randrange(190, 210)):
                self._place(day)

    def _place(self, day: date) -> None:
        chance, order_id = self.chance, 100_000 + len(self.truth)
        bought = [(sku, chance.randint(1, 3)) for sku in chance.sample(list(self.prices), chance.randint(1, 4))]
        lines = [(order_id, n, sku, units, units * self.prices[sku]) for n, (sku, units) in enumerate(bought, 1)]
        self.lines[day] += lines
        at = datetime.combine(day, time(6)) + timedelta(seconds=chance.randrange(14 * 3600))
        total = sum((line[-1] for line in lines), Decimal(0))
        first = Version(order_id, chance.choice(list(self.countries)), "new", total, 0 * CENT, day, at)
        for version in self._life(first):
            # A change may reach the file two days late, after the next one, and may come twice.
            late = version.status != "new" and chance.random() < 0.05
            sent = version.updated_at.date() + timedelta(days=2 * late)
            self.orders[sent].append(version)
            self.orders[sent + timedelta(days=1)] += [version] * (chance.random() < 0.01)
            if sent <= DAYS[-1]:
                self.truth[order_id] = version
            if amount := {"paid": total, "returned": -version.refunded, "deleted": -total}.get(version.status):
                self.payments[version.updated_at.date()].append((order_id, amount))

    def _life(self, new: Version) -> Iterator[Version]:
        def then(version: Version, status: str, seconds: int) -> Version:
            wait = timedelta(seconds=seconds + self.chance.randrange(1, 3600))
            return replace(version, status=status, updated_at=version.updated_at + wait)

        yield new
        if (luck := self.chance.random()) < 0.06:
            return
        yield (paid := then(new, "paid", 0))
        yield (last := then(paid, "deleted" if luck < 0.1 else "shipped", 23 * 3600))
        if luck > 0.9:
            yield replace(then(last, "returned", 23 * 3600), refunded=(last.total / 2).quantize(CENT))

    def revenue(self) -> dict[str, Decimal]:
        """By the country in which the customer now lives."""
        sums: dict[str, Decimal] = defaultdict(Decimal)
        for order in self.truth.values():
            if order.status not in ("new", "deleted"):
                sums[self.countries[order.customer_id]] += order.total - order.refunded
        return dict(sums)


def write_csv(path: Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)


def write_orders(folder: Path, day: date, versions: list[Version]) -> None:
    def write(hour: str, rows: list[Version]) -> None:
        cells = (vars(row).values() for row in sorted(rows, key=lambda row: row.updated_at))
        write_csv(folder / f"orders_{day:%Y%m%d}_{hour}.csv", [vars(rows[0]), *cells])

    if day == CORRECTED_DAY:
        # The first export has ten wrong totals, and an order that was never placed.
        wrong = [replace(row, total=row.total * 10) for row in versions[:10]]
        write("220000", [*wrong, *versions[10:], replace(versions[-1], order_id=999_999, status="paid")])
    write("234500" if day == CORRECTED_DAY else "220000", versions)


def write_settlement(folder: Path, day: date, payments: list[tuple[int, Decimal]]) -> None:
    def money(amount: Decimal) -> str:
        return f"${amount:,}" if amount >= 0 else f"(${-amount:,})"

    details = [(f"P{day:%m%d}{n:04}", order, money(amount)) for n, (order, amount) in enumerate(payments)]
    trailer = ("TRL", len(details), money(sum((amount for _, amount in payments), Decimal(0))))
    sent = details[:-26] if day == CUT_DAY else details
    rows = [("HDR", "ACQUIRER", f"{day:%Y%m%d}"), ("payment_id", "order_id", "amount"), *sent, trailer]
    write_csv(folder / f"settlement_{day:%Y%m%d}.txt", rows, "|")


def write(root: Path, seed: int = 1) -> dict[str, Decimal]:
    """Gives the true revenue of each country."""
    retailer, folder = Retailer(seed), root / "vendor"
    for day in DAYS:
        write_orders(folder, day, retailer.orders[day])
        write_settlement(folder, day, retailer.payments[day])
        lines = retailer.lines[day]
        if day == LOST_LINE_DAY:
            lines.remove(next(line for line in lines if line[1] == 3))
        write_csv(folder / f"lines_{day:%Y%m%d}.csv", [("order_id", "line_no", "sku", "quantity", "amount"), *lines])
        customers = retailer.customers[day] | ({"C00007": "??"} if day == BAD_CUSTOMER_DAY else {})
        write_csv(folder / f"customers_{day:%Y%m%d}.csv", [("customer_id", "country"), *customers.items()])
    shutil.copytree(Path(__file__).parent / "dbt_project", root / "dbt_project", dirs_exist_ok=True)
    return retailer.revenue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    truth = write(options.folder, options.seed)
    print(f"Wrote {len(DAYS)} days to {options.folder / 'vendor'}. The true revenue is {sum(truth.values()):,}.")
