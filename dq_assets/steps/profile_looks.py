"""Measuring what each column's values look like, from the day's sample."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate

from dq_assets.checks.baseline.looks import MOST_COMMON, QUANTILES, TRAITS, Cell, Form, Looks, digest, shape, size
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
    for name, (partner, unexplained) in best_partners(sample).items():
        looks[name] = replace(looks[name], partner=partner, unexplained=round(unexplained, 2))
    return looks


def _looks(sample: Sample, form: Form, cells: list[Cell]) -> Looks:
    weights: dict[Cell, float] = defaultdict(float)
    for value, weight in zip(cells, sample.weights, strict=True):
        weights[value] += weight
    null, rows = weights.pop(None, 0) / sum(sample.weights), Counter(cells)
    if len(cells) - rows[None] < LEAST_ROWS:
        return Looks(form, 0, round(null, 3))
    total = sum(weights.values())
    shares = {value: weight / total for value, weight in weights.items()}
    traits = {name: sum(map(shares.__getitem__, filter(trait.test, shares))) for name, trait in TRAITS[form].items()}
    shapes = defaultdict[str, float](float)
    for value, share in shares.items() if form == "text" else []:
        shapes[shape(value)] += share
    common = {value: share for value, share in shares.items() if rows[value] >= COMMON_ROWS and form != "time"}
    return Looks(
        form,
        count=max(round(sample.independent * (1 - null)), 1),
        null=round(null, 3),
        top=round(max(shares.values()), 3),
        traits={name: round(share, 3) for name, share in traits.items() if share},
        sizes=_quantiles([(own, share) for value, share in shares.items() if (own := size(form, value)) is not None]),
        common=_largest(common, MOST_COMMON),
        shapes=_largest(shapes, MOST_SHAPES),
    )


def _largest(shares: dict[Cell, float], most: int) -> dict[str, float]:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])[:most]
    return {digest(value): round(share, 3) for value, share in ranked if share >= COMMON_SHARE}


def _quantiles(sizes: list[tuple[float, float]]) -> list[float]:
    if not sizes:
        return []
    sizes.sort()
    reached = list(accumulate(share for _, share in sizes))
    places = (bisect_left(reached, reached[-1] * (step + 0.5) / QUANTILES) for step in range(QUANTILES))
    rounded = (float(f"{sizes[place][0]:.3g}") for place in places)
    return [int(value) if value % 1 == 0 and abs(value) < 1e6 else value for value in rounded]
