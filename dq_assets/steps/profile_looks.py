"""Measuring what each column's values look like, from the day's sample."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from dq_assets.checks.baseline.looks import MOST_COMMON, QUANTILES, TRAITS, Cell, Form, Looks, digest, shapes, size
from dq_assets.checks.day.values import LEAST_ROWS
from dq_assets.steps.profile_relations import best_partners
from dq_assets.steps.sample import Sample

MOST_SHAPES = 8
# A value that only a few rows share may identify someone, so not even its digest is kept.
COMMON_ROWS = 5
COMMON_SHARE = 0.005


def measure_looks(sample: Sample) -> dict[str, Looks]:
    if len(sample.rows) < LEAST_ROWS:
        return {}
    looks = {name: _looks(sample, form, sample.cells[name]) for name, form in sample.forms.items()}
    for name, (partner, unexplained, untried) in best_partners(sample).items():
        looks[name] = replace(looks[name], partner=partner, unexplained=round(unexplained, 2), untried=untried)
    return looks


def _looks(sample: Sample, form: Form, cells: list[Cell]) -> Looks:
    rows = Counter(cells)
    weights = _totals(cells, sample.weights) if min(sample.weights) < 1 else dict[Cell, float](rows)
    null = weights.pop(None, 0) / sum(sample.weights)
    if len(cells) - rows[None] < LEAST_ROWS:
        return Looks(form, 0, round(null, 3))
    total, values = sum(weights.values()), list(weights)
    shares = [weight / total for weight in weights.values()]
    shaped = shapes(values) if form == "text" else []
    traits = {
        name: sum(compress(shares, map(trait.holds, shaped if trait.of_shape else values)))
        for name, trait in TRAITS[form].items()
    }
    common = {} if form == "time" else {v: weights[v] / total for v in values if rows[v] >= COMMON_ROWS}
    return Looks(
        form,
        count=max(round(sample.independent * (1 - null)), 1),
        null=round(null, 3),
        top=round(max(shares), 3),
        traits={name: round(share, 3) for name, share in traits.items() if share},
        sizes=_quantiles([size(form, value) for value in values], shares),
        common=_largest(common, MOST_COMMON),
        shapes=_largest(_totals(shaped, shares) if shaped else {}, MOST_SHAPES),
    )


def _totals(values: list[Cell], weights: list[float]) -> dict[Cell, float]:
    totals = defaultdict[Cell, float](float)
    for value, weight in zip(values, weights, strict=True):
        totals[value] += weight
    return totals


def _largest(shares: dict[Cell, float], most: int) -> dict[str, float]:
    ranked = sorted((pair for pair in shares.items() if pair[1] >= COMMON_SHARE), key=lambda pair: -pair[1])
    return {digest(value): round(share, 3) for value, share in ranked[:most]}


def _quantiles(sizes: list[float | None], shares: list[float]) -> list[float]:
    table = np.array([sizes, shares], float)
    table = table[:, ~np.isnan(table[0])]
    if not table.size:
        return []
    ordered, weights = table[:, np.lexsort(table[::-1])]
    reached = weights.cumsum()
    places = reached.searchsorted(reached[-1] * (np.arange(QUANTILES) + 0.5) / QUANTILES)
    rounded = (float(f"{value:.3g}") for value in ordered[places].tolist())
    return [int(value) if value % 1 == 0 and abs(value) < 1e6 else value for value in rounded]
