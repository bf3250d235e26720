"""Null distributions in closed form."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meanmap.errors import check_positive
from meanmap.inference.nulls.chisquares import log_density, log_tail
from meanmap.inference.nulls.cumulants import Cumulants
from meanmap.primitives.arrays import Floats

METHODS = ("pearson", "gamma", "spectral")
SMALLEST_PVALUE = float(np.finfo(float).tiny)
_LEAST_SKEWNESS = 1e-3
"""A gamma law this little skewed stands for the normal one, which is its limit."""
_MOST_WEIGHTS = 512


class Null(ABC):
    """The law of a statistic when there is nothing to find."""

    @abstractmethod
    def tail(self, statistics: ArrayLike) -> Floats:
        """The chance of reaching each of `statistics`."""

    @abstractmethod
    def density(self, grid: ArrayLike) -> Floats:
        """The probability density at each point of `grid`."""

    @abstractmethod
    def _exceeded_with(self, chance: float) -> float: ...

    def pvalue(self, statistic: float) -> float:
        """The tail at `statistic`. It is never 0: the least value is the smallest normal float."""
        return float(np.clip(self.tail(statistic), SMALLEST_PVALUE, 1.0))

    def threshold(self, alpha: float) -> float:
        """The statistic beyond which the p-value is below `alpha`."""
        check_positive("alpha", alpha, 1)
        return self._exceeded_with(alpha)


@dataclass(frozen=True)
class Degenerate(Null):
    """The statistic is the same under every relabelling, so nothing is evidence."""

    def tail(self, statistics: ArrayLike) -> Floats:
        return np.ones(np.shape(statistics))

    def density(self, grid: ArrayLike) -> Floats:
        return np.zeros(np.shape(grid))

    def _exceeded_with(self, chance: float) -> float:
        return math.inf


@dataclass(frozen=True)
class Gamma(Null):
    """start + scale·Gamma(shape). With a free start, this is Pearson's type III."""

    shape: float
    scale: float
    start: float = 0.0

    def tail(self, statistics: ArrayLike) -> Floats:
        from scipy.special import gammaincc

        return np.asarray(gammaincc(self.shape, self._standard(statistics).clip(0)))

    def density(self, grid: ArrayLike) -> Floats:
        x = self._standard(grid)
        inside = np.where(x > 0, x, 1.0)
        log = (self.shape - 1) * np.log(inside) - inside - math.lgamma(self.shape)
        return np.where(x > 0, np.exp(log) / self.scale, 0.0)

    def _exceeded_with(self, chance: float) -> float:
        from scipy.special import gammainccinv

        return self.start + self.scale * float(gammainccinv(self.shape, chance))

    def _standard(self, values: ArrayLike) -> Floats:
        return np.asarray((np.asarray(values, float) - self.start) / self.scale)


@dataclass(frozen=True)
class ChiSquares(Null):
    """start + Σ weights·χ²(degrees)."""

    weights: tuple[float, ...]
    degrees: tuple[float, ...]
    start: float = 0.0

    def tail(self, statistics: ArrayLike) -> Floats:
        return np.exp(log_tail(np.subtract(statistics, self.start), self.weights, self.degrees))

    def density(self, grid: ArrayLike) -> Floats:
        return np.exp(log_density(np.subtract(grid, self.start), self.weights, self.degrees))

    def _exceeded_with(self, chance: float) -> float:
        from scipy.optimize import brentq

        weights, log = np.array(self.weights), math.log(chance)
        # The Laurent-Massart bound.
        high = weights @ self.degrees + 2 * math.sqrt(-log * (weights**2 @ self.degrees))
        high -= 2 * log * weights.max()
        root = brentq(lambda share: log_tail(share * high, weights, self.degrees) - log, 0, 1, xtol=1e-14)
        return float(self.start + root * high)


def gamma(mean: float, variance: float, start: float = 0.0) -> Null:
    """`start` plus the gamma law with this mean and variance."""
    if mean <= 0 or is_degenerate(mean, variance):
        return Degenerate()
    return Gamma(mean**2 / variance, variance / mean, start)


def pearson(cumulants: Cumulants) -> Null:
    """The type III curve with these three cumulants.

    A curve skewed to the left would end, and call all beyond its end impossible. The normal one replaces it.
    """
    if is_degenerate(cumulants.mean, cumulants.variance):
        return Degenerate()
    spread = math.sqrt(cumulants.variance)
    skewness = max(cumulants.third / cumulants.variance / spread, _LEAST_SKEWNESS)
    return Gamma(4 / skewness**2, spread * skewness / 2, cumulants.mean - 2 * spread / skewness)


def spectral(cumulants: Cumulants, weights: Floats) -> Null:
    """Σ weights·χ²₁ over the leading `weights`, and one gamma term for all that they leave of `cumulants`."""
    weights = np.sort(weights[weights > 1e-6 * weights.max(initial=0)])[::-1][:_MOST_WEIGHTS]
    if not len(weights) or is_degenerate(cumulants.mean, cumulants.variance):
        return pearson(cumulants)
    weights = weights * min(1, math.sqrt(cumulants.variance / (2 * weights @ weights)))
    degrees = np.ones(len(weights))
    variance = cumulants.variance - 2 * weights @ weights
    if variance > 1e-9 * cumulants.variance:
        weight = (cumulants.third - 8 * np.sum(weights**3)) / (4 * variance)
        # At least one degree of freedom, unless a leading weight is as large: that keeps its pole in sight.
        weight = np.clip(weight, _LEAST_SKEWNESS * variance**0.5 / 4, max(weights[0], (variance / 2) ** 0.5))
        weights, degrees = np.append(weights, weight), np.append(degrees, variance / (2 * weight**2))
    start = float(cumulants.mean - weights @ degrees)
    return ChiSquares(tuple(weights.tolist()), tuple(degrees.tolist()), start)


def is_degenerate(mean: float, variance: float) -> bool:
    """Whether the spread is lost in the rounding of the statistic."""
    return not variance > (1e-11 * mean) ** 2
