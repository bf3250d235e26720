"""Squared Euclidean distances between blocks of rows, as accurate as their use needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, namespace, widen
from meanmap.primitives.loops import differences, hollow, runs_compiled

# Up to this many columns, compiled direct differences are as fast as a matrix product.
_DIRECT_WIDTH = 12
# Above this many, NumPy repays the extra sums by computing only half of a symmetric product.
_SYMMETRIC_WIDTH = 256


@dataclass(frozen=True)
class Cloud:
    """Centred points, each followed by its squared norm and a 1, so that one product gives distances.

    The product loses the digits of pairs that are much closer to each other than to the centre.
    With `mend`, those pairs are computed again from their differences, and equal rows are at exactly 0.
    Where tensors cannot be searched for such pairs, a `blind` mend takes the product in float64 instead.
    """

    rows: Array
    mend: bool
    blind: bool = False

    @classmethod
    def of(cls, coordinates: Array, *, mend: bool, blind: bool = False) -> Cloud:
        xp = namespace(coordinates)
        norms = squared_norms(coordinates)[:, None]
        return cls(xp.concat([coordinates, norms, xp.ones_like(norms)], axis=1), mend, blind)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Ints) -> Cloud:
        return Cloud(self.rows[rows], self.mend, self.blind)

    @property
    def coordinates(self) -> Array:
        return self.rows[:, :-2]

    def factors(self, scale: float) -> tuple[Floats, Floats]:
        """A and B with A·Bᵀ = `scale` times the squared distances, padded with zeros to columns in fours."""
        count, width = self.rows.shape
        left, right = np.zeros((2, count, width + -width % 4), self.rows.dtype)
        left[:, : width - 2], right[:, :width] = self.coordinates * (-2 * scale), self.rows
        left[:, width - 2], left[:, width - 1] = scale, self.rows[:, -2] * scale
        return left, right

    def squared_distances(self, other: Cloud) -> Array:
        a, b = self.coordinates, other.coordinates
        if a.shape[1] <= (_DIRECT_WIDTH if runs_compiled(a) else 1):
            return differences(a, b)
        if self.mend and self.blind:
            return _in_float64(a, b)
        xp = namespace(a)
        norms = self.rows[:, -2:-1]
        if other is self and a.shape[1] > _SYMMETRIC_WIDTH and not is_tensor(a):
            tile = norms + norms.T - 2 * (a @ a.T)
        else:
            tile = xp.concat([-2 * a, self.rows[:, -1:], norms], axis=1) @ other.rows.T
        if not self.mend:
            return tile
        close = tile < norms * (2.0**-5 if a.dtype.itemsize == 4 else 2.0**-9)
        if other is self:  # the diagonal is often all that needs it
            tile, close = hollow(tile), hollow(close)
        if not close.any():
            return tile
        if not is_tensor(a) and np.count_nonzero(close) > close.size // 16:
            return differences(a, b)
        i, j = xp.where(close)
        step = max(1, 2**20 // a.shape[1])
        for start in range(0, len(i), step):
            rows, columns = i[start : start + step], j[start : start + step]
            tile[rows, columns] = squared_norms(a[rows] - b[columns])
        return tile


def _in_float64(a: Array, b: Array) -> Array:
    """Squared distances between tensors, which are 0 where float64 cannot tell them from 0."""
    left, right = (Cloud.of(widen(rows), mend=False) for rows in (a, b))
    tile = left.squared_distances(right)
    return tile.masked_fill(tile <= left.rows[:, -2:-1] * 2.0**-48, 0).to(a.dtype)


def squared_norms(rows: Array) -> Array:
    return (rows * rows).sum(1) if is_tensor(rows) else np.einsum("ij,ij->i", rows, rows)
