"""One measured change, and the rule that gives it bounds."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from meanmap.data.sample import Name
from meanmap.inference.intervals import LEAST_PIECES
from meanmap.primitives.arrays import Floats

RISK = 0.05
"""The chance of a wrong pass, and that of a wrong fail, are each at most this."""


@dataclass(frozen=True)
class Check:
    """The size of one change, in spreads."""

    columns: tuple[Name, ...]
    aspect: str
    """"centre", "spread", "shape", "shares", "new categories", "missing values" or "relation".

    A column of mostly "unique values" has no shares to measure, and so no upper bound.
    """
    change: float
    low: float
    """Corrected for the number of checks."""
    high: float
    values: tuple[float, float] | None = None
    """The mean, standard deviation, share or correlation, in the reference and in the new sample."""
    level: Any = None
    """For categories: the one that moved most, or the commonest new one."""


class Bounds(NamedTuple):
    change: float
    low: float
    high: float


@lru_cache(maxsize=64)
def reach(lots: int, risk: float) -> float:
    """How many standard errors lie between an estimate and its bound."""
    from scipy.special import stdtrit

    return float(-stdtrit(lots - 1, risk)) if lots >= LEAST_PIECES else math.inf


def least_error(sizes: Any) -> Any:
    """The standard error of a shift between independent rows. Lots may widen it, but never narrow it."""
    return np.sqrt(1 / np.maximum(sizes[0], 1) + 1 / np.maximum(sizes[1], 1))


def unseen_change(sizes: Any) -> Any:
    """A share of 3/n can be absent from n rows by chance, and its appearance is a change of this size."""
    return np.sqrt(6 / np.maximum(np.minimum(sizes[0], sizes[1]), 1))


def length_bounds(gap: Floats, errors: Floats, floor: float, fail_risk: float) -> Bounds:
    """For the length of a vector, given its estimate and (entries, lots) parts of its error.

    The length varies with the error along the vector. The error across it adds its variance to the square.
    """
    square, noise = float(gap @ gap), float((errors**2).sum())
    along = max(float(((gap @ errors) ** 2).sum()) / (square or 1.0), noise / len(gap))
    across, error = max(noise - along, 0.0), max(math.sqrt(along), floor)
    down, up = (error * reach(errors.shape[1], risk) for risk in (fail_risk, RISK))
    return Bounds(
        math.sqrt(max(square - across, 0)),
        math.sqrt(max(max(math.sqrt(square) - down, 0) ** 2 - across, 0)),
        math.sqrt((math.sqrt(max(square, across)) + up) ** 2 - across),
    )
