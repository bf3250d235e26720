"""The functions of the conditions on which a conditional test regresses its variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.primitives.distances import Cloud
from meanmap.primitives.loops import decay
from meanmap.rows.labels import dense

_LEAST_BUMPS, _MOST_BUMPS = 48, 320
_SPLINE_COLUMNS, _QUADRATIC_COLUMNS = 24, 12
"""More columns than these would spend the rows on their splines, or on their products."""
_FARTHEST = 300.0
"""Spreads from the centre at which polynomials level off, so that one wild value leaves them their digits."""
_BUMP_WIDTH, _BUMP_SIZE = 3.0, 8.0
"""In distances to a third neighbour; and the length of a row's bumps, beside about 2 for a linear term."""
_SKEWED = 3.0
"""How many times longer an upper tail is than the lower one."""
_ROWS_A_TERM, _MOST_TERMS = 8, 128
"""An index with more terms would be too uncertain, or too slow, to find a bend along."""
_ROWS_A_LEVEL = 4
"""Whole numbers are also a category if their levels have at least so many rows on average."""


@dataclass(frozen=True)
class Conditions:
    """The columns that are given, in each form that the regression uses."""

    numbers: Floats
    """(rows, numeric columns), in spreads from their centres."""
    coordinates: Floats
    """Of all columns, with their tails drawn in."""
    categories: tuple[Ints, ...]
    whole_numbers: tuple[Ints, ...]
    """The levels of the numbers that may be codes."""

    @classmethod
    def of(cls, sample: Sample) -> Conditions:
        kernel = Automatic(1.0).adapt(sample)
        even = _unskewed(sample)
        coordinates = (kernel if even is sample else Automatic(1.0).adapt(even)).coordinates(even)
        assert kernel.scaling is not None
        centre, spread = np.array(kernel.scaling.centre), np.array(kernel.scaling.spread)
        numeric, values = np.isfinite(spread), comparable(sample).host
        whole = [dense(column) for column in values.T[numeric] if (column == np.round(column)).all()]
        return cls(
            (values[:, numeric] / 2 - centre[numeric] / 2) / (spread[numeric] / 2),
            to_numpy(coordinates),
            tuple(dense(values[:, j]) for j in sample.levels),
            tuple(codes for codes in whole if _ROWS_A_LEVEL * (codes.max() + 1) <= len(codes)),
        )

    @classmethod
    def none(cls, count: int) -> Conditions:
        return cls(np.zeros((count, 0)), np.zeros((count, 0)), (), ())

    @classmethod
    def joined(cls, parts: Sequence[Conditions]) -> Conditions:
        return cls(
            np.hstack([part.numbers for part in parts]),
            np.hstack([part.coordinates for part in parts]),
            tuple(codes for part in parts for codes in part.categories),
            tuple(codes for part in parts for codes in part.whole_numbers),
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def orders(self) -> Ints:
        """(numeric columns, rows): the rows by rising value, or none of very wide conditions."""
        few = self.numbers.shape[1] <= _SPLINE_COLUMNS
        return np.argsort(self.numbers.T if few else self.numbers.T[:0], axis=1)

    @cached_property
    def content_order(self) -> Ints:
        """The rows along one fixed direction, so that their own order matters little."""
        return np.argsort(self.coordinates @ np.sqrt(2 + np.arange(self.coordinates.shape[1])), kind="stable")

    @cached_property
    def polynomials(self) -> list[Floats]:
        """The centred terms of a linear and of a quadratic index, if there are several numbers."""
        linear = self.coordinates
        found = [linear]
        if (linear.shape[1] + 3) * linear.shape[1] / 2 * _ROWS_A_TERM <= len(self):
            first, second = np.triu_indices(linear.shape[1])
            found.append(np.hstack([linear, linear[:, first] * linear[:, second]]))
        several = self.numbers.shape[1] > 1
        return [e - e.mean(axis=0) for e in found if several and e.shape[1] <= _MOST_TERMS]

    def factors(self) -> list[Ints]:
        """Each category, and as many columns of whole numbers as leave half of the rows' freedom."""
        factors = list(self.categories)
        for codes in sorted(self.whole_numbers, key=np.max):
            if sum(int(each.max()) for each in (*factors, codes)) <= len(self) / 2:
                factors.append(codes)
        return factors


@dataclass(frozen=True)
class Basis:
    """A quadratic, a cubic spline of each number alone, and Gaussian bumps on all columns together."""

    conditions: Conditions
    reach: Floats
    """The largest size of each number."""
    splines: tuple[Any, ...]
    landmarks: Cloud
    rate: float
    height: float

    @classmethod
    def of(cls, conditions: Conditions, rank: int | None) -> Basis:
        """With `rank` bumps. A lone number needs none, and gets as many knots."""
        count, numeric = conditions.numbers.shape
        if conditions.coordinates.shape[1] == numeric <= 1:
            knots, bumps = rank or int(min(5 * count**0.25, count / 4)), 0
        else:
            knots = int(min(2.7 * count**0.25, count / (5 * max(numeric, 1))))
            needed = max(_LEAST_BUMPS, 3.2 * conditions.coordinates.shape[1] * count**0.25)
            bumps = rank or int(min(count / 2, 2.7 * count**0.5, needed, _MOST_BUMPS))
        columns = zip(conditions.numbers.T, conditions.orders, strict=False)
        splines = [_spline(values[order], knots) for values, order in columns] if knots > 2 else []
        chosen = conditions.content_order[evenly(count, bumps)] if bumps else np.zeros(0, np.intp)
        landmarks = Cloud.of(conditions.coordinates[chosen], mend=False)
        reach = abs(conditions.numbers).max(axis=0).clip(max=_FARTHEST)
        return cls(conditions, reach, tuple(splines), landmarks, *_bump_shape(landmarks))

    def __call__(self, rows: slice) -> Floats:
        numbers = self.conditions.numbers[rows]
        near = numbers.clip(-_FARTHEST, _FARTHEST)
        parts = [2 * near, *(spline(values) for spline, values in zip(self.splines, numbers.T, strict=False))]
        if numbers.shape[1] <= _QUADRATIC_COLUMNS:
            first, second = np.triu_indices(numbers.shape[1])
            sizes = 3 + self.reach[first] * self.reach[second] / 30  # so that no product dwarfs the others
            parts.append(near[:, first] * near[:, second] / sizes)
        if len(self.landmarks):
            apart = Cloud.of(self.conditions.coordinates[rows], mend=False).squared_distances(self.landmarks)
            parts.append(self.height * decay(apart.astype(np.float32), self.rate))
        return np.concat(parts, axis=1, dtype=np.float64)


def _spline(ordered: Floats, count: int) -> Any:
    """Cubic splines of one column, the wigglier the smaller, so that a ridge penalty smooths.

    Knots lie at evenly spaced normal scores. That leaves only a few rows between them in each tail, where
    steep curves and skewed values need them.
    """
    from scipy.interpolate import BSpline
    from scipy.special import ndtr, ndtri

    reach = ndtri(0.5 / len(ordered))
    knots = np.unique(ordered[(ndtr(np.linspace(reach, -reach, count)) * len(ordered)).astype(np.intp)])
    if len(knots) < 2:
        knots = np.append(knots, knots + 1)
    size = len(knots) + 2
    waves = np.arange(1, size)
    coefficients = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, waves)) * (3 / waves)
    return BSpline.construct_fast(np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3], coefficients, 3)


