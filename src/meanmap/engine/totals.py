"""The sums of a Gram matrix within and between two samples, with gradients for tensors."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.sums import bin_sums, tiled_work
from meanmap.engine.tiles import backward_for, model_of, run_tiles, side_for, stripes, triangle
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, is_tensor, widen
from meanmap.primitives.loops import hollow

_PAIRED_SIDE = 128


@dataclass(frozen=True)
class Totals:
    """In float64. The sums within a sample leave out each row with itself, which the traces hold."""

    xx: Array
    yy: Array
    xy: Array
    x_trace: Array
    y_trace: Array


def totals(points: Points, n: int) -> Totals:
    """For a first sample of `n` rows, and a second one of the rest."""
    model = model_of(points)
    if not is_tensor(model):
        sums = bin_sums(points, np.array([0, n, len(points)]))
        (xx, xy), (_, yy) = sums.between[0]
        return Totals(xx, yy, xy, *sums.diagonal[0])
    side, samples = side_for(len(points), model), (points[:n], points[n:])
    parts = [(which, own[cut]) for which, own in enumerate(samples) for cut in stripes(len(own), side)]

    def sum_tile(pair: tuple[int, int]) -> Array:
        tile = parts[pair[0]][1].gram(parts[pair[1]][1])
        return widen((hollow(tile) if pair[0] == pair[1] else tile).sum(1)).sum()

    pairs, blocks = triangle(len(parts)), [0.0, 0.0, 0.0]
    results = run_tiles(sum_tile, pairs, tiled_work(points), model, backward=backward_for(len(points)))
    for (i, j), total in zip(pairs, results, strict=True):
        block = parts[i][0] + parts[j][0]
        blocks[block] = blocks[block] + total * (2 if i < j and block != 1 else 1)
    diagonal = widen(points.diagonal())
    return Totals(blocks[0], blocks[2], blocks[1], diagonal[:n].sum(), diagonal[n:].sum())


def paired_total(first: Points, second: Points) -> Array:
    """The sum of the kernel between each row of `first` and the same row of `second`."""
    model = model_of(first)
    cuts = stripes(len(first), max(1, side_for(len(first), model) // 4) if is_tensor(model) else _PAIRED_SIDE)
    work = len(first) * _PAIRED_SIDE * first.cost

    def trace(cut: slice) -> Array:
        return widen(first[cut].gram(second[cut]).diagonal()).sum()

    return sum(run_tiles(trace, cuts, work, model, backward=backward_for(len(first))))
