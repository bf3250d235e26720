"""Sums of one Gram matrix: between bins of rows, and against weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from meanmap.engine.costs import COMPILED_WORK, PRODUCT_COST, SHORTCUT_WORK
from meanmap.engine.lowrank import factor_apply, factor_bins, factor_work
from meanmap.engine.sweeps import Sorted, sweep_bins, sweep_work
from meanmap.engine.tiles import Stripe, model_of, runs_within, side_for, stripes_of, sum_tiles
from meanmap.kernels.base import Points
from meanmap.kernels.geometry import gaussian_cloud
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import Floats, Ints, Terms, is_tensor, like, to_numpy, widen
from meanmap.primitives.labels import run_totals
from meanmap.primitives.loops import cell_sums, exp_cell_sums, hollow

_USUAL_BINS = 128
_FUSED_WIDTH = 36
"""Beyond this many columns, BLAS's product repays storing the tile."""


@dataclass(frozen=True)
class BinSums:
    """For a kernel and its repeated squares, the sums that every two-sample statistic is made of."""

    between: Floats
    """(powers, bins, bins): over pairs of different rows, one from each bin."""
    diagonal: Floats
    """(powers, bins): over each row with itself."""


def bin_sums(points: Points, edges: Ints, powers: int = 1, weights: Floats | None = None) -> BinSums:
    """For rows that stand in bins between `edges`: one pass over the upper triangle, or an exact shortcut.

    With `weights`, each power of k(i, j) counts weights[i]·weights[j] times, also on the diagonal.
    """
    own, times = to_numpy(widen(points.diagonal())), 1 if weights is None else weights**2
    diagonal = run_totals(np.stack([times * own ** (2**power) for power in range(powers)]), edges)
    _, forms = _plan(points, powers, len(edges) - 1)
    if not forms:
        return BinSums(_tiled_bins(points, edges, powers, weights), diagonal)
    between = [
        sweep_bins(form, edges, weights)
        if isinstance(form, Semiseparable)
        else factor_bins(form, edges, weights) - np.diag(own)
        for form, own in zip(forms, diagonal, strict=True)
    ]
    return BinSums(np.stack(between), diagonal)


def pass_work(points: Points, powers: int = 1) -> float:
    """The work of `bin_sums`."""
    return _plan(points, powers, _USUAL_BINS)[0]


def tiled_work(points: Points, powers: int = 1) -> float:
    """The work of one pass over the upper triangle, for callers that take no shortcut."""
    return len(points) ** 2 / 2 * (points.cost + (powers - 1) / 2)


def _plan(points: Points, powers: int, bins: int) -> tuple[float, list[Factor | Semiseparable]]:
    """The least work, and the form that each power takes for it. There are none for the tiled pass."""
    tiled, work = tiled_work(points, powers), 0.0
    if tiled < SHORTCUT_WORK:
        return tiled, []
    line = points.semiseparable()
    forms: list[Factor | Semiseparable] = []
    for power in reversed(range(powers)):  # the narrowest is the first to have no shortcut
        options: list[tuple[float, Factor | Semiseparable]] = []
        if factor := points.factor(power):
            options.append(
                (factor_work(factor, len(points)) + bins * bins * factor.rank * PRODUCT_COST, factor)
            )
        # The degree of a polynomial doubles with each squaring.
        if line and (not power or len(line.polynomial) == 1):
            narrowed = Semiseparable(line.positions, (line.polynomial[0] ** 2**power,), line.rate * 2**power)
            options.append((sweep_work(line, bins), narrowed if power else line))
        if not options:
            return tiled, []
        cost, form = min(options, key=lambda option: option[0])
        work += cost
        forms.insert(0, form)
    return (work, forms) if work < tiled else (tiled, [])