def _bump_shape(landmarks: Cloud) -> tuple[float, float]:
    """How fast a bump decays with squared distance, so that neighbours overlap, and its height."""
    apart = landmarks.squared_distances(landmarks)
    distinct = np.sort(np.where(apart > 1e-9, apart, np.inf), axis=1)
    if not np.isfinite(distinct).any():
        return 1.0, 1.0
    third = distinct[:, : min(3, np.isfinite(distinct).sum(axis=1).min())][:, -1]
    rate = 1 / (2 * _BUMP_WIDTH**2 * float(np.median(third)))
    return rate, _BUMP_SIZE * float(np.exp(-2 * rate * apart).sum(axis=1).mean()) ** -0.5


def _unskewed(sample: Sample) -> Sample:
    """With the logarithm of each positive column whose upper tail is far longer than its lower one."""
    positive = [j for j in np.flatnonzero(sample.extremes[0] > 0) if j not in sample.kinds]
    if not positive:
        return sample
    low, middle, high = np.quantile(sample.host[:, positive], [0.05, 0.5, 0.95], axis=0)
    skewed = np.compress(high - middle > _SKEWED * (middle - low), positive)
    values = sample.host.copy()
    values[:, skewed] = np.log(values[:, skewed])
    return replace(sample, values=values) if len(skewed) else sample
