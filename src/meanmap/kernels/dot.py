"""Kernels that are a function of the inner product of two rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import check_count, check_positive
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.kernels.geometry import centre_of, in_range
from meanmap.kernels.shortcuts import Explicit, Factor
from meanmap.primitives.arrays import Array, Ints, is_tensor
from meanmap.primitives.distances import squared_norms


@dataclass(frozen=True)
class DotPoints(Points):
    """(⟨a, b⟩ + offset)^degree on explicit features."""

    features: Array
    degree: int = 1
    offset: float = 0.0
    repeatable = True

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, features=self.features[rows])

    def gram(self, other: Self) -> Array:
        return self._power(self.features @ other.features.T)

    def diagonal(self) -> Array:
        return self._power(squared_norms(self.features))

    def factor(self, squarings: int = 0) -> Factor | None:
        return (
            Explicit(self.features)
            if isinstance(linear_features(self), np.ndarray) and not squarings
            else None
        )

    def joined(self, other: Self) -> Self | None:
        return replace(self, features=np.concat([self.features, other.features])) if self.factor() else None

    def _power(self, products: Array) -> Array:
        base = products + self.offset if self.offset else products
        power = base
        for _ in range(self.degree - 1):  # far faster than a general power
            power = power * base
        return power

    @property
    def cost(self) -> float:
        return float(self.degree + self.features.shape[1] / 15)


def linear_features(points: Points) -> Array | None:
    """The features whose inner products are the kernel, if `points` holds such."""
    return (
        points.features
        if isinstance(points, DotPoints) and points.degree == 1 and not points.offset
        else None
    )


@dataclass(frozen=True)
class Linear(Kernel):
    """⟨a, b⟩."""

    fixed = True
    characteristic = False

    @property
    def blind_spot(self) -> str:
        return "anything but means and linear correlations"

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        values = in_range(self, sample.numbers("Linear"), 1e-70 * use.ranking, 1e70, blind=use.blind)
        if use.ranking and is_tensor(values):  # the factor is faster than tiles on any device
            values = sample.host
        return DotPoints(values - centre_of(values) if use.contrast else values)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(scale·⟨a, b⟩ + offset)^degree.

    `degree` is a whole number from 1 to 32, and the highest order of moment that the kernel sees. `scale` is
    positive. So is `offset`, or it is 0 to see moments of that order alone.
    """

    degree: int = 2
    offset: float = 1.0
    scale: float = 1.0
    fixed = True
    characteristic = False

    def __post_init__(self) -> None:
        check_count("degree", self.degree, 1, 32)
        check_positive("scale", self.scale)
        if self.offset != 0:
            check_positive("offset", self.offset)

    @property
    def blind_spot(self) -> str:
        return f"moments of an order {'above' if self.offset else 'other than'} {self.degree}"

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        values = sample.numbers("Polynomial") * self.scale**0.5
        return DotPoints(
            in_range(self, values, 0, 10 ** (70 / self.degree), blind=use.blind), self.degree, self.offset
        )
