"""The sums of a Gram matrix within and between two samples, with gradients for tensors."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.sums import bin_sums, tiled_work
from meanmap.engine.tiles import Stripe, model_of, side_for, stripes_of, sum_tiles
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Terms, is_tensor, like, widen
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
    side = side_for(len(points), model)
    parts = [*stripes_of([points[:n]], side, lambda _: 0), *stripes_of([points[n:]], side, lambda _: 1)]

    def terms(a: Stripe, b: Stripe) -> Terms:
        tile = a.kernels[0].gram(b.kernels[0])
        total = widen((hollow(tile) if a is b else tile).sum(1)).sum()
        return [((a.extra, b.extra), total if a is b or a.extra != b.extra else 2 * total)]

    blocks = sum_tiles(terms, parts, like(np.zeros((2, 2)), widen(model)), tiled_work(points), model)
    diagonal = widen(points.diagonal())
    return Totals(blocks[0, 0], blocks[1, 1], blocks[0, 1], diagonal[:n].sum(), diagonal[n:].sum())


def paired_total(first: Points, second: Points) -> Array:
    """The sum of the kernel between each row of `first` and the same row of `second`."""
    model, count = model_of(first), len(first)
    parts = stripes_of([first, second], max(1, side_for(count, model) // 4))

    def terms(a: Stripe, _: Stripe) -> Terms:
        return [((0, 0), widen(a.kernels[0].gram(a.kernels[1]).diagonal()).sum())]

    zero, work = like(np.zeros((1, 1)), widen(model)), count**2 / len(parts) * first.cost
    return sum_tiles(terms, parts, zero, work, model, [(i, i) for i in range(len(parts))])[0, 0]
