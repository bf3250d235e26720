"""Where rows lie: their scaled columns, and their distances from landmarks, which several views share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.data.summaries import evenly
from meanmap.data.ties import merge_ties
from meanmap.engine.pages import over_pages
from meanmap.kernels.automatic import Automatic, gap_coordinates, level_and_angle_coordinates
from meanmap.kernels.geometry import RadialPoints
from meanmap.kernels.radial import known_bandwidth
from meanmap.primitives.arrays import Floats, to_numpy
from meanmap.primitives.caching import unlocked_property
from meanmap.primitives.copies import heavily_tied
from meanmap.primitives.distances import Cloud, squared_norms
from meanmap.primitives.neighbours import kernel_totals, nearest_shares
from meanmap.views.schema import Schema

Measure: TypeAlias = Callable[["Batch"], Floats]

_MOST_RUNGS = 13
_SPACED_ROWS = 96
_NEIGHBOURS = 6
_BATCH_CELLS = 2**18
_PRODUCT_REACH, _FLOAT32_REACH = 500, 1e7
"""In squared narrowest bandwidths from the centre: how far a product, and float32, keep enough digits."""


class Batch:
    """Some rows in the fitted schema, and what has been measured on them, so that nothing is done twice."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.known: dict[Measure, Floats] = {}

    def get(self, measure: Measure) -> Floats:
        """`measure` of these rows. The result is shared, and must not be overwritten."""
        if measure not in self.known:
            self.known[measure] = measure(self)
        return self.known[measure]


def at_rung(kernel: Automatic, rung: float) -> Automatic:
    """Each rung of the ladder squares the kernel, which divides its bandwidth by √2."""
    return replace(kernel, bandwidth=float(known_bandwidth(kernel.bandwidth) * 2 ** (-rung / 2)))


def scale_in_words(rung: int) -> str:
    scale = f", at 1/{2 ** (rung / 2):.2g} of the typical distance" if rung else ""
    return f"all columns together{scale}"


@dataclass(frozen=True)
class Spacing:
    """The typical squared distance, in bandwidths, from a row to its third and twelfth neighbour."""

    third: float
    twelfth: float
    among: int

    @classmethod
    def of(cls, kernel: Automatic, sample: Sample) -> Spacing:
        few = subsample(sample, 512)
        return cls.between(kernel.points(replace(few, values=merge_ties(few.host))))

    @classmethod
    def between(cls, points: RadialPoints) -> Spacing:
        apart = to_numpy(points[evenly(len(points), _SPACED_ROWS)].separation(points))
        apart[apart <= 1e-10] = np.inf
        apart.sort(axis=1)
        last = np.maximum(np.isfinite(apart[:, :12]).sum(axis=1, keepdims=True) - 1, 0)
        third, twelfth = np.median(np.take_along_axis(apart, np.minimum(last, [2, 11]), 1), axis=0).tolist()
        return cls(third, twelfth, len(points)) if math.isfinite(twelfth) else cls(4.0, 4.0, len(points))

    def rung(self, rows: int, multiple: float) -> int:
        """The rung whose bandwidth is `multiple` times the distance to a third neighbour among `rows`."""
        squared = self.third * (self.third / self.twelfth) ** math.log(rows / self.among, 4)
        return min(max(round(-math.log2(squared * multiple**2)), 0), _MOST_RUNGS - 1)


