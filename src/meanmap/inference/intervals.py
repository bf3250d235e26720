"""Confidence intervals for MMD², HSIC and their effects.

An interval holds each value under which the estimate is not in a tail of its law. That law has the variance
and skewness that the value implies, so one rule serves from the null to far from it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from meanmap.errors import check_positive
from meanmap.inference.expansions import Centred, Difference, hsic_expansion, hsic_sums
from meanmap.inference.variance import Cells, Spread
from meanmap.kernels.base import Points
from meanmap.nulls.curves import pearson
from meanmap.primitives.arrays import Ints

LEAST_PIECES = 4
"""With fewer in a sample, the data cannot show their own variance, and an interval excludes nothing."""
_CHAIN_ROWS = 8192


@dataclass(frozen=True)
class Interval:
    """The values from `low` to `high`."""

    low: float
    high: float


def mmd_interval(
    points: Points,
    sizes: tuple[int, ...],
    units: Ints | None,
    statistic: float,
    effect: float,
    level: float,
    *,
    total: tuple[int, ...] | None = None,
) -> tuple[Interval, Interval]:
    """Intervals for the population's MMD² and for its effect.

    `statistic` and `effect` are those of all rows, and `points` may be a random choice from `total` of them.
    `units` names each row's independent piece. A choice of rows hides how much of the variance lies between
    such pieces, so with `units` the intervals keep the width that the chosen rows give.
    """
    check_positive("level", level, 1)
    cells = Cells.of(sizes, units)
    if cells.fewest < LEAST_PIECES:
        return Interval(0.0, math.inf), Interval(0.0, math.inf)
    difference = Difference.of(points, cells, total or sizes)
    plain, plain_variance = difference.estimates(independent=False)
    variance = statistic / effect**2 if statistic > 0 and effect > 0 else plain_variance
    if units is not None:
        # Two rows of one piece are too alike, which raises MMD² and lowers the variance.
        apart, apart_variance = difference.estimates(independent=True)
        statistic, variance = statistic + apart - plain, variance + apart_variance - plain_variance
    shrink = np.divide(sizes, total) if total and units is None else 1.0
    spread = difference.expansion().spread(shrink)
    squared = bounds(statistic, spread, level)
    if not variance > 0:
        return squared, Interval(*(math.inf if end > 0 else 0.0 for end in (squared.low, squared.high)))
    quotient = difference.expansion(max(statistic, 0) / variance).spread(shrink)
    # The divisor's skew would add a drift that its weight in the quotient takes off again.
    scaled = bounds(statistic, replace(quotient, drift=spread.drift), level)
    return squared, Interval(math.sqrt(scaled.low / variance), math.sqrt(scaled.high / variance))


def hsic_interval(
    k: Points,
    l: Points,
    units: Ints | None,
    statistic: float,
    effect: float,
    level: float,
    *,
    total: int | None = None,
) -> tuple[Interval, Interval]:
    """Intervals for the population's HSIC and for its normalised form, as in `mmd_interval`.

    `statistic` is the unbiased HSIC.
    """
    check_positive("level", level, 1)
    if len(k) > _CHAIN_ROWS and not (k.factor() and l.factor()) and (k.semiseparable() or l.semiseparable()):
        # A sort sums HSIC itself on any number of rows, but its variance needs a pass over pairs.
        rows, total = np.random.default_rng(0).choice(len(k), _CHAIN_ROWS, replace=False), total or len(k)
        k, l, units = k[rows], l[rows], None if units is None else units[rows]
    cells, independent = Cells.of((len(k),), units), units is None
    if cells.fewest < LEAST_PIECES:
        return Interval(0.0, math.inf), Interval(0.0, 1.0)
    x, y = (Centred.of(points, cells, independent=independent) for points in (k, l))
    (joint, xy), (first, xx), (second, yy) = (
        hsic_sums(a, b, cells, independent=independent) for a, b in ((x, y), (x, x), (y, y))
    )
    if not (first > 0 and second > 0):
        return Interval(0.0, 0.0), Interval(0.0, 0.0)
    norm = math.sqrt(first) * math.sqrt(second)
    if not independent:
        statistic = joint
    elif statistic > 0 and effect > 0:
        norm = statistic / effect
    shrink = len(k) / total if total and independent else 1.0
    quotient = xy - max(joint, 0) / 2 * (xx / first + yy / second)
    plain, scaled = (
        bounds(statistic, hsic_expansion(cells, joint, sums).spread(shrink), level) for sums in (xy, quotient)
    )
    return plain, Interval(min(scaled.low / norm, 1.0), min(scaled.high / norm, 1.0))


def bounds(estimate: float, spread: Spread, level: float) -> Interval:
    """The squared norms that `estimate` does not contradict at this level.

    A negative estimate counts as 0, so that a lucky draw cannot make the interval short or empty.
    """
    from scipy.special import ndtr, stdtrit

    estimate = max(estimate, 0.0)
    step = spread.at(estimate).spread
    if step <= 1e-10 * estimate:
        return Interval(estimate, estimate)
    # As Student's t does for a mean, a smaller tail pays for having estimated the variance.
    chance = max(float(ndtr(stdtrit(spread.degrees, (1 - level) / 2))), 1e-15)

    def quantile(value: float, upper: float) -> float:
        error = spread.at(value)
        if not error.spread:
            return value
        # The drift is a noisy, local slope, so it may never lower the variance, and at most double it.
        gain = 2 * value / error.spread * spread.drift * (value**0.5 - estimate**0.5) / error.spread
        return value + pearson(error.times(math.sqrt(1 + min(max(gain, 0), 1)))).threshold(upper)

    low = _crossing(lambda value: quantile(value, chance) - estimate, 0.0, estimate)
    while quantile(estimate + step, 1 - chance) < estimate:
        step *= 2
    return Interval(
        low, _crossing(lambda value: quantile(value, 1 - chance) - estimate, estimate, estimate + step)
    )


def _crossing(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where `rising` passes 0, or the nearer end if it does not."""
    from scipy.optimize import brentq

    if rising(low) >= 0:
        return low
    return high if rising(high) <= 0 else float(brentq(rising, low, high, xtol=1e-9 * (high - low)))
