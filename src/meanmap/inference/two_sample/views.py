"""The views of the adaptive two-sample test, and what each is worth beforehand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.paging import feature_sums
from meanmap.engine.sums import BinSums
from meanmap.inference.two_sample.statistics import Assignments, FeatureStatistic, GramStatistic
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Use
from meanmap.nulls.adaptive import View, log_sum_exp, reduce_runs, shared_weight
from meanmap.primitives.arrays import Floats
from meanmap.rows.bins import Bins
from meanmap.views.columns import ASPECT_WEIGHTS, ASPECTS, ColumnFeatures
from meanmap.views.geometry import Geometry, Spacing, at_rung, scale_in_words
from meanmap.views.kernels import FeatureKernel, on_columns
from meanmap.views.pairs import Correlations
from meanmap.views.ranks import CENTRE, SHAPE, SPREAD

SampleView: TypeAlias = View[Assignments]

WEIGHTS = {
    "ladder": 0.17,
    "columns": 0.17,
    "smooth": 0.14,
    "density": 0.13,
    "clusters": 0.13,
    "linear": 0.1,
    "pairs": 0.08,
    "all": 0.08,
    "one sample": 0.3,
}
_SMOOTH = 64
_NOISE = 1e-7
"""Sums of squares of standardised features are near 1."""


def ladder_view(sums: BinSums, bins: Bins, kernel: Automatic) -> SampleView:
    """A difference of any kind, at some scale. A long ladder, as in few dimensions, is worth more.

    Its widest rungs then count less, as other views see what they see.
    """
    rungs = len(sums.between)
    statistic = GramStatistic.of(sums, bins)
    return View(
        statistic,
        shared_weight(
            WEIGHTS["ladder"] * max(1, rungs / 5), np.minimum(np.arange(rungs) + 1, 5 if rungs > 6 else 1)
        ),
        statistic.noise,
        lambda rung: (scale_in_words(rung), at_rung(kernel, rung)),
        len(bins),
        statistic.work,
    )


def column_view(sums: Floats, bins: Bins, features: ColumnFeatures, pooled: Sample) -> SampleView:
    """A change in one column of many, whatever its outliers."""
    starts = features.members

    def describe(member: int) -> tuple[str, Any]:
        column, aspect = features.column[starts[member]], features.aspect[starts[member]]
        return f"the {ASPECTS[aspect]} of column {pooled.names[column]!r}", on_columns(pooled, [column])

    weights = shared_weight(WEIGHTS["columns"], ASPECT_WEIGHTS[features.aspect[starts]])
    return _view(sums, bins, lambda squares: reduce_runs(np.add, squares, starts), weights, describe)


def feature_views(pooled: Sample, kernel: Automatic, spacing: Spacing, bins: Bins) -> list[SampleView]:
    """Every view but the ladder, from one linear pass."""
    columns = ColumnFeatures.of(pooled)
    landmarks = 512 if len(pooled) < 100_000 else 256
    geometry = Geometry.of(kernel, pooled, spacing, _SMOOTH, landmarks, clusters=True)
    pairs = Correlations.of(columns, pooled)
    widths = [len(columns.column), len(pairs.left)]
    features, row_work = _RowFeatures(columns, geometry, pairs), geometry.row_work + 10 * sum(widths)
    sums = feature_sums(features, pooled, bins.labels, len(bins), row_work)[0]
    linear_width = geometry.linear_width
    widths += [2 * len(geometry.density.table), linear_width, len(geometry.survey.landmarks)]
    of_columns, of_pairs, density, linear, nearest, smooth = np.split(sums, np.cumsum(widths), axis=1)
    views = [_density_view(density, bins, geometry), _cluster_view(nearest, bins, geometry)]
    if of_columns.size:
        views.append(column_view(of_columns, bins, columns, pooled))
        if len(bins.sample_sizes) > 3:
            views.append(_odd_sample_view(of_columns, bins, columns, pooled))
    if smooth.size:
        views.append(_smooth_view(smooth, bins, geometry))
    if linear_width > 1:
        described = "a weighted sum of the columns", FeatureKernel(geometry, "linear", 0, linear_width)
        views.append(
            _view(linear, bins, _total, np.array([_worth("linear", linear_width)]), lambda _: described)
        )
    if of_pairs.size:
        views += [
            _pair_view(of_pairs, bins, pairs, columns, pooled),
            _all_columns_view(of_columns, bins, columns, geometry),
        ]
    return views


def _view(
    sums: Floats,
    bins: Bins,
    combine: Callable[[Floats], Floats],
    weights: Floats,
    describe: Callable[[int], tuple[str, Any]],
) -> SampleView:
    statistic = FeatureStatistic.of(sums, bins)
    return View(
        lambda draws: combine(statistic(draws)), weights, _NOISE, describe, sums.shape[1], statistic.work
    )


def _worth(view: str, covered: int) -> float:
    """A view of very few columns or pairs adds little to the others."""
    return WEIGHTS[view] * min(1, covered / 6)


def _total(squares: Floats) -> Floats:
    return np.asarray(squares.sum(axis=0, keepdims=True))


def _odd_sample_view(sums: Floats, bins: Bins, features: ColumnFeatures, pooled: Sample) -> SampleView:
    """One sample of many that differs from the rest, which they would drown in a sum over samples."""
    kept = np.flatnonzero(features.aspect != SHAPE)
    statistic = FeatureStatistic.of(sums[:, kept], bins)

    def describe(member: int) -> tuple[str, Any]:
        column = features.column[kept[member]]
        return f"column {pooled.names[column]!r} of one sample", on_columns(pooled, [column])

    weights = shared_weight(WEIGHTS["one sample"], 1 + 2 * (features.aspect[kept] == CENTRE))
    return View(partial(statistic, strongest=True), weights, _NOISE, describe, len(kept), statistic.work)


def _density_view(sums: Floats, bins: Bins, geometry: Geometry) -> SampleView:
    """A change of spread or of tails, in any dimension."""
    weights = shared_weight(WEIGHTS["density"], np.tile([3, 1], sums.shape[1] // 2))
    words = "how many rows lie in sparse regions"
    return _view(
        sums,
        bins,
        lambda squares: squares,
        weights,
        lambda i: (words, FeatureKernel(geometry, "density", i, i + 1)),
    )


def _smooth_view(sums: Floats, bins: Bins, geometry: Geometry) -> SampleView:
    """A change in a pattern that varies little, and so counts little in a plain MMD."""
    counts = np.unique(np.minimum([8, 16, 32, 64], sums.shape[1]))
    leading = (np.arange(sums.shape[1]) < counts[:, None]).astype(np.float32)
    return _view(
        sums,
        bins,
        lambda squares: leading @ squares,
        shared_weight(WEIGHTS["smooth"], np.ones(len(counts))),
        lambda i: ("the joint shape of the columns", FeatureKernel(geometry, "smooth", 0, int(counts[i]))),
    )


def _pair_view(
    sums: Floats, bins: Bins, pairs: Correlations, columns: ColumnFeatures, pooled: Sample
) -> SampleView:
    """A change in the correlation of one pair of columns, or of many."""

    def describe(member: int) -> tuple[str, Any]:
        if not member:
            return "the correlations between columns", on_columns(
                pooled, np.unique(columns.column[pairs.features])
            )
        a, b = columns.column[pairs.features[[pairs.left[member - 1], pairs.right[member - 1]]]]
        return f"the correlation of {pooled.names[a]!r} and {pooled.names[b]!r}", on_columns(
            pooled, sorted({a, b})
        )

    weights = shared_weight(
        _worth("pairs", sums.shape[1]), np.append(sums.shape[1] / 2, np.ones(sums.shape[1]))
    )
    return _view(sums, bins, lambda squares: np.concat([_total(squares), squares]), weights, describe)


def _all_columns_view(sums: Floats, bins: Bins, columns: ColumnFeatures, geometry: Geometry) -> SampleView:
    """Small changes in many centres or spreads, or one offset in all centres, as a batch effect makes."""
    centres, spreads = sums[:, columns.aspect == CENTRE], sums[:, columns.aspect == SPREAD]
    together = np.concat([centres, spreads, centres.sum(axis=1, keepdims=True)], axis=1)
    member = np.repeat([0, 1, 2], [centres.shape[1], spreads.shape[1], 1])
    adder = (member == np.arange(3)[:, None]).astype(np.float32)
    words = ["the centres of many columns", "the spreads of many columns", "an offset common to the columns"]
    kernels = [geometry.kernel, at_rung(geometry.kernel, 2), geometry.kernel]
    return _view(
        together,
        bins,
        lambda squares: adder @ squares,
        shared_weight(_worth("all", centres.shape[1]), [1, 1, 1]),
        lambda i: (words[i], kernels[i]),
    )


def _cluster_view(nearest: Floats, bins: Bins, geometry: Geometry) -> SampleView:
    """A cluster of rows that one sample has more of."""
    walks, _, centres = geometry.clusters.shape
    statistic = FeatureStatistic.of(np.concat(list(nearest @ geometry.clusters), axis=1), bins)

    def soft_maximum(draws: Assignments) -> Floats:
        return log_sum_exp(statistic(draws).reshape(walks, centres, -1) * np.float32(0.4 * statistic.unit))

    described = "a cluster of rows", at_rung(geometry.kernel, geometry.survey.smooth_rung + 1)
    weights = shared_weight(WEIGHTS["clusters"], np.ones(walks))
    return View(soft_maximum, weights, 1e-4, lambda _: described, walks * centres, 2 * statistic.work)


@dataclass(frozen=True)
class _RowFeatures:
    columns: ColumnFeatures
    geometry: Geometry
    pairs: Correlations

    def __call__(self, page: Sample) -> Iterator[tuple[slice, Floats]]:
        for cut, placed in self.geometry.tiles(page, Use(ranking=True)):
            own = self.columns(page.take(cut))
            density = placed.density.reshape(len(own), -1)
            parts = [own, self.pairs(own), density, placed.linear, placed.nearest]
            yield cut, np.concat([*parts, placed.smooth], axis=1)
