"""The sampling law of an estimated squared norm ‖δ‖², from the sums of a kernel between independent pieces.

If δ̂ has covariance Σ, the unbiased estimate has variance 4·δᵀΣδ + 2·tr Σ². The first term grows with ‖δ‖²,
and the second, which is skewed, is all that is left when δ = 0.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meanmap.nulls.cumulants import Cumulants
from meanmap.primitives.arrays import Floats, Ints

MOST_PIECES = 512
"""More pieces are merged, which keeps them independent and costs a few percent of noise in a width."""


@dataclass(frozen=True)
class Cells:
    """Rows in runs, each of which lies in one sample and in one independent piece."""

    order: Ints
    edges: Ints
    sample: Ints
    piece: Ints

    @classmethod
    def of(cls, sizes: tuple[int, ...], units: Ints | None) -> Cells:
        """A label in `units` that occurs in several samples names one piece."""
        sample = np.repeat(np.arange(len(sizes)), sizes)
        _, first, unit = np.unique(
            np.arange(len(sample)) if units is None else units, return_index=True, return_inverse=True
        )
        # Units are dealt out at random, as their order may follow their values.
        dealt = np.random.default_rng(0).permutation(len(first))
        dealt = dealt[np.argsort(sample[first][dealt], kind="stable")]
        most, piece = max(MOST_PIECES // len(sizes), 16), np.empty(len(first), np.intp)
        piece[dealt] = sample[first][dealt] * most + np.arange(len(first)) % most
        keys = piece[unit] * len(sizes) + sample
        cells, counts = np.unique(keys, return_counts=True)
        piece, sample = np.divmod(cells, len(sizes))
        return cls(np.argsort(keys, kind="stable"), np.cumsum([0, *counts]), sample, piece)

    @cached_property
    def rows(self) -> Floats:
        return np.diff(self.edges).astype(float)

    @cached_property
    def members(self) -> Floats:
        """(cells, samples): 1 where a cell lies in a sample."""
        return np.eye(self.sample.max() + 1)[self.sample]

    @cached_property
    def apart(self) -> Floats:
        """(cells, cells): 1 where two cells are independent."""
        return np.asarray((self.piece[:, None] != self.piece).astype(float))

    @cached_property
    def partners(self) -> Floats:
        """(cells, samples): how many rows of a sample are independent of a cell."""
        return self.apart * self.rows @ self.members

    @cached_property
    def pairs(self) -> Floats:
        """(samples, samples): how many pairs of rows are independent."""
        return self.members.T * self.rows @ self.partners

    @property
    def fewest(self) -> int:
        """The least number of pieces in a sample."""
        return int(np.bincount(self.sample).min())

    def means(self, between: Floats) -> Floats:
        """(samples, samples): the kernel's mean over independent pairs of rows."""
        return self.members.T @ (between * self.apart) @ self.members / self.pairs

    def by_piece(self, values: Floats) -> Floats:
        """Sums along every axis over the cells of each piece."""
        starts = np.flatnonzero(np.diff(self.piece, prepend=-1))
        for axis in range(values.ndim) if len(starts) < len(self.piece) else ():
            values = np.add.reduceat(values, starts, axis=axis)
        return values


@dataclass(frozen=True)
class Spread:
    """How the estimate varies, for any true value of the squared norm."""

    along: float
    """δᵀΣδ/‖δ‖²: the variance of δ̂ in the direction of δ."""
    floor: float
    """The standard deviation of the second-order term."""
    skewness: float
    """That of the second-order term."""
    drift: float
    """Twice the rate at which `along` changes with ‖δ‖, which it does if the pieces are skewed that way."""
    degrees: float
    """The degrees of freedom of these figures."""

    def at(self, value: float) -> Cumulants:
        """Those of the estimate's error, if the truth is `value`."""
        spread = math.hypot(self.floor, 2 * math.sqrt(value) * math.sqrt(self.along))
        if not spread:
            return Cumulants(0.0, 0.0, 0.0)
        skewness = (
            self.skewness * (self.floor / spread) ** 3 + 24 * value / spread * (self.along / spread) ** 2
        )
        return Cumulants(0.0, spread, skewness)

    def resized(self, rows: int, to: int) -> Spread:
        """For samples of `to` rows, where these had `rows`."""
        share = rows / to
        floor = self.floor * math.sqrt(share * (rows - 1) / (to - 1))
        return replace(self, along=self.along * share, floor=floor, drift=self.drift * share)


