"""Partitions whose draws multiply terms: the cosine terms of a series, or the sums of unequal groups.

Each sample's mean comes with further terms that show its noise, whatever its length and its memory.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.nulls.memory import Memory
from meanmap.nulls.multipliers import Rotations, Signs
from meanmap.nulls.permutation import Group
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.partition import Partition

_MOST_TERMS, _LOWEST_TERMS = 48, 8
_FEWEST_CORNER = 2.0
"""With a memory this long, a series holds about three independent stretches."""
_USUAL_RANGE, _MOST_IMBALANCE = 4.0, 1e3
"""A feature counts as at most this many typical ones in a sample's usual noise, which is never quite 0."""
_HEAVIEST = 2.0
"""A bin of groups counts for at most this many typical ones, so that one huge group cannot rule a sample."""


class Multipliers:
    def __init__(self, draws: Floats) -> None:
        self.values = np.ascontiguousarray(draws.T)
        """(terms, draws)"""
        self.inverse_norms = 1 / np.cumsum(self.values**2, axis=0)
        """At [q], that of terms 0 to q."""


@dataclass(frozen=True)
class _Noise:
    gains: Floats
    """(terms, features)"""
    last: Ints
    """For each feature, the last term that is used."""
    shrinkage: Floats
    """For each feature, what its observed value is multiplied by."""
    doubt: str | None = None


@dataclass(frozen=True)
class Terms(Partition):
    @property
    @abstractmethod
    def basis(self) -> Floats:
        """(terms, bins): what takes the sums of a sample's bins to its terms, in the units of its mean."""

    @abstractmethod
    def noise(self, contrasts: Floats, samples: Floats) -> _Noise:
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
            return np.sqrt(self.balance) * np.array([[1.0, -1.0][: len(sizes)]])
        return np.asarray(np.sqrt(sizes)[:, None] * (np.eye(len(sizes)) - sizes / sizes.sum()))

    @cached_property
    def _observed(self) -> Floats:
        """The projection on the draw that changes nothing."""
        given = self.group.given.astype(np.float64)
        return np.asarray(given.T @ given / np.sum(given**2))

    def terms(self, sums: Floats) -> tuple[Floats, Ints]:
        """(contrasts, terms, features), made alike under the null, and each feature's last term."""
        centred = self.centred(sums)
        samples = np.stack([self.basis[:, own] @ centred[own] for own in self._members])
        # What is left of a feature that all bins share equally is rounding error.
        samples *= abs(samples).max(axis=(0, 1)) > 1e-6 * (abs(sums).sum(axis=0) / self.sizes.sum())
        terms = np.tensordot(self._contrasts, samples, 1)
        noise = self.noise(np.sum(terms**2, axis=0), samples**2)
        terms *= noise.gains
        return terms - (1 - noise.shrinkage) * (self._observed @ terms), noise.last

    def feature_statistic(self, sums: Floats) -> _Features:
        terms, last = self.terms(sums)
        total = np.sqrt(1.0001 * np.sum(terms**2, axis=(0, 1)))
        shares = np.ascontiguousarray((terms / np.where(total > 0, total, 1)).mT, np.float32)
        freedom = (last * max(len(self.sample_sizes) - 1, 1)).astype(np.float32)[:, None]
        others = 1 - self.sample_sizes / self.sample_sizes.sum() if len(shares) > 1 else np.ones(1)
        return _Features(shares, last, freedom, others)

    def gram_statistic(self, sums: BinSums) -> _Gram:
        gram, basis = self.centred_gram(sums), self.basis
        mixing = (self._contrasts.T @ self._contrasts)[np.ix_(self.owners, self.owners)]
        matrices = basis @ (gram * mixing) @ basis.T
        samples = [
            np.einsum("ktb,tb->tk", basis[:, own] @ gram[:, own[:, None], own], basis[:, own])
            for own in self._members
        ]
        noise = self.noise(np.einsum("ktt->tk", matrices).clip(0), np.stack(samples).clip(0))
        shrink = np.eye(len(basis)) - (1 - noise.shrinkage[:, None, None]) * self._observed
        change = shrink * noise.gains.T[:, None]
        matrices = change @ matrices @ change.mT * (np.sum(self.group.given**2) / self.balance)
        rounding = 1e-12 * (abs(sums.between).sum(axis=(1, 2)) + abs(sums.diagonal).sum(axis=1))
        return _Gram(matrices, noise.last, rounding / self.sizes.sum() ** 2, noise.doubt)


