"""The question whether samples differ."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.sample import Name
from meanmap.engine.features import FeatureMap, Nystrom
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.paging import feature_sums
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference.intervals import Interval, mmd_interval
from meanmap.inference.notes import feature_method, kernel_notes
from meanmap.inference.question import Measurement, Wording
from meanmap.inference.two_sample.columns import ColumnChange, column_changes
from meanmap.inference.two_sample.far import FarStretch
from meanmap.inference.two_sample.measure import estimate, kernel_sums
from meanmap.inference.two_sample.notes import group_notes, near_copy_notes
from meanmap.inference.two_sample.pooled_question import PooledQuestion
from meanmap.inference.two_sample.views import encoder_views, ladder_view
from meanmap.inference.where.compared import Compared
from meanmap.inference.where.overlap import overlap_notes
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import EXACT, Kernel, Points, Use, base_kernels
from meanmap.kernels.custom import Precomputed, stored_points
from meanmap.kernels.periodic import Circular
from meanmap.nulls.adaptive import Panel, View
from meanmap.nulls.curves import CURVE_ROWS, Null, Shrunk
from meanmap.nulls.two_sample import null_scale, two_sample_null
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.rkhs.function import Function
from meanmap.rows.binning import interval_units, make_partition
from meanmap.rows.centring import centred_gram
from meanmap.rows.partition import Partition
from meanmap.rows.rotated import Rotated
from meanmap.rows.structure import Structure
from meanmap.views.encoder import DEFAULT_VIEWS, Encoder
from meanmap.views.space import scale_in_words

_LOCAL_VIEWS = ("leverage", "density", "clusters", "within")
"""These rest on a few rows, or on a row's nearest ones, which in a series or a group are its neighbours."""
_FEW_COLUMNS = 16
_WITNESS_LANDMARKS = 512
_INTERVAL_ROWS, _STRATIFIED_ROWS = 32_768, 2048


