"""The two-sample statistics of every draw, as quadratic forms in sums over bins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.bins import Bins

_FEW_BINS = 48


class Assignments:
    """The sample of each bin, in each of some draws."""

    def __init__(self, bins: Bins, rearrangements: Ints) -> None:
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
        first = self.bins.sizes @ self.masks[0]
        return [first, self.bins.sizes.sum() - first]

    def within(self, matrices: Floats) -> list[Floats]:
        """For each sample, (matrices, draws): the sum of each symmetric matrix over pairs of its bins."""
        count, side, _ = matrices.shape
        if self.samples > 6:
            flat = np.ascontiguousarray(matrices.reshape(count, -1).T)
            return [
                sum(flat.take(own * side + members, axis=0).sum(axis=1).T for own in members.T[:, :, None])  # type: ignore[misc]
                for members in self.members
            ]
        sums = []
        for mask in (each.T.astype(matrices.dtype, copy=False) for each in self.masks):
            sums.append(np.stack([np.einsum("db,db->d", mask @ matrix, mask) for matrix in matrices]))
        if self.samples == 2:
            rows = matrices.sum(axis=2, dtype=np.float64)
            sums.append(rows.sum(axis=1)[:, None] - 2 * rows @ self.masks[0] + sums[0])
        return sums

    def between_squares(self, centred: Floats, strongest: bool = False) -> Floats:
        """(features, draws): Σ (a sample's sum)²/(its rows), for (features, bins) sums that add up to 0.

        With `strongest`, it is the largest such sum for one sample against all the others together.
        """
        if self.samples == 2:
            squares = np.square(centred @ self.masks[0])
            squares *= (1 / self.sizes[0] + 1 / self.sizes[1]).astype(np.float32)
            return np.asarray(squares)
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
class GramStatistic:
    """The mean of the pairwise unbiased MMD², weighted by n_a·n_b, for a kernel and its repeated squares.

    With W_a the sum of the kernel over pairs of different rows of sample a, and W that over all N rows, it is
    [(N − 1)·Σ W_a/(n_a − 1) − W]/Σ n_a·n_b. The divisor stays as observed when groups change the sizes, which
    keeps draws comparable. Within strata, the matrices are centred and keep their diagonal.
    """

    matrices: Floats
    factor: float
    noise: Floats

    @classmethod
    def of(cls, sums: BinSums, bins: Bins) -> GramStatistic:
        rows = bins.sizes.sum()
        pairs = np.outer(bins.sizes, bins.sizes) - np.diag(bins.sizes)
        largest = abs(sums.between / np.maximum(pairs, 1)).max(axis=(1, 2))
        if bins.families is None:
            matrices = sums.between - (sums.between.sum(axis=(1, 2)) / pairs.sum())[:, None, None] * pairs
        else:
            whole = sums.between + sums.diagonal[:, :, None] * np.eye(len(bins))
            matrices = np.stack([bins.centred(bins.centred(matrix).T) for matrix in whole])
        factor = (rows - 1) / rows / bins.balance(within_families=False)
        return cls(matrices, factor, 1e-12 * factor * rows * largest)

    def __call__(self, draws: Assignments) -> Floats:
        """(powers, draws)"""
        total = self.matrices.sum(axis=(1, 2), dtype=np.float64)[:, None] / (draws.bins.sizes.sum() - 1)
        within = zip(draws.within(self.matrices), draws.sizes, strict=True)
        return np.asarray(
            (sum(sums / np.maximum(size - 1, 1) for sums, size in within) - total) * self.factor
        )

    @property
    def work(self) -> float:
        return self.matrices.size / 12


@dataclass(frozen=True)
class FeatureStatistic:
    """Each feature's sum of squares between the samples."""

    centred: Floats
    """(features, bins)"""
    totals: Floats | None
    """With few bins: each feature's sum of squares between all of them."""

    @classmethod
    def of(cls, sums: Floats, bins: Bins) -> FeatureStatistic:
        centred = bins.centred(sums).T
        centred[abs(centred).max(axis=1, initial=0) <= 1e-5 * abs(sums).max(axis=0, initial=0)] = 0
        totals = (centred**2 / bins.sizes).sum(axis=1, keepdims=True)
        few = len(bins) < _FEW_BINS < bins.sizes.sum() / 2
        return cls(
            np.ascontiguousarray(centred, np.float32),
            (1.001 * totals + 1e-30).astype(np.float32) if few else None,
        )

    def __call__(self, draws: Assignments, strongest: bool = False) -> Floats:
        squares = draws.between_squares(self.centred, strongest)
        # The share of the total can only reach 1, but Wilks' form of it grows with the evidence.
        return squares if self.totals is None else -np.log1p(-squares / self.totals)

    @property
    def unit(self) -> float:
        """What makes the statistic of a standardised feature about χ²."""
        return 1.0 if self.totals is None else self.centred.shape[1] - 1.0

    @property
    def work(self) -> float:
        return self.centred.size / 25 + 4 * len(self.centred)


def observed_mmd2(sums: BinSums, bins: Bins) -> tuple[float, float]:
    """The statistic of the first kernel, whatever the strata, and its pooled variance within samples."""
    members = (bins.owners == np.arange(len(bins.sample_sizes))[:, None]).astype(np.float64)
    merged = BinSums(members @ sums.between[:1] @ members.T, sums.diagonal[:1] @ members.T)
    each = np.arange(len(members))
    whole = Bins(each, each, each, None, bins.sample_sizes)
    statistic = GramStatistic.of(merged, whole)
    value = float(statistic(Assignments(whole, each[None]))[0, 0])
    own, sizes = merged.diagonal[0], bins.sample_sizes
    variance = (own - (merged.between[0].diagonal() + own) / sizes).sum() / (sizes.sum() - len(sizes))
    return value if abs(value) > statistic.noise[0] else 0.0, max(float(variance), 0.0)
