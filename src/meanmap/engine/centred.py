"""A Gram matrix less the terms a[i] + a[j] that no contrast sees, and its sums along rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.engine.costs import PRODUCT_COST
from meanmap.engine.lowrank import chunks, factor_work
from meanmap.engine.products import row_products
from meanmap.engine.sweeps import Sorted
from meanmap.engine.threads import run
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, like, to_numpy, widen

TILED_ROWS = 1024
"""Up to here tiles are cheap, and they cancel fewer digits than a shortcut does."""
_CANCELLED = 1e-14
"""A difference that is this share of its terms is only rounding error."""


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
    def model(self) -> Array:
        model = self.points.model
        return model.detach() if is_tensor(model) else model

    @property
    def cost(self) -> float:
        return self.points.cost + 1

    def factor(self, squarings: int = 0) -> Factor | None:
        inner = None if squarings else self.points.factor()
        return inner and _ShiftedFactor(inner, self.shifts)


@dataclass(frozen=True)
class _ShiftedFactor(Factor):
    """The features of `inner` about a point amid them, and two more that carry the shifts."""

    inner: Factor
    shifts: Floats

    @cached_property
    def _centre_and_radius(self) -> tuple[Floats, float]:
        few = self.inner.mix(self.inner.basis(evenly(len(self.shifts), 256)))
        return few.mean(axis=0), float(np.sqrt(few.var(axis=0).sum())) or 1.0

    def basis(self, rows: slice | Ints) -> Floats:
        (centre, radius), shifts = self._centre_and_radius, self.shifts[rows]
        block, signed = np.empty((len(shifts), self.width)), centre * self.inner.spectrum[1]
        centred = np.subtract(self.inner.mix(self.inner.basis(rows)), centre, out=block[:, :-2])
        shifts = (shifts - centred @ signed - centre @ signed / 2) / radius
        # With p = (r − a)/√2 and q = (r + a)/√2, pp′ − qq′ = −r·(a + a′).
        block[:, -2], block[:, -1] = (radius - shifts) / 2**0.5, (radius + shifts) / 2**0.5
        return block

    @property
    def width(self) -> int:
        return len(self.spectrum[1])

    @property
    def cost(self) -> float:
        return self.inner.cost + self.inner.width * (4 + self.inner.rank * PRODUCT_COST)

    @cached_property
    def spectrum(self) -> tuple[Floats | None, Floats]:
        return None, np.append(self.inner.spectrum[1], [1.0, -1.0])


def thin_factor(points: Points) -> Factor | None:
    """The kernel's factor, if it has one and enough rows to repay it."""
    factor = points.factor() if len(points) > TILED_ROWS else None
    return factor if factor and 4 * factor.rank < len(points) else None


def diagonal_of(points: Points) -> Floats:
    return to_numpy(widen(points.diagonal()))


def dense(points: Points) -> Floats:
    """The whole Gram matrix of a few rows."""
    return to_numpy(widen(points.gram(points)))


def row_sums(points: Points, weights: Floats, *, squares: bool = False) -> Floats:
    """For each row i, the sum over j ≠ i of k(i, j)·weights[j], and with `squares` also of k(i, j)².

    The shape is (1 or 2, rows).
    """
    shifted = points if isinstance(points, ShiftedPoints) else ShiftedPoints(points, np.zeros(len(points)))
    if factor := thin_factor(shifted):
        return _factored_row_sums(factor, weights, squares)
    if len(points) > TILED_ROWS and (form := shifted.points.semiseparable()):
        return _swept_row_sums(form, shifted.shifts, weights)[: 1 + squares]
    columns = np.column_stack([weights, np.ones(len(points))])
    sums = row_products([points], [(0,), (0, 0)][: 1 + squares], columns)
    return np.stack([to_numpy(own[:, power]) for power, own in enumerate(sums)])


def _factored_row_sums(factor: Factor, weights: Floats, squares: bool) -> Floats:
    cuts, signs = chunks(len(weights), factor.width), factor.spectrum[1]
    work = factor_work(factor, len(weights), 1 + squares * factor.width)

    def gather(cut: slice) -> Floats:
        block = factor.basis(cut) * signs
        return np.vstack([weights[cut] @ block, *([block.T @ block] if squares else [])])

    totals = np.asarray(sum(run(gather, cuts, work, loops=False)))

    def spread(cut: slice) -> Floats:
        block = factor.basis(cut)
        own = np.einsum("ij,ij,j->i", block, block, signs)
        sums = [block @ totals[0] - own * weights[cut]]
        if squares:
            rest = np.einsum("ij,ij->i", block @ totals[1:], block) - own**2
            sums.append(rest * (rest > _CANCELLED * (abs(block) @ np.sqrt(totals[1:].diagonal())) ** 2))
        return np.array(sums)

    return np.concat(list(run(spread, cuts, work, loops=False)), axis=1)


def _swept_row_sums(form: Semiseparable, shifts: Floats, weights: Floats) -> Floats:
    n, own, ones = len(shifts), form.polynomial[0] - 2 * shifts, np.ones(len(shifts))
    weighted, plain, shifted = Sorted(form).apply(np.column_stack([weights, ones, shifts])).T
    terms = Sorted(form.squared()).apply(ones[:, None])[:, 0] + n * shifts**2 + shifts @ shifts
    rest = terms - 2 * shifted - 2 * shifts * (plain - shifts.sum()) - own**2
    weighted = weighted - shifts * weights.sum() - shifts @ weights - own * weights
    return np.array([weighted, rest * (rest > _CANCELLED * terms)])


def u_centred(points: Points) -> ShiftedPoints:
    """Shifted so that each row sums to 0 without its diagonal entry."""
    n = len(points)
    sums = row_sums(points, np.ones(n))[0]
    return ShiftedPoints(points, (sums - sums.sum() / (2 * (n - 1))) / (n - 2))
