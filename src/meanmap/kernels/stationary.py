"""Kernels that depend on the difference of two rows, and so have a spectral measure (Bochner)."""

from abc import abstractmethod
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputError
from meanmap.kernels.base import Kernel, Points, Product, Use
from meanmap.primitives.arrays import Floats


class Stationary(Kernel):
    """k(a, b) = ∫ exp(iω·(a − b)) dΛ(ω), for a measure Λ on the angular frequencies ω."""

    def mass(self, width: int) -> float:
        """All of Λ, which is k(a, a), on rows of `width` columns."""
        return 1.0

    @abstractmethod
    def draw_frequencies(self, count: int, width: int, rng: np.random.Generator) -> Floats:
        """(count, width): independent draws from Λ/mass, in radians for each unit of the data."""


def frequency_rows(frequencies: Any) -> Floats:
    """A matrix with one frequency a row. A number or a vector holds frequencies on a line."""
    omega = np.atleast_1d(np.asarray(frequencies, dtype=np.float64))
    if omega.ndim > 2 or not np.isfinite(omega).all():
        raise InputError("frequencies must be finite: a vector on a line, or a matrix with one in each row.")
    return omega[:, None] if omega.ndim == 1 else omega


def column_by_column(kernel: Kernel, sample: Sample, use: Use) -> Points:
    """The rows of `sample` for the product of `kernel` on each single column."""
    return Product(tuple(kernel.on(name) for name in sample.names)).points(sample, use)
