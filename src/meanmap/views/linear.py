"""Views along the principal axes: a shift in a thin direction, and rows that stray from the main ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats
from meanmap.primitives.caching import unlocked_property
from meanmap.primitives.distances import squared_norms
from meanmap.views.axes import Axes
from meanmap.views.base import FeatureKernel, FeatureView
from meanmap.views.fitting import Fitting
from meanmap.views.ranks import RankScores
from meanmap.views.space import Batch, Measure, Space

_RIDGES = np.array([1.0, 1e-3])
_LEAST_RIDGE = 0.01
"""Both as multiples of the mean variance along the axes."""
_OWN_LEVERAGE = 0.02
"""From this mean leverage on, a row looks much more ordinary for having been among the fitted ones."""
_SAME_KEY = 1e-6


@dataclass(frozen=True, eq=False)
class LinearView(FeatureView):
    """A shift in any direction, judged by the spread in that direction, as in Hotelling's test.

    The first member has a ridge, without which rows that are nearly as many as their axes would all be
    equally far apart. The second, where there are rows enough, has none.
    """

    axes: Axes

    name = "linear"
    worth = 0.2

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        return cls(rows.axes) if len(rows.axes.variances) > 1 else None

    @property
    def width(self) -> int:
        return len(self.axes.variances)

    @property
    def source(self) -> Measure:
        return self.axes.components

    def measure(self, batch: Batch) -> Floats:
        return self.axes.components(batch)

    @unlocked_property
    def _shrinkage(self) -> Floats:
        """(members, features)"""
        variances = self.axes.variances
        ridges = [max(_LEAST_RIDGE * variances.mean(), variances[-1]), 0.0]
        members = 2 if self.width <= self.axes.rows / 2 else 1
        return np.array([variances / (variances + ridge) for ridge in ridges[:members]], np.float32)

    @property
    def shares(self) -> Floats:
        return np.ones(len(self._shrinkage))

    @property
    def coverage(self) -> float:
        return min(1, self.width / 6)

    def combine(self, squares: Floats) -> Floats:
        return self._shrinkage @ squares

    def words(self, member: int, names: Sequence[Name]) -> str:
        return "a weighted sum of the columns"

    def witness(self, member: int, space: Space) -> Kernel:
        return FeatureKernel(space, self, 0, self.width)


@dataclass(frozen=True, eq=False)
class Leverage:
    """Each row's ridge leverage, diag K(K + λ)⁻¹ for the linear kernel, at a moderate λ and at almost 0.

    A fitted row is scored as if it had been left out, so that it compares with any other.
    """

    axes: Axes
    ridges: Floats
    keys: Floats
    """The sorted first components of the fitted rows, by which they are recognised, if that matters."""

    @classmethod
    def of(cls, rows: Fitting) -> Leverage:
        axes, components = rows.factorised
        matters = len(axes.variances) > _OWN_LEVERAGE * axes.rows
        keys = np.sort(components[:, 0]) if matters else np.zeros(0)
        return cls(axes, _RIDGES * axes.variances.mean(), keys)

    def logs(self, batch: Batch) -> Floats:
        variances, components = self.axes.variances, batch.get(self.axes.components)
        squares = np.square(components)
        off_axes = np.maximum(squared_norms(batch.get(self.axes.centred)) - squares @ variances, 0)
        shrinkage = variances[:, None] / (variances[:, None] + self.ridges)
        leverage = (1 + squares @ shrinkage + off_axes[:, None] / self.ridges) / self.axes.rows
        if len(self.keys):
            nearest = self.keys[np.searchsorted(self.keys[:-1], components[:, 0] - _SAME_KEY)]
            fitted = abs(nearest - components[:, 0]) <= _SAME_KEY
            leverage[fitted] /= np.maximum(1 - leverage[fitted], 1e-12)  # Sherman-Morrison
        return np.asarray(np.log(leverage))


@dataclass(frozen=True, eq=False)
class LeverageView(FeatureView):
    """How far a row lies off the main directions, which is where noise and new content show in embeddings.

    The features are the normal scores of both leverages, and of what the first leaves unexplained in the
    second. That one sees noise in the thinnest directions, however unusual the row is otherwise.
    """

    leverage: Leverage
    contrasts: Floats
    """(leverages, features)"""
    ranks: RankScores

    name = "leverage"
    worth = 0.1

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        if len(rows.axes.variances) < 2:
            return None
        leverage = Leverage.of(rows)
        logs = rows.get(leverage.logs)
        moderate, thin = (logs - logs.mean(axis=0)).T
        slope = moderate @ thin / max(moderate @ moderate, 1e-12)
        contrasts = np.array([[1, 0, -slope], [0, 1, 1]])
        return cls(leverage, contrasts, RankScores.of(logs @ contrasts, 1e-4, rows.partial, features=1))

    @property
    def width(self) -> int:
        return len(self.ranks.table)

    def measure(self, batch: Batch) -> Floats:
        return self.ranks(batch.get(self.leverage.logs) @ self.contrasts)[:, :, 0]

    @property
    def coverage(self) -> float:
        return min(1, len(self.leverage.axes.variances) / 12)

    def words(self, member: int, names: Sequence[Name]) -> str:
        return "how far rows lie off the main directions"
