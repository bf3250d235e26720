"""The matrix M of an operator Σ M[i, j]·aᵢ ⊗ bⱼ, which is never stored whole."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meanmap.primitives.arrays import Floats, Ints


@dataclass(frozen=True)
class Coefficients:
    """M = S + U·Vᵀ, where S is 0 but for `weights` at the places [`rows`, `columns`]."""

    rows: Ints
    columns: Ints
    weights: Floats
    u: Floats
    v: Floats

    @classmethod
    def factored(cls, u: Floats, v: Floats) -> Self:
        return cls(np.arange(0), np.arange(0), np.zeros(0), u, v)

    @classmethod
    def paired(cls, count: int, *, center: bool) -> Self:
        """H/n with `center`, and I/n without."""
        each, mean = np.arange(count), np.full((count, int(center)), 1 / count)
        return cls(each, each, np.full(count, 1 / count), -mean, mean)

    @property
    def T(self) -> Coefficients:
        return Coefficients(self.columns, self.rows, self.weights, self.v, self.u)

    def __matmul__(self, matrix: Floats) -> Floats:
        product = self.u @ (self.v.T @ matrix)
        np.add.at(product, self.rows, self.weights[:, None] * matrix[self.columns])
        return product

    def times(self, factor: float) -> Coefficients:
        return replace(self, weights=factor * self.weights, u=factor * self.u)

    def placed(self, rows: Ints, height: int, columns: Ints, width: int) -> Coefficients:
        """These coefficients at `rows` and `columns` of a larger matrix."""
        u, v = np.zeros((height, self.u.shape[1])), np.zeros((width, self.v.shape[1]))
        u[rows], v[columns] = self.u, self.v
        return Coefficients(rows[self.rows], columns[self.columns], self.weights, u, v)

    def __add__(self, other: Coefficients) -> Coefficients:
        width = len(self.v)
        places = np.concat([part.rows * width + part.columns for part in (self, other)])
        places, which = np.unique(places, return_inverse=True)
        weights = np.bincount(which, np.concat([self.weights, other.weights])).astype(float)
        u, v = np.hstack([self.u, other.u]), np.hstack([self.v, other.v])
        return Coefficients(places // width, places % width, weights, u, v)
