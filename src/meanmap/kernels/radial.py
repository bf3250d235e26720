"""Kernels that are a profile of the distance between two rows."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.data.ties import merge_ties
from meanmap.errors import InputError, check_choice, check_positive, option
from meanmap.kernels.base import EXACT, Kernel, Points, Sum, Use, check_parameter
from meanmap.kernels.geometry import (
    MEDIAN_ROWS,
    Corner,
    Mixture,
    RadialPoints,
    cloud_for,
    gaussian_profile,
    median_separation,
)
from meanmap.kernels.stationary import Stationary, frequency_rows
from meanmap.primitives.arrays import Array, Floats, common_model, is_tensor, like, to_numpy, widen
from meanmap.primitives.distances import squared_norms
from meanmap.primitives.loops import decay, minus, root


def _without_rounding(sample: Sample) -> Sample:
    """Values that differ from their column's median by rounding alone are made equal to it."""
    middle = np.sort(sample.host, axis=0)[len(sample) // 2]
    near = abs(sample.host / 2 - middle / 2) <= sample.rounding_shares * abs(middle) / 2
    return replace(sample, values=merge_ties(np.where(near, middle, sample.host)))


@dataclass(frozen=True)
class Radial(Stationary):
    """A profile of distance/bandwidth. A bandwidth of None is the median distance between rows.

    A list of bandwidths gives the sum of the kernels with each, which share one matrix of distances.
    """

    bandwidth: float | None = None
    sharp: ClassVar[bool] = False
    """Whether the profile has a corner at distance 0."""
    characteristic = True

    def __new__(cls, bandwidth: Any = None, *others: Any, **options: Any) -> Any:
        if not (
            isinstance(bandwidth, list | tuple)
            or (getattr(bandwidth, "ndim", 0) == 1 and len(bandwidth) != 1)
        ):
            return object.__new__(cls)
        if not len(bandwidth):
            raise InputError("bandwidth is an empty list. Give at least one.")
        each = bandwidth.tolist() if isinstance(bandwidth, np.ndarray) else bandwidth
        return Sum(tuple(cls(one, *others, **options) for one in each))

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            check_parameter("bandwidth", self.bandwidth)

    @property
    def fixed(self) -> bool:
        return self.bandwidth is not None and type(self).adapt is Radial.adapt

    @property
    def corner(self) -> Corner | None:
        """The profile in the form that a sort can sum on a line, if it has that form."""
        return None

    @abstractmethod
    def profile(self, squared: Array) -> Array:
        """The kernel at these squared distances, which it may overwrite."""

    def _unit_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        """Draws from the spectral measure at a bandwidth of 1."""
        raise InputError(
            f"{type(self).__name__} has no known spectrum. Use {option('approximation', 'nystrom')}."
        )

    def _unit_density(self, omega: Floats) -> Floats:
        """The spectral density at a bandwidth of 1."""
        raise InputError(f"{type(self).__name__} has no known spectral density.")

    def draw_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        return self._unit_frequencies(count, width, rng) / known_bandwidth(self.bandwidth)

    def spectral_density(self, frequencies: Any) -> Floats:
        """λ(ω), with k(a, b) = ∫ exp(iω·(a − b)) λ(ω) dω, at a vector of ω on a line or at rows of ω.

        >>> Laplace(1.0).spectral_density([0.0]) * np.pi
        array([1.])
        """
        omega, bandwidth = frequency_rows(frequencies), known_bandwidth(self.bandwidth)
        return np.asarray(self._unit_density(omega * bandwidth) * bandwidth ** omega.shape[1])

    def coordinates(self, sample: Sample) -> Array:
        return sample.numbers(type(self).__name__)

    def points(self, sample: Sample, use: Use = EXACT) -> RadialPoints:
        cloud = cloud_for(self.coordinates(sample), self.bandwidth, use, sharp=self.sharp)
        return RadialPoints(cloud, self.profile, corner=self.corner)

    @property
    def _euclidean(self) -> bool:
        """Whether it is its profile of the plain distance between rows."""
        return type(self).points is Radial.points and type(self).coordinates is Radial.coordinates

    def summed_points(self, terms: Sequence[tuple[Array, Kernel]], sample: Sample, use: Use) -> Points | None:
        radial = [(factor, k) for factor, k in terms if isinstance(k, Radial) and k._euclidean]
        if len(radial) < len(terms):
            return None
        values, factors = self.coordinates(sample), [factor for factor, _ in radial]
        widths: list[Any] = [kernel.bandwidth for _, kernel in radial]
        if not is_tensor(values) and (tensor := common_model(widths + factors)) is not None:
            values = like(values, widen(tensor))
        if use.ranking:  # no gradient is wanted
            widths, factors = ([float(to_numpy(each)) for each in own] for own in (widths, factors))
        # The narrowest kernel needs the most digits.
        unit = widths[0] if use.blind else min(widths)
        cloud = cloud_for(values, unit, use, sharp=any(kernel.sharp for _, kernel in radial))
        stretches = [(unit / width) ** 2 for width in widths]
        profiles = [kernel.profile for _, kernel in radial]
        return RadialPoints(cloud, Mixture(tuple(zip(factors, profiles, stretches, strict=True))))

    def adapt(self, sample: Sample) -> Self:
        return self if self.bandwidth is not None else replace(self, bandwidth=self.median_distance(sample))

    def median_distance(self, sample: Sample, rows: int = MEDIAN_ROWS) -> float:
        """The median distance between unequal rows, or 1 if all rows are equal."""
        few = subsample(sample, rows)
        if len(few) < len(sample) and (few.host == few.host[0]).all():
            others = sample.rows_where(partial(np.not_equal, few.host[0]))
            others[sample.subsample_rows[len(sample.subsample_rows) // 2]] = True
            few = subsample(sample.take(np.flatnonzero(others)), rows)
        median, unit = self._median_and_unit(few)
        if median < 1e-4 * unit:
            # Most distances may be only the rounding errors of one common value.
            median, _ = self._median_and_unit(_without_rounding(few))
        return median or 1.0

    def _median_and_unit(self, few: Sample) -> tuple[float, float]:
        # Any unit near the data's own keeps the squares of tiny and huge values in range.
        unit = 2.0 ** np.frexp(np.ptp(to_numpy(self.coordinates(few)), axis=0).max(initial=0))[1]
        points = replace(self, bandwidth=unit).points(few)
        return median_separation(replace(points, cloud=replace(points.cloud, mend=True))) * float(unit), unit

    def notes(self, sample: Sample) -> list[str]:
        if self.bandwidth is None:
            return [f"The bandwidth of the {type(self).__name__} kernel is the median distance between rows."]
        bandwidth = float(to_numpy(self.bandwidth))
        rough = self.median_distance(sample, 64)
        if bandwidth / 1e6 < rough < 10 * bandwidth:
            return []
        few = subsample(sample, MEDIAN_ROWS)
        if (few.host == few.host[0]).all():
            return []
        fitting = f"A bandwidth near {self.median_distance(sample):.3g}, the median distance, would fit."
        if rough < bandwidth:
            return [f"A bandwidth of {bandwidth:.3g} makes all rows look alike. {fitting}"]
        points = self.points(few)
        gram = to_numpy(points.gram(points))
        if (gram[gram < 1] > 1e-3).sum() > len(few) / 10:
            return []
        return [f"A bandwidth of {bandwidth:.3g} leaves almost every pair of rows unrelated. {fitting}"]


def known_bandwidth(bandwidth: float | None) -> float:
    if bandwidth is None:
        raise InputError("This kernel has no bandwidth yet. Give it one, or use kernel.fit(data).")
    return float(to_numpy(bandwidth))


def _student_draws(freedom: float, count: int, width: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((count, width)) / np.sqrt(rng.chisquare(freedom, (count, 1)) / freedom)


def _student_density(freedom: float, omega: Floats) -> Floats:
    half = omega.shape[1] / 2
    level = math.lgamma(freedom / 2 + half) - math.lgamma(freedom / 2) - half * math.log(freedom * math.pi)
    return np.asarray(np.exp(level - (freedom / 2 + half) * np.log1p(squared_norms(omega) / freedom)))


@dataclass(frozen=True)
class Gaussian(Radial):
    """exp(−r²/2h²) of the distance r between two rows.

    h is the `bandwidth`: a number, a list for a sum of kernels, or None for the median distance between rows.

    >>> Gaussian(2.0)([0.0], [0.0, 2.0]).round(3)
    array([[1.   , 0.607]])
    """

    profile = staticmethod(gaussian_profile)

    def _unit_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, width))

    def _unit_density(self, omega: Floats) -> Floats:
        return np.asarray(np.exp(-(squared_norms(omega) + omega.shape[1] * math.log(2 * math.pi)) / 2))


def gaussian_terms(kernel: Kernel) -> list[tuple[float, float]]:
    """Each factor and bandwidth, if `kernel` is a Gaussian or a sum of them with plain numbers for those."""
    terms = kernel.terms() if isinstance(kernel, Sum) else [(1.0, kernel)]
    found: list[Any] = [(factor, part.bandwidth) for factor, part in terms if type(part) is Gaussian]
    numbers = [(float(f), float(h)) for f, h in found if isinstance(f, Real) and isinstance(h, Real)]
    return numbers if len(numbers) == len(terms) else []


@dataclass(frozen=True)
class Laplace(Radial):
    """exp(−r/h) of the distance r between two rows.

    h is the `bandwidth`: a number, a list for a sum of kernels, or None for the median distance between rows.
    `metric` is "euclidean", or "manhattan" for the sum of absolute differences.

    >>> Laplace(2.0, metric="manhattan")([[0, 0]], [[1, 1]]).round(3)
    array([[0.368]])
    """

    metric: Literal["euclidean", "manhattan"] = "euclidean"
    sharp = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("metric", self.metric, ("euclidean", "manhattan"))

    @property
    def corner(self) -> Corner:
        return (1.0,), 1.0

    @property
    def _euclidean(self) -> bool:
        return self.metric == "euclidean"

    def profile(self, squared: Array) -> Array:
        return decay(root(squared))

    def points(self, sample: Sample, use: Use = EXACT) -> RadialPoints:
        points = super().points(sample, use)
        return replace(points, profile=decay, manhattan=True) if self.metric == "manhattan" else points

    def _unit_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        if self.metric == "manhattan":
            return rng.standard_cauchy((count, width))
        return _student_draws(1, count, width, rng)

    def _unit_density(self, omega: Floats) -> Floats:
        if self.metric == "manhattan":
            return np.asarray(np.prod([_student_density(1, column[:, None]) for column in omega.T], axis=0))
        return _student_density(1, omega)


@dataclass(frozen=True)
class Matern(Radial):
    """A polynomial in s = √(2ν)·r/h, times exp(−s), for the distance r between two rows.

    h is the `bandwidth`: a number, a list for a sum of kernels, or None for the median distance between rows.
    The smoothness `nu` is 0.5, which gives the Laplace kernel, 1.5 or 2.5.

    >>> Matern(1.0, nu=2.5)([0.0], [1.0]).round(3)
    array([[0.524]])
    """

    nu: float = 1.5
    sharp = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise InputError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}. Gaussian is the smoother limit.")

    @property
    def corner(self) -> Corner:
        rate = math.sqrt(2 * self.nu)
        return (1.0, rate, rate**2 / 3)[: math.ceil(self.nu)], rate

    def profile(self, squared: Array) -> Array:
        s = root(squared) * math.sqrt(2 * self.nu)
        if self.nu == 0.5:
            return decay(s)
        # The polynomial must not outgrow the floor at which `decay` stops.
        capped = s.clip(0, 60)
        return (1 + capped if self.nu == 1.5 else 1 + capped * (1 + capped / 3)) * decay(s)

    def _unit_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        return _student_draws(2 * self.nu, count, width, rng)

    def _unit_density(self, omega: Floats) -> Floats:
        return _student_density(2 * self.nu, omega)


@dataclass(frozen=True)
class InverseMultiquadric(Radial):
    """(1 + r²/h²)^−exponent of the distance r between two rows.

    h is the `bandwidth`: a number, a list for a sum of kernels, or None for the median distance between rows.
    The smaller the positive `exponent`, the more slowly the kernel falls.

    >>> InverseMultiquadric(1.0, exponent=1)([0.0], [3.0]).round(3)
    array([[0.1]])
    """

    exponent: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("exponent", self.exponent)

    def profile(self, squared: Array) -> Array:
        squared = minus(squared, -1.0)
        return 1 / root(squared) if self.exponent == 0.5 else squared**-self.exponent

    def _unit_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        # The kernel is the mean of exp(−g·r²) over g from a gamma law.
        return rng.standard_normal((count, width)) * np.sqrt(2 * rng.gamma(self.exponent, size=(count, 1)))

    def _unit_density(self, omega: Floats) -> Floats:
        from scipy.special import kv

        half, size = omega.shape[1] / 2, np.sqrt(squared_norms(omega))
        order = self.exponent - half
        bessel = np.full(len(size), math.gamma(order) if order > 0 else np.inf)
        bessel[size > 0] = 2 * (size[size > 0] / 2) ** order * kv(order, size[size > 0])
        return np.asarray(bessel / math.gamma(self.exponent) / (4 * math.pi) ** half)
