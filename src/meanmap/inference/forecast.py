"""The power of the one-kernel permutation test at any number of rows, from the kernel on pilot data."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.engine.moments import Invariants, invariants
from meanmap.inference.expansions import Centred, Difference, hsic_expansion, hsic_sums
from meanmap.inference.variance import Cells, Spread
from meanmap.kernels.base import Points
from meanmap.nulls.cumulants import Cumulants, permutation_cumulants
from meanmap.nulls.curves import pearson
from meanmap.nulls.two_sample import label_invariants


@dataclass(frozen=True)
class Forecast:
    """The unbiased statistic's law under the alternative that the pilot shows, and under permutation."""

    estimate: float
    pilot: Spread
    """How the pilot's own estimate varies."""
    rows: int
    spread: Spread
    """How an estimate varies with `rows` rows a sample."""
    kernels: tuple[Invariants, ...]
    """One for the pooled samples, or one for each variable."""
    bonus: float = 0.0
    """The covariance of the centred diagonals. The test ranks the biased HSIC, which gains this over n."""

    @classmethod
    def of_mmd(cls, points: Points, sizes: tuple[int, int]) -> Forecast:
        difference, rows = Difference.of(points, Cells.of(sizes, None), sizes), min(sizes)
        expansion = difference.expansion()
        # The planned test pools equally many rows of each sample.
        balanced = points[np.append(evenly(sizes[0], rows), sizes[0] + evenly(sizes[1], rows))]
        estimate, spread = (
            difference.estimates(independent=False)[0],
            expansion.spread(np.divide(sizes, rows)),
        )
        return cls(estimate, expansion.spread(), rows, spread, (invariants(balanced),))

    @classmethod
    def of_hsic(cls, k: Points, l: Points) -> Forecast:
        cells, kernels = Cells.of((len(k),), None), (invariants(k), invariants(l))
        x, y = (Centred.of(points, cells, independent=True) for points in (k, l))
        estimate, between = hsic_sums(x, y, cells, independent=True)
        spread = hsic_expansion(cells, estimate, between).spread()
        bonus = float(np.cov(x.points.diagonal(), y.points.diagonal())[0, 1])
        return cls(estimate, spread, len(k), spread, kernels, bonus)

    def power(self, n: int, value: float, alpha: float) -> float:
        """With n ≥ 4 rows a sample, if the population's statistic is `value`."""
        few = min(n, 100)
        arrangements = math.comb(2 * few, few) / 2 if len(self.kernels) == 1 else math.factorial(few)
        if arrangements * alpha < 1:
            return 0.0
        threshold = pearson(self._null(n)).threshold(alpha) - self.bonus / n
        error = self.spread.resized(self.rows, n).at(value)
        return float(pearson(error).tail(threshold - value) if error.spread else value > threshold)

    def _null(self, n: int) -> Cumulants:
        if len(self.kernels) == 1:
            return permutation_cumulants(_resized(self.kernels[0], 2 * n), label_invariants((n, n)))
        return permutation_cumulants(*(_resized(each, n) for each in self.kernels)).times(1 / (n * (n - 3)))


def _resized(pilot: Invariants, n: int) -> Invariants:
    """What the U-centred sums would be over n rows. Each counts the pairs or triples that centring leaves."""
    pairs = n * (n - 3) / (pilot.rows * (pilot.rows - 3))
    triples = pairs * max(n - 6, 1) / max(pilot.rows - 6, 1)
    return Invariants(n, 0.0, pilot.squares * pairs, pilot.cubes * pairs, pilot.triangles * triples)
