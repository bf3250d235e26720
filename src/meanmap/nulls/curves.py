"""Null distributions in closed form."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meanmap.errors import check_positive
from meanmap.nulls.chisquares import log_tail
from meanmap.nulls.cumulants import Cumulants
from meanmap.primitives.arrays import Floats

CURVE_ROWS = 32_768
"""On features, an approximate null is fitted on at most this many rows, and rescaled."""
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

    def _exceeded_with(self, chance: float) -> float:
        from scipy.optimize import brentq

        weights, log = np.array(self.weights), math.log(chance)
        # The Laurent-Massart bound.
        high = weights @ self.degrees + 2 * math.sqrt(-log) * math.hypot(*weights * np.sqrt(self.degrees))
        high -= 2 * log * weights.max()
        root = brentq(lambda share: log_tail(share * high, weights, self.degrees) - log, 0, 1, xtol=1e-14)
        return float(self.start + root * high)


@dataclass(frozen=True)
class Shrunk(Null):
    """The null for `times` as many rows as `null` was fitted on. Both statistics shrink as 1/n."""

    null: Null
    times: float

    def tail(self, statistics: ArrayLike) -> Floats:
        return self.null.tail(np.multiply(statistics, self.times))

    def _exceeded_with(self, chance: float) -> float:
        return self.null.threshold(chance) / self.times


def gamma(mean: float, spread: float, start: float = 0.0) -> Null:
    """`start` plus the gamma law with this mean and standard deviation."""
    if mean <= 0 or Cumulants(mean, spread, 0.0).degenerate:
        return Degenerate()
    return Gamma((mean / spread) ** 2, spread / mean * spread, start)


def pearson(cumulants: Cumulants) -> Null:
    """The type III curve with these three cumulants.

    A curve skewed to the left would end, and call all beyond its end impossible. The normal one replaces it.
    """
    if cumulants.degenerate:
        return Degenerate()
    spread, skewness = cumulants.spread, max(cumulants.skewness, _LEAST_SKEWNESS)
    return Gamma(4 / skewness**2, spread * skewness / 2, cumulants.mean - 2 * spread / skewness)


def spectral(cumulants: Cumulants, weights: Floats) -> Null:
    """Σ weights·χ²₁ over the leading `weights`, and one gamma term for all that they leave of `cumulants`."""
    weights = np.sort(weights[weights > 1e-6 * weights.max(initial=0)])[::-1][:_MOST_WEIGHTS]
    if not len(weights) or cumulants.degenerate:
        return pearson(cumulants)
    weights = weights / cumulants.spread
    weights /= max(1, math.sqrt(2 * weights @ weights))
    degrees, rest = np.ones(len(weights)), 1 - 2 * weights @ weights
    if rest > 1e-9:
        weight = (cumulants.skewness - 8 * np.sum(weights**3)) / (4 * rest)
        # The largest weight keeps a whole degree of freedom, which the inversion needs.
        weight = np.clip(weight, _LEAST_SKEWNESS * rest**0.5 / 4, max(weights[0], (rest / 2) ** 0.5))
        weights, degrees = np.append(weights, weight), np.append(degrees, rest / (2 * weight**2))
    weights *= cumulants.spread
    start = float(cumulants.mean - weights @ degrees)
    return ChiSquares(tuple(weights.tolist()), tuple(degrees.tolist()), start)
