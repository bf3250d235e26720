"""Evidence of a step or a kink at each place in a series, against an autoregression that has neither.

Every array has time as its last axis. A step or a ramp is one more regressor, so what it explains at all
places at once follows from cumulative sums of the innovations and of the regressors already fitted.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanmap.primitives.arrays import Floats

LAGS = 2
SMOOTH = 0.01
"""Innovations count as at least this share of the spread: a smooth curve is no autoregression."""
_CLIP = 3.5
"""No innovation counts for more standard deviations."""
# Half the largest likelihood ratio of an interval exceeds −log p by about these, in normal simulations.
_STEP_SEARCH, _KINK_SEARCH = 1.9, 3.8
_CORRELATIONS = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1)
_WALK_BIAS, _FEW_MEMORIES = 9, 24
"""A random walk's ratio is higher by up to the first. The excess halves at so many memories an interval."""


@dataclass(frozen=True)
class Autoregression:
    regressors: tuple[Floats, ...]
    """Orthonormal."""
    innovations: Floats
    clipped: Floats
    variance: Floats
    """Of the innovations over the whole stretch, of which this may be an interval."""
    total: Floats
    """The sum of squares to explain. It is never below what `variance` implies, so a lull is no change."""
    bias: Floats

    @classmethod
    def fit(cls, values: Floats, variance: Floats | None = None) -> Autoregression:
        values = values - values.mean(axis=-1, keepdims=True)
        size = values.shape[-1]
        count = size - LAGS
        regressors = [np.full(count, count**-0.5)]
        for lag in range(1, LAGS + 1):
            regressors.append(_orthonormal(values[..., LAGS - lag : size - lag], regressors))
        innovations = _residual(values[..., LAGS:], regressors)
        if variance is None:
            limit = _CLIP**2 * _dot(innovations, innovations) / count
            variance = np.minimum(innovations**2, limit).mean(axis=-1, keepdims=True)
            variance = np.maximum(variance, SMOOTH**2 * _dot(values, values) / size) + 1e-100
        limit = _CLIP * np.sqrt(variance)
        clipped = _residual(np.clip(innovations, -limit, limit), regressors)
        total = np.maximum(_dot(clipped, clipped), (count - len(regressors)) * variance)
        bias = min(2 * math.log2(size / 8), _WALK_BIAS) / (1 + (memories(values) / _FEW_MEMORIES) ** 2)
        return cls(tuple(regressors), innovations, clipped, variance, total, bias)

    @property
    def count(self) -> int:
        return int(self.clipped.shape[-1])

    def with_trend(self) -> Autoregression:
        times = np.broadcast_to(np.arange(self.count) - self.count / 2, self.clipped.shape)
        trend = _orthonormal(times, self.regressors)
        slope = _dot(trend, self.clipped)
        total = np.maximum(self.total - slope**2, 1e-9 * self.total)
        clipped = self.clipped - trend * slope
        regressors = (*self.regressors, trend)
        return Autoregression(regressors, self.innovations, clipped, self.variance, total, self.bias)

    def step_gains(self) -> Floats:
        """The sum of squares that a step at each place explains."""
        room = np.arange(self.count, 0, -1) - sum(_onwards(each) ** 2 for each in self.regressors)
        gains: Floats = _onwards(self.clipped) ** 2 / np.maximum(room, 1e-6)
        return gains

    def step_evidence(self) -> Floats:
        """About −log p, allowing for the search over the places of one interval."""
        return self._evidence(self.step_gains(), 1) - _STEP_SEARCH

    def kink_evidence(self) -> Floats:
        """The same for a step and a ramp together."""
        left = np.arange(self.count, 0, -1.0)
        once = [_onwards(each) for each in self.regressors]
        twice = [_onwards(each) for each in once]
        steps = left - sum(each**2 for each in once)
        cross = left * (left + 1) / 2 - sum(a * b for a, b in zip(once, twice, strict=True))
        ramps = left * (left + 1) * (2 * left + 1) / 6 - sum(each**2 for each in twice)
        step = _onwards(self.clipped)
        ramp = _onwards(step)
        explained = np.maximum(step**2 * ramps - 2 * step * ramp * cross + ramp**2 * steps, 0)
        return self._evidence(explained / np.maximum(steps * ramps - cross**2, 1e-6), 2) - _KINK_SEARCH

    def _evidence(self, gains: Floats, added: int) -> Floats:
        freedom = self.count - len(self.regressors) - added / 2 - 1
        score = np.sqrt(-freedom * np.log1p(-np.minimum(gains / self.total, 1 - 1e-9)))
        # A short side of skewed innovations has a gamma's tail, which Wilson and Hilferty's root undoes.
        share = (np.arange(self.count) + 0.5) / self.count
        skewness = abs(_dot(self.clipped**2, self.clipped)) / self.total**1.5
        skewness = np.maximum(skewness * abs(1 - 2 * share) / np.sqrt(share * (1 - share)), 1e-3)
        score = 6 / skewness * (np.cbrt(1 + skewness * score / 2) - 1)
        evidence: Floats = (score**2 - self.bias) / 2
        return evidence


