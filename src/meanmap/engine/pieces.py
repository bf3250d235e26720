"""Sums of a Gram matrix, or of the product of two, between runs of rows: in linear time on features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from meanmap.engine.centred import FACTOR_STRIPE, Factor, diagonal_of
from meanmap.engine.pool import run
from meanmap.engine.sums import bin_sums, run_totals
from meanmap.engine.tiles import runs_within, stripes
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Floats, Ints, like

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


def piece_sums(points: Points, edges: Ints) -> tuple[Floats, Floats]:
    """Between each two runs, the sum over pairs of different rows; and each run's sum of the diagonal."""
    factor = Factor.of(points)
    if factor is None:
        sums = bin_sums(points, edges)
        return sums.between[0], sums.diagonal[0]
    signs, cuts = factor.signs, stripes(len(points), FACTOR_STRIPE)

    def add(cut: slice) -> Floats:
        block = factor[cut]
        return run_totals(np.column_stack([block, block**2 @ signs]).T, runs_within(edges, cut)[1])

    totals = np.zeros((len(signs) + 1, len(edges) - 1))
    for cut, part in zip(cuts, run(add, cuts, 8.0 * len(points) * len(signs), loops=False), strict=True):
        totals[:, runs_within(edges, cut)[0]] += part
    return totals[:-1].T * signs @ totals[:-1] - np.diag(totals[-1]), totals[-1]


def product_sums(k: Points, l: Points, edges: Ints) -> Floats:
    """Between each two runs, the sum of k·l over pairs of different rows."""
    left, right = Factor.of(k), Factor.of(l)
    if left is None or right is None:
        return np.asarray(bin_sums(_ProductPoints(k, l, k is l), edges).between[0])
    runs = [slice(*ends) for ends in pairwise(edges.tolist())]
    between = -np.diag(run_totals(diagonal_of(k) * diagonal_of(l), edges))
    for columns in stripes(len(left.signs), max(1, _HELD_NUMBERS // (len(runs) * len(right.signs)))):
        products = _cross_products(left, right, columns, runs)
        between += products * np.outer(left.signs[columns], right.signs).ravel() @ products.T
    return between


def _cross_products(left: Factor, right: Factor, columns: slice, runs: list[slice]) -> Floats:
    """For each run, some rows of leftᵀ·right, flattened."""

    def multiply(rows: slice) -> Floats:
        inner = stripes(rows.stop - rows.start, FACTOR_STRIPE)
        cuts = [slice(rows.start + cut.start, rows.start + cut.stop) for cut in inner]
        return np.ravel(sum(left[cut][:, columns].T @ right[cut] for cut in cuts))

    work = len(left.shifts) * len(right.signs) * (4 + len(left.signs[columns]) / 10)
    return np.array(list(run(multiply, runs, work, loops=False)))
