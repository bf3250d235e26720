"""The question whether two variables are independent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

from meanmap.data.sample import Name, Sample
from meanmap.engine.features import FeatureMap
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference.independence.columns import ColumnLink, column_links
from meanmap.inference.independence.components import Components
from meanmap.inference.independence.dependence import Dependence
from meanmap.inference.independence.features import Features, Related
from meanmap.inference.independence.layout import Layout, draws_of, layout_of
from meanmap.inference.independence.measure import RANK, Hsic, lowered, measure_hsic
from meanmap.inference.independence.products import Bins
from meanmap.inference.independence.statistics import BlockStatistic
from meanmap.inference.independence.strata import WithinStrata
from meanmap.inference.independence.views import column_views, ladder_view, lone_view, whole_views
from meanmap.inference.intervals import Interval, hsic_interval
from meanmap.inference.notes import feature_method, feature_notes
from meanmap.inference.question import Measurement
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.kernels.custom import Precomputed
from meanmap.nulls.adaptive import View
from meanmap.nulls.curves import CURVE_ROWS, Null, Shrunk
from meanmap.nulls.independence import independence_null
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rkhs.covariance import cross_covariance
from meanmap.rkhs.operator import Operator
from meanmap.rows.binning import interval_units
from meanmap.rows.blocks import MOST_BLOCKS, Blocks
from meanmap.rows.trend import is_clock, trend_pvalues

SINGLE_ROWS = 64
"""With one full kernel, so few rows are shuffled one by one."""
_MOST_RUNGS, _COMPONENTS = 5, 32
_LADDER_PAIRS = 2**24
"""Each rung costs a pass over all pairs of rows."""
_INTERVAL_ROWS = 16_384


@dataclass(frozen=True)
class Pairing(Dependence):
    maps: tuple[FeatureMap, ...] | None = None
    """The features that stood for the kernels, if any did."""
    unbiased: float = 0.0
    """The unbiased HSIC, on which intervals centre."""

    @property
    def variables(self) -> tuple[Sample, ...]:
        """The search describes what it tests. A named kernel's statistic is of the data as given."""
        return self.paired.steady if self.search else self.paired.variables

    @property
    def tables(self) -> tuple[Sample, ...]:
        return self.variables if self.search else self.paired.tables

    def layout(self, single_rows: int = MOST_BLOCKS) -> Layout:
        return layout_of(self.variables, self.structure, single_rows)

    def measure(self) -> Measurement:
        options, fitted = self.options, replace(self, kernels=self.adapted(self.variables))
        one_full_kernel = options.approximation in (None, "auto") and not self.searching
        layout = self.layout(SINGLE_ROWS if one_full_kernel else MOST_BLOCKS)
        blocks = layout if isinstance(layout, Blocks) and options.method == "permutation" else None
        related = fitted._related(fitted.kernels, layout) if self.searching else None
        fitted, hsic = fitted.estimated(
            blocks, _rungs(related, len(self.paired)) if related and blocks else 1
        )
        views: list[View[Any]] = []
        doubt, scale = None, 1.0
        if related:
            if blocks and isinstance(hsic.form, BlockStatistic):
                views = [ladder_view(hsic.form, fitted.kernels)]
            views += [*whole_views(related), *(each.searched() for each in column_views(related))]
            doubt = related.smooth.doubt
        elif isinstance(layout, Bins):
            norms = layout.norms(self.binned_products(layout, _COMPONENTS)[0])
            views = [lone_view(norms, norms.noise, len(layout), norms.work, fitted.kernels)]
            doubt, scale = norms.doubt, layout.scale_to(hsic.biased, norms)
        elif hsic.form:
            views = [lone_view(hsic.form, hsic.form.noise, len(layout), hsic.form.work, fitted.kernels)]
        group, arrange = draws_of(layout)
        return Measurement(
            question=fitted,
            kernel=fitted.kernels,
            statistic=hsic.biased,
            effect=hsic.effect,
            group=group,
            arrange=arrange,
            views=views,
            approximation=feature_method(options) if fitted.maps else None,
            notes=[
                *self.notes(bool(self.paired.drifting)),
                *(feature_notes(options, options.rank or RANK) if fitted.maps else []),
            ],
            doubt=doubt,
            given=self.given,
            scale=scale,
            bound=self.trend(),
        )

    def estimated(self, blocks: Blocks | None, rungs: int = 1) -> tuple[Pairing, Hsic]:
        """HSIC under the adapted kernels, within strata if there are any, and the question that knows it."""
        hsic = measure_hsic(self.variables, self.kernels, self.options, blocks, rungs, self.searching)
        fitted = replace(self, maps=hsic.maps)
        if self.structure.strata is not None:
            hsic = WithinStrata.of(fitted._points, self.layout(), self.structure).estimates(hsic, blocks)
        return replace(fitted, unbiased=hsic.unbiased), hsic

    def binned_products(self, bins: Bins, most: int) -> tuple[Floats, tuple[int, ...]]:
        """(bins, products) of each kernel's leading components, without drift; and how many each has."""
        steady, rank = self.paired.steady, self.options.rank or RANK
        pairs = zip(self.adapted(steady), steady, strict=True)
        maps = [Components.fit(kernel, variable, self.options, rank, most)[0] for kernel, variable in pairs]
        (sums,) = bins.centred_sums(partial(lowered, maps, (0.0, 0.0)), steady, 80 * rank + most**2)
        shown = bins.centring_share * sums.shown_variance
        return bins.corrected(sums.products, shown), shown.shape

    def trend(self) -> tuple[float, str] | None:
        """Against a clock, a trend would pass for a long memory of the products, so it is judged apart."""
        if self.structure.kind != "series" or self.structure.strata is not None or self.paired.drifting:
            return None
        for clock, other in permutations(self.paired.variables):
            if is_clock(clock, self.structure):
                pvalues = trend_pvalues(other, self.structure)
                # Half of the level is left to the draws.
                return min(2 * len(pvalues) * float(pvalues.min()), 1), f"a trend of {other.label}"
        return None

    def _related(self, kernels: Sequence[Kernel], layout: Layout) -> Related:
        steady, broad = self.paired.steady, isinstance(layout, Bins)
        x, y = (Features.of(each, kernel, broad=broad) for each, kernel in zip(steady, kernels, strict=True))
        return Related.of(x, y, steady, layout, self.structure.strata)

    def curve(self) -> Null:
        count = len(self.paired)
        rows = self.some_rows(count if self.maps is None else CURVE_ROWS)
        null = independence_null(self.options.method, *self._points(rows))
        return null if len(rows) == count else Shrunk(null, count / len(rows))

    def columns(self) -> Mapping[Name, ColumnLink]:
        steady = self.paired.steady
        if any(
            isinstance(k, Precomputed) or (not isinstance(k, Automatic) and "object" in v.kinds.values())
            for k, v in zip(self.kernels, steady, strict=True)
        ):
            return {}
        try:
            kernels = self.kernels if self.search else [Automatic().adapt(each) for each in steady]
        except InputError:  # strings that a named kernel looks inside are no categories
            return {}
        with using_workers(self.options.workers):
            layout = self.layout()
            return column_links(steady, self._related(kernels, layout), layout, self.options)

    def witness(self, kernel: Sequence[Kernel]) -> Operator:
        """The cross-covariance operator, scaled to unit norm."""
        x, y = self.tables
        with using_workers(self.options.workers):
            covariance = cross_covariance(x, y, kernel, approximation="nystrom" if self.maps else None)
            return covariance / (covariance.norm() or 1.0)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        count = len(self.paired)
        with using_workers(self.options.workers):
            if self.structure.strata is not None:
                within = WithinStrata.of(self._points, self.layout(), self.structure)
                return within.intervals(self.unbiased, effect, level)
            rows = self.some_rows(count if self.maps is None else _INTERVAL_ROWS)
            (k, l), units = self._points(rows), interval_units([len(rows)], self.structure.take(rows))
            return hsic_interval(k, l, units, self.unbiased, effect, level, total=count)

    def _points(self, rows: Ints) -> list[Points]:
        """These rows as the statistic sees them."""
        samples = [variable.take(rows) for variable in self.variables]
        if self.maps is not None:
            return [MappedPoints(each, own.on_host()) for each, own in zip(self.maps, samples, strict=True)]
        use = Use(contrast=True, ranking=True)
        return [kernel.points(own, use) for kernel, own in zip(self.kernels, samples, strict=True)]


def _rungs(related: Related, count: int) -> int:
    """The ladder goes down to the distance between near neighbours, as far as that is cheap."""
    sides = related.x, related.y
    rungs = min(_MOST_RUNGS, 1 + max(each.encoder.spacing.rung(count, 1) for each in sides))
    return min(rungs, max(_LADDER_PAIRS // count**2, 1))
