"""The sums of a Gram matrix within and between two samples, with gradients for tensors."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.sums import bin_sums, tiled_work
from meanmap.engine.tiles import model_of, side_for, stripes, sum_tiles, triangle
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Terms, is_tensor, widen
from meanmap.primitives.loops import hollow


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
    parts = [own[cut] for own in samples for cut in stripes(len(own), side)]
    in_x = len(stripes(n, side))

    def terms(parts: list[Points], pair: tuple[int, int]) -> Terms:
        i, j = pair
        tile, place = parts[i].gram(parts[j]), (int(i >= in_x), int(j >= in_x))
        total = widen((hollow(tile) if i == j else tile).sum(1)).sum()
        return [(place, total if i == j or place == (0, 1) else 2 * total)]

    pairs, work = triangle(len(parts)), tiled_work(points)
    blocks = sum_tiles(terms, parts, pairs, (2, 2), rows=len(points), work=work, model=model)
    diagonal = widen(points.diagonal())
    return Totals(blocks[0, 0], blocks[1, 1], blocks[0, 1], diagonal[:n].sum(), diagonal[n:].sum())


def paired_total(first: Points, second: Points) -> Array:
    """The sum of the kernel between each row of `first` and the same row of `second`."""
    model, count = model_of(first), len(first)
    cuts = stripes(count, max(1, side_for(count, model) // 4))

    def terms(parts: list[tuple[Points, Points]], i: int) -> Terms:
        return [(0, widen(parts[i][0].gram(parts[i][1]).diagonal()).sum())]

    parts, work = [(first[cut], second[cut]) for cut in cuts], count**2 / len(cuts) * first.cost
    return sum_tiles(terms, parts, range(len(cuts)), (1,), rows=count, work=work, model=model)[0]