@dataclass(frozen=True)
class Comparison(PooledQuestion):
    kernel: Kernel
    search: bool
    """Whether `kernel` is the automatic one, and the test looks through every view."""
    options: Options
    features: FeatureMap | None = None
    encoder: Encoder | None = None
    summed: Mapping[str, Floats] = field(default_factory=dict)
    """The encoder's sums over the bins."""

    wording = Wording("mmd", "MMD²", "differ", "differences")

    def partition(self) -> Partition:
        return make_partition(self.sizes, self.structure, self.options.stream("bins"))

    def measure(self) -> Measurement:
        rows, bins = self.pooled.rows, self.partition()
        kernel = self.kernel.adapt(rows)
        encoder, summed = None, {}
        if self.search and self.options.method == "permutation" and isinstance(kernel, Automatic):
            encoder = Encoder.fit(rows, _sound_views(bins, rows.width), kernel, unseen=False)
        sums = kernel_sums(rows, kernel, encoder.spacing if encoder else None, bins, self.options)
        if encoder:
            summed = encoder.sums(rows, bins.labels, len(bins), bins.weights)
            ladder, doubt = ladder_view(sums.bins, bins, encoder.kernel)
            views = [ladder, *encoder_views(encoder, summed, bins)]
        else:
            form, seen = bins.gram_statistic(sums.bins), (scale_in_words(0), kernel)
            views, doubt = (
                [View(form, np.ones(1), form.noise, lambda _: seen, len(bins), form.work)],
                form.doubt,
            )
        statistic, effect = estimate(sums, rows, bins)
        return Measurement(
            question=replace(self, kernel=kernel, features=sums.features, encoder=encoder, summed=summed),
            kernel=kernel,
            statistic=statistic,
            effect=effect,
            group=bins.group,
            arrange=bins.arrange,
            views=views,
            approximation=feature_method(self.options) if sums.features else None,
            notes=[
                *self.pooled.notes,
                *kernel_notes(self.kernel, rows),
                *sums.notes,
                *group_notes(self.pooled),
            ],
            doubt=doubt,
            bound=(far.pvalue, far.words) if (far := self.far_stretch) else None,
        )

    def curve(self) -> Null:
        total = len(self.pooled.rows)
        rows, sizes = self.subsample(total if self.features is None else CURVE_ROWS)
        null = two_sample_null(self.options.method, self.points(rows), sizes)
        return null if len(rows) == total else Shrunk(null, null_scale(sizes) / null_scale(self.sizes))

    @unlocked_property
    def far_stretch(self) -> FarStretch | None:
        judged = self.search and self.structure.kind == "series"
        return FarStretch.of(self.pooled) if judged else None

    def explanations(self, found: bool) -> list[str]:
        suspect = found and self.search and self.structure.kind == "independent"
        near = near_copy_notes(self.pooled, self.kernel) if suspect else []
        return [*overlap_notes(self.compared()), *near]

    def compared(self) -> Compared:
        pooled = self.pooled
        return Compared(
            rows=pooled.rows,
            table=pooled.table,
            labels=self.labels,
            sizes=self.sizes,
            origins=pooled.origins,
            structure=self.structure,
            weights=self.structure.weights,
            kernel=self.kernel,
            encoder=self.encoder,
            options=self.options,
            test_means=self._test_means,
        )

    def _test_means(self, rows: Ints, values: Floats) -> Floats:
        sizes = np.bincount(self.pooled.owners[rows]).tolist()
        bins = make_partition(sizes, self.structure.take(rows), self.options.stream("means"))
        weighted = values if bins.weights is None else values * bins.weights[:, None]
        form = bins.feature_statistic(
            np.stack([np.bincount(bins.labels, each) for each in weighted.T], axis=1)
        )
        ones = np.ones(values.shape[1])
        view: View[Any] = View(form, ones, 1e-9, lambda _: ("", None), len(bins), form.work)
        panel = Panel([view], bins.arrange, bins.group, self.options)
        return panel.adjusted_pvalues(np.arange(len(ones)), ones, len(ones))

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
        encoded = (self.encoder, self.summed) if self.encoder else None
        periods = {name: float(kernel.period) for kernel, read in circular for name in read.names}
        with using_workers(self.options.workers):
            changes = column_changes(
                rows, self.sizes, self.partition(), self.options, periods, self.structure, encoded
            )
        if (far := self.far_stretch) and far.name in changes and far.pvalue < changes[far.name].pvalue:
            changes[far.name] = replace(changes[far.name], pvalue=far.pvalue)
            return dict(sorted(changes.items(), key=lambda each: each[1].pvalue))
        return changes

    def witness(self, kernel: Kernel) -> Function:
        """The first sample's mean embedding less that of the others, within strata, scaled to unit norm."""
        table, first = self.pooled.table, self.pooled.owners == 0
        kernel = kernel.adapt(self.pooled.rows)
        with using_workers(self.options.workers):
            if self.features is None:
                difference = Function(kernel, table.on_host(), _contrast(first, self.structure))
            else:
                nystrom = Nystrom.of(kernel, table, max(self.options.rank or 0, _WITNESS_LANDMARKS))
                bins = self.partition()
                tiles = partial(nystrom.tiles, use=EXACT)
                sums = feature_sums(
                    tiles, table, bins.labels, len(bins), 2 * len(nystrom.landmarks), weights=bins.weights
                )[0]
                gap = bins.centred(sums)[bins.owners == 0].sum(axis=0)
                difference = Function(kernel, nystrom.landmarks, nystrom.mixing @ (gap @ nystrom.mixing))
            return difference / (difference.norm() or 1.0)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        structure = self.pooled.structure
        most = _STRATIFIED_ROWS if structure.strata is not None else _INTERVAL_ROWS
        chosen, sizes = self.subsample(
            len(self.pooled.rows) if self.features is None and structure.strata is None else most
        )
        if structure.weights is not None:
            raise InputError(
                "A weighted test has no confidence interval. The gate gives bounds with weights."
            )
        structure = structure.take(chosen)
        with using_workers(self.options.workers):
            points = self.points(chosen)
            if structure.strata is not None:
                points = stored_points(
                    centred_gram(points, structure.strata, keep=self.pooled.owners[chosen])
                )
            return mmd_interval(
                points,
                sizes,
                interval_units(sizes, structure),
                statistic,
                effect,
                level,
                total=self.pooled.sizes,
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


def _sound_views(bins: Partition, width: int) -> list[str]:
    """The views whose features the null of `bins` holds for."""
    unsound = [] if bins.exact else [*_LOCAL_VIEWS]
    if isinstance(bins, Rotated):
        # Whitening spreads one slow column so thinly over many features that none shows its memory.
        unsound += ["smooth", "linear"] if width > _FEW_COLUMNS else ["smooth"]
    return [name for name in DEFAULT_VIEWS if name not in unsound]


def _contrast(first: Ints, structure: Structure) -> Floats:
    strata = np.zeros(len(first), np.intp) if structure.strata is None else structure.strata
    masses = np.ones(len(first)) if structure.weights is None else structure.weights
    weights = masses * (first - (np.bincount(strata, first * masses) / np.bincount(strata, masses))[strata])
    return np.asarray(weights / max(weights[first].sum(), 1e-300))
