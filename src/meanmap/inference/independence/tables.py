"""Products of two variables' features, summed over each meeting of blocks, in one linear pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pages import sum_rows
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import Blocks

_PAGE_ROWS = 8192

FeaturePairs = Callable[[list[Sample], Ints | None], Sequence[tuple[Floats, Floats]]]
"""From the same rows of both variables, and their strata, to pairs of feature matrices."""


@dataclass(frozen=True)
class Table:
    products: Floats
    """(g, g, features of x, features of y), for x's block and y's."""
    left: Floats
    """The sum of each feature of x."""
    right: Floats

    def __add__(self, other: "Table") -> "Table":
        return Table(self.products + other.products, self.left + other.left, self.right + other.right)


def tables(
    pairs: FeaturePairs,
    variables: Sequence[Sample],
    rows: Ints,
    row_work: float,
    centring: Floats | None = None,
    strata: Ints | None = None,
) -> list[Table]:
    """A table for each pair of features, over the blocks `rows`. `centring` mixes the blocks first."""
    multiply = partial(_page_tables, pairs, len(rows), centring)
    return sum_rows(multiply, variables, row_work, strata, rows=rows, most=_PAGE_ROWS)


def _page_tables(
    pairs: FeaturePairs, g: int, centring: Floats | None, page: list[Sample], strata: Ints | None
) -> list[Table]:
    def by_position(features: Floats) -> Floats:
        blocks = features.reshape(g, -1)
        blocks = blocks if centring is None else centring.astype(blocks.dtype) @ blocks
        return blocks.reshape(g, len(features) // g, -1).swapaxes(0, 1).reshape(len(features) // g, -1)

    found = []
    for left, right in pairs(page, strata):
        products = (by_position(left).T @ by_position(right)).reshape(g, left.shape[1], g, right.shape[1])
        sums = (each.sum(axis=0, dtype=np.float64) for each in (left, right))
        found.append(Table(np.ascontiguousarray(products.swapaxes(1, 2)), *sums))
    return found


def covariance_terms(
    pairs: FeaturePairs, variables: Sequence[Sample], blocks: Blocks, row_work: float
) -> tuple[Floats, Floats]:
    """For one pair of features, the part of their covariance that no draw changes, and each meeting's."""
    count = len(variables[0])
    if blocks.centred:
        (moving,) = tables(pairs, variables, blocks.rows, row_work, blocks.centring)
        return np.zeros(moving.products.shape[2:]), moving.products / max(len(blocks.used()[0]), 1)
    (moving,) = tables(pairs, variables, blocks.rows, row_work)
    fixed, left, right = np.zeros(moving.products.shape[2:]), moving.left, moving.right
    if len(outside := blocks.outside(count)):
        (still,) = tables(pairs, variables, outside[None], row_work)
        fixed, left, right = still.products[0, 0], left + still.left, right + still.right
    return (fixed - np.outer(left, right) / count) / count, moving.products / count
