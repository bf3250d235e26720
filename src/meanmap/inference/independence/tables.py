"""Products of two variables' features, summed over each meeting of blocks, in one linear pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.paging import page_rows, sum_pages
from meanmap.engine.tiles import stripes
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import Blocks

FeaturePairs = Callable[[list[Sample]], Sequence[tuple[Floats, Floats]]]
"""From the same rows of both variables to pairs of their feature matrices."""


@dataclass(frozen=True)
class Table:
    products: Floats
    """(g, g, features of x, features of y), for x's block and y's."""
    left: Floats
    """The sum of each feature of x."""
    right: Floats

    def __add__(self, other: "Table") -> "Table":
        return Table(self.products + other.products, self.left + other.left, self.right + other.right)

    def as_paired(self) -> "Table":
        """The table of one block that holds all of these rows."""
        return Table(self.products.trace()[None, None], self.left, self.right)

    def covariance(self, rows: int) -> Floats:
        """Flat, for the table of one block of so many `rows`."""
        return np.ravel(self.products[0, 0] - np.outer(self.left, self.right) / rows) / rows

    def centred(self, blocks: Blocks) -> Floats:
        """(g², features of x, features of y), for features that are centred at each position."""
        g = len(blocks)
        centring = blocks.centring.astype(self.products.dtype)
        once = (centring @ self.products.reshape(g, -1)).reshape(g, g, -1)
        return np.asarray((centring @ once).reshape(g * g, *self.products.shape[2:]))


def tables(
    pairs: FeaturePairs, variables: Sequence[Sample], rows: Ints, row_work: float, edges: Ints | None = None
) -> Iterator[list[Table]]:
    """For each run of positions between `edges` in the blocks `rows`, a table for each pair of features."""
    g, length = rows.shape
    side = max(1, min(page_rows(rows.size, sum(each.width for each in variables)), 8192) // g)

    def multiply(page: list[Sample], _: None) -> list[Table]:
        return [_table(left, right, g) for left, right in pairs(page)]

    for start, stop in pairwise([0, length] if edges is None else edges.tolist()):
        pages = [(rows[:, start:stop][:, cut].ravel(), None) for cut in stripes(stop - start, side)]
        yield sum_pages(multiply, variables, pages, g * (stop - start) * row_work)


def _table(left: Floats, right: Floats, g: int) -> Table:
    length = len(left) // g
    a, b = (
        each.reshape(g, length, each.shape[1]).swapaxes(0, 1).reshape(length, -1) for each in (left, right)
    )
    products = (a.T @ b).reshape(g, left.shape[1], g, right.shape[1]).swapaxes(1, 2)
    return Table(
        np.ascontiguousarray(products),
        left.sum(axis=0, dtype=np.float64),
        right.sum(axis=0, dtype=np.float64),
    )
