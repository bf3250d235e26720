"""The engine's sums for Gram matrices that come as factors: time linear in the rows, and bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from meanmap.engine.costs import PRODUCT_COST
from meanmap.engine.threads import run
from meanmap.engine.tiles import aligned_stripes, runs_within, stripes
from meanmap.kernels.shortcuts import Factor
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import run_totals

_CHUNK_CELLS = 2**18
_START_WORK = 1e6
MOST_CROSS_CELLS = 2**24
"""The largest table of products between features that one task may hold."""


def chunks(count: int, width: int, start: int = 0) -> list[slice]:
    return stripes(count, max(256, _CHUNK_CELLS // max(width, 1)), start)


def factor_work(factor: Factor, count: int, columns: int = 1) -> float:
    """The work of reading `count` rows of a factor, and multiplying them by so many `columns`."""
    return _START_WORK + factor.setup + count * (factor.cost + factor.width * columns * PRODUCT_COST)


def basis_sums(factor: Factor, edges: Ints, weights: Floats | None = None) -> Floats:
    """(bins, width): the basis summed over the rows between `edges`."""
    cuts = chunks(int(edges[-1]), factor.width)

    def sum_chunk(cut: slice) -> tuple[slice, Floats]:
        bins, inner = runs_within(edges, cut)
        basis = factor.basis(cut).T
        return bins, run_totals(basis if weights is None else basis * weights[cut], inner).T

    totals = np.zeros((len(edges) - 1, factor.width))
    for bins, sums in run(sum_chunk, cuts, factor_work(factor, int(edges[-1])), loops=False):
        totals[bins] += sums
    return totals


def factor_bins(factor: Factor, edges: Ints, weights: Floats | None) -> Floats:
    """The sums of the kernel between bins, with the diagonal."""
    sums = factor.mix(basis_sums(factor, edges, weights))
    between = sums * factor.spectrum[1] @ sums.T
    return np.asarray((between + between.T) / 2)


def factor_apply(factor: Factor, weights: Floats, rows: slice) -> Floats:
    """K(`rows`, the first rows) @ `weights`, for a matrix of weights."""
    work = factor_work(factor, len(weights), weights.shape[1])
    cuts = chunks(len(weights), factor.width)
    sums = sum(run(lambda cut: weights[cut].T @ factor.basis(cut), cuts, work, loops=False))
    coefficients = factor.weigh(np.asarray(sums)).T
    count = rows.stop - rows.start
    cuts = chunks(count, factor.width, rows.start)
    work = factor_work(factor, count, weights.shape[1])
    return np.concat(list(run(lambda cut: factor.basis(cut) @ coefficients, cuts, work, loops=False)))


@dataclass(frozen=True)
class Centred:
    """A kernel as G·core·Gᵀ, where G holds centred features and a 1, so that centring cancels no digits."""

    factor: Factor
    mean: Floats
    core: Floats

    @classmethod
    def of(cls, factor: Factor, count: int, *, lowered: bool) -> "Centred":
        """A `lowered` kernel has its mean taken off."""
        mean, signs = factor.mix(basis_sums(factor, np.array([0, count])) / count)[0], factor.spectrum[1]
        core = np.diag(np.append(signs, 0.0 if lowered else mean * signs @ mean))
        core[-1, :-1] = core[:-1, -1] = mean * signs
        return cls(factor, mean, core)

    def __call__(self, rows: slice | Ints) -> Floats:
        mixed = self.factor.mix(self.factor.basis(rows))
        features = np.ones((len(mixed), len(self.core)))
        np.subtract(mixed, self.mean, out=features[:, :-1])
        return features


@dataclass(frozen=True)
class Crossed:
    """Sums of products between the centred features of several variables."""

    moving: Floats
    """(g, g, first's, last's): between the positions of one block and those of another. The features of all
    variables but the last are multiplied out into one axis."""
    fixed: Floats
    """The same over the rows in no block."""
    rows: Floats
    diagonal: Floats
    squares: Floats


def crossed_work(factors: Sequence[Factor], count: int, blocks: int = 0) -> float:
    g, cells = max(blocks, 1), math.prod(factor.rank + 1 for factor in factors)
    if g * g * cells > MOST_CROSS_CELLS:
        return math.inf
    reading = sum(2 * factor_work(factor, count, factor.rank + 64) for factor in factors)
    return reading + (count * g + g**4) * cells * PRODUCT_COST


def crossed(kernels: Sequence[Centred], count: int, blocks: Ints) -> Crossed:
    """One pass for the products between variables, and each one's row sums, diagonal and squared norm."""
    sizes = [len(kernel.core) for kernel in kernels]
    first, last, g = math.prod(sizes[:-1]), sizes[-1], len(blocks)
    # A task must be long enough to repay adding up its table.
    members = aligned_stripes(count, blocks, max(256 * max(g, 1), _CHUNK_CELLS // (first + last)))

    def cross(rows: Ints) -> tuple[Floats, list[Floats], Floats]:
        features = [kernel(rows.ravel()) for kernel in kernels]
        left = multiplied_out(features[:-1]) if len(features) > 1 else np.ones((rows.size, 1))
        a, b = (
            each.reshape(*rows.shape, -1).swapaxes(0, 1).reshape(rows.shape[1], -1)
            for each in (left, features[-1])
        )
        margins = [
            (count * (own @ kernel.core[-1]), quadratic(own, kernel.core))
            for own, kernel in zip(features, kernels, strict=True)
        ]
        return a.T @ b, [own.T @ own for own in features], np.array(margins)

    moving, fixed = np.zeros((g * first, g * last)), np.zeros((first, last))
    moments, margins = [np.zeros((size, size)) for size in sizes], np.zeros((len(kernels), 2, count))
    work = min(crossed_work([kernel.factor for kernel in kernels], count, g), 1e18)
    tasks = members.moving + members.fixed
    for index, (table, seconds, own) in enumerate(run(cross, tasks, work, loops=False)):
        total = moving if index < len(members.moving) else fixed
        total += table
        margins[:, :, tasks[index].ravel()] = own
        moments = [before + more for before, more in zip(moments, seconds, strict=True)]
    squares = [np.vdot(weighted(moment, [k, k]), moment) for moment, k in zip(moments, kernels, strict=True)]
    by_block = moving.reshape(g, first, g, last).swapaxes(1, 2)
    return Crossed(by_block, fixed, margins[:, 0], margins[:, 1], np.array(squares))


def multiplied_out(features: Sequence[Floats]) -> Floats:
    """For each row, all products of one feature of each variable."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), features)


def quadratic(features: Floats, core: Floats) -> Floats:
    """Each row's g·core·g, for a core that is diagonal but for its last row and column."""
    return np.asarray((features * features) @ core.diagonal() + 2 * (features[:, :-1] @ core[-1, :-1]))


def weighted(tables: Floats, kernels: Sequence[Centred]) -> Floats:
    """Tables of products between features, with each kernel's core applied along its own axis."""
    result = tables.reshape(-1, *(len(kernel.core) for kernel in kernels))
    for kernel in kernels:
        result = np.tensordot(result, kernel.core, axes=(1, 0))
    return result.reshape(tables.shape)
