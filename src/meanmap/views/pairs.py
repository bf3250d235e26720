"""Features of two columns at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.columns import FITTING_ROWS, ColumnFeatures
from meanmap.views.ranks import CENTRE

_PAIRS, _PAIRED_COLUMNS = 192, 512


@dataclass(frozen=True)
class Correlations:
    """The pairs of columns most correlated in the pooled rows: a changed correlation is rarely 0 there."""

    features: Ints
    """The columns' normal scores, among the column features. `left` and `right` index these."""
    left: Ints
    right: Ints
    correlation: Floats

    @classmethod
    def of(cls, columns: ColumnFeatures, pooled: Sample) -> Correlations:
        features = np.flatnonzero(columns.aspect == CENTRE)[:_PAIRED_COLUMNS]
        scores = columns(subsample(pooled, FITTING_ROWS))[:, features].astype(np.float64)
        left, right = np.triu_indices(len(features), 1)
        correlation = (scores.T @ scores / len(scores))[left, right]
        usable = np.flatnonzero(abs(correlation) < 0.999)
        kept = usable[np.argsort(-abs(correlation[usable]))[:_PAIRS]]
        return cls(features, left[kept], right[kept], correlation[kept].astype(np.float32))

    def __call__(self, column_features: Floats) -> Floats:
        """How much each row raises each correlation, with unit variance on normal data."""
        scores = np.ascontiguousarray(column_features[:, self.features].T)
        a, b, r = scores[self.left], scores[self.right], self.correlation[:, None]
        influence = a * b
        a *= a
        a += np.square(b, out=b)
        a *= r / 2
        influence -= a
        influence /= 1 - r * r
        return influence.T
