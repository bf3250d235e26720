"""The question whether rows come from a model, whose Stein features then have mean 0."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from meanmap.engine.approximation import DEFAULT_RANK, affordable
from meanmap.engine.features import inverse_root
from meanmap.engine.pages import over_items
from meanmap.engine.sums import BinSums, apply_gram, tiled_work
from meanmap.inference.models.stein_kernel import Scored, SteinPoints
from meanmap.inference.question import Measurement, Question, Wording
from meanmap.nulls.adaptive import View, shared_weight
from meanmap.options import Options
from meanmap.primitives.arrays import Floats
from meanmap.rows.binning import make_partition
from meanmap.rows.partition import Partition
from meanmap.rows.structure import Structure
from meanmap.rows.terms import Multipliers

_STRETCHES = {1.0: 0.2, 16.0: 0.4, 3.0: 0.1, 1 / 3: 0.06, 1 / 9: 0.04}
"""Multiples of the median bandwidth, and what each is worth. The widest sees only the mean of the score."""
_COLUMNS_WEIGHT = 0.2
_SPREAD_ROWS = 200
"""The mean of fewer squares is too skewed for random signs."""
_PATIENCE = 8
"""Features lose so little that the full kernel gets only this fraction of the usual work."""


@dataclass(frozen=True)
class Goodness(Question):
    scored: Scored
    search: bool
    """Whether the test looks through several bandwidths, and at each column."""
    reading: Structure
    notes: tuple[str, ...]
    options: Options

    wording = Wording("ksd", "KSD²", "differ", "fit")

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.scored.rows.label,)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.scored.rows),)

    @property
    def structure(self) -> Structure:
        return self.reading

    def with_structure(self, structure: Structure) -> Goodness:
        return replace(self, reading=structure)

    def measure(self) -> Measurement:
        bins = make_partition(self.sizes, self.structure, self.options.stream("bins"))
        stretches, base = list(_STRETCHES) if self.search else [1.0], self.scored.points()
        approximation, rank = self.options.approximation, self.options.rank or DEFAULT_RANK
        work = _PATIENCE * len(stretches) * tiled_work(base)
        full = approximation is None or (approximation == "auto" and affordable(work))
        each = [
            bins.gram_sums(points) if full else _feature_sums(points, bins, rank)
            for points in map(self.scored.points, stretches)
        ]
        sums = BinSums(np.concat([own.between for own in each]), np.concat([own.diagonal for own in each]))
        form, kernel = bins.gram_statistic(sums), self.scored.kernel
        weights = np.array([_STRETCHES[stretch] for stretch in stretches])
        views: list[View[Multipliers]] = [
            View(form, weights, form.noise, lambda i: (_scale(stretches[i]), kernel), len(bins), form.work)
        ]
        views += [self._column_view(bins)] if self.search else []
        statistic = _estimate(sums.between[0], bins, within_bins=full)
        spread = float(np.average(base.diagonal(), weights=bins.weights)) - statistic
        notes = [f"With so many rows, the Stein kernel was approximated by up to {rank} Nyström features."]
        return Measurement(
            question=self,
            kernel=kernel,
            statistic=statistic,
            effect=(max(statistic, 0) / spread) ** 0.5 if spread > 1e-12 * statistic else np.inf,
            group=bins.group,
            arrange=bins.arrange,
            views=views,
            approximation=None if full else "nystrom",
            notes=[*self.notes, *notes * (not full and approximation == "auto")],
            doubt=form.doubt,
        )

    def _column_view(self, bins: Partition) -> View[Multipliers]:
        """Stein's identity for a constant, E s = 0 in each column, and for a line, E s·x = −d.

        One column's s·x on its own would be too skewed.
        """
        rows, scores = self.scored.rows, self.scored.scores
        spread = (scores * (rows.host - np.median(rows.host, axis=0)) + 1).sum(axis=1)
        weights = 1 if bins.weights is None else bins.weights
        sums = [np.bincount(bins.labels, each * weights) for each in (*scores.T, spread)]
        form = bins.feature_statistic(np.stack(sums, axis=1))
        words = [*(f"the centre of column {name!r}" for name in rows.names), "the spread of all columns"]
        shares = shared_weight(
            _COLUMNS_WEIGHT, [*np.ones(rows.width), rows.width / 2 * (len(rows) >= _SPREAD_ROWS)]
        )
        return View(form, shares, 1e-9, lambda i: (words[i], self.scored.kernel), len(bins), form.work)


def _scale(stretch: float) -> str:
    multiple = f"{stretch:g} times" if stretch > 1 else f"1/{1 / stretch:.0f} of"
    return "all columns together" + f", at {multiple} the typical distance" * (stretch != 1)


def _feature_sums(points: SteinPoints, bins: Partition, rank: int) -> BinSums:
    """Each bin's sum is projected on the span of some rows. A bin with itself keeps its diagonal."""
    landmarks = points[np.random.default_rng(0).permutation(len(points))[:rank]]
    members = np.split(np.argsort(bins.labels, kind="stable"), np.cumsum(bins.counts)[:-1])
    weights = np.ones(len(points)) if bins.weights is None else bins.weights
    work = len(points) * len(landmarks) * points.cost
    sums = list(over_items(lambda rows: apply_gram(landmarks, points[rows], weights[rows]), members, work))
    features = np.array(sums) @ inverse_root(landmarks.gram(landmarks))
    return BinSums((features @ features.T)[None], np.zeros((1, len(bins))))


def _estimate(between: Floats, bins: Partition, *, within_bins: bool) -> float:
    """The mean of the kernel over pairs of different rows, or only over those of different bins."""
    if not within_bins:
        return float((between.sum() - between.trace()) / (bins.sizes.sum() ** 2 - bins.sizes @ bins.sizes))
    own = len(bins.labels) if bins.weights is None else bins.weights @ bins.weights
    return float(between.sum() / (bins.sizes.sum() ** 2 - own))
