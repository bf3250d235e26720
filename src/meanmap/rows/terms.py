"""Partitions whose draws multiply terms: the cosine terms of a series, or the sums of unequal groups.

Each sample's mean comes with further terms that show its noise, whatever its length and its memory.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.partition import Partition

_USUAL_RANGE, _MOST_IMBALANCE = 4.0, 1e3
"""A feature counts as at most this many typical ones in a sample's usual noise, which is never quite 0."""


class Multipliers:
    def __init__(self, draws: Floats) -> None:
        self.values = np.ascontiguousarray(draws.T)
        """(terms, draws)"""
        self.inverse_norms = 1 / (np.cumsum(self.values**2, axis=0) + np.float32(1e-30))
        """At [q], that of terms 0 to q."""


@dataclass(frozen=True)
class Noise:
    gains: Floats
    """(terms, features)"""
    last: Ints
    """For each feature, the last term that is used."""
    shrinkage: Floats
    """For each feature, what its observed value is multiplied by."""
    corners: Floats | None = None
    """For each feature of a series, the h of its spectrum."""


@dataclass(frozen=True)
class Terms(Partition):
    @property
    @abstractmethod
    def basis(self) -> Floats:
        """(terms, bins): what takes the sums of a sample's bins to its terms, in the units of its mean."""

    @abstractmethod
    def noise(self, contrasts: Floats, samples: Floats) -> Noise:
        """From the squared terms of the contrasts, (terms, features), and those of each sample."""

    def arrange(self, draws: Floats) -> Multipliers:
        return Multipliers(draws)

    @cached_property
    def _members(self) -> list[Ints]:
        return [np.flatnonzero(self.owners == owner) for owner in range(len(self.sample_sizes))]

    @cached_property
    def _contrasts(self) -> Floats:
        """(contrasts, samples), whose squares add up to the sum of squares between the samples."""
        sizes = self.sample_sizes
        if len(sizes) <= 2:
            return np.asarray(np.sqrt(self.balance) * np.array([[1.0, -1.0][: len(sizes)]]))
        return np.asarray(np.sqrt(sizes)[:, None] * (np.eye(len(sizes)) - sizes / sizes.sum()))

    @cached_property
    def _observed(self) -> Floats:
        """The projection on the draw that changes nothing."""
        given = self.group.given.astype(np.float64)
        return np.asarray(given.T @ given / np.sum(given**2))

    def terms(self, sums: Floats) -> tuple[Floats, Noise]:
        """(contrasts, terms, features), made alike under the null, and what that took."""
        centred = self.centred(sums)
        samples = np.stack([self.basis[:, own] @ centred[own] for own in self._members])
        # What is left of a feature that all bins share equally is rounding error.
        samples *= abs(samples).max(axis=(0, 1)) > 1e-6 * (abs(sums).sum(axis=0) / self.sizes.sum())
        terms = np.tensordot(self._contrasts, samples, 1)
        noise = self.noise(np.sum(terms**2, axis=0), samples**2)
        terms *= noise.gains
        return terms - (1 - noise.shrinkage) * (self._observed @ terms), noise

    def rounding(self, sums: BinSums) -> Floats:
        size = abs(sums.between).sum(axis=(1, 2)) + abs(sums.diagonal).sum(axis=1)
        return np.asarray(1e-12 * size / self.sizes.sum() ** 2)

    def feature_statistic(self, sums: Floats) -> _Features:
        terms, noise = self.terms(sums)
        last = noise.last
        total = np.sqrt(1.0001 * np.sum(terms**2, axis=(0, 1)))
        shares = np.ascontiguousarray((terms / np.where(total > 0, total, 1)).mT, np.float32)
        freedom = (last * max(len(self.sample_sizes) - 1, 1)).astype(np.float32)[:, None]
        others = 1 - self.sample_sizes / self.sample_sizes.sum() if len(shares) > 1 else np.ones(1)
        return _Features(shares, last, freedom, others)


def pooled_ratio(variances: Floats, sizes: Floats) -> Floats:
    """The variance of the contrasts if each sample is as noisy as it usually is, over that which it shows.

    A sample of few independent rows may happen to lack the rare ones of a feature, and then understates its
    noise. So the larger of the two is used. `variances` are those of the means, as (samples, features).
    What is usual is judged both from the other features and from the samples' `sizes`.
    """
    totals = variances.sum(axis=0)
    if len(variances) == 1 or not totals.any():
        return np.ones(len(totals))
    most = _USUAL_RANGE * np.median(totals[totals > 0])
    usual = variances @ (most / np.maximum(totals, most))
    effective_sizes = 1 / np.maximum(usual, usual.max() / _MOST_IMBALANCE)
    return np.asarray(np.maximum(_ratio_for(variances, effective_sizes), _ratio_for(variances, sizes)))


def _ratio_for(variances: Floats, sizes: Floats) -> Floats:
    shares, per_row = sizes / sizes.sum(), variances * sizes[:, None]
    own = (1 - shares) @ per_row
    return np.asarray((len(sizes) - 1) * shares @ per_row / np.where(own > 0, own, np.inf))


@dataclass(frozen=True)
class _Features:
    """Wilks' form of the share of each feature's terms that lies along a draw."""

    shares: Floats
    """(contrasts, features, terms), of unit norm for each feature."""
    last: Ints
    freedom: Floats
    others: Floats
    """For the contrast of one sample with the mean, the share of the rows that are not its own."""

    def __call__(self, draws: Multipliers, strongest: bool = False) -> Floats:
        along = np.zeros((self.shares.shape[1], draws.values.shape[1]), np.float32)
        for shares, others in zip(self.shares, self.others, strict=True):
            squares = np.square(shares @ draws.values)
            if strongest:
                np.maximum(along, squares * np.float32(self.others.min() / others), out=along)
            else:
                along += squares
        along *= draws.inverse_norms[self.last]
        return np.asarray(-self.freedom * np.log(1 - along))

    @property
    def work(self) -> float:
        return self.shares.size / 25 + 8 * self.shares[..., 0].size
