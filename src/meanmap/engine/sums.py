"""Sums of one Gram matrix: between bins of rows, and against weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from meanmap.engine.lowrank import factor_apply, factor_bins, factor_work
from meanmap.engine.sweeps import Sorted, chain_bins, chain_work
from meanmap.engine.tiles import (
    SHORTCUT_WORK,
    model_of,
    run_pairs,
    run_tiles,
    run_totals,
    runs_within,
    side_for,
    stripes,
    triangle,
)
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import Array, Floats, Ints, like, to_numpy, widen
from meanmap.primitives.loops import cell_sums, hollow

_USUAL_BINS = 128


@dataclass(frozen=True)
class BinSums:
    """For a kernel and its repeated squares, the sums that every two-sample statistic is made of."""

    between: Floats
    """(powers, bins, bins): over pairs of different rows, one from each bin."""
    diagonal: Floats
    """(powers, bins): over each row with itself."""


def bin_sums(points: Points, edges: Ints, powers: int = 1) -> BinSums:
    """For rows that stand in bins between `edges`: one pass over the upper triangle, or an exact shortcut."""
    own = to_numpy(widen(points.diagonal()))
    diagonal = run_totals(np.stack([own ** (2**power) for power in range(powers)]), edges)
    _, forms = _plan(points, powers, len(edges) - 1)
    if not forms:
        return BinSums(_tiled_bins(points, edges, powers), diagonal)
    between = [
        chain_bins(form, edges)
        if isinstance(form, Semiseparable)
        else factor_bins(form, edges) - np.diag(own)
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
    chain = points.semiseparable()
    forms: list[Factor | Semiseparable] = []
    for power in reversed(range(powers)):  # the narrowest is the first to have no shortcut
        options: list[tuple[float, Factor | Semiseparable]] = []
        if factor := points.factor(power):
            options.append((factor_work(factor, len(points)) + bins * bins * factor.rank / 14, factor))
        # The degree of a polynomial doubles with each squaring.
        if chain and (not power or len(chain.polynomial) == 1):
            narrowed = Semiseparable(
                chain.positions, (chain.polynomial[0] ** 2**power,), chain.rate * 2**power
            )
            options.append((chain_work(chain, bins), narrowed if power else chain))
        if not options:
            return tiled, []
        cost, form = min(options, key=lambda option: option[0])
        work += cost
        forms.insert(0, form)
    return (work, forms) if work < tiled else (tiled, [])


def _tiled_bins(points: Points, edges: Ints, powers: int) -> Floats:
    model = model_of(points)
    cuts = stripes(len(points), side_for(len(points), model))
    parts = [points[cut] for cut in cuts]
    runs = [runs_within(edges, cut) for cut in cuts]

    def sum_tile(stripes: list[list[Points]], pair: tuple[int, int]) -> Floats:
        i, j = pair
        tile = stripes[0][i].gram(stripes[0][j])
        sums = cell_sums(hollow(tile) if i == j else tile, runs[i][1], runs[j][1], powers)
        return sums if i < j else np.multiply(sums, 0.5, out=sums)

    between = np.zeros((powers, len(edges) - 1, len(edges) - 1))
    pairs = triangle(len(cuts))
    for (i, j), sums in run_pairs(sum_tile, [parts], pairs, tiled_work(points, powers), model):
        between[:, runs[i][0], runs[j][0]] += sums
    for half in between:
        half += half.T
    return between


def apply_gram(rows: Points, columns: Points, weights: Floats) -> Floats:
    """K(rows, columns) @ weights, for a vector or a matrix of weights."""
    symmetric, width = rows is columns, weights[0].size
    work = len(rows) * len(columns) * (rows.cost + width / 15) / (2 if symmetric else 1)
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
        if chain := both.semiseparable():
            padding = (0, len(both) - len(columns)), (0, 0)
            plans.append(
                (chain_work(chain, 8 * width), lambda: Sorted(chain).apply(np.pad(matrix, padding))[wanted])
            )
    return min(plans, key=lambda plan: plan[0])[1]().reshape(len(rows), *weights.shape[1:])


def _tiled_apply(rows: Points, columns: Points, weights: Floats, work: float) -> Floats:
    product = np.zeros((len(rows), *weights.shape[1:]))
    model, symmetric = model_of(columns), rows is columns
    side = side_for(max(len(rows), len(columns)), model)
    row_cuts, column_cuts = stripes(len(rows), side), stripes(len(columns), side)
    row_parts, column_parts = [rows[cut] for cut in row_cuts], [columns[cut] for cut in column_cuts]

    def multiply(pair: tuple[int, int]) -> tuple[Array, Array]:
        i, j = pair
        tile = row_parts[i].gram(column_parts[j])
        mirrored = to_numpy(tile.T @ like(weights[row_cuts[i]], tile)) if symmetric and i < j else 0.0
        return to_numpy(tile @ like(weights[column_cuts[j]], tile)), mirrored

    pairs = triangle(len(row_cuts)) if symmetric else list(np.ndindex(len(row_cuts), len(column_cuts)))
    for (i, j), (direct, mirrored) in zip(pairs, run_tiles(multiply, pairs, work, model), strict=True):
        product[row_cuts[i]] += direct
        if symmetric:
            product[column_cuts[j]] += mirrored
    return product
