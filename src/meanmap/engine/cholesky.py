"""Features that are exact to rounding, for a Gram matrix of a modest rank."""

import numpy as np

from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Floats, to_numpy

_ROUNDING = 1e-13


def centred_features(points: Points, anchor: int, most: int) -> Floats | None:
    """F with F·Fᵀ = HKH, by Cholesky's method with pivots, or None if that takes more than `most` columns.

    Features are taken about those of the row `anchor`, so that minus a distance is a kernel too.
    """

    def column(row: int) -> Floats:
        return to_numpy(points[row : row + 1].gram(points)[0])

    diagonal, origin = to_numpy(points.diagonal()), column(anchor)
    left = diagonal - 2 * origin + origin[anchor]
    floor = _ROUNDING * max(left.max(), abs(diagonal).max())
    found, rank = np.empty((min(most, 32), len(points))), 0
    while left[pivot := int(left.argmax())] > floor:
        if rank == most:
            return None
        if rank == len(found):
            found = np.concat([found, np.empty((min(rank, most - rank), len(points)))])
        rest = column(pivot) - origin - (origin[pivot] - origin[anchor]) - found[:rank, pivot] @ found[:rank]
        found[rank] = rest / np.sqrt(left[pivot])
        left -= found[rank] ** 2
        left[pivot], rank = 0, rank + 1
    return np.ascontiguousarray(found[:rank].T - found[:rank].mean(axis=1))
