"""The views of the adaptive two-sample test: the ladder of bandwidths, and those of an encoder."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.kernels.automatic import Automatic
from meanmap.nulls.adaptive import View, shared_weight
from meanmap.primitives.arrays import Floats
from meanmap.rows.partition import Partition
from meanmap.rows.rotated import Rotated
from meanmap.views.base import FeatureView, on_columns
from meanmap.views.encoder import Encoder
from meanmap.views.marginal import ColumnView, OverallView
from meanmap.views.ranks import CENTRE, SHAPE
from meanmap.views.space import at_rung, scale_in_words

SampleView: TypeAlias = View[Any]

_LADDER_WORTH, _ODD_SAMPLE_WORTH = 0.04, 0.3
_RUNG_STEP = 3
"""Each rung costs more than any other member, and those in between add no power."""
_LEVEL_WORTH = 1.0
"""A series has few independent stretches to search with, and what changes in one is mostly a level."""
_NOISE = 1e-7
"""Sums of squares of standardised features are near 1."""


def ladder_view(sums: BinSums, bins: Partition, kernel: Automatic) -> tuple[SampleView, str | None]:
    """A difference of any kind, at some scale; and why the rows are too few to show one, if they are.

    A long ladder, as in few dimensions, is worth more. Its widest rungs then count less, as other views see
    what they see.
    """
    count = len(sums.between)
    rungs = np.linspace(0, count - 1, -(-(count - 1) // _RUNG_STEP) + 1).round().astype(np.intp)
    statistic = bins.gram_statistic(BinSums(sums.between[rungs], sums.diagonal[rungs]))
    shares = np.minimum(rungs + 1, 5 if count > 6 else 1)
    return View(
        statistic,
        shared_weight(_LADDER_WORTH * max(1, count / 5), shares),
        statistic.noise,
        lambda member: (scale_in_words(rungs[member]), at_rung(kernel, rungs[member])),
        len(bins),
        statistic.work,
    ), statistic.doubt


def encoder_views(encoder: Encoder, sums: Mapping[str, Floats], bins: Partition) -> list[SampleView]:
    """Every view but the ladder, from the encoder's `sums` over the bins."""
    views = [
        sample_view(view, sums[name], bins, partial(_explain, encoder, name, sums[name], bins))
        for name, view in encoder.views.items()
    ]
    if isinstance(bins, Rotated) and isinstance(columns := encoder.views.get("columns"), ColumnView):
        place, centres = list(encoder.views).index("columns"), columns.features.aspect == CENTRE
        levels = shared_weight(_LEVEL_WORTH, centres[columns.features.members])
        views[place] = replace(views[place], weights=views[place].weights + levels)
    if len(bins.sample_sizes) > 3 and isinstance(columns := encoder.views.get("columns"), ColumnView):
        views.append(_odd_sample_view(columns, sums["columns"], bins, encoder))
    return views


def _explain(encoder: Encoder, name: str, sums: Floats, bins: Partition, member: int) -> tuple[str, Any]:
    """One column that accounts for a view of several is the plainer explanation."""
    if isinstance(view := encoder.views[name], OverallView) and "columns" in encoder.views:
        observed = bins.feature_statistic(sums)(bins.arrange(bins.group.given))[:, 0]
        if (lone := view.lone_column(member, observed)) is not None:
            return encoder.explain("columns", lone)
    return encoder.explain(name, member)


def sample_view(
    view: FeatureView, sums: Floats, bins: Partition, describe: Callable[[int], tuple[str, Any]]
) -> SampleView:
    statistic = bins.feature_statistic(sums)
    return View(
        lambda draws: view.combine(statistic(draws)),
        view.weights,
        _NOISE,
        describe,
        view.width,
        statistic.work,
    )


def _odd_sample_view(view: ColumnView, sums: Floats, bins: Partition, encoder: Encoder) -> SampleView:
    """One sample of many that differs from the rest, which they would drown in a sum over samples."""
    kept = np.flatnonzero(view.features.aspect != SHAPE)
    statistic = bins.feature_statistic(sums[:, kept])

    def describe(member: int) -> tuple[str, Any]:
        column, schema = view.features.column[kept[member]], encoder.space.schema
        return f"column {schema.titles[column]!r} of one sample", on_columns(schema.empty, [column])

    weights = shared_weight(_ODD_SAMPLE_WORTH, 1 + 2 * (view.features.aspect[kept] == CENTRE))
    return View(partial(statistic, strongest=True), weights, _NOISE, describe, len(kept), statistic.work)
