"""MMD², HSIC and their effects as sums over independent pieces."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from meanmap.engine.centred import ShiftedPoints, row_sums, u_centred
from meanmap.engine.pieces import product_sums
from meanmap.engine.sums import bin_sums
from meanmap.inference.variance import Cells, Expansion
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Floats


def pairwise_contrast(sizes: tuple[int, ...] | Floats) -> Floats:
    """C for which Σ Cₐᵦ⟨μₐ, μᵦ⟩ is the mean of the pairwise MMD², weighted by the products of the sizes."""
    shares = np.array(sizes) / sum(sizes)
    return np.asarray((np.diag(shares) - np.outer(shares, shares)) * 2 / (1 - shares @ shares))


@dataclass(frozen=True)
class Difference:
    """The MMD² between samples, and the variance within them that its effect is measured in."""

    cells: Cells
    between: Floats
    own: Floats
    sizes: tuple[int, ...]
    """The sizes by which the samples are weighted."""

    @classmethod
    def of(cls, points: Points, cells: Cells, sizes: tuple[int, ...]) -> Difference:
        sums = bin_sums(points[cells.order], cells.edges)
        return cls(cells, sums.between[0], sums.diagonal[0], sizes)

    def estimates(self, *, independent: bool) -> tuple[float, float]:
        """The MMD² and the variance: from independent pairs of rows alone, or from all pairs."""
        members = self.cells.members
        counts = self.cells.rows @ members
        overall = members.T @ self.between @ members / (np.outer(counts, counts) - np.diag(counts))
        means = self.cells.means(self.between) if independent else overall
        variance = self._pooling @ (self.own @ members / counts - means.diagonal())
        return float(np.vdot(pairwise_contrast(self.sizes), means)), float(variance)

    def expansion(self, ratio: float = 0.0) -> Expansion:
        """That of MMD² − ratio·variance, which is how their quotient varies when it is `ratio`."""
        rows, members, sample = self.cells.rows, self.cells.members, self.cells.sample
        counts, weights = rows @ members, ratio * self._pooling
        own = (self.own - rows * (self.own @ members / counts)[sample]) / (counts[sample] - rows)
        contrast = pairwise_contrast(self.sizes) + np.diag(weights)
        value = self.estimates(independent=True)[0]
        return Expansion.of(self.cells, value, self.between, contrast, -weights[sample] * own)

    @property
    def _pooling(self) -> Floats:
        return np.asarray((np.array(self.sizes) - 1.0) / (sum(self.sizes) - len(self.sizes)))


@dataclass(frozen=True)
class Centred:
    """One variable's kernel in the order of some cells, centred on the pairs that are independent."""

    points: ShiftedPoints
    overlap: float
    """How many pairs of rows are as one: the number of rows if they are independent, and more if not."""

    @classmethod
    def of(cls, points: Points, cells: Cells, *, independent: bool) -> Centred:
        points, n = points[cells.order], len(points)
        if independent:
            return cls(u_centred(points), n)
        runs = [slice(*ends) for ends in pairwise(cells.edges.tolist())]
        inside = np.concat([row_sums(points[run], np.ones(run.stop - run.start))[0] for run in runs])
        outside = row_sums(points, np.ones(n))[0] - inside
        shifts = _additive_fit(outside, cells)
        centred = ShiftedPoints(points, shifts)
        trace = centred.diagonal().sum()
        shared = inside.sum() - 2 * shifts @ np.repeat(cells.rows - 1, np.diff(cells.edges))
        overlap = n * (1 + shared / trace) if trace > 0 else n
        return cls(centred, float(np.clip(overlap, n, cells.rows @ cells.rows)))


def _additive_fit(sums: Floats, cells: Cells) -> Floats:
    """The a for which a[i] + a[j] has these row sums over the pairs in different cells."""
    n, rows, counts = len(sums), cells.rows, np.diff(cells.edges)
    system = np.diag(n - 2 * rows) + rows[:, None]
    totals = np.linalg.solve(system, np.add.reduceat(sums, cells.edges[:-1]))
    return np.asarray((sums - np.repeat(totals.sum() - totals, counts)) / np.repeat(n - rows, counts))


def hsic_sums(k: Centred, l: Centred, cells: Cells, *, independent: bool) -> tuple[float, Floats]:
    """The unbiased HSIC, and sums between cells whose mean over independent pairs estimates it."""
    between, n = product_sums(k.points, l.points, cells.edges), len(k.points)
    pairs = n * (n - 1) if independent else float(cells.pairs[0, 0])
    # Centring uses up two pairs for each that overlaps, which turns n(n − 1) into n(n − 3).
    between *= pairs / max(pairs - 2 * np.sqrt(k.overlap * l.overlap), pairs / 3)
    return float(np.sum(between if independent else between * cells.apart)) / pairs, between


def hsic_expansion(cells: Cells, value: float, between: Floats) -> Expansion:
    """HSIC is the squared norm of one sample's mean, under the product of the centred kernels."""
    return Expansion.of(cells, value, between, np.ones((1, 1)))
