"""A Gram matrix less the terms a[i] + a[j] that no contrast sees, and its sums along rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meanmap.engine.pool import run
from meanmap.engine.sums import pass_work
from meanmap.engine.tiles import stripes, triangle
from meanmap.kernels.base import Points
from meanmap.kernels.dot import DotPoints
from meanmap.primitives.arrays import Array, Floats, Ints, like, to_numpy, widen

FACTOR_ROWS = 1024
"""Up to here tiles are cheap, and they cancel fewer digits than a factor does."""
FACTOR_STRIPE = 4096


@dataclass(frozen=True)
class ShiftedPoints(Points):
    """k(i, j) − shifts[i] − shifts[j]."""

    points: Points
    shifts: Floats

    def __len__(self) -> int:
        return len(self.shifts)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, points=self.points[rows], shifts=self.shifts[rows])

    def gram(self, other: Self) -> Array:
        tile = self.points.gram(other.points)
        tile -= like(self.shifts, tile)[:, None]
        tile -= like(other.shifts, tile)
        return tile

    def diagonal(self) -> Array:
        return diagonal_of(self.points) - 2 * self.shifts

    @property
    def cost(self) -> float:
        return self.points.cost + 1


@dataclass(frozen=True)
class Factor:
    """A thin matrix Z, made stripe by stripe, for which Z·diag(signs)·Zᵀ is a Gram matrix."""

    features: Floats
    centre: Floats
    shifts: Floats
    unit: float
    """The typical length of a centred row."""

    @classmethod
    def of(cls, points: Points) -> Factor | None:
        """The factor of explicit features, shifted or not, if they have enough rows to repay it."""
        inner = points.points if isinstance(points, ShiftedPoints) else points
        if not (isinstance(inner, DotPoints) and inner.degree == 1):
            return None
        if len(inner) <= max(FACTOR_ROWS, 4 * inner.features.shape[1]):
            return None
        features = to_numpy(inner.features)
        few = widen(features[:: len(features) // 256 + 1])
        shifts = points.shifts if isinstance(points, ShiftedPoints) else np.zeros(len(points))
        unit = float(np.sqrt(few.var(axis=0).sum())) or 1.0
        return cls(features, few.mean(axis=0), shifts - inner.offset / 2, unit)

    def __getitem__(self, rows: slice) -> Floats:
        block = np.empty((len(self.shifts[rows]), len(self.signs)))
        centred = np.subtract(self.features[rows], self.centre, out=block[:, :-2])
        shifts = (self.shifts[rows] - centred @ self.centre - self.centre @ self.centre / 2) / self.unit
        # With p = (u − a)/√2 and q = (u + a)/√2, pp′ − qq′ = −u·(a + a′).
        block[:, -2], block[:, -1] = (self.unit - shifts) / 2**0.5, (self.unit + shifts) / 2**0.5
        return block

    @property
    def signs(self) -> Floats:
        return np.append(np.ones(len(self.centre) + 1), -1.0)


def diagonal_of(points: Points) -> Floats:
    return to_numpy(widen(points.diagonal()))


def dense(points: Points) -> Floats:
    """The whole Gram matrix of a few rows."""
    return to_numpy(widen(points.gram(points)))


def row_sums(points: Points, weights: Floats, *, squares: bool = False) -> Floats:
    """For each row i, the sum over j ≠ i of k(i, j)·weights[j], and with `squares` also of k(i, j)².

    The shape is (1 or 2, rows).
    """
    if factor := Factor.of(points):
        return _factored_row_sums(factor, weights, squares)
    cuts = stripes(len(points))
    parts = [points[cut] for cut in cuts]

    def sum_tile(pair: tuple[int, int]) -> tuple[list[Floats], list[Floats]]:
        i, j = pair
        tile = parts[i].gram(parts[j])
        if i == j:
            each = np.arange(len(tile))
            tile[each, each] = 0
        down, across = [tile @ like(weights[cuts[j]], tile)], [like(weights[cuts[i]], tile) @ tile]
        if squares:
            tile *= tile
            down.append(tile @ like(np.ones(tile.shape[1]), tile))
            across.append(like(np.ones(len(tile)), tile) @ tile)
        return list(map(to_numpy, down)), list(map(to_numpy, across))

    sums = np.zeros((1 + squares, len(points)))
    pairs = triangle(len(cuts))
    for (i, j), (down, across) in zip(pairs, run(sum_tile, pairs, pass_work(points, 2)), strict=True):
        sums[:, cuts[i]] += down
        if i < j:
            sums[:, cuts[j]] += across
    return sums


def _factored_row_sums(factor: Factor, weights: Floats, squares: bool) -> Floats:
    cuts, signs = stripes(len(weights), FACTOR_STRIPE), factor.signs
    work = len(weights) * len(signs) * (2 + squares * len(signs) / 10)

    def gather(cut: slice) -> Floats:
        block = factor[cut] * signs
        return np.vstack([weights[cut] @ block, *([block.T @ block] if squares else [])])

    totals = np.asarray(sum(run(gather, cuts, work, loops=False)))

    def spread(cut: slice) -> Floats:
        block = factor[cut]
        own = np.einsum("ij,ij,j->i", block, block, signs)
        sums = [block @ totals[0] - own * weights[cut]]
        if squares:
            sums.append((np.einsum("ij,ij->i", block @ totals[1:], block) - own**2).clip(0))
        return np.array(sums)

    return np.concat(list(run(spread, cuts, work, loops=False)), axis=1)


def u_centred(points: Points) -> ShiftedPoints:
    """Shifted so that each row sums to 0 without its diagonal entry."""
    n = len(points)
    sums = row_sums(points, np.ones(n))[0]
    return ShiftedPoints(points, (sums - sums.sum() / (2 * (n - 1))) / (n - 2))
