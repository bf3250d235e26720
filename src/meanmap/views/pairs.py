"""A view of two columns at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.base import FeatureView, excess, on_columns
from meanmap.views.columns import ColumnFeatures
from meanmap.views.fitting import Fitting
from meanmap.views.ranks import CENTRE
from meanmap.views.space import Batch, Space

_PAIRS, _PAIRED_COLUMNS = 192, 512
_NOTABLE = 3.0
"""One pair in 12 has so large a χ² by chance."""


@dataclass(frozen=True, eq=False)
class PairView(FeatureView):
    """A change in the correlation of many pairs of columns, which is the first member, or of one pair.

    It takes the pairs most correlated in the fitted rows: a changed correlation is rarely 0 there.
    """

    features: ColumnFeatures
    scores: Ints
    """The columns' normal scores, among the column features. `left` and `right` index these."""
    left: Ints
    right: Ints
    correlation: Floats

    name = "pairs"
    worth = 0.04

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        chosen = np.flatnonzero(rows.columns.aspect == CENTRE)[:_PAIRED_COLUMNS]
        scores = rows.get(rows.columns.measure)[:, chosen]
        correlations = (scores.T @ scores).ravel() / np.float32(len(scores))
        upper = ~np.tri(len(chosen), dtype=bool).ravel()
        usable = np.flatnonzero(upper & (abs(correlations) < 0.999))
        if len(usable) > _PAIRS:
            usable = np.sort(usable[np.argpartition(-abs(correlations[usable]), _PAIRS)[:_PAIRS]])
        if not len(usable):
            return None
        return cls(rows.columns, chosen, usable // len(chosen), usable % len(chosen), correlations[usable])

    @property
    def width(self) -> int:
        return len(self.left)

    def measure(self, batch: Batch) -> Floats:
        """How much each row raises each correlation, with unit variance on normal data."""
        scores = batch.get(self.features.measure).T[self.scores]
        a, b, r = scores[self.left], scores[self.right], self.correlation[:, None]
        influence = a * b
        a *= a
        a += np.square(b, out=b)
        a *= r / 2
        influence -= a
        influence /= 1 - r * r
        return influence.T

    @property
    def shares(self) -> Floats:
        return np.append(self.width, np.ones(self.width))

    @property
    def coverage(self) -> float:
        return min(1, self.width / 6)

    def combine(self, squares: Floats) -> Floats:
        return np.concat([excess(squares, _NOTABLE)[None], squares])

    @property
    def columns(self) -> Ints:
        return self.features.column[self.scores].take(np.stack([self.left, self.right], axis=1))

    def member_columns(self, member: int) -> list[int]:
        return sorted(set(self.columns[member - 1].tolist())) if member else []

    def words(self, member: int, names: Sequence[Name]) -> str:
        if not member:
            return "the correlations between columns"
        a, b = self.columns[member - 1]
        if names[a] == names[b]:
            return f"the correlations within column {names[a]!r}"
        return f"the correlation of {names[a]!r} and {names[b]!r}"

    def witness(self, member: int, space: Space) -> Kernel:
        every = np.unique(self.features.column[self.scores])
        return on_columns(space.schema.empty, self.member_columns(member) or every)
