"""Weighted sums of entrywise products of Gram matrices over the same rows, with gradients for tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanmap.engine.costs import SHORTCUT_WORK
from meanmap.engine.lowrank import Centred, chunks, crossed_work, multiplied_out, quadratic, weighted
from meanmap.engine.threads import run
from meanmap.engine.tiles import Stripe, levels, model_of, side_for, stripes_of, sum_tiles
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor
from meanmap.primitives.arrays import Array, Floats, Terms, add_terms, is_tensor, like, namespace
from meanmap.primitives.loops import hollow, minus

Product = tuple[int, ...]
"""Which kernels are multiplied, by position: (0, 0) is the square of the first."""


def tiled_joint_work(kernels: Sequence[Points]) -> float:
    return len(kernels[0]) ** 2 / 2 * sum([points.cost + 1 for points in kernels])


def row_products(
    kernels: Sequence[Points], products: Sequence[Product], weights: Array, *, lowered: bool = False
) -> list[Array]:
    """Each of the `products`, without its diagonal, times the matrix `weights`.

    A `lowered` kernel has a constant near its mean taken off first, which keeps the digits that centring
    would cancel.
    """
    model = model_of(*kernels)
    if is_tensor(weights) and weights.requires_grad and not getattr(model, "requires_grad", False):
        model = like(weights, model) if is_tensor(model) else weights
    lower = [levels(points, model)[0] if lowered else 0.0 for points in kernels]

    def terms(a: Stripe, b: Stripe) -> Terms:
        tiles = [like(p.gram(q), model) for p, q in zip(a.kernels, b.kernels, strict=True)]
        tiles = [minus(tile, level) for tile, level in zip(tiles, lower, strict=True)] if lowered else tiles
        tiles = [hollow(tile) for tile in tiles] if a is b else tiles
        found: Terms = {}
        for product in products:
            tile = math.prod([tiles[v] for v in product[1:]], start=tiles[product[0]])
            found[product, a.rows.start] = tile @ b.extra
            if a is not b:
                found[product, b.rows.start] = tile.T @ a.extra
        return found

    parts = stripes_of(kernels, side_for(len(weights), model), like(weights, model).__getitem__)
    sums = sum_tiles(terms, parts, tiled_joint_work(kernels), model, gradient=True)
    return [namespace(model).concat([sums[each, part.rows.start] for part in parts]) for each in products]


@dataclass(frozen=True)
class WeightedSums:
    """For a matrix V of weights, over pairs of different rows. Two kernels are lowered, as HSIC allows."""

    product: Array
    """Vᵀ(K * L * ...)V"""
    rows: list[Array]
    """KV, for each kernel."""
    squares: list[Array]
    """Vᵀ(K * K)V, for each kernel."""
    diagonal: list[Array]


def weighted_work(kernels: Sequence[Points]) -> float:
    return _plan(kernels)[0]


def weighted_sums(kernels: Sequence[Points], weights: Array) -> WeightedSums:
    """One pass over the upper triangles, or two over the rows if every kernel has a factor."""
    if not is_tensor(weights) and (factors := _plan(kernels)[1]):
        return _factored(factors, weights)
    each, lowered = range(len(kernels)), len(kernels) == 2
    products = [tuple(each), *((v,) for v in each), *((v, v) for v in each)]
    whole, *others = row_products(kernels, products, weights, lowered=lowered)
    weights, model = like(weights, whole), model_of(*kernels)
    diagonal = [like(k.diagonal(), whole) - like(lowered * levels(k, model)[0], whole) for k in kernels]
    squares = [weights.T @ rows for rows in others[len(kernels) :]]
    return WeightedSums(weights.T @ whole, others[: len(kernels)], squares, diagonal)


def _plan(kernels: Sequence[Points]) -> tuple[float, list[Factor]]:
    tiled = 2 * tiled_joint_work(kernels)
    factors = [factor for points in kernels if tiled >= SHORTCUT_WORK and (factor := points.factor())]
    work = 3 * crossed_work(factors, len(kernels[0])) if len(factors) == len(kernels) else math.inf
    return (work, factors) if work < tiled else (tiled, [])


def _factored(factors: Sequence[Factor], weights: Floats) -> WeightedSums:
    """With C the weighted table of products between features, a form is ⟨C, C′⟩."""
    count = len(weights)
    kernels = [Centred.of(factor, count, lowered=len(factors) == 2) for factor in factors]
    groups = [kernels, *([kernel, kernel] for kernel in kernels)]
    cuts = chunks(count, math.prod(len(kernel.core) for kernel in kernels[:-1]) + len(kernels[-1].core))
    work = min(crossed_work(factors, count), 1e18)

    def tables(cut: slice) -> Terms:
        features = [kernel(cut) for kernel in kernels]
        pairs = [(multiplied_out(features[:-1]), features[-1]), *((own, own) for own in features)]
        return {g: np.stack([a.T * w @ b for w in weights[cut].T]) for g, (a, b) in enumerate(pairs)}

    sums = add_terms(run(tables, cuts, work, loops=False))
    # The last feature is 1, so a kernel's own table holds the weighted sums of its features.
    slopes = [kernel.core @ sums[1 + v][:, -1].T for v, kernel in enumerate(kernels)]

    def spread(cut: slice) -> Floats:
        parts = [(kernel(cut), kernel.core, slope) for kernel, slope in zip(kernels, slopes, strict=True)]
        return np.stack([np.column_stack([own @ slope, quadratic(own, core)]) for own, core, slope in parts])

    found = np.concat(list(run(spread, cuts, work, loops=False)), axis=1)
    diagonal = found[:, :, -1]
    product, *squares = (
        np.tensordot(weighted(sums[g], group), sums[g], axes=((1, 2), (1, 2))) - weights.T * own @ weights
        for g, (group, own) in enumerate(zip(groups, [diagonal.prod(axis=0), *diagonal**2], strict=True))
    )
    return WeightedSums(
        product, list(found[:, :, :-1] - diagonal[:, :, None] * weights), squares, list(diagonal)
    )