@dataclass(frozen=True, eq=False)
class Space:
    """Rows as the automatic kernel sees them, in coordinates that do not depend on what other rows hold."""

    schema: Schema
    kernel: Automatic
    landmarks: Floats
    """Some of the fitted rows. The first are the centres of the smooth features."""
    spacing: Spacing
    single: bool
    """Whether distances are in float32."""

    @classmethod
    def of(cls, schema: Schema, kernel: Automatic, landmarks: Floats, spacing: Spacing | None) -> Space:
        exact = cls(schema, kernel, landmarks, Spacing(4.0, 4.0, len(landmarks)), single=False)
        coordinates = exact._landmark_coordinates
        space = replace(exact, spacing=spacing or Spacing.between(exact._landmark_points))
        # The errors of copied rows add up instead of averaging out.
        single = space._reach(coordinates) < _FLOAT32_REACH and not heavily_tied(coordinates)
        space = replace(space, single=single)
        vars(space)["_landmark_coordinates"] = coordinates  # to spare scaling them again
        return space

    @unlocked_property
    def narrowest(self) -> int:
        """The rung at which a row is still near a few landmarks."""
        return self.spacing.rung(len(self.landmarks), 0.5)

    @property
    def equal(self) -> float:
        """A squared distance that is as good as 0."""
        return 1e-3 * 2.0**-self.narrowest

    @property
    def batch_rows(self) -> int:
        """So many keep their measures in the cache."""
        landmarks, width = self.landmarks.shape
        return max(_BATCH_CELLS // max(landmarks, 2 * width), 16)

    def batches(self, sample: Sample) -> Iterator[tuple[slice, Batch]]:
        rows = self.schema.conform(sample)
        if len(rows) <= self.batch_rows:
            return iter([(slice(0, len(rows)), Batch(rows))])
        return over_pages(lambda cut: (cut, Batch(rows.take(cut))), len(rows), self.batch_rows)

    def scaled(self, batch: Batch) -> Floats:
        """The numeric columns that vary, in spreads from their centres."""
        return np.asarray(self.kernel.scaled(batch.sample))

    def distances(self, batch: Batch) -> Floats:
        """(rows, landmarks): squared, in bandwidths."""
        points = self._points(self._coordinates(batch), batch.sample)
        return np.asarray(points.separation(self._landmark_points))

    def crowding(self, batch: Batch) -> Floats:
        """(rows, scales): the log of the kernel's sum over the landmarks, at up to three bandwidths."""
        # A row must not count itself, nor be told from its copies, so none counts a landmark it equals.
        rungs = sorted({0, self.narrowest // 2, self.narrowest})
        return np.asarray(np.log(kernel_totals(batch.get(self.distances), rungs, self.equal)))

    def nearest(self, batch: Batch) -> Floats:
        """(rows, landmarks): a row's equal share in each of its nearest landmarks."""
        return nearest_shares(batch.get(self.distances), _NEIGHBOURS, self.equal)

    def _coordinates(self, batch: Batch) -> Floats:
        sample = batch.sample
        parts = [batch.get(self.scaled), *level_and_angle_coordinates(sample)]
        if self._gappy.any() or np.isnan(sample.host).any():
            gaps = gap_coordinates(sample)
            # Where no landmark has a gap, all gaps are equally far from them, and can share one coordinate.
            parts += [gaps[:, self._gappy], np.sqrt(squared_norms(gaps[:, ~self._gappy]))[:, None]]
        else:
            parts.append(np.zeros((len(sample), 1)))
        coordinates = np.concat(parts, axis=1)
        coordinates /= known_bandwidth(self.kernel.bandwidth)
        return coordinates

    def _points(self, coordinates: Floats, sample: Sample) -> RadialPoints:
        cloud = Cloud.of(coordinates.astype(np.float32) if self.single else coordinates, mend=self._mends)
        return self.kernel.with_codes(RadialPoints(cloud, self.kernel.profile), sample)

    def _reach(self, coordinates: Floats) -> float:
        return float(squared_norms(coordinates).max()) * 2.0**self.narrowest

    @unlocked_property
    def _mends(self) -> bool:
        return self._reach(self._landmark_coordinates) > _PRODUCT_REACH

    @unlocked_property
    def _landmark_rows(self) -> Sample:
        return replace(self.schema.empty, values=self.landmarks)

    @unlocked_property
    def _gappy(self) -> np.typing.NDArray[np.bool_]:
        return np.delete(np.isnan(self.landmarks).any(axis=0), list(self.schema.empty.levels))

    @unlocked_property
    def _landmark_coordinates(self) -> Floats:
        return self._coordinates(Batch(self._landmark_rows))

    @unlocked_property
    def _landmark_points(self) -> RadialPoints:
        return self._points(self._landmark_coordinates, self._landmark_rows)
