"""Exact forms of a Gram matrix whose sums cost less than a pass over all pairs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from meanmap.data.summaries import evenly
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.copies import row_hashes
from meanmap.primitives.loops import square

MOST_DISTINCT = 256
_MOST_NODES = 900
_USUAL_NODES = 160


class Factor(ABC):
    """K = F·diag(signs)·Fᵀ, where F is `mix(basis(rows))`. Making one is cheap: the work comes with use."""

    @abstractmethod
    def basis(self, rows: slice | Ints) -> Floats:
        """A matrix in float64 with `width` columns, which the caller leaves as it is."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def rank(self) -> int:
        """About the number of columns of F."""
        return self.width

    @property
    def cost(self) -> float:
        """The work for one row of the basis."""
        return 2.0 * self.width

    @property
    def setup(self) -> float:
        """The work of finding the spectrum."""
        return 0.0

    @cached_property
    def spectrum(self) -> tuple[Floats | None, Floats]:
        """The matrix that takes the basis to F, if they differ, and the signs."""
        return None, np.ones(self.width)

    def mix(self, basis: Floats) -> Floats:
        return basis if self.spectrum[0] is None else basis @ self.spectrum[0]

    def weigh(self, sums: Floats) -> Floats:
        """From weighted sums of basis rows, the coefficients of the same sums of k(row, ·) in the basis."""
        mixing, signs = self.spectrum
        return sums if mixing is None else (sums @ mixing * signs) @ mixing.T


@dataclass(frozen=True)
class Explicit(Factor):
    """The inner products of given features."""

    features: Floats

    def basis(self, rows: slice | Ints) -> Floats:
        return self.features[rows].astype(np.float64, copy=False)

    @property
    def width(self) -> int:
        return int(self.features.shape[1])


@dataclass(frozen=True)
class Tabulated(Factor):
    """For few distinct rows: the kernel between those, and which of them each row is."""

    table: Floats
    which: Ints

    def basis(self, rows: slice | Ints) -> Floats:
        return np.array(np.arange(self.width)[:, None] == self.which[rows], np.float64).T

    @property
    def width(self) -> int:
        return len(self.table)

    @property
    def setup(self) -> float:
        return self.width**3

    @cached_property
    def spectrum(self) -> tuple[Floats | None, Floats]:
        return _signed_root(self.table)


def few_distinct(*parts: Floats | Ints) -> tuple[Ints, Ints] | None:
    """One of each set of rows that are equal in all `parts`, and each row's set, if the sets are few."""
    few = evenly(len(parts[0]), 2 * MOST_DISTINCT)
    for rows, most in ((few, min(MOST_DISTINCT, len(few) // 2 + 1)), (slice(None), MOST_DISTINCT)):
        # One column settles it for most data, at no cost.
        if parts[0].shape[1] and len(np.unique(parts[0][rows, 0])) > most:
            return None
        hashes = row_hashes(np.concat([part[rows] for part in parts], axis=1))
        if len(distinct := np.unique(hashes)) > most:
            return None
    which = np.searchsorted(distinct, hashes)
    examples = np.empty(len(distinct), np.intp)
    examples[which] = np.arange(len(which))
    return examples, which


@dataclass(frozen=True)
class Interpolated(Factor):
    """A smooth kernel on a line as a polynomial in both its arguments, which is exact to rounding."""

    positions: Floats
    middle: float
    radius: float
    profile: Callable[[Floats], Floats]
    nodes: int

    @classmethod
    def of(cls, positions: Floats, profile: Callable[[Floats], Floats]) -> Interpolated | None:
        """For a `profile` of squared distances. None if it is too sharp for the range of `positions`."""
        nodes = _nodes_for(float(np.ptp(positions)) / 2, profile)
        if nodes > _USUAL_NODES:
            positions = _without_long_gaps(positions, profile)
            nodes = _nodes_for(float(np.ptp(positions)) / 2, profile)
        low, high = float(positions.min()), float(positions.max())
        if low == high or nodes > _MOST_NODES:
            return None
        return cls(positions, (low + high) / 2, (high - low) / 2, profile, nodes)

    def basis(self, rows: slice | Ints) -> Floats:
        return chebvander(
            (self.positions[rows].astype(np.float64) - self.middle) / self.radius, self.nodes - 1
        )

    @property
    def width(self) -> int:
        return self.nodes

    @property
    def rank(self) -> int:
        return 2 * self.nodes // 3

    @property
    def cost(self) -> float:
        return 4.0 * self.nodes

    @property
    def setup(self) -> float:
        return self.nodes**2 * (self.nodes + 300)

    @cached_property
    def spectrum(self) -> tuple[Floats | None, Floats]:
        nodes = chebpts1(self.nodes)
        fit = np.linalg.inv(chebvander(nodes, self.nodes - 1))
        return _signed_root(fit @ self.profile((self.radius * (nodes[:, None] - nodes)) ** 2) @ fit.T)


def _nodes_for(radius: float, profile: Callable[[Floats], Floats]) -> int:
    """The length of the Chebyshev series of k(middle, ·), the longest as the nodes are sparsest there."""
    values = profile((radius * np.cos(np.linspace(0, 2 * np.pi, 2048, endpoint=False))) ** 2)
    series = abs(np.fft.rfft(values)) / 1024
    return int(np.flatnonzero(series > 4e-16 * abs(values).max()).max(initial=0)) + 5


def _without_long_gaps(positions: Floats, profile: Callable[[Floats], Floats]) -> Floats:
    """Outliers moved in to where the kernel has just died out, which changes none of its values."""
    distances = np.geomspace(1e-3, 1e3, 128)
    dead = distances[profile(distances**2) < 1e-17]
    if not len(dead):
        return positions
    ordered = np.sort(positions).astype(np.float64)
    breaks = np.flatnonzero(np.diff(ordered) > dead[0])
    lows, highs = ordered[np.r_[0, breaks + 1]], ordered[np.r_[breaks, -1]]
    starts = np.r_[0, np.cumsum(highs - lows + dead[0])]
    cluster = np.searchsorted(lows, positions, side="right") - 1
    return np.asarray(positions - lows[cluster] + starts[cluster])


def _signed_root(matrix: Floats) -> tuple[Floats, Floats]:
    """W and signs with W·diag(signs)·Wᵀ = `matrix`, without the directions that are only rounding."""
    values, vectors = np.linalg.eigh(matrix)
    kept = abs(values) >= 2e-16 * abs(values).max()
    return vectors[:, kept] * np.sqrt(abs(values[kept])), np.sign(values[kept])


def squared(tile: Floats, times: int) -> Floats:
    for _ in range(times):
        tile = square(tile)
    return tile


@dataclass(frozen=True)
class Semiseparable:
    """polynomial(r)·exp(−rate·r) of the distance r on a line. A sweep over the sorted rows sums it."""

    positions: Floats
    polynomial: tuple[float, ...]
    """The coefficients of 1, r, r², ..."""
    rate: float

    def squared(self) -> Semiseparable:
        polynomial = np.convolve(self.polynomial, self.polynomial)
        return Semiseparable(self.positions, tuple(polynomial.tolist()), 2 * self.rate)