@dataclass(frozen=True)
class Rotated(Terms):
    """Contiguous bins of each series, in time order."""

    @cached_property
    def basis(self) -> Floats:
        fewest = min(map(len, self._members))
        count = 1 + min(_MOST_TERMS, max(fewest // 2, min(fewest - 1, _LOWEST_TERMS)))
        basis = np.zeros((count, len(self)))
        for own in self._members:
            shares = self.sizes[own] / self.sizes[own].sum()
            waves = np.cos(np.pi * np.outer(np.cumsum(shares) - shares / 2, np.arange(count)))
            # Bins differ a little in size, so the waves are made orthonormal again.
            unit, triangle = np.linalg.qr(waves * np.sqrt(shares)[:, None])
            basis[:, own] = (unit * np.sign(triangle.diagonal())).T / np.sqrt(shares) / self.sizes[own].sum()
        return basis

    @property
    def group(self) -> Group:
        return Rotations(len(self.basis))

    def noise(self, contrasts: Floats, samples: Floats) -> _Noise:
        if len(contrasts) == 1:
            return _Noise(
                contrasts * 0, np.zeros(contrasts.shape[1], np.intp), contrasts[0] * 0, _FEW_STRETCHES
            )
        memory, sizes = Memory.of(contrasts[1:]), self.sample_sizes
        # The slow swings that a short sample cannot show, windows of a long one do.
        bands = np.maximum(sizes // sizes.min(), _LOWEST_TERMS).astype(np.intp)
        variances = np.stack(
            [own[1 : 1 + band].mean(axis=0) for own, band in zip(samples, bands, strict=True)]
        )
        low = contrasts[1 : 1 + _LOWEST_TERMS].mean(axis=0)
        estimated = np.sum(contrasts[1:] * memory.gains**2, axis=0) / memory.freedom
        ratio = _pooled_ratio(variances, sizes)
        lacking = ratio * np.minimum(low / np.where(estimated > 0, estimated, np.inf), 1)
        gains = np.vstack([np.ones(len(low)), memory.gains])
        doubt = _FEW_STRETCHES if memory.corners[0] < _FEWEST_CORNER else None
        return _Noise(gains, memory.freedom, np.maximum(lacking, 1) ** -0.5, doubt)


_FEW_STRETCHES = (
    "The rows drift so slowly that they hold only a few independent stretches. A longer period is needed."
)


@dataclass(frozen=True)
class Flipped(Terms):
    """Independent pieces, each with a bin in every sample that it has rows of."""

    pieces: Ints
    """The piece of each bin."""
    effective_sizes: Floats
    """How many independent units of one weight each sample is worth."""

    @cached_property
    def _factors(self) -> Floats:
        """Weights that a caller gave are never capped: they say what the mean is of."""
        if self.weights is not None:
            return np.ones(len(self))
        typical = np.array([np.median(self.sizes[own]) for own in self._members])
        return np.asarray(np.minimum(_HEAVIEST * typical[self.owners] / self.sizes, 1))

    def centred(self, sums: Floats) -> Floats:
        if len(self.sample_sizes) == 1:
            return sums
        return np.asarray(sums - self.sizes[:, None] * (self._factors @ sums / (self._factors @ self.sizes)))

    @cached_property
    def basis(self) -> Floats:
        totals = np.bincount(self.owners, self._factors * self.sizes)[self.owners]
        return np.asarray((self.pieces == np.arange(self.pieces.max() + 1)[:, None]) * self._factors / totals)

    @property
    def group(self) -> Group:
        return Signs(len(self.basis))

    def noise(self, contrasts: Floats, samples: Floats) -> _Noise:
        ratio = _pooled_ratio(samples.sum(axis=1), self.effective_sizes)
        last = np.full(len(ratio), len(contrasts) - 1)
        return _Noise(np.ones(contrasts.shape), last, np.maximum(ratio, 1) ** -0.5)


def _pooled_ratio(variances: Floats, sizes: Floats) -> Floats:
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
        return np.asarray(-self.freedom * np.log1p(-along))

    @property
    def work(self) -> float:
        return self.shares.size / 25 + 8 * self.shares[..., 0].size


@dataclass(frozen=True)
class _Gram:
    matrices: Floats
    last: Ints
    noise: Floats
    doubt: str | None

    def __call__(self, draws: Multipliers) -> Floats:
        values = draws.values.astype(np.float64)
        norms = np.cumsum(values**2, axis=0)[self.last]
        return np.asarray(np.einsum("ktd,td->kd", self.matrices @ values, values) / norms)

    @property
    def work(self) -> float:
        return self.matrices.size / 12
