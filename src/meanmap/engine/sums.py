"""Sums of one Gram matrix: between bins of rows, and against weights."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.pool import run
from meanmap.engine.tiles import runs_within, stripes, triangle
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Floats, Ints, like, to_numpy, widen
from meanmap.primitives.loops import run_sums


@dataclass(frozen=True)
class BinSums:
    """For a kernel and its repeated squares, the sums that every two-sample statistic is made of."""

    between: Floats
    """(powers, bins, bins): over pairs of different rows, one from each bin."""
    diagonal: Floats
    """(powers, bins): over each row with itself."""


def bin_sums(points: Points, edges: Ints, powers: int = 1) -> BinSums:
    """One pass over the upper triangle, for rows that stand in bins between `edges`."""
    cuts = stripes(len(points))
    parts = [points[cut] for cut in cuts]
    runs = [runs_within(edges, cut) for cut in cuts]

    def sum_tile(pair: tuple[int, int]) -> Floats:
        i, j = pair
        tile = parts[i].gram(parts[j])
        if i == j:
            each = np.arange(len(tile))
            tile[each, each] = 0
        return run_totals(to_numpy(run_sums(tile, runs[i][1], powers)), runs[j][1])

    between = np.zeros((powers, len(edges) - 1, len(edges) - 1))
    pairs = triangle(len(cuts))
    for (i, j), sums in zip(pairs, run(sum_tile, pairs, pass_work(points, powers)), strict=True):
        between[:, runs[i][0], runs[j][0]] += sums if i < j else sums / 2
    own = to_numpy(widen(points.diagonal()))
    diagonal = run_totals(np.stack([own ** (2**power) for power in range(powers)]), edges)
    return BinSums(between + between.transpose(0, 2, 1), diagonal)


def pass_work(points: Points, powers: int = 1) -> float:
    """The work of one pass over the upper triangle."""
    return len(points) ** 2 / 2 * (points.cost + (powers - 1) / 2)


def run_totals(values: Floats, edges: Ints) -> Floats:
    """Sums in float64 over runs of the last axis, which may be empty."""
    filled = edges[1:] > edges[:-1]
    if filled.all():
        return np.add.reduceat(values, edges[:-1], axis=-1, dtype=np.float64)
    totals = np.zeros((*values.shape[:-1], len(filled)))
    totals[..., filled] = np.add.reduceat(values, edges[:-1][filled], axis=-1, dtype=np.float64)
    return totals


def apply_gram(rows: Points, columns: Points, weights: Floats) -> Floats:
    """K(rows, columns) @ weights, for a vector or a matrix of weights."""
    row_cuts, column_cuts = stripes(len(rows)), stripes(len(columns))
    row_parts, column_parts = [rows[cut] for cut in row_cuts], [columns[cut] for cut in column_cuts]
    symmetric = rows is columns

    def multiply(pair: tuple[int, int]) -> tuple[Array, Array]:
        i, j = pair
        tile = row_parts[i].gram(column_parts[j])
        mirrored = to_numpy(tile.T @ like(weights[row_cuts[i]], tile)) if symmetric and i < j else 0.0
        return to_numpy(tile @ like(weights[column_cuts[j]], tile)), mirrored

    pairs = triangle(len(row_cuts)) if symmetric else list(np.ndindex(len(row_cuts), len(column_cuts)))
    work = len(rows) * len(columns) * (rows.cost + weights[0].size / 15) / (2 if symmetric else 1)
    product = np.zeros((len(rows), *weights.shape[1:]))
    for (i, j), (direct, mirrored) in zip(pairs, run(multiply, pairs, work), strict=True):
        product[row_cuts[i]] += direct
        if symmetric:
            product[column_cuts[j]] += mirrored
    return product
