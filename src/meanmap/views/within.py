"""A view of each number within each category, as when one supplier's rows change their unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.base import FeatureView
from meanmap.views.columns import ColumnFeatures
from meanmap.views.fitting import Fitting
from meanmap.views.ranks import CENTRE
from meanmap.views.space import Batch

_LEAST_ROWS, _MOST_LEVELS, _MOST_FEATURES = 12, 16, 192
_LEAST_SPREAD = 0.3
"""A number that a level all but fixes is not trusted to stay fixed."""


@dataclass(frozen=True, eq=False)
class WithinView(FeatureView):
    """The normal score of a number in the rows of one level. Each feature has an entry in every array."""

    features: ColumnFeatures
    score: Ints
    """Among the column features."""
    category: Ints
    code: Floats
    level: tuple[str, ...]
    mean: Floats
    scale: Floats

    name = "within"
    worth = 0.1

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        """Categories with few levels come first, as they are the likeliest to name a source."""
        features, sample = rows.columns, rows.sample
        scores = np.flatnonzero(features.aspect == CENTRE)
        scores = scores[[j not in rows.whole.vectors for j in features.column[scores].tolist()]]
        values, found = rows.get(features.measure)[:, scores], []
        for j in sorted(sample.levels, key=lambda j: len(sample.levels[j])):
            codes, counts = np.unique_counts(sample.host[:, j])
            usable = ~np.isnan(codes) & (counts >= _LEAST_ROWS) & (counts <= len(sample) - _LEAST_ROWS)
            for code in codes[usable][np.argsort(-counts[usable], kind="stable")[:_MOST_LEVELS]]:
                own, level = values[sample.host[:, j] == code], str(sample.levels[j][int(code)])
                spreads = np.maximum(own.std(axis=0), _LEAST_SPREAD) * (len(own) / len(sample)) ** 0.5
                each = zip(scores, own.mean(axis=0), 1 / spreads, strict=True)
                found += [(score, j, code, level, mean, scale) for score, mean, scale in each]
        if not found:
            return None
        score, category, codes, levels, mean, scale = zip(*found[:_MOST_FEATURES], strict=True)
        places = np.array(score), np.array(category), np.array(codes)
        return cls(features, *places, levels, np.array(mean, np.float32), np.array(scale, np.float32))

    @property
    def width(self) -> int:
        return len(self.score)

    def measure(self, batch: Batch) -> Floats:
        scores = batch.get(self.features.measure).take(self.score, axis=1)
        scores -= self.mean
        scores *= self.scale
        scores *= batch.sample.host.take(self.category, axis=1) == self.code
        return scores

    @property
    def columns(self) -> Ints:
        return np.stack([self.features.column[self.score], self.category], axis=1)

    def member_columns(self, member: int) -> list[int]:
        return [int(self.features.column[self.score[member]])]

    def words(self, member: int, names: Sequence[Name]) -> str:
        number, category = (names[j] for j in self.columns[member])
        return f"the centre of column {number!r} where {category!r} is {self.level[member]!r}"
