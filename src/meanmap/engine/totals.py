"""The sums of a Gram matrix within and between two samples, with gradients for tensors."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.products import row_products
from meanmap.engine.sums import bin_sums, tiled_work
from meanmap.engine.tiles import Stripe, model_of, side_for, stripes, stripes_of, sum_tiles
from meanmap.kernels.base import Points
from meanmap.kernels.dot import linear_features
from meanmap.primitives.arrays import Array, Terms, is_tensor, like, widen
from meanmap.primitives.loops import hollow


@dataclass(frozen=True)
class Totals:
    """In float64. The sums within a sample leave out each row with itself, which the traces hold."""

    xx: Array
    yy: Array
    xy: Array
    points: Points
    n: int
    weights: Array | None

    @property
    def x_trace(self) -> Array:
        return self._trace(slice(0, self.n))

    @property
    def y_trace(self) -> Array:
        return self._trace(slice(self.n, len(self.points)))

    def _trace(self, rows: slice) -> Array:
        own = widen(self.points[rows].diagonal())
        if self.weights is None:
            return own.sum()
        return like(own, self.xx) @ like(self.weights[rows], self.xx) ** 2


def totals(points: Points, n: int, weights: Array | None = None) -> Totals:
    """Between the first `n` rows and the rest. A pair of rows counts the product of their `weights`."""
    return Totals(*_blocks(points, n, weights), points, n, weights)


def _blocks(points: Points, n: int, weights: Array | None) -> tuple[Array, Array, Array]:
    model = model_of(points)
    if not is_tensor(model) and weights is None and len(points) <= side_for(len(points), model):
        tile = hollow(widen(points.gram(points)))
        return tile[:n, :n].sum(), tile[n:, n:].sum(), tile[:n, n:].sum()
    if not is_tensor(model) and not is_tensor(weights):
        (xx, xy), (_, yy) = bin_sums(points, np.array([0, n, len(points)]), weights=weights).between[0]
        return xx, yy, xy
    if weights is not None:
        sides = like(_sides(n, len(points)), widen(model if is_tensor(model) else weights))
        columns = sides * like(weights, sides)[:, None]
        (xx, xy), (_, yy) = columns.T @ row_products([points], [(0,)], columns)[0]
        return xx, yy, xy
    if (features := linear_features(points)) is not None:
        x, y = widen(features).split([n, len(points) - n])
        x_sum, y_sum = x.sum(0), y.sum(0)
        return x_sum @ x_sum - x.square().sum(), y_sum @ y_sum - y.square().sum(), x_sum @ y_sum
    side = side_for(len(points), model)
    cuts = {"x": stripes(n, side), "y": stripes(len(points) - n, side, n)}
    parts = [Stripe(cut, [points[cut]], name) for name, own in cuts.items() for cut in own]
    sums = sum_tiles(_block_terms, parts, tiled_work(points), model, gradient=True)
    return sums["xx"], sums.get("yy", 0.0), sums.get("xy", 0.0)


def _block_terms(a: Stripe, b: Stripe) -> Terms:
    tile = a.kernels[0].gram(b.kernels[0])
    total = widen((hollow(tile) if a is b else tile).sum(1)).sum()
    return {a.extra + b.extra: total if a is b or a.extra != b.extra else 2 * total}


def margins(points: Points, n: int) -> tuple[Array, Array]:
    """Each row's sums over the two samples, (2, rows), and the squares' sums in each block, (2, 2).

    Both are over pairs of different rows, and the kernel is first lowered by a constant near its mean.
    """
    sides = _sides(n, len(points))
    rows, squares = row_products([points], [(0,), (0, 0)], sides, lowered=True)
    return rows.T, like(sides, squares).T @ squares


def _sides(n: int, count: int) -> Array:
    return np.repeat(np.eye(2), [n, count - n], axis=0)


def paired_total(first: Points, second: Points) -> Array:
    """The sum of the kernel between each row of `first` and the same row of `second`."""
    model, count = model_of(first), len(first)
    parts = stripes_of([first, second], max(1, side_for(count, model) // 4))
    work, diagonal = count**2 / len(parts) * first.cost, [(i, i) for i in range(len(parts))]
    return sum_tiles(_paired_terms, parts, work, model, diagonal, gradient=True)["total"]


def _paired_terms(a: Stripe, _: Stripe) -> Terms:
    return {"total": widen(a.kernels[0].gram(a.kernels[1]).diagonal()).sum()}
