"""The principal axes of the scaled columns: one factorisation, for the linear view and for leverage."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.primitives.arrays import Floats
from meanmap.views.space import Batch, Space

_MOST_AXES = 512
"""An eigendecomposition of this size costs about as much as the rest of a test."""
_ROWS_A_COLUMN = 8
_CUTOFF = 1e-8


@dataclass(frozen=True, eq=False)
class Axes:
    space: Space
    mean: Floats
    whitening: Floats
    """(columns, axes): to uncorrelated components of unit variance, the strongest first."""
    variances: Floats
    rows: int
    """The number of rows that were factorised."""

    @staticmethod
    def rows_wanted(rows: int, at_hand: int, width: int) -> int:
        if width > _MOST_AXES:
            return min(at_hand, _MOST_AXES)
        return min(rows, max(at_hand, _ROWS_A_COLUMN * width))

    @classmethod
    def of(cls, space: Space, scaled: Floats) -> tuple[Axes, Floats]:
        """The axes of some rows, and the components of those rows."""
        mean = scaled.mean(axis=0)
        centred = scaled - mean
        rows, width = centred.shape
        if width <= rows:
            variances, vectors = principal(centred.T @ centred / rows)
            whitening = vectors / np.sqrt(variances)
            return cls(space, mean, whitening, variances, rows), centred @ whitening
        # The smaller of the two products has the same eigenvalues.
        variances, vectors = principal(centred @ centred.T / rows)
        components = vectors * rows**0.5
        return cls(space, mean, centred.T @ (components / (variances * rows)), variances, rows), components

    def centred(self, batch: Batch) -> Floats:
        return batch.get(self.space.scaled) - self.mean

    def components(self, batch: Batch) -> Floats:
        return batch.get(self.centred) @ self.whitening


def principal(covariance: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues, largest first, and eigenvectors, without those that are only rounding error."""
    values, vectors = np.linalg.eigh(covariance)
    kept = np.flatnonzero(values > max(_CUTOFF * values.max(initial=0), 1e-18))[::-1]
    return values[kept], vectors[:, kept]
