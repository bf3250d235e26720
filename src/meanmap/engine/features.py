"""Explicit features whose inner products approximate a kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.data.pooling import pool
from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.engine.tiles import stripes
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.primitives.arrays import Floats, to_numpy

_TILE_ROWS, _TILE_CELLS = 1024, 2**18


class FeatureMap(ABC):
    """Features `raw(rows) @ mixing`. Sums of raw features can be mixed afterwards, which costs nothing."""

    @abstractmethod
    def raw(self, sample: Sample, use: Use = EXACT) -> Floats:
        """A new matrix with one row for each row of `sample`."""

    @property
    @abstractmethod
    def mixing(self) -> Floats:
        """(raw features, rank)."""

    def tiles(self, sample: Sample, use: Use = EXACT) -> Iterator[tuple[slice, Floats]]:
        """The raw features of one stripe of rows after another."""
        return ((cut, self.raw(sample.take(cut), use)) for cut in stripes(len(sample), _TILE_ROWS))

    def __call__(self, sample: Sample) -> Floats:
        return self.raw(sample) @ self.mixing


@dataclass(frozen=True)
class Nystrom(FeatureMap):
    """The projection of k(·, row) on the span of a few landmarks, in an orthonormal basis of that span."""

    kernel: Kernel
    landmarks: Sample

    @classmethod
    def of(cls, kernel: Kernel, sample: Sample, rank: int) -> Nystrom:
        """For an adapted kernel. The landmarks depend on the content of the rows alone."""
        return cls(kernel, subsample(sample, rank))

    def raw(self, sample: Sample, use: Use = EXACT) -> Floats:
        rows, landmarks = self.points(sample, use)
        return to_numpy(rows.gram(landmarks))

    def tiles(self, sample: Sample, use: Use = EXACT) -> Iterator[tuple[slice, Floats]]:
        rows, landmarks = self.points(sample, use)
        cuts = stripes(len(rows), max(_TILE_ROWS, _TILE_CELLS // len(landmarks)))
        return ((cut, to_numpy(rows[cut].gram(landmarks))) for cut in cuts)

    def points(self, sample: Sample, use: Use = EXACT) -> tuple[Points, Points]:
        """The rows of `sample` and the landmarks, ready to meet."""
        points = self.kernel.points(pool([self.landmarks, sample.loaded()]), use)
        return points[len(self.landmarks) :], points[: len(self.landmarks)]

    @cached_property
    def mixing(self) -> Floats:
        return inverse_root(self.raw(self.landmarks))


def inverse_root(gram: Floats, cutoff: float = 1e-9) -> Floats:
    """W with Wᵀ·gram·W = I, strongest direction first, without eigenvalues below `cutoff` of the largest."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > cutoff * max(values[-1], 0))[::-1]
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
