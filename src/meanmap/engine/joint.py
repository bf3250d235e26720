"""Sums of the entrywise product of several Gram matrices over the same rows, with gradients for tensors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from meanmap.engine.costs import PRODUCT_COST, SHORTCUT_WORK
from meanmap.engine.lowrank import Centred, crossed, crossed_work, weighted
from meanmap.engine.products import tiled_joint_work
from meanmap.engine.sweeps import Sorted, pair_work, product_of_sorted, product_with_factor, sweep_work
from meanmap.engine.tiles import Stripe, levels, model_of, side_for, stripes_of, sum_tiles
from meanmap.kernels.base import Points
from meanmap.kernels.dot import linear_features
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import (
    Array,
    Floats,
    Terms,
    is_tensor,
    like,
    namespace,
    to_numpy,
    widen,
)
from meanmap.primitives.distances import squared_norms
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


def whole_grams(kernels: Sequence[Points]) -> list[Array] | None:
    """The Gram matrices, if they fit in one tile and have no shortcut."""
    model, count = model_of(*kernels), len(kernels[0])
    if count > side_for(count, model) or joint_work(kernels) < tiled_joint_work(kernels):
        return None
    return [like(points.gram(points), model) for points in kernels]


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


def _plan(kernels: Sequence[Points]) -> tuple[float, Callable[[], JointSums]]:
    """The cheapest exact way, and its work."""
    count = len(kernels[0])
    plans = [(tiled_joint_work(kernels), partial(_tiled, kernels))]
    if plans[0][0] < SHORTCUT_WORK:
        return plans[0]
    if is_tensor(model_of(*kernels)):  # the other shortcuts would leave the device and the gradient
        features: list[Any] = [linear_features(points) for points in kernels]
        if len(features) == 2 and all(map(is_tensor, features)):
            width = features[0].shape[1] + features[1].shape[1]
            if width < count:
                return count * width**2 * PRODUCT_COST, partial(_linear, *features)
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


def _tiled(kernels: Sequence[Points], shifts: Floats | None = None) -> JointSums:
    model, each = model_of(*kernels), range(len(kernels))
    # Lowering keeps the digits that centring would cancel, but it would change a product of three.
    xp, lower = (
        namespace(model),
        [levels(points, model)[0] if len(kernels) == 2 else 0.0 for points in kernels],
    )

    def tile_of(v: int, a: Stripe, b: Stripe) -> Array:
        tile = like(a.kernels[v].gram(b.kernels[v]), model)
        if a.extra is None:
            tile = minus(tile, lower[v])
        else:
            tile = minus(minus(tile, like(a.extra[v, :, None], tile)), like(b.extra[v], tile))
        return hollow(tile) if a is b else tile

    def terms(a: Stripe, b: Stripe) -> Terms:
        tiles = [tile_of(v, a, b) for v in each]
        half = "diagonal" if a is b else "above"
        found: Terms = {("product", half): inner(math.prod(tiles[2:], start=tiles[1]), tiles[0])}
        for v, tile in enumerate(tiles):
            found[v, half], found[v, a.rows.start] = inner(tile, tile), line_sums(tile, 1)
            if a is not b:
                found[v, b.rows.start] = line_sums(tile, 0)
        return found

    side = side_for(len(kernels[0]), model)
    parts = stripes_of(kernels, side, None if shifts is None else lambda cut: shifts[:, cut])
    sums = sum_tiles(terms, parts, tiled_joint_work(kernels), model, gradient=True)
    product, *squares = [sums[v, "diagonal"] + 2 * sums.get((v, "above"), 0) for v in ["product", *each]]
    rows = xp.stack([xp.concat([sums[v, part.rows.start] for part in parts]) for v in each])
    own = xp.stack([like(kernels[v].diagonal(), rows) - lower[v] for v in each]) * (shifts is None)
    return JointSums(product + own.prod(0).sum(), rows + own, own, xp.stack(squares) + (own * own).sum(1))


def _linear(x: Array, y: Array) -> JointSums:
    """For tensors of the features of two linear kernels. Centring them changes no HSIC."""
    xp, (x, y) = namespace(x), [widen(own) - widen(own).mean(0) for own in (x, y)]
    squares = xp.stack([(own.T @ own).square().sum() for own in (x, y)])
    diagonal = xp.stack([squared_norms(x), squared_norms(y)])
    return JointSums((x.T @ y).square().sum(), xp.zeros_like(diagonal), diagonal, squares)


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
