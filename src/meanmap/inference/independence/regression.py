"""Kernel ridge regression on the conditions, in low-rank form, which leaves what they do not explain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.features import Nystrom
from meanmap.engine.threads import run
from meanmap.engine.tiles import stripes
from meanmap.kernels.automatic import Automatic
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.views.columns import Levels
from meanmap.views.geometry import Spacing, at_rung

Result = TypeVar("Result")

_HELD_CELLS, _PAGE_ROWS = 2**24, 4096
_PENALTIES = np.logspace(-7, 1, 25)
_KNOTS, _ADDITIVE_COLUMNS, _QUADRATIC_COLUMNS = 10, 24, 12


@dataclass(frozen=True)
class Basis:
    """Features of a sum of kernels: quadratic, Gaussian on all columns, and Gaussian on each column alone."""

    kernel: Automatic
    joint: tuple[Nystrom, ...]
    knots: Floats
    """(knots, numeric columns)"""
    categories: tuple[Levels, ...]

    @classmethod
    def of(cls, kernel: Automatic, sample: Sample, rank: int) -> Basis:
        scaled = to_numpy(kernel.scaled(sample))
        # Few columns leave room for fine detail, and many only for the smoothest interactions.
        rung = Spacing.of(kernel, sample).rung(rank, 3)
        rungs = {-1: rank} if rung < 2 else {0: rank // 3, rung: rank - rank // 3}
        joint = tuple(Nystrom.of(at_rung(kernel, each), sample, max(size, 1)) for each, size in rungs.items())
        additive = 1 < sample.width <= _ADDITIVE_COLUMNS
        count = min(max(_KNOTS, rank // 16), len(sample) // (4 * sample.width)) * additive
        knots = np.quantile(scaled, np.linspace(0.01, 0.99, count), axis=0)
        categories = tuple(Levels.of(sample, j, unseen=False) for j in sample.levels)
        return cls(kernel, joint, knots if count > 2 else knots[:0], categories)

    def __call__(self, sample: Sample) -> Floats:
        scaled = to_numpy(self.kernel.scaled(sample))
        parts = [each(sample) for each in self.joint]
        parts += [2 * scaled, *(each(sample.host[:, each.position]) for each in self.categories)]
        if scaled.shape[1] <= _QUADRATIC_COLUMNS:
            first, second = np.triu_indices(scaled.shape[1])
            parts.append(0.3 * scaled[:, first] * scaled[:, second])
        if len(self.knots):
            widths = 1.5 * np.maximum(np.gradient(self.knots, axis=0), 0.1)
            apart = (scaled[:, None] - self.knots) / widths
            parts.append(np.exp(-(apart**2) / 2).reshape(len(sample), -1))
        return np.concat(parts, axis=1)


class Regression:
    """Each of `levels` has a mean of its own, which no penalty shrinks."""

    def __init__(self, kernel: Automatic, conditions: Sample, levels: Ints, rank: int) -> None:
        self.basis, self.conditions, self.levels = Basis.of(kernel, conditions, rank), conditions, levels
        self.sizes = np.bincount(levels)
        self.width = self.basis(conditions.take(slice(2))).shape[1]
        self.held = self.basis(conditions) if len(levels) * self.width <= _HELD_CELLS else None
        gram, sums = np.zeros((self.width, self.width)), np.zeros((len(self.sizes), self.width))
        for own_gram, own_sums in self._pages(lambda cut, rows: (rows.T @ rows, self._sums(rows, cut))):
            gram, sums = gram + own_gram, sums + own_sums
        self.means = sums / self.sizes[:, None]
        values, self.directions = np.linalg.eigh(gram - sums.T @ self.means)
        self.values = values.clip(0)
        self.freedom = len(levels) - len(self.sizes)

    def _pages(self, function: Callable[[slice, Floats], Result]) -> Iterator[Result]:
        def page(cut: slice) -> Result:
            return function(
                cut, self.basis(self.conditions.take(cut)) if self.held is None else self.held[cut]
            )

        work = len(self.levels) * self.width * (20.0 + self.width / 10) * (self.held is None)
        return run(page, stripes(len(self.levels), _PAGE_ROWS), work, loops=False)

    def _sums(self, values: Floats, cut: slice = slice(None)) -> Floats:
        """The sum of the rows of `values` in each level."""
        from scipy.sparse import csc_array

        if len(self.sizes) == 1:
            return np.asarray(values.sum(axis=0, keepdims=True))
        rows = len(values)
        members = csc_array((np.ones(rows), self.levels[cut], np.arange(rows + 1)), (len(self.sizes), rows))
        return np.asarray(members @ values)

    def residuals(
        self, sets: Sequence[Floats], undersmoothing: Sequence[float]
    ) -> list[tuple[Floats, Floats]]:
        """What is left of each set of features, and the share that is left along each direction of the basis.

        A set's penalty is its `undersmoothing` times less than the one that predicts best: what remains of
        the conditions raises false alarms, whereas too close a fit only costs a little power.
        """
        features, widths = np.hstack(sets), [each.shape[1] for each in sets]
        features -= (self._sums(features) / self.sizes[:, None])[self.levels]
        along = self.directions.T @ sum(self._pages(lambda cut, rows: rows.T @ features[cut]))
        cuts = np.cumsum(widths)[:-1]
        jobs = zip(np.hsplit(features, cuts), np.hsplit(along, cuts), undersmoothing, strict=True)
        penalties = [self._penalty(*job) for job in jobs]
        weights = self.directions @ (along / (self.values[:, None] + np.repeat(penalties, widths)))
        features -= np.concat(list(self._pages(lambda cut, rows: rows @ weights)))
        features += (self.means @ weights)[self.levels]
        return [
            (own, penalty / (self.values + penalty))
            for own, penalty in zip(np.hsplit(features, cuts), penalties, strict=True)
        ]

    def _penalty(self, features: Floats, along: Floats, undersmoothing: float) -> float:
        """By generalised cross-validation, among the penalties that leave half of the rows' freedom."""
        penalties = _PENALTIES[:, None] * len(features) / 100
        left = penalties / (self.values + penalties)
        explained = ((1 + left) / (self.values + penalties)) @ (along**2).sum(axis=1)
        freedom = self.freedom - (1 - left).sum(axis=1)
        allowed = (freedom >= self.freedom / 2) | (np.arange(len(freedom)) == len(freedom) - 1)
        errors = (np.sum(features**2) - explained) / np.maximum(freedom, 1e-9) ** 2
        best = penalties[np.argmin(np.where(allowed, errors, np.inf)), 0]
        return float(max(best / undersmoothing, penalties[allowed][0, 0]))

    def leading(self, count: int) -> Floats:
        """The functions of the conditions that vary most, bounded so that no far row rules them."""
        scaled = (self.directions / np.sqrt(self.values / len(self.levels) + 1e-9))[:, ::-1][:, :count]
        scores = np.concat(list(self._pages(lambda cut, rows: rows @ scaled)))
        return np.asarray(np.tanh((scores - scores.mean(axis=0)) / 2))

    def are_smooth(self, residuals: Floats) -> NDArray[np.bool_]:
        """Whether each column mostly has the same sign in rows with near conditions, as noise would not."""
        rows = evenly(len(residuals), _PAGE_ROWS)
        points, asked = self.basis.kernel.points(self.conditions.take(rows)), evenly(len(rows), 128)
        apart = to_numpy(points[asked].separation(points))
        nearest = np.where(apart > 1e-12, apart, np.inf).argmin(axis=1)
        agree = (residuals[rows[asked]] * residuals[rows[nearest]] > 0).mean(axis=0)
        return np.asarray(agree > 0.5 + 2.5 / len(asked) ** 0.5)

    def shortfall(self, left: Floats, right: Floats) -> float:
        """The spread that products of residuals seem to have over the true one, from their shares left.

        Fitting shrinks each residual, but also ties them together, which gives back part of the variance.
        """
        untouched = self.freedom - self.width
        seeming = (untouched + left @ left) * (untouched + right @ right) / len(self.levels)
        return float(np.clip(seeming / max(untouched + left**2 @ right**2, 1e-9), 0, 1) ** 0.5)
