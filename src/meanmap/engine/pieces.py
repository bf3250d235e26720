"""Sums of the entrywise product of two Gram matrices between runs of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from meanmap.engine.centred import diagonal_of, thin_factor
from meanmap.engine.costs import PRODUCT_COST
from meanmap.engine.lowrank import chunks, factor_work
from meanmap.engine.sums import bin_sums, tiled_work
from meanmap.engine.threads import run
from meanmap.engine.tiles import stripes
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor
from meanmap.primitives.arrays import Array, Floats, Ints, like
from meanmap.primitives.labels import run_totals

_HELD_NUMBERS = 2**23


@dataclass(frozen=True)
class _ProductPoints(Points):
    k: Points
    l: Points
    same: bool

    def __len__(self) -> int:
        return len(self.k)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, k=self.k[rows], l=self.l[rows])

    def gram(self, other: Self) -> Array:
        tile = self.k.gram(other.k)
        second = tile if self.same else self.l.gram(other.l)
        if second.dtype.itemsize > tile.dtype.itemsize:
            tile, second = second, tile
        tile *= like(second, tile)
        return tile

    def diagonal(self) -> Array:
        return diagonal_of(self.k) * diagonal_of(self.l)

    @property
    def cost(self) -> float:
        return self.k.cost + self.l.cost


def product_sums(k: Points, l: Points, edges: Ints) -> Floats:
    """Between each two runs, the sum of k·l over pairs of different rows."""
    product, runs = _ProductPoints(k, l, k is l), [slice(*ends) for ends in pairwise(edges.tolist())]
    left, right = thin_factor(k), thin_factor(l)
    if not (left and right) or (len(k) + len(runs) ** 2) * left.rank * right.rank * PRODUCT_COST > tiled_work(
        product
    ):
        return np.asarray(bin_sums(product, edges).between[0])
    between = -np.diag(run_totals(product.diagonal(), edges))
    rows, columns = left.spectrum[1], right.spectrum[1]
    for some in stripes(len(rows), max(1, _HELD_NUMBERS // (len(runs) * len(columns)))):
        tables = _cross_products(left, right, some, runs)
        between += tables * np.outer(rows[some], columns).ravel() @ tables.T
    return between


def _cross_products(left: Factor, right: Factor, some: slice, runs: list[slice]) -> Floats:
    """For each run, the products between `some` of the left features and all of the right, flattened."""

    def multiply(rows: slice) -> Floats:
        cuts = chunks(rows.stop - rows.start, left.width + right.width, rows.start)
        return np.ravel(sum(left.mix(left.basis(c))[:, some].T @ right.mix(right.basis(c)) for c in cuts))

    work = factor_work(left, runs[-1].stop) + factor_work(right, runs[-1].stop, some.stop - some.start)
    return np.array(list(run(multiply, runs, work, loops=False)))
