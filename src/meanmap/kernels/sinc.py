"""The band-limited kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.kernels.base import EXACT, Points, Use, check_parameter
from meanmap.kernels.geometry import RadialPoints, cloud_for
from meanmap.kernels.radial import Gaussian, known_bandwidth
from meanmap.kernels.stationary import Stationary, column_by_column, frequency_rows
from meanmap.primitives.arrays import Array, Floats, is_tensor
from meanmap.primitives.loops import root


@dataclass(frozen=True)
class Sinc(Stationary):
    """sin(r/h)/(r/h), which weighs all frequencies up to 1/h alike and sees no others.

    On several columns it is the product of those. h is the `bandwidth`: a number, or None for the median
    distance between rows.

    >>> Sinc(2.0).spectral_density([0.4, 0.6])
    array([1., 0.])
    """

    bandwidth: float | None = None
    characteristic = False

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            check_parameter("bandwidth", self.bandwidth)

    @property
    def fixed(self) -> bool:
        return self.bandwidth is not None

    @property
    def blind_spot(self) -> str:
        limit = "1/bandwidth" if self.bandwidth is None else f"{1 / known_bandwidth(self.bandwidth):.3g}"
        return f"differences at angular frequencies above {limit}"

    def draw_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(-1, 1, (count, width)) / known_bandwidth(self.bandwidth)

    def spectral_density(self, frequencies: Any) -> Floats:
        """λ(ω), with k(a, b) = ∫ exp(iω·(a − b)) λ(ω) dω, at a vector of ω on a line or at rows of ω."""
        omega, bandwidth = frequency_rows(frequencies), known_bandwidth(self.bandwidth)
        return np.asarray((abs(omega) * bandwidth <= 1).all(axis=1) * (bandwidth / 2) ** omega.shape[1])

    def adapt(self, sample: Sample) -> Self:
        sample.take(slice(1)).numbers("Sinc")
        if self.bandwidth is not None:
            return self
        return replace(self, bandwidth=Gaussian().median_distance(sample))

    def notes(self, sample: Sample) -> list[str]:
        if self.bandwidth is None:
            return ["The bandwidth of the Sinc kernel is the median distance between rows."]
        return Gaussian(self.bandwidth).notes(sample)

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        if sample.width > 1:
            return column_by_column(self, sample, use)
        return _SincPoints(cloud_for(sample.numbers("Sinc"), self.bandwidth, use, sharp=False), _profile)


def _profile(squared: Array) -> Array:
    turns = root(squared) / math.pi
    return turns.sinc() if is_tensor(turns) else np.sinc(turns)


class _SincPoints(RadialPoints):
    @property
    def cost(self) -> float:
        return float(5 * self.cloud.rows.dtype.itemsize)