@dataclass(frozen=True)
class Expansion:
    """An estimate's error as Σ first[c] + Σ second[c, c′] over cells: Hoeffding's decomposition."""

    cells: Cells
    value: float
    """The squared norm on these rows."""
    first: Floats
    second: Floats

    @classmethod
    def of(
        cls, cells: Cells, value: float, between: Floats, contrast: Floats, linear: Floats | float = 0.0
    ) -> Expansion:
        """For Σ contrast·means(between), plus a term that falls by `linear` when a cell is left out."""
        rows, own, members = cells.rows, cells.sample, cells.members
        each = np.ix_(own, own)
        residuals = (between - np.outer(rows, rows) * cells.means(between)[each]) * cells.apart
        sums = residuals @ members
        remaining = cells.pairs[own] - rows[:, None] * cells.partners * (1 + members)
        jackknife = 2 * (contrast[own] * sums / remaining).sum(axis=1) + linear
        additive = (sums / cells.partners)[:, own] * rows
        second = (residuals - additive - additive.T) * cells.apart * (contrast / cells.pairs)[each]
        # Leaving a cell out overstates its influence by this factor, and centring on it understates it.
        leverage = np.sqrt(1 - rows / (rows @ members)[own])
        return cls(cells, value, jackknife * leverage, second / np.outer(leverage, leverage))

    def spread(self, shrink: Floats | float = 1.0) -> Spread:
        """For samples that are 1/`shrink` times as large as these."""
        cells, unit = self.cells, float(max(abs(self.first).max(), abs(self.second).max()))
        if not unit:
            return Spread(0.0, 0.0, 0.0, 0.0, math.inf)
        root = np.sqrt(np.broadcast_to(shrink, len(cells.pairs)))[cells.sample]
        # In this unit, fourth powers neither overflow nor vanish.
        single, double = self.first / unit * root, self.second / unit * root[:, None]
        first, second = cells.by_piece(single), cells.by_piece(double * root)
        squared, squares = second @ second.T, float(np.vdot(second, second)) or math.ulp(1.0) ** 4
        # The influences hold the second-order term too, twice over.
        seen = max(float(first @ first - 4 * np.sum(cells.by_piece(double) ** 2)), 0) / 4
        # Where δ̂ is mostly noise it says nothing of δ's direction, and Σ's main axes are the safe guess.
        guess, doubt = (
            math.sqrt(np.vdot(squared, squared) / squares),
            2**0.5 * np.linalg.norm(self.second / unit),
        )
        weight = float(max(self.value / unit, 0) + doubt) or math.inf
        shares = first**2 + 2 * np.sum(second**2, axis=1) + squares * math.ulp(1.0)
        drift = float(cells.by_piece(single * root) @ first**2 / shares.sum())
        # Welch's rule with each piece as its own sample, so that a few heavy pieces count as few.
        degrees = min(3 / np.sum((shares / shares.sum()) ** 2) - 2, len(first) - len(cells.pairs))
        third = max(8 * np.vdot(squared, second), 0) + max(4 * np.vdot(second**2, second), 0)
        return Spread(
            along=unit * float(seen + doubt * guess) / weight,
            floor=unit * math.sqrt(2 * squares),
            skewness=float(third) / (2 * squares) ** 1.5,
            drift=drift * math.sqrt(unit / weight),
            degrees=max(float(degrees), 3.0),
        )
