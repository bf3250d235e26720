"""The partition whose draws move whole bins between samples, and its statistics as quadratic forms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.nulls.permutation import Shuffles
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.partition import Partition

_FEW_BINS = 48
_WHOLE_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class Swapped(Partition):
    classes: Ints
    """Bins swap within their class."""
    families: Ints | None
    """If features are centred, as within strata: the bins that share a centre, and -1 for bins to ignore."""

    exact = True

    @cached_property
    def group(self) -> Shuffles:
        return Shuffles(self.classes, self.owners)

    def arrange(self, draws: Ints) -> Assignments:
        return Assignments(self, draws)

    def centred(self, sums: Floats) -> Floats:
        if self.families is None:
            return super().centred(sums)
        members = (self.families == np.arange(self.families.max() + 1)[:, None]).astype(np.float64)
        means = members @ sums / np.maximum(members @ self.sizes, 1)[:, None]
        return np.asarray((sums - self.sizes[:, None] * (members.T @ means)) * (self.families >= 0)[:, None])

    @property
    def compared_balance(self) -> float:
        if self.families is None:
            return self.balance
        counts = np.zeros((self.families.max() + 2, len(self.sample_sizes)))
        np.add.at(counts, (self.families, self.owners), self.sizes)
        totals = counts[:-1].sum(axis=1)
        return float(((totals**2 - (counts[:-1] ** 2).sum(axis=1)) / (2 * np.maximum(totals, 1))).sum())

    def feature_statistic(self, sums: Floats) -> _Features:
        centred = self.centred(sums).T
        centred[abs(centred).max(axis=1, initial=0) <= 1e-5 * abs(sums).max(axis=0, initial=0)] = 0
        totals = None
        if len(self) < _FEW_BINS < self.sizes.sum() / 2:
            totals = (1.001 * (centred**2 / self.sizes).sum(axis=1, keepdims=True) + 1e-30).astype(np.float32)
        return _Features(np.ascontiguousarray(centred, np.float32), totals)

    def gram_statistic(self, sums: BinSums) -> _Gram:
        rows = self.sizes.sum()
        pairs = np.outer(self.sizes, self.sizes) - np.diag(self.sizes)
        largest = abs(sums.between / np.maximum(pairs, 1)).max(axis=(1, 2))
        factor = (rows - 1) / rows / self.balance
        if self.families is None:
            matrices = sums.between - (sums.between.sum(axis=(1, 2)) / pairs.sum())[:, None, None] * pairs
            chance = matrices.sum(axis=(1, 2)) / (rows - 1)
        else:
            # Only rows that share a stratum are compared, and what chance alone gives is taken off.
            matrices = self.centred_gram(sums)
            factor *= (self.balance / max(self.compared_balance, 1e-9)) ** 2
            chance = self._mean_within(matrices)
        rounding = 1e-12 * rows * largest
        if len(matrices) > 1:
            matrices = matrices.astype(np.float32)  # a search ranks in float32 anyway
            rounding += 1e-6 * abs(matrices).sum(axis=(1, 2)) / max(self.sample_sizes.min() - 1, 1)
        return _Gram(matrices, chance[:, None], factor, factor * rounding)

    def _mean_within(self, matrices: Floats) -> Floats:
        """The mean of Σ W_a/(n_a − 1) over all draws, with each sample at its observed size."""
        members = np.eye(self.classes.max() + 1)[self.classes]
        blocks, own = members.T @ matrices @ members, np.einsum("kbb->kb", matrices) @ members
        held = np.eye(len(self.sample_sizes))[self.owners].T @ members
        bins, divisors = held.sum(axis=0), np.maximum(self.sample_sizes - 1, 1)[:, None]
        one, two = held / bins, held * (held - 1) / np.maximum(bins * (bins - 1), 1)
        inside = np.einsum("kcc->kc", blocks) @ ((two - one**2) / divisors).sum(axis=0)
        across = np.einsum("kcd,cd->k", blocks, one.T @ (one / divisors))
        return np.asarray(across + inside + own @ ((one - two) / divisors).sum(axis=0))


class Assignments:
    """The sample of each bin, in each of some draws."""

    def __init__(self, bins: Swapped, rearrangements: Ints) -> None:
        self.bins = bins
        self.owners = bins.owners.astype(np.int16).take(rearrangements)
        self.samples = len(bins.sample_sizes)

    @cached_property
    def masks(self) -> list[Floats]:
        """(bins, draws) for each sample; of two, for the smaller alone, as the other is what it leaves."""
        chosen = [int(np.argmin(self.bins.sample_sizes))] if self.samples == 2 else range(self.samples)
        return [(self.owners == owner).astype(np.float32).T for owner in chosen]

    @cached_property
    def members(self) -> list[Ints]:
        """(draws, its bins) for each sample."""
        ends = np.cumsum(np.bincount(self.bins.owners))
        return np.split(np.argsort(self.owners, axis=1, kind="stable"), ends[:-1], axis=1)

    @cached_property
    def sizes(self) -> list[Floats]:
        """The rows of each sample, in the order of `masks`. Groups carry their sizes with them."""
        if self.samples > 2:
            return [self.bins.sizes[members].sum(axis=1) for members in self.members]
        sizes, total = self.bins.sizes, self.bins.sizes.sum()
        first = ((sizes.astype(np.float32) if total < _WHOLE_IN_FLOAT32 else sizes) @ self.masks[0]).astype(
            float
        )
        return [first, total - first]

    @cached_property
    def _contrast(self) -> Floats:
        """Of two samples: what takes centred sums of bins to the root of their sum of squares."""
        return np.asarray(self.masks[0] * np.sqrt(1 / self.sizes[0] + 1 / self.sizes[1]).astype(np.float32))

    def within(self, matrices: Floats) -> list[Floats]:
        """For each sample, (matrices, draws): the sum of each symmetric matrix over pairs of its bins."""
        count, side, _ = matrices.shape
        if self.samples > 6:
            flat = np.ascontiguousarray(matrices.reshape(count, -1).T)
            return [
                sum(flat.take(own * side + members, axis=0).sum(axis=1).T for own in members.T[:, :, None])  # type: ignore[misc]
                for members in self.members
            ]
        masks = [each.T.astype(matrices.dtype, copy=False) for each in self.masks]
        sums = [np.stack([np.vecdot(mask @ matrix, mask) for matrix in matrices]) for mask in masks]
        if self.samples == 2:
            rows = matrices.sum(axis=2, dtype=np.float64)
            sums.append(rows.sum(axis=1)[:, None] - 2 * rows.astype(matrices.dtype) @ masks[0].T + sums[0])
        return sums

    def between_squares(self, centred: Floats, strongest: bool = False) -> Floats:
        """(features, draws): Σ (a sample's sum)²/(its rows), for (features, bins) sums that add up to 0.

        With `strongest`, it is the largest such sum for one sample against all the others together.
        """
        if self.samples == 2:
            roots = centred @ self._contrast
            return np.asarray(np.square(roots, out=roots))
        by_bin, rows = np.ascontiguousarray(centred.T), self.bins.sizes.sum()
        squares = np.zeros((len(self.owners), len(centred)), np.float32)
        for members, size in zip(self.members, self.sizes, strict=True):
            if members.shape[1] > 4:
                mask = np.zeros(self.owners.shape, np.float32)
                np.put_along_axis(mask, members, 1, axis=1)
            sums = mask @ by_bin if members.shape[1] > 4 else by_bin[members].sum(axis=1)
            divisor = size * (1 - size / rows) if strongest else size
            term = np.square(sums, out=sums) / divisor[:, None].astype(np.float32)
            (np.maximum if strongest else np.add)(squares, term, out=squares)
        return squares.T


@dataclass(frozen=True)
class _Gram:
    """The mean of the pairwise unbiased MMD², weighted by n_a·n_b, for a kernel and its repeated squares.

    With W_a the sum of the kernel over pairs of different rows of sample a, and W that over all N rows, it is
    [(N − 1)·Σ W_a/(n_a − 1) − W]/Σ n_a·n_b. The divisor stays as observed when groups change the sizes, which
    keeps draws comparable. Within strata, the matrices are centred and keep their diagonal.
    """

    matrices: Floats
    chance: Floats
    factor: float
    noise: Floats
    doubt: None = None

    def __call__(self, draws: Assignments) -> Floats:
        within = zip(draws.within(self.matrices), draws.sizes, strict=True)
        return np.asarray(
            (sum(sums / np.maximum(size - 1, 1) for sums, size in within) - self.chance) * self.factor
        )

    @property
    def work(self) -> float:
        return self.matrices.size / 12 + 20 * len(self.matrices[0])


@dataclass(frozen=True)
class _Features:
    """Each feature's sum of squares between the samples."""

    centred: Floats
    """(features, bins)"""
    totals: Floats | None
    """With few bins: each feature's sum of squares between all of them."""

    def __call__(self, draws: Assignments, strongest: bool = False) -> Floats:
        squares = draws.between_squares(self.centred, strongest)
        if self.totals is None:
            return squares
        # The share of the total can only reach 1, but Wilks' form of it grows with the evidence.
        return np.asarray(np.log(1 - squares / self.totals) * np.float32(1 - self.centred.shape[1]))

    @property
    def work(self) -> float:
        return self.centred.size / 25 + 4 * len(self.centred)
