"""The kernel of the energy distance and the distance covariance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

from meanmap.data.sample import Sample
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.kernels.geometry import RadialPoints, cloud_for, in_range
from meanmap.primitives.arrays import Array, Ints
from meanmap.primitives.distances import squared_norms
from meanmap.primitives.loops import root


@dataclass(frozen=True)
class Energy(Kernel):
    """‖a‖ + ‖b‖ − ‖a − b‖. Its MMD² is the energy distance, and its HSIC the squared distance covariance."""

    anchored = True
    fixed = True
    characteristic = True

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        values = in_range(self, sample.numbers("Energy"), 1e-140 * use.ranking, 1e140, blind=use.blind)
        cloud = cloud_for(values, 1.0, use, sharp=True)
        distances = RadialPoints(cloud, _minus_root, corner=((0.0, -1.0), 0.0))
        return distances if use.contrast else _AnchoredPoints(distances, root(squared_norms(values)))


def _minus_root(squared: Array) -> Array:
    return -root(squared)


@dataclass(frozen=True)
class _AnchoredPoints(Points):
    distances: RadialPoints
    norms: Array

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, distances=self.distances[rows], norms=self.norms[rows])

    def gram(self, other: Self) -> Array:
        return self.distances.gram(other.distances) + self.norms[:, None] + other.norms

    def diagonal(self) -> Array:
        return 2 * self.norms

    @property
    def cost(self) -> float:
        return self.distances.cost + 1
