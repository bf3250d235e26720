"""Kernels on a circle, whose spectral measure sits on whole numbers of cycles in a period."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from meanmap.data.chunks.sample import is_large
from meanmap.data.sample import SUBSAMPLE_ROWS, Sample
from meanmap.data.subsample import subsample
from meanmap.errors import InputError, InputTypeError, check_positive, listing
from meanmap.kernels.base import EXACT, Points, Use, check_parameter
from meanmap.kernels.dot import DotPoints
from meanmap.kernels.radial import Gaussian, known_bandwidth
from meanmap.kernels.stationary import Stationary, column_by_column
from meanmap.primitives.arrays import Array, Floats, Ints, namespace


class Circular(Stationary):
    """k(a, b) = Σ c_l·exp(2πi·l·(a − b)/period) over all whole l. On several columns, their product."""

    period: float

    @property
    @abstractmethod
    def highest_order(self) -> int:
        """The coefficients beyond this are 0, to the precision of a float."""

    @abstractmethod
    def _coefficients(self, orders: Ints) -> Floats: ...

    def fourier_coefficients(self, orders: Any) -> Floats:
        """c_l at each whole l in `orders`.

        >>> Fourier([1.0, 0.5]).fourier_coefficients([-1, 0, 1, 2])
        array([0.5, 1. , 0.5, 0. ])
        """
        whole = np.atleast_1d(np.asarray(orders, dtype=np.float64))
        if not (np.isfinite(whole) & (whole == np.round(whole))).all():
            raise InputError("orders must be whole numbers of cycles in a period, such as range(10).")
        return self._coefficients(abs(whole).astype(np.intp))

    def _angles(self, sample: Sample) -> Array:
        # The remainder comes first, so that a whole period equals 0 exactly.
        return sample.numbers(type(self).__name__) % self.period * (2 * math.pi / self.period)


@dataclass(frozen=True)
class Periodic(Circular):
    """exp(−2·sin²(π(a − b)/period)/h²): the Gaussian kernel on chords of the unit circle.

    h is the `bandwidth`: one number, or None for the median chord. `period` is the length of one cycle in
    the data's units: 2π by default, 360 for degrees, or 24 for hours.

    >>> Periodic(1.0, period=360)([0.0], [360.0])
    array([[1.]])
    """

    bandwidth: float | None = None
    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        check_positive("period", self.period)
        if self.bandwidth is not None:
            check_parameter("bandwidth", self.bandwidth)

    @property
    def fixed(self) -> bool:
        return self.bandwidth is not None

    @property
    def characteristic(self) -> bool | None:
        """True for distributions on the circle."""
        return True

    @property
    def highest_order(self) -> int:
        return 15 + math.ceil(9 / known_bandwidth(self.bandwidth))

    def _coefficients(self, orders: Ints) -> Floats:
        from scipy.special import ive

        return np.asarray(ive(orders, known_bandwidth(self.bandwidth) ** -2))

    def draw_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        # The coefficients are the law of a difference of two Poisson counts.
        up, down = rng.poisson(min(0.5 / known_bandwidth(self.bandwidth) ** 2, 1e18), (2, count, width))
        return np.asarray((up - down) * (2 * math.pi / self.period))

    def _on_circle(self, sample: Sample) -> Sample:
        angles = self._angles(sample)
        xp = namespace(angles)
        return Sample(xp.concat([xp.cos(angles), xp.sin(angles)], axis=1), tuple(range(2 * sample.width)))

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        return Gaussian(self.bandwidth).points(self._on_circle(sample), use)

    def adapt(self, sample: Sample) -> Self:
        if self.bandwidth is not None:
            return self
        return replace(self, bandwidth=Gaussian().median_distance(self._on_circle(_enough(sample))))

    def notes(self, sample: Sample) -> list[str]:
        if self.bandwidth is None:
            notes = ["The bandwidth of the Periodic kernel is the median chord between rows."]
        else:
            notes = Gaussian(self.bandwidth).notes(self._on_circle(_enough(sample)))
        if self.period == 2 * math.pi and (sample.extremes[1] - sample.extremes[0] > 2 * self.period).any():
            notes.append("The period is 2π, but the values span several turns. For degrees, use period=360.")
        return notes


@dataclass(frozen=True)
class Fourier(Circular):
    """c₀ + 2·Σ c_l·cos(2π·l·(a − b)/period), from the `coefficients` c₀, c₁, ..., none of them negative.

    `period` is the length of one cycle in the data's units: 2π by default, or 360 for degrees.

    >>> Fourier([0.0, 0.5], period=360)([0.0], [180.0])
    array([[-1.]])
    """

    coefficients: Sequence[float]
    period: float = 2 * math.pi
    fixed = True
    characteristic = False

    def __post_init__(self) -> None:
        check_positive("period", self.period)
        try:
            given = np.array(self.coefficients, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputTypeError(f"coefficients must be numbers, not {self.coefficients!r}.") from None
        if given.ndim != 1 or not (np.isfinite(given) & (given >= 0)).all() or not given.any():
            raise InputError(
                "coefficients must be a sequence c₀, c₁, ... of finite numbers, none negative and not all 0."
            )
        object.__setattr__(self, "coefficients", tuple(np.trim_zeros(given, "b").tolist()))

    @property
    def blind_spot(self) -> str:
        gaps = [order for order, weight in enumerate(self.coefficients) if order and not weight]
        skipped = f"{listing(gaps)} or " if gaps else ""
        return f"differences at {skipped}more than {self.highest_order} cycles in a period"

    @property
    def highest_order(self) -> int:
        return len(self.coefficients) - 1

    def _coefficients(self, orders: Ints) -> Floats:
        return np.append(self.coefficients, 0.0)[np.minimum(orders, len(self.coefficients))]

    def mass(self, width: int) -> float:
        return (2 * sum(self.coefficients) - self.coefficients[0]) ** width

    def draw_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        orders = np.arange(-self.highest_order, self.highest_order + 1)
        drawn = rng.choice(orders, (count, width), p=self.fourier_coefficients(orders) / self.mass(1))
        return np.asarray(drawn * (2 * math.pi / self.period))

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        if sample.width > 1:
            return column_by_column(self, sample, use)
        angles = self._angles(sample)
        xp, sizes = (
            namespace(angles),
            [math.sqrt(c * (2 if l else 1)) for l, c in enumerate(self.coefficients)],
        )
        waves = [size * wave(angles * l) for wave in (xp.cos, xp.sin) for l, size in enumerate(sizes) if size]
        return DotPoints(xp.concat(waves, axis=1))


def _enough(sample: Sample) -> Sample:
    """The rows on which to judge a bandwidth, without loading a large sample."""
    return subsample(sample, SUBSAMPLE_ROWS) if is_large(len(sample), sample.width) else sample
