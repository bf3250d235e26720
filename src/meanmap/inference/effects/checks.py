"""One measured change, and the rules that give it bounds."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from meanmap.data.sample import Name
from meanmap.primitives.arrays import Floats

RISK = 0.05
"""The chance that an upper bound misses, and the chance that any of the lower bounds does."""
_LEAST_BINS = 4
"""Fewer cannot show their own variance, and a bound excludes nothing."""


@dataclass(frozen=True)
class Check:
    """The size of one change, in spreads of the reference."""

    columns: tuple[Name, ...]
    aspect: str
    """Of numbers: "centre", "spread", "shape", "far values" or "commonest value". Of categories: "shares" or
    "new categories". Also "missing values", "duplicates", "new strata" and "relation".

    A column of mostly "unique values" has no shares to measure, and so no upper bound.
    """
    change: float
    low: float
    """Corrected for the number of checks."""
    high: float
    values: tuple[float, float] | None = None
    """The mean, standard deviation, share or correlation, in the reference and in the new sample."""
    level: Any = None
    """The category or value that the shares are of, or an example of the new or far ones."""


class Bounds(NamedTuple):
    change: float
    low: float
    high: float


@lru_cache(maxsize=256)
def critical_value(bins: float, risk: float) -> float:
    """How many standard errors, estimated from so many bins, lie between an estimate and its bound."""
    from scipy.special import stdtrit

    return float(-stdtrit(bins - 1, risk)) if bins >= _LEAST_BINS else math.inf


def least_error(sizes: Any) -> Any:
    """The standard error of a shift between independent rows. Bins may widen it, but never narrow it."""
    return np.sqrt(1 / np.maximum(sizes[0], 1) + 1 / np.maximum(sizes[1], 1))


def length_bounds(gap: Floats, errors: Floats, floor: float, fail_risk: float) -> Bounds:
    """For the length of a vector, given its estimate and (entries, bins) parts of its error.

    The length varies with the error along the vector. The error across it adds its variance to the square.
    """
    square, noise = float(gap @ gap), float((errors**2).sum())
    along = max(float(((gap @ errors) ** 2).sum()) / (square or 1.0), noise / len(gap))
    across, error = max(noise - along, 0.0), max(math.sqrt(along), floor)
    down, up = (error * critical_value(errors.shape[1], risk) for risk in (fail_risk, RISK))
    return Bounds(
        math.sqrt(max(square - across, 0)),
        math.sqrt(max(max(math.sqrt(square) - down, 0) ** 2 - across, 0)),
        math.sqrt((math.sqrt(max(square, across)) + up) ** 2 - across),
    )
