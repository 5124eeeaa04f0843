"""Measuring how well each column is predicted by another, as a price is by its product.

The rows are sorted by the other column, and each is compared with the next. Where that column tells nothing, the two
differ as much as any two rows do.
"""

from collections import Counter
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from dq_assets.checks.baseline.looks import Cell
from dq_assets.steps.sample import Sample

# A wide feed's columns are compared within runs of this many, so that time grows no faster than the width.
BLOCK = 30
# Chance must make at least this many pairs differ for their likeness to mean anything.
LEAST_PAIRS = 30
# Two numbers are much the same if fewer than this share of the rows lie between them.
NEAR = 0.02
# A column that leaves more than this unexplained is not worth naming.
WEAK = 0.7

Rows = NDArray[np.intp]
Numbers = NDArray[np.float64]


def best_partners(sample: Sample) -> dict[str, tuple[str, float, list[str]]]:
    """For each column that can be compared: its best predictor, the share left unexplained, and the columns untried."""
    # Equal values are taken in a fixed random order, or a sorted file would make unrelated columns look related.
    shuffled, best = np.random.RandomState(0).permutation(len(sample.rows)), {}
    # Late rows rightly break the order of times.
    names = [name for name, form in sample.forms.items() if form != "time"]
    for start in range(0, len(names), BLOCK):
        block = names[start : start + BLOCK]
        places = np.array([_places(sample.cells[name])[shuffled] for name in block])
        ordered = np.array([_is_ordered(sample, name) for name in block])
        left = np.array(
            [_unexplained(places, ordered, *_neighbours(*own)) for own in zip(places, ordered, strict=True)]
        )
        np.fill_diagonal(left, np.inf)
        for name, shares in zip(block, left.T, strict=True):
            if (share := float(shares.min())) < np.inf:
                untried = [block[at] for at in np.flatnonzero(np.isinf(shares)) if block[at] != name]
                best[name] = block[shares.argmin()] if share < WEAK else "", min(share, 1), untried
    return best


def least_alike(sample: Sample, column: str, partner: str) -> list[int]:
    """Where in the sample `column` differs from that of a row with much the same `partner`, the most first."""
    if partner not in sample.cells:
        return []
    places = _places(sample.cells[column])
    first, second = _neighbours(_places(sample.cells[partner]), _is_ordered(sample, partner))
    gaps = np.nan_to_num(np.abs(places[first] - places[second]))
    return [int(second[pair]) for pair in np.argsort(-gaps, kind="stable") if gaps[pair]]


def _is_ordered(sample: Sample, name: str) -> bool:
    """Near numbers are alike. Texts are alike only when they are equal."""
    return sample.forms[name] == "number"


def _places(cells: list[Cell]) -> Numbers:
    """Each value's place in order, from 0 to 1, or NaN for null."""
    counts = Counter(cells)
    values = sorted(counts.keys() - {None})
    places = dict(zip(values, accumulate(map(counts.__getitem__, values)), strict=True)) | {None: np.nan}
    return (np.fromiter(map(places.__getitem__, cells), float, len(cells)) - 1) / len(cells)


def _neighbours(places: Numbers, ordered: bool) -> tuple[Rows, Rows]:
    order = np.argsort(places, kind="stable")
    gaps = np.diff(places[order])
    alike = gaps < NEAR if ordered else gaps == 0
    return order[:-1][alike], order[1:][alike]


def _unexplained(places: Numbers, ordered: NDArray[np.bool_], first: Rows, second: Rows) -> Numbers:
    """For each column, how much these pairs of rows differ, beside how much they do when they are paired by chance."""

    own = places[:, first]

    def differences(others: Rows) -> tuple[Numbers, Numbers]:
        gaps = own - places[:, others]
        squares = np.fmax(gaps**2, 0)
        unequal = np.count_nonzero(squares, axis=1)
        return np.where(ordered, squares.sum(axis=1), unequal) / (1e-9 + (~np.isnan(gaps)).sum(axis=1)), unequal

    near, _ = differences(second)
    chance, unequal = differences(np.sort(second))
    # Among many partners one fits by luck, so each is taken to be two standard errors worse than it looks.
    left = near / (1e-12 + chance) * (1 + 2 / np.sqrt(1 + unequal))
    return np.where(unequal >= LEAST_PAIRS, left, np.inf)
