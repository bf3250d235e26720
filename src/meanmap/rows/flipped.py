"""The partition of unequal groups and of weighted rows, whose draws flip the signs of sums."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.nulls.multipliers import Signs
from meanmap.nulls.permutation import Group
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.terms import Multipliers, Noise, Terms, pooled_ratio

_HEAVIEST = 2.0
"""A bin of groups counts for at most this many typical ones, so that one huge group cannot rule a sample."""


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

    def noise(self, contrasts: Floats, samples: Floats) -> Noise:
        ratio = pooled_ratio(samples.sum(axis=1), self.effective_sizes)
        last = np.full(len(ratio), len(contrasts) - 1)
        return Noise(np.ones(contrasts.shape), last, np.maximum(ratio, 1) ** -0.5)

    def gram_statistic(self, sums: BinSums) -> _Gram:
        gram, basis = self.centred_gram(sums), self.basis
        mixing = (self._contrasts.T @ self._contrasts)[np.ix_(self.owners, self.owners)]
        own = np.einsum("kbb->kb", gram) * basis.sum(axis=0) ** 2
        variances = np.stack([own[:, bins].sum(axis=1) for bins in self._members]).clip(0)
        shrinkage = np.maximum(pooled_ratio(variances, self.effective_sizes), 1) ** -0.5
        terms = (np.eye(len(basis)) - (1 - shrinkage[:, None, None]) * self._observed) @ basis
        return _Gram(terms @ (gram * mixing) @ terms.mT / self.balance, self.rounding(sums))


@dataclass(frozen=True)
class _Gram:
    matrices: Floats
    noise: Floats
    doubt: None = None

    def __call__(self, draws: Multipliers) -> Floats:
        return np.asarray(np.einsum("ktd,td->kd", self.matrices @ draws.values, draws.values))

    @property
    def work(self) -> float:
        return self.matrices.size / 12