def memories(centred: Floats) -> Floats:
    """How many times each series forgets its past: its length times one minus its first autocorrelation."""
    correlation = _dot(centred[..., 1:], centred[..., :-1]) / (_dot(centred, centred) + 1e-100)
    return np.asarray(centred.shape[-1] * (1 - correlation))


def place_likelihoods(values: Floats) -> Floats:
    """For one series, the log-likelihood that it changes just before each of `values[1:]`.

    The change is a step between two levels, or a break between two lines if that is worth its two further
    parameters. The noise is the AR(1) process that suits each place best.
    """
    count = len(values) - 1
    left = np.arange(count, 0, -1.0)
    # Sums of products of a spike, a step and a ramp that start at each place.
    ones, ramp, square = np.ones(count), left * (left + 1) / 2, left * (left + 1) * (2 * left + 1) / 6
    products = np.array([[ones, ones, ones], [ones, left, ramp], [ones, ramp, square]])
    line = [np.full(count, count**-0.5)]
    line.append(_orthonormal(left, line))
    profiles = []
    for terms in (1, 2):
        fitted = np.array([_overlaps(regressor) for regressor in line[:terms]])
        room = products - np.einsum("kit,kjt->ijt", fitted, fitted)
        least = np.full(count, np.inf)
        for correlation in _CORRELATIONS:
            rest = _residual(values[1:] - correlation * values[:-1], line[:terms])
            whitened = np.array([[correlation, 1 - correlation, 0], [0, correlation, 1 - correlation]])[
                :terms
            ]
            overlaps = (whitened @ _overlaps(rest)).T[..., None]
            matrices = np.einsum("ai,ijt,bj->tab", whitened, room, whitened) + 1e-6 * np.eye(terms)
            gains = (overlaps * np.linalg.solve(matrices, overlaps)).sum(axis=(1, 2))
            least = np.minimum(least, np.maximum(rest @ rest - gains, 1e-12 * (rest @ rest) + 1e-200))
        profiles.append(-count / 2 * np.log(least) - terms * math.log(count))
    return np.asarray(max(profiles, key=np.max))


def _overlaps(values: Floats) -> Floats:
    """The inner products of `values` with a spike, a step and a ramp that start at each place."""
    return np.array([values, _onwards(values), _onwards(_onwards(values))])


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...t,...t->...", a, b))[..., None]


def _onwards(values: Floats) -> Floats:
    """The sum from each place to the end."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def _residual(values: Floats, regressors: Sequence[Floats]) -> Floats:
    for regressor in regressors:
        values = values - regressor * _dot(values, regressor)
    return values


def _orthonormal(values: Floats, regressors: Sequence[Floats]) -> Floats:
    """Zero, where the regressors already span it."""
    rest = _residual(values, regressors)
    length = _dot(rest, rest)
    return np.asarray(rest / np.sqrt(np.where(length > 1e-12 * _dot(values, values), length, np.inf)))