def _tiled_bins(points: Points, edges: Ints, powers: int, weights: Floats | None = None) -> Floats:
    model, work, cloud = model_of(points), tiled_work(points, powers), gaussian_cloud(points)
    fusing = cloud and work >= COMPILED_WORK and not is_tensor(model) and cloud.rows.shape[1] <= _FUSED_WIDTH

    def extra(cut: slice) -> _Runs:
        factors = cloud[cut].factors(-0.5 / math.log(2)) if cloud and fusing else None
        return _Runs(*runs_within(edges, cut), None if weights is None else weights[cut], factors)

    side = side_for(len(points), model) * (2 if fusing else 1)  # a tile that is not stored needs no cache
    sums = sum_tiles(partial(_bin_terms, powers), stripes_of([points], side, extra), work, model)
    between = np.zeros((powers, len(edges) - 1, len(edges) - 1))
    for (top, bottom, left, right), cells in sums.items():
        between[:, top:bottom, left:right] += cells
    for half in between:
        half += half.T
    return between


class _Runs(NamedTuple):
    """The bins that a stripe meets, and their edges in it."""

    bins: slice
    edges: Ints
    weights: Floats | None
    factors: tuple[Floats, Floats] | None
    """For a Gaussian kernel that is 2^(A·Bᵀ), the stripe's rows of A and of B."""


def _bin_terms(powers: int, a: Stripe, b: Stripe) -> Terms:
    down, across = a.extra, b.extra
    place = down.bins.start, down.bins.stop, across.bins.start, across.bins.stop
    cells = down.edges, across.edges, powers, down.weights, across.weights
    if down.factors:
        return {place: exp_cell_sums(down.factors[0], across.factors[1], a is b, *cells)}
    tile = a.kernels[0].gram(b.kernels[0])
    return {place: cell_sums(hollow(tile), *cells) / 2 if a is b else cell_sums(tile, *cells)}


def apply_gram(rows: Points, columns: Points, weights: Floats) -> Floats:
    """K(rows, columns) @ weights, for a vector or a matrix of weights."""
    symmetric, width = rows is columns, weights[0].size
    work = len(rows) * len(columns) * (rows.cost + width * PRODUCT_COST) / (2 if symmetric else 1)
    plans: list[tuple[float, Callable[[], Floats]]] = [
        (work, partial(_tiled_apply, rows, columns, weights, work))
    ]
    # A shortcut reads every row, so it cannot repay itself against a handful.
    sizable = work >= SHORTCUT_WORK and min(len(rows), len(columns)) > 32 and width > 0
    if sizable and (both := columns if symmetric else columns.joined(rows)):
        matrix, wanted = weights.reshape(len(weights), -1), slice(len(both) - len(rows), len(both))
        if factor := both.factor():
            cost = factor_work(factor, len(rows) + len(columns), width)
            plans.append((cost, partial(factor_apply, factor, matrix, wanted)))
        if line := both.semiseparable():
            padding = (0, len(both) - len(columns)), (0, 0)
            plans.append(
                (sweep_work(line, 8 * width), lambda: Sorted(line).apply(np.pad(matrix, padding))[wanted])
            )
    return min(plans, key=lambda plan: plan[0])[1]().reshape(len(rows), *weights.shape[1:])


def _tiled_apply(rows: Points, columns: Points, weights: Floats, work: float) -> Floats:
    model = model_of(columns)
    side = side_for(max(len(rows), len(columns)), model)
    parts = down = stripes_of([columns], side, weights.__getitem__)
    pairs = None
    if rows is not columns:
        down = stripes_of([rows], side)
        parts, pairs = parts + down, [(len(parts) + i, j) for i, j in np.ndindex(len(down), len(parts))]
    sums = sum_tiles(_apply_terms, parts, work, model, pairs)
    return np.concat([sums[stripe.rows.start] for stripe in down]) if down else np.zeros(0)


def _apply_terms(a: Stripe, b: Stripe) -> Terms:
    """Each stripe that has weights gives the other its products with them."""
    tile = a.kernels[0].gram(b.kernels[0])
    terms: Terms = {a.rows.start: to_numpy(tile @ like(b.extra, tile))}
    if a is not b and a.extra is not None:
        terms[b.rows.start] = to_numpy(tile.T @ like(a.extra, tile))
    return terms
