"""The encoder's views side by side, and the evidence in a standardised mean of their features."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pages import over_pages
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.columns import ColumnFeatures
from meanmap.views.encoder import Encoder
from meanmap.views.marginal import ColumnView
from meanmap.views.ranks import SHAPE, SPREAD

_NORMAL_ROWS, _NORMAL_DRAWS = 512, 384
_BOUNDED = {"columns", "far", "overall", "vectors", "within", "leverage"}
"""Views of ranks and indicators, which need no limit."""
_MOST_ROWS = 4096
_FEW_RUNS = 64
_MAGNIFIED = 2.0**30
_FEW_DRAWS, _FEW_FEATURES = 16, 1024


@dataclass(frozen=True)
class Features:
    encoder: Encoder
    limit: Floats | None = None
    """If given, each unbounded feature of each row is held within this of 0."""

    @cached_property
    def cuts(self) -> dict[str, slice]:
        """Where each view's features lie."""
        edges = np.cumsum([0, *(view.width for view in self.encoder.views.values())]).tolist()
        return {name: slice(*ends) for name, ends in zip(self.encoder.views, pairwise(edges), strict=True)}

    @cached_property
    def width(self) -> int:
        return sum(view.width for view in self.encoder.views.values())

    @property
    def of_columns(self) -> ColumnFeatures:
        """Which column, and which aspect of it, each of the first features speaks of."""
        view = self.encoder.views["columns"]
        assert isinstance(view, ColumnView)
        return view.features

    @property
    def centres(self) -> Ints:
        """The features of each column's centre, shares and gaps."""
        return np.flatnonzero(~np.isin(self.of_columns.aspect, (SPREAD, SHAPE)))

    @cached_property
    def weights(self) -> Floats:
        """Each member's share of the level."""
        weights = np.concat([view.weights for view in self.encoder.views.values()], dtype=np.float64)
        return np.asarray(weights / weights.sum())

    def __call__(self, sample: Sample) -> Floats:
        """(rows, features), in float32."""
        if len(sample) <= _MOST_ROWS:
            return np.concat(self._by_views(sample), axis=1)
        work = len(sample) * self.encoder.row_work
        return np.concat(list(over_pages(lambda cut: self(sample.take(cut)), len(sample), _MOST_ROWS, work)))

    def _by_views(self, sample: Sample) -> list[Floats]:
        parts = self.encoder.transform(sample)
        if self.limit is not None:
            for name in parts.keys() - _BOUNDED:
                part, limit = parts[name], self.limit[self.cuts[name]]
                np.maximum(np.minimum(part, limit, out=part), -limit, out=part)
        return list(parts.values())

    def sums(self, sample: Sample, edges: Ints) -> Floats:
        """(runs, features): the sum of each run of rows between `edges`, none of them empty."""
        if len(edges) > len(sample):
            return self(sample)

        def page(cut: slice) -> tuple[Ints, Floats]:
            starts = edges.clip(cut.start, cut.stop) - cut.start
            runs = np.flatnonzero(starts[1:] > starts[:-1])
            if len(runs) > _FEW_RUNS:
                return runs, np.add.reduceat(self(sample.take(cut)), starts[runs])
            adder = np.eye(len(runs), dtype=np.float32).repeat(np.diff(starts)[runs], axis=1)
            return runs, np.concat([adder @ part for part in self._by_views(sample.take(cut))], axis=1)

        sums = np.zeros((len(edges) - 1, self.width), np.float32)
        for runs, part in over_pages(page, len(sample), _MOST_ROWS, len(sample) * self.encoder.row_work):
            sums[runs] += part
        return sums

    def means(self, sample: Sample, edges: Ints) -> Floats:
        return self.sums(sample, edges) / np.diff(edges).astype(np.float32)[:, None]

    def combine(self, squares: Floats) -> Floats:
        """From (features, draws) squared scores to (members, draws) statistics."""
        if squares.shape[1] <= _FEW_DRAWS and self.width <= _FEW_FEATURES:
            return self._combining @ squares
        return self._members(np.ascontiguousarray(squares))

    def _members(self, squares: Floats) -> Floats:
        views = self.encoder.views
        # Magnified, every square passes a member's thresholds, so that each member is a plain sum.
        return np.concat(
            [
                views[name].combine(squares[cut])
                if name == "columns"
                else views[name].combine(squares[cut] * _MAGNIFIED) / _MAGNIFIED
                for name, cut in self.cuts.items()
            ]
        )

    @cached_property
    def _combining(self) -> Floats:
        """Every member is a sum of squares, so for a few draws one product does the work of all views."""
        return self._members(np.eye(self.width, dtype=np.float32))


@dataclass(frozen=True)
class Moments:
    """The null law of each member's statistic, as that of a gamma with the same mean and variance."""

    mean: Floats
    variance: Floats
    """If the features were normal, relative to the squared mean."""
    excess: Floats
    """What their tails add to that for a single row."""

    @classmethod
    def of(cls, features: Features, scores: Floats, rng: np.random.Generator) -> Moments:
        """From (rows, features) scores of mean 0 and variance 1."""
        single = features.combine(np.square(scores.T))
        mean = single.mean(axis=1)
        mean = np.where(mean > 1e-6, mean, np.inf)
        few = scores[rng.permutation(len(scores))[:_NORMAL_ROWS]]
        normal = features.combine(np.square(few.T @ _normal_weights()[: len(few)]))
        variance = normal.var(axis=1) / np.maximum(normal.mean(axis=1), 1e-6) ** 2
        # No sum of squares varies more than one square does, and a member too rare for the few is like one.
        variance = np.where(variance > 1e-6, np.minimum(variance, 2), 2)
        return cls(mean, variance, np.maximum(single.var(axis=1) / mean**2 - variance, 0))

    def evidence(self, statistics: Floats, fourths: Floats | float) -> Floats:
        """About −log p for (members, ..., means) statistics, by Wilson and Hilferty's cube root.

        Each mean weighs rows by a unit vector, and `fourths` is the sum of its fourth powers.
        """
        shape = (-1,) + (1,) * (statistics.ndim - 1)
        ninth = self._ninths(shape, fourths)
        scores: Floats = np.cbrt(statistics * (1 / self.mean).astype(np.float32).reshape(shape))
        scores -= 1 - ninth
        np.maximum(scores, 0, out=scores)
        scores *= scores
        scores /= 2 * ninth
        return scores

    def critical(self, evidence: Floats, fourths: Floats) -> Floats:
        """The (members, means) statistics that have this `evidence`."""
        ninth = self._ninths((-1, 1), fourths)
        return np.asarray(
            self.mean[:, None] * (1 - ninth + np.sqrt(2 * ninth * np.maximum(evidence, 0))) ** 3
        )

    def _ninths(self, shape: tuple[int, ...], fourths: Floats | float) -> Floats:
        variance = self.variance.reshape(shape) + self.excess.reshape(shape) * fourths
        return np.minimum(variance / 9, 1).astype(np.float32)


@cache
def _normal_weights() -> Floats:
    """Sums of rows with these weights are normal, with the rows' covariance."""
    return np.random.default_rng(0).standard_normal((_NORMAL_ROWS, _NORMAL_DRAWS), np.float32)


def standardised(features: Floats) -> Floats:
    """Each feature with mean 0 and variance 1, or all 0 where it does not vary."""
    centred: Floats = features - features.mean(axis=0, dtype=np.float64).astype(features.dtype)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    centred /= np.where(spread > 1e-5, spread, np.inf).astype(features.dtype)
    return centred
