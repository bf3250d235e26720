"""From tables of counts to p-values and effects.

The products of whitened features of a column and of the target sum to about independent normals. Each span of
leading features gives a χ² statistic, held down to its deviance, and the spans share the level by Bonferroni.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from meanmap.inference.screen.cells import features
from meanmap.inference.screen.deviance import deviance
from meanmap.nulls.curves import SMALLEST_PVALUE
from meanmap.primitives.arrays import Floats, Ints

SPANS = {(1, 1): 0.4, (2, 2): 0.24, (4, 4): 0.14, (7, 2): 0.1, (2, 7): 0.06, (7, 7): 0.06}
"""How many features of a numeric column and of a numeric target, and what that is worth beforehand."""


@dataclass(frozen=True)
class Side:
    """The features of the columns, or those of the target on each column's rows."""

    features: Floats
    freedom: Ints
    ordered: bool

    @classmethod
    def of(cls, counts: Floats, ordered: bool) -> Side:
        return cls(*features(counts, ordered), ordered)

    def spans(self, lengths: Ints) -> tuple[NDArray[np.bool_], Ints]:
        """(spans, features), true for those in each, and the dimension of each (tables, spans)."""
        width = self.features.shape[2]
        lengths = lengths if self.ordered else np.full(len(lengths), width)
        return np.arange(width) < lengths[:, None], np.minimum(lengths, self.freedom[:, None])

    def spectrum(self) -> tuple[Floats, Floats, Floats]:
        """The weight of each feature in the effect's kernel, and each table's trace and norm of it."""
        order = np.arange(self.features.shape[2])
        weights = 1 / (1 + order * self.ordered)
        live = order < self.freedom[:, None]
        return weights, live @ weights, np.sqrt(live @ weights**2)


@dataclass(frozen=True)
class Tables:
    counts: Floats
    """(tables, cells of the column, cells of the target)"""
    left: Side
    right: Side
    correlations: Floats
    """(tables, features of the column, features of the target)"""
    rows: Floats
    counted: bool = True
    """Whether the correlations are those of the counts, so that the deviance can check their tail."""

    @classmethod
    def of(cls, counts: Floats, ordered: tuple[bool, bool]) -> Tables:
        left, right = Side.of(counts.sum(axis=2), ordered[0]), Side.of(counts.sum(axis=1), ordered[1])
        rows = counts.sum(axis=(1, 2))
        sums = left.features.mT @ counts @ right.features
        return cls(counts, left, right, sums / np.maximum(rows, 1)[:, None, None], rows)

    def effects(self) -> Floats:
        """The normalised HSIC, less what chance gives, of kernels that weigh the k-th rank feature by 1/k."""
        (a, a_trace, a_norm), (b, b_trace, b_norm) = self.left.spectrum(), self.right.spectrum()
        chance = a_trace * b_trace / np.maximum(self.rows - 1, 1)
        excess = self.correlations**2 @ b @ a - chance
        return np.asarray((excess / np.maximum(a_norm * b_norm - chance, 1e-9)).clip(0, 1))

    def first_only(self) -> Tables:
        """With only the correlation of the two first features."""
        left, right = (
            Side(side.features[:, :, :1], np.minimum(side.freedom, 1), side.ordered)
            for side in (self.left, self.right)
        )
        return replace(self, left=left, right=right, correlations=self.correlations[:, :1, :1])

    def masks(self) -> tuple[NDArray[np.bool_], Ints, Ints]:
        """The correlations in each span, and each side's dimension in it, as (tables, spans)."""
        lengths = np.array(list(SPANS))
        (left, a), (right, b) = self.left.spans(lengths[:, 0]), self.right.spans(lengths[:, 1])
        return left[:, :, None] & right[:, None], a, b

    def pvalues(self, inflation: Floats | None = None) -> Floats:
        """`inflation` says, for each correlation, how many rows are worth one independent row."""
        from scipy.special import chdtrc

        (masks, a, b), count = self.masks(), len(self.rows)
        # Spans that come to the same features are one test, with their joint weight.
        same = (a[:, :, None] == a[:, None]) & (b[:, :, None] == b[:, None])
        weights = same @ np.array(list(SPANS.values()))
        worth = np.ones(a.shape)
        if inflation is not None:
            worth /= np.stack([inflation[:, mask].max(axis=1) for mask in masks], axis=1).clip(1)
        squares = self.correlations.reshape(count, -1) ** 2 @ masks.reshape(len(masks), -1).T
        statistics, freedom = squares * worth * (self.rows[:, None] - 1).clip(0), np.maximum(a * b, 1)
        pvalues = np.where(np.tril(same, -1).any(axis=2), np.inf, chdtrc(freedom, statistics) / weights)
        # The deviance can only raise a p-value, so it is needed only for the span that leads.
        checked, each = np.full(a.shape, not self.counted), np.arange(count)
        while True:
            best = pvalues.argmin(axis=1)
            table = np.flatnonzero(~checked[each, best] & (pvalues[each, best] < 1) & (a * b).all(axis=1))
            if not len(table):
                return np.where((a * b).all(axis=1), pvalues[each, best], 1).clip(SMALLEST_PVALUE, 1)
            at = table, best[table]
            direction = self.correlations[table] * masks[at[1]]
            scores = self.left.features[table] @ direction @ self.right.features[table].mT
            held = deviance(self.counts[table] * worth[at][:, None, None], scores) * (
                1 - 1 / self.rows[table]
            )
            pvalues[at] = chdtrc(freedom[at], np.minimum(statistics[at], held)) / weights[at]
            checked[at] = True


def false_discovery_values(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg: the least false-discovery rate at which each would be called a discovery."""
    order = np.argsort(pvalues)[::-1]
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.minimum.accumulate(pvalues[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted
