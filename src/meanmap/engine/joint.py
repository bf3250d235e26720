"""Sums of the entrywise product of several Gram matrices over the same rows, with gradients for tensors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from meanmap.engine.costs import SHORTCUT_WORK
from meanmap.engine.lowrank import Centred, crossed, crossed_work, weighted
from meanmap.engine.sweeps import Sorted, pair_work, product_of_sorted, product_with_factor, sweep_work
from meanmap.engine.tiles import Stripe, model_of, side_for, stripes_of, sum_tiles
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import (
    Array,
    Floats,
    Terms,
    like,
    namespace,
    to_numpy,
    widen,
)
from meanmap.primitives.loops import hollow, inner, line_sums, minus

NO_BLOCKS = np.empty((0, 0), np.intp)


@dataclass(frozen=True)
class JointSums:
    """In float64, with the diagonals. Each of two kernels may be lowered by a constant: HSIC ignores it."""

    product: Array
    """The sum of K * L * ..."""
    rows: Array
    """(kernels, n)"""
    diagonal: Array
    """(kernels, n)"""
    squares: Array
    """(kernels,)"""


def joint_work(kernels: Sequence[Points]) -> float:
    return _plan(kernels)[0]


def joint_sums(kernels: Sequence[Points]) -> JointSums:
    return _plan(kernels)[1]()


def u_centred_sums(kernels: Sequence[Points], first: JointSums) -> JointSums:
    """The sums of two kernels again, now less a[i] + a[j] and without their diagonals.

    The unbiased HSIC sees neither, and after the `first` sums it is known which `a` leaves nothing to cancel.
    """
    n = len(kernels[0])
    rows = to_numpy(first.rows - first.diagonal)
    lowered_by = [
        to_numpy(points[:1].diagonal()) - to_numpy(own[:1])
        for points, own in zip(kernels, first.diagonal, strict=True)
    ]
    shifts = (rows - rows.sum(axis=1, keepdims=True) / 2 / (n - 1)) / (n - 2) + np.array(lowered_by) / 2
    return _tiled(kernels, shifts)


def tiled_joint_work(kernels: Sequence[Points]) -> float:
    return len(kernels[0]) ** 2 / 2 * sum(points.cost + 1 for points in kernels)


def _plan(kernels: Sequence[Points]) -> tuple[float, Callable[[], JointSums]]:
    """The cheapest exact way, and its work."""
    count = len(kernels[0])
    plans = [(tiled_joint_work(kernels), partial(_tiled, kernels))]
    if plans[0][0] < SHORTCUT_WORK:
        return plans[0]
    factors = [points.factor() for points in kernels]
    if all(factors):
        whole = [factor for factor in factors if factor]
        plans.append((crossed_work(whole, count), partial(_factored, whole, count)))
    if len(kernels) == 2:
        forms = [points.semiseparable() for points in kernels]
        if forms[0] and forms[1]:
            plans.append((pair_work(forms[0]), partial(_swept, forms[0], forms[1])))
        for place in (0, 1):
            if (form := forms[place]) and (factor := factors[1 - place]):
                work = sweep_work(form, factor.rank) + 2 * crossed_work([factor], count)
                plans.append((work, partial(_mixed, form, factor, place)))
    return min(plans, key=lambda plan: plan[0])


def levels(points: Points, powers: int = 1) -> list[float]:
    """About the mean of the kernel and of its repeated squares, exact in float32."""
    few = points[:: -(-len(points) // 32)]
    tile = to_numpy(widen(few.gram(few)))
    apart = tile[~np.eye(len(tile), dtype=bool)] if len(tile) > 1 else tile
    fraction, exponent = np.frexp([np.mean(apart ** (2**power)) for power in range(powers)])
    return [float(level) for level in np.ldexp(fraction.astype(np.float32).astype(float), exponent)]


def _tiled(kernels: Sequence[Points], shifts: Floats | None = None) -> JointSums:
    model, count = model_of(*kernels), len(kernels[0])
    # Lowering keeps the digits that centring would cancel, but it would change a product of three.
    xp, lower = namespace(model), [levels(points)[0] if len(kernels) == 2 else 0.0 for points in kernels]

    def tile_of(v: int, a: Stripe, b: Stripe) -> Array:
        tile = like(a.kernels[v].gram(b.kernels[v]), model)
        if a.extra is None:
            return minus(tile, lower[v])
        tile = minus(minus(tile, like(a.extra[v, :, None], tile)), like(b.extra[v], tile))
        return hollow(tile) if a is b else tile

    def terms(a: Stripe, b: Stripe) -> Terms:
        tiles, times = [tile_of(v, a, b) for v in range(len(lower))], 1 if a is b else 2
        found: Terms = [((0, -1), times * inner(math.prod(tiles[2:], start=tiles[1]), tiles[0]))]
        for v, tile in enumerate(tiles):
            found += [((v, -2), times * inner(tile, tile)), ((v, a.rows), line_sums(tile, 1))]
            found += [] if a is b else [((v, b.rows), line_sums(tile, 0))]
        return [(place, widen(value)) for place, value in found]

    parts = stripes_of(
        kernels, side_for(count, model), None if shifts is None else lambda cut: shifts[:, cut]
    )
    # A line for each kernel: its row sums, its squared norm, and in the first line the product.
    zeros = like(np.zeros((len(kernels), count + 2)), widen(model))
    sums = sum_tiles(terms, parts, zeros, tiled_joint_work(kernels), model)
    own = [widen(like(points.diagonal(), model)) - c for points, c in zip(kernels, lower, strict=True)]
    return JointSums(sums[0, -1], sums[:, :-2], xp.stack(own) * (shifts is None), sums[:, -2])


def _factored(factors: Sequence[Factor], count: int) -> JointSums:
    kernels = [Centred.of(factor, count, lowered=len(factors) == 2) for factor in factors]
    sums = crossed(kernels, count, NO_BLOCKS)
    return JointSums(
        np.vdot(weighted(sums.fixed, kernels), sums.fixed), sums.rows, sums.diagonal, sums.squares
    )


def _swept(k: Semiseparable, l: Semiseparable) -> JointSums:
    lines = Sorted(k), Sorted(l)
    return _assembled(product_of_sorted(*lines), [line.margins() for line in lines])


def _mixed(form: Semiseparable, factor: Factor, place: int) -> JointSums:
    """For a semiseparable kernel at this `place` among the two kernels."""
    line, other = Sorted(form), Centred.of(factor, len(form.positions), lowered=True)
    sums = crossed([other], len(form.positions), NO_BLOCKS)
    margins = [(sums.rows[0], sums.diagonal[0], float(sums.squares[0]))]
    margins.insert(place, line.margins())
    return _assembled(product_with_factor(line, other), margins)


def _assembled(off_diagonal: float, margins: list[tuple[Floats, Floats, float]]) -> JointSums:
    rows, diagonal, squares = (np.array(each) for each in zip(*margins, strict=True))
    return JointSums(off_diagonal + np.sum(diagonal[0] * diagonal[1]), rows, diagonal, squares)
