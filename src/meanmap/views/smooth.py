"""Views made of the kernel between a row and the first landmarks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.engine.features import inverse_root
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.loops import decay
from meanmap.views.axes import principal
from meanmap.views.base import FeatureKernel, FeatureView
from meanmap.views.fitting import Fitting
from meanmap.views.space import Batch, Space, at_rung, scale_in_words

_LEADING = (8, 16, 32, 64)
_SHARES = np.array([1.0, 2.5, 4, 4])
"""Other views see most of what the first few features do."""


@dataclass(frozen=True, eq=False)
class Bumps:
    """For each of the first `count` landmarks, a bump as wide as the spacing between them."""

    space: Space
    count: int
    rung: int

    def heights(self, batch: Batch) -> Floats:
        apart = batch.get(self.space.distances)[:, : self.count]
        near = decay(apart.copy(), 2.0**self.rung / 2)
        if self.rung > 1:
            # Alone, a narrow kernel would put ripples in the densest region before any trend.
            near += decay(apart.copy(), 0.5)
        return np.asarray(near)


@dataclass(frozen=True, eq=False)
class SmoothView(FeatureView):
    """A change in a pattern that varies little, and so counts little in a plain MMD.

    The features are whitened smooth functions of all columns, the smoothest first.
    """

    bumps: Bumps
    mean: Floats
    whitening: Floats

    name = "smooth"
    worth = 0.12

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        count = min(len(rows.space.landmarks), 2 * rows.smooth)
        bumps = Bumps(rows.space, count, rows.space.spacing.rung(count, 1.1))
        heights = rows.get(bumps.heights)
        mean = heights.mean(axis=0, dtype=np.float64)
        centred = heights - mean
        variances, vectors = principal(centred.T @ centred / len(centred))
        most = min(rows.smooth, len(rows.whole) // 2, len(variances))
        if not most:
            return None
        return cls(bumps, mean.astype(heights.dtype), vectors[:, :most] / np.sqrt(variances[:most]))

    @property
    def width(self) -> int:
        return int(self.whitening.shape[1])

    def measure(self, batch: Batch) -> Floats:
        return batch.get(self.bumps.heights) - self.mean

    def mix(self, measures: Floats) -> Floats:
        return measures @ self.whitening.astype(measures.dtype, copy=False)

    @property
    def _counts(self) -> Ints:
        """A member is so many leading features."""
        return np.array(sorted({min(count, self.width) for count in _LEADING}))

    @property
    def shares(self) -> Floats:
        return _SHARES[: len(self._counts)]

    @property
    def coverage(self) -> float:
        """The fewer the dimensions, the closer the landmarks, and the more detail these features hold."""
        return float(((self.bumps.space.narrowest + 1) / 5) ** 1.3)

    def combine(self, squares: Floats) -> Floats:
        return (np.arange(self.width) < self._counts[:, None]).astype(squares.dtype) @ squares

    def words(self, member: int, names: Sequence[Name]) -> str:
        return "the joint shape of the columns"

    def witness(self, member: int, space: Space) -> Kernel:
        return FeatureKernel(space, self, 0, int(self._counts[member]))


@dataclass(frozen=True, eq=False)
class KernelView(FeatureView):
    """Nyström features of the automatic kernel at up to three bandwidths, for want of the exact ladder.

    Here only the mean variance of a bandwidth's features is 1, so that their squares add up to an MMD².
    """

    space: Space
    rungs: tuple[int, ...]
    mean: Floats
    mixing: Floats
    """(bandwidths, landmarks, features)"""

    name = "kernel"
    worth = 0.1

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        space, count = rows.space, min(len(rows.space.landmarks), 2 * rows.smooth)
        narrow = space.spacing.rung(count, 1)
        rungs = tuple(sorted({0, narrow // 2, narrow}))
        grams = _grams(rows.get(space.distances)[:, :count], rungs).astype(np.float64)
        mean = grams.mean(axis=1, keepdims=True)
        mixing = np.zeros((len(rungs), count, min(count, rows.smooth)))
        for gram, centre, own in zip(grams, mean, mixing, strict=True):
            root = inverse_root(gram[rows.landmark_rows[:count]], 1e-5)[:, : own.shape[1]]
            variance = np.square((gram - centre) @ root).sum(axis=1).mean() / own.shape[1]
            own[:, : root.shape[1]] = root / (variance**0.5 if variance > 1e-12 else np.inf)
        return cls(space, rungs, mean.astype(np.float32), mixing) if mixing.any() else None

    @property
    def width(self) -> int:
        return len(self.rungs) * int(self.mixing.shape[2])

    def measure(self, batch: Batch) -> Floats:
        apart = batch.get(self.space.distances)[:, : self.mixing.shape[1]]
        return np.concat(_grams(apart, self.rungs) - self.mean, axis=1)

    def mix(self, measures: Floats) -> Floats:
        by_rung = measures.reshape(len(measures), len(self.rungs), -1).swapaxes(0, 1)
        return np.concat(by_rung @ self.mixing.astype(measures.dtype, copy=False), axis=1)

    @property
    def shares(self) -> Floats:
        return np.ones(len(self.rungs))

    def combine(self, squares: Floats) -> Floats:
        return np.asarray(squares.reshape(len(self.rungs), self.mixing.shape[2], -1).sum(axis=1))

    def words(self, member: int, names: Sequence[Name]) -> str:
        return scale_in_words(self.rungs[member])

    def witness(self, member: int, space: Space) -> Kernel:
        return at_rung(space.kernel, self.rungs[member])


def _grams(apart: Floats, rungs: Sequence[int]) -> Floats:
    return np.stack([decay(apart.copy(), 2.0**rung / 2) for rung in rungs])
