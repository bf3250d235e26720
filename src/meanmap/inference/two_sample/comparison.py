"""A two-sample test's data and decisions, and the parts of its result that are computed on demand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from meanmap.data.sample import Name
from meanmap.engine.features import FeatureMap, Nystrom
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.paging import feature_sums
from meanmap.engine.threads import using_workers
from meanmap.inference.intervals import Interval, mmd_interval
from meanmap.inference.question import Wording
from meanmap.inference.two_sample.columns import ColumnChange, column_changes
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import EXACT, Kernel, Points, Use, base_kernels
from meanmap.kernels.custom import Precomputed, stored_points
from meanmap.kernels.periodic import Circular
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rkhs.function import Function
from meanmap.rows.bins import Bins, make_bins
from meanmap.rows.centring import centred_gram

_WITNESS_LANDMARKS = 512
_INTERVAL_ROWS, _STRATIFIED_ROWS = 32_768, 2048


@dataclass(frozen=True)
class Comparison:
    pooled: Pooled
    kernel: Kernel
    features: FeatureMap | None
    options: Options
    workers: int

    wording = Wording("mmd", "MMD²", "differ", "differences")

    def bins(self) -> Bins:
        return make_bins(self.pooled.owners, self.pooled.structure, self.options.stream("bins"))

    def columns(self) -> Mapping[Name, ColumnChange]:
        rows = self.pooled.rows
        # Strings and graphs under a kernel of their own are not categories.
        whole = [rows.names[j] for j in rows.levels if rows.kind(j) == "object" or rows.width == 1]
        if isinstance(self.kernel, Precomputed) or (
            whole and not isinstance(self.kernel, Automatic) and rows.width == len(whole)
        ):
            return {}
        circular = [
            (k, read) for k, read in base_kernels(self.kernel, self.pooled.table) if isinstance(k, Circular)
        ]
        periods = {name: float(kernel.period) for kernel, read in circular for name in read.names}
        with using_workers(self.workers):
            return column_changes(rows, self.bins(), self.options, periods)

    def witness(self, kernel: Kernel) -> Function:
        """The first sample's mean embedding less that of the others, within strata, scaled to unit norm."""
        table, first = self.pooled.table, self.pooled.owners == 0
        kernel = kernel.adapt(self.pooled.rows)
        with using_workers(self.workers):
            if self.features is None:
                difference = Function(kernel, table.on_host(), _contrast(first, self.pooled.structure.strata))
            else:
                nystrom = Nystrom.of(kernel, table, max(self.options.rank or 0, _WITNESS_LANDMARKS))
                bins = self.bins()
                tiles = partial(nystrom.tiles, use=EXACT)
                sums = feature_sums(tiles, table, bins.labels, len(bins), 2 * len(nystrom.landmarks))[0]
                gap = bins.centred(sums)[bins.owners == 0].sum(axis=0)
                difference = Function(kernel, nystrom.landmarks, nystrom.mixing @ (gap @ nystrom.mixing))
            return difference / (difference.norm() or 1.0)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        structure = self.pooled.structure
        most = _STRATIFIED_ROWS if structure.strata is not None else _INTERVAL_ROWS
        chosen, sizes = self.subsample(
            len(self.pooled.rows) if self.features is None and structure.strata is None else most
        )
        structure = structure.take(chosen)
        with using_workers(self.workers):
            points = self.points(chosen)
            if structure.strata is not None:
                points = stored_points(
                    centred_gram(points, structure.strata, keep=self.pooled.owners[chosen])
                )
            return mmd_interval(
                points, sizes, structure.units, statistic, effect, level, total=self.pooled.sizes
            )

    def subsample(self, most: int) -> tuple[Ints, tuple[int, ...]]:
        """About `most` rows, drawn from the samples in proportion, and how many of each."""
        rng, sizes = self.options.stream("subsample"), self.pooled.sizes
        counts = tuple(min(size, max(most * size // sum(sizes), 256)) for size in sizes)
        starts = np.cumsum([0, *sizes])
        drawn = zip(starts, sizes, counts, strict=False)
        return np.concat(
            [start + np.sort(rng.choice(size, count, replace=False)) for start, size, count in drawn]
        ), counts

    def points(self, rows: Ints) -> Points:
        """These rows as the statistic sees them."""
        sample = self.pooled.rows.take(rows)
        if self.features is not None:
            return MappedPoints(self.features, sample.on_host())
        return self.kernel.points(sample, Use(contrast=True, ranking=True))


def _contrast(first: Ints, strata: Ints | None) -> Floats:
    strata = np.zeros(len(first), np.intp) if strata is None else strata
    weights = first - (np.bincount(strata, first) / np.bincount(strata))[strata]
    return np.asarray(weights / max(weights[first].sum(), 1e-300))
