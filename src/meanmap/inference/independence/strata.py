"""The size of the dependence that is left when each stratum's mean is taken out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from meanmap.inference.independence.layout import Layout
from meanmap.inference.independence.measure import Hsic, share
from meanmap.inference.independence.statistics import Matchings
from meanmap.inference.intervals import LEAST_PIECES, Interval, hsic_interval
from meanmap.kernels.base import Points
from meanmap.kernels.custom import stored_points
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.binning import interval_units
from meanmap.rows.blocks import Blocks
from meanmap.rows.centring import centred_gram
from meanmap.rows.labels import dense, places_within
from meanmap.rows.structure import Structure

_ROWS, _RUN = 1024, 32


@dataclass(frozen=True)
class WithinStrata:
    """Both kernels on some of the rows, centred within strata."""

    k: Floats
    l: Floats
    pieces: Ints
    """Rows of different pieces are about independent."""
    total: int

    @classmethod
    def of(cls, points: Callable[[Ints], list[Points]], layout: Layout, structure: Structure) -> WithinStrata:
        assert structure.strata is not None
        total, rng = len(structure.strata), np.random.default_rng(0)
        if isinstance(layout, Blocks):
            rows, sets = layout.used()
            pieces = sets
        else:
            rows = rng.permutation(total)
            units = interval_units([total], structure)
            assert units is not None
            sets, pieces = structure.strata[rows], units[rows]
        if not len(rows):
            return cls(np.zeros((0, 0)), np.zeros((0, 0)), rows, total)
        # Rows are drawn in runs from one set, since a lone row is its own mean.
        runs = dense(sets * len(rows) + places_within(sets) // _RUN)
        drawn = rng.permutation(runs.max() + 1)[runs]
        chosen = drawn <= np.sort(drawn)[:_ROWS][-1]
        k, l = (centred_gram(each, sets[chosen]) for each in points(rows[chosen]))
        return cls(k, l, dense(pieces[chosen]), total)

    def estimates(self, hsic: Hsic, blocks: Blocks | None) -> Hsic:
        apart = self.pieces[:, None] != self.pieces
        k, l = self.k[apart], self.l[apart]
        unbiased = float(k @ l) / max(len(k), 1)
        if blocks and hsic.form is not None:
            biased = float(hsic.form(Matchings(blocks.shuffles.given))[0, 0])
        else:  # the bias falls with the rows
            biased = unbiased + (float(np.mean(self.k * self.l)) - unbiased) * len(self.k) / self.total
        effect = share(float(k @ l), float(np.linalg.norm(k) * np.linalg.norm(l)))
        return replace(hsic, biased=max(biased, 0), unbiased=unbiased, effect=effect)

    def intervals(self, unbiased: float, effect: float, level: float) -> tuple[Interval, Interval]:
        if len(set(self.pieces)) < LEAST_PIECES:
            return Interval(0.0, np.inf), Interval(0.0, 1.0)
        k, l = stored_points(self.k), stored_points(self.l)
        return hsic_interval(k, l, self.pieces, unbiased, effect, level, total=self.total)
