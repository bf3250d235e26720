"""Features of where a row lies among all rows: how crowded it is there, and whitened coordinates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.data.summaries import evenly
from meanmap.engine.features import Nystrom, inverse_root
from meanmap.engine.tiles import stripes
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Use
from meanmap.kernels.geometry import RadialPoints
from meanmap.primitives.arrays import Floats, to_numpy
from meanmap.primitives.loops import decay
from meanmap.views.columns import FITTING_ROWS
from meanmap.views.ranks import RankScores
from meanmap.views.space import Spacing, at_rung, scale_in_words

__all__ = ["Geometry", "Spacing", "at_rung", "scale_in_words"]

_WHITENING_ROWS, _WHITENING_COLUMNS = 4096, 512
_TILE_CELLS = 2**18
_NEIGHBOURS, _CLUSTER_CENTRES = 6, 192


@dataclass(frozen=True)
class Whitener:
    """To uncorrelated features of unit variance, the leading principal component first."""

    mean: Floats
    matrix: Floats

    @classmethod
    def of(cls, features: Floats, most: int) -> Whitener:
        mean = features.mean(axis=0, dtype=np.float64)
        centred = features - mean
        if not centred.size or abs(centred).max() <= 1e-9:
            return cls(mean, np.zeros((len(mean), 0)))
        return cls(mean, inverse_root(centred.T @ centred / len(centred), 1e-8)[:, :most])

    def __call__(self, features: Floats) -> Floats:
        return (features - self.mean.astype(features.dtype)) @ self.matrix.astype(features.dtype)


@dataclass(frozen=True)
class Placed:
    """The features of some rows."""

    density: Floats
    """(rows, measures, 2): the normal score of each measure of crowding, and its square."""
    linear: Floats
    """The whitened columns."""
    smooth: Floats
    """Whitened smooth functions of all columns, the smoothest first."""
    nearest: Floats
    """A row's equal share in each of its nearest landmarks, if the survey finds those."""


@dataclass(frozen=True)
class Survey:
    """Measures rows against landmarks."""

    kernel: Automatic
    landmarks: Sample
    density_rungs: tuple[int, ...]
    smooth_rung: int
    smooth_landmarks: int
    linear: Whitener | None
    finds_nearest: bool

    def whole(self, sample: Sample) -> list[Floats]:
        return [
            np.concat(parts)
            for parts in zip(*(raw for _, raw in self(sample, Use(ranking=True))), strict=True)
        ]

    def __call__(self, sample: Sample, use: Use) -> Iterator[tuple[slice, tuple[Floats, ...]]]:
        """For each stripe, what `Placed` holds, before the density and the smooth features are scaled."""
        use = replace(use, squarings=self.density_rungs[-1])
        rows, landmarks = Nystrom(self.kernel, self.landmarks).points(sample, use)
        assert isinstance(rows, RadialPoints)
        assert isinstance(landmarks, RadialPoints)
        linear = (
            self.linear(to_numpy(self.kernel.scaled(sample))) if self.linear else np.zeros((len(sample), 0))
        )
        chosen = evenly(len(landmarks), self.smooth_landmarks)
        for cut in stripes(len(sample), max(256, _TILE_CELLS // len(landmarks))):
            apart = to_numpy(landmarks.separation(rows[cut]))
            near = decay(apart[chosen], 2.0**self.smooth_rung / 2).T
            if self.smooth_rung > 1:
                # Alone, a narrow kernel would put ripples in the densest region before any trend.
                near += decay(apart[chosen], 0.5).T
            equal = 1e-3 * 2.0 ** -self.density_rungs[-1]
            nearest = _nearest(apart.T, equal) if self.finds_nearest else near[:, :0]
            # A row must not count itself, nor be told from its copies, so none counts a landmark it equals.
            apart += (apart < equal) * apart.dtype.type(1e3)
            ones = np.ones(len(apart), apart.dtype)
            crowding = [np.log(ones @ decay(apart.copy(), 2.0**rung / 2)) for rung in self.density_rungs]
            if linear.shape[1] > 1:
                crowding.append(-np.log1p(np.einsum("ij,ij->i", linear[cut], linear[cut])))
            yield cut, (np.stack(crowding, axis=1), linear[cut], near, nearest)


def _nearest(apart: Floats, equal: float) -> Floats:
    """Landmarks that tie with the last neighbour count too, so that their order cannot matter."""
    last = min(_NEIGHBOURS, apart.shape[1]) - 1
    ordered = apart.copy(order="C")
    ordered.partition(last, axis=1)
    inside = (apart <= ordered[:, last, None] * 1.001 + equal).astype(np.float32)
    inside /= inside.sum(axis=1, keepdims=True)
    return inside


@dataclass(frozen=True)
class Geometry:
    """A survey, with its measures standardised."""

    survey: Survey
    smooth: Whitener
    density: RankScores
    clusters: Floats
    """(2, landmarks, centres): from `Placed.nearest` to how much of a row reaches each of some landmarks.

    It walks one step, or three, between neighbouring landmarks. A walk stays within a cluster of any shape,
    so these features pick out clusters. Each has unit variance.
    """

    @classmethod
    def of(
        cls,
        kernel: Automatic,
        sample: Sample,
        spacing: Spacing,
        smooth: int,
        density: int,
        clusters: bool = False,
    ) -> Geometry:
        """With up to `smooth` smooth features, and crowding measured against `density` landmarks."""
        landmarks = subsample(sample, max(density, 2 * smooth))
        count = min(len(landmarks), 2 * smooth)
        narrow = spacing.rung(len(landmarks), 0.5)
        linear = None
        if sample.width <= min(_WHITENING_COLUMNS, len(sample) / 2):
            linear = Whitener.of(kernel.scaled(subsample(sample, _WHITENING_ROWS)), _WHITENING_COLUMNS)
        rungs = tuple(sorted({0, narrow // 2, narrow}))
        survey = Survey(kernel, landmarks, rungs, spacing.rung(count, 1.1), count, linear, clusters)
        few = subsample(sample, FITTING_ROWS)
        crowding, _, near, nearest = survey.whole(few)
        ranks = RankScores.of(crowding, 1e-4, len(few) < len(sample), features=2)
        walks: Floats = np.zeros((2, 0, 0))
        if clusters:
            step = nearest if len(few) == len(landmarks) else survey.whole(landmarks)[3]
            one = step[:, evenly(len(step), _CLUSTER_CENTRES)]
            walks = np.stack([one, step @ (step @ one)])
            spread = (nearest @ walks).std(axis=1, keepdims=True)
            walks /= np.where(spread > 1e-4, spread, np.inf)
        return cls(survey, Whitener.of(near, min(smooth, len(sample) // 2)), ranks, walks)

    @property
    def kernel(self) -> Automatic:
        return self.survey.kernel

    @property
    def linear_width(self) -> int:
        return int(self.survey.linear.matrix.shape[1]) if self.survey.linear else 0

    @property
    def row_work(self) -> float:
        landmarks = self.survey.landmarks
        per_landmark = (
            2 + 4 * self.survey.finds_nearest + len(self.survey.density_rungs) + landmarks.width / 30
        )
        return len(landmarks) * per_landmark + self.smooth.matrix.size / 20

    def tiles(self, sample: Sample, use: Use) -> Iterator[tuple[slice, Placed]]:
        for cut, (crowding, linear, near, nearest) in self.survey(sample, use):
            smooth = self.smooth(near).astype(np.float32)
            yield cut, Placed(self.density(crowding), linear.astype(np.float32), smooth, nearest)
