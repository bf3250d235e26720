"""Simple features of the columns, whose correlations show how the columns go together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meanmap.inference.effects.bins import Page
from meanmap.inference.effects.columns import Columns
from meanmap.inference.effects.scale import opened
from meanmap.primitives.arrays import Floats, Ints

VALUE, FOLD, GAP, LEVEL, PRODUCT = range(5)
"""A column's value, its distance from its mean, being missing, having a level, and two values multiplied."""
_FOLDED_COLUMNS, _MULTIPLIED_COLUMNS, _OWN_LEVELS = 256, 16, 64
_LEAST_ROWS, _LEAST_SEARCHED = 40, 10
"""A level needs so many rows on each side, and so many of those that are searched."""
_HELD = 3.0
"""A value counts as at most so many standard deviations from the mean."""


@dataclass(frozen=True)
class Features:
    """Values are standardised within their own sample, so that a shift or a stretch changes no feature."""

    cuts: dict[int, float]
    """Where the circles of angles are opened, by position in the table."""
    means: Floats
    """(samples, columns of the table)"""
    deviations: Floats
    kind: Ints
    """For each feature, in rising order."""
    first: Ints
    """The position of each feature's column."""
    second: Ints
    """The other column of a product. Other features have `first` again."""
    level: Ints

    @classmethod
    def of(cls, columns: Columns, skipped: Collection[int], rows: int) -> Features:
        """Of all but the `skipped` columns, for a look at so many `rows` of each sample."""
        numbers, scale, table = columns.numbers, columns.numbers.scale, columns.binned.rows
        means, deviations = np.zeros((2, table.width)), np.ones((2, table.width))
        means[:, scale.positions] = scale.medians + scale.step * numbers.means[:, 1]
        deviations[:, scale.positions] = scale.step * np.maximum(numbers.deviations[:, 1], numbers.spread / 8)
        varies = (numbers.deviations[:, 1] > numbers.spread / 8).all(axis=0)
        varied = [j for j in scale.positions[varies].tolist() if j not in skipped]
        gappy = np.flatnonzero((table.gaps > 0) & (table.gaps < len(table))).tolist()
        # The fold of a rare flag is the flag, and its product with a column is that column.
        broad = sorted(set(varied) - set(scale.positions[scale.mostly_constant].tolist()))
        listed = [(VALUE, j, j, 0) for j in varied]
        listed += [(FOLD, j, j, 0) for j in broad if len(broad) <= _FOLDED_COLUMNS]
        listed += [(GAP, j, j, 0) for j in gappy if j not in skipped]
        for j in (j for j in table.levels if j not in skipped and table.kind(j) != "object"):
            counts = columns.tables[j].sum(axis=2)
            searched = (counts[:, :-1] * rows / counts.sum(axis=1, keepdims=True)).min(axis=0)
            held = counts[:, :-1].min(axis=0) * (searched >= _LEAST_SEARCHED)
            commonest = np.argsort(-held, kind="stable")[:_OWN_LEVELS]
            least = min(_LEAST_ROWS, counts.sum(axis=1).min() / 20)
            listed += [(LEVEL, j, j, level) for level in commonest.tolist() if held[level] >= max(least, 5)]
        if table.width > 2 and len(broad) <= _MULTIPLIED_COLUMNS:
            listed += [(PRODUCT, a, b, 0) for a in broad for b in broad if a < b]
        cuts = {int(scale.positions[k]): cut for k, cut in scale.cuts.items()}
        return cls(cuts, means, deviations, *np.array(listed, np.intp).reshape(-1, 4).T)

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, kept: Ints) -> Features:
        kind, first, second, level = np.stack([self.kind, self.first, self.second, self.level])[:, kept]
        return replace(self, kind=kind, first=first, second=second, level=level)

    def columns_of(self, features: Sequence[int]) -> list[int]:
        return sorted({int(each[k]) for k in features for each in (self.first, self.second)})

    @np.errstate(over="ignore")
    def __call__(self, page: Page) -> Floats:
        """(features, rows), in float32."""
        edges = np.searchsorted(self.kind, np.arange(PRODUCT + 2)).tolist()
        value, fold, gap, level, product = map(slice, edges, edges[1:])
        used = np.union1d(self.first[(self.kind != GAP) & (self.kind != LEVEL)], self.second[product])
        cuts = {k: self.cuts[j] for k, j in enumerate(used.tolist()) if j in self.cuts}
        scores = opened(page.columns[used], cuts)
        scores -= self.means[page.owner, used, None]
        scores /= self.deviations[page.owner, used, None]
        scores = scores.clip(-_HELD, _HELD, out=scores).astype(np.float32)
        scores[np.isnan(scores)] = 0
        first, second = np.searchsorted(used, self.first), np.searchsorted(used, self.second)
        features = np.empty((len(self), page.columns.shape[1]), np.float32)
        features[value] = scores[first[value]]
        np.abs(scores[first[fold]], out=features[fold])
        features[gap] = np.isnan(page.columns[self.first[gap]])
        for j in np.unique(self.first[level]).tolist():
            own = level.start + np.flatnonzero(self.first[level] == j)
            features[own] = page.columns[[j]] == self.level[own, None]
        scores.clip(-1, 1, out=scores)
        np.multiply(scores[first[product]], scores[second[product]], out=features[product])
        return features
