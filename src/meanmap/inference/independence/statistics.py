"""The dependence statistics of every draw, as look-ups in sums over blocks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from meanmap.engine.blocks import BlockSums
from meanmap.inference.formulas import hsic_biased
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Floats, Ints, to_numpy, widen
from meanmap.rows.blocks import Blocks

TIE = 1e-11
"""Statistics that differ by this share of the product of the kernels' sizes are equal."""


class Matchings:
    """The block of y that meets each block of x, in each of some draws."""

    def __init__(self, partners: Ints) -> None:
        self.partners = partners
        self.count = partners.shape[1]

    @cached_property
    def meetings(self) -> Ints:
        """(draws, blocks): a·g + c, for x's block a and y's block c."""
        return np.asarray(self.partners + self.count * np.arange(self.count))

    @cached_property
    def mask(self) -> Any:
        """(draws, g²), sparse: 1 for each meeting."""
        from scipy.sparse import csr_array

        starts = np.arange(len(self.partners) + 1) * self.count
        entries = np.ones(self.partners.size, np.float32), self.meetings.ravel(), starts
        return csr_array(entries, shape=(len(self.partners), self.count**2))


@dataclass(frozen=True)
class BlockStatistic:
    """The biased HSIC of each pair of kernels: a constant, a term for each meeting, and one for each two."""

    constant: Floats
    """(kernels,)"""
    single: Floats
    """(g², kernels)"""
    double: Floats
    """(g⁴, kernels)"""
    noise: Floats

    @classmethod
    def of(cls, sums: BlockSums, blocks: Blocks, count: int) -> BlockStatistic:
        """`count` is the number of rows that the statistic is a mean over."""
        g, kernels = len(blocks), len(sums.moving)
        moving = sums.moving.reshape(kernels, g, g, g, g)
        constant, single = np.zeros(kernels), np.zeros((kernels, g, g))
        if blocks.centred:
            # Centring both indices of K centres L too, whichever blocks of a class meet.
            moving = np.einsum("ai,bj,kijcd->kabcd", blocks.centring, blocks.centring, moving, optimize=True)
        else:
            k, l = sums.rows
            met = k[:, blocks.rows] @ l[:, blocks.rows].swapaxes(1, 2)
            fixed = np.einsum("ki,ki->k", k, l) - met.trace(axis1=1, axis2=2)
            constant = hsic_biased(sums.fixed, fixed, k.sum(axis=1), l.sum(axis=1), count)
            single = hsic_biased(2 * sums.mixed, met, 0, 0, count)
        noise = TIE * np.sqrt(sums.squares).prod(axis=0) / count**2
        double = moving.swapaxes(2, 3).reshape(kernels, g * g, g * g) / count**2
        return cls.of_meetings(constant, single.reshape(kernels, -1), double, noise)

    @classmethod
    def of_meetings(
        cls,
        constant: Floats,
        single: Floats,
        double: Floats,
        noise: Floats,
    ) -> BlockStatistic:
        """From (kernels, g²) and symmetric (kernels, g², g²) terms."""
        single = single + double.diagonal(axis1=1, axis2=2)
        return cls(
            constant,
            single.T.copy(),
            np.multiply(double.reshape(len(double), -1).T, 2, order="C"),
            noise,
        )

    def __call__(self, draws: Matchings) -> Floats:
        """(kernels, draws)"""
        meetings = np.ascontiguousarray(draws.meetings.T)
        total = self.constant + self.single.take(meetings, axis=0).sum(axis=0)
        for first in range(draws.count - 1):
            total += self.double.take(meetings[first] * draws.count**2 + meetings[first + 1 :], axis=0).sum(
                axis=0
            )
        return np.asarray(total.T)

    @property
    def work(self) -> float:
        return float(len(self.single) * (3 + self.single.shape[1]))


@dataclass(frozen=True)
class RowStatistic:
    """The biased HSIC when every row is a block, from the two centred Gram matrices."""

    k: Floats
    l: Floats

    @classmethod
    def of(cls, k: Points, l: Points) -> RowStatistic:
        grams = [to_numpy(widen(points.gram(points))) for points in (k, l)]
        return cls(*(double_centred(gram) for gram in grams))

    @property
    def noise(self) -> Floats:
        return np.array([TIE * np.linalg.norm(self.k) * np.linalg.norm(self.l) / self.k.size])

    def __call__(self, draws: Matchings) -> Floats:
        partners, count = np.ascontiguousarray(draws.partners.T), draws.count
        total = self.k.diagonal() @ self.l.diagonal()[partners]
        for row in range(count - 1):
            total += 2 * self.k[row, row + 1 :] @ self.l.take(partners[row] * count + partners[row + 1 :])
        return np.asarray(total[None] / count**2)

    @property
    def work(self) -> float:
        return 3.0 * self.k.size


def double_centred(gram: Floats) -> Floats:
    rows = gram - gram.mean(axis=0)
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
